//! All that an installer can reach: one package registry's listings, and the files that they name.
//!
//! So a git or URL dependency cannot be fetched, and the operator's credentials never enter a jail.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http_body_util::Full;
use hyper::{Request, Response, StatusCode, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use mcpdex_net::NetError;
use mcpdex_verify::{PackageRegistry, url_under};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{net::UnixListener, task::JoinSet};
use url::Url;

use super::links::{FileLinks, last_segment};

/// Where an installer finds the gateway, on the jail's own loopback.
pub const GATEWAY_ADDRESS: &str = "127.0.0.1:4873";
/// The socket inside the jail that this address is forwarded to.
pub const GATEWAY_SOCKET: &str = "/gateway.sock";

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// Prefers npm's short listing, which has only what an install needs.
const NPM_LISTING_TYPES: &str = "application/vnd.npm.install-v1+json, application/json;q=0.8";
const TOO_LARGE: &str = "it is larger than --sandbox-install-mib";

pub struct Gateway {
    registry: PackageRegistry,
    /// Of all downloads together.
    bytes_left: AtomicUsize,
    links: FileLinks,
    first_failure: Mutex<Option<String>>,
}

/// What an installer asks for.
#[derive(Debug, PartialEq)]
enum Route<'a> {
    NpmListing { package: &'a str },
    PypiListing { project: &'a str },
    File { number: &'a str },
    Unknown,
}

impl<'a> Route<'a> {
    fn parse(path: &'a str) -> Self {
        let segments: Vec<&str> = path.trim_matches('/').split('/').collect();

        match segments[..] {
            ["npm", package] => Self::NpmListing { package },
            ["simple", project] => Self::PypiListing { project },
            ["files", number, _file_name] => Self::File { number },
            _ => Self::Unknown,
        }
    }

    fn media_type(&self) -> &'static str {
        match self {
            Self::NpmListing { .. } => "application/json",
            Self::PypiListing { .. } => "text/html",
            Self::File { .. } => "application/octet-stream",
            Self::Unknown => "text/plain",
        }
    }
}

struct Download {
    /// After redirects.
    url: Url,
    body: Vec<u8>,
}

impl Gateway {
    pub fn new(registry: PackageRegistry, max_bytes: usize) -> Self {
        Self {
            registry,
            bytes_left: AtomicUsize::new(max_bytes),
            links: FileLinks::default(),
            first_failure: Mutex::default(),
        }
    }

    /// Why a request first failed. The installer only sees a 404, so its own message would mislead.
    pub fn first_failure(&self) -> Option<String> {
        self.first_failure.lock().clone()
    }

    /// Serves until the future is dropped, which also closes every connection.
    pub async fn serve(self: &Arc<Self>, listener: &UnixListener) {
        let mut connections = JoinSet::new();

        while let Ok((stream, _)) = listener.accept().await {
            let gateway = self.clone();
            let service = service_fn(move |request: Request<_>| {
                gateway.clone().respond(request.uri().path().to_owned())
            });
            let connection = http1::Builder::new().serve_connection(TokioIo::new(stream), service);
            connections.spawn(connection);
        }
    }

    async fn respond(self: Arc<Self>, path: String) -> hyper::http::Result<Response<Full<Bytes>>> {
        let route = Route::parse(&path);
        let response = Response::builder().header("content-type", route.media_type());

        match self.body_for(route).await {
            Ok(body) => response.status(StatusCode::OK).body(body.into()),
            Err(error) => {
                let why = format!("{error:#}");
                self.first_failure.lock().get_or_insert(why);
                response.status(StatusCode::NOT_FOUND).body(Full::default())
            }
        }
    }

    async fn body_for(&self, route: Route<'_>) -> Result<Vec<u8>> {
        match route {
            Route::NpmListing { package } => self.npm_listing(package).await,
            Route::PypiListing { project } => self.pypi_listing(project).await,
            Route::File { number } => self.file(number).await,
            Route::Unknown => bail!("a dependency is not from the package registry"),
        }
    }

    async fn npm_listing(&self, escaped_name: &str) -> Result<Vec<u8>> {
        // npm escapes the slash after a scope.
        let name = escaped_name.replace("%2f", "/").replace("%2F", "/");
        let url = url_under(&self.registry.base, &[&name]);
        let download = self.download(url, NPM_LISTING_TYPES).await?;

        let mut listing: Value = serde_json::from_slice(&download.body)
            .context("the package registry's listing is not JSON")?;
        self.links.rewrite_npm_listing(&mut listing, &download.url);
        Ok(listing.to_string().into_bytes())
    }

    async fn pypi_listing(&self, project: &str) -> Result<Vec<u8>> {
        let url = url_under(&self.registry.base, &["simple", project, ""]);
        let download = self.download(url, "text/html").await?;

        let html = String::from_utf8_lossy(&download.body);
        let listing = self.links.rewrite_pypi_listing(&html, &download.url);
        Ok(listing.into_bytes())
    }

    async fn file(&self, number: &str) -> Result<Vec<u8>> {
        let url = self.links.target(number);
        let url = url.context("no listing names that file")?;

        let download = self.download(url, "*/*").await?;
        Ok(download.body)
    }

    async fn download(&self, url: Url, accept: &str) -> Result<Download> {
        let name = last_segment(url.path().trim_end_matches('/')).to_owned();
        let request = self.registry.download(url).header("accept", accept);
        let response = request.timeout(DOWNLOAD_TIMEOUT).send().await?;

        let status = response.status();
        ensure!(
            status == StatusCode::OK,
            "the package registry answered {status} for {name}"
        );

        let url = response.url().clone();
        let body = match response.bytes(self.bytes_left.load(Relaxed)).await {
            Ok(body) => body,
            Err(NetError::TooLarge(_)) => bail!(TOO_LARGE),
            Err(error) => return Err(error.into()),
        };

        // Other downloads may have used up the allowance meanwhile.
        let subtract = |left: usize| left.checked_sub(body.len());
        let subtracted = self.bytes_left.fetch_update(Relaxed, Relaxed, subtract);
        ensure!(subtracted.is_ok(), TOO_LARGE);

        Ok(Download { url, body })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listings_and_numbered_files_are_served() {
        let cases = [
            ("/npm/@a%2fb", Route::NpmListing { package: "@a%2fb" }),
            ("/simple/six/", Route::PypiListing { project: "six" }),
            ("/files/3/six.whl", Route::File { number: "3" }),
            ("/npm/a/-/a-1.0.0.tgz", Route::Unknown),
            ("/npm/../admin", Route::Unknown),
            ("/", Route::Unknown),
        ];

        for (path, expected) in cases {
            assert_eq!(Route::parse(path), expected, "{path}");
        }
    }
}
