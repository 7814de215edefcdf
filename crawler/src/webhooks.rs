//! Delivers the change log to a receiver, in order and signed as Standard Webhooks has it.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use mcpdex_catalog::{Job, Result, Webhook};
use mcpdex_model::{Timestamp, change::Change, time::HOUR};
use mcpdex_net::{Method, Reach};
use serde_json::json;

use crate::{Worker, jitter, worker::Next};

const SECRET_PREFIX: &str = "whsec_";

pub fn new_secret() -> anyhow::Result<String> {
    let mut key = [0; 32];
    getrandom::fill(&mut key)
        .map_err(|error| anyhow::anyhow!("the system gave no random bytes: {error}"))?;
    Ok(format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(key)))
}

fn signature(secret: &str, id: &str, seconds: i64, body: &str) -> Option<String> {
    let key = BASE64_STANDARD
        .decode(secret.strip_prefix(SECRET_PREFIX)?)
        .ok()?;
    let mac = Hmac::<sha2::Sha256>::new_from_slice(&key)
        .ok()?
        .chain_update(format!("{id}.{seconds}.{body}"));
    Some(format!(
        "v1,{}",
        BASE64_STANDARD.encode(mac.finalize().into_bytes())
    ))
}

impl Worker {
    pub(crate) async fn deliver(&self, job: &Job) -> Result<Next> {
        loop {
            let webhooks = self.catalog.webhooks().await?;
            let Some(mut webhook) = webhooks
                .into_iter()
                .find(|webhook| webhook.id == job.target)
            else {
                return Ok(Next::Finish(None));
            };
            let changes = self.catalog.changes_after(webhook.position, 100).await?;
            if changes.is_empty() {
                return Ok(Next::Finish(None));
            }
            let specs: Vec<_> = self
                .catalog
                .collections()
                .await?
                .into_iter()
                .map(|collection| collection.spec)
                .collect();
            for change in changes {
                let is_wanted = webhook.filter.takes(&change, &specs);
                if is_wanted && let Err(why) = self.send(&webhook, &change).await {
                    tracing::warn!(
                        webhook = webhook.id,
                        why,
                        "A delivery failed, and will be tried again."
                    );
                    let wait = Duration::from_secs(1 << webhook.failures.clamp(0, 12)).min(HOUR);
                    self.catalog
                        .save_webhook(&Webhook {
                            failures: webhook.failures + 1,
                            last_error: Some(why),
                            ..webhook
                        })
                        .await?;
                    return Ok(Next::Retry(jitter(wait)));
                }
                webhook.position = change.seq;
                if is_wanted {
                    (webhook.failures, webhook.last_error) = (0, None);
                    self.catalog.save_webhook(&webhook).await?;
                }
            }
            self.catalog.save_webhook(&webhook).await?;
        }
    }

    async fn send(&self, webhook: &Webhook, change: &Change) -> Result<(), String> {
        let url = webhook.url.parse().map_err(|_| "the URL is malformed")?;
        let (epoch, now) = (self.catalog.position().epoch, Timestamp::now().seconds());
        let id = format!("msg_{epoch}_{}", change.seq);
        let body =
            json!({"type": change.kind, "timestamp": change.at, "epoch": epoch, "data": change})
                .to_string();
        let reach = Reach::operator(&url);
        let request = (self.net.request(Method::POST, url, &reach))
            .header(
                "webhook-signature",
                signature(&webhook.secret, &id, now, &body).ok_or("the secret is malformed")?,
            )
            .header("webhook-id", id)
            .header("webhook-timestamp", now.to_string())
            .body("application/json", body);
        let status = request
            .redirects(0)
            .timeout(Duration::from_secs(15))
            .send()
            .await
            .map_err(|error| error.to_string())?
            .status();
        if status.is_success() {
            Ok(())
        } else {
            Err(format!("the receiver answered {status}"))
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn signs_the_conventions_test_vector() {
        let signed = super::signature(
            "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
            "msg_p5jXN8AQM9LWM0D4loKWxJek",
            1614265330,
            r#"{"test": 2432232314}"#,
        );
        assert_eq!(
            signed.unwrap(),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
        );
    }
}
