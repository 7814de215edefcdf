//! Proof of a GitHub account: by an access token, or by the OIDC token of a workflow.

use mcpdex_model::{
    grant::{Grant, LoginMethod, NamespaceProof},
    json::Lenient,
};
use mcpdex_net::{Reach, Request, Response};
use serde_json::Value;

use crate::{Verifier, jwt::Issuer, url_under};

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 100;
const MAX_ANSWER_BYTES: usize = 4 << 20;

impl Verifier {
    /// A GET of GitHub's API.
    pub fn github(&self, segments: &[&str], query: Option<&str>, token: Option<&str>) -> Request {
        let mut url = url_under(&self.logins.github_api_url, segments);
        url.set_query(query);
        (self
            .net
            .get(url, &Reach::operator(&self.logins.github_api_url)))
        .header("accept", "application/vnd.github.v3+json")
        .header("x-github-api-version", "2022-11-28")
        .bearer(token)
        .timeout(self.logins.provider_timeout)
    }

    pub async fn github_login(&self, token: &str) -> Result<Grant, String> {
        let user = read_json(
            self.ask_github(&["user"], None, token).await?,
            "who you are",
        )
        .await?;
        let mut grant = Grant::new(LoginMethod::GithubToken, user.text("login"));
        add_account(&mut grant, user.text("login"), &user["id"])?;
        for page in 1..=MAX_PAGES {
            let query = format!("state=active&per_page={PAGE_SIZE}&page={page}");
            let response = self
                .ask_github(&["user", "memberships", "orgs"], Some(&query), token)
                .await?;
            if response.status() == 403 && special_refusal(&response).is_none() {
                grant.note = Some("The GitHub token could not read your memberships; for an organisation's names it needs the read:org scope".into());
                break;
            }
            let memberships = read_json(response, "your memberships").await?;
            let memberships = memberships
                .as_array()
                .ok_or("GitHub's list of your memberships is not a list")?;
            for owned in memberships
                .iter()
                .filter(|item| item.text("state") == "active" && item.text("role") == "admin")
            {
                // An organisation whose name cannot be a namespace costs only itself.
                let _ = add_account(
                    &mut grant,
                    owned["organization"].text("login"),
                    &owned["organization"]["id"],
                );
            }
            if memberships.len() < PAGE_SIZE {
                break;
            }
        }
        Ok(grant)
    }

    pub async fn github_actions_login(&self, token: &str) -> Result<Grant, String> {
        let name = &self.logins.github_oidc_issuer;
        let issuer = Issuer {
            name,
            keys_url: Some(format!("{}/.well-known/jwks", name.trim_end_matches('/'))),
            only_rs256: true,
        };
        let claims = self.verify_jwt(token, &issuer).await?;
        if !crate::jwt::audiences(&claims)
            .iter()
            .any(|audience| self.is_our_audience(audience))
        {
            return Err(format!(
                "the token's audience is {}, and this registry expects {}; use a current CLI, with that URL as --registry",
                claims["aud"], self.audience,
            ));
        }
        let mut grant = Grant::new(LoginMethod::GithubOidc, claims.text("sub"));
        add_account(
            &mut grant,
            claims.text("repository_owner"),
            &claims["repository_owner_id"],
        )
        .map_err(|problem| format!("the token's repository_owner is unusable: {problem}"))?;
        Ok(grant)
    }

    async fn ask_github(
        &self,
        segments: &[&str],
        query: Option<&str>,
        token: &str,
    ) -> Result<Response, String> {
        self.github(segments, query, Some(token.trim()))
            .send()
            .await
            .map_err(|error| format!("GitHub could not be asked: {error}"))
    }
}

fn add_account(grant: &mut Grant, login: &str, id: &Value) -> Result<(), String> {
    if login.is_empty()
        || !login
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b == b'-')
    {
        return Err(format!(
            "the account name {login:?} cannot be a namespace, which holds only letters, digits and hyphens"
        ));
    }
    // The API gives a number, and a workflow's token the same as a string.
    let owner_id = id
        .as_u64()
        .map(|id| id.to_string())
        .or(id.as_str().map(str::to_owned));
    grant.publish.push(format!("io.github.{login}/*"));
    grant.proofs.push(NamespaceProof {
        namespace: format!("io.github.{}", login.to_ascii_lowercase()),
        owner_id,
        key: None,
    });
    Ok(())
}

fn special_refusal(response: &Response) -> Option<&'static str> {
    if response.header("x-github-sso").is_some() {
        Some("authorise the token for your organisation's single sign-on")
    } else if response.header("x-ratelimit-remaining") == Some("0")
        || response.header("retry-after").is_some()
    {
        Some("the token has reached GitHub's rate limit, so try again later")
    } else {
        None
    }
}

async fn read_json(response: Response, question: &str) -> Result<Value, String> {
    let status = response.status();
    if status == 200 {
        return response
            .json(MAX_ANSWER_BYTES)
            .await
            .map_err(|error| format!("GitHub could not be asked: {error}"));
    }
    let usual = if status == 401 || status == 403 {
        "the token is wrong, expired or not a user's, so make a new one"
    } else {
        "try again later"
    };
    Err(format!(
        "GitHub answered {status} when asked for {question}; {}",
        special_refusal(&response).unwrap_or(usual)
    ))
}
