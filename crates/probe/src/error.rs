//! Why a request brought no result, and the outcome that this means.

use std::time::Duration;

use mcpdex_model::{Outcome, Timestamp};
use mcpdex_net::{NetError, StatusCode, header::HeaderMap};

use crate::{challenge::Challenge, rpc::RpcError};

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Net(#[from] NetError),
    #[error("the answer was HTTP {}", .0.status)]
    Http(Box<Refusal>),
    #[error("the answer was JSON-RPC error {}", .0.code)]
    Rpc(RpcError),
    /// A success that is no JSON-RPC reply, described by what it is instead.
    #[error("the answer was {0}")]
    NotRpc(&'static str),
    #[error("the answer was the start of an HTTP+SSE session")]
    OldTransport,
    #[error("{0}")]
    Violation(String),
    #[error("the answers were larger than {0} bytes")]
    TooLarge(usize),
    #[error("the answer was nested more than {0} levels deep")]
    TooDeep(usize),
}

/// An HTTP error. Its body is never kept, so that it cannot be published.
#[derive(Debug)]
pub struct Refusal {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub is_html: bool,
    pub rpc: Option<RpcError>,
}

impl Fault {
    fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Http(refusal) => Some(refusal),
            _ => None,
        }
    }

    pub fn status(&self) -> Option<u16> {
        self.refusal().map(|refusal| refusal.status.as_u16())
    }

    pub fn rpc(&self) -> Option<&RpcError> {
        match self {
            Self::Rpc(error) => Some(error),
            _ => self.refusal()?.rpc.as_ref(),
        }
    }

    pub fn code(&self) -> Option<i64> {
        self.rpc().map(|error| error.code)
    }

    /// What the server asks for, if this is a demand to sign in.
    pub fn challenge(&self) -> Option<Challenge> {
        let refusal = self.refusal()?;
        let challenge = Challenge::read(&refusal.headers);
        (refusal.status == 401 || (refusal.status == 403 && challenge.is_bearer))
            .then_some(challenge)
    }

    pub fn retry_after(&self) -> Option<Duration> {
        let value = self
            .refusal()?
            .headers
            .get("retry-after")?
            .to_str()
            .ok()?
            .trim();
        let until_date =
            || Timestamp::from_http_date(value).map(|date| date.since(Timestamp::now()));
        value
            .parse()
            .ok()
            .map(Duration::from_secs)
            .or_else(until_date)
    }

    pub fn is_throttling(&self) -> bool {
        self.status() == Some(429) || (self.status() == Some(503) && self.retry_after().is_some())
    }

    /// Asking in another way would be useless or rude.
    pub fn is_final(&self) -> bool {
        let no_way_in = matches!(self, Self::Net(error) if !matches!(error, NetError::Timeout | NetError::Broken(_)));
        no_way_in
            || matches!(self, Self::TooLarge(_))
            || self.is_throttling()
            || self.challenge().is_some()
    }

    /// The outcome when `step` failed like this, and a sentence that an owner can act on.
    pub fn verdict(&self, step: &str, speaks_mcp: bool) -> (Outcome, String) {
        let is_wall = |refusal: &Refusal| {
            refusal.headers.contains_key("cf-mitigated")
                || (refusal.status == 403 && refusal.is_html)
        };
        let (outcome, advice) = match (self, self.status()) {
            _ if self.challenge().is_some() => (
                Outcome::AuthRequired,
                "the server wants sign-in before it lists anything",
            ),
            _ if self.is_throttling() => (
                Outcome::RateLimited,
                "the server asks for fewer requests, so it is tried again later",
            ),
            (_, Some(402)) => (
                Outcome::PaymentRequired,
                "the server wants payment before it lists anything",
            ),
            (Self::Http(refusal), _) if is_wall(refusal) => (
                Outcome::Blocked,
                "a bot wall turns programs away, so exempt the endpoint's path from it",
            ),
            (_, Some(403)) => (
                Outcome::Blocked,
                "if the server wants a credential, it should answer 401",
            ),
            (Self::Net(NetError::Refused(_)), _) => (
                Outcome::Refused,
                "only public https addresses are contacted unless the operator allows more",
            ),
            (Self::Net(NetError::NoSuchHost(_) | NetError::Dns(_)), _) => (
                Outcome::Unreachable,
                "check the host name and its DNS records",
            ),
            (Self::Net(NetError::Tls(_)), _) => (
                Outcome::Unreachable,
                "check that the certificate is current, complete and for this host",
            ),
            (Self::Net(NetError::Redirect(_)), _) => {
                (Outcome::ProtocolError, "list the endpoint's final URL")
            }
            (Self::TooLarge(_) | Self::TooDeep(_), _) => (
                Outcome::ProtocolError,
                "send smaller pages and flatter schemas",
            ),
            (Self::Violation(_), _) => (
                Outcome::ProtocolError,
                "try the endpoint with an official SDK's client",
            ),
            _ if speaks_mcp || self.rpc().is_some() => (
                Outcome::ProtocolError,
                "look for this request in the server's log",
            ),
            (Self::Net(_), _) | (_, Some(500..)) => (
                Outcome::Unreachable,
                "check that the server is running and open to the internet",
            ),
            _ => (
                Outcome::NotMcp,
                "check that the URL is the MCP endpoint itself, path included",
            ),
        };
        (outcome, format!("On {step}, {self}; {advice}."))
    }
}
