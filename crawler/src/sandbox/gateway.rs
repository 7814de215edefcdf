//! All that an installer can reach: one package registry's listings, and the files that they name.
//! So no git or URL dependency can be fetched, and the operator's credentials stay outside.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use anyhow::{Context, bail};
use bytes::Bytes;
use http_body_util::Full;
use hyper::{Response, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use mcpdex_model::text::regex;
use mcpdex_verify::PackageRegistry;
use parking_lot::Mutex;
use regex::Regex;
use serde_json::Value;
use tokio::{net::UnixListener, task::JoinSet};
use url::Url;

/// These two are inside the jail.
pub const ADDRESS: &str = "127.0.0.1:4873";
pub const SOCKET: &str = "/gateway.sock";

pub struct Gateway {
    registry: PackageRegistry,
    bytes_left: AtomicUsize,
    files: Mutex<Vec<Url>>,
    /// The first thing that went wrong, which the installer's own message would hide.
    pub failure: Mutex<Option<String>>,
}

impl Gateway {
    pub fn new(registry: PackageRegistry, max_bytes: usize) -> Self {
        Self {
            registry,
            bytes_left: max_bytes.into(),
            files: Mutex::default(),
            failure: Mutex::default(),
        }
    }

    /// Serves for as long as it is polled.
    pub async fn serve(self: Arc<Self>, listener: UnixListener) {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            let gateway = self.clone();
            let service = service_fn(move |request: hyper::Request<_>| {
                gateway.clone().respond(request.uri().path().to_owned())
            });
            connections
                .spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn respond(self: Arc<Self>, path: String) -> hyper::http::Result<Response<Full<Bytes>>> {
        let segments: Vec<_> = path.trim_matches('/').split('/').collect();
        let (media_type, body) = match segments[..] {
            ["npm", name] => (
                "application/json",
                self.npm_listing(&name.replace("%2f", "/").replace("%2F", "/"))
                    .await,
            ),
            ["simple", name] => ("text/html", self.wheel_listing(name).await),
            ["files", number, _] => ("application/octet-stream", self.file(number).await),
            _ => (
                "text/plain",
                Err(anyhow::anyhow!(
                    "a dependency is not from the package registry"
                )),
            ),
        };
        let status = if body.is_ok() { 200 } else { 404 };
        let body = body.unwrap_or_else(|error| {
            self.failure.lock().get_or_insert(format!("{error:#}"));
            Vec::new()
        });
        Response::builder()
            .status(status)
            .header("content-type", media_type)
            .body(body.into())
    }

    async fn fetch(&self, url: Url, accept: &str) -> anyhow::Result<(Url, Vec<u8>)> {
        let name = url
            .path()
            .trim_end_matches('/')
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .to_owned();
        let response = self
            .registry
            .download(url)
            .header("accept", accept)
            .timeout(mcpdex_model::time::MINUTE * 2)
            .send()
            .await?;
        if response.status() != 200 {
            bail!(
                "the package registry answered {} for {name}",
                response.status()
            );
        }
        let (final_url, too_large) = (
            response.url().clone(),
            "it is larger than --sandbox-install-mib",
        );
        let body = response
            .bytes(self.bytes_left.load(Relaxed))
            .await
            .map_err(|error| match error {
                mcpdex_net::NetError::TooLarge(_) => anyhow::anyhow!(too_large),
                other => other.into(),
            })?;
        self.bytes_left
            .fetch_update(Relaxed, Relaxed, |left| left.checked_sub(body.len()))
            .ok()
            .context(too_large)?;
        Ok((final_url, body))
    }

    /// The address under which the installer may ask for this file.
    fn offer(&self, url: Url) -> String {
        let (name, mut files) = (
            url.path().rsplit('/').next().unwrap_or_default().to_owned(),
            self.files.lock(),
        );
        let hash = url
            .fragment()
            .map(|hash| format!("#{hash}"))
            .unwrap_or_default();
        files.push(url);
        format!("http://{ADDRESS}/files/{}/{name}{hash}", files.len() - 1)
    }

    async fn file(&self, number: &str) -> anyhow::Result<Vec<u8>> {
        let url = number
            .parse()
            .ok()
            .and_then(|number: usize| self.files.lock().get(number).cloned());
        Ok(self
            .fetch(url.context("no listing names that file")?, "*/*")
            .await?
            .1)
    }

    async fn npm_listing(&self, name: &str) -> anyhow::Result<Vec<u8>> {
        let url = mcpdex_verify::url_under(&self.registry.base, &[name]);
        let (url, body) = self
            .fetch(
                url,
                "application/vnd.npm.install-v1+json, application/json;q=0.8",
            )
            .await?;
        let mut listing: Value =
            serde_json::from_slice(&body).context("the package registry's listing is not JSON")?;
        for version in listing
            .get_mut("versions")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|versions| versions.values_mut())
        {
            if let Some(Value::String(tarball)) = version.pointer_mut("/dist/tarball") {
                *tarball = url
                    .join(tarball)
                    .map(|url| self.offer(url))
                    .unwrap_or_default();
            }
        }
        Ok(listing.to_string().into())
    }

    /// Wheels alone, since building anything else runs its code.
    async fn wheel_listing(&self, name: &str) -> anyhow::Result<Vec<u8>> {
        static ANCHOR: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?i)<a\s(?:[^>"]|"[^"]*")*>"#));
        static HREF: LazyLock<Regex> = LazyLock::new(|| regex(r#"\shref="([^"]*)""#));
        static KEPT: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"\sdata-(requires-python|yanked)="[^"]*""#));
        let (url, body) = self
            .fetch(
                mcpdex_verify::url_under(&self.registry.base, &["simple", name, ""]),
                "text/html",
            )
            .await?;
        let link = |anchor: regex::Match| {
            let file = url
                .join(&HREF.captures(anchor.as_str())?[1].replace("&amp;", "&"))
                .ok()
                .filter(|file| file.path().ends_with(".whl"))?;
            let attributes: String = KEPT
                .find_iter(anchor.as_str())
                .map(|attribute| attribute.as_str())
                .collect();
            Some(format!(
                "<a href=\"{}\"{attributes}>wheel</a>\n",
                self.offer(file)
            ))
        };
        let links: String = ANCHOR
            .find_iter(&String::from_utf8_lossy(&body))
            .filter_map(link)
            .collect();
        Ok(format!("<!DOCTYPE html>\n{links}").into())
    }
}
