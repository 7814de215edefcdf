//! Fetches and caches the keys that an OIDC issuer signs with.

use std::{
    collections::HashMap,
    fmt::Display,
    time::{Duration, Instant},
};

use jsonwebtoken::{DecodingKey, jwk::Jwk};
use mcpdex_model::{json::Lenient, text::one_line};
use mcpdex_net::{NetError, Reach, StatusCode};
use serde_json::Value;
use tokio::sync::Mutex;
use url::Url;

use crate::{
    LoginError, Verifier,
    error::{is_outage, retry_after},
};

/// A key that the issuer withdraws stops working within this time.
const KEYS_LIFETIME: Duration = Duration::from_secs(300);
/// Tokens that name unknown keys cannot make us ask the issuer more often than this.
const REFETCH_PAUSE: Duration = Duration::from_secs(1);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

pub struct Issuer<'a> {
    /// Its URL, exactly as the `iss` claim gives it.
    pub name: &'a str,
    /// Where its keys are. With `None`, its discovery document says where.
    pub keys_url: Option<String>,
    pub only_rs256: bool,
}

/// The keys of each issuer, by the issuer's name.
pub type KeyCache = Mutex<HashMap<String, KeySet>>;

pub struct KeySet {
    /// The JWKS document.
    document: Value,
    fetched_at: Instant,
}

impl KeySet {
    /// The key with this id, or the first key if the token names none.
    fn find(&self, id: Option<&str>) -> Option<DecodingKey> {
        let has_id = |key: &&Value| id.is_none_or(|id| key.text("kid") == id);
        let key = self.document.list("keys").iter().find(has_id)?;
        let jwk: Jwk = serde_json::from_value(key.clone()).ok()?;
        DecodingKey::from_jwk(&jwk).ok()
    }
}

impl Verifier {
    pub(crate) async fn signing_key(
        &self,
        issuer: &Issuer<'_>,
        id: Option<&str>,
    ) -> Result<DecodingKey, LoginError> {
        let login_started = Instant::now();
        let mut cache = self.issuer_keys.lock().await;

        if let Some(cached) = cache.get(issuer.name)
            && cached.fetched_at.elapsed() < KEYS_LIFETIME
        {
            if let Some(key) = cached.find(id) {
                return Ok(key);
            }
            let fetched_while_we_waited = cached.fetched_at >= login_started;
            if fetched_while_we_waited {
                return Err(unknown_key(issuer, id));
            }
            // The issuer may have rotated its keys, so ask again.
            tokio::time::sleep(REFETCH_PAUSE.saturating_sub(cached.fetched_at.elapsed())).await;
        }

        let keys = self.fetch_keys(issuer).await?;
        let key = keys.find(id);
        cache.insert(issuer.name.to_owned(), keys);
        key.ok_or_else(|| unknown_key(issuer, id))
    }

    async fn fetch_keys(&self, issuer: &Issuer<'_>) -> Result<KeySet, LoginError> {
        let url = match &issuer.keys_url {
            Some(url) => url.clone(),
            None => self.discover_keys_url(issuer).await?,
        };

        let document = self.fetch_document(issuer, &url).await?;
        if !document["keys"].is_array() {
            let message = fetch_failure(&url, "the answer is not a list of keys");
            return Err(LoginError::outage(message));
        }
        Ok(KeySet {
            document,
            fetched_at: Instant::now(),
        })
    }

    async fn discover_keys_url(&self, issuer: &Issuer<'_>) -> Result<String, LoginError> {
        let base = issuer.name.trim_end_matches('/');
        let url = format!("{base}/.well-known/openid-configuration");

        let discovery = self.fetch_document(issuer, &url).await?;
        discovery
            .some_text("jwks_uri")
            .ok_or_else(|| LoginError::outage(fetch_failure(&url, "the answer names no jwks_uri")))
    }

    /// The request holds nothing from the caller, so no answer to it can be the caller's fault.
    async fn fetch_document(&self, issuer: &Issuer<'_>, url: &str) -> Result<Value, LoginError> {
        let parse = |text: &str| {
            Url::parse(text).map_err(|error| LoginError::outage(fetch_failure(url, error)))
        };
        let reach = Reach::operator(&parse(issuer.name)?);
        let request = self.net.get(parse(url)?, &reach);

        let sent = request.timeout(self.logins.provider_timeout).send().await;
        let response = sent.map_err(|error| request_failure(url, &error))?;
        if response.status() != StatusCode::OK {
            let message = fetch_failure(url, response.status());
            let wait = retry_after(response.headers());
            return Err(LoginError::outage_with_wait(message, wait));
        }

        let document = response.json(MAX_DOCUMENT_BYTES).await;
        document.map_err(|error| request_failure(url, &error))
    }
}

fn unknown_key(issuer: &Issuer<'_>, id: Option<&str>) -> LoginError {
    LoginError::Refused(format!(
        "{} publishes no key {:?}; the token is from another issuer",
        issuer.name,
        one_line(id.unwrap_or_default(), 80)
    ))
}

fn request_failure(url: &str, error: &NetError) -> LoginError {
    let message = fetch_failure(url, error);
    if is_outage(error) {
        LoginError::outage(message)
    } else {
        LoginError::Refused(message)
    }
}

fn fetch_failure(url: &str, why: impl Display) -> String {
    format!("the issuer's keys could not be fetched from {url}: {why}; try again later")
}
