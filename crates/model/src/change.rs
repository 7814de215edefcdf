//! The entries of the change log.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Source, Status, Timestamp, diff::Difference, words};

words!(ChangeKind {
    Published = "published",
    Imported = "imported",
    Edited = "edited",
    Status = "status",
    /// An endpoint or package was observed for the first time.
    Observed = "observed",
    /// Tools, prompts, instructions, sign-in or protocol differ from the last observation.
    Changed = "changed",
    Outcome = "outcome",
    /// Something else that a page shows is new: a card, a finding, a README, a proof of an endpoint.
    Refreshed = "refreshed",
    NamespaceProved = "namespace_proved",
    NamespaceNewKey = "namespace_new_key",
    NamespaceLapsed = "namespace_lapsed",
    NamespaceTransferred = "namespace_transferred",
    /// The text of this change was pruned or erased.
    Redacted = "redacted",
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub seq: i64,
    pub at: Timestamp,
    pub kind: ChangeKind,
    /// A server's name, or for the `namespace_` kinds a namespace.
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// No new version came with this change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silent: Option<bool>,
    #[serde(flatten)]
    pub detail: Detail,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Detail {
    /// Who did it, as `method:subject`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// How many more differences there were than are kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<usize>,
}

impl Detail {
    pub fn by(actor: String) -> Self {
        Self { actor: Some(actor), ..Self::default() }
    }
}
