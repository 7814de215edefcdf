use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
};

use ipnet::IpNet;
use url::Url;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Network")]
pub struct NetSettings {
    /// Non-public addresses that may be reached, over plain HTTP too (repeatable)
    #[arg(long, env = "MCPDEX_ALLOW_NETWORK", value_name = "CIDR", value_delimiter = ',', value_parser = parse_network)]
    pub allow_network: Vec<IpNet>,
    /// Contact nothing outside the allowed networks
    #[arg(long, env = "MCPDEX_NO_INTERNET", value_parser = clap::builder::BoolishValueParser::new())]
    pub no_internet: bool,
    /// The DNS resolver to use in place of the system's
    #[arg(long, env = "MCPDEX_DNS", value_name = "ADDR:PORT", value_parser = parse_resolver)]
    pub dns: Option<SocketAddr>,
    /// A file of certificates to trust beside the system's
    #[arg(long, env = "MCPDEX_CA_CERT", value_name = "PEM")]
    pub ca_cert: Option<PathBuf>,
    /// An egress proxy; names are still resolved and checked here first
    #[arg(long, env = "MCPDEX_PROXY", value_name = "URL", hide_env_values = true)]
    pub proxy: Option<Url>,
    /// Reach the URLs that the user typed as any desktop tool would: through `HTTPS_PROXY` and the system's resolver.
    #[arg(skip)]
    pub desktop: bool,
}

/// A network, or one address.
pub fn parse_network(text: &str) -> Result<IpNet, String> {
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(IpNet::from))
        .map_err(|_| "expected a network such as 10.0.0.0/8".into())
}

fn parse_resolver(text: &str) -> Result<SocketAddr, String> {
    let on_default_port = |_| text.parse::<IpAddr>().map(|ip| SocketAddr::new(ip, 53));
    text.parse()
        .or_else(on_default_port)
        .map_err(|_| "expected an address such as 127.0.0.1:53".into())
}
