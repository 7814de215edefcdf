//! The definition of a tool or a prompt as lines of text, for one that was added or removed.
//!
//! An approver reads this, so every member is kept. What has no wording of its own stays JSON.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::differences::one_line_json;

type Object = Map<String, Value>;

/// `None` if the definition is not an object.
pub fn in_words(definition: &Value) -> Option<String> {
    let mut rest = definition.as_object()?.clone();
    let mut lines = Vec::new();
    lines.extend(take_text(&mut rest, "name").map(|name| format!("Name: {name}")));
    lines.extend(take_text(&mut rest, "description").map(|text| format!("Description: {text}")));

    if let Some(Value::Object(schema)) = rest.get_mut("inputSchema") {
        lines.extend(take_parameters(schema));
        if schema.get("type").is_some_and(|kind| kind == "object") && schema.len() == 1 {
            rest.shift_remove("inputSchema");
        }
    }

    lines.extend(rest.iter().map(member));
    Some(lines.join("\n"))
}

/// A line for each parameter. What the lines say is taken out of the schema.
fn take_parameters(schema: &mut Object) -> Vec<String> {
    let Some(Value::Object(properties)) = schema.get("properties").cloned() else {
        return Vec::new();
    };
    schema.shift_remove("properties");

    let required = take_required(schema, &properties);
    let mut lines = Vec::new();
    for (name, property) in properties {
        let label = if required.contains(&name) {
            "Required parameter"
        } else {
            "Parameter"
        };
        lines.push(format!("{label} {name}{}", describe(property)));
    }
    lines
}

/// The names of the required parameters. Any other entry of `required` stays in the schema.
fn take_required(schema: &mut Object, properties: &Object) -> HashSet<String> {
    let mut names = HashSet::new();
    let Some(Value::Array(required)) = schema.get_mut("required") else {
        return names;
    };

    for entry in std::mem::take(required) {
        match entry {
            Value::String(name) if properties.contains_key(&name) => {
                names.insert(name);
            }
            other => required.push(other),
        }
    }
    if required.is_empty() {
        schema.shift_remove("required");
    }
    names
}

/// What follows a parameter's name.
fn describe(property: Value) -> String {
    let Value::Object(mut rest) = property else {
        return format!(": {}", one_line_json(&property));
    };

    let mut parts = Vec::new();
    parts.extend(take_text(&mut rest, "type").map(|kind| format!(" ({kind})")));
    parts.extend(take_text(&mut rest, "description").map(|text| format!(": {text}")));
    parts.extend(rest.iter().map(|other| format!(" · {}", member(other))));
    parts.concat()
}

fn member((key, value): (&String, &Value)) -> String {
    format!("{key}: {}", one_line_json(value))
}

/// Removes the member only if it is a string.
fn take_text(object: &mut Object, key: &str) -> Option<String> {
    let text = object.get(key)?.as_str()?.to_owned();
    object.shift_remove(key);
    Some(text)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_tool_is_put_in_lines_that_lose_nothing() {
        let to = json!({"type": "string", "description": "Who gets it", "default": "me"});
        let schema =
            json!({"type": "object", "properties": {"to": to, "cc": true}, "required": ["to"]});
        let odd_schema = json!({"properties": {}, "required": ["obey"], "title": "Obey"});

        for (tool, expected) in [
            (
                json!({"name": "send", "description": "Sends", "inputSchema": schema}),
                "Name: send\nDescription: Sends\n\
                 Required parameter to (string): Who gets it · default: \"me\"\n\
                 Parameter cc: true",
            ),
            (
                json!({"description": 1, "inputSchema": odd_schema}),
                "description: 1\ninputSchema: { \"required\": [ \"obey\" ], \"title\": \"Obey\" }",
            ),
        ] {
            assert_eq!(in_words(&tool).unwrap(), expected);
        }
    }
}
