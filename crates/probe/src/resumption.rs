//! Where and when to resume an event stream that a legacy server closed before its reply.

use std::time::Duration;

use mcpdex_net::header::HeaderValue;
use sse_stream::Sse;

/// The wait when the server sends no `retry`.
const DEFAULT_WAIT: Duration = Duration::from_secs(1);
/// With the probe's time limit, this limits how many requests a server can draw from us.
const MIN_WAIT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Resumption {
    last_event_id: String,
    retry: Option<Duration>,
}

impl Resumption {
    pub fn update(&mut self, block: &Sse) {
        if let Some(id) = &block.id {
            self.last_event_id.clone_from(id);
        }
        if let Some(milliseconds) = block.retry {
            self.retry = Some(Duration::from_millis(milliseconds));
        }
    }

    /// The value for `Last-Event-ID`, or `None` if the stream cannot be resumed.
    pub fn last_event_id(&self) -> Option<&str> {
        let id = self.last_event_id.as_str();
        let is_usable = !id.is_empty() && HeaderValue::from_str(id).is_ok();
        is_usable.then_some(id)
    }

    pub fn wait(&self) -> Duration {
        self.retry.unwrap_or(DEFAULT_WAIT).max(MIN_WAIT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_and_a_wait_last_until_a_block_replaces_them() {
        let mut resumption = Resumption::default();
        for (id, retry, expected_id, expected_wait) in [
            (None, None, None, 1000),
            (Some("a"), Some(3000), Some("a"), 3000),
            (None, None, Some("a"), 3000),
            (Some(""), Some(0), None, 500),
            (Some("\u{1}"), None, None, 500),
        ] {
            resumption.update(&Sse {
                event: None,
                data: None,
                id: id.map(str::to_owned),
                retry,
            });

            assert_eq!(resumption.last_event_id(), expected_id);
            assert_eq!(resumption.wait(), Duration::from_millis(expected_wait));
        }
    }
}
