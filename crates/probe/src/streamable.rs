//! The Streamable HTTP transport, in both eras: each request is a POST, answered in its response.

use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use mcpdex_model::json::Lenient;
use mcpdex_net::{Method, NetError, Request, Response, header::HeaderValue};
use serde_json::Value;
use url::Url;

use crate::{
    error::RequestError,
    http::{EVENT_STREAM, Http, MAX_ANSWERS, event_with_data},
    posting::Poster,
    resumption::Resumption,
    rpc::{self, Channel, INITIALIZE, Incoming, METHOD_NOT_FOUND, MODERN_REVISION, Protocol},
};

const NO_REPLY: &str = "the stream ended without a reply";

pub struct Streamable<'a> {
    http: &'a Http<'a>,
    /// Where requests go. A redirect changes it.
    pub url: Url,
    pub protocol: Protocol,
    /// The time for each request. It never gets more than the probe has left.
    pub request_timeout: Duration,
    /// How long the first answer took.
    pub latency: Option<Duration>,
    /// A redirect pointed at plain HTTP, and was followed over HTTPS instead.
    pub was_upgraded: bool,
    pub poster: Poster,
    session_id: Option<String>,
    /// The legacy revision that the server chose.
    revision: Option<String>,
    has_renewed_session: bool,
    last_id: u32,
}

impl<'a> Streamable<'a> {
    pub fn new(http: &'a Http<'a>, url: Url) -> Self {
        Self {
            http,
            url,
            protocol: Protocol::Legacy,
            request_timeout: Duration::MAX,
            latency: None,
            was_upgraded: false,
            poster: Poster::default(),
            session_id: None,
            revision: None,
            has_renewed_session: false,
            last_id: 0,
        }
    }

    /// Ends the session, if there is one. This has its own time, since the budget may be spent.
    pub async fn close(&mut self) {
        if self.session_id.is_none() {
            return;
        }
        let timeout = self.http.prober.settings.closing_timeout();
        let _ = self.request(Method::DELETE).timeout(timeout).send().await;
        self.session_id = None;
    }

    fn request(&self, method: Method) -> Request {
        let revision = match self.protocol {
            Protocol::Modern => Some(MODERN_REVISION),
            Protocol::Legacy => self.revision.as_deref(),
        };
        self.http
            .request(method, &self.url)
            .header("accept", "application/json, text/event-stream")
            .optional_header("mcp-protocol-version", revision)
            .optional_header("mcp-session-id", self.session_id.as_deref())
    }

    /// One request and its reply, without any retry.
    async fn call_once(&mut self, method: &str, params: Value) -> Result<Value, RequestError> {
        if method == INITIALIZE {
            return self.start_session(params).await;
        }
        let response = self.post(method, params).await?;
        self.read_reply(response).await
    }

    /// Sends `initialize`, and keeps the session id and the revision for later requests.
    async fn start_session(&mut self, params: Value) -> Result<Value, RequestError> {
        self.session_id = None;
        self.revision = None;

        let response = self.post(INITIALIZE, params).await?;
        self.session_id = response.header("mcp-session-id").map(str::to_owned);

        let greeting = self.read_reply(response).await?;
        let fits_in_header = |revision: &String| HeaderValue::from_str(revision).is_ok();
        self.revision = greeting.some_text("protocolVersion").filter(fits_in_header);
        Ok(greeting)
    }

    async fn post(&mut self, method: &str, params: Value) -> Result<Response, RequestError> {
        self.last_id += 1;
        let mut request = self.request(Method::POST).timeout(self.time_for_request());
        if self.protocol == Protocol::Modern {
            request = request.header("mcp-method", method);
        }
        let request = request.json(&rpc::request(self.last_id, method, params, self.protocol));

        let started = Instant::now();
        let response = self.poster.post(request).await?;
        self.latency.get_or_insert(started.elapsed());
        self.url = response.url().clone();
        self.was_upgraded |= response.upgraded;

        self.http.require_success(response).await
    }

    /// The first result or error in the response to a POST is ours, whatever its id.
    async fn read_reply(&mut self, response: Response) -> Result<Value, RequestError> {
        match response.media_type().as_str() {
            "text/html" => Err(RequestError::NotRpc("a web page")),
            EVENT_STREAM => self.read_streamed_reply(response).await,
            _ => self.read_json_reply(response).await,
        }
    }

    async fn read_json_reply(&self, response: Response) -> Result<Value, RequestError> {
        let body = self.http.body(response).await?;
        if body.is_empty() {
            return Err(RequestError::NotRpc("empty"));
        }
        match self.http.parse_message(&body)? {
            Incoming::Reply { result, .. } => result.map_err(RequestError::Rpc),
            _ => Err(RequestError::NotRpc("not JSON-RPC")),
        }
    }

    /// A legacy server may close the connection once it has sent an event with an id. The rest of
    /// the stream then comes in answer to a GET.
    async fn read_streamed_reply(&mut self, mut response: Response) -> Result<Value, RequestError> {
        let deadline = Instant::now() + self.time_for_request();
        let mut resumption = Resumption::default();
        let mut answers = 0;

        loop {
            let error = match self
                .read_events(response, &mut resumption, &mut answers)
                .await
            {
                Ok(Some(result)) => return Ok(result),
                Ok(None) => RequestError::violation(NO_REPLY),
                Err(error @ RequestError::Net(NetError::Broken(_))) => error,
                Err(error) => return Err(error),
            };

            response = match resumption.last_event_id() {
                Some(id) if self.protocol == Protocol::Legacy => {
                    self.resume(id, resumption.wait(), deadline).await?
                }
                _ => return Err(error),
            };
        }
    }

    /// Reads the events of one connection. `None` if it ends before the reply.
    /// `answers` counts the server's own requests that we have answered.
    async fn read_events(
        &mut self,
        response: Response,
        resumption: &mut Resumption,
        answers: &mut usize,
    ) -> Result<Option<Value>, RequestError> {
        let mut blocks = self.http.event_blocks(response);
        while let Some(block) = blocks.try_next().await? {
            resumption.update(&block);
            let Some(event) = event_with_data(block) else {
                continue;
            };
            if event.name == "endpoint" {
                return Err(RequestError::OldTransport);
            }

            match self.http.parse_message(event.data.as_bytes())? {
                Incoming::Reply { result, .. } => {
                    return result.map(Some).map_err(RequestError::Rpc);
                }
                Incoming::Request { answer } if *answers < MAX_ANSWERS => {
                    *answers += 1;
                    self.send(&answer).await;
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Waits, and then asks for the events after `last_event_id`.
    async fn resume(
        &self,
        last_event_id: &str,
        wait: Duration,
        deadline: Instant,
    ) -> Result<Response, RequestError> {
        let time_left = deadline.saturating_duration_since(Instant::now());
        if wait >= time_left {
            return Err(RequestError::TIMEOUT);
        }
        tokio::time::sleep(wait).await;

        let request = self
            .request(Method::GET)
            .header("accept", EVENT_STREAM)
            .header("last-event-id", last_event_id)
            .timeout(time_left - wait);
        let response = request.send().await?;

        let error = match self.http.require_success(response).await {
            Ok(response) if response.media_type() == EVENT_STREAM => return Ok(response),
            Ok(_) => RequestError::NotRpc("not an event stream"),
            Err(error) if error.is_final() => return Err(error),
            Err(error) => error,
        };
        Err(RequestError::Violation(format!(
            "{NO_REPLY}, and to a GET with Last-Event-ID {error}"
        )))
    }

    fn time_for_request(&self) -> Duration {
        self.request_timeout.min(self.http.budget.time_left())
    }

    /// A server answers 404 when it has forgotten our session. We start a new one only once.
    fn should_renew_session(&self, error: &RequestError) -> bool {
        let is_session_gone =
            error.status() == Some(404) && error.rpc_code() != Some(METHOD_NOT_FOUND);
        is_session_gone && self.session_id.is_some() && !self.has_renewed_session
    }

    async fn renew_session(&mut self) -> Result<(), RequestError> {
        self.has_renewed_session = true;
        self.start_session(rpc::initialize_params()).await?;
        self.send(&rpc::initialized_notification()).await;
        Ok(())
    }
}

impl Channel for Streamable<'_> {
    async fn call(&mut self, method: &str, params: Value) -> Result<Value, RequestError> {
        match self.call_once(method, params.clone()).await {
            Err(error) if self.should_renew_session(&error) => {
                self.renew_session().await?;
                self.call_once(method, params).await
            }
            answer => answer,
        }
    }

    async fn send(&mut self, message: &Value) {
        let request = self.request(Method::POST);
        self.poster.notify(self.http, request, message).await;
    }
}
