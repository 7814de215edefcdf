//! One crawl of one endpoint: whether it may happen, how far it may reach, and when the next is due.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Arc, Weak},
    time::Duration,
};

use mcpdex_catalog::{DeclaredRemote, Job, JobKind, Recorded, Result, Timer};
use mcpdex_model::{
    Outcome, SubjectKey, Timestamp,
    time::{DAY, MINUTE, WEEK},
    trust::Origin,
};
use mcpdex_net::Reach;
use mcpdex_probe::{Probed, Target};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::{Worker, jitter, worker::Next};

const CONFIRM_AFTER: Duration = MINUTE.saturating_mul(5);
const MAKE_WAY: Duration = Duration::from_secs(3);

/// The probes that are running on each address.
#[derive(Default)]
pub struct Addresses(Mutex<HashMap<IpAddr, Weak<Semaphore>>>);

impl Addresses {
    fn slots(&self, address: IpAddr, limit: usize) -> Arc<Semaphore> {
        let mut known = self.0.lock();
        known.retain(|_, slots| slots.strong_count() > 0);
        let slots = known
            .get(&address)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| Arc::new(Semaphore::new(limit)));
        known.insert(address, Arc::downgrade(&slots));
        slots
    }
}

impl Worker {
    /// A mirrored entry must not steer a probe into the operator's own networks.
    pub(crate) fn reach_for(&self, origins: impl IntoIterator<Item = Origin>) -> Reach {
        let is_local = origins.into_iter().any(|origin| origin != Origin::Mirror)
            || self.settings.mirror.mirror_allow_network;
        if is_local {
            Reach::stranger()
        } else {
            Reach::stranger().without_allowed_networks()
        }
    }

    pub(crate) async fn crawl(&self, job: &Job) -> Result<Next> {
        let interval = self.settings.recrawl_interval;
        let subject_key: SubjectKey = job.parse_target()?;
        let declared_remotes = self
            .catalog
            .declared_remotes(&subject_key, self.settings.crawl)
            .await?;
        let Some(url) = declared_remotes
            .iter()
            .find(|declared| job.is_requested || declared.in_scope)
            .map(|declared| declared.remote.endpoint())
        else {
            return Ok(Next::Finish(None));
        };
        if let Ok(records) = self.verifier.host_records(&job.host).await {
            self.catalog.set_host_records(&job.host, &records).await?;
        }
        if declared_remotes.iter().all(|declared| declared.opts_out)
            || self.catalog.host_records(&job.host).await?.no_crawl
        {
            return Ok(Next::Finish(Some(Timer::after(jitter(interval)))));
        }
        let reach = self.reach_for(declared_remotes.iter().map(|declared| declared.origin));
        let mut _slot = None;
        if let Ok(parsed) = url.parse()
            && let Ok((address, _)) = self.net.begin_at(&parsed, reach.clone()).await
        {
            let slots = self
                .addresses
                .slots(address, self.settings.max_probes_per_address.get());
            let Ok(slot) = tokio::time::timeout(MAKE_WAY, slots.acquire_owned()).await else {
                return Ok(Next::Retry(jitter(MAKE_WAY)));
            };
            _slot = Some(slot);
        }

        let (timer, started) = (
            self.catalog.timer(JobKind::Crawl, &job.target).await?,
            Timestamp::now(),
        );
        let target = Target {
            declared: agreed_transport(&declared_remotes),
            earlier: self
                .catalog
                .last_crawl(&subject_key)
                .await?
                .map(|earlier| earlier.observation),
            routine: !job.is_requested && started.since(timer.thorough_at) < DAY,
            ..Target::new(&url, reach)
        };
        let Probed {
            observation,
            retry_after,
            fresh_for,
            net_error,
            starved,
        } = self.prober.probe(&target).await;
        drop(_slot);
        if starved {
            return Ok(Next::Retry(jitter(MAKE_WAY)));
        }
        if self
            .is_our_fault(net_error.as_ref(), &job.host, started)
            .await?
        {
            return Ok(Next::Finish(Some(Timer {
                next_at: Timestamp::now() + CONFIRM_AFTER.min(interval),
                ..timer
            })));
        }
        let outcome = observation.outcome;
        tracing::debug!(host = job.host, %outcome, "An endpoint was crawled.");
        let plan = |recorded| {
            let (now, stay_away) = (Timestamp::now(), retry_after.unwrap_or_default().min(DAY));
            let wait = next_wait(interval, outcome, recorded)
                .max(fresh_for.unwrap_or_default().min(DAY))
                .max(stay_away);
            let thorough_at = if target.routine || !outcome.is_alive() {
                timer.thorough_at
            } else {
                now
            };
            Timer {
                next_at: now + jitter(wait),
                not_before: retry_after.map_or(Timestamp(0), |_| now + stay_away),
                thorough_at,
            }
        };
        self.catalog
            .finish_crawl(job, &url, observation, plan)
            .await
            .map(|()| Next::Done)
    }
}

/// One entry's mistake must not become a finding on another's page.
fn agreed_transport(
    declared_remotes: &[DeclaredRemote],
) -> Option<mcpdex_model::observation::TransportKind> {
    let kind = &declared_remotes.first()?.remote.kind;
    declared_remotes
        .iter()
        .all(|declared| declared.remote.kind == *kind)
        .then(|| kind.parse().ok())?
}

fn next_wait(interval: Duration, outcome: Outcome, recorded: Recorded) -> Duration {
    if recorded.needs_confirming && outcome != Outcome::RateLimited {
        return CONFIRM_AFTER.min(interval);
    }
    interval
        .saturating_mul(1 << recorded.consecutive_failures.saturating_sub(2).min(20))
        .min(WEEK.max(interval))
}

#[cfg(test)]
mod tests {
    use mcpdex_model::time::HOUR;

    use super::*;

    #[test]
    fn a_failure_is_confirmed_soon_and_a_dead_endpoint_backs_off_to_weekly() {
        let wait = |outcome, consecutive_failures, needs_confirming| {
            next_wait(
                HOUR * 6,
                outcome,
                Recorded {
                    consecutive_failures,
                    needs_confirming,
                },
            )
        };
        assert_eq!(wait(Outcome::Ok, 0, false), HOUR * 6);
        assert_eq!(wait(Outcome::Unreachable, 1, true), MINUTE * 5);
        assert_eq!(wait(Outcome::RateLimited, 1, true), HOUR * 6);
        let hours: Vec<_> = [2, 3, 4, 6, 7, 4000]
            .map(|consecutive_failures| {
                wait(Outcome::Unreachable, consecutive_failures, false).as_secs() / 3600
            })
            .into();
        assert_eq!(hours, [6, 12, 24, 96, 168, 168]);
    }
}
