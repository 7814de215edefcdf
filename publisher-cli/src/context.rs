//! What every command is given, and the HTTP requests that it can make.

use std::time::Duration;

use anyhow::Context as _;
use mcpdex_model::text::one_line;
use mcpdex_net::{Method, Net, Reach, Request};
use serde_json::Value;
use url::Url;

const MAX_RESPONSE_BYTES: usize = 64 * 1024 * 1024;

pub struct Context {
    pub net: Net,
    pub timeout: Duration,
    pub wants_json: bool,
    /// The value of `--registry`.
    pub chosen_registry: Option<Url>,
}

impl Context {
    /// A request to a URL that the user named, or that the user's registry or identity provider
    /// did. Such a URL may be private.
    pub fn request(&self, method: Method, url: &str) -> anyhow::Result<Request> {
        let url =
            Url::parse(url).with_context(|| format!("{} is not a URL", one_line(url, 200)))?;
        let reach = Reach::operator(&url);

        let request = self.net.request(method, url, &reach);
        Ok(request
            .header("accept", "application/json")
            .timeout(self.timeout))
    }
}

pub struct JsonResponse {
    pub status: u16,
    /// `null` if the body is not JSON.
    pub body: Value,
}

pub async fn fetch_json(request: Request) -> anyhow::Result<JsonResponse> {
    let response = request.send().await?;

    Ok(JsonResponse {
        status: response.status().as_u16(),
        body: response.json(MAX_RESPONSE_BYTES).await?,
    })
}
