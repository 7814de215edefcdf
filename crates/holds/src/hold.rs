//! Why a server is held. A hold is stored as JSON, so its members and causes may only be added to.

use std::fmt;

use mcpdex_model::{
    Digest, Source, Timestamp,
    audit::{Actor, Reason},
    diff::Difference,
    json,
};
use serde::{Deserialize, Serialize};

use crate::{HiddenBecause, ListRef};

/// Keeps a version out of a collection until somebody approves it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub at: Timestamp,
    #[serde(flatten)]
    pub departure: Departure,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejection: Option<Rejection>,
}

/// An approver has read a hold, and leaves it in place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Rejection {
    pub at: Timestamp,
    pub by: Actor,
    pub reason: Reason,
    /// The digest of the facts that were rejected.
    #[schema(value_type = String)]
    pub digest: Digest,
}

/// How the facts differ from an approval.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Departure {
    pub causes: Vec<HoldCause>,
    /// The differences outside the lists of tools and prompts.
    pub differences: Vec<Difference>,
    /// The lists that differ. `catalog` compares their text later, outside the write lock.
    #[serde(default)]
    pub list_changes: Vec<ListChange>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListChange {
    /// `None` if no list was approved, so that every item is new.
    pub before: Option<ListRef>,
    pub after: ListRef,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldCause {
    NeverApproved,
    EarlierVersionHeld,
    PackagesChanged,
    RemotesChanged,
    ProofLapsed,
    NewOwner(String),
    /// Its tools, prompts, skills, instructions or sign-in.
    OfferChanged {
        subject: String,
        source: Source,
    },
    RedirectChanged {
        url: String,
    },
    Hidden(HiddenBecause),
    /// An administrator erased what was approved, so nothing is left to compare with.
    Erased,
    /// A cause as format 1 stored it: in words.
    #[serde(untagged)]
    InWords(String),
}

impl Hold {
    pub fn because(cause: HoldCause, at: Timestamp) -> Self {
        let mut departure = Departure::default();
        departure.add_cause(cause);
        Self::new(departure, at)
    }

    pub fn new(departure: Departure, at: Timestamp) -> Self {
        Self {
            at,
            departure,
            rejection: None,
        }
    }

    /// A rejection counts only while the facts are those that were rejected.
    pub fn rejection_of(&self, digest: &Digest) -> Option<&Rejection> {
        self.rejection
            .as_ref()
            .filter(|rejection| rejection.digest == *digest)
    }
}

impl Rejection {
    /// The digest that overrules it. So whoever read the hold before the rejection cannot approve.
    pub fn digest_to_overrule(&self) -> Digest {
        Digest::of(json::to_string(&("rejected", &self.digest, self.at)).as_bytes())
    }
}

impl Departure {
    pub(crate) fn add_cause(&mut self, cause: HoldCause) {
        if !self.causes.contains(&cause) {
            self.causes.push(cause);
        }
    }

    /// Several remotes often have the same list, and their change is shown once.
    pub(crate) fn add_list_change(&mut self, change: ListChange) {
        let key = change.key();
        if !self.list_changes.iter().any(|other| other.key() == key) {
            self.list_changes.push(change);
        }
    }

    pub fn causes_in_words(&self) -> Vec<String> {
        self.causes.iter().map(HoldCause::to_string).collect()
    }
}

impl ListChange {
    /// The same for any two changes that have the same differences.
    pub fn key(&self) -> Digest {
        let before = self.before.as_ref().map(|list| &list.comparison_digest);
        let after = &self.after;
        let identity = (
            before,
            &after.comparison_digest,
            after.kind,
            after.is_cut_short,
        );
        Digest::of(json::to_string(&identity).as_bytes())
    }
}

impl fmt::Display for HoldCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeverApproved => f.write_str("it has never been approved"),
            Self::EarlierVersionHeld => f.write_str("the version before it is held"),
            Self::PackagesChanged => f.write_str("its packages changed"),
            Self::RemotesChanged => f.write_str("its remotes changed"),
            Self::ProofLapsed => f.write_str("the proof of its namespace lapsed"),
            Self::NewOwner(owner) => {
                write!(
                    f,
                    "its namespace was proved with a new key or account: {owner}"
                )
            }
            Self::OfferChanged { subject, source } => {
                write!(f, "what {subject} offers changed (source: {source})")
            }
            Self::RedirectChanged { url } => write!(f, "{url} now leads to another origin"),
            Self::Hidden(reason) => reason.fmt(f),
            Self::Erased => f.write_str("some of its text was erased"),
            Self::InWords(words) => f.write_str(words),
        }
    }
}

impl fmt::Display for HiddenBecause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::OptedOut => "it has opted out of crawling",
            Self::CutShort => "a list was cut short",
            Self::NotListedForAWeek => "its tools have not been listed for a week",
            Self::PromptsFail => "it no longer lists its prompts",
            Self::SkillsFail => "it no longer lists its skills",
        })
    }
}
