//! Delivers the change log to a receiver, in order: each change by itself, or in bursts to a chat.

use std::time::Duration;

use mcpdex_catalog::{Job, Result, Webhook};
use mcpdex_model::{
    Timestamp,
    collection::CollectionSpec,
    time::{DAY, HOUR},
};
use mcpdex_webhook::{
    Failure, Notice, Sender,
    chat::{Burst, without_echoes},
};

use crate::{
    Worker,
    job::{JobEnd, jitter},
};

const CHANGES_PER_BATCH: usize = 100;
/// For a chat, whose changes are only counted.
const CHANGES_PER_SCAN: usize = 1000;
const MAX_RETRY_WAIT: Duration = HOUR;
/// Enough to reach [`MAX_RETRY_WAIT`] from one second.
const MAX_DOUBLINGS: i64 = 12;
/// The longest that a receiver's `Retry-After` can delay a delivery.
const MAX_REQUESTED_WAIT: Duration = DAY;
/// An owner's webhook stops after this many failures in a row, which take about four days.
const MAX_FAILURES_FOR_OWNERS: i64 = 100;

/// One second after the first failure, and twice as long after each further one. The receiver may
/// ask for longer.
fn retry_wait(earlier_failures: i64, retry_after: Option<Duration>) -> Duration {
    let doublings = earlier_failures.clamp(0, MAX_DOUBLINGS);
    let backoff = Duration::from_secs(1 << doublings).min(MAX_RETRY_WAIT);
    backoff.max(retry_after.unwrap_or_default().min(MAX_REQUESTED_WAIT))
}

impl Worker {
    /// Sends changes until the webhook has caught up with the log, or a delivery fails.
    pub(crate) async fn deliver_webhook(&self, job: &Job) -> Result<JobEnd> {
        // The webhook is read again for each batch, because it may have been removed.
        while let Some(webhook) = self.catalog.webhook(&job.target).await? {
            if webhook.is_stopped {
                break;
            }
            if let Some(why) = self.catalog.lost_claim_of(&webhook).await? {
                self.stop_and_tell(webhook, why).await?;
                break;
            }

            let end = if webhook.format.is_chat() {
                Some(self.deliver_burst(webhook).await?)
            } else {
                self.deliver_batch(webhook).await?
            };
            if let Some(end) = end {
                return Ok(end);
            }
        }

        Ok(JobEnd::Done)
    }

    /// Returns how the job ends, if there are no more changes or a delivery fails.
    async fn deliver_batch(&self, mut webhook: Webhook) -> Result<Option<JobEnd>> {
        let changes = self
            .catalog
            .backlog(&webhook.filter, webhook.position, CHANGES_PER_BATCH)
            .await?;
        if changes.is_empty() {
            return Ok(Some(JobEnd::Done));
        }

        let specs = self.collection_specs().await?;
        for change in &changes {
            if !webhook.takes(change, &specs) {
                webhook.position = change.seq;
                continue;
            }

            if let Err(failure) = self.sender(&webhook).send_change(change).await {
                let end = self.record_failed_delivery(webhook, failure).await?;
                return Ok(Some(end));
            }

            // Saved after each delivery, so that a crash repeats at most one.
            webhook.note_delivery(change.seq);
            self.catalog.save_webhook(&webhook).await?;
        }

        self.catalog.save_webhook(&webhook).await?;
        Ok(None)
    }

    /// Sends all that is waiting as one message, once no more seems to be coming.
    async fn deliver_burst(&self, mut webhook: Webhook) -> Result<JobEnd> {
        let through = self.catalog.refresh_position().await?.seq;
        let Some(burst) = self.gather_burst(&webhook, through).await? else {
            webhook.position = through;
            self.catalog.save_webhook(&webhook).await?;
            return Ok(JobEnd::Done);
        };
        if let Some(wait) = burst.wait(Timestamp::now()) {
            return Ok(JobEnd::Postponed(wait));
        }

        if let Err(failure) = self.sender(&webhook).send_burst(&burst, &self.site).await {
            return self.record_failed_delivery(webhook, failure).await;
        }
        webhook.note_delivery(through);
        self.catalog.save_webhook(&webhook).await?;
        Ok(JobEnd::Done)
    }

    async fn gather_burst(&self, webhook: &Webhook, through: i64) -> Result<Option<Burst>> {
        let specs = self.collection_specs().await?;
        let mut burst: Option<Burst> = None;

        let mut position = webhook.position;
        while position < through {
            let mut changes = self
                .catalog
                .backlog(&webhook.filter, position, CHANGES_PER_SCAN)
                .await?;
            position = changes.last().map_or(through, |last| last.seq);

            changes.retain(|change| change.seq <= through && webhook.takes(change, &specs));
            for change in without_echoes(changes) {
                match &mut burst {
                    Some(burst) => burst.add(change),
                    None => burst = Some(Burst::of(change)),
                }
            }
        }
        Ok(burst)
    }

    /// Otherwise its owner would take the silence for good news. The notice gets one attempt.
    async fn stop_and_tell(&self, mut webhook: Webhook, why: String) -> Result<()> {
        webhook.stop(why.clone());
        self.catalog.save_webhook(&webhook).await?;

        let notice = Notice::Stopped { why: &why };
        let was_told = self.sender(&webhook).send_notice(notice).await.is_ok();
        tracing::info!(
            webhook = webhook.id,
            why,
            was_told,
            "An owner's webhook has stopped."
        );
        Ok(())
    }

    async fn collection_specs(&self) -> Result<Vec<CollectionSpec>> {
        let collections = self.catalog.collections().await?.into_iter();
        Ok(collections.map(|collection| collection.spec).collect())
    }

    fn sender<'a>(&'a self, webhook: &'a Webhook) -> Sender<'a> {
        Sender::new(&self.net, &self.catalog, webhook)
    }

    async fn record_failed_delivery(
        &self,
        mut webhook: Webhook,
        failure: Failure,
    ) -> Result<JobEnd> {
        let is_last_try =
            webhook.owner.is_some() && webhook.failures + 1 >= MAX_FAILURES_FOR_OWNERS;
        let failure = match failure {
            Failure::Temporary { why, .. } if is_last_try => Failure::Final { why },
            other => other,
        };

        let end = match failure {
            Failure::Final { why } => {
                tracing::warn!(
                    webhook = webhook.id,
                    why,
                    "A delivery failed for good, so its webhook has stopped."
                );
                webhook.stop(format!("{why}, so deliveries have stopped"));
                JobEnd::Done
            }
            Failure::Temporary { why, retry_after } => {
                tracing::warn!(
                    webhook = webhook.id,
                    why,
                    "A delivery failed, and will be tried again."
                );
                webhook.last_error = Some(why);
                JobEnd::Retry(jitter(retry_wait(webhook.failures, retry_after)))
            }
        };

        webhook.failures += 1;
        self.catalog.save_webhook(&webhook).await?;
        Ok(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_up_to_an_hour() {
        let cases = [(0, 1), (1, 2), (11, 2048), (12, 3600), (i64::MAX, 3600)];

        for (earlier_failures, seconds) in cases {
            assert_eq!(
                retry_wait(earlier_failures, None),
                Duration::from_secs(seconds)
            );
        }
    }

    #[test]
    fn a_receiver_can_lengthen_the_wait_up_to_a_day() {
        for (asked, expected) in [(0, 8), (600, 600), (u64::MAX, 86_400)] {
            let wait = retry_wait(3, Some(Duration::from_secs(asked)));
            assert_eq!(wait, Duration::from_secs(expected));
        }
    }
}
