//! The URL of a remote server.

use mcpdex_model::{
    Digest,
    lookup::{LookupSubject, normal_url},
};
use serde_json::{Value, json};
use url::Url;

use crate::secrets;

const HIDDEN: &str = "***";

#[derive(Debug)]
pub struct Endpoint {
    /// The normal form, in which any part that could be a key is hidden.
    pub shown: String,
    /// Where `--probe` connects. It has no credentials, and no query that holds a secret.
    pub address: Url,
    digest: Digest,
}

impl Endpoint {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        const NOT_HTTP: &str = "its URL is not an HTTP URL";

        let text = text.trim();
        let (base, query) = text.split_once('?').unwrap_or((text, ""));
        let after_credentials = match base.split_once('@') {
            Some((start, rest)) if start.matches('/').count() == 2 => rest,
            _ => base,
        };
        if secrets::has_reference(after_credentials) {
            return Err("its URL has a variable");
        }

        let mut address = Url::parse(text).map_err(|_| NOT_HTTP)?;
        let normal = normal_url(text).filter(|_| matches!(address.scheme(), "http" | "https"));
        let normal = normal.ok_or(NOT_HTTP)?;

        address.set_username("").map_err(|()| NOT_HTTP)?;
        address.set_password(None).map_err(|()| NOT_HTTP)?;
        if secrets::has_reference(query) || secrets::within(query).is_some() {
            address.set_query(None);
        }

        Ok(Self {
            shown: without_keys(&normal),
            address,
            digest: Digest::of(normal.as_bytes()),
        })
    }

    pub fn sha256(&self) -> &str {
        self.digest.hex()
    }

    pub fn subject(&self) -> LookupSubject {
        LookupSubject {
            url_sha256: Some(self.digest.hex().to_owned()),
            ..LookupSubject::default()
        }
    }

    /// Where a part is hidden, the digest tells one URL from another.
    pub fn identity(&self) -> Value {
        if self.shown.contains(HIDDEN) {
            json!({"url": self.shown, "urlSha256": self.digest.hex()})
        } else {
            json!({"url": self.shown})
        }
    }
}

fn without_keys(normal: &str) -> String {
    // The first three parts are the scheme, nothing, and the host.
    let parts: Vec<&str> = normal.split('/').collect();
    let shown = parts.iter().enumerate().map(|(index, part)| match index {
        0 | 1 => (*part).to_owned(),
        2 => host_without_keys(part),
        _ => {
            let is_named = index > 3 && secrets::names_a_secret(parts[index - 1]);
            let is_key = (is_named && !matches!(*part, "mcp" | "sse"))
                || secrets::may_be_key(part)
                || secrets::within(part).is_some();
            (if is_key { HIDDEN } else { *part }).to_owned()
        }
    });
    shown.collect::<Vec<_>>().join("/")
}

/// The last two labels say whose server it is, and are public.
fn host_without_keys(host: &str) -> String {
    let mut labels: Vec<&str> = host.split('.').collect();
    for label in labels.iter_mut().rev().skip(2) {
        if secrets::may_be_key(label) {
            *label = HIDDEN;
        }
    }
    labels.join(".")
}
