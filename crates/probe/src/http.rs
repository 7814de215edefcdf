//! The HTTP requests of one probe, all charged to its budget.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream::BoxStream};
use mcpdex_net::{Method, NetError, Reach, Request, Response};
use serde_json::Value;
use sse_stream::SseByteStream;
use url::Url;

use crate::{
    Prober,
    budget::Budget,
    fault::{Fault, Refusal},
    rpc::Incoming,
};

const SMALL_BODY: usize = 256 << 10;
const SIDE_REQUEST_TIME: Duration = Duration::from_secs(5);

pub struct Http<'a> {
    pub prober: &'a Prober,
    pub budget: &'a Budget,
    pub reach: Reach,
    /// The URL as it was given.
    pub endpoint: Url,
    pub credentials: &'a [(String, String)],
}

pub struct Event {
    pub name: String,
    pub data: String,
}

/// The answer to a request for metadata or a card.
pub enum Fetched {
    Json {
        body: Value,
        etag: Option<String>,
    },
    Unchanged,
    Missing,
    /// There may well be a document here.
    Failed,
}

impl<'a> Http<'a> {
    /// A request to the MCP server itself.
    pub fn request(&self, method: Method, url: &Url) -> Request {
        let request = self.anonymous(method, url);
        let credentials = self
            .credentials
            .iter()
            .filter(|_| url.origin() == self.endpoint.origin());
        credentials.fold(request, |request, (name, value)| {
            request.credential(name, value)
        })
    }

    fn anonymous(&self, method: Method, url: &Url) -> Request {
        let request = self.prober.net.request(method, url.clone(), &self.reach);
        request
            .redirects(self.prober.settings.probe_max_redirects)
            .timeout(self.budget.time_left())
    }

    /// The time for a request whose answer the probe can do without.
    pub fn side_time(&self) -> Duration {
        self.budget
            .time_left()
            .min(SIDE_REQUEST_TIME)
            .min(self.prober.settings.probe_timeout / 4)
    }

    pub async fn fetch(&self, url: &Url, accept: &str, etag: Option<&str>) -> Fetched {
        let request = self
            .anonymous(Method::GET, url)
            .header("accept", accept)
            .optional_header("if-none-match", etag);
        let response = match request.timeout(self.side_time()).send().await {
            Ok(response) => response,
            Err(NetError::Refused(_) | NetError::NoSuchHost(_) | NetError::Redirect(_)) => {
                return Fetched::Missing;
            }
            Err(_) => return Fetched::Failed,
        };
        match response.status().as_u16() {
            200 if response.media_type() != "text/event-stream" => {}
            304 if etag.is_some() => return Fetched::Unchanged,
            429 | 500.. => return Fetched::Failed,
            _ => return Fetched::Missing,
        }
        let etag = response.header("etag").map(str::to_owned);
        match self.small_json(response).await {
            Ok(Some(body)) if body.is_object() => Fetched::Json { body, etag },
            Err(Fault::Net(NetError::Timeout | NetError::Broken(_))) => Fetched::Failed,
            _ => Fetched::Missing,
        }
    }

    async fn small_json(&self, response: Response) -> Result<Option<Value>, Fault> {
        let bytes = response.bytes(SMALL_BODY).await?;
        self.budget.spend(bytes.len())?;
        self.budget.parse(&bytes)
    }

    /// The response if it is a success.
    pub async fn accept(&self, response: Response) -> Result<Response, Fault> {
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers, is_html) = (
            response.status(),
            response.headers().clone(),
            response.media_type() == "text/html",
        );
        let body = tokio::time::timeout(self.side_time(), self.small_json(response)).await;
        let rpc = match body.ok().and_then(Result::ok).flatten().map(Incoming::read) {
            Some(Incoming::Reply {
                result: Err(error), ..
            }) => Some(error),
            _ => None,
        };
        Err(Fault::Http(Box::new(Refusal {
            status,
            headers,
            is_html,
            rpc,
        })))
    }

    fn chunks(
        &self,
        response: Response,
    ) -> impl Stream<Item = Result<Bytes, Fault>> + Send + use<'a> {
        let budget = self.budget;
        response.stream().map(move |chunk| {
            let chunk = chunk?;
            budget.spend(chunk.len())?;
            Ok(chunk)
        })
    }

    pub async fn body(&self, response: Response) -> Result<Vec<u8>, Fault> {
        let append = |mut body: Vec<u8>, chunk: Bytes| async move {
            body.extend_from_slice(&chunk);
            Ok(body)
        };
        self.chunks(response).try_fold(Vec::new(), append).await
    }

    /// The server-sent events that carry data.
    pub fn events(&self, response: Response) -> BoxStream<'a, Result<Event, Fault>> {
        let events = SseByteStream::new(self.chunks(response)).map_err(|error| match error {
            sse_stream::Error::Body(fault) => fault
                .downcast()
                .map_or(Fault::NotRpc("a broken stream"), |fault| *fault),
            _ => Fault::NotRpc("an event stream that is not UTF-8"),
        });
        let with_data = |sse: sse_stream::Sse| async move {
            let name = sse
                .event
                .filter(|name| !name.is_empty())
                .unwrap_or_else(|| "message".to_owned());
            Ok(sse
                .data
                .filter(|data| !data.is_empty())
                .map(|data| Event { name, data }))
        };
        events.try_filter_map(with_data).boxed()
    }
}
