//! Reads a server.json, and finds its problems.

mod problem;
mod spans;
mod syntax;

use std::path::Path;

use mcpdex_model::{
    Server, ServerName, Version,
    json::{self, DEFAULT_MAX_DEPTH, Lenient},
    package_rules,
    text::count,
    validate::{self, Issue, IssueKind, MAX_ISSUES, Policy, Severity},
};
use serde_json::{Value, json};

use self::{problem::Problem, spans::Spans};
use crate::{files::read_text, report::Report};

/// For commands other than `validate`. Only the registry knows whether it allows local remotes.
pub const ALLOW_LOCAL_REMOTES: Policy = Policy {
    allow_local_remotes: true,
};

/// The descriptions that tools write into a new project, in lower case.
const PLACEHOLDERS: [&str; 4] = [
    "add your description here",
    "add a short description here",
    "default template for pdm package",
    "[describe what your server does]",
];

/// A server.json file, which may not be valid.
pub struct Document {
    path: String,
    text: String,
    /// The content as the registry would store it.
    json: Value,
    /// In the order of the file.
    problems: Vec<Problem>,
}

/// The version of a server that a well-formed server.json describes.
pub struct LocalEntry {
    pub name: ServerName,
    pub version: Version,
    pub server: Server,
    /// The document as the registry would store it.
    pub json: Value,
}

impl Document {
    pub fn read(path: &Path, policy: Policy) -> anyhow::Result<Self> {
        let mut document = Self {
            path: path.display().to_string(),
            text: read_text(path)?,
            json: Value::Null,
            problems: Vec::new(),
        };

        match json::parse(document.text.as_bytes(), DEFAULT_MAX_DEPTH) {
            Ok(parsed) => document.check(&parsed, policy),
            Err(error) => document.problems = vec![syntax::problem(&document.text, &error)],
        }
        Ok(document)
    }

    fn check(&mut self, parsed: &Value, policy: Policy) {
        let mut report = validate::validate(parsed, policy);
        report.issues.extend(nothing_to_install(&report.document));
        report
            .issues
            .extend(placeholder_description(&report.document));
        report.issues.extend(package_warnings(&report.document));

        let spans = Spans::read(&self.text);
        for issue in report.issues {
            let span = spans.of(&issue);
            self.problems.push(Problem { issue, span });
        }
        self.problems.extend(spans.duplicate_keys);
        self.problems.sort_by_key(|problem| problem.span.start);

        self.json = report.document;
    }

    pub fn is_valid(&self) -> bool {
        self.error_count() == 0
    }

    /// Whether the file is JSON of the right shape, so that nothing in it is lost when it is read.
    /// It may still break a rule.
    pub fn is_well_formed(&self) -> bool {
        let mut issues = self.problems.iter().map(|problem| &problem.issue);
        !issues.any(|issue| issue.kind == IssueKind::Json || issue.is_shape())
    }

    /// Fails if the document lacks a proper name or version. A well-formed one has both.
    pub fn into_entry(self) -> anyhow::Result<LocalEntry> {
        let name = self.json.text("name").parse();
        let version = self.json.text("version").parse();

        Ok(LocalEntry {
            name: name.map_err(anyhow::Error::msg::<String>)?,
            version: version.map_err(anyhow::Error::msg::<String>)?,
            server: Server::read(&self.json),
            json: self.json,
        })
    }

    /// Every problem, as a compiler would show it.
    pub fn diagnostics(&self) -> String {
        problem::render_all(&self.problems, &self.path, &self.text)
    }

    /// Every problem, for `--json`.
    pub fn issues(&self) -> Value {
        let problems = self.problems.iter();
        problems
            .map(|problem| problem.to_json(&self.text))
            .collect()
    }

    /// What `validate` prints.
    pub fn report(&self) -> Report {
        let json = json!({"valid": self.is_valid(), "issues": self.issues()});

        let diagnostics = self.diagnostics();
        let path = &self.path;
        if self.is_valid() {
            Report::success(format!("{diagnostics}✓ {path} is valid"), json)
        } else {
            let errors = count(self.error_count(), "error");
            Report::failure(format!("{diagnostics}{path} is not valid: {errors}"), json)
        }
    }

    fn error_count(&self) -> usize {
        let problems = self.problems.iter();
        problems.filter(|problem| problem.is_error()).count()
    }
}

fn nothing_to_install(document: &Value) -> Option<Issue> {
    let lists_nothing = document.list("packages").is_empty() && document.list("remotes").is_empty();
    if !document.is_object() || !lists_nothing {
        return None;
    }

    Some(Issue {
        kind: IssueKind::Linter,
        severity: Severity::Warning,
        reference: "nothing-to-install".to_owned(),
        path: String::new(),
        message: "there is nothing to install or connect to; add `packages` or `remotes`".into(),
    })
}

pub fn is_placeholder(description: &str) -> bool {
    let description = description.to_lowercase();
    PLACEHOLDERS.iter().any(|text| description.contains(text))
}

fn placeholder_description(document: &Value) -> Option<Issue> {
    if !is_placeholder(document.text("description")) {
        return None;
    }

    Some(Issue {
        kind: IssueKind::Linter,
        severity: Severity::Warning,
        reference: "placeholder-description".to_owned(),
        path: "description".to_owned(),
        message: "this is a template's placeholder; say what the server does".into(),
    })
}

/// These are only warnings, because a registry that does not check packages accepts them.
fn package_warnings(document: &Value) -> Vec<Issue> {
    let packages = Server::read(document).packages;

    let mut warnings = Vec::new();
    for (index, package) in packages.iter().enumerate().take(MAX_ISSUES) {
        if let Err(reason) = package_rules::check(package) {
            warnings.push(Issue {
                kind: IssueKind::Linter,
                severity: Severity::Warning,
                reference: "package-fields".to_owned(),
                path: format!("packages[{index}]"),
                message: format!("{reason}; a publish will be refused"),
            });
        }
    }
    warnings
}
