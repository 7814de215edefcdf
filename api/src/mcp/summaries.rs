//! What the tools say about a server. It is short, because a model pays for every word.

use std::collections::BTreeSet;

use mcpdex_catalog::{ObservationText, StoredVersion};
use mcpdex_model::{
    Outcome, Server, ServerName, Source, Status, Timestamp,
    advisory::{Advisory, AdvisoryCounts, PackageAdvisories},
    observation::{AuthKind, Era},
    server::Package,
    text::one_line,
    trust::Trust,
};
use mcpdex_search::{Condition, Hit, Meaning};
use mcpdex_service::{Answer, Problem};
use serde::Serialize;

use super::{
    skill_summaries::{self, SkillSummary},
    tool_summaries::{self, MAX_TOOL_NAME_CHARS, ToolSummary},
};

/// Of remotes, and of packages.
const MAX_SUBJECTS: usize = 16;
/// Of one package.
const MAX_ADVISORIES: usize = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundServers {
    pub total: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meaning: Option<Meaning>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub did_you_mean: Option<String>,
    pub servers: Vec<FoundServer>,
    /// Only a collection has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub how_to_request: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FoundServer {
    name: ServerName,
    description: String,
    matched_tools: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    matched_skills: Vec<String>,
    verified: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    safety_warning: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    sign_in: Option<AuthKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    answers: Option<bool>,
    deprecated: bool,
    installable: bool,
    #[serde(skip_serializing_if = "AdvisoryCounts::is_empty")]
    advisories: AdvisoryCounts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    copies: Vec<ServerName>,
}

impl FoundServer {
    pub fn new(hit: &Hit, version: &StoredVersion) -> Self {
        let observed = version.observed();
        let observed = observed.as_ref();
        let outcome = observed.map(|observed| observed.outcome);
        let tools = hit.matched_tools.iter();
        Self {
            description: one_line(&hit.description, 200),
            matched_tools: tools
                .map(|tool| one_line(tool, MAX_TOOL_NAME_CHARS))
                .collect(),
            matched_skills: hit
                .matched_skills
                .iter()
                .map(|skill| one_line(skill, MAX_TOOL_NAME_CHARS))
                .collect(),
            name: hit.name.clone(),
            verified: version.trust().is_ok_and(|trust| trust.is_verified()),
            outcome,
            safety_warning: observed.is_some_and(|observed| observed.safety_warning),
            sign_in: observed.and_then(|observed| observed.auth),
            answers: observed.and_then(Condition::answers),
            deprecated: version.official.status == Status::Deprecated,
            installable: hit.condition.installable && !version.advisories.has_malware(),
            advisories: version.advisories.clone(),
            copies: hit.copies.clone(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ServerSummary {
    name: String,
    version: String,
    title: String,
    description: String,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecation: Option<Deprecation>,
    namespace_verified: bool,
    remotes: Vec<String>,
    packages: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    advisories: Vec<AdvisorySummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observed: Option<ObservationSummary>,
    page: String,
}

impl ServerSummary {
    pub fn new(
        version: &StoredVersion,
        server: &Server,
        advisories: &[PackageAdvisories],
        observed: Option<ObservationSummary>,
        listed_successor: Option<ServerName>,
        page: String,
    ) -> Answer<Self> {
        let trust = version.trust()?;
        let remotes = server.remotes.iter().take(MAX_SUBJECTS);
        let packages = server.packages.iter().take(MAX_SUBJECTS);
        Ok(Self {
            name: server.name.clone(),
            version: one_line(&server.version, 255),
            title: one_line(server.display_title(), 100),
            description: one_line(&server.description, 300),
            status: version.official.status,
            deprecation: Deprecation::of(version, &trust, listed_successor),
            namespace_verified: trust.is_verified(),
            remotes: remotes.map(|remote| one_line(&remote.url, 300)).collect(),
            packages: packages.map(package_label).collect(),
            advisories: advisories.iter().map(AdvisorySummary::new).collect(),
            observed,
            page,
        })
    }
}

/// What is known against one package.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AdvisorySummary {
    package: String,
    /// Without this, no advisories are loaded for its type, and the list says nothing.
    checked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    as_of: Option<Timestamp>,
    total: usize,
    gravest: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    not_checked: Vec<String>,
}

impl AdvisorySummary {
    fn new(found: &PackageAdvisories) -> Self {
        let gravest = found.advisories.iter().take(MAX_ADVISORIES);
        Self {
            package: one_line(&found.package.to_string(), 200),
            checked: found.advisories_as_of.is_some(),
            as_of: found.advisories_as_of,
            total: found.advisories.len(),
            not_checked: found.not_checked.clone(),
            gravest: gravest.map(Advisory::to_string).collect(),
        }
    }
}

#[derive(Serialize)]
struct Deprecation {
    since: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    successor: Option<ServerName>,
}

impl Deprecation {
    fn of(
        version: &StoredVersion,
        trust: &Trust,
        listed_successor: Option<ServerName>,
    ) -> Option<Self> {
        let official = &version.official;
        let message = official.status_message.as_ref();
        let is_deprecated = official.status == Status::Deprecated || trust.successor.is_some();
        is_deprecated.then(|| Self {
            since: official.status_changed_at,
            message: message.map(|message| one_line(message, 300)),
            successor: listed_successor,
        })
    }
}

fn package_label(package: &Package) -> String {
    let label = format!("{}:{}", package.registry_type, package.identifier);
    one_line(&label, 200)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObservationSummary {
    source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    checked_at: Option<Timestamp>,
    outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    era: Option<Era>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sign_in: Option<AuthKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Vec<ToolSummary>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skill_count: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skills: Vec<SkillSummary>,
    /// The ids of their rules.
    findings: BTreeSet<String>,
}

impl ObservationSummary {
    /// With `tool`, it has that one tool at length.
    pub fn new(
        text: &ObservationText,
        settled_outcome: Outcome,
        tool: Option<&str>,
    ) -> Answer<Self> {
        let observation = text.outline()?;
        let findings = &observation.findings;
        let tools = text.tools()?;
        let summaries = tools
            .as_ref()
            .map(|tools| tool_summaries::summarise(tools, findings, tool));
        if tool.is_some() && summaries.as_ref().is_some_and(Vec::is_empty) {
            let detail = "It lists no tool of that name; leave `tool` out to see its tools";
            return Err(Problem::new(404, detail));
        }

        let skills = text.skills()?;
        Ok(Self {
            source: observation.source,
            checked_at: observation.checked_at,
            outcome: settled_outcome,
            era: observation.era,
            sign_in: observation.auth.as_ref().map(|auth| auth.kind),
            tool_count: tools.as_ref().map(Vec::len),
            tools: summaries,
            skill_count: (!skills.is_empty()).then_some(skills.len()),
            skills: skill_summaries::summarise(&skills),
            findings: findings.iter().map(|finding| finding.id.clone()).collect(),
        })
    }
}
