//! The short form of an observation: the `dev.mcpdex/observed` block of an entry.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{AuthKind, Era, Observation, Outcome, Source};
use crate::{
    Digest, Timestamp,
    diff::skills_digest,
    findings::{Finding, Rule},
};

/// A summary of what was observed of a version. It stays the same from one crawl to the next, unless
/// the server changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Observed {
    /// The settled outcome, which a single failure does not change.
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub era: Option<Era>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<AuthKind>,
    /// How many tools the server has. Absent if they are not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_count: Option<usize>,
    /// The digest of the tools and the instructions, as in the observation.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub fingerprint: Option<Digest>,
    /// How many skills the server lists. Absent if it lists none, or they are not known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill_count: Option<usize>,
    /// A digest that moves when those skills change.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub skills_digest: Option<Digest>,
    /// When what is observed last changed.
    pub changed_at: Timestamp,
    /// Whether there is a finding about safety. Absent if there is none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub safety_warning: bool,
    /// What was observed: a URL, or a package as `registryType:identifier@version`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub source: Source,
}

impl Observation {
    /// `outcome` is the settled one, which a single failure does not change.
    pub fn summary(&self, outcome: Outcome, changed_at: Timestamp) -> Observed {
        let skills = self.skills.as_ref().filter(|skills| !skills.is_empty());
        Observed {
            outcome,
            era: self.era,
            auth: self.auth.as_ref().map(|auth| auth.kind),
            tool_count: self.tools.as_ref().map(Vec::len),
            fingerprint: self.fingerprint.clone(),
            skill_count: skills.map(Vec::len),
            skills_digest: skills.map(|skills| skills_digest(skills)),
            changed_at,
            safety_warning: self.has_safety_finding(),
            subject: self.subject_label(),
            source: self.source,
        }
    }

    fn has_safety_finding(&self) -> bool {
        self.findings
            .iter()
            .filter_map(Finding::rule)
            .any(Rule::is_safety)
    }
}
