//! Reading another registry, page by page.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use mcpdex_model::{Entry, Timestamp, VersionId, json, name::url_segment, text::one_line};
use mcpdex_net::{Net, NetError, Reach, Response};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use url::Url;

const PAGE_TIMEOUT: Duration = Duration::from_secs(90);
const MAX_PAGE_BYTES: usize = 128 << 20;
const ATTEMPTS: u32 = 5;
const MAX_ENTRY_DEPTH: usize = 100;

pub struct Upstream {
    /// Its URL without credentials, as it is stored and shown.
    pub name: String,
    base: Url,
    token: Option<String>,
    net: Net,
    pub(super) last_failure: parking_lot::Mutex<Option<String>>,
}

pub struct Page {
    pub entries: Vec<Entry>,
    /// Why each of the others could not be read.
    pub faults: Vec<String>,
    pub next: Option<String>,
    /// By the source's own clock.
    pub served_at: Option<Timestamp>,
}

/// The source no longer takes the cursor, or the request is wrong in another way.
#[derive(Debug, thiserror::Error)]
#[error("it answered {0}")]
pub struct Refused(pub u16);

#[derive(Deserialize)]
struct RawPage<'a> {
    /// Unparsed, so that a bad entry costs only itself.
    #[serde(borrow)]
    servers: Vec<&'a RawValue>,
    #[serde(default)]
    metadata: Value,
}

impl Upstream {
    /// `url` is a registry's base URL. The list route's own URL will do too.
    pub fn new(net: &Net, url: &Url, token: Option<String>) -> Self {
        let mut base = url.clone();
        let path = url.path().trim_end_matches('/');
        let routes = ["/v0.1/servers", "/v0/servers", "/v0.1", "/v0"];
        base.set_path(
            routes
                .iter()
                .find_map(|route| path.strip_suffix(route))
                .unwrap_or(path),
        );
        base.set_query(None);
        // The secret of a collection's link follows a tilde.
        let path = base.path().trim_end_matches('/');
        let path = if path.contains("/c/") {
            path.rsplit_once('~').map_or(path, |(public, _)| public)
        } else {
            path
        };
        let name = format!("{}{path}", base.origin().ascii_serialization());
        Self {
            name,
            base,
            token,
            net: net.clone(),
            last_failure: None.into(),
        }
    }

    pub(crate) fn last_result(&self) -> anyhow::Result<()> {
        self.last_failure.lock().clone().map_or(Ok(()), |why| {
            Err(anyhow!("{} could not be mirrored: {why}", self.name))
        })
    }

    /// Waits out 429, 5xx and broken connections a few times.
    async fn get(
        &self,
        route: &str,
        query: &[(&str, &str)],
    ) -> anyhow::Result<(Option<Timestamp>, Vec<u8>)> {
        let mut url: Url =
            format!("{}/v0.1/{route}", self.base.as_str().trim_end_matches('/')).parse()?;
        url.query_pairs_mut()
            .append_pair("include_deleted", "true")
            .extend_pairs(query);
        let mut attempt = 0;
        loop {
            attempt += 1;
            let request = self
                .net
                .get(url.clone(), &Reach::operator(&self.base))
                .header("accept", "application/json");
            let response = request
                .bearer(self.token.as_deref())
                .timeout(PAGE_TIMEOUT)
                .send()
                .await;
            let asked_wait = response
                .as_ref()
                .ok()
                .and_then(|response| response.header("retry-after")?.parse().ok());
            let date =
                |response: &Response| response.header("date").and_then(Timestamp::from_http_date);
            let failure = match response {
                Ok(response) if response.status() == 200 => {
                    match (date(&response), response.bytes(MAX_PAGE_BYTES).await) {
                        (date, Ok(body)) => return Ok((date, body)),
                        (_, Err(error)) => error.to_string(),
                    }
                }
                Ok(response) if response.status() == 429 || response.status().is_server_error() => {
                    format!("it answered {}", response.status())
                }
                Ok(response) => return Err(Refused(response.status().as_u16()).into()),
                Err(
                    error @ (NetError::Refused(_)
                    | NetError::Setup(_)
                    | NetError::NoSuchHost(_)
                    | NetError::Tls(_)),
                ) => return Err(error.into()),
                Err(error) => error.to_string(),
            };
            if attempt == ATTEMPTS {
                bail!(failure);
            }
            let wait =
                asked_wait.map_or(Duration::from_millis(125 << attempt), Duration::from_secs);
            tokio::time::sleep(wait.min(mcpdex_model::time::HOUR)).await;
        }
    }

    pub async fn page(
        &self,
        cursor: Option<&str>,
        since: Option<Timestamp>,
    ) -> anyhow::Result<Page> {
        let since = since.map(|time| time.to_string());
        let optional = [
            cursor.map(|cursor| ("cursor", cursor)),
            since.as_deref().map(|time| ("updated_since", time)),
        ];
        let query: Vec<_> = [("limit", "100")]
            .into_iter()
            .chain(optional.into_iter().flatten())
            .collect();
        let (served_at, body) =
            self.get("servers", &query)
                .await
                .map_err(|error| match error.downcast_ref() {
                    Some(Refused(401 | 403)) => error.context("it wants a token that it accepts"),
                    Some(Refused(404)) => error.context(
                        "there is no /v0.1/servers under that URL; give the registry's base URL",
                    ),
                    _ => error,
                })?;
        let raw: RawPage = serde_json::from_slice(&body)
            .context("its answer is not a list of servers; give the registry's base URL")?;
        let next = raw.metadata["nextCursor"]
            .as_str()
            .filter(|next| !next.is_empty());
        if next.is_some() && next == cursor {
            bail!("it gave the same cursor again");
        }
        let mut page = Page {
            entries: Vec::new(),
            faults: Vec::new(),
            next: next.map(str::to_owned),
            served_at,
        };
        for text in raw.servers {
            match read_entry(text.get().as_bytes()) {
                Ok(entry) => page.entries.push(entry),
                Err(why) => page.faults.push(format!(
                    "{}: {}",
                    one_line(text.get(), 160),
                    one_line(&why, 300)
                )),
            }
        }
        Ok(page)
    }

    /// `None` if the source definitely does not have it.
    pub(super) async fn version(
        &self,
        id: &VersionId,
    ) -> anyhow::Result<Option<Result<Entry, String>>> {
        match self
            .get(
                &format!(
                    "servers/{}/versions/{}",
                    url_segment(&id.name),
                    url_segment(&id.version)
                ),
                &[],
            )
            .await
        {
            Ok((_, body)) => Ok(Some(read_entry(&body))),
            Err(error) if matches!(error.downcast_ref(), Some(Refused(404))) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// What another registry says in our name is discarded.
fn read_entry(text: &[u8]) -> Result<Entry, String> {
    let mut value = json::parse(text, MAX_ENTRY_DEPTH).map_err(|error| error.to_string())?;
    for place in ["/_meta", "/server/_meta"] {
        if let Some(Value::Object(meta)) = value.pointer_mut(place) {
            meta.retain(|key, _| !key.starts_with("dev.mcpdex/"));
        }
    }
    Entry::read(value)
}
