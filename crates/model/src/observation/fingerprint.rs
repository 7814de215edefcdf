//! The digest of what a server tells a model.

use std::borrow::Cow;

use serde_json::Value;

use crate::{
    Digest,
    json::{self, Lenient},
};

/// Identifies what a server tells a model, whatever the order of its tools or of their keys.
///
/// It is the SHA-256 of the RFC 8785 form of `{"instructions": …, "tools": […]}`. Fingerprints are
/// public and stored, so the way they are made must never change.
pub fn fingerprint(instructions: Option<&str>, tools: &[Value]) -> Digest {
    let mut tools: Vec<_> = tools.iter().map(CanonicalTool::new).collect();
    tools.sort();

    // The form is put together by hand, so that no tool is serialized a second time.
    let mut form = Vec::from(br#"{"instructions":"#);
    form.extend(json::canonical(&instructions.unwrap_or_default()));
    form.extend_from_slice(br#","tools":["#);
    for (index, tool) in tools.into_iter().enumerate() {
        if index > 0 {
            form.push(b',');
        }
        form.extend(tool.form);
    }
    form.extend_from_slice(b"]}");

    Digest::of(&form)
}

/// Tools are sorted by name, and those of one name by their form.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CanonicalTool<'a> {
    name: &'a str,
    form: Vec<u8>,
}

impl<'a> CanonicalTool<'a> {
    fn new(tool: &'a Value) -> Self {
        Self {
            name: tool.text("name"),
            form: json::canonical(&without_meta(tool)),
        }
    }
}

/// A tool or a prompt without its `_meta`, which is meant for clients and not for the model.
pub fn without_meta(item: &Value) -> Cow<'_, Value> {
    match item {
        Value::Object(members) if members.contains_key("_meta") => {
            let mut members = members.clone();
            members.shift_remove("_meta");
            Cow::Owned(Value::Object(members))
        }
        _ => Cow::Borrowed(item),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_fingerprint_is_the_digest_of_the_canonical_form() {
        let tools = [
            json!({"name": "b", "_meta": {"x": 1}, "inputSchema": {"max": 1.0}}),
            json!({"name": "a"}),
        ];
        let canonical =
            r#"{"instructions":"","tools":[{"name":"a"},{"inputSchema":{"max":1},"name":"b"}]}"#;

        assert_eq!(fingerprint(None, &tools), Digest::of(canonical.as_bytes()));
    }

    #[test]
    fn order_never_moves_a_fingerprint_and_content_always_does() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..100 {
            let mut tools: Vec<_> = (0..5)
                .map(|_| json!({"name": rng.u8(..3).to_string(), "description": rng.char(..)}))
                .collect();
            let before = fingerprint(Some("i"), &tools);

            rng.shuffle(&mut tools);
            tools[0].sort_all_objects();
            assert_eq!(fingerprint(Some("i"), &tools), before);

            tools[1]["description"] = json!("other");
            assert_ne!(fingerprint(Some("i"), &tools), before);
        }
    }
}
