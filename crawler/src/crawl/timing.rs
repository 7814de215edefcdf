//! When the next crawl of an endpoint is due, and how thorough it is.

use std::time::Duration;

use mcpdex_catalog::{Recorded, Timer};
use mcpdex_model::{
    Outcome, Timestamp,
    time::{DAY, MINUTE, WEEK},
};

use super::rules::Trigger;

const RECHECK_AFTER: Duration = MINUTE.saturating_mul(5);
const THOROUGH_CRAWL_INTERVAL: Duration = DAY;
/// The longest that a server's `Retry-After` or `ttlMs` can keep the crawler away.
const MAX_SERVER_DELAY: Duration = DAY;
const FAILURES_BEFORE_BACKOFF: u32 = 2;
const MAX_BACKOFF: Duration = WEEK;
/// Keeps the factor from overflowing.
const MAX_DOUBLINGS: u32 = 20;

/// A routine crawl reuses the era, server card and sign-in metadata that are already known. A
/// thorough one asks for everything again.
pub fn is_routine(trigger: Trigger, timer: Timer, now: Timestamp) -> bool {
    trigger == Trigger::Schedule && now.since(timer.thorough_at) < THOROUGH_CRAWL_INTERVAL
}

/// The wait after a result that cannot be believed yet. `interval` is `--recrawl-interval`.
pub fn recheck_wait(interval: Duration) -> Duration {
    RECHECK_AFTER.min(interval)
}

/// The interval, doubled for each further failure of an endpoint that stays down.
fn backoff(interval: Duration, consecutive_failures: u32) -> Duration {
    let doublings = consecutive_failures.saturating_sub(FAILURES_BEFORE_BACKOFF);
    let factor = 2_u32.pow(doublings.min(MAX_DOUBLINGS));
    let longest = MAX_BACKOFF.max(interval);

    interval.saturating_mul(factor).min(longest)
}

/// What a crawl says about the time of the next.
#[derive(Debug, Clone, Copy)]
pub struct FinishedCrawl {
    pub outcome: Outcome,
    pub was_routine: bool,
    /// The server's `Retry-After`.
    pub retry_after: Option<Duration>,
    /// The server's `ttlMs` for its tools.
    pub fresh_for: Option<Duration>,
}

impl FinishedCrawl {
    pub fn next_wait(self, interval: Duration, recorded: Recorded) -> Duration {
        // A server that limits our rate is not asked again early.
        let our_wait = if recorded.needs_confirming && self.outcome != Outcome::RateLimited {
            recheck_wait(interval)
        } else {
            backoff(interval, recorded.consecutive_failures)
        };

        let retry_after = self.retry_after.unwrap_or_default();
        let fresh_for = self.fresh_for.unwrap_or_default();
        let servers_wait = retry_after.max(fresh_for).min(MAX_SERVER_DELAY);

        our_wait.max(servers_wait)
    }

    pub fn next_timer(self, last_timer: Timer, now: Timestamp, wait: Duration) -> Timer {
        // `Retry-After` holds back even a crawl that the owner asks for.
        let not_before = match self.retry_after {
            Some(retry_after) => now + retry_after.min(MAX_SERVER_DELAY),
            None => Timestamp::default(),
        };

        let learnt_everything = !self.was_routine && self.outcome.is_alive();
        let thorough_at = if learnt_everything {
            now
        } else {
            last_timer.thorough_at
        };

        Timer {
            next_at: now + wait,
            not_before,
            thorough_at,
        }
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::time::HOUR;

    use super::*;

    const INTERVAL: Duration = HOUR.saturating_mul(6);
    const NOW: Timestamp = Timestamp(1_800_000_000_000_000);
    const HEALTHY: Recorded = Recorded {
        consecutive_failures: 0,
        needs_confirming: false,
    };

    fn crawl(outcome: Outcome) -> FinishedCrawl {
        FinishedCrawl {
            outcome,
            was_routine: true,
            retry_after: None,
            fresh_for: None,
        }
    }

    fn thorough_at(thorough_at: Timestamp) -> Timer {
        Timer {
            thorough_at,
            ..Timer::default()
        }
    }

    #[test]
    fn a_first_failure_is_checked_again_soon() {
        let first_failure = Recorded {
            consecutive_failures: 1,
            needs_confirming: true,
        };
        let cases = [
            (Outcome::Ok, HEALTHY, INTERVAL, INTERVAL),
            (Outcome::Unreachable, first_failure, INTERVAL, MINUTE * 5),
            (Outcome::Unreachable, first_failure, MINUTE, MINUTE),
            (Outcome::RateLimited, first_failure, INTERVAL, INTERVAL),
        ];

        for (outcome, recorded, interval, expected) in cases {
            let wait = crawl(outcome).next_wait(interval, recorded);
            assert_eq!(wait, expected, "{outcome} every {interval:?}");
        }
    }

    #[test]
    fn a_dead_endpoint_backs_off_to_weekly() {
        let cases = [(2, 6), (3, 12), (4, 24), (6, 96), (7, 168), (4000, 168)];

        for (consecutive_failures, hours) in cases {
            let recorded = Recorded {
                consecutive_failures,
                needs_confirming: false,
            };
            let wait = crawl(Outcome::Unreachable).next_wait(INTERVAL, recorded);
            assert_eq!(wait, HOUR * hours, "{consecutive_failures} failures");
        }
    }

    #[test]
    fn backing_off_never_shortens_the_interval() {
        assert_eq!(backoff(WEEK * 2, 9), WEEK * 2);
    }

    #[test]
    fn a_server_can_delay_the_next_crawl_by_up_to_a_day() {
        let cases = [
            (Some(HOUR), None, INTERVAL),
            (Some(HOUR * 9), None, HOUR * 9),
            (Some(HOUR * 9), Some(HOUR * 12), HOUR * 12),
            (Some(WEEK), None, DAY),
            (None, Some(WEEK), DAY),
        ];

        for (retry_after, fresh_for, expected) in cases {
            let crawl = FinishedCrawl {
                retry_after,
                fresh_for,
                ..crawl(Outcome::Ok)
            };
            assert_eq!(crawl.next_wait(INTERVAL, HEALTHY), expected, "{crawl:?}");
        }
    }

    #[test]
    fn only_retry_after_holds_back_an_owners_request() {
        let cases = [
            (None, Timestamp(0)),
            (Some(HOUR), NOW + HOUR),
            (Some(WEEK), NOW + DAY),
        ];

        for (retry_after, expected) in cases {
            let crawl = FinishedCrawl {
                retry_after,
                fresh_for: Some(HOUR),
                ..crawl(Outcome::RateLimited)
            };
            let timer = crawl.next_timer(Timer::default(), NOW, INTERVAL);

            assert_eq!(timer.not_before, expected, "{retry_after:?}");
            assert_eq!(timer.next_at, NOW + INTERVAL);
        }
    }

    #[test]
    fn a_crawl_is_thorough_once_a_day_and_on_request() {
        let cases = [
            (Trigger::Schedule, HOUR, true),
            (Trigger::Schedule, DAY, false),
            (Trigger::Request, HOUR, false),
        ];

        for (trigger, age, expected) in cases {
            let routine = is_routine(trigger, thorough_at(NOW - age), NOW);
            assert_eq!(routine, expected, "{trigger:?} after {age:?}");
        }
    }

    #[test]
    fn a_thorough_crawl_counts_only_if_the_server_answered() {
        let earlier = NOW - DAY;
        let thorough = |outcome| FinishedCrawl {
            was_routine: false,
            ..crawl(outcome)
        };
        let cases = [
            (thorough(Outcome::Ok), NOW),
            (thorough(Outcome::Unreachable), earlier),
            (crawl(Outcome::Ok), earlier),
        ];

        for (crawl, expected) in cases {
            let timer = crawl.next_timer(thorough_at(earlier), NOW, INTERVAL);
            assert_eq!(timer.thorough_at, expected, "{crawl:?}");
        }
    }
}
