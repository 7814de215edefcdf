//! What was seen of a server, as opposed to what its entry declares.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;
use utoipa::ToSchema;

use crate::{
    Digest, SubjectKey, Timestamp, Version,
    findings::{self, Finding},
    json::{self, Lenient},
    string_enum, wire,
};

string_enum!(Outcome {
    Ok = "ok",
    AuthRequired = "auth_required",
    PaymentRequired = "payment_required",
    RateLimited = "rate_limited",
    Blocked = "blocked",
    NotMcp = "not_mcp",
    ProtocolError = "protocol_error",
    Unreachable = "unreachable",
    Refused = "refused",
    NeedsInput = "needs_input",
});
string_enum!(
    /// Whose word an observation is, from the most trusted to the least.
    Source { Crawl = "crawl", Sandbox = "sandbox", Operator = "operator", Publisher = "publisher", Import = "import" }
);
string_enum!(Era { Legacy = "legacy", Modern = "modern", Dual = "dual" });
string_enum!(AuthKind { None = "none", OAuth = "oauth", ApiKey = "api_key" });
string_enum!(TransportKind { StreamableHttp = "streamable-http", Sse = "sse", Stdio = "stdio" });
string_enum!(ListKind { Tools = "tools", Prompts = "prompts", Resources = "resources", ResourceTemplates = "resourceTemplates" });

impl Outcome {
    /// An MCP server answered, whether or not it let us in.
    pub fn is_alive(self) -> bool {
        matches!(self, Self::Ok | Self::AuthRequired | Self::PaymentRequired)
    }

    /// The outcomes that count against a server. The others say nothing of its health.
    pub fn is_down(self) -> bool {
        matches!(self, Self::NotMcp | Self::ProtocolError | Self::Unreachable)
    }
}

impl Source {
    /// We saw it ourselves, as opposed to being told.
    pub fn is_first_hand(self) -> bool {
        matches!(self, Self::Crawl | Self::Sandbox)
    }

    fn import() -> Self {
        Self::Import
    }
}

impl ListKind {
    /// The member that tells one item of the list from another.
    pub fn id_member(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::ResourceTemplates => "uriTemplate",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackageRef {
    pub registry_type: String,
    pub identifier: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl PackageRef {
    /// Whatever their versions.
    pub fn is_same_package_as(&self, other: &Self) -> bool {
        self.registry_type == other.registry_type && self.identifier == other.identifier
    }
}

/// `registryType:identifier@version`.
impl std::fmt::Display for PackageRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.registry_type, self.identifier)?;
        match &self.version {
            Some(version) => write!(f, "@{version}"),
            None => Ok(()),
        }
    }
}

/// What an observation is of.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    Url(String),
    Package(PackageRef),
    /// This version of an entry, as a whole.
    Entry(Version),
}

impl Subject {
    pub fn key(&self) -> SubjectKey {
        let identity = match self {
            Self::Url(url) => json!(["url", url]),
            Self::Package(package) => json!([
                "package",
                package.registry_type,
                package.identifier,
                package.version
            ]),
            Self::Entry(version) => json!(["entry", version]),
        };
        SubjectKey::of(&identity.to_string())
    }
}

/// What could not be learnt is absent: unknown tools are not zero tools.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Observation {
    pub outcome: Outcome,
    /// One sentence for a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(default = "Source::import")]
    pub source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<PackageRef>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub final_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checked_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools_checked_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport: Option<TransportKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub era: Option<Era>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol_version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<wire::ServerInfo>)]
    pub server_info: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<std::collections::BTreeMap<String, Value>>)]
    pub capabilities: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<wire::Tool>>)]
    pub tools: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<wire::Prompt>>)]
    pub prompts: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<wire::Resource>>)]
    pub resources: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<wire::ResourceTemplate>>)]
    pub resource_templates: Option<Vec<Value>>,
    /// The lists that a limit cut short.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub truncated: Vec<ListKind>,
    /// `prompts`, if the server lists its tools but no longer its prompts. Those shown are from an
    /// earlier observation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_lists: Vec<ListKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<Auth>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub card: Option<Card>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Auth {
    pub kind: AuthKind,
    /// Whether listing needs it.
    #[serde(default)]
    pub required: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_metadata_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    #[serde(default)]
    pub scopes: Vec<String>,
    #[serde(default)]
    pub challenge_scopes: Vec<String>,
    /// `cimd` and `dcr`; with neither, clients are registered by hand.
    #[serde(default)]
    pub registration: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pkce_methods: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grant_types: Vec<String>,
}

impl Auth {
    pub fn new(kind: AuthKind, required: bool) -> Self {
        Self {
            kind,
            required,
            resource_metadata_url: None,
            resource: None,
            issuer: None,
            scopes: Vec::new(),
            challenge_scopes: Vec::new(),
            registration: Vec::new(),
            pkce_methods: Vec::new(),
            grant_types: Vec::new(),
        }
    }
}

/// A server card: the server's claims about itself, never mixed with what was observed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Card {
    pub url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
    /// The card as it was served.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub document: Value,
}

/// The `dev.mcpdex/observed` block: nothing in it moves with every crawl.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Observed {
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub era: Option<Era>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<AuthKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    pub changed_at: Timestamp,
    /// A finding about safety stands.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub safety_warning: bool,
    /// The URL, or `registryType:identifier@version`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub source: Source,
}

impl Observation {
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
            truncated: Vec::new(),
            failed_lists: Vec::new(),
            fingerprint: None,
            auth: None,
            card: None,
            findings: Vec::new(),
        }
    }

    pub fn subject(&self) -> Option<Subject> {
        self.url
            .clone()
            .map(Subject::Url)
            .or_else(|| self.package.clone().map(Subject::Package))
    }

    pub fn subject_label(&self) -> Option<String> {
        let package = self.package.as_ref().map(PackageRef::to_string);
        self.url.clone().or(package)
    }

    /// The origin that the endpoint redirects to, unless that is its own.
    pub fn redirect_origin(&self) -> Option<String> {
        let origin_of = |url: &str| Some(Url::parse(url).ok()?.origin().ascii_serialization());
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
        }
    }

    pub fn list_mut(&mut self, kind: ListKind) -> &mut Option<Vec<Value>> {
        match kind {
            ListKind::Tools => &mut self.tools,
            ListKind::Prompts => &mut self.prompts,
            ListKind::Resources => &mut self.resources,
            ListKind::ResourceTemplates => &mut self.resource_templates,
        }
    }

    /// The list, unless it is unknown or cut short.
    pub fn whole_list(&self, kind: ListKind) -> Option<&Vec<Value>> {
        self.list(kind).filter(|_| !self.truncated.contains(&kind))
    }

    pub fn extensions(&self) -> Vec<&str> {
        let extensions = self
            .capabilities
            .as_ref()
            .and_then(|capabilities| capabilities["extensions"].as_object());
        let mut keys: Vec<_> = extensions
            .into_iter()
            .flatten()
            .map(|(key, _)| key.as_str())
            .collect();
        keys.sort_unstable();
        keys
    }

    /// Works out the fingerprint and the findings that follow from the content, whatever was claimed.
    pub fn conclude(&mut self) {
        self.fingerprint = self
            .whole_list(ListKind::Tools)
            .map(|tools| fingerprint(self.instructions.as_deref(), tools).into());
        self.findings
            .retain(|finding| !findings::follows_from_content(&finding.id));
        self.findings.extend(findings::inspect(self));
        self.findings.sort();
        self.findings.dedup();
    }

    /// Fills what this observation could not learn from an earlier one: a failure erases no knowledge.
    /// Returns whether it has to be concluded again.
    pub fn inherit(&mut self, earlier: &Self) -> bool {
        fn keep<T: Clone>(now: &mut Option<T>, before: &Option<T>) {
            if now.is_none() {
                now.clone_from(before);
            }
        }
        self.note_failed_prompts(earlier);
        let (own_protocol, mut took_a_list) = ((self.era, self.transport), false);
        for &kind in ListKind::ALL {
            let adds_nothing = self.list(kind).is_none()
                || (self.truncated.contains(&kind) && self.outcome != Outcome::Ok);
            if adds_nothing && let Some(list) = earlier.list(kind) {
                took_a_list = true;
                *self.list_mut(kind) = Some(list.clone());
                self.truncated.retain(|cut| *cut != kind);
                self.truncated
                    .extend(earlier.truncated.iter().filter(|cut| **cut == kind));
                if kind == ListKind::Tools {
                    self.instructions.clone_from(&earlier.instructions);
                    self.tools_checked_at = earlier.tools_checked_at;
                }
            }
        }
        if !self.outcome.is_alive() {
            keep(&mut self.card, &earlier.card);
            self.findings.extend(earlier.findings.iter().cloned());
        }
        keep(&mut self.final_url, &earlier.final_url);
        keep(&mut self.transport, &earlier.transport);
        keep(&mut self.era, &earlier.era);
        keep(&mut self.protocol_version, &earlier.protocol_version);
        keep(&mut self.server_info, &earlier.server_info);
        keep(&mut self.capabilities, &earlier.capabilities);
        keep(&mut self.auth, &earlier.auth);
        took_a_list || !self.outcome.is_alive() || own_protocol != (self.era, self.transport)
    }

    /// Without this note, inherited prompts would pass for current ones for as long as the server
    /// refuses to list them.
    fn note_failed_prompts(&mut self, earlier: &Self) {
        let keeps_earlier_prompts = self.prompts.is_none() && earlier.prompts.is_some();
        if !self.source.is_first_hand() || !keeps_earlier_prompts {
            return;
        }

        // A rate limit can strike between the two lists, so it counts only the second time.
        let is_believed = self.outcome == Outcome::Ok || earlier.outcome == self.outcome;
        if self.tools.is_some() && is_believed {
            self.failed_lists = vec![ListKind::Prompts];
        } else {
            self.failed_lists.clone_from(&earlier.failed_lists);
        }
    }

    /// `outcome` is the settled one, which a single failure does not move.
    pub fn summary(&self, outcome: Outcome, changed_at: Timestamp) -> Observed {
        Observed {
            outcome,
            era: self.era,
            auth: self.auth.as_ref().map(|auth| auth.kind),
            tool_count: self.tools.as_ref().map(Vec::len),
            fingerprint: self.fingerprint.clone(),
            changed_at,
            safety_warning: self
                .findings
                .iter()
                .filter_map(Finding::rule)
                .any(findings::Rule::is_safety),
            subject: self.subject_label(),
            source: self.source,
        }
    }
}

pub fn without_meta(item: &Value) -> Cow<'_, Value> {
    let mut item = Cow::Borrowed(item);
    if item.get("_meta").is_some() {
        item.to_mut()
            .as_object_mut()
            .map(|members| members.shift_remove("_meta"));
    }
    item
}

/// Identifies what a server tells a model, whatever the order of its tools or keys.
pub fn fingerprint(instructions: Option<&str>, tools: &[Value]) -> Digest {
    let mut tools: Vec<_> = tools
        .iter()
        .map(|tool| (tool.text("name"), json::canonical(&without_meta(tool))))
        .collect();
    tools.sort();
    let tools: Vec<_> = tools.into_iter().map(|(_, form)| form).collect();
    let instructions = json::canonical(&instructions.unwrap_or_default());
    Digest::of(
        &[
            b"{\"instructions\":",
            instructions.as_slice(),
            b",\"tools\":[",
            &tools.join(&b','),
            b"]}",
        ]
        .concat(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_is_the_digest_of_the_canonical_form() {
        let tools = [
            json!({"name": "b", "_meta": {"x": 1}, "inputSchema": {"max": 1.0}}),
            json!({"name": "a"}),
        ];
        let canonical =
            r#"{"instructions":"","tools":[{"name":"a"},{"inputSchema":{"max":1},"name":"b"}]}"#;
        assert_eq!(fingerprint(None, &tools), Digest::of(canonical.as_bytes()));
    }

    #[test]
    fn order_never_moves_a_fingerprint_and_content_always_does() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..100 {
            let mut tools: Vec<_> = (0..5)
                .map(|_| json!({"name": rng.u8(..3).to_string(), "description": rng.char(..)}))
                .collect();
            let before = fingerprint(Some("i"), &tools);
            rng.shuffle(&mut tools);
            tools[0].sort_all_objects();
            assert_eq!(fingerprint(Some("i"), &tools), before);
            tools[1]["description"] = json!("other");
            assert_ne!(fingerprint(Some("i"), &tools), before);
        }
    }
}
