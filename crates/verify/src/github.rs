//! Proof of a GitHub account: by an access token, or by the OIDC token of a workflow.

use std::{fmt::Display, time::Duration};

use mcpdex_model::{
    Timestamp,
    grant::{Grant, LoginMethod, NamespaceProof},
    json::Lenient,
};
use mcpdex_net::{
    NetError, Reach, Request, Response, StatusCode,
    header::{HeaderMap, HeaderValue},
};
use serde_json::Value;

use crate::{
    LoginError, Verifier,
    error::{is_outage, number_in, retry_after},
    issuer::Issuer,
    jwt::audiences,
    url_under,
};

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 100;
const MAX_ANSWER_BYTES: usize = 4 << 20;
const NO_SCOPE_NOTE: &str = "The GitHub token could not read your memberships; \
    for an organisation's names it needs the read:org scope";

impl Verifier {
    /// Prepares a GET request to GitHub's API.
    pub fn github(&self, segments: &[&str], query: Option<&str>, token: Option<&str>) -> Request {
        let base = &self.logins.github_api_url;
        let mut url = url_under(base, segments);
        url.set_query(query);

        self.net
            .get(url, &Reach::operator(base))
            .header("accept", "application/vnd.github.v3+json")
            .header("x-github-api-version", "2022-11-28")
            .bearer(token)
            .timeout(self.logins.provider_timeout)
    }

    /// Grants the names of the token's user, and of each organisation that the user owns.
    pub(crate) async fn check_github_token(&self, token: &str) -> Result<Grant, LoginError> {
        let response = self.ask_github(&["user"], None, token).await?;
        let user = read_json(response, "who you are").await?;
        let Some(login) = user["login"].as_str() else {
            return Err(outage("its answer does not say who you are"));
        };

        let mut grant = Grant::new(LoginMethod::GithubToken, login);
        let account = Account::parse(login, &user["id"]).map_err(LoginError::Refused)?;
        account.add_to(&mut grant);

        for page in 1..=MAX_PAGES {
            let Some(memberships) = self.memberships(token, page).await? else {
                grant.note = Some(NO_SCOPE_NOTE.into());
                break;
            };
            for organisation in memberships.iter().filter_map(owned_organisation) {
                organisation.add_to(&mut grant);
            }
            if memberships.len() < PAGE_SIZE {
                break;
            }
        }
        Ok(grant)
    }

    /// Grants the names of the account that owns the workflow's repository.
    pub(crate) async fn check_actions_token(&self, token: &str) -> Result<Grant, LoginError> {
        let name = &self.logins.github_oidc_issuer;
        let issuer = Issuer {
            name,
            keys_url: Some(format!("{}/.well-known/jwks", name.trim_end_matches('/'))),
            only_rs256: true,
        };

        let claims = self.verify_jwt(token, &issuer).await?;
        let audiences = audiences(&claims);
        if !audiences.iter().any(|name| self.is_our_audience(name)) {
            return Err(LoginError::Refused(format!(
                "the token's audience is {}, and this registry expects {}; \
                 use a current CLI, with that URL as --registry",
                claims["aud"], self.audience,
            )));
        }

        let login = claims.text("repository_owner");
        let owner = Account::parse(login, &claims["repository_owner_id"]).map_err(|why| {
            LoginError::Refused(format!("the token's repository_owner is unusable: {why}"))
        })?;
        let mut grant = Grant::new(LoginMethod::GithubOidc, claims.text("sub"));
        owner.add_to(&mut grant);
        Ok(grant)
    }

    /// One page of the user's memberships, or `None` if the token may not read them.
    async fn memberships(
        &self,
        token: &str,
        page: usize,
    ) -> Result<Option<Vec<Value>>, LoginError> {
        let path = ["user", "memberships", "orgs"];
        let query = format!("state=active&per_page={PAGE_SIZE}&page={page}");
        let response = self.ask_github(&path, Some(&query), token).await?;
        if lacks_scope(response.status(), response.headers()) {
            return Ok(None);
        }

        match read_json(response, "your memberships").await? {
            Value::Array(memberships) => Ok(Some(memberships)),
            _ => Err(outage("its list of your memberships is not a list")),
        }
    }

    async fn ask_github(
        &self,
        segments: &[&str],
        query: Option<&str>,
        token: &str,
    ) -> Result<Response, LoginError> {
        let token = token.trim();
        let sent = self.github(segments, query, Some(token)).send().await;
        sent.map_err(|error| request_failure(&error, token))
    }
}

/// A user or an organisation whose name can be a namespace.
struct Account<'a> {
    login: &'a str,
    id: Option<String>,
}

impl<'a> Account<'a> {
    fn parse(login: &'a str, id: &Value) -> Result<Self, String> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-';
        if login.is_empty() || !login.chars().all(is_allowed) {
            return Err(format!(
                "the account name {login:?} cannot be a namespace, \
                 which holds only letters, digits and hyphens"
            ));
        }

        // The API gives the id as a number, and a workflow's token gives it as a string.
        let id = match id {
            Value::String(text) => Some(text.clone()),
            other => other.as_u64().map(|number| number.to_string()),
        };
        Ok(Self { login, id })
    }

    fn add_to(self, grant: &mut Grant) {
        grant.publish.push(format!("io.github.{}/*", self.login));
        grant.proofs.push(NamespaceProof {
            namespace: format!("io.github.{}", self.login.to_ascii_lowercase()),
            owner_id: self.id,
            key: None,
        });
    }
}

/// The organisation of a membership, if the member owns it. An organisation whose name cannot be
/// a namespace is left out, and does not fail the login.
fn owned_organisation(membership: &Value) -> Option<Account<'_>> {
    let is_owner = membership.text("state") == "active" && membership.text("role") == "admin";
    if !is_owner {
        return None;
    }
    let organisation = &membership["organization"];
    Account::parse(organisation.text("login"), &organisation["id"]).ok()
}

/// `question` completes "when asked for …" in the error.
async fn read_json(response: Response, question: &str) -> Result<Value, LoginError> {
    let status = response.status();
    if status != StatusCode::OK {
        return Err(status_failure(status, response.headers(), question));
    }
    response.json(MAX_ANSWER_BYTES).await.map_err(outage)
}

fn outage(why: impl Display) -> LoginError {
    LoginError::outage(format!("GitHub could not be asked: {why}; try again later"))
}

fn request_failure(error: &NetError, token: &str) -> LoginError {
    // A token with a line break in it fails before anything is sent.
    let token_can_be_sent = HeaderValue::from_str(token).is_ok();
    if token_can_be_sent && is_outage(error) {
        outage(error)
    } else {
        LoginError::Refused(format!("GitHub could not be asked: {error}"))
    }
}

/// What an answer other than 200 means for the login.
fn status_failure(status: StatusCode, headers: &HeaderMap, question: &str) -> LoginError {
    let message = |advice| format!("GitHub answered {status} when asked for {question}; {advice}");
    let refused = |advice| LoginError::Refused(message(advice));
    let outage = |advice| LoginError::outage_with_wait(message(advice), requested_wait(headers));

    match status.as_u16() {
        401 | 403 if needs_single_sign_on(headers) => {
            refused("authorise the token for your organisation's single sign-on")
        }
        403 | 429 if is_rate_limited(headers) => {
            outage("the token has reached GitHub's rate limit, so try again later")
        }
        401 | 403 => refused("the token is wrong, expired or not a user's, so make a new one"),
        408 | 429 => outage("try again later"),
        400..500 => refused("try again later"),
        _ => outage("try again later"),
    }
}

/// GitHub answers a plain 403 when the token lacks the scope for a request.
fn lacks_scope(status: StatusCode, headers: &HeaderMap) -> bool {
    status == StatusCode::FORBIDDEN && !needs_single_sign_on(headers) && !is_rate_limited(headers)
}

fn needs_single_sign_on(headers: &HeaderMap) -> bool {
    headers.contains_key("x-github-sso")
}

fn is_rate_limited(headers: &HeaderMap) -> bool {
    is_quota_used_up(headers) || headers.contains_key("retry-after")
}

fn is_quota_used_up(headers: &HeaderMap) -> bool {
    number_in(headers, "x-ratelimit-remaining") == Some(0)
}

/// How long GitHub asks us to wait, if it says.
fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    if let Some(wait) = retry_after(headers) {
        return Some(wait);
    }
    if !is_quota_used_up(headers) {
        return None;
    }

    let reset = number_in(headers, "x-ratelimit-reset")?;
    let now = u64::try_from(Timestamp::now().seconds()).ok()?;
    Some(Duration::from_secs(reset.saturating_sub(now)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_answer_about_the_token_refuses_the_login() {
        let no_quota = Some(("x-ratelimit-remaining", "0"));
        let some_quota = Some(("x-ratelimit-remaining", "9"));
        let wait = Some(("retry-after", "60"));
        let sign_on = Some(("x-github-sso", "required"));
        for (status, header, expects_outage, advice) in [
            (401, None, false, "make a new one"),
            (401, no_quota, false, "make a new one"),
            (403, some_quota, false, "make a new one"),
            (403, sign_on, false, "single sign-on"),
            (404, None, false, "404"),
            (403, no_quota, true, "rate limit"),
            (403, wait, true, "rate limit"),
            (429, None, true, "try again"),
            (408, None, true, "try again"),
            (204, None, true, "try again"),
            (500, sign_on, true, "try again"),
            (503, wait, true, "try again"),
        ] {
            let mut headers = HeaderMap::new();
            if let Some((name, value)) = header {
                headers.insert(name, HeaderValue::from_static(value));
            }

            let error = status_failure(status.try_into().unwrap(), &headers, "who you are");
            let is_outage = matches!(error, LoginError::Outage { .. });
            assert_eq!(is_outage, expects_outage, "{status} {header:?}");
            assert!(error.to_string().contains(advice), "{error}");
        }
    }

    #[test]
    fn a_failed_request_is_an_outage_unless_it_can_never_work() {
        for (error, token, expects_outage) in [
            (NetError::Timeout, "good", true),
            (NetError::Connect("refused".into()), "good", true),
            (NetError::NoSuchHost("github.example".into()), "good", true),
            (NetError::Setup("no resolver".into()), "good", true),
            (NetError::Setup("bad header".into()), "line\nbreak", false),
            (NetError::Refused("--no-internet".into()), "good", false),
        ] {
            let is_outage = matches!(request_failure(&error, token), LoginError::Outage { .. });
            assert_eq!(is_outage, expects_outage, "{error:?}");
        }
    }

    #[test]
    fn only_an_active_owner_gets_an_organisations_names() {
        for (state, role, login, expected) in [
            ("active", "admin", "Acme-1", true),
            ("active", "member", "Acme", false),
            ("pending", "admin", "Acme", false),
            ("active", "admin", "acme.evil", false),
            ("active", "admin", "", false),
        ] {
            let membership =
                json!({"state": state, "role": role, "organization": {"login": login, "id": 9}});
            let is_granted = owned_organisation(&membership).is_some();
            assert_eq!(is_granted, expected, "{membership}");
        }
    }

    #[test]
    fn an_id_is_the_same_as_a_number_and_as_a_string() {
        for (id, expected) in [
            (json!(42), Some("42")),
            (json!("42"), Some("42")),
            (json!(null), None),
        ] {
            let account = Account::parse("acme", &id).unwrap();
            assert_eq!(account.id.as_deref(), expected);
        }
    }
}
