//! What a token stands for: who holds it, how that was proved, and which names it may write.

use serde::{Deserialize, Serialize};

use crate::{name, string_enum};

string_enum! {
    /// How somebody logged in.
    ///
    /// - `dns`, `http`: with a key that their domain publishes, in a TXT record or on its website.
    /// - `github-at`, `github-oidc`: with a GitHub access token, or from GitHub Actions.
    /// - `oidc`: through the operator's identity provider.
    /// - `none`: anonymously.
    /// - `token`: with a token that the operator made by `mcpdex token create`.
    LoginMethod {
        Dns = "dns",
        Http = "http",
        GithubToken = "github-at",
        GithubOidc = "github-oidc",
        Oidc = "oidc",
        Anonymous = "none",
        Token = "token",
    }
}

/// The one namespace in which an anonymous login may publish.
pub const ANONYMOUS_NAMESPACE: &str = "io.modelcontextprotocol.anonymous";

/// Who holds a token, and what they may do with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    pub method: LoginMethod,
    /// The domain, the account, or the token's id.
    pub subject: String,
    /// An administrator may publish and edit every name.
    #[serde(default)]
    pub admin: bool,
    /// Patterns of the names that the holder may publish.
    #[serde(default)]
    pub publish: Vec<String>,
    /// Patterns of the names that the holder may edit.
    #[serde(default)]
    pub edit: Vec<String>,
    /// The namespaces whose ownership this login proved.
    #[serde(default)]
    pub proofs: Vec<NamespaceProof>,
    /// Namespaces that the login proved but does not get, because another account owns them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<NamespaceProof>,
    /// Why the grant may be narrower than its holder expects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// A namespace that a login proved, and the account or key that proved it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceProof {
    /// In lower case.
    pub namespace: String,
    /// GitHub's id of the account, which survives a change of its name.
    pub owner_id: Option<String>,
    /// For a domain, the proof record of the key that signed the login.
    pub key: Option<String>,
}

impl Grant {
    /// A grant that may write nothing yet.
    pub fn new(method: LoginMethod, subject: impl Into<String>) -> Self {
        Self {
            method,
            subject: subject.into(),
            admin: false,
            publish: Vec::new(),
            edit: Vec::new(),
            proofs: Vec::new(),
            withheld: Vec::new(),
            note: None,
        }
    }

    /// Whether the holder may read a private registry.
    ///
    /// Anyone can prove some domain or GitHub account, so such a login is not enough.
    pub fn may_read(&self) -> bool {
        matches!(self.method, LoginMethod::Token | LoginMethod::Oidc)
    }

    pub fn may_publish(&self, server: &str) -> bool {
        self.admin || matches_any(&self.publish, server)
    }

    pub fn may_edit(&self, server: &str) -> bool {
        self.admin || matches_any(&self.edit, server)
    }

    /// The proof of this server's namespace, or of a namespace above it.
    pub fn proof_for(&self, server: &str) -> Option<&NamespaceProof> {
        self.proofs.iter().find(|proof| proof.covers(server))
    }

    /// Takes a namespace out of the grant, because another account owns it.
    pub fn withhold(&mut self, proof: &NamespaceProof) {
        self.publish
            .retain(|pattern| !name::namespace(pattern).eq_ignore_ascii_case(&proof.namespace));
        self.proofs.retain(|other| other != proof);
        self.withheld.push(proof.clone());
    }

    /// How the change log names the holder: `method:subject`.
    pub fn actor(&self) -> String {
        format!("{}:{}", self.method, self.subject)
    }
}

fn matches_any(patterns: &[String], server: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| name::matches(pattern, server))
}

impl NamespaceProof {
    fn covers(&self, server: &str) -> bool {
        let namespace = &self.namespace;

        name::matches(&format!("{namespace}/*"), server)
            || name::matches(&format!("{namespace}.*"), server)
    }

    /// Tells the holder why this namespace was withheld, and what to do about it.
    pub fn conflict(&self) -> String {
        let namespace = &self.namespace;
        let id = self.owner_id.as_deref().unwrap_or_default();

        format!(
            "{namespace} was proved by a GitHub account with another id than yours ({id}), \
             so the account's name has changed hands; \
             an administrator can run `mcpdex namespace transfer {namespace} --to-github-id {id}`"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owner_of(namespace: &str) -> Grant {
        let mut grant = Grant::new(LoginMethod::Dns, "example.com");
        grant.publish.push(format!("{namespace}/*"));
        grant.proofs.push(NamespaceProof {
            namespace: namespace.to_owned(),
            owner_id: None,
            key: None,
        });
        grant
    }

    #[test]
    fn a_proof_covers_its_namespace_and_those_below_it() {
        let grant = owner_of("com.example");

        assert!(grant.proof_for("com.Example/a").is_some());
        assert!(grant.proof_for("com.example.api/a").is_some());
        assert!(grant.proof_for("com.examples/a").is_none());
    }

    #[test]
    fn a_withheld_namespace_cannot_be_published_in() {
        let mut grant = owner_of("com.example");
        assert!(grant.may_publish("com.example/a"));

        let proof = grant.proofs[0].clone();
        grant.withhold(&proof);

        assert!(!grant.may_publish("com.example/a"));
        assert!(grant.proofs.is_empty());
        assert_eq!(grant.withheld, [proof]);
    }
}
