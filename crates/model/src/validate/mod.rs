//! The one validator of server.json, used by publish, edit, `/validate` and the publisher's CLI.

mod rules;
mod shape;

use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use shape::{Member, SERVER, Shape, check_shape};

use crate::string_enum;

string_enum!(Severity { Error = "error", Warning = "warning", Info = "info" });
string_enum!(IssueKind { Json = "json", Schema = "schema", Semantic = "semantic", Linter = "linter" });

/// A report stops growing here, so that a hostile document cannot make a huge one.
pub const MAX_ISSUES: usize = 200;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Issue {
    #[serde(rename = "type")]
    pub kind: IssueKind,
    /// Such as `packages[0].transport.url`.
    pub path: String,
    pub message: String,
    pub severity: Severity,
    /// The id of the rule.
    pub reference: String,
}

impl Issue {
    /// The document has the wrong form here, as opposed to breaking a rule about its meaning.
    pub fn is_shape(&self) -> bool {
        self.reference.starts_with("shape-")
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Policy {
    /// Remotes may be plain HTTP or local: the registry serves a private network.
    pub allow_local_remotes: bool,
}

#[derive(Debug)]
pub struct Report {
    /// The document as it is stored: known members in their usual order, without empty optional ones.
    pub document: Value,
    pub issues: Vec<Issue>,
}

impl Report {
    pub fn errors(&self) -> impl Iterator<Item = &Issue> {
        self.issues
            .iter()
            .filter(|issue| issue.severity == Severity::Error)
    }

    pub fn is_valid(&self) -> bool {
        self.errors().next().is_none()
    }
}

pub fn validate(document: &Value, policy: Policy) -> Report {
    let mut report = check_shape(document, &SERVER);
    if document.is_object() {
        // A rule has nothing to add about a value that already has the wrong form.
        let misshapen: Vec<_> = report
            .issues
            .iter()
            .map(|issue| issue.path.replace("$schema", "schema"))
            .collect();
        let is_new = |issue: &Issue| !misshapen.iter().any(|path| is_within(&issue.path, path));
        report.issues.extend(
            rules::check(&report.document, policy)
                .into_iter()
                .filter(is_new),
        );
    }
    report
}

fn is_within(path: &str, parent: &str) -> bool {
    path.strip_prefix(parent)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

#[cfg(test)]
mod tests;
