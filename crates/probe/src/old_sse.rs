//! The old HTTP+SSE transport: messages go by POST, and replies come on one long GET.

use std::time::{Duration, Instant};

use futures_util::{TryStreamExt, stream::BoxStream};
use mcpdex_net::Method;
use serde_json::Value;
use url::Url;

use crate::{
    fault::Fault,
    http::{Event, Http},
    rpc::{self, Channel, Incoming},
    streamable::MAX_ANSWERS,
};

/// Dropping it closes the stream, which ends the session.
pub struct OldSse<'a> {
    http: &'a Http<'a>,
    pub url: Url,
    pub latency: Duration,
    events: BoxStream<'a, Result<Event, Fault>>,
    post_url: Url,
    last_id: u32,
}

impl<'a> OldSse<'a> {
    pub async fn open(http: &'a Http<'a>) -> Result<Self, Fault> {
        let started = Instant::now();
        let opening = async {
            let response = http
                .request(Method::GET, &http.endpoint)
                .header("accept", "text/event-stream")
                .send()
                .await?;
            let (url, response) = (response.url().clone(), http.accept(response).await?);
            if response.media_type() != "text/event-stream" {
                return Err(Fault::NotRpc("not an event stream"));
            }
            let mut events = http.events(response);
            let first = events
                .try_next()
                .await?
                .filter(|event| event.name == "endpoint");
            let endpoint = first.ok_or(Fault::NotRpc("a stream without an endpoint event"))?;
            let post_url = url
                .join(endpoint.data.trim())
                .ok()
                .filter(|post_url| post_url.origin() == url.origin());
            let post_url = post_url.ok_or_else(|| {
                Fault::Violation("the endpoint event pointed to another origin".into())
            })?;
            Ok(Self {
                http,
                url,
                latency: started.elapsed(),
                events,
                post_url,
                last_id: 0,
            })
        };
        // A Streamable HTTP server may hold a GET open in silence.
        let patience = http.prober.settings.probe_timeout / 3;
        tokio::time::timeout(patience, opening)
            .await
            .map_err(|_| mcpdex_net::NetError::Timeout)?
    }
}

impl Channel for OldSse<'_> {
    async fn call(&mut self, method: &str, params: Value) -> Result<Value, Fault> {
        self.last_id += 1;
        let message = rpc::request(self.last_id, method, params, false);
        self.http
            .accept(
                self.http
                    .request(Method::POST, &self.post_url)
                    .json(&message)
                    .send()
                    .await?,
            )
            .await?;
        let mut answers = 0;
        while let Some(event) = self.events.try_next().await? {
            match self
                .http
                .budget
                .parse(event.data.as_bytes())?
                .map(Incoming::read)
            {
                Some(Incoming::Reply { id, result }) if rpc::is_reply_to(&id, self.last_id) => {
                    return result.map_err(Fault::Rpc);
                }
                Some(Incoming::Request { answer }) if answers < MAX_ANSWERS => {
                    answers += 1;
                    self.tell(&answer).await;
                }
                _ => {}
            }
        }
        Err(Fault::Violation("the stream ended without a reply".into()))
    }

    async fn tell(&mut self, message: &Value) {
        let _ = self
            .http
            .request(Method::POST, &self.post_url)
            .timeout(self.http.side_time())
            .json(message)
            .send()
            .await;
    }
}
