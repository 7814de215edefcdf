//! Where what a server lists breaks the specification.

use std::collections::HashSet;

use serde_json::Value;

use super::{Finding, Rule};
use crate::{
    Observation,
    json::Lenient,
    observation::{Era, TransportKind},
};

pub fn inspect(observation: &Observation) -> Vec<Finding> {
    let mut findings = Vec::new();
    if observation.era == Some(Era::Legacy) {
        findings.push(
            Rule::NoModernRevision
                .finding("The server speaks only revisions before 2026-07-28; a current SDK adds the modern one."),
        );
    }
    if observation.transport == Some(TransportKind::Sse) {
        findings.push(Rule::DeprecatedTransport.finding(
            "The server uses HTTP+SSE, which several clients have dropped; offer Streamable HTTP.",
        ));
    }
    let mut names = HashSet::new();
    for tool in observation.tools.iter().flatten() {
        let name = tool.text("name");
        let mut report =
            |rule: Rule, message: String| findings.push(rule.finding(message).about(Some(name)));
        if !names.insert(name) {
            report(
                Rule::DuplicateName,
                "Several tools have this name, so a client can call only one of them.".into(),
            );
        }
        if !(1..=128).contains(&name.len())
            || !name
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(&b))
        {
            report(
                Rule::IllegalName,
                "A tool's name should be 1 to 128 letters, digits, underscores, dots and hyphens."
                    .into(),
            );
        }
        if let Some(fault) = input_fault(&tool["inputSchema"]) {
            report(
                Rule::BrokenSchema,
                format!("Its inputSchema {fault}, so strict clients drop the tool."),
            );
        }
        if let Some(fault) = tool.get("outputSchema").and_then(schema_fault) {
            report(
                Rule::BrokenSchema,
                format!("Its outputSchema {fault}, so strict clients drop the tool."),
            );
        }
    }
    findings
}

fn schema_fault(schema: &Value) -> Option<&'static str> {
    let is_names = |required: &Value| {
        required
            .as_array()
            .is_some_and(|names| names.iter().all(Value::is_string))
    };
    if !schema.is_object() {
        Some("is missing or not an object")
    } else if !schema.get("properties").is_none_or(Value::is_object) {
        Some("has \"properties\" that are not an object")
    } else if !schema.get("required").is_none_or(is_names) {
        Some("has a \"required\" that is not a list of names")
    } else {
        None
    }
}

fn input_fault(schema: &Value) -> Option<&'static str> {
    schema_fault(schema)
        .or((schema["type"] != "object").then_some("lacks \"type\": \"object\""))
        .or_else(|| {
            (!headers_are_lawful(schema, true, &mut HashSet::new()))
                .then_some("misuses x-mcp-header")
        })
}

/// `x-mcp-header` must be a unique token, on a plain value reached through `properties` alone.
fn headers_are_lawful(
    schema: &Value,
    through_properties: bool,
    taken: &mut HashSet<String>,
) -> bool {
    let is_token = |name: &str| {
        !name.is_empty()
            && name
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&b))
    };
    match schema {
        Value::Array(items) => items
            .iter()
            .all(|item| headers_are_lawful(item, false, taken)),
        Value::Object(members) => members
            .iter()
            .all(|(key, value)| match (key.as_str(), value) {
                ("x-mcp-header", _) => {
                    through_properties
                        && matches!(schema.text("type"), "string" | "integer" | "boolean")
                        && value.as_str().is_some_and(|name| {
                            is_token(name) && taken.insert(name.to_ascii_lowercase())
                        })
                }
                ("properties", Value::Object(properties)) => properties
                    .values()
                    .all(|property| headers_are_lawful(property, through_properties, taken)),
                ("default" | "const" | "enum" | "examples", _) => true,
                _ => headers_are_lawful(value, false, taken),
            }),
        _ => true,
    }
}
