//! Tools, prompts, skills and instructions, as a collection knows them: by digest.

use mcpdex_model::{Digest, diff::skills_digest, json, observation::fingerprint};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The things that a server tells a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    /// With the instructions that came with them.
    Tools,
    Prompts,
    /// They are compared alone only for a source that has them without the tools, such as the crawl
    /// of a server that wants sign-in for listing.
    Instructions,
    Skills,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ListState {
    Unknown,
    Known(ListRef),
    /// A change to the list could go unnoticed. What we last saw of it is compared all the same.
    Hidden {
        reason: HiddenBecause,
        last_seen: Option<ListRef>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HiddenBecause {
    OptedOut,
    CutShort,
    NotListedForAWeek,
    /// The server lists its tools, but fails when it is asked for its prompts.
    PromptsFail,
    /// The same, for its skills.
    SkillsFail,
}

/// Stands for a list, whose text is in the database.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListRef {
    pub kind: ItemKind,
    /// The key of its text.
    pub stored_as: Digest,
    /// The public fingerprint, from which the digest of a review is made.
    pub fingerprint: Digest,
    /// Equal for two lists exactly when a comparison would find no difference.
    pub comparison_digest: Digest,
    pub length: usize,
    /// What is missing from it may still be there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cut_short: bool,
}

impl ItemKind {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Prompts, Self::Instructions, Self::Skills];
}

impl ListState {
    /// The list, if a change to it would be noticed.
    pub fn known(&self) -> Option<&ListRef> {
        match self {
            Self::Known(list) => Some(list),
            Self::Unknown | Self::Hidden { .. } => None,
        }
    }

    /// The list, even if it is old or cut short.
    pub fn last_seen(&self) -> Option<&ListRef> {
        match self {
            Self::Unknown => None,
            Self::Known(list) => Some(list),
            Self::Hidden { last_seen, .. } => last_seen.as_ref(),
        }
    }

    pub fn hidden_because(&self) -> Option<HiddenBecause> {
        match self {
            Self::Hidden { reason, .. } => Some(*reason),
            Self::Unknown | Self::Known(_) => None,
        }
    }
}

impl ListRef {
    /// The prompts are stored apart from the instructions, which only their fingerprint covers.
    pub fn of_prompts(instructions: Option<&str>, prompts: &[Value]) -> Self {
        let comparison_digest = fingerprint(None, prompts);
        let key = json::to_string(&("prompts", &comparison_digest));
        Self {
            kind: ItemKind::Prompts,
            stored_as: Digest::of(key.as_bytes()),
            fingerprint: fingerprint(instructions, prompts),
            comparison_digest,
            length: prompts.len(),
            is_cut_short: false,
        }
    }

    pub fn of_skills(skills: &[Value]) -> Self {
        let digest = skills_digest(skills);
        let key = json::to_string(&("skills", &digest));
        Self {
            kind: ItemKind::Skills,
            stored_as: Digest::of(key.as_bytes()),
            fingerprint: digest.clone(),
            comparison_digest: digest,
            length: skills.len(),
            is_cut_short: false,
        }
    }

    /// `None` if there are none.
    pub fn of_instructions(instructions: Option<&str>) -> Option<Self> {
        let text = instructions.filter(|text| !text.is_empty())?;
        let digest = Digest::of(json::to_string(&("instructions", text)).as_bytes());
        Some(Self {
            kind: ItemKind::Instructions,
            stored_as: digest.clone(),
            fingerprint: digest.clone(),
            comparison_digest: digest,
            length: 1,
            is_cut_short: false,
        })
    }

    pub fn says_the_same_as(&self, other: &Self) -> bool {
        self.comparison_digest == other.comparison_digest
    }
}
