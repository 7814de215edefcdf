//! The code flow with GitHub, which has no ID token. Its access token is used once, and not kept.

use mcpdex_model::{grant::Grant, json::Lenient};
use mcpdex_net::{Method, Reach};
use url::Url;

use super::Attempt;
use crate::{LoginError, Verifier, url_under};

/// It shows which organisations the user owns.
const SCOPE: &str = "read:org";

struct App<'a> {
    id: &'a str,
    secret: &'a str,
}

impl Verifier {
    fn github_app(&self) -> Result<App<'_>, LoginError> {
        let settings = &self.logins;
        match (&settings.github_client_id, &settings.github_client_secret) {
            (Some(id), Some(secret)) => Ok(App { id, secret }),
            _ => Err(LoginError::refused("no GitHub app is configured")),
        }
    }

    fn github_oauth_url(&self, endpoint: &str) -> Url {
        url_under(&self.logins.github_url, &["login", "oauth", endpoint])
    }

    pub(super) fn github_authorization_url(&self, attempt: &Attempt) -> Result<Url, LoginError> {
        let endpoint = self.github_oauth_url("authorize");
        Ok(attempt.authorization_url(endpoint, self.github_app()?.id, SCOPE))
    }

    pub(super) async fn redeem_github_code(
        &self,
        attempt: &Attempt,
        code: &str,
    ) -> Result<Grant, LoginError> {
        let app = self.github_app()?;
        let url = self.github_oauth_url("access_token");
        let reach = Reach::operator(&url);
        let request = self.net.request(Method::POST, url, &reach).form(&[
            ("client_id", app.id),
            ("client_secret", app.secret),
            ("code", code),
            ("redirect_uri", &attempt.redirect_uri),
            ("code_verifier", &attempt.code_verifier()),
        ]);

        let answer = self.ask_provider(request, "a token").await?;
        match answer.some_text("access_token") {
            Some(token) => self.github_grant(&token).await,
            None => Err(LoginError::refused("GitHub sent no token; start again")),
        }
    }
}
