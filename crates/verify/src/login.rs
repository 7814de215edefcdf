//! The way in for every login: a credential comes in, and a grant goes out.

use mcpdex_model::grant::Grant;

use crate::{DomainLogin, LoginError, Verifier};

/// What a caller sends to log in.
pub enum Credential<'a> {
    /// A signature by a key that a domain publishes.
    Domain(DomainLogin<'a>),
    /// A GitHub access token.
    GithubToken(&'a str),
    /// The OIDC token of a GitHub Actions workflow.
    GithubActions(&'a str),
    /// An ID token from the operator's own issuer.
    Oidc(&'a str),
}

impl Verifier {
    /// Checks a credential, and returns the names that its holder may write.
    pub async fn log_in(&self, credential: Credential<'_>) -> Result<Grant, LoginError> {
        match credential {
            Credential::Domain(login) => self.check_domain_proof(&login).await,
            Credential::GithubToken(token) => self.check_github_token(token).await,
            Credential::GithubActions(token) => self.check_actions_token(token).await,
            Credential::Oidc(token) => self.check_oidc_token(token).await,
        }
    }

    pub(crate) fn is_our_audience(&self, audience: &str) -> bool {
        is_same_origin(audience, &self.audience)
    }
}

/// On one machine, `localhost` and `127.0.0.1` are the same registry.
fn is_same_origin(first: &str, second: &str) -> bool {
    let normalise = |origin: &str| {
        origin
            .trim_end_matches('/')
            .to_ascii_lowercase()
            .replace("//localhost:", "//127.0.0.1:")
    };
    normalise(first) == normalise(second)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_audience_may_be_spelled_in_several_ways() {
        for (audience, ours, expected) in [
            ("https://MCP.example/", "https://mcp.example", true),
            ("http://localhost:8080", "http://127.0.0.1:8080", true),
            ("http://localhost:8081", "http://127.0.0.1:8080", false),
            ("http://mcp.example", "https://mcp.example", false),
            ("https://mcp.example/v0", "https://mcp.example", false),
        ] {
            assert_eq!(is_same_origin(audience, ours), expected, "{audience}");
        }
    }
}
