//! A real OpenID provider on loopback: npm's `oidc-provider`.
//!
//! Its one page has a field `login` for the account's id, and a button.

use serde_json::{Value, json};

use super::{NodeServer, Registry, Visitor};

const SCRIPT: &str = include_str!("identity_provider.mjs");
/// It has characters that must be escaped on the way to the provider.
const CLIENT_SECRET: &str = "se+cr:et/%41";

/// It is stopped when it is dropped.
pub struct IdentityProvider {
    pub url: String,
    _server: NodeServer,
}

impl IdentityProvider {
    /// `accounts` maps each account's id, which is its `sub`, to claims such as `name` and `groups`.
    pub fn start(accounts: Value) -> Option<Self> {
        Self::launch(accounts, false)
    }

    /// One that tells names and groups only at its userinfo endpoint, as Okta does with groups.
    pub fn with_thin_tokens(accounts: Value) -> Option<Self> {
        Self::launch(accounts, true)
    }

    fn launch(accounts: Value, thin_tokens: bool) -> Option<Self> {
        let settings =
            json!({"accounts": accounts, "secret": CLIENT_SECRET, "thinTokens": thin_tokens});
        let server = NodeServer::start(SCRIPT, &settings.to_string())?;
        Some(Self {
            url: server.url.clone(),
            _server: server,
        })
    }

    /// The flags with which `mcpdex serve` signs people in here, with their groups.
    pub fn flags(&self) -> String {
        format!(
            "--oidc-issuer {} --oidc-client-id mcpdex --oidc-client-secret {CLIENT_SECRET} \
             --oidc-scopes openid,profile,groups",
            self.url
        )
    }

    /// Follows a link that starts signing in, and returns the URL that the provider leads back to.
    #[track_caller]
    pub fn authorize(&self, visitor: &mut Visitor, link: &str, account: &str) -> String {
        let authorization = visitor.get(link).location();
        let login_page = self.url.clone() + &visitor.get(&authorization).location();
        let resumption = visitor.post(&login_page, &[("login", account)]).location();
        visitor.get(&resumption).location()
    }

    #[track_caller]
    pub fn sign_in(&self, registry: &Registry, account: &str) -> Visitor {
        let mut visitor = Visitor::of(registry);
        let callback = self.authorize(&mut visitor, "/sign-in/oidc", account);
        visitor.get(&callback).is(303, "");
        visitor
    }
}
