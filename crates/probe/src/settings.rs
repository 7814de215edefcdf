//! The flags that limit a probe.

use std::time::Duration;

use mcpdex_model::limit::{parse_limit, parse_time_limit};
use mcpdex_net::header::{HeaderName, HeaderValue};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Limits of a probe")]
pub struct ProbeSettings {
    /// Time for one probe in all
    #[arg(
        long,
        env = "MCPDEX_PROBE_TIMEOUT",
        value_name = "DURATION",
        default_value = "30s",
        value_parser = parse_time_limit
    )]
    pub probe_timeout: Duration,

    /// Bytes that one probe reads, after decompression
    #[arg(
        long,
        env = "MCPDEX_PROBE_MAX_BYTES",
        value_name = "N",
        default_value_t = 16 << 20,
        value_parser = parse_limit
    )]
    pub probe_max_bytes: usize,

    /// Pages of one list
    #[arg(
        long,
        env = "MCPDEX_PROBE_MAX_PAGES",
        value_name = "N",
        default_value_t = 100,
        value_parser = parse_limit
    )]
    pub probe_max_pages: usize,

    /// Items of one list
    #[arg(
        long,
        env = "MCPDEX_PROBE_MAX_ITEMS",
        value_name = "N",
        default_value_t = 5000,
        value_parser = parse_limit
    )]
    pub probe_max_items: usize,

    /// Redirects of one request
    #[arg(
        long,
        env = "MCPDEX_PROBE_MAX_REDIRECTS",
        value_name = "N",
        default_value_t = 5
    )]
    pub probe_max_redirects: usize,

    /// Bytes that all running probes buffer together
    #[arg(
        long,
        env = "MCPDEX_PROBE_BUFFER_BYTES",
        value_name = "N",
        default_value_t = 64 << 20,
        value_parser = parse_limit
    )]
    pub probe_buffer_bytes: usize,
}

impl ProbeSettings {
    /// The part of a probe's time that is kept for ending its session.
    pub(crate) fn closing_timeout(&self) -> Duration {
        self.probe_timeout / 15
    }

    /// The wait for a request that the server may never answer. It leaves time to try another way.
    pub(crate) fn silence_timeout(&self) -> Duration {
        self.probe_timeout / 3
    }
}

/// Parses `Name: value`. The error never repeats the value, which is likely a secret.
pub fn parse_header(text: &str) -> Result<(String, String), String> {
    let Some((name, value)) = text.split_once(':') else {
        return Err("a header is written 'Name: value'".into());
    };
    let name = name.trim();
    let value = value.trim();

    if HeaderName::from_bytes(name.as_bytes()).is_err() {
        return Err("the header's name is not one that HTTP allows".into());
    }
    if HeaderValue::from_str(value).is_err() {
        return Err("the header's value holds a line break or a control character".into());
    }
    Ok((name.to_owned(), value.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_splits_at_its_first_colon() {
        let (name, value) = parse_header(" X-Key : a:b ").unwrap();
        assert_eq!(name, "X-Key");
        assert_eq!(value, "a:b");
    }

    #[test]
    fn an_error_does_not_repeat_the_secret() {
        for typed in ["secret", "X Key: secret", "X-Key: secret\nmore"] {
            assert!(!parse_header(typed).unwrap_err().contains("secret"));
        }
    }
}
