//! The flags of advisories.

use std::time::Duration;

use mcpdex_model::time::parse_duration;
use url::Url;

const OSV_DUMPS: &str = "https://storage.googleapis.com/osv-vulnerabilities/";

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Advisories")]
pub struct AdvisorySettings {
    /// Keep a copy of the advisories in OSV's dumps, or in a copy of those at this URL
    #[arg(long, env = "MCPDEX_ADVISORIES", value_name = "osv|URL", value_parser = parse_source, hide_env_values = true)]
    pub advisories: Option<Url>,

    /// The dumps to load, by the names that OSV gives their ecosystems
    #[arg(
        long,
        env = "MCPDEX_ADVISORIES_ECOSYSTEMS",
        value_name = "NAMES",
        value_delimiter = ',',
        default_value = "npm,PyPI,NuGet"
    )]
    pub advisories_ecosystems: Vec<String>,

    /// Time between updates of the advisories
    #[arg(
        long,
        env = "MCPDEX_ADVISORIES_INTERVAL",
        value_name = "DURATION",
        default_value = "1h",
        value_parser = parse_duration
    )]
    pub advisories_interval: Duration,
}

impl AdvisorySettings {
    /// Empty without `--advisories`.
    pub(crate) fn folders(&self) -> Vec<String> {
        match self.advisories {
            Some(_) => self.advisories_ecosystems.clone(),
            None => Vec::new(),
        }
    }
}

fn parse_source(text: &str) -> Result<Url, String> {
    let url = if text == "osv" { OSV_DUMPS } else { text };
    match Url::parse(url) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err("expected `osv` or a URL; `mcpdex advisories import` loads a file".into()),
    }
}
