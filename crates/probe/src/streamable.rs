//! The Streamable HTTP transport, in both eras: each request is a POST, answered in its response.

use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use mcpdex_model::json::Lenient;
use mcpdex_net::{Method, Request, Response, header::HeaderValue};
use serde_json::Value;
use url::Url;

use crate::{
    error::RequestError,
    http::{EVENT_STREAM, Http, MAX_ANSWERS},
    rpc::{self, Channel, INITIALIZE, Incoming, METHOD_NOT_FOUND, MODERN_REVISION, Protocol},
};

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
        let mut request = self
            .request(Method::POST)
            .timeout(self.request_timeout.min(self.http.budget.time_left()));
        if self.protocol == Protocol::Modern {
            request = request.header("mcp-method", method);
        }
        let request = request.json(&rpc::request(self.last_id, method, params, self.protocol));

        let started = Instant::now();
        let response = request.send().await?;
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

    async fn read_streamed_reply(&mut self, response: Response) -> Result<Value, RequestError> {
        let mut events = self.http.events(response);
        let mut answers = 0;
        while let Some(event) = events.try_next().await? {
            if event.name == "endpoint" {
                return Err(RequestError::OldTransport);
            }
            match self.http.parse_message(event.data.as_bytes())? {
                Incoming::Reply { result, .. } => return result.map_err(RequestError::Rpc),
                Incoming::Request { answer } if answers < MAX_ANSWERS => {
                    answers += 1;
                    self.send(&answer).await;
                }
                _ => {}
            }
        }
        Err(RequestError::violation("the stream ended without a reply"))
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
        self.http.post_and_forget(request, message).await;
    }
}
