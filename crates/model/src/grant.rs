//! What a token stands for: who holds it, how that was proved, and which names it may write.

use serde::{Deserialize, Serialize};

use crate::{domain, name, string_enum};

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
    /// A person's name, or the label of an operator's token. A person's name identifies nobody.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// GitHub's id of the user, which survives a change of the account's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub github_id: Option<u64>,
    /// The holder's groups, as the operator's issuer spelt them at the time of the login.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Why the issuer told no groups. A refusal that rests on a group should quote it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub groups_note: Option<String>,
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
            name: None,
            github_id: None,
            groups: Vec::new(),
            groups_note: None,
            admin: false,
            publish: Vec::new(),
            edit: Vec::new(),
            proofs: Vec::new(),
            withheld: Vec::new(),
            note: None,
        }
    }

    /// Whether the holder may read a private registry.
    pub fn may_read(&self) -> bool {
        self.is_known_to_operator()
    }

    /// Anyone can prove some domain or GitHub account, so such a login is a stranger's.
    pub fn is_known_to_operator(&self) -> bool {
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

    /// Whom requests, audit records and webhooks belong to. A GitHub account goes by its number,
    /// because its name can pass to somebody else.
    pub fn lasting_id(&self) -> String {
        match (self.method, self.user_id()) {
            (LoginMethod::GithubToken, Some(id)) => id,
            _ => self.actor(),
        }
    }

    /// For a domain's login, the part of the domain that somebody registered.
    pub fn registrable_domain(&self) -> Option<&str> {
        let is_domain = matches!(self.method, LoginMethod::Dns | LoginMethod::Http);
        is_domain.then(|| domain::registrable(&self.subject))
    }

    /// The `ID` of `user:ID` in a collection's approvers: the issuer's `sub` claim, or `github:` and
    /// the account's number. Neither passes to somebody else, as a name or an e-mail address can.
    /// Tokens, domains and workflows are not people, and have none.
    pub fn user_id(&self) -> Option<String> {
        match self.method {
            LoginMethod::Oidc if !self.subject.is_empty() => Some(self.subject.clone()),
            LoginMethod::GithubToken => self.github_id.map(|id| format!("github:{id}")),
            _ => None,
        }
    }

    /// What a page calls the holder.
    pub fn display_name(&self) -> String {
        match (&self.name, self.method) {
            (Some(name), _) => name.clone(),
            (None, LoginMethod::Token) => format!("Token {}", self.subject),
            (None, _) => self.subject.clone(),
        }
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
    fn only_a_person_has_a_user_id() {
        for (method, expected) in [
            (LoginMethod::Oidc, Some("subject")),
            (LoginMethod::GithubToken, Some("github:7")),
            (LoginMethod::GithubOidc, None),
            (LoginMethod::Dns, None),
            (LoginMethod::Token, None),
        ] {
            let mut grant = Grant::new(method, "subject");
            grant.github_id = Some(7);
            assert_eq!(grant.user_id().as_deref(), expected);
        }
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
