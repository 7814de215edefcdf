//! Shares the process's file descriptors between clients and its own work.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const WANTED: u64 = 65_536;
/// Below this, a busy site or a large crawl would have to wait.
const FEW: u64 = 4096;
/// A connection takes two: its socket, and the copy with which it is closed when it is idle.
const PER_CONNECTION: u64 = 2;

/// Raises the soft limit as far as the hard one allows, and returns it.
pub fn raise_limit() -> u64 {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.unwrap_or(u64::MAX);
    let wanted = maximum.unwrap_or(WANTED).min(WANTED);

    let raised = Rlimit {
        current: Some(wanted),
        maximum,
    };
    let limit = if current < wanted && setrlimit(Resource::Nofile, raised).is_ok() {
        wanted
    } else {
        current
    };

    if limit < FEW {
        tracing::warn!(
            "This process may open only {limit} files, so a server takes {} clients at once; \
             raise the limit with `ulimit -n` or LimitNOFILE.",
            max_connections(limit)
        );
    }
    limit
}

/// Clients get half. The rest is for the database, the search index and the crawler.
pub fn max_connections(limit: u64) -> usize {
    usize::try_from(limit / 2 / PER_CONNECTION).unwrap_or(usize::MAX)
}
