//! Reading a server.json, and pointing at its problems by line and column.

use std::{collections::HashMap, ops::Range, path::Path};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use anyhow::{Context as _, bail};
use jsonc_parser::{ast, common::Ranged};
use mcpdex_model::{
    json::{self, DEFAULT_MAX_DEPTH, JsonError, Lenient},
    text::{count, is_invisible, reveal},
    validate::{self, Issue, IssueKind, Policy, Severity},
};
use serde_json::{Value, json};

use crate::Report;

const MAX_BYTES: u64 = 1 << 20;

pub struct Document {
    path: String,
    text: String,
    /// As the registry would store it.
    pub value: Value,
    problems: Vec<(Issue, Range<usize>)>,
}

fn issue(
    kind: IssueKind,
    severity: Severity,
    reference: &str,
    path: &str,
    message: impl Into<String>,
) -> Issue {
    Issue {
        kind,
        severity,
        reference: reference.into(),
        path: path.into(),
        message: message.into(),
    }
}

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    use std::io::Read;
    let shown = path.display();
    let file = std::fs::File::open(path)
        .with_context(|| format!("{shown} cannot be read; `mcpdex-publisher init` writes one"))?;
    let mut bytes = Vec::new();
    file.take(MAX_BYTES)
        .read_to_end(&mut bytes)
        .with_context(|| format!("{shown} cannot be read"))?;
    if bytes.len() as u64 == MAX_BYTES {
        bail!("{shown} must be smaller than 1 MiB");
    }
    // No JSON text holds a NUL, and every other byte of UTF-16 is one.
    if bytes.contains(&0) {
        bail!("{shown} seems to be UTF-16 (\"Unicode\" on Windows); save it as UTF-8");
    }
    let text = str::from_utf8(json::without_bom(&bytes))
        .with_context(|| format!("{shown} is not UTF-8; save it as UTF-8"))?;
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

impl Document {
    pub fn read(path: &Path, policy: Policy) -> anyhow::Result<Self> {
        let mut document = Self {
            path: path.display().to_string(),
            text: read_text(path)?,
            value: Value::Null,
            problems: Vec::new(),
        };
        match json::parse(document.text.as_bytes(), DEFAULT_MAX_DEPTH) {
            Ok(value) => document.check(&value, policy),
            Err(error) => document
                .problems
                .push(syntax_problem(&document.text, &error)),
        }
        Ok(document)
    }

    fn check(&mut self, value: &Value, policy: Policy) {
        let (mut report, mut spans) = (validate::validate(value, policy), Spans::default());
        let parsed =
            jsonc_parser::parse_to_ast(&self.text, &Default::default(), &Default::default());
        if let Some(root) = parsed.ok().and_then(|parsed| parsed.value) {
            spans.walk(&root, String::new());
        }
        if value.is_object()
            && ["packages", "remotes"]
                .iter()
                .all(|key| report.document.list(key).is_empty())
        {
            let message = "there is nothing to install or connect to; add `packages` or `remotes`";
            report.issues.push(issue(
                IssueKind::Linter,
                Severity::Warning,
                "nothing-to-install",
                "",
                message,
            ));
        }
        // A registry checks these only when it checks packages, so here they are warnings.
        for (at, package) in mcpdex_model::Server::read(&report.document)
            .packages
            .iter()
            .enumerate()
            .take(validate::MAX_ISSUES)
        {
            if let Err(why) = mcpdex_model::package_rules::check(package) {
                let message = format!("{why}; a publish will be refused");
                report.issues.push(issue(
                    IssueKind::Linter,
                    Severity::Warning,
                    "package-fields",
                    &format!("packages[{at}]"),
                    message,
                ));
            }
        }
        self.problems = report
            .issues
            .into_iter()
            .map(|issue| (issue.clone(), spans.of(&issue)))
            .collect();
        self.problems.extend(spans.duplicates);
        self.problems.sort_by_key(|(_, span)| span.start);
        self.value = report.document;
    }

    pub fn is_valid(&self) -> bool {
        self.error_count() == 0
    }

    /// Whether [`Document::value`] is all that the file says.
    pub fn is_well_formed(&self) -> bool {
        !self
            .problems
            .iter()
            .any(|(issue, _)| issue.kind == IssueKind::Json || issue.is_shape())
    }

    fn error_count(&self) -> usize {
        self.problems
            .iter()
            .filter(|(issue, _)| issue.severity == Severity::Error)
            .count()
    }

    /// Every problem, as a compiler would show it.
    pub fn diagnostics(&self) -> String {
        // Of the same length, so that spans hold, and harmless to a terminal.
        let source: String = self
            .text
            .chars()
            .map(|c| {
                if is_invisible(c) {
                    "?".repeat(c.len_utf8())
                } else {
                    c.into()
                }
            })
            .collect();
        let render = |(issue, span): &(Issue, Range<usize>)| {
            let level = if issue.severity == Severity::Error {
                Level::ERROR
            } else {
                Level::WARNING
            };
            let title = if issue.path.is_empty() {
                issue.message.clone()
            } else {
                format!("{}: {}", issue.path, issue.message)
            };
            let snippet = Snippet::source(&source)
                .path(&self.path)
                .annotation(AnnotationKind::Primary.span(span.clone()));
            Renderer::plain().render(&[level
                .primary_title(reveal(&title))
                .id(&issue.reference)
                .element(snippet)])
                + "\n\n"
        };
        self.problems.iter().map(render).collect()
    }

    pub fn report(&self) -> Report {
        let located = |(issue, span): &(Issue, Range<usize>)| {
            let (before, mut issue) = (&self.text[..span.start], json!(issue));
            issue["line"] = (before.matches('\n').count() + 1).into();
            issue["column"] = (before
                .rsplit('\n')
                .next()
                .unwrap_or_default()
                .chars()
                .count()
                + 1)
            .into();
            issue
        };
        let verdict = match self.error_count() {
            0 => format!("✓ {} is valid", self.path),
            errors => format!("{} is not valid: {}", self.path, count(errors, "error")),
        };
        let json = json!({"valid": self.is_valid(), "issues": self.problems.iter().map(located).collect::<Value>()});
        Report {
            text: self.diagnostics() + &verdict,
            json,
            succeeded: self.is_valid(),
        }
    }
}

pub fn validate(path: &Path, allow_local_remotes: bool) -> anyhow::Result<Report> {
    Ok(Document::read(
        path,
        Policy {
            allow_local_remotes,
        },
    )?
    .report())
}

fn syntax_problem(text: &str, error: &JsonError) -> (Issue, Range<usize>) {
    let problem = |message: String, span| {
        (
            issue(IssueKind::Json, Severity::Error, "json-syntax", "", message),
            span,
        )
    };
    let JsonError::Syntax(error) = error else {
        return problem(error.to_string(), 0..0);
    };
    let line_start: usize = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1))
        .map(str::len)
        .sum();
    let mut at = text.floor_char_boundary(line_start + error.column().saturating_sub(1));
    let plain = error.to_string();
    let plain = plain.split(" at line ").next().unwrap_or_default();
    let message = match text[at..].chars().next() {
        _ if text.trim().is_empty() => {
            "the file is empty; `mcpdex-publisher init` writes one".to_owned()
        }
        Some('/' | '#') => "JSON has no comments; remove this one".into(),
        Some('\'' | '“' | '”' | '‘' | '’') => {
            "JSON takes only straight double quotes".into()
        }
        Some(c) if c > '\u{7f}' && (c.is_whitespace() || is_invisible(c)) => {
            format!(
                "U+{:04X} is not a space that JSON allows; type a plain one",
                u32::from(c)
            )
        }
        _ if plain == "trailing comma" => {
            at = text[..at].rfind(',').unwrap_or(at);
            "JSON allows no trailing comma; remove it".into()
        }
        _ => format!("this is not JSON: {plain}"),
    };
    problem(message, at..text.ceil_char_boundary(at + 1))
}

/// Where each member is written, by its path in lower case.
#[derive(Default)]
struct Spans {
    keys: HashMap<String, Range<usize>>,
    values: HashMap<String, Range<usize>>,
    duplicates: Vec<(Issue, Range<usize>)>,
}

impl Spans {
    fn walk(&mut self, value: &ast::Value, path: String) {
        let range = value.range();
        // An object or a list is marked at its opening bracket.
        let mut span = range.start..range.start + 1;
        match value {
            ast::Value::Array(list) => list
                .elements
                .iter()
                .enumerate()
                .for_each(|(at, item)| self.walk(item, format!("{path}[{at}]"))),
            ast::Value::Object(object) => {
                let mut seen = std::collections::HashSet::new();
                for member in &object.properties {
                    let (name, key) = (member.name.as_str(), member.name.range());
                    let below = if path.is_empty() {
                        name.to_owned()
                    } else {
                        format!("{path}.{name}")
                    };
                    if !seen.insert(name) && self.duplicates.len() < validate::MAX_ISSUES {
                        let duplicate = issue(
                            IssueKind::Json,
                            Severity::Error,
                            "json-duplicate-key",
                            &below,
                            "this is a duplicate key; keep one of the two",
                        );
                        self.duplicates.push((duplicate, key.start..key.end));
                    }
                    self.keys.insert(below.to_lowercase(), key.start..key.end);
                    self.walk(&member.value, below);
                }
            }
            _ => span.end = range.end,
        }
        self.values.insert(path.to_lowercase(), span);
    }

    /// What is missing is marked at the nearest thing that is there.
    fn of(&self, issue: &Issue) -> Range<usize> {
        let path = if issue.path == "schema" {
            "$schema".to_owned()
        } else {
            issue.path.to_lowercase()
        };
        let key = self
            .keys
            .get(&path)
            .filter(|_| issue.reference == "shape-unknown");
        let mut outwards = std::iter::successors(Some(path.as_str()), |path| {
            (!path.is_empty()).then(|| &path[..path.rfind(['.', '[']).unwrap_or(0)])
        });
        key.or_else(|| outwards.find_map(|path| self.values.get(path)))
            .cloned()
            .unwrap_or(0..0)
    }
}
