//! Signing a browser in through an identity provider: OAuth's code flow, with PKCE.
//!
//! The browser keeps one random secret while it is away. The state, the nonce and the verifier are
//! derived from it, so nothing is stored, and any replica can finish what another began.

mod github;
mod oidc;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use mcpdex_model::{
    grant::{Grant, LoginMethod},
    json::Lenient,
    text::one_line,
};
use mcpdex_net::{NetError, Request, StatusCode};
use serde_json::Value;
use sha2::{Digest, Sha256};
use url::Url;

use crate::{
    LoginError, LoginSettings, Verifier,
    error::{is_outage, retry_after},
};

const SECRET_BYTES: usize = 32;
const MAX_ANSWER_BYTES: usize = 1 << 20;
const MAX_QUOTED_CHARS: usize = 300;

/// Who vouches for the user of a browser.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Provider {
    Oidc,
    Github,
}

impl Provider {
    pub const ALL: [Self; 2] = [Self::Oidc, Self::Github];

    /// What our paths call it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Oidc => "oidc",
            Self::Github => "github",
        }
    }

    pub fn login_method(self) -> LoginMethod {
        match self {
            Self::Oidc => LoginMethod::Oidc,
            Self::Github => LoginMethod::GithubToken,
        }
    }

    pub fn is_set_up(self, settings: &LoginSettings) -> bool {
        match self {
            Self::Oidc => settings.oidc_client_secret.is_some() || settings.oidc_public_client,
            Self::Github => settings.github_client_secret.is_some(),
        }
    }
}

/// One try at signing in.
pub struct Attempt {
    pub provider: Provider,
    /// Only the browser that began it has this.
    pub secret: String,
    /// Where the provider sends the browser back to.
    pub redirect_uri: String,
}

/// The query with which a provider sends a browser back.
#[derive(Default)]
pub struct Callback {
    pub state: Option<String>,
    pub code: Option<String>,
    pub issuer: Option<String>,
    pub error: Option<String>,
    pub error_description: Option<String>,
}

impl Attempt {
    pub fn begin(provider: Provider, redirect_uri: String) -> Result<Self, LoginError> {
        let mut random = [0; SECRET_BYTES];
        getrandom::fill(&mut random).map_err(|error| {
            LoginError::outage(format!("the system gave no random bytes: {error}"))
        })?;
        Ok(Self {
            provider,
            secret: hex::encode(random),
            redirect_uri,
        })
    }

    /// No derived value tells anything of another, or is good with another provider.
    fn derive(&self, purpose: &str) -> String {
        let provider = self.provider.as_str();
        digest(&format!("{purpose} {provider} {}", self.secret))
    }

    fn state(&self) -> String {
        self.derive("state")
    }

    fn nonce(&self) -> String {
        self.derive("nonce")
    }

    fn code_verifier(&self) -> String {
        self.derive("verifier")
    }

    fn authorization_url(&self, mut endpoint: Url, client_id: &str, scope: &str) -> Url {
        endpoint
            .query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", client_id)
            .append_pair("redirect_uri", &self.redirect_uri)
            .append_pair("scope", scope)
            .append_pair("state", &self.state())
            .append_pair("code_challenge", &digest(&self.code_verifier()))
            .append_pair("code_challenge_method", "S256");
        endpoint
    }

    /// The state is checked first, so that nobody can put words on our page with a link.
    fn code_in<'a>(&self, callback: &'a Callback) -> Result<&'a str, LoginError> {
        if callback.state != Some(self.state()) {
            return Err(LoginError::refused(
                "the answer is not for the sign-in that this browser began last; start again",
            ));
        }
        if let Some(error) = &callback.error {
            let description = callback.error_description.as_deref().unwrap_or_default();
            return Err(provider_refusal(error, description));
        }

        let code = callback.code.as_deref();
        code.ok_or_else(|| LoginError::refused("the provider sent no code; start again"))
    }
}

/// PKCE's `S256`.
fn digest(text: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(text))
}

impl Verifier {
    /// Where to send the browser.
    pub async fn begin_sign_in(&self, attempt: &Attempt) -> Result<Url, LoginError> {
        match attempt.provider {
            Provider::Oidc => self.oidc_authorization_url(attempt).await,
            Provider::Github => self.github_authorization_url(attempt),
        }
    }

    /// Who has come back from the provider.
    pub async fn finish_sign_in(
        &self,
        attempt: &Attempt,
        callback: &Callback,
    ) -> Result<Grant, LoginError> {
        let code = attempt.code_in(callback)?;
        match attempt.provider {
            Provider::Oidc => {
                let named_issuer = callback.issuer.as_deref();
                self.redeem_oidc_code(attempt, code, named_issuer).await
            }
            Provider::Github => self.redeem_github_code(attempt, code).await,
        }
    }

    /// No redirect is followed, because it would carry a code or a secret elsewhere.
    async fn ask_provider(&self, request: Request, what: &str) -> Result<Value, LoginError> {
        let failure = |error: NetError| {
            let message = format!("the provider could not be asked for {what}: {error}");
            if is_outage(&error) {
                LoginError::outage(format!("{message}; try again later"))
            } else {
                LoginError::Refused(message)
            }
        };

        let request = request
            .header("accept", "application/json")
            .redirects(0)
            .timeout(self.logins.provider_timeout);
        let response = request.send().await.map_err(failure)?;

        let status = response.status();
        let unexpected = format!("the provider answered {status} when it was asked for {what}");
        if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
            let message = format!("{unexpected}; try again later");
            let wait = retry_after(response.headers());
            return Err(LoginError::outage_with_wait(message, wait));
        }

        let answer = response.json(MAX_ANSWER_BYTES).await.map_err(failure)?;
        // GitHub sends its errors with the status 200.
        if let Some(error) = answer["error"].as_str() {
            return Err(provider_refusal(error, answer.text("error_description")));
        }
        if status != StatusCode::OK || !answer.is_object() {
            return Err(LoginError::Refused(format!(
                "{unexpected}, and not with what was asked for; tell the operator"
            )));
        }
        Ok(answer)
    }
}

fn provider_refusal(error: &str, description: &str) -> LoginError {
    let advice = match error {
        "access_denied" => "you cancelled, or your account may not use this application",
        "invalid_grant" | "bad_verification_code" => "the code is used or too old, so start again",
        "invalid_client" | "unauthorized_client" | "incorrect_client_credentials" => {
            "the operator has to check the registry's client id and secret"
        }
        "invalid_scope" => "the operator has to check --oidc-scopes",
        _ => "start again, and tell the operator if it goes on",
    };

    let said = match description {
        "" => error.to_owned(),
        _ => format!("{error}: {description}"),
    };
    let said = one_line(&said, MAX_QUOTED_CHARS);
    LoginError::Refused(format!("the provider refused ({said}); {advice}"))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn attempt(provider: Provider) -> Attempt {
        Attempt {
            provider,
            secret: "secret".into(),
            redirect_uri: "https://mcp.example/back".into(),
        }
    }

    #[test]
    fn nothing_in_the_url_gives_the_verifier_away() {
        let oidc = attempt(Provider::Oidc);
        let github = attempt(Provider::Github);
        let values = [
            oidc.state(),
            oidc.nonce(),
            oidc.code_verifier(),
            digest(&oidc.code_verifier()),
            github.state(),
            github.code_verifier(),
        ];
        assert_eq!(HashSet::from(values).len(), 6);
    }

    #[test]
    fn an_error_is_quoted_only_with_the_right_state() {
        let attempt = attempt(Provider::Oidc);
        for (state, is_quoted) in [
            (Some(attempt.state()), true),
            (Some("other".into()), false),
            (None, false),
        ] {
            let callback = Callback {
                state,
                error: Some("call this number".into()),
                ..Callback::default()
            };
            let refusal = attempt.code_in(&callback).unwrap_err().to_string();
            assert_eq!(refusal.contains("call this number"), is_quoted);
        }
    }
}
