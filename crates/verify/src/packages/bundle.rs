//! MCP bundles (`mcpb`): files at a URL, which hold no marker.

use mcpdex_model::{
    grant::{Grant, LoginMethod},
    name,
    trust::is_within_domain,
};
use mcpdex_net::{Method, Reach};
use url::Url;

use super::{PackageError, registry::check_status};
use crate::Verifier;

impl Verifier {
    pub(super) async fn bundle_exists(&self, url: &Url) -> Result<(), PackageError> {
        let response = self
            .net
            .request(Method::HEAD, url.clone(), &Reach::stranger())
            .redirects(0)
            .timeout(self.logins.provider_timeout)
            .send()
            .await?;

        // The URL of a release asset redirects to a file store.
        if response.status().is_redirection() && response.header("location").is_some() {
            return Ok(());
        }
        check_status(response.status())
    }
}

/// A bundle is the publisher's when it lies where only the publisher can put it.
pub fn is_publishers(url: &Url, server_name: &str, publisher: &Grant) -> bool {
    let host = url.host_str().unwrap_or_default();
    match publisher.method {
        LoginMethod::Dns | LoginMethod::Http => is_within_domain(host, &publisher.subject),
        LoginMethod::GithubToken | LoginMethod::GithubOidc => {
            let is_on_github = host.trim_start_matches("www.") == "github.com";
            let account = url.path().split('/').nth(1).unwrap_or_default();
            is_on_github && name::matches(&format!("io.github.{account}/*"), server_name)
        }
        LoginMethod::Oidc | LoginMethod::Anonymous | LoginMethod::Token => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_is_the_publishers_only_on_their_own_site() {
        let domain = Grant::new(LoginMethod::Dns, "example.com");
        let github = Grant::new(LoginMethod::GithubToken, "acme");
        let token = Grant::new(LoginMethod::Token, "example.com");
        for (publisher, url, expected) in [
            (&domain, "https://files.example.com/a.mcpb", true),
            (&domain, "https://notexample.com/a.mcpb", false),
            (&github, "https://github.com/Acme/a/a.mcpb", true),
            (&github, "https://github.com/other/acme/a.mcpb", false),
            (&github, "https://git.example/acme/a/a.mcpb", false),
            (&token, "https://example.com/a.mcpb", false),
        ] {
            let is_own = is_publishers(&url.parse().unwrap(), "io.github.acme/a", publisher);
            assert_eq!(is_own, expected, "{url}");
        }
    }
}
