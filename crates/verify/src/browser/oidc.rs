//! The code flow with the operator's OpenID Connect issuer.

use base64::{Engine, prelude::BASE64_STANDARD};
use mcpdex_model::{grant::Grant, json::Lenient, name::url_segment, text::one_line};
use mcpdex_net::{Method, Reach};
use serde_json::Value;
use url::Url;

use super::{Attempt, MAX_QUOTED_CHARS};
use crate::{LoginError, Verifier, oidc::OidcClient, url_under};

/// The issuer's discovery document.
struct Discovery {
    document: Value,
    reach: Reach,
}

impl Discovery {
    fn endpoint(&self, name: &str) -> Result<Url, LoginError> {
        match Url::parse(self.document.text(name)) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            _ => Err(LoginError::Refused(format!(
                "the issuer's discovery document has no usable {name}; tell the operator"
            ))),
        }
    }

    /// Basic is the default, which an issuer need not list.
    fn wants_secret_in_body(&self) -> bool {
        let methods = self.document.texts("token_endpoint_auth_methods_supported");
        let lists = |method: &str| methods.iter().any(|listed| listed == method);
        lists("client_secret_post") && !lists("client_secret_basic")
    }
}

impl Verifier {
    pub(super) async fn oidc_authorization_url(
        &self,
        attempt: &Attempt,
    ) -> Result<Url, LoginError> {
        let client = self.oidc_client()?;
        let discovery = self.discover(&client).await?;
        let endpoint = discovery.endpoint("authorization_endpoint")?;

        let scope = scope(&self.logins.oidc_scopes);
        let mut url = attempt.authorization_url(endpoint, client.id, &scope);
        url.query_pairs_mut().append_pair("nonce", &attempt.nonce());
        Ok(url)
    }

    /// `named_issuer` is the callback's `iss`, which not every issuer sends.
    pub(super) async fn redeem_oidc_code(
        &self,
        attempt: &Attempt,
        code: &str,
        named_issuer: Option<&str>,
    ) -> Result<Grant, LoginError> {
        let client = self.oidc_client()?;
        if named_issuer.is_some_and(|name| name != client.issuer.name) {
            return Err(LoginError::Refused(format!(
                "the answer is from another issuer than {}",
                client.issuer.name
            )));
        }

        let discovery = self.discover(&client).await?;
        let tokens = self.ask_for_tokens(&client, &discovery, attempt, code);
        let tokens = tokens.await?;
        let Some(id_token) = tokens.some_text("id_token") else {
            return Err(LoginError::refused(
                "the provider sent no ID token; the operator has to allow the scope openid",
            ));
        };

        let mut claims = self.verify_id_token(&id_token, &client).await?;
        check_binding(&claims, client.id, &attempt.nonce()).map_err(LoginError::refused)?;

        if self.lacks_wanted_claims(&claims) {
            match self.user_info(&discovery, &tokens).await {
                Ok(user_info) => add_missing_claims(&mut claims, user_info),
                // Signing in without groups now would last for the whole session.
                Err(outage @ LoginError::Outage { .. }) => return Err(outage),
                // Not every issuer has the endpoint. What is still missing is named later.
                Err(LoginError::Refused(_)) => {}
            }
        }
        self.oidc_grant(&claims)
    }

    async fn discover(&self, client: &OidcClient<'_>) -> Result<Discovery, LoginError> {
        let name = client.issuer.name;
        let base = Url::parse(name).map_err(|error| LoginError::refused(error.to_string()))?;
        let url = url_under(&base, &[".well-known", "openid-configuration"]);
        let reach = Reach::operator(&base);

        let request = self.net.get(url.clone(), &reach);
        let document = self.ask_provider(request, url.as_str()).await?;
        if document.text("issuer") != name {
            return Err(LoginError::Refused(format!(
                "the provider calls itself {:?}, and --oidc-issuer is {name:?}; \
                 the operator has to make them the same",
                one_line(document.text("issuer"), MAX_QUOTED_CHARS)
            )));
        }
        Ok(Discovery { document, reach })
    }

    async fn ask_for_tokens(
        &self,
        client: &OidcClient<'_>,
        discovery: &Discovery,
        attempt: &Attempt,
        code: &str,
    ) -> Result<Value, LoginError> {
        let endpoint = discovery.endpoint("token_endpoint")?;
        let mut request = self.net.request(Method::POST, endpoint, &discovery.reach);

        let code_verifier = attempt.code_verifier();
        let mut fields = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", attempt.redirect_uri.as_str()),
            ("code_verifier", code_verifier.as_str()),
        ];
        match self.logins.oidc_client_secret.as_deref() {
            None => fields.push(("client_id", client.id)),
            Some(secret) if discovery.wants_secret_in_body() => {
                fields.extend([("client_id", client.id), ("client_secret", secret)]);
            }
            Some(secret) => request = request.credential("authorization", basic(client.id, secret)),
        }

        self.ask_provider(request.form(&fields), "tokens").await
    }

    /// Some issuers keep the ID token of a code flow short, and tell the rest only here.
    async fn user_info(&self, discovery: &Discovery, tokens: &Value) -> Result<Value, LoginError> {
        let endpoint = discovery.endpoint("userinfo_endpoint")?;
        let request = self.net.get(endpoint, &discovery.reach);
        let request = request.bearer(tokens["access_token"].as_str());
        self.ask_provider(request, "your name and groups").await
    }
}

/// `openid` is always asked for.
fn scope(configured: &[String]) -> String {
    let words = configured.iter().flat_map(|text| text.split_whitespace());
    let mut scopes = vec!["openid"];
    scopes.extend(words.filter(|word| *word != "openid"));
    scopes.join(" ")
}

/// OAuth has both parts escaped before they are joined.
fn basic(id: &str, secret: &str) -> String {
    let pair = format!("{}:{}", url_segment(id), url_segment(secret));
    format!("Basic {}", BASE64_STANDARD.encode(pair))
}

/// Checks that the ID token was made for this very sign-in, and says who signed in.
fn check_binding(claims: &Value, client_id: &str, nonce: &str) -> Result<(), &'static str> {
    if claims.text("nonce") != nonce {
        return Err("the ID token's nonce is not that of this sign-in; start again");
    }
    if claims.get("azp").is_some_and(|party| party != client_id) {
        return Err("the ID token was issued to another application, as its azp claim says");
    }
    if claims.text("sub").is_empty() {
        return Err("the ID token has no sub claim, so it does not say who you are");
    }
    Ok(())
}

/// The signed claims win, and those about somebody else are ignored.
fn add_missing_claims(claims: &mut Value, user_info: Value) {
    if user_info["sub"] != claims["sub"] {
        return;
    }
    if let (Value::Object(claims), Value::Object(user_info)) = (claims, user_info) {
        for (name, value) in user_info {
            claims.entry(name).or_insert(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_token_must_be_of_this_sign_in() {
        for (claims, accepted) in [
            (json!({"sub": "1", "nonce": "n"}), true),
            (json!({"sub": "1", "nonce": "n", "azp": "app"}), true),
            (json!({"sub": "1", "nonce": "n", "azp": "other"}), false),
            (json!({"sub": "1", "nonce": "other"}), false),
            (json!({"sub": "1"}), false),
            (json!({"nonce": "n"}), false),
        ] {
            let result = check_binding(&claims, "app", "n");
            assert_eq!(result.is_ok(), accepted, "{claims}");
        }
    }

    #[test]
    fn user_info_only_fills_gaps_about_the_same_user() {
        let signed = json!({"sub": "1", "name": "Signed"});
        for (subject, groups) in [("1", json!(["a"])), ("2", json!(null))] {
            let mut claims = signed.clone();
            let user_info = json!({"sub": subject, "name": "Other", "groups": ["a"]});
            add_missing_claims(&mut claims, user_info);

            assert_eq!(claims["name"], "Signed");
            assert_eq!(claims["groups"], groups);
        }
    }

    #[test]
    fn openid_is_asked_for_once() {
        assert_eq!(scope(&[]), "openid");
        assert_eq!(scope(&["a openid".into(), "b".into()]), "openid a b");
    }
}
