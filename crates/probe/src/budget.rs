//! Limits the time and the bytes of one probe, and the memory of all probes together.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use mcpdex_model::json::{self, JsonError};
use serde_json::Value;
use tokio::time::Instant;

use crate::{ProbeSettings, error::RequestError};

/// A parsed JSON value takes far more room than its text, so it counts as at least this many bytes.
const BYTES_PER_VALUE: usize = 16;
/// The reserved half of the memory is divided into this many equal shares.
const RESERVED_SHARES: usize = 256;
const ESCAPED_NUL: &[u8] = br"\u0000";

/// The memory that all probes share.
///
/// Half of it is reserved, a small share for each probe, so that large answers cannot starve small
/// ones. A probe that needs more than its share borrows from a quarter. The last quarter is for the
/// copies that comparing and storing a result make.
#[derive(Clone)]
pub struct Pool {
    free: Arc<AtomicUsize>,
    reserved_per_probe: usize,
}

impl Pool {
    pub fn new(settings: &ProbeSettings) -> Self {
        let half = settings.probe_buffer_bytes / 2;
        // A probe that runs alone must be able to read as much as its own limit allows.
        let free = (half / 2).max(settings.probe_max_bytes);
        Self {
            free: Arc::new(AtomicUsize::new(free)),
            reserved_per_probe: half / RESERVED_SHARES,
        }
    }

    /// Never waits, because several large probes could end up waiting for one another.
    fn try_borrow(&self, bytes: usize) -> bool {
        let take = |free: usize| free.checked_sub(bytes);
        self.free.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    fn give_back(&self, bytes: usize) {
        self.free.fetch_add(bytes, Relaxed);
    }
}

/// What one probe may still spend. Dropping it returns what it borrowed to the pool.
pub struct Budget {
    pool: Pool,
    deadline: Instant,
    max_bytes: usize,
    spent: AtomicUsize,
    borrowed: AtomicUsize,
    starved: AtomicBool,
}

impl Budget {
    pub fn new(pool: &Pool, time: Duration, max_bytes: usize) -> Self {
        Self {
            pool: pool.clone(),
            deadline: Instant::now() + time,
            max_bytes,
            spent: AtomicUsize::new(0),
            borrowed: AtomicUsize::new(0),
            starved: AtomicBool::new(false),
        }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Whether the pool was ever too empty for this probe.
    pub fn was_starved(&self) -> bool {
        self.starved.load(Relaxed)
    }

    pub fn spend(&self, bytes: usize) -> Result<(), RequestError> {
        let spent = self.spent.fetch_add(bytes, Relaxed) + bytes;
        if spent > self.max_bytes {
            return Err(RequestError::TooLarge(self.max_bytes));
        }

        let covered = self.pool.reserved_per_probe + self.borrowed.load(Relaxed);
        let needed = spent.saturating_sub(covered);
        if !self.pool.try_borrow(needed) {
            self.starved.store(true, Relaxed);
            return Err(RequestError::TooLarge(spent));
        }
        self.borrowed.fetch_add(needed, Relaxed);
        Ok(())
    }

    /// Parses bytes that were already spent, and spends the extra room that the parsed form takes.
    /// Returns `None` if they are not JSON.
    pub fn parse(&self, bytes: &[u8]) -> Result<Option<Value>, RequestError> {
        self.spend(parsed_size(bytes).saturating_sub(bytes.len()))?;

        let looks_like_object = bytes.trim_ascii_start().starts_with(b"{");
        match json::parse(bytes, json::DEFAULT_MAX_DEPTH) {
            Ok(value) if holds_nul(bytes) => Ok(Some(json::without_nul(value))),
            Ok(value) => Ok(Some(value)),
            Err(JsonError::TooDeep(limit)) if looks_like_object => {
                Err(RequestError::TooDeep(limit))
            }
            Err(_) => Ok(None),
        }
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        self.pool.give_back(self.borrowed.load(Relaxed));
    }
}

/// An estimate that needs no parsing: each value follows a comma or an opening bracket.
fn parsed_size(text: &[u8]) -> usize {
    let precedes_value = |byte: &&u8| matches!(byte, b',' | b'[' | b'{');
    text.iter().filter(precedes_value).count() * BYTES_PER_VALUE
}

fn holds_nul(text: &[u8]) -> bool {
    text.windows(ESCAPED_NUL.len())
        .any(|window| window == ESCAPED_NUL)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pool(free: usize) -> Pool {
        Pool {
            free: Arc::new(free.into()),
            reserved_per_probe: 10,
        }
    }

    #[test]
    fn large_probes_share_a_pool_and_small_ones_never_wait_for_it() {
        let pool = pool(100);
        let budget = || Budget::new(&pool, Duration::ZERO, 1000);

        let first = budget();
        assert!(first.spend(110).is_ok());

        let large = budget();
        assert!(large.spend(11).is_err());
        assert!(large.was_starved());

        let small = budget();
        assert!(small.spend(10).is_ok());

        drop(first);
        assert!(budget().spend(110).is_ok());
    }

    #[test]
    fn parsing_limits_size_and_depth_and_replaces_nul() {
        let parse = |text: &str| {
            let budget = Budget::new(&pool(10_000), Duration::ZERO, 2000);
            budget.parse(text.as_bytes())
        };
        assert_eq!(parse("<html>").unwrap(), None);
        assert_eq!(parse(&"[".repeat(70)).unwrap(), None);
        assert_eq!(parse(r#""a\u0000""#).unwrap(), Some(json!("a\u{fffd}")));

        let deep = parse(&r#"{"a":"#.repeat(70));
        assert!(matches!(deep, Err(RequestError::TooDeep(_))));

        let many_values = parse(&json!(vec![0; 200]).to_string());
        assert!(matches!(many_values, Err(RequestError::TooLarge(2000))));
    }
}
