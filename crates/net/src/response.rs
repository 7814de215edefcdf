//! The answer to a request.

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;
use url::Url;

use crate::NetError;

pub struct Response {
    pub(crate) inner: reqwest::Response,
    /// A redirect pointed at plain HTTP, and was followed over HTTPS instead.
    pub upgraded: bool,
}

impl Response {
    pub fn status(&self) -> StatusCode {
        self.inner.status()
    }

    /// The URL that answered, after any redirects.
    pub fn url(&self) -> &Url {
        self.inner.url()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.inner.headers()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers().get(name)?.to_str().ok()
    }

    /// The content type, in lower case and without parameters.
    pub fn media_type(&self) -> String {
        let content_type = self.header("content-type").unwrap_or_default();
        let media_type = content_type.split(';').next().unwrap_or_default();
        media_type.trim().to_ascii_lowercase()
    }

    /// The `Location` header, if this is a redirect that can be followed.
    pub(crate) fn redirect_location(&self) -> Option<&str> {
        match self.status().as_u16() {
            301..=303 | 307 | 308 => self.header("location"),
            _ => None,
        }
    }

    /// The decompressed body. The caller must limit how much of it is read.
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

    /// The body as JSON, or `null` if it is not JSON.
    pub async fn json(self, limit: usize) -> Result<Value, NetError> {
        let body = self.bytes(limit).await?;
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }
}
