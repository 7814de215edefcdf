//! The HTTP requests of one probe. All of them count against its budget.

use std::{pin::pin, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, future::ready, stream::BoxStream};
use mcpdex_model::Observation;
use mcpdex_net::{Method, NetError, Reach, Request, Response};
use serde_json::Value;
use sse_stream::{Sse, SseByteStream};
use tokio::time::timeout;
use url::Url;

use crate::{
    Prober,
    budget::Budget,
    error::{HttpError, RequestError},
    rpc::{Incoming, RpcError},
};

pub const EVENT_STREAM: &str = "text/event-stream";
/// How many of the server's own requests we answer while we wait for one reply. Without a limit,
/// a server could keep us busy.
pub const MAX_ANSWERS: usize = 8;
/// The limit for metadata, a card, or the body of an error.
const MAX_SMALL_BODY_BYTES: usize = 256 << 10;
const MAX_OPTIONAL_REQUEST_TIME: Duration = Duration::from_secs(5);

pub struct Http<'a> {
    pub prober: &'a Prober,
    pub budget: &'a Budget,
    pub reach: Reach,
    /// The URL as it was given, before any redirect.
    pub endpoint: Url,
    pub credentials: &'a [(String, String)],
}

/// A server-sent event.
pub struct Event {
    pub name: String,
    pub data: String,
}

pub type Events<'a> = BoxStream<'a, Result<Event, RequestError>>;

/// The answer to a request for metadata or a card.
pub enum Fetched {
    Json {
        body: Value,
        etag: Option<String>,
    },
    /// The document still has the ETag that we sent.
    Unchanged,
    /// There is no such document.
    Missing,
    /// The request failed, so there may well be a document.
    Failed,
}

impl<'a> Http<'a> {
    /// A request to the MCP server itself. It has the user's credentials only if it goes to the
    /// endpoint's origin.
    pub fn request(&self, method: Method, url: &Url) -> Request {
        let mut request = self.anonymous_request(method, url);
        for (name, value) in self.credentials {
            if url.origin() == self.endpoint.origin() {
                request = request.credential(name, value);
            }
        }
        request
    }

    fn anonymous_request(&self, method: Method, url: &Url) -> Request {
        self.prober
            .net
            .request(method, url.clone(), &self.reach)
            .redirects(self.prober.settings.probe_max_redirects)
            .timeout(self.budget.time_left())
    }

    /// Where the endpoint's redirects led.
    pub fn final_url(&self, observation: &Observation) -> Url {
        match observation.final_url.as_deref().map(Url::parse) {
            Some(Ok(url)) => url,
            _ => self.endpoint.clone(),
        }
    }

    /// The time for a request whose answer the probe can do without.
    pub fn optional_request_timeout(&self) -> Duration {
        self.budget
            .time_left()
            .min(MAX_OPTIONAL_REQUEST_TIME)
            .min(self.prober.settings.probe_timeout / 4)
    }

    /// Fetches a small JSON object, without the user's credentials.
    pub async fn fetch(&self, url: &Url, accept: &str, etag: Option<&str>) -> Fetched {
        let request = self
            .anonymous_request(Method::GET, url)
            .header("accept", accept)
            .optional_header("if-none-match", etag)
            .timeout(self.optional_request_timeout());
        let response = match request.send().await {
            Ok(response) => response,
            Err(NetError::Refused(_) | NetError::NoSuchHost(_) | NetError::Redirect(_)) => {
                return Fetched::Missing;
            }
            Err(_) => return Fetched::Failed,
        };

        match response.status().as_u16() {
            200 if response.media_type() != EVENT_STREAM => self.read_document(response).await,
            304 if etag.is_some() => Fetched::Unchanged,
            429 | 500.. => Fetched::Failed,
            _ => Fetched::Missing,
        }
    }

    async fn read_document(&self, response: Response) -> Fetched {
        let etag = response.header("etag").map(str::to_owned);
        match self.small_json(response).await {
            Ok(Some(body)) if body.is_object() => Fetched::Json { body, etag },
            Err(RequestError::Net(NetError::Timeout | NetError::Broken(_))) => Fetched::Failed,
            _ => Fetched::Missing,
        }
    }

    async fn small_json(&self, response: Response) -> Result<Option<Value>, RequestError> {
        let bytes = response.bytes(MAX_SMALL_BODY_BYTES).await?;
        self.budget.spend(bytes.len())?;
        self.budget.parse(&bytes)
    }

    /// Returns the response if its status is a success.
    pub async fn require_success(&self, response: Response) -> Result<Response, RequestError> {
        if response.status().is_success() {
            return Ok(response);
        }

        Err(RequestError::Http(Box::new(HttpError {
            status: response.status(),
            headers: response.headers().clone(),
            is_html: response.media_type() == "text/html",
            rpc: self.rpc_error(response).await,
        })))
    }

    async fn rpc_error(&self, response: Response) -> Option<RpcError> {
        let reading = timeout(self.optional_request_timeout(), self.small_json(response));
        let Ok(Ok(Some(body))) = reading.await else {
            return None;
        };
        match Incoming::read(body) {
            Incoming::Reply { result, .. } => result.err(),
            _ => None,
        }
    }

    /// Reads a body or an event as a message from the server.
    pub fn parse_message(&self, bytes: &[u8]) -> Result<Incoming, RequestError> {
        let message = self.budget.parse(bytes)?;
        Ok(message.map_or(Incoming::Other, Incoming::read))
    }

    pub async fn body(&self, response: Response) -> Result<Vec<u8>, RequestError> {
        let mut chunks = pin!(self.chunks(response));
        let mut body = Vec::new();
        while let Some(chunk) = chunks.try_next().await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// The server-sent events that carry data.
    pub fn events(&self, response: Response) -> Events<'a> {
        self.event_blocks(response)
            .try_filter_map(|sse| ready(Ok(event_with_data(sse))))
            .boxed()
    }

    /// Every block of an event stream, even one that has only an `id` or a `retry`.
    pub fn event_blocks(&self, response: Response) -> BoxStream<'a, Result<Sse, RequestError>> {
        SseByteStream::new(self.chunks(response))
            .map_err(stream_error)
            .boxed()
    }

    fn chunks(
        &self,
        response: Response,
    ) -> impl Stream<Item = Result<Bytes, RequestError>> + Send + use<'a> {
        let budget = self.budget;
        response.stream().map(move |chunk| {
            let chunk = chunk?;
            budget.spend(chunk.len())?;
            Ok(chunk)
        })
    }
}

pub fn event_with_data(sse: Sse) -> Option<Event> {
    let data = sse.data.filter(|data| !data.is_empty())?;
    let name = match sse.event {
        Some(name) if !name.is_empty() => name,
        _ => "message".to_owned(),
    };
    Some(Event { name, data })
}

fn stream_error(error: sse_stream::Error) -> RequestError {
    let sse_stream::Error::Body(cause) = error else {
        return RequestError::NotRpc("an event stream that is not UTF-8");
    };
    match cause.downcast::<RequestError>() {
        Ok(ours) => *ours,
        Err(_) => RequestError::NotRpc("a broken stream"),
    }
}
