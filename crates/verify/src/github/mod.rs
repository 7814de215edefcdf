//! Proof of a GitHub account: by an access token, or by the OIDC token of a workflow.

mod answer;

use std::fmt::Display;

use mcpdex_model::{
    grant::{Grant, LoginMethod, NamespaceProof},
    json::Lenient,
    text::one_line,
};
use mcpdex_net::{NetError, Reach, Request, header::HeaderValue};
use serde_json::Value;

use crate::{
    LoginError, Verifier, error::is_outage, identity::MAX_NAME_CHARS, issuer::Issuer,
    jwt::audiences, url_under,
};
use answer::Answer;
pub use answer::is_secondary_rate_limit;

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 100;
const NO_SCOPE_NOTE: &str = "The GitHub token could not read your memberships; \
    for an organisation's names it needs the read:org scope";
const PARTIAL_LIST_NOTE: &str = "GitHub left out organisations that use single sign-on; \
    for their names, authorise the token for each of them and log in again";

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

    /// A login is for publishing, so one that gives no names is refused.
    pub(crate) async fn check_github_token(&self, token: &str) -> Result<Grant, LoginError> {
        let grant = self.github_grant(token).await?;
        if grant.proofs.is_empty() {
            return Err(LoginError::Refused(grant.note.unwrap_or_default()));
        }
        Ok(grant)
    }

    /// Grants the names of the token's user, and of each organisation that the user owns.
    pub(crate) async fn github_grant(&self, token: &str) -> Result<Grant, LoginError> {
        let answer = self.ask_github(&["user"], None, token).await?;
        let user = answer.into_json("who you are")?;
        let Some(login) = user["login"].as_str() else {
            return Err(outage("its answer does not say who you are"));
        };

        let mut grant = Grant::new(LoginMethod::GithubToken, login);
        grant.name = Some(full_name(login, user.text("name")));
        grant.github_id = user["id"].as_u64();

        let mut notes = Vec::new();
        match Account::parse(login, &user["id"]) {
            Ok(account) => account.add_to(&mut grant),
            // A hyphen in place of the underscore would give the name of somebody else's account.
            Err(why) if is_managed_user(login) => notes.push(format!(
                "As a managed user you can publish only for organisations that you own: {why}"
            )),
            Err(why) => return Err(LoginError::Refused(why)),
        }
        notes.extend(self.add_organisations(token, &mut grant).await?);

        if grant.proofs.is_empty() {
            notes.push("GitHub lists no organisation that you own".into());
        }
        if !notes.is_empty() {
            grant.note = Some(notes.join(". "));
        }
        Ok(grant)
    }

    /// Adds the organisations that the user owns. Returns a note if some may be missing.
    async fn add_organisations(
        &self,
        token: &str,
        grant: &mut Grant,
    ) -> Result<Option<String>, LoginError> {
        let path = ["user", "memberships", "orgs"];
        let mut note = None;

        for page in 1..=MAX_PAGES {
            let query = format!("state=active&per_page={PAGE_SIZE}&page={page}");
            let answer = self.ask_github(&path, Some(&query), token).await?;
            if answer.lacks_scope() {
                return Ok(Some(NO_SCOPE_NOTE.into()));
            }
            if answer.is_partial() {
                note = Some(PARTIAL_LIST_NOTE.into());
            }

            let has_next_page = answer.has_next_page();
            let Value::Array(memberships) = answer.into_json("your memberships")? else {
                return Err(outage("its list of your memberships is not a list"));
            };
            for organisation in memberships.iter().filter_map(owned_organisation) {
                organisation.add_to(grant);
            }

            // Single sign-on can shorten a page that is not the last.
            if memberships.len() < PAGE_SIZE && !has_next_page {
                break;
            }
        }
        Ok(note)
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

    async fn ask_github(
        &self,
        segments: &[&str],
        query: Option<&str>,
        token: &str,
    ) -> Result<Answer, LoginError> {
        let token = token.trim();
        let sent = self.github(segments, query, Some(token)).send().await;
        let response = sent.map_err(|error| request_failure(&error, token))?;
        Answer::read(response).await.map_err(outage)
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

/// Anyone can choose any name, so the account's own goes with it.
fn full_name(login: &str, name: &str) -> String {
    match one_line(name.trim(), MAX_NAME_CHARS).as_str() {
        "" => login.to_owned(),
        name => format!("{name} ({login})"),
    }
}

/// An enterprise's managed users are named like `mona_acme`. No other user has an underscore.
fn is_managed_user(login: &str) -> bool {
    login.contains('_')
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
