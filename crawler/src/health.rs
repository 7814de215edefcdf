//! Tells a server that is down from a failure of our own network.

use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::Duration,
};

use mcpdex_catalog::{CrawlScope, HealthyEndpoint, Result};
use mcpdex_model::Timestamp;
use mcpdex_net::{Method, NetError};
use tokio::sync::Mutex;

use crate::Worker;

/// When this many hosts that were up a moment ago all fail, the fault is taken to be ours.
const WITNESSES: usize = 3;
const VERDICT_LASTS: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Health {
    /// When the last probe that got through began.
    last_contact: AtomicI64,
    /// When the witnesses were last asked, and whether none answered.
    verdict: Mutex<(Timestamp, bool)>,
}

impl Worker {
    pub(crate) async fn is_our_fault(
        &self,
        error: Option<&NetError>,
        host: &str,
        started: Timestamp,
    ) -> Result<bool> {
        let is_ours = match error {
            None => {
                self.health.last_contact.fetch_max(started.0, Relaxed);
                false
            }
            Some(NetError::Setup(_)) => true,
            Some(NetError::Dns(_)) if !self.net.resolver_works().await => true,
            Some(
                NetError::Dns(_) | NetError::Connect(_) | NetError::Timeout | NetError::Broken(_),
            ) => {
                let others_get_through = self.health.last_contact.load(Relaxed) > started.0;
                !self.net.proxy_works().await
                    || (!others_get_through && self.witnesses_are_silent(host, started).await?)
            }
            Some(_) => false,
        };
        if let Some(error) = error.filter(|_| is_ours) {
            tracing::warn!(%error, host, "Our own network seems to be failing, so this crawl is not recorded.");
        }
        Ok(is_ours)
    }

    async fn witnesses_are_silent(&self, other_than: &str, since: Timestamp) -> Result<bool> {
        let mut verdict = self.health.verdict.lock().await;
        // A verdict from before this probe began says nothing of an outage that began since.
        if verdict.0 > since || (verdict.1 && Timestamp::now().since(verdict.0) < VERDICT_LASTS) {
            return Ok(verdict.1);
        }
        let witnesses = self
            .catalog
            .healthy_endpoints(other_than, WITNESSES)
            .await?;
        let mut silent = 0;
        for HealthyEndpoint { host, subject_key } in
            witnesses.iter().filter(|_| witnesses.len() == WITNESSES)
        {
            let declared_remotes = self
                .catalog
                .declared_remotes(subject_key, CrawlScope::All)
                .await?;
            if declared_remotes.iter().all(|declared| declared.opts_out)
                || self.catalog.host_records(host).await?.no_crawl
            {
                break;
            }
            let Some(Ok(url)) = declared_remotes
                .first()
                .map(|declared| declared.remote.endpoint().parse())
            else {
                break;
            };
            let request = self.net.request(
                Method::HEAD,
                url,
                &self.reach_for(declared_remotes.iter().map(|declared| declared.origin)),
            );
            if request
                .redirects(0)
                .timeout(Duration::from_secs(4))
                .send()
                .await
                .is_ok()
            {
                break;
            }
            silent += 1;
        }
        *verdict = (Timestamp::now(), silent == WITNESSES);
        Ok(verdict.1)
    }
}
