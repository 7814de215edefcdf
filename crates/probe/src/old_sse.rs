//! The old HTTP+SSE transport: messages go by POST, and all replies come on one long GET.

use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use mcpdex_net::Method;
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use crate::{
    error::RequestError,
    http::{EVENT_STREAM, Events, Http, MAX_ANSWERS},
    posting::Poster,
    rpc::{self, Channel, Incoming, Protocol},
};

/// Dropping it closes the stream, which ends the session.
pub struct OldSse<'a> {
    http: &'a Http<'a>,
    /// The URL of the stream, after any redirects.
    pub url: Url,
    /// How long the first event took.
    pub latency: Duration,
    pub poster: Poster,
    events: Events<'a>,
    post_url: Url,
    last_id: u32,
}

impl<'a> OldSse<'a> {
    pub async fn open(http: &'a Http<'a>) -> Result<Self, RequestError> {
        // A Streamable HTTP server may hold a GET open and send nothing.
        let limit = http.prober.settings.silence_timeout();
        let opened = timeout(limit, Self::connect(http)).await;
        opened.unwrap_or(Err(RequestError::TIMEOUT))
    }

    async fn connect(http: &'a Http<'a>) -> Result<Self, RequestError> {
        let started = Instant::now();
        let request = http.request(Method::GET, &http.endpoint);
        let response = request.header("accept", EVENT_STREAM).send().await?;
        let response = http.require_success(response).await?;
        if response.media_type() != EVENT_STREAM {
            return Err(RequestError::NotRpc("not an event stream"));
        }

        let url = response.url().clone();
        let mut events = http.events(response);
        let post_url = match events.try_next().await? {
            Some(event) if event.name == "endpoint" => post_url(&url, &event.data)?,
            _ => return Err(RequestError::NotRpc("a stream without an endpoint event")),
        };

        Ok(Self {
            http,
            url,
            latency: started.elapsed(),
            poster: Poster::default(),
            events,
            post_url,
            last_id: 0,
        })
    }

    async fn read_reply(&mut self) -> Result<Value, RequestError> {
        let mut answers = 0;
        while let Some(event) = self.events.try_next().await? {
            match self.http.parse_message(event.data.as_bytes())? {
                Incoming::Reply { id, result } if rpc::is_reply_to(&id, self.last_id) => {
                    return result.map_err(RequestError::Rpc);
                }
                Incoming::Request { answer } if answers < MAX_ANSWERS => {
                    answers += 1;
                    self.send(&answer).await;
                }
                _ => {}
            }
        }
        Err(RequestError::violation("the stream ended without a reply"))
    }
}

impl Channel for OldSse<'_> {
    async fn call(&mut self, method: &str, params: Value) -> Result<Value, RequestError> {
        self.last_id += 1;
        let message = rpc::request(self.last_id, method, params, Protocol::Legacy);
        let request = self.http.request(Method::POST, &self.post_url);
        let response = self.poster.post(request.json(&message)).await?;
        self.http.require_success(response).await?;

        self.read_reply().await
    }

    async fn send(&mut self, message: &Value) {
        let request = self.http.request(Method::POST, &self.post_url);
        self.poster.notify(self.http, request, message).await;
    }
}

/// Where the `endpoint` event says to send messages. It may not point us at somebody else's server.
fn post_url(stream_url: &Url, event_data: &str) -> Result<Url, RequestError> {
    match stream_url.join(event_data.trim()) {
        Ok(url) if url.origin() == stream_url.origin() => Ok(url),
        _ => Err(RequestError::violation(
            "the endpoint event pointed to another origin",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_go_only_to_the_origin_of_the_stream() {
        let stream_url = "https://a.example/sse".parse().unwrap();
        for (data, is_accepted) in [
            (" /messages?session=1 ", true),
            ("https://a.example/messages", true),
            ("http://a.example/messages", false),
            ("https://a.example:8443/messages", false),
            ("//b.example/messages", false),
        ] {
            assert_eq!(post_url(&stream_url, data).is_ok(), is_accepted, "{data}");
        }
    }
}
