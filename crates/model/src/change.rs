//! The entries of the change log.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Digest, ServerName, Slug, Source, Status, Timestamp,
    advisory::Advisory,
    collection::is_unlisted,
    diff::{Difference, sort_gravest_first},
    findings::{Finding, Rule},
    json, string_enum,
    validate::Severity,
};

/// One change holds at most this much JSON of differences.
const MAX_DIFFERENCES_BYTES: usize = 256 * 1024;

/// One change lists at most this many findings, or advisories.
const MAX_FINDINGS: usize = 10;

string_enum! {
    /// What happened. More kinds may be added, so ignore those that you do not know.
    ///
    /// - `published`, `imported`, `mirrored`, `edited`, `status`: a version was written.
    /// - `observed`: an endpoint or a package, or its tools, were observed for the first time.
    /// - `changed`: the tools, prompts, skills, instructions, sign-in or protocol differ from before.
    /// - `outcome`: the settled outcome changed.
    /// - `finding_appeared`, `finding_cleared`: an endpoint or a package has new findings, or no
    ///   longer has some.
    /// - `advisory_appeared`, `advisory_cleared`: advisories have begun to apply to a package of the
    ///   server, or no longer do. `version` is the newest that they concern.
    /// - `refreshed`: something else is new, such as a card or a README.
    /// - `namespace_proved`, `namespace_new_key`, `namespace_lapsed`, `namespace_transferred`: the
    ///   proof or the owner of a namespace changed.
    /// - `collection_applied`, `collection_removed`: a collection was written or removed.
    /// - `approved`, `held`: a collection approved the server, or holds it for review.
    /// - `requested`: somebody asks a collection for the server. It says neither who nor why.
    /// - `rejected`, `removed`: an approver refused a request or a held version, or took the server
    ///   out of a collection.
    /// - `entered`, `left`: a collection began to serve some version of the server, or serves none
    ///   any more.
    /// - `taken_down`, `blocked`, `restored`, `erased`, `successor`: an administrator moderated.
    /// - `redacted`: the text of this change was erased or pruned. With an empty `name`, it is about
    ///   a server that only one collection shows.
    ChangeKind {
        Published = "published",
        Imported = "imported",
        Edited = "edited",
        Status = "status",
        Observed = "observed",
        Changed = "changed",
        Outcome = "outcome",
        FindingAppeared = "finding_appeared",
        FindingCleared = "finding_cleared",
        Refreshed = "refreshed",
        NamespaceProved = "namespace_proved",
        NamespaceNewKey = "namespace_new_key",
        NamespaceLapsed = "namespace_lapsed",
        NamespaceTransferred = "namespace_transferred",
        Mirrored = "mirrored",
        CollectionApplied = "collection_applied",
        CollectionRemoved = "collection_removed",
        Approved = "approved",
        Held = "held",
        Requested = "requested",
        Rejected = "rejected",
        Removed = "removed",
        Entered = "entered",
        Left = "left",
        TakenDown = "taken_down",
        Blocked = "blocked",
        Restored = "restored",
        Erased = "erased",
        Successor = "successor",
        Redacted = "redacted",
        AdvisoryAppeared = "advisory_appeared",
        AdvisoryCleared = "advisory_cleared",
    }
}

/// One entry of the change log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    /// Its place in the log. The numbers have no gaps, and follow the order of the changes.
    pub seq: i64,
    /// When it happened.
    pub at: Timestamp,
    pub kind: ChangeKind,
    /// The server's name. For the `namespace_` kinds it is a namespace, and for the `collection_`
    /// kinds a slug. For moderation it is the target, which can be a namespace.
    pub name: String,
    /// The version that it concerns.
    // Not a `Version`: a block can name any text as its version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// For `changed`: whether the server changed without publishing a new version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silent: Option<bool>,
    #[serde(flatten)]
    pub detail: Detail,
}

/// The members of a change that depend on its kind.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Detail {
    /// Who did it, as `method:subject`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    /// For a decision or a collection's file: the actor's name, or their token's label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor_name: Option<String>,
    /// For a decision or a collection's file: why, in the actor's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The id of the request that was made or decided.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// The version's new status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// The reason or other details, for a person to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The proof record of the key that proved a namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// What was observed: a URL, or a package as `registryType:identifier@version`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// The fingerprint of the tools after the change.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub fingerprint: Option<Digest>,
    /// The slug of the collection that it concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub collection: Option<Slug>,
    /// The digest of the facts that were approved, or that await approval.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub digest: Option<Digest>,
    /// The server that replaces this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub successor: Option<ServerName>,
    /// How the server differs from what was observed or approved before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// How many more differences there are than `differences` shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<usize>,
    /// The findings that appeared or cleared, those about safety first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// How many more findings there are than `findings` shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted_findings: Option<usize>,
    /// The advisories that appeared or cleared, the gravest first. `message` counts all of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub advisories: Vec<Advisory>,
}

impl Change {
    /// The change as the whole registry's log has it. Of an unlisted server, only its place is left.
    pub fn concealed_if_unlisted(self) -> Self {
        if !is_unlisted(&self.name) {
            return self;
        }
        Self {
            seq: self.seq,
            at: self.at,
            kind: ChangeKind::Redacted,
            name: String::new(),
            version: None,
            silent: None,
            detail: Detail::default(),
        }
    }
}

impl Detail {
    /// Says only who made the change.
    pub fn by(actor: String) -> Self {
        Self {
            actor: Some(actor),
            ..Self::default()
        }
    }

    /// Keeps the gravest findings, and counts the others. The message names the rules of all.
    pub fn with_findings(mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| {
            let rule = finding.rule();
            let is_safety = rule.is_some_and(Rule::is_safety);
            (!is_safety, finding.severity == Severity::Info, rule)
        });
        let rules = findings.iter().filter_map(Finding::rule);
        let mut sentences: Vec<_> = rules.map(|rule| format!("{}.", rule.summary())).collect();
        sentences.dedup();

        let omitted = findings.len().saturating_sub(MAX_FINDINGS);
        findings.truncate(MAX_FINDINGS);
        Self {
            message: Some(sentences.join(" ")),
            findings: findings.into_iter().map(Finding::shortened).collect(),
            omitted_findings: (omitted > 0).then_some(omitted),
            ..Self::default()
        }
    }

    /// Keeps the gravest advisories. The message quotes the first, and counts the others.
    pub fn with_advisories(mut advisories: Vec<Advisory>) -> Self {
        advisories.sort_by_key(|advisory| Reverse(advisory.severity));
        let message = advisories.first().map(|gravest| match advisories.len() {
            1 => gravest.to_string(),
            all => format!("{all} advisories. The gravest is {gravest}"),
        });

        advisories.truncate(MAX_FINDINGS);
        Self {
            message,
            advisories,
            ..Self::default()
        }
    }

    /// Keeps each difference that still fits, and counts the others as omitted. If not all fit, the
    /// gravest are taken first.
    pub fn with_differences(mut differences: Vec<Difference>) -> Self {
        if json::to_string(&differences).len() > MAX_DIFFERENCES_BYTES {
            sort_gravest_first(&mut differences);
        }

        let mut detail = Self::default();
        let mut free_bytes = MAX_DIFFERENCES_BYTES;

        for difference in differences {
            let size = json::to_string(&difference).len();
            if size <= free_bytes {
                free_bytes -= size;
                detail.differences.push(difference);
            } else {
                *detail.omitted.get_or_insert(0) += 1;
            }
        }

        detail
    }
}
