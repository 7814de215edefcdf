//! Makes one delivery, and says what the answer means.

use std::time::Duration;

use mcpdex_catalog::{Catalog, Webhook};
use mcpdex_model::{
    Timestamp, change::Change, json, time::parse_retry_after, webhook::WebhookFormat,
};
use mcpdex_net::{Method, Net, Reach, Response, StatusCode};
use serde::Serialize;
use serde_json::Value;
use url::{Position, Url};

use crate::{
    chat::{self, Burst, Message},
    shorten::shortened,
    signature::sign,
};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REFUSAL_BYTES: usize = 4096;
const MAX_CODE_CHARS: usize = 60;

/// Why a delivery failed. No text here holds more of the URL than its host.
#[derive(Debug, PartialEq)]
pub enum Failure {
    /// Trying again would not help.
    Final { why: String },
    Temporary {
        why: String,
        retry_after: Option<Duration>,
    },
}

impl Failure {
    pub fn why(&self) -> &str {
        match self {
            Self::Final { why } | Self::Temporary { why, .. } => why,
        }
    }

    fn temporary(why: impl Into<String>) -> Self {
        Self::Temporary {
            why: why.into(),
            retry_after: None,
        }
    }
}

/// A delivery that is about the webhook itself.
#[derive(Clone, Copy)]
pub enum Notice<'a> {
    Test,
    Stopped { why: &'a str },
}

impl Notice<'_> {
    fn kind(self) -> &'static str {
        match self {
            Self::Test => "test",
            Self::Stopped { .. } => "stopped",
        }
    }

    fn words(self, id: &str) -> String {
        match self {
            Self::Test => format!("This is a test of the mcpdex webhook {id}"),
            Self::Stopped { why } => format!("The mcpdex webhook {id} has stopped: {why}"),
        }
    }
}

/// The body of a delivery in the standard format.
#[derive(Serialize)]
struct Payload<'a, Data> {
    #[serde(rename = "type")]
    kind: &'a str,
    timestamp: Timestamp,
    epoch: &'a str,
    /// The receiver refused the whole body as too large.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    shortened: bool,
    data: Data,
}

#[derive(Serialize)]
struct NoticeData<'a> {
    webhook: &'a str,
    message: &'a str,
}

pub struct Sender<'a> {
    net: &'a Net,
    webhook: &'a Webhook,
    epoch: String,
}

impl<'a> Sender<'a> {
    pub fn new(net: &'a Net, catalog: &Catalog, webhook: &'a Webhook) -> Self {
        Self {
            net,
            webhook,
            epoch: catalog.position().epoch,
        }
    }

    /// For the standard format.
    pub async fn send_change(&self, change: &Change) -> Result<(), Failure> {
        let key = change.seq.to_string();
        let short_body = || self.change_body(&shortened(change), true);
        self.post_or_shorten(&key, self.change_body(change, false), short_body)
            .await
    }

    /// For a chat format. `site` is the registry's public URL, without a final slash.
    pub async fn send_burst(&self, burst: &Burst, site: &str) -> Result<(), Failure> {
        let key = burst.last_seq().to_string();
        let body = self.chat_body(burst.message(site));
        let short_body = || {
            let words = format!(
                "A message from mcpdex was too large for this chat. Its changes end at number {key} \
                 of the change log"
            );
            self.chat_body(Message::saying(&words))
        };
        self.post_or_shorten(&key, body, short_body).await
    }

    /// For any format.
    pub async fn send_notice(&self, notice: Notice<'_>) -> Result<(), Failure> {
        let now = Timestamp::now();
        let words = notice.words(&self.webhook.id);

        let body = if self.webhook.format.is_chat() {
            self.chat_body(Message::saying(&words))
        } else {
            json::to_string(&Payload {
                kind: notice.kind(),
                timestamp: now,
                epoch: &self.epoch,
                shortened: false,
                data: NoticeData {
                    webhook: &self.webhook.id,
                    message: &words,
                },
            })
        };
        let key = format!("{}_{}", notice.kind(), now.0);
        let response = self.post(&key, body).await?;
        self.check(response).await
    }

    fn change_body(&self, change: &Change, shortened: bool) -> String {
        json::to_string(&Payload {
            kind: change.kind.as_str(),
            timestamp: change.at,
            epoch: &self.epoch,
            shortened,
            data: change,
        })
    }

    fn chat_body(&self, message: Message) -> String {
        match self.webhook.format {
            WebhookFormat::Teams => chat::for_teams(message),
            WebhookFormat::Slack | WebhookFormat::Standard => chat::for_slack(message),
        }
    }

    /// A body that is too large would be so at every attempt, and hold up all later changes.
    async fn post_or_shorten(
        &self,
        key: &str,
        body: String,
        short_body: impl FnOnce() -> String,
    ) -> Result<(), Failure> {
        let mut response = self.post(key, body).await?;
        if response.status() == StatusCode::PAYLOAD_TOO_LARGE {
            response = self.post(key, short_body()).await?;
        }
        self.check(response).await
    }

    /// `key` tells this delivery from the others of its epoch.
    async fn post(&self, key: &str, body: String) -> Result<Response, Failure> {
        let webhook = self.webhook;
        let url =
            Url::parse(&webhook.url).map_err(|_| Failure::temporary("the URL is malformed"))?;
        let reach = match webhook.owner {
            Some(_) => Reach::stranger(),
            None => Reach::operator(&url),
        };

        let message_id = format!("msg_{}_{key}", self.epoch);
        let now = Timestamp::now().seconds();
        let signature = sign(&webhook.secret, &message_id, now, &body)
            .ok_or_else(|| Failure::temporary("the secret is malformed"))?;

        let request = self
            .net
            .request(Method::POST, url.clone(), &reach)
            .header("webhook-signature", signature)
            .header("webhook-id", message_id)
            .header("webhook-timestamp", now.to_string())
            .body("application/json", body)
            .redirects(0)
            .timeout(TIMEOUT);
        request.send().await.map_err(|error| {
            let host = &url[Position::BeforeHost..Position::AfterPort];
            Failure::temporary(error.to_string().replace(url.as_str(), host))
        })
    }

    async fn check(&self, response: Response) -> Result<(), Failure> {
        if response.status().is_success() {
            return Ok(());
        }
        Err(self.refusal(response).await)
    }

    async fn refusal(&self, response: Response) -> Failure {
        let status = response.status();
        let retry_after = response.header("retry-after").and_then(parse_retry_after);
        let mut why = format!("the receiver answered {status}");

        // An owner must not be able to read an allowed network through us.
        if self.webhook.format.is_chat()
            && self.webhook.owner.is_none()
            && let Ok(body) = response.bytes(MAX_REFUSAL_BYTES).await
            && let Some(code) = error_code(&body)
        {
            why += &format!(" ({code})");
        }

        if is_final(status, self.webhook.format) {
            Failure::Final { why }
        } else {
            Failure::Temporary { why, retry_after }
        }
    }
}

/// Slack and Teams answer with a 4xx when a channel is gone, or a webhook is switched off.
fn is_final(status: StatusCode, format: WebhookFormat) -> bool {
    match status {
        StatusCode::GONE => true,
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => false,
        _ => format.is_chat() && status.is_client_error(),
    }
}

/// Slack's whole answer is a code, and Teams has one in JSON. Other text could quote the URL.
fn error_code(body: &[u8]) -> Option<String> {
    let code = match serde_json::from_slice::<Value>(body) {
        Ok(json) => json["error"]["code"].as_str()?.to_owned(),
        Err(_) => str::from_utf8(body).ok()?.trim().to_owned(),
    };

    let is_one_word = code.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    (is_one_word && (1..=MAX_CODE_CHARS).contains(&code.len())).then_some(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn which_answers_end_the_retries() {
        for (status, for_standard, for_chat) in [
            (302, false, false),
            (400, false, true),
            (404, false, true),
            (408, false, false),
            (410, true, true),
            (429, false, false),
            (503, false, false),
        ] {
            let status = StatusCode::from_u16(status).unwrap();
            assert_eq!(is_final(status, WebhookFormat::Standard), for_standard);
            assert_eq!(is_final(status, WebhookFormat::Slack), for_chat);
        }
    }

    #[test]
    fn only_a_code_is_taken_from_a_refusal() {
        for (body, expected) in [
            ("channel_is_archived\n", Some("channel_is_archived")),
            (r#"{"error": {"code": "FlowOff"}}"#, Some("FlowOff")),
            (r#"{"error": "/services/sesame"}"#, None),
            ("Cannot POST /services/sesame", None),
            ("", None),
        ] {
            assert_eq!(error_code(body.as_bytes()).as_deref(), expected, "{body}");
        }
    }
}
