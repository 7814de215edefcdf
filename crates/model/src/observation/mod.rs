//! What a server was seen to offer, as opposed to what its entry declares.

mod auth;
pub mod excerpt;
mod fingerprint;
mod inherit;
mod kinds;
mod skill;
mod subject;
mod summary;

pub use auth::{Auth, AuthKind};
pub use fingerprint::{fingerprint, without_meta};
pub use kinds::{Era, ListKind, Outcome, Source, TransportKind};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
pub use skill::{SKILLS_EXTENSION, Skill};
pub use subject::{PackageRef, Subject};
pub use summary::Observed;
use url::Url;
use utoipa::ToSchema;

use crate::{
    Digest, Timestamp,
    findings::{self, Finding},
    wire,
};

/// What was learnt about one endpoint or package, by connecting to it or running it.
///
/// What could not be learnt is absent. So no `tools` means that they are unknown, and an empty list
/// means that the server has none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Observation {
    pub outcome: Outcome,
    /// One sentence about the outcome, for a person to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(default = "default_source")]
    pub source: Source,
    /// The endpoint that was observed. With neither `url` nor `package`, the observation is of the
    /// version as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The package that was observed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<PackageRef>,
    /// The URL that answered, after any redirects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub final_url: Option<String>,
    /// When the observation was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checked_at: Option<Timestamp>,
    /// When the tools were listed. After a failure the last good lists stay, and so does this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools_checked_at: Option<Timestamp>,
    /// How long the server took to answer, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport: Option<TransportKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub era: Option<Era>,
    /// The revision of MCP that was spoken, such as `2025-11-25`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol_version: Option<String>,
    /// What the server says its name and version are.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<wire::ServerInfo>)]
    pub server_info: Option<Value>,
    /// What the server tells a model about how to use it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// The capabilities that the server declares.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<std::collections::BTreeMap<String, Value>>)]
    pub capabilities: Option<Value>,
    /// The tools, as the server lists them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<wire::Tool>>)]
    pub tools: Option<Vec<Value>>,
    /// The prompts, as the server lists them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<wire::Prompt>>)]
    pub prompts: Option<Vec<Value>>,
    /// The resources, as the server lists them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<wire::Resource>>)]
    pub resources: Option<Vec<Value>>,
    /// The resource templates, as the server lists them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<wire::ResourceTemplate>>)]
    pub resource_templates: Option<Vec<Value>>,
    /// The skills, as the server lists them. Empty if it does not declare the skills extension.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<wire::Skill>>)]
    pub skills: Option<Vec<Value>>,
    /// The lists that a limit cut short.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub truncated: Vec<ListKind>,
    /// Holds `prompts` or `skills` if the server lists its tools but no longer those. The ones shown
    /// are then from an earlier observation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_lists: Vec<ListKind>,
    /// The digest of the tools and the instructions, as `sha256:…`. Absent if the tools are unknown
    /// or cut short. The registry works it out, and ignores one that is sent to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(default, deserialize_with = "digest_or_none")]
    #[schema(value_type = Option<String>)]
    pub fingerprint: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<Auth>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
    /// What the registry noticed about the server.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

/// A server card: a document in which a server describes itself. Its claims are not checked, and are
/// kept apart from what was observed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Card {
    /// Where the card was found.
    pub url: String,
    /// The name that the card gives the server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The ETag that the card was served with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
    /// The card, as it was served.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub document: Value,
}

impl Observation {
    /// An observation in which nothing is known yet.
    pub fn new(outcome: Outcome, source: Source) -> Self {
        Self {
            outcome,
            detail: None,
            source,
            url: None,
            package: None,
            final_url: None,
            checked_at: None,
            tools_checked_at: None,
            latency_ms: None,
            transport: None,
            era: None,
            protocol_version: None,
            server_info: None,
            instructions: None,
            capabilities: None,
            tools: None,
            prompts: None,
            resources: None,
            resource_templates: None,
            skills: None,
            truncated: Vec::new(),
            failed_lists: Vec::new(),
            fingerprint: None,
            auth: None,
            card: None,
            findings: Vec::new(),
        }
    }

    /// `None` for an observation of a version as a whole.
    pub fn subject(&self) -> Option<Subject> {
        match &self.url {
            Some(url) => Some(Subject::Url(url.clone())),
            None => self.package.clone().map(Subject::Package),
        }
    }

    /// The subject, for a person to read.
    pub fn subject_label(&self) -> Option<String> {
        match &self.url {
            Some(url) => Some(url.clone()),
            None => self.package.as_ref().map(PackageRef::to_string),
        }
    }

    /// The origin that the endpoint redirects to, unless that is its own.
    pub fn redirect_origin(&self) -> Option<String> {
        let declared = origin_of(self.url.as_ref()?)?;
        let reached = origin_of(self.final_url.as_ref()?)?;

        (reached != declared).then_some(reached)
    }

    pub fn list(&self, kind: ListKind) -> Option<&Vec<Value>> {
        match kind {
            ListKind::Tools => self.tools.as_ref(),
            ListKind::Prompts => self.prompts.as_ref(),
            ListKind::Resources => self.resources.as_ref(),
            ListKind::ResourceTemplates => self.resource_templates.as_ref(),
            ListKind::Skills => self.skills.as_ref(),
        }
    }

    pub fn list_mut(&mut self, kind: ListKind) -> &mut Option<Vec<Value>> {
        match kind {
            ListKind::Tools => &mut self.tools,
            ListKind::Prompts => &mut self.prompts,
            ListKind::Resources => &mut self.resources,
            ListKind::ResourceTemplates => &mut self.resource_templates,
            ListKind::Skills => &mut self.skills,
        }
    }

    /// The list, unless it is unknown or cut short.
    pub fn whole_list(&self, kind: ListKind) -> Option<&Vec<Value>> {
        if self.truncated.contains(&kind) {
            return None;
        }
        self.list(kind)
    }

    /// The ids of the protocol extensions that the server declares, sorted.
    pub fn extensions(&self) -> Vec<&str> {
        let Some(capabilities) = &self.capabilities else {
            return Vec::new();
        };
        let Some(extensions) = capabilities["extensions"].as_object() else {
            return Vec::new();
        };

        let mut ids: Vec<_> = extensions.keys().map(String::as_str).collect();
        ids.sort_unstable();
        ids
    }

    /// Works out the fingerprint, and the findings that follow from the content. They replace any
    /// that the observation came with.
    pub fn conclude(&mut self) {
        let tools = self.whole_list(ListKind::Tools);
        self.fingerprint = tools.map(|tools| fingerprint(self.instructions.as_deref(), tools));

        self.findings
            .retain(|finding| !findings::follows_from_content(&finding.id));
        self.findings.extend(findings::inspect(self));
        self.findings.sort();
        self.findings.dedup();
    }
}

fn origin_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    Some(url.origin().ascii_serialization())
}

/// An observation that does not say who made it is the least trusted.
fn default_source() -> Source {
    Source::Import
}

/// A report or an import may claim any text as its fingerprint. That is not an error, because
/// [`Observation::conclude`] replaces it.
fn digest_or_none<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Digest>, D::Error> {
    let claimed = Option::<String>::deserialize(deserializer)?;
    Ok(claimed.and_then(|text| Digest::try_from(text).ok()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_claimed_fingerprint_is_accepted_and_then_replaced() {
        for claimed in [
            json!(null),
            json!(""),
            json!("mine"),
            json!(Digest::of(b"other")),
        ] {
            let report = json!({"outcome": "ok", "tools": [], "fingerprint": claimed});
            let mut observation: Observation = serde_json::from_value(report).unwrap();
            observation.conclude();

            assert_eq!(observation.fingerprint, Some(fingerprint(None, &[])));
        }
    }

    #[test]
    fn a_stored_observation_keeps_its_fingerprint() {
        let mut observation = Observation::new(Outcome::Ok, Source::Crawl);
        observation.fingerprint = Some(Digest::of(b"tools"));

        let stored = crate::json::to_string(&observation);
        let read: Observation = serde_json::from_str(&stored).unwrap();
        assert_eq!(read, observation);
    }
}
