//! JSON from outside: a limit on nesting, lenient look-ups, and a canonical digest.

use serde::Serialize;
use serde_json::Value;

use crate::Digest;

/// How many arrays and objects may be open at once, unless the caller has its own limit.
pub const DEFAULT_MAX_DEPTH: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("the JSON is nested more than {0} levels deep")]
    TooDeep(usize),
    #[error("{0}")]
    Syntax(#[from] serde_json::Error),
}

/// Parses UTF-8 JSON, with or without a byte-order mark.
pub fn parse(bytes: &[u8], max_depth: usize) -> Result<Value, JsonError> {
    check_depth(bytes, max_depth)?;
    Ok(serde_json::from_slice(without_bom(bytes))?)
}

/// Drops the byte-order mark that some editors put at the start of a file.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Refuses deep nesting without parsing. It does not check that the bytes are JSON.
pub fn check_depth(bytes: &[u8], max_depth: usize) -> Result<(), JsonError> {
    let mut depth: usize = 0;
    let mut bytes = bytes.iter();

    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => skip_rest_of_string(&mut bytes),
            b'[' | b'{' if depth == max_depth => return Err(JsonError::TooDeep(max_depth)),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

fn skip_rest_of_string(bytes: &mut std::slice::Iter<'_, u8>) {
    while let Some(&byte) = bytes.next() {
        if byte == b'"' {
            return;
        }
        if byte == b'\\' {
            // An escaped quote does not end the string.
            bytes.next();
        }
    }
}

/// Compact JSON of a type that always has a JSON form.
pub fn to_string(value: &impl Serialize) -> String {
    serde_json::to_string(value)
        .unwrap_or_else(|error| panic!("a type of ours has no JSON form: {error}"))
}

/// The RFC 8785 form, in which neither key order nor the spelling of numbers counts.
pub fn canonical(value: &impl Serialize) -> Vec<u8> {
    serde_json_canonicalizer::to_vec(value)
        .unwrap_or_else(|error| panic!("a type of ours has no JSON form: {error}"))
}

/// The text of [`Digest::of`].
pub fn sha256(bytes: &[u8]) -> String {
    Digest::of(bytes).into()
}

/// Look-ups for documents in which any member may be missing or of another type.
pub trait Lenient {
    /// The member as a string, or `""`.
    fn text(&self, key: &str) -> &str;

    /// The member as a string, unless it is empty.
    fn some_text(&self, key: &str) -> Option<String>;

    /// The member's items, or none.
    fn list(&self, key: &str) -> &[Value];

    /// Those of the member's items that are strings.
    fn texts(&self, key: &str) -> Vec<String>;

    /// Whether the member is `true`.
    fn flag(&self, key: &str) -> bool;
}

impl Lenient for Value {
    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn some_text(&self, key: &str) -> Option<String> {
        match self.text(key) {
            "" => None,
            text => Some(text.to_owned()),
        }
    }

    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self, key: &str) -> Vec<String> {
        self.list(key)
            .iter()
            .filter_map(Value::as_str)
            .map(str::to_owned)
            .collect()
    }

    fn flag(&self, key: &str) -> bool {
        self[key] == true
    }
}

/// Replaces every NUL, because many databases (ours and our readers') cannot store one.
pub fn without_nul(value: Value) -> Value {
    map_strings(value, &|text| text.replace('\0', "\u{fffd}"))
}

/// Changes every string and every key.
pub fn map_strings(value: Value, change: &dyn Fn(String) -> String) -> Value {
    match value {
        Value::String(text) => change(text).into(),
        Value::Array(items) => items
            .into_iter()
            .map(|item| map_strings(item, change))
            .collect(),
        Value::Object(members) => members
            .into_iter()
            .map(|(key, member)| (change(key), map_strings(member, change)))
            .collect(),
        other => other,
    }
}

/// Calls `visit` with every string and every key below `value`.
pub fn each_string<'a>(value: &'a Value, visit: &mut impl FnMut(&'a str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => {
            for item in items {
                each_string(item, visit);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                visit(key);
                each_string(member, visit);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nesting_is_counted_outside_strings_only() {
        assert!(parse(br#"[["[[[\"[["]]"#, 2).is_ok());
        assert!(matches!(
            parse(br#"["\\",[[1]]]"#, 2),
            Err(JsonError::TooDeep(2))
        ));
    }
}
