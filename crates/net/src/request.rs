//! Requests, with redirects followed by hand so that every hop is checked.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use reqwest::{
    Method, StatusCode,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::{Net, NetError, Reach};

#[must_use]
pub struct Request {
    net: Net,
    method: Method,
    url: Url,
    reach: Reach,
    /// The third part marks a credential.
    headers: Vec<(String, String, bool)>,
    body: Option<Bytes>,
    max_redirects: usize,
    timeout: Duration,
}

impl Request {
    pub(crate) fn new(net: Net, method: Method, url: Url, reach: Reach) -> Self {
        Self {
            net,
            method,
            url,
            reach,
            headers: Vec::new(),
            body: None,
            max_redirects: 5,
            timeout: Duration::from_secs(10),
        }
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_owned(), value.into(), false));
        self
    }

    pub fn optional_header(self, name: &str, value: Option<&str>) -> Self {
        value
            .into_iter()
            .fold(self, |request, value| request.header(name, value))
    }

    /// A header that is never sent on to another origin.
    pub fn credential(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_owned(), value.into(), true));
        self
    }

    pub fn bearer(self, token: Option<&str>) -> Self {
        token.into_iter().fold(self, |request, token| {
            request.credential("authorization", format!("Bearer {token}"))
        })
    }

    pub fn body(self, content_type: &str, body: impl Into<Bytes>) -> Self {
        Self {
            body: Some(body.into()),
            ..self
        }
        .header("content-type", content_type)
    }

    pub fn json(self, body: &serde_json::Value) -> Self {
        self.body("application/json", body.to_string())
    }

    pub fn form(self, pairs: &[(&str, &str)]) -> Self {
        let body = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish();
        self.body("application/x-www-form-urlencoded", body)
    }

    /// With zero, a redirect is returned as the response.
    pub fn redirects(self, max_redirects: usize) -> Self {
        Self {
            max_redirects,
            ..self
        }
    }

    /// For everything, from the look-up to the last byte of the body. Ten seconds unless set.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub async fn send(mut self) -> Result<Response, NetError> {
        let deadline = Instant::now() + self.timeout;
        let mut upgraded = false;
        for _ in 0..=self.max_redirects {
            let inner = timeout_at(deadline, self.send_once(deadline))
                .await
                .map_err(|_| NetError::Timeout)??;
            let response = Response { inner, upgraded };
            let location = response
                .header("location")
                .filter(|_| self.max_redirects > 0);
            let Some(location) =
                location.filter(|_| matches!(response.status().as_u16(), 301..=303 | 307 | 308))
            else {
                return Ok(response);
            };
            let mut next = self
                .url
                .join(location)
                .map_err(|_| NetError::Redirect("a redirect leads to no URL".into()))?;
            if self.url.scheme() == "https" && next.scheme() == "http" {
                // A server behind a TLS proxy often believes that it speaks plain HTTP.
                if next.host() != self.url.host() || next.set_scheme("https").is_err() {
                    return Err(NetError::Refused(
                        "a redirect leads from https to plain http".into(),
                    ));
                }
                upgraded = true;
            }
            if next.origin() != self.url.origin() {
                self.headers.retain(|(_, _, is_credential)| !is_credential);
            }
            if response.status() == StatusCode::SEE_OTHER {
                (self.method, self.body) = (Method::GET, None);
            }
            self.url = next;
        }
        Err(NetError::Redirect(format!(
            "there were more than {} redirects",
            self.max_redirects
        )))
    }

    async fn send_once(&self, deadline: Instant) -> Result<reqwest::Response, NetError> {
        let mut headers = HeaderMap::new();
        for (name, value, is_credential) in &self.headers {
            let unusable = || {
                NetError::Setup(format!(
                    "the header {name:?} holds characters that HTTP does not allow"
                ))
            };
            let mut value = HeaderValue::from_str(value).map_err(|_| unusable())?;
            value.set_sensitive(*is_credential);
            headers.insert(
                HeaderName::from_bytes(name.as_bytes()).map_err(|_| unusable())?,
                value,
            );
        }
        let client = self.net.client_for(&self.url, &self.reach).await?;
        let mut request = client
            .request(self.method.clone(), self.url.clone())
            .headers(headers);
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        }
        Ok(request
            .timeout(deadline.saturating_duration_since(Instant::now()))
            .send()
            .await?)
    }
}

pub struct Response {
    inner: reqwest::Response,
    /// A redirect pointed at plain HTTP, and was followed over HTTPS instead.
    pub upgraded: bool,
}

impl Response {
    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    /// After redirects.
    pub fn url(&self) -> &Url {
        self.inner.url()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.inner.headers()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers().get(name)?.to_str().ok()
    }

    /// In lower case and without parameters.
    pub fn media_type(&self) -> String {
        let content_type = self
            .header(header::CONTENT_TYPE.as_str())
            .unwrap_or_default();
        content_type
            .split(';')
            .next()
            .unwrap_or_default()
            .trim()
            .to_ascii_lowercase()
    }

    /// The decompressed body. The caller has to bound it.
    pub fn stream(self) -> impl Stream<Item = Result<Bytes, NetError>> + Send {
        self.inner.bytes_stream().map_err(NetError::from)
    }

    /// The body, unless it is longer than `limit` once decompressed.
    pub async fn bytes(mut self, limit: usize) -> Result<Vec<u8>, NetError> {
        let mut body = Vec::new();
        while let Some(chunk) = self.inner.chunk().await? {
            if body.len() + chunk.len() > limit {
                return Err(NetError::TooLarge(limit));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// The body as JSON, or `null` if it is something else.
    pub async fn json(self, limit: usize) -> Result<serde_json::Value, NetError> {
        Ok(serde_json::from_slice(&self.bytes(limit).await?).unwrap_or_default())
    }
}
