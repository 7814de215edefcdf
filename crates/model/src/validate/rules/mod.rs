//! Rules about what a server.json means. Where the official registry has a rule, we use its id.
//!
//! To add a rule, call [`Issues::error`] in the file for its part of the document, and add a row to
//! the table in `validate/tests.rs`.

mod identity;
mod links;
mod package;
mod transport;

use serde_json::Value;

use super::{Issue, IssueKind, MAX_ISSUES, Policy, Severity};
use crate::{Server, json::Lenient, text::clip};

/// Messages quote the document, so their length needs a limit.
const MAX_MESSAGE_LENGTH: usize = 500;

/// `server` is the typed view of `document`. Issues are reported in the order of these calls.
pub fn check(document: &Value, server: &Server, policy: Policy) -> Vec<Issue> {
    let mut issues = Issues::default();

    identity::check_schema(&mut issues, document.text("$schema"));
    identity::check_name(&mut issues, &server.name);
    identity::check_exact_version(&mut issues, "version", &server.version);

    if let Some(repository) = document.get("repository") {
        links::check_repository(&mut issues, repository);
    }
    if let Some(url) = &server.website_url {
        links::check_website(&mut issues, url);
    }
    if let Some(title) = &server.title {
        identity::check_title(&mut issues, title);
    }

    for (index, icon) in document.list("icons").iter().enumerate() {
        links::check_icon(&mut issues, &format!("icons[{index}]"), icon);
    }
    for (index, package) in server.packages.iter().enumerate() {
        package::check(&mut issues, &format!("packages[{index}]"), package);
    }
    for (index, remote) in server.remotes.iter().enumerate() {
        transport::check_remote(&mut issues, &format!("remotes[{index}]"), remote, policy);
    }

    // These mistakes cannot be taken back, because a version is published for ever.
    identity::check_version_is_usable(&mut issues, &server.version);
    links::check_every_url(&mut issues, server);

    issues.0
}

/// The issues found so far. It stops growing at [`MAX_ISSUES`].
#[derive(Default)]
struct Issues(Vec<Issue>);

impl Issues {
    fn error(&mut self, rule: &str, path: &str, message: &str) {
        self.add(Severity::Error, rule, path, message);
    }

    fn warning(&mut self, rule: &str, path: &str, message: &str) {
        self.add(Severity::Warning, rule, path, message);
    }

    fn add(&mut self, severity: Severity, rule: &str, path: &str, message: &str) {
        if self.0.len() >= MAX_ISSUES {
            return;
        }

        self.0.push(Issue {
            kind: IssueKind::Semantic,
            path: path.to_owned(),
            message: clip(message, MAX_MESSAGE_LENGTH).into_owned(),
            severity,
            reference: rule.to_owned(),
        });
    }
}
