//! An HTTP client that shows answers as they are: it follows no redirect and unpacks nothing.

use std::sync::LazyLock;

use http::HeaderMap;
use mcpdex_model::text::clip;
use reqwest::{Body, Client, RequestBuilder, redirect::Policy};
use serde_json::Value;

use super::{RUNTIME, has};

static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    Client::builder()
        .no_proxy()
        .no_gzip()
        .redirect(Policy::none())
        .tls_certs_only([])
        .pool_max_idle_per_host(0)
        .build()
        .unwrap()
});

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// `null` if the body is not JSON.
    pub json: Value,
}

impl Answer {
    /// Empty if there is no such header.
    pub fn header(&self, name: &str) -> &str {
        header_text(&self.headers, name)
    }

    /// Checks that it is a 303, and returns where it leads.
    #[track_caller]
    pub fn location(&self) -> String {
        self.is(303, "").header("location").to_owned()
    }

    /// Checks that the status is 200, and returns the JSON.
    #[track_caller]
    pub fn ok(self) -> Value {
        self.is(200, "");
        self.json
    }

    /// Checks the status, and that the body contains `part`.
    #[track_caller]
    pub fn is(&self, status: u16, part: &str) -> &Self {
        assert_eq!(self.status, status, "{}", clip(&self.text, 2000));
        has(&self.text, part);
        self
    }
}

pub(super) fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    match headers.get(name) {
        Some(value) => value.to_str().unwrap(),
        None => "",
    }
}

/// `route` is a method and a URL, such as `GET http://127.0.0.1:8080/livez`.
pub fn fetch(
    route: &str,
    headers: &[(&str, &str)],
    body: impl Into<Body>,
) -> reqwest::Result<Answer> {
    let (method, url) = route.split_once(' ').unwrap();
    let mut request = CLIENT.request(method.parse().unwrap(), url).body(body);
    for (name, value) in headers {
        request = request.header(*name, *value);
    }
    RUNTIME.block_on(send(request))
}

async fn send(request: RequestBuilder) -> reqwest::Result<Answer> {
    let response = request.send().await?;
    let status = response.status().as_u16();
    let headers = response.headers().clone();
    let text = response.text().await?;
    let json = serde_json::from_str(&text).unwrap_or_default();
    Ok(Answer {
        status,
        headers,
        text,
        json,
    })
}
