//! What a token stands for: who holds it, how that was proved, and which names it may write.

use serde::{Deserialize, Serialize};

use crate::{name, string_enum};

string_enum!(LoginMethod {
    Dns = "dns",
    Http = "http",
    GithubToken = "github-at",
    GithubOidc = "github-oidc",
    Oidc = "oidc",
    Anonymous = "none",
    /// Made by the operator with `mcpdex token create`.
    Token = "token",
});

pub const ANONYMOUS_NAMESPACE: &str = "io.modelcontextprotocol.anonymous";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    pub method: LoginMethod,
    /// The domain, the account, or the token's id.
    pub subject: String,
    #[serde(default)]
    pub admin: bool,
    #[serde(default)]
    pub publish: Vec<String>,
    #[serde(default)]
    pub edit: Vec<String>,
    /// The namespaces whose ownership this login proved.
    #[serde(default)]
    pub proofs: Vec<NamespaceProof>,
    /// Namespaces that the login would have proved, had another account not owned them first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<NamespaceProof>,
    /// Why the grant may be narrower than its holder expects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceProof {
    /// In lower case.
    pub namespace: String,
    /// GitHub's id of the account, which survives a change of its name.
    pub owner_id: Option<String>,
    /// The proof record that verified, for a domain.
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

    /// Anyone can prove some domain or GitHub account, so such a login does not open a private registry.
    pub fn may_read(&self) -> bool {
        matches!(self.method, LoginMethod::Token | LoginMethod::Oidc)
    }

    pub fn may_publish(&self, server: &str) -> bool {
        self.admin
            || self
                .publish
                .iter()
                .any(|pattern| name::matches(pattern, server))
    }

    pub fn may_edit(&self, server: &str) -> bool {
        self.admin
            || self
                .edit
                .iter()
                .any(|pattern| name::matches(pattern, server))
    }

    pub fn proof_for(&self, server: &str) -> Option<&NamespaceProof> {
        let covers = |proof: &&NamespaceProof| {
            ["/*", ".*"]
                .iter()
                .any(|end| name::matches(&format!("{}{end}", proof.namespace), server))
        };
        self.proofs.iter().find(covers)
    }

    pub fn withhold(&mut self, proof: &NamespaceProof) {
        self.publish
            .retain(|pattern| !name::namespace(pattern).eq_ignore_ascii_case(&proof.namespace));
        self.proofs.retain(|held| held != proof);
        self.withheld.push(proof.clone());
    }

    /// How the log names the holder.
    pub fn actor(&self) -> String {
        format!("{}:{}", self.method, self.subject)
    }
}

impl NamespaceProof {
    /// Why a withheld namespace is refused, and the way out.
    pub fn conflict(&self) -> String {
        let (namespace, id) = (
            &self.namespace,
            self.owner_id.as_deref().unwrap_or_default(),
        );
        format!(
            "{namespace} was proved by a GitHub account with another id than yours ({id}), so the account's name has changed hands; \
             an administrator can run `mcpdex namespace transfer {namespace} --to-github-id {id}`"
        )
    }
}
