//! Shows a problem at its line and column.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use mcpdex_model::{
    text::{is_invisible, reveal},
    validate::{Issue, Severity},
};
use serde_json::{Value, json};

/// An issue, and the bytes of the file that it is about.
pub struct Problem {
    pub issue: Issue,
    pub span: Range<usize>,
}

impl Problem {
    pub fn is_error(&self) -> bool {
        self.issue.severity == Severity::Error
    }

    /// The issue with its `line` and `column` in `text`. Both count from 1.
    pub fn to_json(&self, text: &str) -> Value {
        let text_before = &text[..self.span.start];
        let line_before = text_before.rsplit('\n').next().unwrap_or_default();

        let mut issue = json!(self.issue);
        issue["line"] = json!(text_before.matches('\n').count() + 1);
        issue["column"] = json!(line_before.chars().count() + 1);
        issue
    }

    fn render(&self, path: &str, source: &str) -> String {
        let issue = &self.issue;
        let level = if self.is_error() {
            Level::ERROR
        } else {
            Level::WARNING
        };
        let title = if issue.path.is_empty() {
            issue.message.clone()
        } else {
            format!("{}: {}", issue.path, issue.message)
        };

        let snippet = Snippet::source(source)
            .path(path)
            .annotation(AnnotationKind::Primary.span(self.span.clone()));
        let group = level
            .primary_title(reveal(&title))
            .id(&issue.reference)
            .element(snippet);
        Renderer::plain().render(&[group])
    }
}

/// Each problem with its line of `text`, and a blank line after it.
pub fn render_all(problems: &[Problem], path: &str, text: &str) -> String {
    let source = mask_invisible(text);

    problems
        .iter()
        .map(|problem| problem.render(path, &source) + "\n\n")
        .collect()
}

/// Makes text harmless to a terminal. Each hidden byte becomes one `?`, so that spans stay right.
fn mask_invisible(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) {
            masked.push_str(&"?".repeat(c.len_utf8()));
        } else {
            masked.push(c);
        }
    }
    masked
}
