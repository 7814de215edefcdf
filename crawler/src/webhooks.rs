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
    time::{DAY, HOUR, parse_retry_after},
};
use mcpdex_net::{Method, Reach, Response, StatusCode};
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
/// The longest that a receiver's `Retry-After` can delay a delivery.
const MAX_REQUESTED_WAIT: Duration = DAY;

/// Why a delivery failed.
enum Failure {
    /// The receiver wants no more deliveries.
    Gone,
    Temporary {
        why: String,
        retry_after: Option<Duration>,
    },
}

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

/// One second after the first failure, and twice as long after each further one. The receiver may
/// ask for longer.
fn retry_wait(earlier_failures: i64, retry_after: Option<Duration>) -> Duration {
    let doublings = earlier_failures.clamp(0, MAX_DOUBLINGS);
    let backoff = Duration::from_secs(1 << doublings).min(MAX_RETRY_WAIT);
    backoff.max(retry_after.unwrap_or_default().min(MAX_REQUESTED_WAIT))
}

fn check_delivery(sent: Result<Response, String>) -> Result<(), Failure> {
    let response = sent.map_err(|why| Failure::Temporary {
        why,
        retry_after: None,
    })?;

    match response.status() {
        status if status.is_success() => Ok(()),
        StatusCode::GONE => Err(Failure::Gone),
        status => Err(Failure::Temporary {
            why: format!("the receiver answered {status}"),
            retry_after: response.header("retry-after").and_then(parse_retry_after),
        }),
    }
}

impl Worker {
    /// Sends changes until the webhook has caught up with the log, or a delivery fails.
    pub(crate) async fn deliver_webhook(&self, job: &Job) -> Result<JobEnd> {
        // The webhook is read again for each batch, because it may have been removed.
        while let Some(webhook) = self.find_webhook(&job.target).await? {
            let changes = self
                .catalog
                .unconcealed_changes_after(webhook.position, CHANGES_PER_BATCH)
                .await?;
            if changes.is_empty() || webhook.is_stopped() {
                break;
            }

            if let Some(end) = self.deliver_batch(webhook, &changes).await? {
                return Ok(end);
            }
        }

        Ok(JobEnd::Done)
    }

    async fn find_webhook(&self, id: &str) -> Result<Option<Webhook>> {
        let webhooks = self.catalog.webhooks().await?;
        Ok(webhooks.into_iter().find(|webhook| webhook.id == id))
    }

    /// Stops at the first delivery that fails, and then returns how the job ends.
    async fn deliver_batch(
        &self,
        mut webhook: Webhook,
        changes: &[Change],
    ) -> Result<Option<JobEnd>> {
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

            if let Err(failure) = check_delivery(self.send_change(&webhook, change).await) {
                let end = self.record_failed_delivery(webhook, failure).await?;
                return Ok(Some(end));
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

    async fn record_failed_delivery(
        &self,
        mut webhook: Webhook,
        failure: Failure,
    ) -> Result<JobEnd> {
        let end = match failure {
            Failure::Gone => {
                tracing::warn!(
                    webhook = webhook.id,
                    "A receiver answered 410 Gone, so its deliveries have stopped."
                );
                webhook.last_error = Some(Webhook::GONE.into());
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

    async fn send_change(&self, webhook: &Webhook, change: &Change) -> Result<Response, String> {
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
        request.send().await.map_err(|error| error.to_string())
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
