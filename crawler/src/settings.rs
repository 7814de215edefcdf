//! The flags of a worker.

use std::time::Duration;

use mcpdex_catalog::CrawlScope;
use mcpdex_model::{limit::parse_limit, time::parse_duration};
use mcpdex_probe::ProbeSettings;

use crate::{advisories::AdvisorySettings, mirror::MirrorSettings, sandbox::SandboxSettings};

const MIN_LEASE: Duration = Duration::from_secs(1);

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
    #[arg(
        long,
        env = "MCPDEX_SCHEDULE",
        value_name = "CRON",
        default_value = "* * * * *",
        value_parser = parse_cron
    )]
    pub schedule: String,

    /// Time between crawls of an endpoint that is alive
    #[arg(
        long,
        env = "MCPDEX_RECRAWL_INTERVAL",
        value_name = "DURATION",
        default_value = "6h",
        value_parser = parse_duration
    )]
    pub recrawl_interval: Duration,

    /// Probes at once, in all
    #[arg(
        long,
        env = "MCPDEX_MAX_PROBES",
        value_name = "N",
        default_value_t = 256,
        value_parser = parse_limit
    )]
    pub max_probes: usize,

    /// Probes at once on one address
    #[arg(
        long,
        env = "MCPDEX_MAX_PROBES_PER_ADDRESS",
        value_name = "N",
        default_value_t = 8,
        value_parser = parse_limit
    )]
    pub max_probes_per_address: usize,

    /// Probes at once on one host, across all workers
    #[arg(
        long,
        env = "MCPDEX_MAX_PROBES_PER_HOST",
        value_name = "N",
        default_value_t = 2,
        value_parser = parse_limit
    )]
    pub max_probes_per_host: usize,

    /// How soon the jobs of a worker that has died are taken over
    #[arg(
        long,
        env = "MCPDEX_LEASE",
        value_name = "DURATION",
        default_value = "15s",
        value_parser = parse_lease
    )]
    pub lease: Duration,

    /// Time between checks of a domain's proof
    #[arg(
        long,
        env = "MCPDEX_PROOF_INTERVAL",
        value_name = "DURATION",
        default_value = "1d",
        value_parser = parse_duration
    )]
    pub proof_interval: Duration,

    /// How long a proof may be definitely absent before its namespace lapses
    #[arg(
        long,
        env = "MCPDEX_PROOF_LAPSE",
        value_name = "DURATION",
        default_value = "7d",
        value_parser = parse_duration
    )]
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
    pub advisories: AdvisorySettings,

    #[command(flatten)]
    pub sandbox: SandboxSettings,
}

/// Returns the expression with six fields, since the scheduler always wants seconds.
fn parse_cron(text: &str) -> Result<String, String> {
    let lacks_seconds = text.split_whitespace().count() == 5;
    let expression = if lacks_seconds {
        format!("0 {text}")
    } else {
        text.to_owned()
    };

    // The scheduler parses an expression only when it makes a job.
    match tokio_cron_scheduler::Job::new(expression.as_str(), |_, _| {}) {
        Ok(_) => Ok(expression),
        Err(_) => Err("expected a cron expression such as \"*/5 * * * *\"".into()),
    }
}

fn parse_lease(text: &str) -> Result<Duration, String> {
    let lease = parse_duration(text)?;
    if lease < MIN_LEASE {
        return Err("a lease lasts at least 1s".into());
    }

    Ok(lease)
}

/// Settings as a command line with these flags gives them.
#[cfg(test)]
pub fn parse_flags<Settings: clap::Args>(flags: &str) -> Settings {
    let command = Settings::augment_args(clap::Command::new("test").no_binary_name(true));
    let matches = command
        .try_get_matches_from(flags.split_whitespace())
        .unwrap();

    Settings::from_arg_matches(&matches).unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schedule_has_five_or_six_fields() {
        let cases = [
            ("*/5 * * * *", Some("0 */5 * * * *")),
            ("*/2 * * * * *", Some("*/2 * * * * *")),
            ("* * *", None),
            ("never", None),
        ];

        for (text, expected) in cases {
            assert_eq!(parse_cron(text).ok().as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn a_lease_lasts_at_least_a_second() {
        assert_eq!(parse_lease("1s"), Ok(MIN_LEASE));
        assert!(parse_lease("999ms").is_err());
    }
}
