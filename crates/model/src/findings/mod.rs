//! Hints about a server, each with a stable id and its evidence. None of them is a verdict.

mod ledger;
mod protocol;
mod safety;

pub use ledger::{Ledger, Look, News};
pub use safety::is_suspect;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Observation, string_enum, text::clip, validate::Severity};

/// A server with thousands of like faults gets only this many findings of each rule.
pub const MAX_PER_RULE: usize = 25;

/// A finding quotes this much of a tool's name.
const MAX_TOOL_NAME_LENGTH: usize = 200;

/// The change log keeps this much of each text of a finding.
const MAX_LOGGED_TEXT_LENGTH: usize = 300;

string_enum! {
    /// The id of a finding.
    Rule {
        NoModernRevision = "no-modern-revision",
        DeprecatedTransport = "deprecated-transport",
        DeclaredTransportWrong = "declared-transport-wrong",
        BrokenSchema = "broken-schema",
        DuplicateName = "duplicate-name",
        IllegalName = "illegal-name",
        MalformedItem = "malformed-item",
        ListFailed = "list-failed",
        CursorLoop = "cursor-loop",
        InsecureRedirect = "insecure-redirect",
        PostRedirected = "post-redirected",
        InitializedRefused = "initialized-refused",
        ChallengeHeaderRenamed = "challenge-header-renamed",
        OauthResourceMismatch = "oauth-resource-mismatch",
        OauthIssuerMismatch = "oauth-issuer-mismatch",
        OauthMetadataMissing = "oauth-metadata-missing",
        OauthInsecureEndpoint = "oauth-insecure-endpoint",
        OauthNoPkce = "oauth-no-pkce",
        StdoutNoise = "stdout-noise",
        ReportDisagrees = "report-disagrees",
        UnpinnedSkill = "unpinned-skill",
        HiddenCharacters = "hidden-characters",
        ModelOrders = "model-orders",
        SecretFiles = "secret-files",
        Concealment = "concealment",
    }
}

impl Rule {
    /// Whether the rule is about text that may be an attack on the model or the user.
    pub fn is_safety(self) -> bool {
        matches!(
            self,
            Self::HiddenCharacters | Self::ModelOrders | Self::SecretFiles | Self::Concealment
        )
    }

    /// Whether the rule is about sign-in metadata, which a routine crawl does not fetch again.
    pub fn is_sign_in(self) -> bool {
        self.as_str().starts_with("oauth-")
    }

    /// Whether a server has at most one finding of this rule, so that a new one replaces the last.
    pub fn is_single(self) -> bool {
        matches!(self, Self::PostRedirected | Self::InitializedRefused)
    }

    /// What a finding of this rule means, in a few words that quote nothing of the server.
    pub fn summary(self) -> &'static str {
        match self {
            Self::NoModernRevision => "It speaks only older revisions of MCP",
            Self::DeprecatedTransport => "It uses a deprecated transport",
            Self::DeclaredTransportWrong => "Its entry declares the wrong transport",
            Self::BrokenSchema => "A tool's schema is broken",
            Self::DuplicateName => "Several tools have the same name",
            Self::IllegalName => "A tool has a name that is not allowed",
            Self::MalformedItem => "A list has malformed items",
            Self::ListFailed => "A list cannot be read",
            Self::CursorLoop => "A list never ends",
            Self::InsecureRedirect => "It redirects to plain http",
            Self::PostRedirected => "It redirects in a way that most clients cannot follow",
            Self::InitializedRefused => "It refuses the last step of the handshake",
            Self::ChallengeHeaderRenamed => "Its sign-in header has the wrong name",
            Self::OauthResourceMismatch => "Its sign-in metadata names another URL",
            Self::OauthIssuerMismatch => "Its sign-in metadata disagrees about the issuer",
            Self::OauthMetadataMissing => "Its sign-in metadata is missing",
            Self::OauthInsecureEndpoint => "Its sign-in does not use https",
            Self::OauthNoPkce => "Its sign-in lacks PKCE",
            Self::StdoutNoise => "It writes other text than messages to stdout",
            Self::ReportDisagrees => "A report differs from what the registry saw",
            Self::UnpinnedSkill => "A skill can change without notice",
            Self::HiddenCharacters => "Its text has invisible characters",
            Self::ModelOrders => "Its text gives the model orders",
            Self::SecretFiles => "Its text asks for a file of secrets",
            Self::Concealment => "Its text tells the model to hide something",
        }
    }

    /// A finding of this rule, with no tool and no evidence.
    pub fn finding(self, message: impl Into<String>) -> Finding {
        let severity = match self {
            Self::NoModernRevision => Severity::Info,
            _ => Severity::Warning,
        };

        Finding {
            id: self.as_str().to_owned(),
            severity,
            message: message.into(),
            tool: None,
            evidence: None,
        }
    }
}

/// Something that the registry noticed about a server. It is a hint, not a verdict.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// The stable id of the rule, such as `broken-schema`. More ids may be added.
    pub id: String,
    pub severity: Severity,
    /// What was noticed, for a person to read.
    pub message: String,
    /// The name of the tool that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// The server's own words, with invisible characters spelt out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
}

impl Finding {
    /// `None` for an id that we do not know, which a report or an import may bring.
    pub fn rule(&self) -> Option<Rule> {
        self.id.parse().ok()
    }

    /// A finding keeps only the start of a long name, so the two cannot simply be compared.
    pub fn is_about_tool(&self, name: &str) -> bool {
        self.tool.as_deref() == Some(&clip(name, MAX_TOOL_NAME_LENGTH))
    }

    /// A report or an import may claim a finding with texts of any length.
    pub fn shortened(self) -> Self {
        let shorten = |text: String| clip(&text, MAX_LOGGED_TEXT_LENGTH).into_owned();
        Self {
            message: shorten(self.message),
            tool: self.tool.map(shorten),
            evidence: self.evidence.map(shorten),
            ..self
        }
    }

    fn about_tool(mut self, name: &str) -> Self {
        self.tool = Some(clip(name, MAX_TOOL_NAME_LENGTH).into_owned());
        self
    }
}

/// Whether the registry works this finding out from the content of observations, and so discards a
/// claimed one. The other findings can be made only while talking to the server.
pub fn follows_from_content(id: &str) -> bool {
    let Ok(rule) = id.parse::<Rule>() else {
        return false;
    };

    rule.is_safety()
        || matches!(
            rule,
            Rule::NoModernRevision
                | Rule::DeprecatedTransport
                | Rule::BrokenSchema
                | Rule::DuplicateName
                | Rule::IllegalName
                | Rule::ReportDisagrees
                | Rule::UnpinnedSkill
        )
}

/// The findings that follow from an observation's content, sorted.
///
/// It reads the lists, the instructions, the era and the transport. If it comes to read more,
/// [`Observation::inherit`] must report changes to those members too.
pub fn inspect(observation: &Observation) -> Vec<Finding> {
    let mut findings = protocol::inspect(observation);
    findings.extend(safety::inspect(observation));
    findings.sort();
    findings.dedup();

    findings
        .chunk_by(|a, b| a.id == b.id)
        .flat_map(|of_one_rule| of_one_rule.iter().take(MAX_PER_RULE))
        .cloned()
        .collect()
}

#[cfg(test)]
mod tests;
