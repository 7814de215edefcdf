//! Finds where in the file each member is written.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use jsonc_parser::{ast, common::Ranged};
use mcpdex_model::validate::{Issue, IssueKind, MAX_ISSUES, Severity};

use super::problem::Problem;

/// Byte ranges by path, such as `packages[0].version`. The paths are in lower case, because the
/// validator accepts a member in any case.
#[derive(Default)]
pub struct Spans {
    keys: HashMap<String, Range<usize>>,
    values: HashMap<String, Range<usize>>,
    /// The validator cannot see these: it gets only the last value of a repeated key.
    pub duplicate_keys: Vec<Problem>,
}

impl Spans {
    pub fn read(text: &str) -> Self {
        let mut spans = Self::default();

        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
        if let Ok(parsed) = parsed
            && let Some(root) = parsed.value
        {
            spans.add_value(&root, "");
        }
        spans
    }

    /// Where to mark an issue. A member that is missing is marked at the nearest parent.
    pub fn of(&self, issue: &Issue) -> Range<usize> {
        // The rules leave the dollar out of this one path.
        let path = if issue.path == "schema" {
            "$schema".to_owned()
        } else {
            issue.path.to_lowercase()
        };

        let is_about_key = issue.reference == "shape-unknown";
        if is_about_key && let Some(span) = self.keys.get(&path) {
            return span.clone();
        }

        let mut candidate = Some(path.as_str());
        while let Some(path) = candidate {
            if let Some(span) = self.values.get(path) {
                return span.clone();
            }
            candidate = parent(path);
        }
        0..0
    }

    fn add_value(&mut self, value: &ast::Value, path: &str) {
        let range = value.range();
        let opening_bracket = range.start..range.start + 1;

        let span = match value {
            ast::Value::Array(array) => {
                for (index, item) in array.elements.iter().enumerate() {
                    self.add_value(item, &format!("{path}[{index}]"));
                }
                opening_bracket
            }
            ast::Value::Object(object) => {
                self.add_members(object, path);
                opening_bracket
            }
            _ => range.start..range.end,
        };
        self.values.insert(path.to_lowercase(), span);
    }

    fn add_members(&mut self, object: &ast::Object, object_path: &str) {
        let mut names = HashSet::new();

        for member in &object.properties {
            let name = member.name.as_str();
            let path = if object_path.is_empty() {
                name.to_owned()
            } else {
                format!("{object_path}.{name}")
            };
            let key = member.name.range();

            let is_duplicate = !names.insert(name);
            if is_duplicate && self.duplicate_keys.len() < MAX_ISSUES {
                let problem = duplicate_key(&path, key.start..key.end);
                self.duplicate_keys.push(problem);
            }

            self.keys.insert(path.to_lowercase(), key.start..key.end);
            self.add_value(&member.value, &path);
        }
    }
}

/// `a.b` for `a.b[0]`, `a` for `a.b`, and the empty path of the whole document for `a`.
fn parent(path: &str) -> Option<&str> {
    if path.is_empty() {
        return None;
    }

    let end = path.rfind(['.', '[']).unwrap_or(0);
    Some(&path[..end])
}

fn duplicate_key(path: &str, span: Range<usize>) -> Problem {
    let issue = Issue {
        kind: IssueKind::Json,
        severity: Severity::Error,
        reference: "json-duplicate-key".to_owned(),
        path: path.to_owned(),
        message: "this is a duplicate key; keep one of the two".to_owned(),
    };
    Problem { issue, span }
}
