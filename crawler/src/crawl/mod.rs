//! One crawl of one endpoint. `rules` says whether it may happen, and `timing` when the next is due.

mod address_limit;
mod outage;
mod rules;
mod timing;

use std::{net::IpAddr, time::Duration};

pub use address_limit::AddressLimit;
use mcpdex_catalog::{DeclaredRemote, Job, JobKind, Result, Timer};
use mcpdex_model::{SubjectKey, Timestamp, trust::Origin};
use mcpdex_net::Reach;
use mcpdex_probe::{Probed, Target};
pub use outage::OutageDetector;

use self::{rules::Trigger, timing::FinishedCrawl};
use crate::{
    Worker,
    job::{JobEnd, jitter},
};

/// How long a crawl waits for other probes to make room, and then how long it is put off.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(3);

/// An endpoint that is about to be crawled.
struct Endpoint {
    key: SubjectKey,
    url: String,
    /// How each version that lists it declares it.
    remotes: Vec<DeclaredRemote>,
}

impl Worker {
    pub(crate) async fn crawl(&self, job: &Job) -> Result<JobEnd> {
        let key: SubjectKey = job.parse_target()?;
        let scope = self.settings.crawl;
        let remotes = self.catalog.declared_remotes(&key, scope).await?;
        let Some(url) = rules::url_to_crawl(&remotes, Trigger::of(job)) else {
            return Ok(JobEnd::Done);
        };

        self.refresh_host_records(&job.host).await?;
        let host_records = self.catalog.host_records(&job.host).await?;
        if !rules::may_contact(&remotes, &host_records) {
            return Ok(JobEnd::repeat_after(jitter(self.settings.recrawl_interval)));
        }

        let endpoint = Endpoint { key, url, remotes };
        self.probe_and_record(job, &endpoint).await
    }

    /// If DNS fails, the stored records stay, so that a failure never ends an opt-out.
    async fn refresh_host_records(&self, host: &str) -> Result<()> {
        if let Ok(records) = self.verifier.host_records(host).await {
            self.catalog.set_host_records(host, &records).await?;
        }
        Ok(())
    }

    async fn probe_and_record(&self, job: &Job, endpoint: &Endpoint) -> Result<JobEnd> {
        let reach = self.reach_for(endpoint.remotes.iter().map(|declared| declared.origin));
        let mut permit = None;
        if let Some(address) = self.address_of(&endpoint.url, &reach).await {
            permit = self.address_limit.acquire(address, WAIT_FOR_ROOM).await;
            if permit.is_none() {
                return Ok(JobEnd::Retry(jitter(WAIT_FOR_ROOM)));
            }
        }

        let timer = self.catalog.timer(JobKind::Crawl, &job.target).await?;
        let started_at = Timestamp::now();

        let target = Target {
            declared: rules::agreed_transport(&endpoint.remotes),
            earlier: self.catalog.last_crawl(&endpoint.key).await?,
            routine: timing::is_routine(Trigger::of(job), timer, started_at),
            ..Target::new(&endpoint.url, reach)
        };
        let probed = self.prober.probe(&target).await;
        drop(permit);

        // In these two cases the result says nothing about the server.
        if probed.starved {
            return Ok(JobEnd::Retry(jitter(WAIT_FOR_ROOM)));
        }
        let net_error = probed.net_error.as_ref();
        if self.is_our_outage(net_error, &job.host, started_at).await? {
            let wait = timing::recheck_wait(self.settings.recrawl_interval);
            let next_at = Timestamp::now() + wait;
            return Ok(JobEnd::Repeat(Timer { next_at, ..timer }));
        }

        self.record_crawl(job, &target, probed, timer).await?;
        Ok(JobEnd::Stored)
    }

    /// `None` if the URL cannot be reached. The probe then finds the same, and records why.
    async fn address_of(&self, url: &str, reach: &Reach) -> Option<IpAddr> {
        let url = url.parse().ok()?;
        let (address, _) = self.net.begin_at(&url, reach.clone()).await.ok()?;
        Some(address)
    }

    async fn record_crawl(
        &self,
        job: &Job,
        target: &Target,
        probed: Probed,
        last_timer: Timer,
    ) -> Result<()> {
        let crawl = FinishedCrawl {
            outcome: probed.observation.outcome,
            was_routine: target.routine,
            retry_after: probed.retry_after,
            fresh_for: probed.fresh_for,
        };
        tracing::debug!(host = job.host, outcome = %crawl.outcome, "An endpoint was crawled.");

        let next_timer = |recorded| {
            let wait = crawl.next_wait(self.settings.recrawl_interval, recorded);
            crawl.next_timer(last_timer, Timestamp::now(), jitter(wait))
        };
        self.catalog
            .finish_crawl(job, &target.url, probed.observation, next_timer)
            .await
    }

    /// Which addresses a request may reach, when its URL comes from entries of these origins.
    pub(crate) fn reach_for(&self, origins: impl IntoIterator<Item = Origin>) -> Reach {
        // A mirrored entry must not steer a request into the operator's own networks.
        let is_only_mirrored = origins.into_iter().all(|origin| origin == Origin::Mirror);

        if is_only_mirrored && !self.settings.mirror.mirror_allow_network {
            Reach::stranger().without_allowed_networks()
        } else {
            Reach::stranger()
        }
    }
}
