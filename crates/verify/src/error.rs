//! Why a login failed: because of what the caller sent, or because a service is down.

use std::time::Duration;

use mcpdex_model::time::{HOUR, parse_retry_after};
use mcpdex_net::{NetError, header::HeaderMap};

/// The wait after an outage, when the service does not name one.
const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const MAX_WAIT: Duration = HOUR;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum LoginError {
    /// The credential is not accepted. The text says what to change.
    #[error("{0}")]
    Refused(String),
    /// A service that the login depends on failed, so the credential may well be good.
    /// The message names the service and says to try again.
    #[error("{message}")]
    Outage {
        message: String,
        retry_after: Duration,
    },
}

impl LoginError {
    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::Refused(message.into())
    }

    pub(crate) fn outage(message: impl Into<String>) -> Self {
        Self::outage_with_wait(message, None)
    }

    /// An outage for which the service may have said how long to wait.
    pub(crate) fn outage_with_wait(message: impl Into<String>, wait: Option<Duration>) -> Self {
        Self::Outage {
            message: message.into(),
            retry_after: wait.unwrap_or(DEFAULT_WAIT).min(MAX_WAIT),
        }
    }
}

/// Whether a failed request to an identity provider may work later. One that the operator's
/// network settings forbid never will.
pub(crate) fn is_outage(error: &NetError) -> bool {
    !matches!(error, NetError::Refused(_))
}

/// The seconds in a `Retry-After` header.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    parse_retry_after(headers.get("retry-after")?.to_str().ok()?)
}

pub(crate) fn number_in(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_has_a_default_and_a_limit() {
        for (asked, expected) in [(None, 30), (Some(5), 5), (Some(u64::MAX), 3600)] {
            assert_eq!(
                LoginError::outage_with_wait("down", asked.map(Duration::from_secs)),
                LoginError::Outage {
                    message: "down".into(),
                    retry_after: Duration::from_secs(expected),
                }
            );
        }
    }
}
