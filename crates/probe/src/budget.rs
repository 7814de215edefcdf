//! What one probe may spend, and what all probes may hold in memory together.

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

use crate::{ProbeSettings, fault::Fault};

/// Parsed, a JSON value takes far more room than its text, so it is charged as at least this many bytes.
const BYTES_PER_VALUE: usize = 16;

/// Half of the shared allowance is set aside in equal parts, so that large answers cannot starve small ones.
#[derive(Clone)]
pub struct Pool {
    free: Arc<AtomicUsize>,
    reserved_each: usize,
}

impl Pool {
    pub fn new(settings: &ProbeSettings) -> Self {
        let half = settings.probe_buffer_bytes / 2;
        Self {
            free: Arc::new(half.max(settings.probe_max_bytes).into()),
            reserved_each: half / 256,
        }
    }
}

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
        let (pool, deadline) = (pool.clone(), Instant::now() + time);
        Self {
            pool,
            deadline,
            max_bytes,
            spent: 0.into(),
            borrowed: 0.into(),
            starved: false.into(),
        }
    }

    pub fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub fn was_starved(&self) -> bool {
        self.starved.load(Relaxed)
    }

    pub fn spend(&self, bytes: usize) -> Result<(), Fault> {
        let spent = self.spent.fetch_add(bytes, Relaxed) + bytes;
        if spent > self.max_bytes {
            return Err(Fault::TooLarge(self.max_bytes));
        }
        let owed = spent.saturating_sub(self.pool.reserved_each + self.borrowed.load(Relaxed));
        // Waiting here could leave several large probes waiting for one another.
        if self
            .pool
            .free
            .fetch_update(Relaxed, Relaxed, |free| free.checked_sub(owed))
            .is_err()
        {
            self.starved.store(true, Relaxed);
            return Err(Fault::TooLarge(spent));
        }
        self.borrowed.fetch_add(owed, Relaxed);
        Ok(())
    }

    /// Parses bytes that were already spent. `None` if they are not JSON.
    pub fn parse(&self, bytes: &[u8]) -> Result<Option<Value>, Fault> {
        let values = bytes
            .iter()
            .filter(|byte| matches!(byte, b',' | b'[' | b'{'))
            .count();
        self.spend((values * BYTES_PER_VALUE).saturating_sub(bytes.len()))?;
        match json::parse(bytes, json::DEFAULT_MAX_DEPTH) {
            Ok(value) if bytes.windows(6).any(|window| window == br"\u0000") => {
                Ok(Some(json::without_nul(value)))
            }
            Ok(value) => Ok(Some(value)),
            Err(JsonError::TooDeep(limit)) if bytes.trim_ascii_start().starts_with(b"{") => {
                Err(Fault::TooDeep(limit))
            }
            Err(_) => Ok(None),
        }
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        self.pool
            .free
            .fetch_add(self.borrowed.load(Relaxed), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_probes_share_a_pool_and_small_ones_never_wait_for_it() {
        let pool = Pool {
            free: Arc::new(100.into()),
            reserved_each: 10,
        };
        let budget = || Budget::new(&pool, Duration::ZERO, 1000);
        let (hog, large, small) = (budget(), budget(), budget());
        assert!(hog.spend(110).is_ok());
        assert!(large.spend(11).is_err() && large.was_starved());
        assert!(small.spend(10).is_ok());
        drop(hog);
        assert!(budget().spend(110).is_ok());
    }
}
