//! Tools, prompts and resources, as tables that a person can read.

use mcpdex_model::{
    json::Lenient,
    text::{clip, one_line},
};
use serde_json::Value;

use crate::wording::{Chip, chip};

/// Of one list. The API has the rest.
pub const MAX_SHOWN: usize = 400;
const MAX_PARAMETERS: usize = 80;
const MAX_TEXT: usize = 6000;

pub struct Item {
    pub name: String,
    pub summary: String,
    pub description: String,
    pub claims: Vec<Chip>,
    pub parameters: Vec<Parameter>,
    pub tokens: usize,
}

pub struct Parameter {
    pub name: String,
    pub kind: String,
    pub is_required: bool,
    pub description: String,
}

/// What a model is sent of a tool, at about four bytes to a token.
pub fn tokens(tool: &Value) -> usize {
    (tool.text("name").len()
        + tool.text("description").len()
        + tool["inputSchema"].to_string().len())
    .div_ceil(4)
}

impl Item {
    /// `id` is the member that names it.
    pub fn new(item: &Value, id: &str) -> Self {
        let claim = |(hint, value, text, tone): (&str, bool, &str, &'static str)| {
            (item["annotations"][hint] == value).then(|| chip(text, tone))
        };
        let claims = [
            ("readOnlyHint", true, "read-only", "good"),
            ("readOnlyHint", false, "writes", "plain"),
            ("destructiveHint", true, "destructive", "warn"),
            ("destructiveHint", false, "not destructive", "plain"),
            ("idempotentHint", true, "idempotent", "plain"),
            ("openWorldHint", true, "reaches other systems", "plain"),
        ];
        let argument = |argument: &Value| Parameter {
            name: argument.text("name").into(),
            kind: "string".into(),
            is_required: argument.flag("required"),
            description: clip(argument.text("description"), MAX_TEXT).into(),
        };
        let mut parameters: Vec<_> = item
            .list("arguments")
            .iter()
            .take(MAX_PARAMETERS)
            .map(argument)
            .collect();
        add_parameters(&item["inputSchema"], "", &mut parameters);
        let description = item
            .some_text("description")
            .or_else(|| item.some_text("title"))
            .unwrap_or_default();
        Self {
            name: clip(item.text(id), 300).into(),
            summary: one_line(&description, 140),
            description: clip(description.trim(), MAX_TEXT).into(),
            claims: claims.into_iter().filter_map(claim).collect(),
            tokens: tokens(item),
            parameters,
        }
    }
}

/// A member of a nested object is shown under a dotted name.
fn add_parameters(schema: &Value, prefix: &str, rows: &mut Vec<Parameter>) {
    let required = schema.texts("required");
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if rows.len() >= MAX_PARAMETERS {
            return;
        }
        let mut description = clip(property.text("description"), MAX_TEXT).into_owned();
        let choices: Vec<_> = property
            .list("enum")
            .iter()
            .chain(property["items"].list("enum"))
            .take(30)
            .map(Value::to_string)
            .collect();
        if !choices.is_empty() {
            description += &format!("\nOne of {}", clip(&choices.join(", "), 600));
        }
        if !property["default"].is_null() {
            description += &format!("\nDefault: {}", clip(&property["default"].to_string(), 200));
        }
        let path = format!("{prefix}{}", clip(name, 100));
        rows.push(Parameter {
            name: path.clone(),
            kind: clip(&type_of(property), 80).into(),
            is_required: required.contains(name),
            description: description.trim().into(),
        });
        add_parameters(property, &format!("{path}."), rows);
        add_parameters(&property["items"], &format!("{path}[]."), rows);
    }
}

fn type_of(schema: &Value) -> String {
    let alternatives = schema
        .list("anyOf")
        .iter()
        .chain(schema.list("oneOf"))
        .map(type_of);
    let types: Vec<_> = schema
        .some_text("type")
        .into_iter()
        .chain(schema.texts("type"))
        .chain(alternatives)
        .collect();
    match &types[..] {
        [only] if only == "array" && schema["items"].is_object() => {
            format!("list of {}", type_of(&schema["items"]))
        }
        [] => schema["$ref"]
            .as_str()
            .and_then(|target| target.rsplit('/').next())
            .unwrap_or("any")
            .to_owned(),
        _ => types.join(" or "),
    }
}
