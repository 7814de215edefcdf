//! Checks an OIDC token against its issuer's published keys.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use jsonwebtoken::{Algorithm, DecodingKey, Validation, errors::ErrorKind, jwk::Jwk};
use mcpdex_model::{json::Lenient, text::one_line};
use mcpdex_net::Reach;
use serde_json::Value;
use url::Url;

use crate::Verifier;

/// A key that the issuer withdraws stops working within this time.
const KEYS_LIFETIME: Duration = Duration::from_secs(300);
/// Tokens that name unknown keys cannot make us ask the issuer more often than this.
const REFETCH_PAUSE: Duration = Duration::from_secs(1);

/// The key set of each issuer, and when it was fetched.
pub type KeyCache = tokio::sync::Mutex<HashMap<String, (Instant, Value)>>;

pub struct Issuer<'a> {
    pub name: &'a str,
    /// Found by discovery when absent.
    pub keys_url: Option<String>,
    pub only_rs256: bool,
}

/// `aud` is one string or a list.
pub fn audiences(claims: &Value) -> Vec<String> {
    claims
        .some_text("aud")
        .into_iter()
        .chain(claims.texts("aud"))
        .collect()
}

impl Verifier {
    /// The claims, if the issuer signed them and they have not expired. The audience is the caller's to check.
    pub(crate) async fn verify_jwt(
        &self,
        token: &str,
        issuer: &Issuer<'_>,
    ) -> Result<Value, String> {
        let token = token.trim();
        let header = jsonwebtoken::decode_header(token)
            .map_err(|_| "the token is not a signed JWT; send the ID token as it was issued")?;
        let is_symmetric = matches!(
            header.alg,
            Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512
        );
        if is_symmetric || (issuer.only_rs256 && header.alg != Algorithm::RS256) {
            return Err(format!(
                "the token is signed with {:?}, which is not accepted from {}",
                header.alg, issuer.name
            ));
        }
        let key = self.signing_key(issuer, header.kid.as_deref()).await?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[issuer.name]);
        validation.set_required_spec_claims(&["exp", "iss"]);
        (validation.validate_aud, validation.validate_nbf) = (false, true);
        let decoded =
            jsonwebtoken::decode::<Value>(token, &key, &validation).map_err(|error| match error
                .kind()
            {
                ErrorKind::ExpiredSignature => "the token has expired; get a new one".to_owned(),
                ErrorKind::ImmatureSignature => {
                    "the token is not valid yet; check the clocks".to_owned()
                }
                ErrorKind::InvalidIssuer => format!("the token's issuer is not {}", issuer.name),
                ErrorKind::InvalidSignature => {
                    format!("the token's signature is not that of {}", issuer.name)
                }
                _ => format!("the token is invalid: {error}"),
            })?;
        Ok(decoded.claims)
    }

    async fn signing_key(
        &self,
        issuer: &Issuer<'_>,
        id: Option<&str>,
    ) -> Result<DecodingKey, String> {
        let find = |keys: &Value| {
            let key = keys
                .list("keys")
                .iter()
                .find(|key| id.is_none_or(|id| key.text("kid") == id))?;
            DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(key.clone()).ok()?).ok()
        };
        let arrived = Instant::now();
        let mut cache = self.keys.lock().await;
        let cached = cache
            .get(issuer.name)
            .filter(|(fetched, _)| fetched.elapsed() < KEYS_LIFETIME);
        let mut key = cached.and_then(|(_, keys)| find(keys));
        // The issuer may have rotated its keys, unless they were fetched while this login waited.
        if key.is_none() && cached.is_none_or(|(fetched, _)| *fetched < arrived) {
            tokio::time::sleep(cached.map_or(Duration::ZERO, |(fetched, _)| {
                REFETCH_PAUSE.saturating_sub(fetched.elapsed())
            }))
            .await;
            let keys = self.fetch_keys(issuer).await?;
            key = find(&keys);
            cache.insert(issuer.name.to_owned(), (Instant::now(), keys));
        }
        key.ok_or_else(|| {
            format!(
                "{} publishes no key {:?}; the token is from another issuer",
                issuer.name,
                one_line(id.unwrap_or_default(), 80)
            )
        })
    }

    async fn fetch_keys(&self, issuer: &Issuer<'_>) -> Result<Value, String> {
        let keys_url = match &issuer.keys_url {
            Some(url) => url.clone(),
            None => {
                let url = format!(
                    "{}/.well-known/openid-configuration",
                    issuer.name.trim_end_matches('/')
                );
                self.fetch_from_issuer(issuer, &url)
                    .await?
                    .some_text("jwks_uri")
                    .ok_or(format!("{url} names no jwks_uri"))?
            }
        };
        self.fetch_from_issuer(issuer, &keys_url).await
    }

    async fn fetch_from_issuer(&self, issuer: &Issuer<'_>, url: &str) -> Result<Value, String> {
        let failed = |why: &dyn std::fmt::Display| {
            format!("the issuer's keys could not be fetched from {url}: {why}; try again later")
        };
        let parse = |url: &str| Url::parse(url).map_err(|error| failed(&error));
        let request = self
            .net
            .get(parse(url)?, &Reach::operator(&parse(issuer.name)?))
            .timeout(self.logins.provider_timeout);
        let response = request.send().await.map_err(|error| failed(&error))?;
        if response.status() != 200 {
            return Err(failed(&response.status()));
        }
        response.json(1 << 20).await.map_err(|error| failed(&error))
    }
}
