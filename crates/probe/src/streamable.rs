//! The Streamable HTTP transport, in both eras.

use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use mcpdex_model::json::Lenient;
use mcpdex_net::{Method, Request, Response, header::HeaderValue};
use serde_json::Value;
use url::Url;

use crate::{
    fault::Fault,
    http::Http,
    rpc::{self, Channel, INITIALIZE, Incoming, MODERN_REVISION},
};

/// A server may not keep us busy answering its requests.
pub const MAX_ANSWERS: usize = 8;

pub struct Streamable<'a> {
    http: &'a Http<'a>,
    /// Moves with redirects.
    pub url: Url,
    pub modern: bool,
    /// The time for each request, where that is less than all that is left.
    pub patience: Duration,
    pub latency: Option<Duration>,
    pub was_upgraded: bool,
    session: Option<String>,
    revision: Option<String>,
    session_renewed: bool,
    last_id: u32,
}

impl<'a> Streamable<'a> {
    pub fn new(http: &'a Http<'a>, url: Url) -> Self {
        Self {
            http,
            url,
            modern: false,
            patience: Duration::MAX,
            latency: None,
            was_upgraded: false,
            session: None,
            revision: None,
            session_renewed: false,
            last_id: 0,
        }
    }

    /// Ends the session, if there is one. It has a time of its own, since the budget may be spent.
    pub async fn close(&mut self, time: Duration) {
        if self.session.is_some() {
            let _ = self.request(Method::DELETE).timeout(time).send().await;
            self.session = None;
        }
    }

    fn request(&self, method: Method) -> Request {
        (self.http.request(method, &self.url))
            .header("accept", "application/json, text/event-stream")
            .optional_header(
                "mcp-protocol-version",
                if self.modern {
                    Some(MODERN_REVISION)
                } else {
                    self.revision.as_deref()
                },
            )
            .optional_header("mcp-session-id", self.session.as_deref())
    }

    async fn exchange(&mut self, method: &str, params: Value) -> Result<Value, Fault> {
        if method == INITIALIZE {
            (self.session, self.revision) = (None, None);
        }
        self.last_id += 1;
        let request = (self.request(Method::POST))
            .optional_header("mcp-method", self.modern.then_some(method))
            .timeout(self.patience.min(self.http.budget.time_left()))
            .json(&rpc::request(self.last_id, method, params, self.modern));
        let started = Instant::now();
        let response = request.send().await?;
        self.latency.get_or_insert(started.elapsed());
        self.url = response.url().clone();
        self.was_upgraded |= response.upgraded;
        let response = self.http.accept(response).await?;
        if method == INITIALIZE {
            self.session = response.header("mcp-session-id").map(str::to_owned);
        }
        let result = self.reply(response).await?;
        if method == INITIALIZE {
            self.revision = result
                .some_text("protocolVersion")
                .filter(|revision| HeaderValue::from_str(revision).is_ok());
        }
        Ok(result)
    }

    /// The first result or error in a POST's own response is ours, whatever its id.
    async fn reply(&mut self, response: Response) -> Result<Value, Fault> {
        let (media_type, budget) = (response.media_type(), self.http.budget);
        if media_type == "text/html" {
            return Err(Fault::NotRpc("a web page"));
        }
        if media_type != "text/event-stream" {
            let body = self.http.body(response).await?;
            return match budget.parse(&body)?.map(Incoming::read) {
                Some(Incoming::Reply { result, .. }) => result.map_err(Fault::Rpc),
                _ if body.is_empty() => Err(Fault::NotRpc("empty")),
                _ => Err(Fault::NotRpc("not JSON-RPC")),
            };
        }
        let (mut events, mut answers) = (self.http.events(response), 0);
        while let Some(event) = events.try_next().await? {
            if event.name == "endpoint" {
                return Err(Fault::OldTransport);
            }
            match budget.parse(event.data.as_bytes())?.map(Incoming::read) {
                Some(Incoming::Reply { result, .. }) => return result.map_err(Fault::Rpc),
                Some(Incoming::Request { answer }) if answers < MAX_ANSWERS => {
                    answers += 1;
                    self.tell(&answer).await;
                }
                _ => {}
            }
        }
        Err(Fault::Violation("the stream ended without a reply".into()))
    }
}

impl Channel for Streamable<'_> {
    async fn call(&mut self, method: &str, params: Value) -> Result<Value, Fault> {
        let answer = self.exchange(method, params.clone()).await;
        let session_is_gone = |fault: &Fault| {
            fault.status() == Some(404) && fault.code() != Some(rpc::METHOD_NOT_FOUND)
        };
        if self.session.is_none()
            || self.session_renewed
            || !answer.as_ref().is_err_and(session_is_gone)
        {
            return answer;
        }
        self.session_renewed = true;
        self.exchange(INITIALIZE, rpc::initialize_params()).await?;
        self.tell(&rpc::initialized()).await;
        self.exchange(method, params).await
    }

    async fn tell(&mut self, message: &Value) {
        let _ = self
            .request(Method::POST)
            .timeout(self.http.side_time())
            .json(message)
            .send()
            .await;
    }
}
