//! Hints about a server, each with a stable id and its evidence. None of them is a verdict.

mod protocol;
mod safety;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Observation, string_enum, text::clip, validate::Severity};

/// A server with thousands of like faults gets only this many findings of each rule.
pub const MAX_PER_RULE: usize = 25;

/// A finding quotes this much of a tool's name.
const MAX_TOOL_NAME_LENGTH: usize = 200;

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
