//! The form in which tools and prompts are compared.
//!
//! JSON Schema gives the order of `required`, `enum` and a few other arrays no meaning, and some
//! servers shuffle them at each start. A comparison ignores that order. A fingerprint does not,
//! because its definition is fixed.

use serde_json::{Map, Value};

use crate::{Digest, json::canonical, observation::fingerprint};

const SCHEMAS_OF_A_TOOL: &[&str] = &["inputSchema", "outputSchema"];
const UNORDERED_KEYWORDS: &[&str] = &["required", "enum", "type", "anyOf", "oneOf", "allOf"];
/// Each holds a schema, or an array of schemas.
const SUBSCHEMA_KEYWORDS: &[&str] = &[
    "anyOf",
    "oneOf",
    "allOf",
    "not",
    "if",
    "then",
    "else",
    "items",
    "prefixItems",
    "contains",
    "additionalItems",
    "additionalProperties",
    "propertyNames",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// Each holds an object whose members are schemas.
const NAMED_SUBSCHEMA_KEYWORDS: &[&str] = &[
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
];

/// Equal for two lists of tools exactly when [`super::between`] finds no difference in them.
///
/// Approvals store it, so a change to the comparable form needs a migration.
pub fn comparison_digest(instructions: Option<&str>, tools: &[Value]) -> Digest {
    let tools: Vec<Value> = tools.iter().map(comparable_tool).collect();
    fingerprint(instructions, &tools)
}

/// Equal for two lists of skills exactly when [`super::between`] finds no difference in them.
pub fn skills_digest(skills: &[Value]) -> Digest {
    let skills: Vec<Value> = skills.iter().map(comparable_skill).collect();
    fingerprint(None, &skills)
}

/// The order of a skill's files has no meaning.
pub(super) fn comparable_skill(skill: &Value) -> Value {
    let mut skill = skill.clone();
    if let Some(Value::Array(files)) = skill.get_mut("resources") {
        files.sort_by_cached_key(canonical);
    }
    skill
}

pub(super) fn comparable_tool(tool: &Value) -> Value {
    let mut tool = tool.clone();
    for name in SCHEMAS_OF_A_TOOL {
        if let Some(schema) = tool.get_mut(name) {
            sort_schema(schema);
        }
    }
    tool
}

/// It follows only keywords that hold schemas. An array inside a `default` keeps its order.
fn sort_schema(schema: &mut Value) {
    let Value::Object(keywords) = schema else {
        return;
    };
    let enum_has_labels = has_enum_labels(keywords);

    for (keyword, value) in keywords {
        let keyword = keyword.as_str();
        for subschema in subschemas(keyword, value) {
            sort_schema(subschema);
        }

        let order_matters =
            !UNORDERED_KEYWORDS.contains(&keyword) || (keyword == "enum" && enum_has_labels);
        if !order_matters && let Value::Array(items) = value {
            items.sort_by_cached_key(canonical);
        }
    }
}

fn subschemas<'a>(keyword: &str, value: &'a mut Value) -> Vec<&'a mut Value> {
    if NAMED_SUBSCHEMA_KEYWORDS.contains(&keyword) {
        let members = value.as_object_mut().into_iter();
        return members.flat_map(Map::values_mut).collect();
    }
    if !SUBSCHEMA_KEYWORDS.contains(&keyword) {
        return Vec::new();
    }
    match value {
        Value::Array(schemas) => schemas.iter_mut().collect(),
        schema => vec![schema],
    }
}

/// `enumNames` and its like label the values by position, so then the order has a meaning.
fn has_enum_labels(keywords: &Map<String, Value>) -> bool {
    keywords.iter().any(|(keyword, value)| {
        keyword != "enum" && value.is_array() && keyword.to_ascii_lowercase().contains("enum")
    })
}
