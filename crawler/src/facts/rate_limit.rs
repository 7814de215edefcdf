//! Staying away from GitHub for as long as its rate limit asks.

use std::{
    sync::atomic::{AtomicI64, Ordering::Relaxed},
    time::Duration,
};

use mcpdex_model::{
    Timestamp,
    time::{DAY, MINUTE},
};
use mcpdex_net::{Response, StatusCode, header::HeaderMap};
use mcpdex_verify::is_secondary_rate_limit;
use serde_json::Value;

/// After a rate limit that names no time.
const DEFAULT_PAUSE: Duration = MINUTE;
const MAX_PAUSE: Duration = DAY;

#[derive(Default)]
pub struct GitHubRateLimit {
    /// A [`Timestamp`].
    paused_until: AtomicI64,
}

impl GitHubRateLimit {
    /// `None` if GitHub may be asked now.
    pub fn remaining_pause(&self) -> Option<Duration> {
        let paused_until = Timestamp(self.paused_until.load(Relaxed));
        let remaining = paused_until.since(Timestamp::now());

        if remaining.is_zero() {
            None
        } else {
            Some(remaining)
        }
    }

    /// Starts a pause if the response asks for one.
    pub fn update(&self, response: &Response) {
        let now = Timestamp::now();

        if let Some(pause) = requested_pause(response.status(), response.headers(), now) {
            self.pause_until(now + pause.min(MAX_PAUSE));
        }
    }

    /// Starts a pause if the body of a 403 reports a limit for which no header named a time.
    pub fn update_from_refusal(&self, body: &Value) {
        if is_secondary_rate_limit(body) && self.remaining_pause().is_none() {
            self.pause_until(Timestamp::now() + DEFAULT_PAUSE);
        }
    }

    fn pause_until(&self, end: Timestamp) {
        self.paused_until.fetch_max(end.0, Relaxed);
    }
}

fn requested_pause(status: StatusCode, headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    if let Some(seconds) = number(headers, "retry-after") {
        return Some(Duration::from_secs(seconds.into()));
    }

    if number(headers, "x-ratelimit-remaining") == Some(0)
        && let Some(unix_seconds) = number(headers, "x-ratelimit-reset")
    {
        let resets_at = Timestamp(0) + Duration::from_secs(unix_seconds.into());
        return Some(resets_at.since(now));
    }

    if status == StatusCode::TOO_MANY_REQUESTS {
        return Some(DEFAULT_PAUSE);
    }
    None
}

fn number(headers: &HeaderMap, name: &str) -> Option<u32> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_403_pauses_only_if_it_reports_a_secondary_limit() {
        let limit = GitHubRateLimit::default();

        limit.update_from_refusal(&json!({"message": "Repository access blocked"}));
        assert_eq!(limit.remaining_pause(), None);

        limit.update_from_refusal(&json!({"message": "You have exceeded a secondary rate limit."}));
        assert!(limit.remaining_pause().is_some());
    }

    #[test]
    fn a_pause_follows_the_headers_or_else_the_status() {
        let now = Timestamp(0) + Duration::from_secs(1000);
        let retry_after = ("retry-after", "30");
        let used_up = ("x-ratelimit-remaining", "0");
        let some_left = ("x-ratelimit-remaining", "9");
        let reset = ("x-ratelimit-reset", "1500");
        let cases = [
            (200, vec![some_left, reset], None),
            (200, vec![used_up, reset], Some(500)),
            (403, vec![used_up, reset, retry_after], Some(30)),
            (403, vec![], None),
            (429, vec![("retry-after", "soon")], Some(60)),
        ];

        for (status, pairs, expected_seconds) in cases {
            let mut headers = HeaderMap::new();
            for (name, value) in pairs {
                headers.insert(name, value.parse().unwrap());
            }

            let pause = requested_pause(status.try_into().unwrap(), &headers, now);
            let expected = expected_seconds.map(Duration::from_secs);
            assert_eq!(pause, expected, "{status} {headers:?}");
        }
    }
}
