//! The flags of the sandbox, and the limits that follow from them.

use std::{path::PathBuf, time::Duration};

use clap::{builder::BoolishValueParser, value_parser};
use mcpdex_catalog::{CrawlScope, SandboxScope};
use mcpdex_model::{NamePattern, limit::parse_time_limit};

use super::jail::Limits;

pub const MIB: u64 = 1 << 20;

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Sandbox")]
pub struct SandboxSettings {
    /// Install npm and PyPI packages and list their tools, under bubblewrap
    #[arg(long, env = "MCPDEX_SANDBOX", value_parser = BoolishValueParser::new())]
    pub sandbox: bool,

    /// Run only the packages of these names (repeatable)
    #[arg(
        long,
        env = "MCPDEX_SANDBOX_INCLUDE",
        value_name = "PATTERN",
        value_delimiter = ',',
        value_parser = NamePattern::from_typed
    )]
    pub sandbox_include: Vec<NamePattern>,

    /// Run only what a collection selects
    #[arg(long, env = "MCPDEX_SANDBOX_COLLECTIONS_ONLY", value_parser = BoolishValueParser::new())]
    pub sandbox_collections_only: bool,

    /// A folder with a bin/ of Node or Python that is not the system's (repeatable)
    #[arg(
        long,
        env = "MCPDEX_SANDBOX_RUNTIME",
        value_name = "DIR",
        value_delimiter = ','
    )]
    pub sandbox_runtime: Vec<PathBuf>,

    /// Memory of a running package, in MiB
    #[arg(
        long,
        env = "MCPDEX_SANDBOX_MEMORY_MIB",
        value_name = "N",
        default_value_t = 512,
        value_parser = value_parser!(u64).range(64..=1 << 20)
    )]
    pub sandbox_memory_mib: u64,

    /// Its processes and threads
    #[arg(
        long,
        env = "MCPDEX_SANDBOX_PROCESSES",
        value_name = "N",
        default_value_t = 64,
        value_parser = value_parser!(u64).range(16..=4096)
    )]
    pub sandbox_processes: u64,

    /// What an install may download, and again what it may unpack, in MiB
    #[arg(
        long,
        env = "MCPDEX_SANDBOX_INSTALL_MIB",
        value_name = "N",
        default_value_t = 500,
        value_parser = value_parser!(u64).range(1..=1 << 20)
    )]
    pub sandbox_install_mib: u64,

    /// Time for an install; the run then has --probe-timeout
    #[arg(
        long,
        env = "MCPDEX_SANDBOX_INSTALL_TIMEOUT",
        value_name = "DURATION",
        default_value = "5m",
        value_parser = parse_time_limit
    )]
    pub sandbox_install_timeout: Duration,
}

impl SandboxSettings {
    /// Whose packages are run, in a worker that has this `--crawl`.
    pub(crate) fn scope(&self, crawl: CrawlScope) -> SandboxScope {
        if self.sandbox_collections_only {
            return SandboxScope::Collections;
        }

        match crawl {
            // A worker that only runs the sandbox is started with --crawl none.
            CrawlScope::None => SandboxScope::Crawled(CrawlScope::Collections),
            scope => SandboxScope::Crawled(scope),
        }
    }

    /// For the package's own program.
    pub(super) fn run_limits(&self) -> Limits {
        Limits {
            memory_bytes: self.sandbox_memory_mib * MIB,
            processes: self.sandbox_processes,
            file_bytes: 32 * MIB,
        }
    }

    /// For npm and pip.
    pub(super) fn install_limits(&self) -> Limits {
        Limits {
            memory_bytes: 2048 * MIB,
            processes: 256,
            file_bytes: self.sandbox_install_mib * MIB,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::parse_flags;

    #[test]
    fn the_sandbox_covers_what_is_crawled() {
        use SandboxScope::{Collections, Crawled};
        let cases = [
            ("", CrawlScope::All, Crawled(CrawlScope::All)),
            ("", CrawlScope::None, Crawled(CrawlScope::Collections)),
            ("--sandbox-collections-only", CrawlScope::All, Collections),
        ];

        for (flags, crawl, expected) in cases {
            let settings: SandboxSettings = parse_flags(flags);
            assert_eq!(settings.scope(crawl), expected, "{flags} {crawl:?}");
        }
    }
}
