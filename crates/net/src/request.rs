//! Builds and sends a request. Redirects are followed here, so that the guard checks each one.

use std::time::Duration;

use bytes::Bytes;
use reqwest::{
    Method, StatusCode,
    header::{HeaderMap, HeaderName, HeaderValue},
};
use tokio::time::{Instant, timeout_at};
use url::{Url, form_urlencoded};

use crate::{Net, NetError, Reach, Response, redirect::Redirect};

const DEFAULT_MAX_REDIRECTS: usize = 5;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[must_use]
pub struct Request {
    net: Net,
    method: Method,
    url: Url,
    reach: Reach,
    /// Of two headers with one name, the later one is sent.
    headers: Vec<Header>,
    body: Option<Bytes>,
    max_redirects: usize,
    timeout: Duration,
}

struct Header {
    name: String,
    value: String,
    is_credential: bool,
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
            max_redirects: DEFAULT_MAX_REDIRECTS,
            timeout: DEFAULT_TIMEOUT,
        }
    }

    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push(Header {
            name: name.to_owned(),
            value: value.into(),
            is_credential: false,
        });
        self
    }

    pub fn optional_header(self, name: &str, value: Option<&str>) -> Self {
        match value {
            Some(value) => self.header(name, value),
            None => self,
        }
    }

    /// Adds a header that a redirect never carries to another origin.
    pub fn credential(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push(Header {
            name: name.to_owned(),
            value: value.into(),
            is_credential: true,
        });
        self
    }

    pub fn bearer(self, token: Option<&str>) -> Self {
        match token {
            Some(token) => self.credential("authorization", format!("Bearer {token}")),
            None => self,
        }
    }

    pub fn body(mut self, content_type: &str, body: impl Into<Bytes>) -> Self {
        self.body = Some(body.into());
        self.header("content-type", content_type)
    }

    pub fn json(self, body: &serde_json::Value) -> Self {
        self.body("application/json", body.to_string())
    }

    pub fn form(self, pairs: &[(&str, &str)]) -> Self {
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(pairs)
            .finish();
        self.body("application/x-www-form-urlencoded", body)
    }

    /// Sets how many redirects are followed. With zero, a redirect is returned as the response.
    pub fn redirects(mut self, max_redirects: usize) -> Self {
        self.max_redirects = max_redirects;
        self
    }

    /// Sets the time for everything, from the DNS look-up to the last byte of the body.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub async fn send(self) -> Result<Response, NetError> {
        self.send_watching_redirects(|_, _| {}).await
    }

    /// Calls `on_redirect` with the status and the target of each redirect, before it is followed.
    pub async fn send_watching_redirects(
        mut self,
        mut on_redirect: impl FnMut(StatusCode, &Url),
    ) -> Result<Response, NetError> {
        let deadline = Instant::now() + self.timeout;
        let mut upgraded = false;

        for _ in 0..=self.max_redirects {
            let sent = timeout_at(deadline, self.send_once(deadline)).await;
            let inner = sent.unwrap_or(Err(NetError::Timeout))?;
            let response = Response { inner, upgraded };

            let redirect = match response.redirect_location() {
                Some(location) if self.max_redirects > 0 => Redirect::resolve(&self.url, location)?,
                _ => return Ok(response),
            };
            on_redirect(response.status(), &redirect.url);
            upgraded |= redirect.upgraded;
            self.move_to(redirect.url, response.status());
        }

        Err(NetError::Redirect(format!(
            "there were more than {} redirects",
            self.max_redirects
        )))
    }

    /// Turns this request into the one that follows a redirect.
    fn move_to(&mut self, url: Url, status: StatusCode) {
        if url.origin() != self.url.origin() {
            self.headers.retain(|header| !header.is_credential);
        }
        if status == StatusCode::SEE_OTHER {
            self.method = Method::GET;
            self.body = None;
        }
        self.url = url;
    }

    async fn send_once(&self, deadline: Instant) -> Result<reqwest::Response, NetError> {
        let headers = self.header_map()?;
        let client = self.net.client_for(&self.url, &self.reach).await?;

        // The client's own time-out also covers the reading of the body.
        let mut request = client
            .request(self.method.clone(), self.url.clone())
            .headers(headers)
            .timeout(deadline.saturating_duration_since(Instant::now()));
        if let Some(body) = &self.body {
            request = request.body(body.clone());
        } else if self.method == Method::POST {
            // A proxy may pass the request on in HTTP/1.0, where a POST must state its length.
            request = request.header("content-length", "0");
        }
        Ok(request.send().await?)
    }

    fn header_map(&self) -> Result<HeaderMap, NetError> {
        let mut map = HeaderMap::new();
        for header in &self.headers {
            let unusable = || {
                NetError::Setup(format!(
                    "the header {:?} holds characters that HTTP does not allow",
                    header.name
                ))
            };
            let name = HeaderName::from_bytes(header.name.as_bytes()).map_err(|_| unusable())?;
            let mut value = HeaderValue::from_str(&header.value).map_err(|_| unusable())?;
            value.set_sensitive(header.is_credential);
            map.insert(name, value);
        }
        Ok(map)
    }
}
