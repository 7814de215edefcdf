//! Requests to one package registry.

use std::time::Duration;

use mcpdex_net::{Method, Net, Reach, Request, Response, StatusCode};
use serde_json::Value;
use url::Url;

use super::PackageError;
use crate::url_under;

const MAX_ANSWER_BYTES: usize = 5 << 20;

pub struct PackageRegistry {
    pub(super) net: Net,
    pub base: Url,
    /// The operator chose this registry, and not the publisher.
    pub is_configured: bool,
    /// The value of the `Authorization` header.
    pub(super) authorization: Option<String>,
    pub(super) reach: Reach,
    pub(super) timeout: Duration,
}

impl PackageRegistry {
    pub fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    /// Whether we read it with the operator's credentials.
    pub fn is_private(&self) -> bool {
        self.authorization.is_some() || !self.base.username().is_empty()
    }

    /// A GET request for a path under the base URL.
    pub fn get(&self, segments: &[&str]) -> Request {
        self.request(Method::GET, url_under(&self.base, segments))
    }

    /// A GET request for a URL that this registry named.
    pub fn download(&self, url: Url) -> Request {
        self.request(Method::GET, url)
    }

    /// The credentials go along only if the URL has the registry's own origin.
    fn request(&self, method: Method, url: Url) -> Request {
        if url.origin() == self.base.origin() {
            self.request_with_credentials(method, url)
        } else {
            self.anonymous_request(method, url)
        }
    }

    /// Sends the credentials, whatever the URL's origin is.
    pub(super) fn request_with_credentials(&self, method: Method, url: Url) -> Request {
        let request = self.anonymous_request(method, url);
        match &self.authorization {
            Some(value) => request.credential("authorization", value),
            None => request,
        }
    }

    fn anonymous_request(&self, method: Method, url: Url) -> Request {
        let request = self.net.request(method, url, &self.reach);
        request.timeout(self.timeout)
    }

    /// The JSON at `version_path`. If there is none, `package_path` tells whether the whole package
    /// is missing or only this version.
    pub(super) async fn version_metadata(
        &self,
        version_path: &[&str],
        package_path: &[&str],
    ) -> Result<Value, PackageError> {
        match fetch_json(self.get(version_path)).await {
            Err(PackageError::NoPackage) if self.exists(package_path).await => {
                Err(PackageError::NoVersion)
            }
            result => result,
        }
    }

    async fn exists(&self, segments: &[&str]) -> bool {
        let url = url_under(&self.base, segments);
        let sent = self.request(Method::HEAD, url).send().await;
        sent.is_ok_and(|response| response.status() == StatusCode::OK)
    }
}

/// Sends a request whose answer must be a JSON object.
pub async fn fetch_json(request: Request) -> Result<Value, PackageError> {
    let response = request.header("accept", "application/json").send().await?;
    read_json(response).await
}

pub async fn read_json(response: Response) -> Result<Value, PackageError> {
    check_status(response.status())?;

    let body = response.json(MAX_ANSWER_BYTES).await?;
    if !body.is_object() {
        return Err(PackageError::outage("its answer was not JSON"));
    }
    Ok(body)
}

pub async fn read_text(response: Response) -> Result<String, PackageError> {
    check_status(response.status())?;
    let body = response.bytes(MAX_ANSWER_BYTES).await?;
    Ok(String::from_utf8_lossy(&body).into_owned())
}

/// Parses a URL from a registry's answer.
pub fn parse_link(link: &str) -> Result<Url, PackageError> {
    Url::parse(link)
        .map_err(|_| PackageError::outage("its answer lacked a link that the protocol requires"))
}

pub fn check_status(status: StatusCode) -> Result<(), PackageError> {
    let code = status.as_u16();
    match code {
        200 => Ok(()),
        404 | 410 => Err(PackageError::NoPackage),
        401 | 403 => Err(PackageError::Outage(format!(
            "it answered {code}, so the package is private or our credentials are wrong"
        ))),
        _ => Err(PackageError::Outage(format!("it answered {code}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_404_and_410_mean_that_a_package_is_missing() {
        for (code, expected) in [
            (200, Ok(())),
            (404, Err(PackageError::NoPackage)),
            (410, Err(PackageError::NoPackage)),
            (429, Err(PackageError::outage("it answered 429"))),
            (500, Err(PackageError::outage("it answered 500"))),
        ] {
            assert_eq!(check_status(code.try_into().unwrap()), expected);
        }
    }
}
