//! What an answer from GitHub's API means for a login.

use std::time::Duration;

use mcpdex_model::{Timestamp, json::Lenient, time::MINUTE};
use mcpdex_net::{NetError, Response, StatusCode, header::HeaderMap};
use serde_json::Value;

use crate::{
    LoginError,
    error::{number_in, retry_after},
};

const MAX_ANSWER_BYTES: usize = 4 << 20;
const SINGLE_SIGN_ON: &str = "x-github-sso";
/// GitHub asks for this wait when a secondary rate limit names none.
const SECONDARY_LIMIT_WAIT: Duration = MINUTE;

/// Whether the body of GitHub's 403 or 429 reports a secondary rate limit. No header needs to.
pub fn is_secondary_rate_limit(body: &Value) -> bool {
    let message = body.text("message").to_ascii_lowercase();
    // Older releases of GitHub Enterprise Server use the second name.
    message.contains("secondary rate limit") || message.contains("abuse detection")
}

pub struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    body: Value,
}

impl Answer {
    pub async fn read(response: Response) -> Result<Self, NetError> {
        let status = response.status();
        let headers = response.headers().clone();
        let body = match status {
            StatusCode::OK | StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS => {
                response.json(MAX_ANSWER_BYTES).await?
            }
            _ => Value::Null,
        };
        Ok(Self {
            status,
            headers,
            body,
        })
    }

    /// `question` completes "when asked for …" in the error.
    pub fn into_json(self, question: &str) -> Result<Value, LoginError> {
        if self.status != StatusCode::OK {
            return Err(self.failure(question));
        }
        Ok(self.body)
    }

    /// GitHub answers a plain 403 when the token lacks the scope for a request.
    pub fn lacks_scope(&self) -> bool {
        self.status == StatusCode::FORBIDDEN
            && !self.needs_single_sign_on()
            && !self.is_rate_limited()
    }

    /// Whether a list leaves out organisations for whose single sign-on the token is not authorised.
    pub fn is_partial(&self) -> bool {
        self.header(SINGLE_SIGN_ON).starts_with("partial-results")
    }

    pub fn has_next_page(&self) -> bool {
        self.header("link").contains(r#"rel="next""#)
    }

    fn header(&self, name: &str) -> &str {
        let value = self.headers.get(name).and_then(|value| value.to_str().ok());
        value.unwrap_or_default()
    }

    /// What an answer other than 200 means for the login.
    fn failure(&self, question: &str) -> LoginError {
        let status = self.status;
        let message =
            |advice| format!("GitHub answered {status} when asked for {question}; {advice}");
        let refused = |advice| LoginError::Refused(message(advice));
        let outage = |advice| LoginError::outage_with_wait(message(advice), self.requested_wait());

        match status.as_u16() {
            401 | 403 if self.needs_single_sign_on() => {
                refused("authorise the token for your organisation's single sign-on")
            }
            403 | 429 if self.is_rate_limited() => {
                outage("the token has reached GitHub's rate limit, so try again later")
            }
            401 | 403 => refused("the token is wrong, expired or not a user's, so make a new one"),
            408 | 429 => outage("try again later"),
            400..500 => refused("try again later"),
            _ => outage("try again later"),
        }
    }

    fn needs_single_sign_on(&self) -> bool {
        self.headers.contains_key(SINGLE_SIGN_ON) && !self.is_partial()
    }

    fn is_rate_limited(&self) -> bool {
        self.is_quota_used_up()
            || self.headers.contains_key("retry-after")
            || is_secondary_rate_limit(&self.body)
    }

    fn is_quota_used_up(&self) -> bool {
        number_in(&self.headers, "x-ratelimit-remaining") == Some(0)
    }

    /// How long GitHub asks us to wait, if it says.
    fn requested_wait(&self) -> Option<Duration> {
        if let Some(wait) = retry_after(&self.headers) {
            return Some(wait);
        }
        if !self.is_quota_used_up() {
            return is_secondary_rate_limit(&self.body).then_some(SECONDARY_LIMIT_WAIT);
        }

        let reset = number_in(&self.headers, "x-ratelimit-reset")?;
        let now = u64::try_from(Timestamp::now().seconds()).ok()?;
        Some(Duration::from_secs(reset.saturating_sub(now)))
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_net::header::HeaderValue;

    use super::*;

    #[test]
    fn only_an_answer_about_the_token_refuses_the_login() {
        let no_quota = Some(("x-ratelimit-remaining", "0"));
        let some_quota = Some(("x-ratelimit-remaining", "9"));
        let wait = Some(("retry-after", "60"));
        let sign_on = Some(("x-github-sso", "required"));
        for (status, header, expects_outage, advice) in [
            (401, None, false, "make a new one"),
            (401, no_quota, false, "make a new one"),
            (403, some_quota, false, "make a new one"),
            (403, sign_on, false, "single sign-on"),
            (404, None, false, "404"),
            (403, no_quota, true, "rate limit"),
            (403, wait, true, "rate limit"),
            (429, None, true, "try again"),
            (408, None, true, "try again"),
            (204, None, true, "try again"),
            (500, sign_on, true, "try again"),
            (503, wait, true, "try again"),
        ] {
            let mut headers = HeaderMap::new();
            if let Some((name, value)) = header {
                headers.insert(name, HeaderValue::from_static(value));
            }

            let answer = Answer {
                status: status.try_into().unwrap(),
                headers,
                body: Value::Null,
            };
            let error = answer.failure("who you are");
            let is_outage = matches!(error, LoginError::Outage { .. });
            assert_eq!(is_outage, expects_outage, "{status} {header:?}");
            assert!(error.to_string().contains(advice), "{error}");
        }
    }
}
