//! The flags that say which networks may be reached, and how.

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
};

use clap::builder::BoolishValueParser;
use ipnet::IpNet;
use url::Url;

const DNS_PORT: u16 = 53;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Network")]
pub struct NetSettings {
    /// Non-public addresses that may be reached, over plain HTTP too (repeatable)
    #[arg(
        long,
        env = "MCPDEX_ALLOW_NETWORK",
        value_name = "CIDR",
        value_delimiter = ',',
        value_parser = parse_network
    )]
    pub allow_network: Vec<IpNet>,

    /// Contact nothing outside the allowed networks
    #[arg(
        long,
        env = "MCPDEX_NO_INTERNET",
        value_parser = BoolishValueParser::new()
    )]
    pub no_internet: bool,

    /// The DNS resolver to use in place of the system's
    #[arg(
        long,
        env = "MCPDEX_DNS",
        value_name = "ADDR:PORT",
        value_parser = parse_resolver
    )]
    pub dns: Option<SocketAddr>,

    /// A file of certificates to trust beside the system's
    #[arg(long, env = "MCPDEX_CA_CERT", value_name = "PEM")]
    pub ca_cert: Option<PathBuf>,

    /// An egress proxy; names are still resolved and checked here first
    #[arg(long, env = "MCPDEX_PROXY", value_name = "URL", hide_env_values = true)]
    pub proxy: Option<Url>,

    /// Reach the URLs that the user typed as any desktop tool would: through `HTTPS_PROXY` and
    /// the system's resolver.
    #[arg(skip)]
    pub desktop: bool,
}

/// Parses a network, or one address.
pub fn parse_network(text: &str) -> Result<IpNet, String> {
    if let Ok(address) = text.parse::<IpAddr>() {
        return Ok(address.into());
    }
    text.parse()
        .map_err(|_| "expected a network such as 10.0.0.0/8".into())
}

/// Parses an address, with or without a port.
fn parse_resolver(text: &str) -> Result<SocketAddr, String> {
    if let Ok(address) = text.parse::<IpAddr>() {
        return Ok(SocketAddr::new(address, DNS_PORT));
    }
    text.parse()
        .map_err(|_| "expected an address such as 127.0.0.1:53".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_address_is_a_network_too() {
        for (typed, expected) in [
            ("10.0.0.0/8", "10.0.0.0/8"),
            ("10.0.0.1", "10.0.0.1/32"),
            ("::1", "::1/128"),
        ] {
            assert_eq!(parse_network(typed).unwrap().to_string(), expected);
        }
        assert!(parse_network("10.0.0.0/33").is_err());
    }

    #[test]
    fn a_resolver_is_on_port_53_by_default() {
        for (typed, expected) in [
            ("127.0.0.1", "127.0.0.1:53"),
            ("127.0.0.1:5353", "127.0.0.1:5353"),
            ("::1", "[::1]:53"),
        ] {
            assert_eq!(parse_resolver(typed).unwrap().to_string(), expected);
        }
        assert!(parse_resolver("dns.example").is_err());
    }
}
