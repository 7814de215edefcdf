//! Turns the error that ended the probe of a URL into an outcome, with advice for the owner.

use mcpdex_model::{Outcome, observation::Era};
use mcpdex_net::{NetError, StatusCode};

use crate::error::{HttpError, RequestError};

pub struct Diagnosis {
    pub outcome: Outcome,
    pub advice: &'static str,
}

impl Diagnosis {
    const fn new(outcome: Outcome, advice: &'static str) -> Self {
        Self { outcome, advice }
    }
}

const SIGN_IN: Diagnosis = Diagnosis::new(
    Outcome::AuthRequired,
    "the server wants sign-in before it lists anything",
);
const RATE_LIMIT: Diagnosis = Diagnosis::new(
    Outcome::RateLimited,
    "the server asks for fewer requests, so it is tried again later",
);
const PAYMENT: Diagnosis = Diagnosis::new(
    Outcome::PaymentRequired,
    "the server wants payment before it lists anything",
);
const BOT_WALL: Diagnosis = Diagnosis::new(
    Outcome::Blocked,
    "a bot wall turns programs away, so exempt the endpoint's path from it",
);
const FORBIDDEN: Diagnosis = Diagnosis::new(
    Outcome::Blocked,
    "if the server wants a credential, it should answer 401",
);
const ADDRESS_NOT_ALLOWED: Diagnosis = Diagnosis::new(
    Outcome::Refused,
    "only public https addresses are contacted unless the operator allows more",
);
const BAD_DNS: Diagnosis = Diagnosis::new(
    Outcome::Unreachable,
    "check the host name and its DNS records",
);
const BAD_CERTIFICATE: Diagnosis = Diagnosis::new(
    Outcome::Unreachable,
    "check that the certificate is current, complete and for this host",
);
const BAD_REDIRECT: Diagnosis =
    Diagnosis::new(Outcome::ProtocolError, "list the endpoint's final URL");
const OVER_LIMIT: Diagnosis = Diagnosis::new(
    Outcome::ProtocolError,
    "send smaller pages and flatter schemas",
);
const VIOLATION: Diagnosis = Diagnosis::new(
    Outcome::ProtocolError,
    "try the endpoint with an official SDK's client",
);
const REQUEST_FAILED: Diagnosis = Diagnosis::new(
    Outcome::ProtocolError,
    "look for this request in the server's log",
);
const DOWN: Diagnosis = Diagnosis::new(
    Outcome::Unreachable,
    "check that the server is running and open to the internet",
);
const NOT_MCP: Diagnosis = Diagnosis::new(
    Outcome::NotMcp,
    "check that the URL is the MCP endpoint itself, path included",
);

/// `era` is known if the server answered a greeting before the error.
pub fn diagnose(error: &RequestError, era: Option<Era>) -> Diagnosis {
    if let Some(diagnosis) = specific_cause(error) {
        return diagnosis;
    }

    let speaks_mcp = era.is_some() || error.rpc().is_some();
    let seems_down = matches!(error, RequestError::Net(_)) || error.is_server_error();
    if speaks_mcp {
        REQUEST_FAILED
    } else if seems_down {
        DOWN
    } else {
        NOT_MCP
    }
}

/// The errors that mean the same at any step of the probe.
fn specific_cause(error: &RequestError) -> Option<Diagnosis> {
    if error.wants_sign_in() {
        return Some(SIGN_IN);
    }
    if error.is_rate_limit() {
        return Some(RATE_LIMIT);
    }

    match error {
        RequestError::Http(answer) => http_cause(answer),
        RequestError::Net(NetError::Refused(_)) => Some(ADDRESS_NOT_ALLOWED),
        RequestError::Net(NetError::NoSuchHost(_) | NetError::Dns(_)) => Some(BAD_DNS),
        RequestError::Net(NetError::Tls(_)) => Some(BAD_CERTIFICATE),
        RequestError::Net(NetError::Redirect(_)) => Some(BAD_REDIRECT),
        RequestError::TooLarge(_) | RequestError::TooDeep(_) => Some(OVER_LIMIT),
        RequestError::Violation(_) => Some(VIOLATION),
        _ => None,
    }
}

fn http_cause(answer: &HttpError) -> Option<Diagnosis> {
    let is_forbidden = answer.status == StatusCode::FORBIDDEN;
    let is_cloudflare_challenge = answer.headers.contains_key("cf-mitigated");

    if answer.status == StatusCode::PAYMENT_REQUIRED {
        Some(PAYMENT)
    } else if is_cloudflare_challenge || (is_forbidden && answer.is_html) {
        Some(BOT_WALL)
    } else if is_forbidden {
        Some(FORBIDDEN)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn some_errors_mean_the_same_before_and_after_the_greeting() {
        let status = RequestError::of_status;
        let header = RequestError::of_header;
        for (error, expected) in [
            (status(401), Outcome::AuthRequired),
            (
                header(403, "www-authenticate", "Bearer"),
                Outcome::AuthRequired,
            ),
            (status(402), Outcome::PaymentRequired),
            (status(403), Outcome::Blocked),
            (header(503, "cf-mitigated", "challenge"), Outcome::Blocked),
            (status(429), Outcome::RateLimited),
            (header(503, "retry-after", "5"), Outcome::RateLimited),
            (NetError::Refused("no".into()).into(), Outcome::Refused),
            (NetError::Tls("old".into()).into(), Outcome::Unreachable),
            (RequestError::TooDeep(64), Outcome::ProtocolError),
            (RequestError::of_code(-32603), Outcome::ProtocolError),
        ] {
            for era in [None, Some(Era::Legacy)] {
                assert_eq!(diagnose(&error, era).outcome, expected, "{error:?}");
            }
        }
    }

    #[test]
    fn the_others_are_protocol_errors_once_the_server_has_greeted_us() {
        for (error, before_greeting) in [
            (RequestError::TIMEOUT, Outcome::Unreachable),
            (RequestError::of_status(503), Outcome::Unreachable),
            (RequestError::of_status(404), Outcome::NotMcp),
            (RequestError::NotRpc("a web page"), Outcome::NotMcp),
        ] {
            assert_eq!(diagnose(&error, None).outcome, before_greeting, "{error:?}");
            let after_greeting = diagnose(&error, Some(Era::Modern)).outcome;
            assert_eq!(after_greeting, Outcome::ProtocolError, "{error:?}");
        }
    }
}
