//! Turns a JSON Schema into a table of parameters that a person can read.

use mcpdex_model::{json::Lenient, text::clip};
use serde_json::Value;

use crate::budget::escaped_len;

const MAX_PARAMETERS: usize = 80;
const MAX_NAME_CHARS: usize = 100;
const MAX_TYPE_CHARS: usize = 80;
const MAX_DESCRIPTION_CHARS: usize = 6000;
const MAX_CHOICES: usize = 30;
const MAX_CHOICES_CHARS: usize = 600;
const MAX_DEFAULT_CHARS: usize = 200;

/// About how much markup a row of the table has.
const ROW_MARKUP_BYTES: usize = 120;

pub struct Parameter {
    pub name: String,
    /// Its type, in words.
    pub kind: String,
    pub is_required: bool,
    pub description: String,
}

impl Parameter {
    /// About how many bytes it adds to a page.
    pub fn size(&self) -> usize {
        let text =
            escaped_len(&self.name) + escaped_len(&self.kind) + escaped_len(&self.description);
        ROW_MARKUP_BYTES + text
    }
}

/// The `arguments` of a prompt and the `inputSchema` of a tool.
pub fn of_item(item: &Value) -> Vec<Parameter> {
    let mut rows = Vec::new();
    for argument in item.list("arguments").iter().take(MAX_PARAMETERS) {
        rows.push(Parameter {
            name: argument.text("name").into(),
            kind: "string".into(),
            is_required: argument.flag("required"),
            description: clip(argument.text("description"), MAX_DESCRIPTION_CHARS).into(),
        });
    }
    push_properties(&mut rows, &item["inputSchema"], "");
    rows
}

pub fn of_schema(schema: &Value) -> Vec<Parameter> {
    let mut rows = Vec::new();
    push_properties(&mut rows, schema, "");
    rows
}

/// A member of a nested object gets a dotted name, such as `filter.tags[].name`.
fn push_properties(rows: &mut Vec<Parameter>, schema: &Value, prefix: &str) {
    let Some(properties) = schema["properties"].as_object() else {
        return;
    };
    let required = schema.list("required");

    for (name, property) in properties {
        if rows.len() >= MAX_PARAMETERS {
            return;
        }
        let path = format!("{prefix}{}", clip(name, MAX_NAME_CHARS));
        rows.push(Parameter {
            name: path.clone(),
            kind: clip(&type_name(property), MAX_TYPE_CHARS).into(),
            is_required: required.iter().any(|required| required == name),
            description: describe(property),
        });

        push_properties(rows, property, &format!("{path}."));
        push_properties(rows, &property["items"], &format!("{path}[]."));
    }
}

/// The description, the allowed values and the default, each on a line.
fn describe(property: &Value) -> String {
    let mut text = clip(property.text("description"), MAX_DESCRIPTION_CHARS).into_owned();

    let choices: Vec<String> = property
        .list("enum")
        .iter()
        .chain(property["items"].list("enum"))
        .take(MAX_CHOICES)
        .map(Value::to_string)
        .collect();
    if !choices.is_empty() {
        text += "\nOne of ";
        text += &clip(&choices.join(", "), MAX_CHOICES_CHARS);
    }

    let default = &property["default"];
    if !default.is_null() {
        text += "\nDefault: ";
        text += &clip(&default.to_string(), MAX_DEFAULT_CHARS);
    }
    text.trim().to_owned()
}

/// Such as `string or null`, or `list of number`.
pub fn type_name(schema: &Value) -> String {
    // `type` is either one name or a list of names.
    let mut types = schema.texts("type");
    types.extend(schema.some_text("type"));
    types.extend(schema.list("anyOf").iter().map(type_name));
    types.extend(schema.list("oneOf").iter().map(type_name));

    if types.is_empty() {
        return referenced_name(schema).unwrap_or("any").to_owned();
    }
    if types == ["array"] && schema["items"].is_object() {
        return format!("list of {}", type_name(&schema["items"]));
    }
    types.join(" or ")
}

/// `Place` for `{"$ref": "#/$defs/Place"}`.
pub fn referenced_name(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_type_is_put_in_words() {
        for (schema, expected) in [
            (json!({"type": "string"}), "string"),
            (json!({"type": ["string", "null"]}), "string or null"),
            (json!({"type": "array"}), "array"),
            (
                json!({"type": "array", "items": {"$ref": "#/$defs/Place"}}),
                "list of Place",
            ),
            (json!({"anyOf": [{"type": "number"}, {}]}), "number or any"),
            (json!(true), "any"),
        ] {
            assert_eq!(type_name(&schema), expected, "{schema}");
        }
    }

    #[test]
    fn choices_and_the_default_follow_the_description() {
        for (property, expected) in [
            (json!({}), ""),
            (json!({"items": {"enum": [1, 2]}}), "One of 1, 2"),
            (
                json!({"description": "The unit", "enum": ["C", "F"], "default": "C"}),
                "The unit\nOne of \"C\", \"F\"\nDefault: \"C\"",
            ),
        ] {
            assert_eq!(describe(&property), expected);
        }
    }

    #[test]
    fn nested_members_get_dotted_names() {
        let tags = json!({"items": {"properties": {"name": {}}, "required": ["name"]}});
        let rows = of_schema(&json!({
            "properties": {"filter": {"properties": {"tags": tags}}, "name": {}},
        }));

        let names: Vec<&str> = rows.iter().map(|row| row.name.as_str()).collect();
        let required: Vec<bool> = rows.iter().map(|row| row.is_required).collect();
        assert_eq!(
            names,
            ["filter", "filter.tags", "filter.tags[].name", "name"]
        );
        assert_eq!(required, [false, false, true, false]);
    }

    #[test]
    fn a_table_has_a_bounded_number_of_rows() {
        let properties: Value = (0..500).map(|n| (n.to_string(), json!({}))).collect();
        let rows = of_item(&json!({
            "arguments": [{"name": "topic"}],
            "inputSchema": {"properties": properties},
        }));

        assert_eq!(rows[0].name, "topic");
        assert_eq!(rows.len(), MAX_PARAMETERS);
    }
}
