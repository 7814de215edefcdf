//! Where what a server lists breaks the specification.

use std::collections::HashSet;

use serde_json::Value;

use super::{Finding, Rule};
use crate::{
    Observation,
    json::Lenient,
    observation::{Era, Skill, TransportKind},
    text::one_line,
};

const MAX_NAME_BYTES: usize = 128;

pub fn inspect(observation: &Observation) -> Vec<Finding> {
    let mut findings = Vec::new();

    if observation.era == Some(Era::Legacy) {
        let message = "The server speaks only revisions before 2026-07-28; \
                       a current SDK adds the modern one.";
        findings.push(Rule::NoModernRevision.finding(message));
    }
    if observation.transport == Some(TransportKind::Sse) {
        let message =
            "The server uses HTTP+SSE, which several clients have dropped; offer Streamable HTTP.";
        findings.push(Rule::DeprecatedTransport.finding(message));
    }

    if let Some(tools) = &observation.tools {
        inspect_names(tools, &mut findings);
        inspect_schemas(tools, &mut findings);
    }
    for skill in observation.skills.iter().flatten().map(Skill) {
        if !skill.is_pinned() {
            let name = one_line(skill.name(), MAX_NAME_BYTES);
            findings.push(Rule::UnpinnedSkill.finding(format!(
                "The skill {name} does not give a digest of each of its files, so a change to them cannot be seen."
            )));
        }
    }
    findings
}

fn inspect_names(tools: &[Value], findings: &mut Vec<Finding>) {
    let mut names = HashSet::new();

    for tool in tools {
        let name = tool.text("name");

        let is_repeated = !names.insert(name);
        if is_repeated {
            let message = "Several tools have this name, so a client can call only one of them.";
            findings.push(Rule::DuplicateName.finding(message).about_tool(name));
        }

        if !is_legal_name(name) {
            let message =
                "A tool's name should be 1 to 128 letters, digits, underscores, dots and hyphens.";
            findings.push(Rule::IllegalName.finding(message).about_tool(name));
        }
    }
}

fn is_legal_name(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte);
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_allowed)
}

fn inspect_schemas(tools: &[Value], findings: &mut Vec<Finding>) {
    for tool in tools {
        if let Err(fault) = check_input_schema(&tool["inputSchema"]) {
            findings.push(broken_schema(tool, "inputSchema", fault));
        }

        if let Some(schema) = tool.get("outputSchema")
            && let Err(fault) = check_schema(schema)
        {
            findings.push(broken_schema(tool, "outputSchema", fault));
        }
    }
}

fn broken_schema(tool: &Value, member: &str, fault: &str) -> Finding {
    let message = format!("Its {member} {fault}, so strict clients drop the tool.");
    Rule::BrokenSchema
        .finding(message)
        .about_tool(tool.text("name"))
}

/// The error continues the sentence "Its schema …".
fn check_schema(schema: &Value) -> Result<(), &'static str> {
    if !schema.is_object() {
        return Err("is missing or not an object");
    }

    if let Some(properties) = schema.get("properties")
        && !properties.is_object()
    {
        return Err("has \"properties\" that are not an object");
    }

    if let Some(required) = schema.get("required")
        && !is_list_of_strings(required)
    {
        return Err("has a \"required\" that is not a list of names");
    }
    Ok(())
}

fn is_list_of_strings(value: &Value) -> bool {
    value
        .as_array()
        .is_some_and(|items| items.iter().all(Value::is_string))
}

fn check_input_schema(schema: &Value) -> Result<(), &'static str> {
    check_schema(schema)?;

    if schema["type"] != "object" {
        return Err("lacks \"type\": \"object\"");
    }
    if !HeaderCheck::default().accepts(schema, Reached::ByPropertiesOnly) {
        return Err("misuses x-mcp-header");
    }
    Ok(())
}

/// How a part of a schema is reached from its root.
#[derive(Clone, Copy, PartialEq)]
enum Reached {
    ByPropertiesOnly,
    /// By way of `items`, `anyOf` or any other keyword.
    Otherwise,
}

/// Checks each `x-mcp-header` of one schema. That keyword asks for an argument to be sent as an
/// HTTP header too.
#[derive(Default)]
struct HeaderCheck {
    /// The headers met so far, in lower case. No two arguments may have the same one.
    used_names: HashSet<String>,
}

impl HeaderCheck {
    fn accepts(&mut self, schema: &Value, reached: Reached) -> bool {
        match schema {
            Value::Array(items) => items
                .iter()
                .all(|item| self.accepts(item, Reached::Otherwise)),
            Value::Object(keywords) => keywords
                .iter()
                .all(|(keyword, value)| self.accepts_keyword(schema, keyword, value, reached)),
            _ => true,
        }
    }

    fn accepts_keyword(
        &mut self,
        schema: &Value,
        keyword: &str,
        value: &Value,
        reached: Reached,
    ) -> bool {
        match (keyword, value) {
            ("x-mcp-header", name) => {
                let is_plain_type = matches!(schema.text("type"), "string" | "integer" | "boolean");
                reached == Reached::ByPropertiesOnly && is_plain_type && self.accepts_name(name)
            }
            ("properties", Value::Object(properties)) => properties
                .values()
                .all(|property| self.accepts(property, reached)),
            // These hold data, not schemas.
            ("default" | "const" | "enum" | "examples", _) => true,
            _ => self.accepts(value, Reached::Otherwise),
        }
    }

    fn accepts_name(&mut self, name: &Value) -> bool {
        let Some(name) = name.as_str() else {
            return false;
        };
        is_http_token(name) && self.used_names.insert(name.to_ascii_lowercase())
    }
}

fn is_http_token(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte);
    !text.is_empty() && text.bytes().all(is_allowed)
}
