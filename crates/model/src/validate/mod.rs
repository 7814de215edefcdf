//! The one validator of server.json, used by publish, edit, `/validate` and the publisher's CLI.
//!
//! It works in two steps. `shape` checks members, types and lengths, and tidies the document. Then
//! `rules` checks what the tidy document means.

mod rules;
mod shape;

use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use shape::{Member, SERVER, Shape, check_shape};
use utoipa::ToSchema;

use crate::{Server, ServerJson, string_enum};

/// Each step reports at most this many issues, so that a hostile document cannot make a huge report.
pub const MAX_ISSUES: usize = 200;

/// The id of every issue about shape starts with this.
const SHAPE_PREFIX: &str = "shape-";

string_enum! {
    /// How serious a problem is. Only an `error` stops a publish.
    Severity {
        Error = "error",
        Warning = "warning",
        Info = "info",
    }
}

string_enum! {
    /// What was checked: the syntax (`json`), the members and their types (`schema`), the meaning of
    /// the values (`semantic`), or good practice (`linter`).
    IssueKind {
        Json = "json",
        Schema = "schema",
        Semantic = "semantic",
        Linter = "linter",
    }
}

/// One problem with a server.json.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Issue {
    #[serde(rename = "type")]
    pub kind: IssueKind,
    /// Where the problem is, such as `packages[0].transport.url`.
    pub path: String,
    /// What is wrong, and how to mend it.
    pub message: String,
    pub severity: Severity,
    /// The id of the rule, such as `version-looks-like-range`.
    pub reference: String,
}

impl Issue {
    /// Whether the document has the wrong form here, as opposed to breaking a rule about meaning.
    pub fn is_shape(&self) -> bool {
        self.reference.starts_with(SHAPE_PREFIX)
    }

    fn about_shape(rule: &str, path: &str, message: String) -> Self {
        Self {
            kind: IssueKind::Schema,
            path: path.to_owned(),
            message,
            severity: Severity::Error,
            reference: format!("{SHAPE_PREFIX}{rule}"),
        }
    }
}

/// The rules that an operator can relax.
#[derive(Debug, Clone, Copy, Default)]
pub struct Policy {
    /// Remotes may be plain HTTP or local, because the registry serves a private network.
    pub allow_local_remotes: bool,
}

/// A tidy document, and everything that is wrong with it.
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

/// Reports every problem with a server.json.
pub fn validate(document: &Value, policy: Policy) -> Report {
    let report = check_shape(document, &SERVER);
    add_rule_issues(report, policy)
}

/// A server.json of the right shape, and what the rules say about it.
///
/// Use it in place of [`validate`] when the document is to be stored: it is then parsed only once.
#[derive(Debug)]
pub struct Submission {
    pub document: ServerJson,
    /// These can include errors, and the caller must then refuse the document.
    pub issues: Vec<Issue>,
}

impl Submission {
    /// Fails if the document has the wrong shape. The failure lists every error, of any kind.
    pub fn read(document: &Value, policy: Policy) -> Result<Self, Vec<Issue>> {
        let report = check_shape(document, &SERVER);
        if !report.issues.is_empty() {
            let report = add_rule_issues(report, policy);
            return Err(report.errors().cloned().collect());
        }

        // The shape check covers the name and the version, so this is not expected to fail.
        let document = ServerJson::read(report.document)
            .map_err(|problem| vec![Issue::about_shape("value", "", problem)])?;
        let issues = rules::check(document.value(), document.server(), policy);

        Ok(Self { document, issues })
    }
}

/// Adds the rules' issues to the report of a shape check.
fn add_rule_issues(mut report: Report, policy: Policy) -> Report {
    if !report.document.is_object() {
        return report;
    }

    let server = Server::read(&report.document);
    let mut rule_issues = rules::check(&report.document, &server, policy);

    // A rule has nothing to add about a value that already has the wrong shape.
    for shape_issue in &report.issues {
        // The rules write `$schema` without its `$`, as the official registry does.
        let misshapen_path = shape_issue.path.replace("$schema", "schema");
        rule_issues.retain(|issue| !is_within(&issue.path, &misshapen_path));
    }

    report.issues.extend(rule_issues);
    report
}

/// Whether `path` is `parent` itself, or a member or an item below it.
fn is_within(path: &str, parent: &str) -> bool {
    path.strip_prefix(parent)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

#[cfg(test)]
mod tests;
