//! Checks a value against a [`Shape`], and makes a tidy copy of it on the way.

use serde_json::{Map, Value};

use super::{Member, Shape, all_members, suggestion};
use crate::{
    ServerName,
    digest::{SHA256_HEX_DIGITS, is_lower_hex},
    text::clip,
    validate::{Issue, MAX_ISSUES, Report},
};

/// A longer key is cut short in the path of an issue.
const MAX_KEY_LENGTH: usize = 200;

/// Reports where `value` does not fit `shape`.
///
/// The report's document is a tidy copy. It has the members in the shape's order and spelling, and
/// no unknown or empty optional members. A value of the wrong type counts as `null`.
pub fn check_shape(value: &Value, shape: &Shape) -> Report {
    let mut checker = Checker::default();
    let document = checker.value(value, shape, "");

    Report {
        document,
        issues: checker.issues,
    }
}

/// Each method checks one part of the document, and returns the tidy copy of that part.
#[derive(Default)]
struct Checker {
    issues: Vec<Issue>,
}

impl Checker {
    fn value(&mut self, value: &Value, shape: &Shape, path: &str) -> Value {
        match (shape, value) {
            (Shape::Flag, Value::Bool(_)) => value.clone(),
            (Shape::List(item_shape), Value::Array(items)) => self.list(items, item_shape, path),
            (Shape::Map(item_shape), Value::Object(given)) => self.map(given, item_shape, path),
            (Shape::Object(_, groups), Value::Object(given)) => self.object(given, groups, path),
            (Shape::AnyObject, Value::Object(_)) => {
                let mut sorted = value.clone();
                sorted.sort_all_objects();
                sorted
            }
            (_, Value::String(text)) if shape.json_type() == "string" => {
                if let Err(message) = check_text(text, shape) {
                    self.report("value", path, message);
                }
                value.clone()
            }
            _ => {
                self.report("type", path, format!("expected {}", shape.json_type()));
                Value::Null
            }
        }
    }

    fn list(&mut self, items: &[Value], item_shape: &Shape, path: &str) -> Value {
        items
            .iter()
            .enumerate()
            .map(|(index, item)| self.value(item, item_shape, &format!("{path}[{index}]")))
            .collect()
    }

    fn map(&mut self, given: &Map<String, Value>, item_shape: &Shape, path: &str) -> Value {
        let mut tidy = Map::with_capacity(given.len());
        for (key, item) in given {
            let item = self.value(item, item_shape, &member_path(path, key));
            tidy.insert(key.clone(), item);
        }

        tidy.sort_keys();
        Value::Object(tidy)
    }

    fn object(&mut self, given: &Map<String, Value>, groups: &[&[Member]], path: &str) -> Value {
        let mut tidy = Map::new();
        for member in all_members(groups) {
            if let Some(value) = self.member(given, member, path) {
                tidy.insert(member.name.to_owned(), value);
            }
        }

        self.report_unknown_members(given, groups, path);
        Value::Object(tidy)
    }

    /// Returns `None` for a member that the tidy copy leaves out. `path` is the object's.
    fn member(&mut self, given: &Map<String, Value>, member: &Member, path: &str) -> Option<Value> {
        let name = member.name;
        let mut spellings = given.iter().filter(|(key, _)| member.is_named(key));

        let Some((key, value)) = spellings.next() else {
            if member.required {
                let message = format!("expected required property {name} to be present");
                self.report("required", &member_path(path, name), message);
            }
            return None;
        };

        // An optional member may be `null`, whatever its shape.
        let tidy = if value.is_null() && !member.required {
            Value::Null
        } else {
            self.value(value, &member.shape, &member_path(path, key))
        };

        for (other_key, _) in spellings {
            let message = format!("{name} is given twice; keep one spelling");
            self.report("unknown", &member_path(path, other_key), message);
        }

        let is_kept = member.required || !is_empty(&tidy, &member.shape);
        is_kept.then_some(tidy)
    }

    fn report_unknown_members(
        &mut self,
        given: &Map<String, Value>,
        groups: &[&[Member]],
        path: &str,
    ) {
        for key in given.keys() {
            // Suggestions are slow to find, so none is made for a report that is full.
            if self.is_full() {
                return;
            }
            if all_members(groups).any(|member| member.is_named(key)) {
                continue;
            }

            let message = match suggestion::for_unknown_key(key, path, groups) {
                Some(suggestion) => format!("unexpected property; {suggestion}"),
                None => "unexpected property".to_owned(),
            };
            self.report("unknown", &member_path(path, key), message);
        }
    }

    fn report(&mut self, rule: &str, path: &str, message: String) {
        if !self.is_full() {
            self.issues.push(Issue::about_shape(rule, path, message));
        }
    }

    fn is_full(&self) -> bool {
        self.issues.len() >= MAX_ISSUES
    }
}

fn member_path(object_path: &str, key: &str) -> String {
    let key = clip(key, MAX_KEY_LENGTH);

    if object_path.is_empty() {
        key.into_owned()
    } else {
        format!("{object_path}.{key}")
    }
}

/// Whether an optional member with this value says nothing, and so is left out.
fn is_empty(value: &Value, shape: &Shape) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::String(text) => text.is_empty() && !matches!(shape, Shape::Verbatim),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty() && !matches!(shape, Shape::Object(..)),
        Value::Bool(true) | Value::Number(_) => false,
    }
}

fn check_text(text: &str, shape: &Shape) -> Result<(), String> {
    if text.contains('\0') {
        return Err("expected text without NUL characters".into());
    }

    match shape {
        Shape::Text(min, max) => check_length(text, *min, *max),
        Shape::Name => ServerName::check(text),
        Shape::Sha256 if !is_lower_hex(text, SHA256_HEX_DIGITS) => {
            Err("expected 64 lower-case hex digits".into())
        }
        Shape::OneOf(choices) if !choices.contains(&text) => {
            Err(format!("expected one of {}", choices.join(", ")))
        }
        _ => Ok(()),
    }
}

fn check_length(text: &str, min: usize, max: usize) -> Result<(), String> {
    let length = text.chars().count();

    if length < min {
        Err(format!("expected length >= {min}; fill it in"))
    } else if length > max {
        Err(format!("expected length <= {max}"))
    } else {
        Ok(())
    }
}
