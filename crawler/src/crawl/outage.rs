//! Tells a server that is down from an outage of our own network.
//!
//! When a probe cannot connect, and no other probe has connected since it began, we try a few
//! canaries: endpoints on other hosts that have been healthy. If all of them fail too, the outage
//! is ours.

use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::Duration,
};

use mcpdex_catalog::{CrawlScope, HealthyEndpoint, Result};
use mcpdex_model::Timestamp;
use mcpdex_net::{Method, NetError};
use tokio::sync::Mutex;

use super::rules;
use crate::Worker;

const CANARIES: usize = 3;
const CANARY_TIMEOUT: Duration = Duration::from_secs(4);
/// After the canaries have failed, they are not tried again for this long.
const OUTAGE_ASSUMED_FOR: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct OutageDetector {
    /// When the newest probe that reached its server began, as a [`Timestamp`].
    last_success: AtomicI64,
    /// It stays locked during a check, so that probes that fail together share one check.
    last_check: Mutex<CanaryCheck>,
}

impl OutageDetector {
    fn record_success(&self, started_at: Timestamp) {
        self.last_success.fetch_max(started_at.0, Relaxed);
    }

    fn has_success_since(&self, time: Timestamp) -> bool {
        Timestamp(self.last_success.load(Relaxed)) > time
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct CanaryCheck {
    ended_at: Timestamp,
    all_failed: bool,
}

impl CanaryCheck {
    /// Whether the check also holds for a failed probe. A good result from before the probe does
    /// not, because an outage may have begun since.
    fn holds_for(self, probe_started_at: Timestamp, now: Timestamp) -> bool {
        let is_recent_outage = self.all_failed && now.since(self.ended_at) < OUTAGE_ASSUMED_FOR;
        self.ended_at > probe_started_at || is_recent_outage
    }
}

impl Worker {
    /// Whether a probe of `host` failed because of us. `error` is `None` if it reached the server.
    pub(super) async fn is_our_outage(
        &self,
        error: Option<&NetError>,
        host: &str,
        started_at: Timestamp,
    ) -> Result<bool> {
        let Some(error) = error else {
            self.outage_detector.record_success(started_at);
            return Ok(false);
        };

        let is_ours = match error {
            NetError::Setup(_) => true,
            NetError::Dns(_) => {
                !self.net.resolver_works().await || self.is_network_down(host, started_at).await?
            }
            NetError::Connect(_) | NetError::Timeout | NetError::Broken(_) => {
                self.is_network_down(host, started_at).await?
            }
            _ => false,
        };

        if is_ours {
            tracing::warn!(
                %error,
                host,
                "Our own network seems to be failing, so this crawl is not recorded."
            );
        }
        Ok(is_ours)
    }

    async fn is_network_down(&self, failed_host: &str, started_at: Timestamp) -> Result<bool> {
        let others_get_through = self.outage_detector.has_success_since(started_at);
        if !self.net.proxy_works().await {
            return Ok(true);
        }
        if others_get_through {
            return Ok(false);
        }

        let mut last_check = self.outage_detector.last_check.lock().await;
        if !last_check.holds_for(started_at, Timestamp::now()) {
            let all_failed = self.all_canaries_fail(failed_host).await?;
            *last_check = CanaryCheck {
                ended_at: Timestamp::now(),
                all_failed,
            };
        }
        Ok(last_check.all_failed)
    }

    async fn all_canaries_fail(&self, failed_host: &str) -> Result<bool> {
        let canaries = self
            .catalog
            .healthy_endpoints(failed_host, CANARIES)
            .await?;
        if canaries.len() < CANARIES {
            return Ok(false);
        }

        for canary in &canaries {
            if !self.canary_fails(canary).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A canary that may not be contacted proves no outage, so it does not count as failed.
    async fn canary_fails(&self, canary: &HealthyEndpoint) -> Result<bool> {
        let remotes = self
            .catalog
            .declared_remotes(&canary.subject_key, CrawlScope::All)
            .await?;
        let host_records = self.catalog.host_records(&canary.host).await?;
        if !rules::may_contact(&remotes, &host_records) {
            return Ok(false);
        }

        let url = remotes
            .first()
            .and_then(|declared| declared.remote.endpoint().parse().ok());
        let Some(url) = url else {
            return Ok(false);
        };

        let reach = self.reach_for(remotes.iter().map(|declared| declared.origin));
        let request = self.net.request(Method::HEAD, url, &reach);
        let response = request.redirects(0).timeout(CANARY_TIMEOUT).send().await;
        Ok(response.is_err())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_holds_if_it_is_newer_than_the_probe_or_found_an_outage_just_now() {
        let seconds = |seconds: i64| Timestamp(seconds * 1_000_000);
        let passed = |at| CanaryCheck {
            ended_at: seconds(at),
            all_failed: false,
        };
        let failed = |at| CanaryCheck {
            all_failed: true,
            ..passed(at)
        };
        let probe_started_at = seconds(100);
        let now = seconds(105);
        let cases = [
            (passed(101), true),
            (passed(99), false),
            (failed(91), true),
            (failed(90), false),
        ];

        for (check, expected) in cases {
            let holds = check.holds_for(probe_started_at, now);
            assert_eq!(holds, expected, "{check:?}");
        }
    }
}
