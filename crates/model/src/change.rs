//! The entries of the change log.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Digest, ServerName, Slug, Source, Status, Timestamp, diff::Difference, string_enum};

string_enum!(ChangeKind {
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
    Mirrored = "mirrored",
    /// For these two, `name` is the collection's slug.
    CollectionApplied = "collection_applied",
    CollectionRemoved = "collection_removed",
    Approved = "approved",
    Held = "held",
    /// A collection began to serve some version of the name.
    Entered = "entered",
    Left = "left",
    TakenDown = "taken_down",
    Blocked = "blocked",
    Restored = "restored",
    Erased = "erased",
    Successor = "successor",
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
    // Not a `Version`: a block can name any text as its version.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub collection: Option<Slug>,
    /// Of the facts that were approved, or that await approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub digest: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub successor: Option<ServerName>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// How many more differences there were than are kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<usize>,
}

const MAX_DIFFERENCES_BYTES: usize = 256 << 10;

impl Detail {
    /// Keeps as many as fit.
    pub fn with_differences(mut differences: Vec<Difference>) -> Self {
        let (total, mut bytes) = (differences.len(), 0);
        differences.retain(|difference| {
            let size = crate::json::to_string(difference).len();
            let fits = bytes + size <= MAX_DIFFERENCES_BYTES;
            bytes += if fits { size } else { 0 };
            fits
        });
        Self {
            omitted: Some(total - differences.len()).filter(|omitted| *omitted > 0),
            differences,
            ..Self::default()
        }
    }
    pub fn by(actor: String) -> Self {
        Self {
            actor: Some(actor),
            ..Self::default()
        }
    }
}
