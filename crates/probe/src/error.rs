//! Why a request to an MCP server brought no result.

use std::time::Duration;

use mcpdex_model::time::parse_retry_after;
use mcpdex_net::{NetError, StatusCode, header::HeaderMap};

use crate::{challenge::Challenge, rpc::RpcError};

/// Each message completes a sentence such as "On tools/list, …".
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    #[error(transparent)]
    Net(#[from] NetError),
    #[error("the answer was HTTP {}", .0.status)]
    Http(Box<HttpError>),
    #[error("the answer was JSON-RPC error {}", .0.code)]
    Rpc(RpcError),
    /// The request succeeded, but the answer is no JSON-RPC reply. The text says what it is.
    #[error("the answer was {0}")]
    NotRpc(&'static str),
    #[error("the answer was the start of an HTTP+SSE session")]
    OldTransport,
    /// The server broke a rule of the protocol. The text says how.
    #[error("{0}")]
    Violation(String),
    #[error("the answers were larger than {0} bytes")]
    TooLarge(usize),
    #[error("the answer was nested more than {0} levels deep")]
    TooDeep(usize),
}

/// An answer whose status is no success. Its body is never kept, so that it cannot be published.
#[derive(Debug)]
pub struct HttpError {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub is_html: bool,
    /// The JSON-RPC error in the body, if there was one.
    pub rpc: Option<RpcError>,
}

/// An error, with the step of the probe at which it happened.
#[derive(Debug)]
pub struct Failure {
    /// A method such as `tools/list`, or words such as "connecting".
    pub step: &'static str,
    pub error: RequestError,
}

impl RequestError {
    pub const TIMEOUT: Self = Self::Net(NetError::Timeout);

    pub fn violation(what: impl Into<String>) -> Self {
        Self::Violation(what.into())
    }

    pub fn at(self, step: &'static str) -> Failure {
        Failure { step, error: self }
    }

    fn http(&self) -> Option<&HttpError> {
        match self {
            Self::Http(error) => Some(error),
            _ => None,
        }
    }

    pub fn status(&self) -> Option<u16> {
        Some(self.http()?.status.as_u16())
    }

    pub fn is_server_error(&self) -> bool {
        matches!(self.status(), Some(500..))
    }

    /// The JSON-RPC error, whichever HTTP status it came with.
    pub fn rpc(&self) -> Option<&RpcError> {
        match self {
            Self::Rpc(error) => Some(error),
            _ => self.http()?.rpc.as_ref(),
        }
    }

    pub fn rpc_code(&self) -> Option<i64> {
        Some(self.rpc()?.code)
    }

    /// What the server asks for, if this is a demand to sign in.
    pub fn challenge(&self) -> Option<Challenge> {
        let error = self.http()?;
        let challenge = Challenge::read(&error.headers);
        match error.status {
            StatusCode::UNAUTHORIZED => Some(challenge),
            StatusCode::FORBIDDEN if challenge.is_bearer => Some(challenge),
            _ => None,
        }
    }

    pub fn wants_sign_in(&self) -> bool {
        self.challenge().is_some()
    }

    /// The wait that `Retry-After` asks for, in seconds or as a date.
    pub fn retry_after(&self) -> Option<Duration> {
        let header = self.http()?.headers.get("retry-after")?;
        parse_retry_after(header.to_str().ok()?)
    }

    pub fn is_rate_limit(&self) -> bool {
        match self.status() {
            Some(429) => true,
            Some(503) => self.retry_after().is_some(),
            _ => false,
        }
    }

    /// Whether to give up: trying another era or transport would be useless or rude.
    pub fn is_final(&self) -> bool {
        match self {
            // Some servers hang, or hang up, on a request that they do not understand.
            Self::Net(NetError::Timeout | NetError::Broken(_)) => false,
            Self::Net(_) | Self::TooLarge(_) => true,
            _ => self.is_rate_limit() || self.wants_sign_in(),
        }
    }
}

/// Short ways to make errors in tests.
#[cfg(test)]
impl RequestError {
    pub fn of_status(status: u16) -> Self {
        Self::Http(Box::new(HttpError {
            status: status.try_into().unwrap(),
            headers: HeaderMap::new(),
            is_html: false,
            rpc: None,
        }))
    }

    pub fn of_header(status: u16, name: &'static str, value: &str) -> Self {
        let mut error = Self::of_status(status);
        if let Self::Http(http) = &mut error {
            http.headers.insert(name, value.parse().unwrap());
        }
        error
    }

    pub fn of_code(code: i64) -> Self {
        let data = serde_json::Value::Null;
        Self::Rpc(RpcError { code, data })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_in_seconds_or_a_date() {
        for (value, seconds) in [
            ("120", Some(120)),
            ("Sat, 01 Jan 2000 00:00:00 GMT", Some(0)),
            ("soon", None),
        ] {
            let wait = RequestError::of_header(429, "retry-after", value).retry_after();
            assert_eq!(wait, seconds.map(Duration::from_secs), "{value}");
        }
    }

    #[test]
    fn some_errors_end_the_probe() {
        for (error, is_final) in [
            (NetError::Connect("refused".into()).into(), true),
            (RequestError::TooLarge(1), true),
            (RequestError::of_status(401), true),
            (RequestError::of_status(429), true),
            (RequestError::of_header(503, "retry-after", "1"), true),
            (RequestError::of_status(503), false),
            (RequestError::of_status(403), false),
            (RequestError::TIMEOUT, false),
            (NetError::Broken("reset".into()).into(), false),
        ] {
            assert_eq!(error.is_final(), is_final, "{error:?}");
        }
    }
}
