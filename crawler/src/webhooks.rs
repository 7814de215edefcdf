//! Delivers the change log to a receiver, in order, and signed as Standard Webhooks specifies.

use std::time::Duration;

use anyhow::anyhow;
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use mcpdex_catalog::{Job, Result, Webhook};
use mcpdex_model::{
    Timestamp,
    change::{Change, ChangeKind},
    collection::CollectionSpec,
    json,
    time::HOUR,
};
use mcpdex_net::{Method, Reach};
use serde::Serialize;
use sha2::Sha256;

use crate::{
    Worker,
    job::{JobEnd, jitter},
};

const SECRET_PREFIX: &str = "whsec_";
const SECRET_BYTES: usize = 32;
const CHANGES_PER_BATCH: usize = 100;
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_RETRY_WAIT: Duration = HOUR;
/// Enough to reach [`MAX_RETRY_WAIT`] from one second.
const MAX_DOUBLINGS: i64 = 12;

/// The body of a delivery.
#[derive(Serialize)]
struct Payload<'a> {
    #[serde(rename = "type")]
    kind: ChangeKind,
    timestamp: Timestamp,
    epoch: &'a str,
    data: &'a Change,
}

pub fn new_secret() -> anyhow::Result<String> {
    let mut key = [0; SECRET_BYTES];
    getrandom::fill(&mut key)
        .map_err(|error| anyhow!("the system gave no random bytes: {error}"))?;

    Ok(format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(key)))
}

/// The value of `webhook-signature`, or `None` if the secret is malformed.
fn sign(secret: &str, message_id: &str, unix_seconds: i64, body: &str) -> Option<String> {
    let encoded_key = secret.strip_prefix(SECRET_PREFIX)?;
    let key = BASE64_STANDARD.decode(encoded_key).ok()?;

    let mut mac = Hmac::<Sha256>::new_from_slice(&key).ok()?;
    mac.update(format!("{message_id}.{unix_seconds}.{body}").as_bytes());

    let signature = BASE64_STANDARD.encode(mac.finalize().into_bytes());
    Some(format!("v1,{signature}"))
}

/// One second after the first failure, and twice as long after each further one.
fn retry_wait(earlier_failures: i64) -> Duration {
    let doublings = earlier_failures.clamp(0, MAX_DOUBLINGS);
    Duration::from_secs(1 << doublings).min(MAX_RETRY_WAIT)
}

impl Worker {
    /// Sends changes until the webhook has caught up with the log, or a delivery fails.
    pub(crate) async fn deliver_webhook(&self, job: &Job) -> Result<JobEnd> {
        // The webhook is read again for each batch, because it may have been removed.
        while let Some(webhook) = self.find_webhook(&job.target).await? {
            let changes = self
                .catalog
                .changes_after(webhook.position, CHANGES_PER_BATCH)
                .await?;
            if changes.is_empty() {
                break;
            }

            if let Some(wait) = self.deliver_batch(webhook, &changes).await? {
                return Ok(JobEnd::Retry(jitter(wait)));
            }
        }

        Ok(JobEnd::Done)
    }

    async fn find_webhook(&self, id: &str) -> Result<Option<Webhook>> {
        let webhooks = self.catalog.webhooks().await?;
        Ok(webhooks.into_iter().find(|webhook| webhook.id == id))
    }

    /// Stops at the first delivery that fails, and then returns how long to wait.
    async fn deliver_batch(
        &self,
        mut webhook: Webhook,
        changes: &[Change],
    ) -> Result<Option<Duration>> {
        let collections = self.catalog.collections().await?;
        let specs: Vec<CollectionSpec> = collections
            .into_iter()
            .map(|collection| collection.spec)
            .collect();

        for change in changes {
            if !webhook.filter.takes(change, &specs) {
                webhook.position = change.seq;
                continue;
            }

            if let Err(why) = self.send_change(&webhook, change).await {
                let wait = retry_wait(webhook.failures);
                self.record_failed_delivery(webhook, why).await?;
                return Ok(Some(wait));
            }

            // Saved after each delivery, so that a crash repeats at most one.
            webhook.position = change.seq;
            webhook.failures = 0;
            webhook.last_error = None;
            self.catalog.save_webhook(&webhook).await?;
        }

        self.catalog.save_webhook(&webhook).await?;
        Ok(None)
    }

    async fn record_failed_delivery(&self, mut webhook: Webhook, why: String) -> Result<()> {
        tracing::warn!(
            webhook = webhook.id,
            why,
            "A delivery failed, and will be tried again."
        );

        webhook.failures += 1;
        webhook.last_error = Some(why);
        self.catalog.save_webhook(&webhook).await
    }

    async fn send_change(&self, webhook: &Webhook, change: &Change) -> Result<(), String> {
        let url = webhook.url.parse().map_err(|_| "the URL is malformed")?;
        let reach = Reach::operator(&url);

        let epoch = self.catalog.position().epoch;
        let message_id = format!("msg_{epoch}_{}", change.seq);
        let body = json::to_string(&Payload {
            kind: change.kind,
            timestamp: change.at,
            epoch: &epoch,
            data: change,
        });
        let now = Timestamp::now().seconds();
        let signature =
            sign(&webhook.secret, &message_id, now, &body).ok_or("the secret is malformed")?;

        let request = self
            .net
            .request(Method::POST, url, &reach)
            .header("webhook-signature", signature)
            .header("webhook-id", message_id)
            .header("webhook-timestamp", now.to_string())
            .body("application/json", body)
            .redirects(0)
            .timeout(DELIVERY_TIMEOUT);
        let response = request.send().await.map_err(|error| error.to_string())?;

        if !response.status().is_success() {
            return Err(format!("the receiver answered {}", response.status()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signs_the_standards_test_vector() {
        let signature = sign(
            "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
            "msg_p5jXN8AQM9LWM0D4loKWxJek",
            1614265330,
            r#"{"test": 2432232314}"#,
        );

        assert_eq!(
            signature.unwrap(),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
        );
    }

    #[test]
    fn only_a_well_formed_secret_signs() {
        assert!(sign(&new_secret().unwrap(), "id", 0, "").is_some());

        for secret in ["MfKQ9r8G", "whsec_not base64"] {
            assert_eq!(sign(secret, "id", 0, ""), None, "{secret}");
        }
    }

    #[test]
    fn the_wait_doubles_up_to_an_hour() {
        let cases = [(0, 1), (1, 2), (11, 2048), (12, 3600), (i64::MAX, 3600)];

        for (earlier_failures, seconds) in cases {
            assert_eq!(retry_wait(earlier_failures), Duration::from_secs(seconds));
        }
    }
}
