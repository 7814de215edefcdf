//! The HTTP client for another registry.

use std::time::Duration;

use anyhow::{Error, Result, bail};
use mcpdex_model::{Entry, Timestamp, VersionId, name::url_segment, time::HOUR};
use mcpdex_net::{Net, NetError, Reach, Response, StatusCode};
use url::Url;

use super::{page::parse_entry, splitter::MAX_ENTRY_BYTES};

const PAGE_TIMEOUT: Duration = Duration::from_secs(90);
const MAX_ATTEMPTS: u32 = 5;
const FIRST_RETRY_WAIT: Duration = Duration::from_millis(250);
const MAX_RETRY_WAIT: Duration = HOUR;
/// What people put after a registry's base URL.
const ROUTE_SUFFIXES: [&str; 4] = ["/v0.1/servers", "/v0/servers", "/v0.1", "/v0"];

pub struct Upstream {
    /// Its URL without secrets, as it is stored and shown.
    pub name: String,
    base: Url,
    token: Option<String>,
    net: Net,
}

/// What the source says about one version.
pub(super) enum Lookup {
    Found(Box<Entry>),
    /// With the status that says so.
    Gone(u16),
    /// It answered with something else than that version.
    Unusable,
}

/// The source answered with a status that trying again would not change.
#[derive(Debug, thiserror::Error)]
#[error("it answered {status}")]
struct Refused {
    status: u16,
}

/// Why one attempt at a request failed.
pub(super) enum Failure {
    Permanent(Error),
    Temporary {
        why: String,
        retry_after: Option<Duration>,
    },
}

impl Upstream {
    /// `url` is a registry's base URL, or the URL of its list of servers.
    pub fn new(net: &Net, url: &Url, token: Option<String>) -> Self {
        Self {
            name: registry_name(url),
            base: base_url(url),
            token,
            net: net.clone(),
        }
    }

    pub(super) fn page_url(
        &self,
        size: usize,
        cursor: Option<&str>,
        since: Option<Timestamp>,
    ) -> Result<Url> {
        let mut url = self.url("servers")?;
        url.query_pairs_mut()
            .append_pair("limit", &size.to_string());
        if let Some(cursor) = cursor {
            url.query_pairs_mut().append_pair("cursor", cursor);
        }
        if let Some(since) = since {
            url.query_pairs_mut()
                .append_pair("updated_since", &since.to_string());
        }
        Ok(url)
    }

    /// For a version that the source's list lacks.
    pub(super) async fn version(&self, id: &VersionId) -> Result<Lookup> {
        let name = url_segment(&id.name);
        let version = url_segment(&id.version);
        let url = self.url(&format!("servers/{name}/versions/{version}"))?;

        let body = match self.get(&url).await {
            Ok(body) => body,
            Err(error) => {
                let status = refused_with(&error).filter(|status| means_gone(*status));
                return status.map(Lookup::Gone).ok_or(error);
            }
        };

        match parse_entry(&body) {
            Ok(entry) if entry.document.id() == id => Ok(Lookup::Found(Box::new(entry))),
            _ => Ok(Lookup::Unusable),
        }
    }

    fn url(&self, route: &str) -> Result<Url> {
        let base = self.base.as_str().trim_end_matches('/');
        let mut url = Url::parse(&format!("{base}/v0.1/{route}"))?;

        url.query_pairs_mut().append_pair("include_deleted", "true");
        Ok(url)
    }

    /// Tries again a few times after a 429, a 5xx or a broken connection.
    async fn get(&self, url: &Url) -> Result<Vec<u8>> {
        let mut attempt = 1;

        loop {
            match self.get_once(url).await {
                Ok(body) => return Ok(body),
                Err(failure) => failure.wait_to_retry(attempt).await?,
            }
            attempt += 1;
        }
    }

    async fn get_once(&self, url: &Url) -> Result<Vec<u8>, Failure> {
        let body = self.send(url).await?.bytes(MAX_ENTRY_BYTES).await;
        body.map_err(Failure::from_net_error)
    }

    /// One attempt. Only an answer with the status 200 is a success.
    pub(super) async fn send(&self, url: &Url) -> Result<Response, Failure> {
        let request = self
            .net
            .get(url.clone(), &Reach::operator(&self.base))
            .header("accept", "application/json")
            .bearer(self.token.as_deref())
            .timeout(PAGE_TIMEOUT);
        let response = request.send().await.map_err(Failure::from_net_error)?;

        match response.status() {
            StatusCode::OK => Ok(response),
            status => Err(Failure::from_status(status, retry_after(&response))),
        }
    }
}

impl Failure {
    /// Fails if no further attempt is to be made. The first attempt is 1.
    pub async fn wait_to_retry(self, attempt: u32) -> Result<()> {
        match self {
            Self::Permanent(error) => Err(error),
            Self::Temporary { why, .. } if attempt >= MAX_ATTEMPTS => bail!(why),
            Self::Temporary { retry_after, .. } => {
                tokio::time::sleep(retry_wait(attempt, retry_after)).await;
                Ok(())
            }
        }
    }

    pub fn from_net_error(error: NetError) -> Self {
        match error {
            NetError::Refused(_)
            | NetError::Setup(_)
            | NetError::NoSuchHost(_)
            | NetError::TooLarge(_)
            | NetError::Tls(_) => Self::Permanent(error.into()),
            _ => Self::Temporary {
                why: error.to_string(),
                retry_after: None,
            },
        }
    }

    fn from_status(status: StatusCode, retry_after: Option<Duration>) -> Self {
        if status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error() {
            let why = format!("it answered {status}");
            return Self::Temporary { why, retry_after };
        }

        let status = status.as_u16();
        Self::Permanent(Refused { status }.into())
    }
}

/// The status that the source refused a request with, if that is what the error is.
pub(super) fn refused_with(error: &Error) -> Option<u16> {
    let refused: &Refused = error.downcast_ref()?;
    Some(refused.status)
}

/// A store of files answers 403 for what it lacks, and some registries answer 400 or 422.
fn means_gone(status: u16) -> bool {
    matches!(status, 400 | 403 | 404 | 410 | 422 | 451)
}

pub(super) fn add_advice(error: Error) -> Error {
    match refused_with(&error) {
        Some(401 | 403) => error.context("it wants a token that it accepts"),
        Some(404) => {
            error.context("there is no /v0.1/servers under that URL; give the registry's base URL")
        }
        _ => error,
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    let seconds = response.header("retry-after")?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}

/// The wait that the source asked for, or else one that doubles. The first attempt is 1.
fn retry_wait(attempt: u32, retry_after: Option<Duration>) -> Duration {
    let backoff = FIRST_RETRY_WAIT * 2_u32.pow(attempt - 1);
    retry_after.unwrap_or(backoff).min(MAX_RETRY_WAIT)
}

fn base_url(url: &Url) -> Url {
    let path = url.path().trim_end_matches('/');
    let base_path = ROUTE_SUFFIXES
        .iter()
        .find_map(|suffix| path.strip_suffix(suffix))
        .unwrap_or(path);

    let mut base = url.clone();
    base.set_path(base_path);
    base.set_query(None);
    base
}

/// The base URL without credentials, and without the secret of a collection's link.
pub(super) fn registry_name(url: &Url) -> String {
    let base = base_url(url);
    let mut path = base.path().trim_end_matches('/');

    if path.contains("/c/")
        && let Some((public_part, _secret)) = path.rsplit_once('~')
    {
        path = public_part;
    }

    format!("{}{path}", base.origin().ascii_serialization())
}

#[cfg(test)]
mod tests {
    use mcpdex_model::time::{DAY, MINUTE};

    use super::*;

    #[test]
    fn a_registrys_name_holds_no_route_and_no_secret() {
        let cases = [
            ("https://r.example/", "https://r.example"),
            ("https://r.example/v0/servers?limit=5", "https://r.example"),
            ("https://r.example/mcp/v0.1/", "https://r.example/mcp"),
            ("https://user:secret@r.example", "https://r.example"),
            (
                "https://r.example/c/team~secret",
                "https://r.example/c/team",
            ),
            ("https://r.example/~alice", "https://r.example/~alice"),
        ];

        for (url, expected) in cases {
            assert_eq!(registry_name(&url.parse().unwrap()), expected);
        }
    }

    #[test]
    fn only_429_and_5xx_are_tried_again() {
        let cases = [(429, true), (503, true), (204, false), (404, false)];

        for (status, expected) in cases {
            let failure = Failure::from_status(status.try_into().unwrap(), None);
            let is_temporary = matches!(failure, Failure::Temporary { .. });
            assert_eq!(is_temporary, expected, "{status}");
        }
    }

    #[test]
    fn the_wait_doubles_unless_the_source_names_one() {
        let cases = [
            (1, None, Duration::from_millis(250)),
            (4, None, Duration::from_secs(2)),
            (1, Some(MINUTE), MINUTE),
            (1, Some(DAY), HOUR),
        ];

        for (attempt, retry_after, expected) in cases {
            assert_eq!(retry_wait(attempt, retry_after), expected);
        }
    }
}
