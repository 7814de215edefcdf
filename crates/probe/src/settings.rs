use std::time::Duration;

use mcpdex_model::time::parse_duration;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Limits of a probe")]
pub struct ProbeSettings {
    /// Time for one probe in all
    #[arg(long, env = "MCPDEX_PROBE_TIMEOUT", value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    pub probe_timeout: Duration,
    /// Bytes that one probe reads, after decompression
    #[arg(long, env = "MCPDEX_PROBE_MAX_BYTES", value_name = "N", default_value_t = 16 << 20)]
    pub probe_max_bytes: usize,
    /// Pages of one list
    #[arg(
        long,
        env = "MCPDEX_PROBE_MAX_PAGES",
        value_name = "N",
        default_value_t = 100
    )]
    pub probe_max_pages: usize,
    /// Items of one list
    #[arg(
        long,
        env = "MCPDEX_PROBE_MAX_ITEMS",
        value_name = "N",
        default_value_t = 5000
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
    #[arg(long, env = "MCPDEX_PROBE_BUFFER_BYTES", value_name = "N", default_value_t = 64 << 20)]
    pub probe_buffer_bytes: usize,
}

/// Reads `Name: value`. The error never repeats the value, which is likely a secret.
pub fn parse_header(text: &str) -> Result<(String, String), String> {
    let (name, value) = text
        .split_once(':')
        .ok_or("a header is written 'Name: value'")?;
    let (name, value) = (name.trim(), value.trim());
    mcpdex_net::header::HeaderName::from_bytes(name.as_bytes())
        .map_err(|_| "the header's name is not one that HTTP allows")?;
    mcpdex_net::header::HeaderValue::from_str(value)
        .map_err(|_| "the header's value holds a line break or a control character")?;
    Ok((name.to_owned(), value.to_owned()))
}
