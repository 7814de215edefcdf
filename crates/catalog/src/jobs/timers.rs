//! When each recurring job is next wanted. A job without a timer is wanted now.

use std::time::Duration;

use mcpdex_model::Timestamp;

use crate::{Catalog, JobKind, Result, tx::Tx};

#[derive(Debug, Clone, Copy, Default)]
pub struct Timer {
    pub next_at: Timestamp,
    /// The other side asked us to stay away until then, so not even an owner's request runs sooner.
    pub not_before: Timestamp,
    /// When the job last did everything, with no shortcuts.
    pub thorough_at: Timestamp,
}

impl Timer {
    pub fn after(wait: Duration) -> Self {
        Self {
            next_at: Timestamp::now() + wait,
            ..Self::default()
        }
    }

    /// When a job may run again that was asked for while it ran. It does not wait for `next_at`.
    pub(super) fn earliest_rerun(self, now: Timestamp) -> Timestamp {
        self.not_before.max(now)
    }
}

#[derive(Default, sqlx::FromRow)]
struct TimerRow {
    next_at: i64,
    not_before: i64,
    thorough_at: i64,
}

impl Catalog {
    pub async fn timer(&self, kind: JobKind, target: &str) -> Result<Timer> {
        let query = sql!(
            "SELECT next_at, not_before, thorough_at FROM timers WHERE kind = ? AND target = ?",
            kind.as_str(),
            target,
        );
        let row: TimerRow = query.optional(self).await?.unwrap_or_default();

        Ok(Timer {
            next_at: Timestamp(row.next_at),
            not_before: Timestamp(row.not_before),
            thorough_at: Timestamp(row.thorough_at),
        })
    }

    /// Makes a job due, whatever its timer says.
    pub async fn clear_timer(&self, kind: JobKind, target: &str) -> Result<()> {
        let delete = sql!(
            "DELETE FROM timers WHERE kind = ? AND target = ?",
            kind.as_str(),
            target,
        );
        delete.run(self).await?;
        Ok(())
    }
}

impl Tx {
    pub async fn set_timer(&mut self, kind: JobKind, target: &str, timer: Timer) -> Result<()> {
        self.set_timers(&[(kind, target, timer)]).await
    }

    /// No two may be of one job.
    pub async fn set_timers(&mut self, timers: &[(JobKind, &str, Timer)]) -> Result<()> {
        let rows = timers.iter().map(|&(kind, target, timer)| {
            row![
                kind.as_str(),
                target,
                timer.next_at,
                timer.not_before,
                timer.thorough_at
            ]
        });
        self.insert_rows(
            "INSERT INTO timers (kind, target, next_at, not_before, thorough_at)",
            rows.collect(),
            " ON CONFLICT (kind, target) DO UPDATE SET
                 next_at = excluded.next_at,
                 not_before = excluded.not_before,
                 thorough_at = excluded.thorough_at",
        )
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rerun_waits_only_for_as_long_as_the_other_side_asked() {
        let now = Timestamp(10);

        for (not_before, expected) in [(0, 10), (5, 10), (20, 20)] {
            let timer = Timer {
                next_at: Timestamp(100),
                not_before: Timestamp(not_before),
                ..Timer::default()
            };
            assert_eq!(timer.earliest_rerun(now), Timestamp(expected));
        }
    }
}
