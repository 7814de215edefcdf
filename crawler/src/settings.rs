use std::{num::NonZeroUsize, time::Duration};

use mcpdex_catalog::CrawlScope;
use mcpdex_model::time::parse_duration;
use mcpdex_probe::ProbeSettings;

use crate::{mirror::MirrorSettings, sandbox::SandboxSettings};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Background work")]
pub struct WorkerSettings {
    /// Which entries are crawled
    #[arg(
        long,
        env = "MCPDEX_CRAWL",
        value_name = "SCOPE",
        default_value = "collections"
    )]
    pub crawl: CrawlScope,
    /// When to look for work that has come due, as a cron expression of five fields, or six with seconds
    #[arg(long, env = "MCPDEX_SCHEDULE", value_name = "CRON", default_value = "* * * * *", value_parser = parse_cron)]
    pub schedule: String,
    /// Time between crawls of an endpoint that is alive
    #[arg(long, env = "MCPDEX_RECRAWL_INTERVAL", value_name = "DURATION", default_value = "6h", value_parser = parse_duration)]
    pub recrawl_interval: Duration,
    /// Probes at once, in all
    #[arg(
        long,
        env = "MCPDEX_MAX_PROBES",
        value_name = "N",
        default_value = "256"
    )]
    pub max_probes: NonZeroUsize,
    /// Probes at once on one address
    #[arg(
        long,
        env = "MCPDEX_MAX_PROBES_PER_ADDRESS",
        value_name = "N",
        default_value = "8"
    )]
    pub max_probes_per_address: NonZeroUsize,
    /// Probes at once on one host, across all workers
    #[arg(
        long,
        env = "MCPDEX_MAX_PROBES_PER_HOST",
        value_name = "N",
        default_value = "2"
    )]
    pub max_probes_per_host: NonZeroUsize,
    /// How soon the jobs of a worker that has died are taken over
    #[arg(long, env = "MCPDEX_LEASE", value_name = "DURATION", default_value = "15s", value_parser = parse_lease)]
    pub lease: Duration,
    /// Time between checks of a domain's proof
    #[arg(long, env = "MCPDEX_PROOF_INTERVAL", value_name = "DURATION", default_value = "1d", value_parser = parse_duration)]
    pub proof_interval: Duration,
    /// How long a proof may be definitely absent before its namespace lapses
    #[arg(long, env = "MCPDEX_PROOF_LAPSE", value_name = "DURATION", default_value = "7d", value_parser = parse_duration)]
    pub proof_lapse: Duration,
    /// A token for reading repositories, which raises GitHub's rate limit
    #[arg(
        long,
        env = "MCPDEX_GITHUB_TOKEN",
        value_name = "TOKEN",
        hide_env_values = true
    )]
    pub github_token: Option<String>,
    #[command(flatten)]
    pub probe: ProbeSettings,
    #[command(flatten)]
    pub mirror: MirrorSettings,
    #[command(flatten)]
    pub sandbox: SandboxSettings,
}

fn parse_cron(text: &str) -> Result<String, String> {
    let with_seconds = if text.split_whitespace().count() == 5 {
        format!("0 {text}")
    } else {
        text.to_owned()
    };
    let check = tokio_cron_scheduler::Job::new(with_seconds.as_str(), |_, _| {});
    check
        .map(|_| with_seconds)
        .map_err(|_| "expected a cron expression such as \"*/5 * * * *\"".into())
}

fn parse_lease(text: &str) -> Result<Duration, String> {
    Some(parse_duration(text)?)
        .filter(|lease| lease.as_secs() >= 1)
        .ok_or_else(|| "a lease lasts at least 1s".into())
}
