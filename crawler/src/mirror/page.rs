//! The entries of another registry's list, as they are read.

use std::fmt;

use mcpdex_model::{
    Entry, Timestamp, VersionId,
    json::{self, Lenient},
    text::one_line,
};
use serde_json::Value;

use super::splitter::MAX_ENTRY_BYTES;

const MAX_ENTRY_DEPTH: usize = 100;
/// The start of the `_meta` keys in which this registry speaks.
const OUR_META_PREFIX: &str = "dev.mcpdex/";
/// Enough of an entry's start to hold its name, as a rule.
const EXCERPT_BYTES: usize = 240;
const MAX_REASON_CHARS: usize = 300;

/// A page, or a part of a large one.
#[derive(Default)]
pub struct Batch {
    pub entries: Vec<Entry>,
    pub skipped: Vec<Skipped>,
    /// `None` if more of the page follows.
    pub(super) end: Option<PageEnd>,
}

pub(super) struct PageEnd {
    /// How many entries of the whole page could be read.
    pub entries: usize,
    pub next_cursor: Option<String>,
    /// By the source's own clock.
    pub served_at: Option<Timestamp>,
}

/// An entry that could not be read. It prints with its name, or else with its start.
pub struct Skipped {
    pub(super) id: Option<VersionId>,
    excerpt: String,
    why: String,
}

impl Batch {
    pub fn is_last(&self) -> bool {
        let end = self.end.as_ref();
        end.is_some_and(|end| end.next_cursor.is_none())
    }

    pub(super) fn add(&mut self, text: &[u8]) {
        match parse_entry(text) {
            Ok(entry) => self.entries.push(entry),
            Err(why) => self.skipped.push(Skipped::new(text, &why)),
        }
    }
}

impl Skipped {
    fn new(text: &[u8], why: &str) -> Self {
        let start = String::from_utf8_lossy(&text[..text.len().min(EXCERPT_BYTES)]);
        Self {
            id: id_of_broken(text),
            excerpt: one_line(&start, EXCERPT_BYTES),
            why: one_line(why, MAX_REASON_CHARS),
        }
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.id {
            Some(id) => write!(f, "{id}: {}", self.why),
            None => write!(f, "{}: {}", self.excerpt, self.why),
        }
    }
}

/// Reads past bytes that are not UTF-8, and past control characters in strings.
fn id_of_broken(text: &[u8]) -> Option<VersionId> {
    let mended = String::from_utf8_lossy(text).replace(char::is_control, " ");
    let value = json::parse(mended.as_bytes(), MAX_ENTRY_DEPTH).ok()?;
    let document = value.get("server").unwrap_or(&value);

    Some(VersionId {
        name: document.text("name").parse().ok()?,
        version: document["version"].as_str()?.parse().ok()?,
    })
}

/// Discards our own `_meta` keys, so that another registry cannot speak in our name.
pub(super) fn parse_entry(text: &[u8]) -> Result<Entry, String> {
    if text.len() > MAX_ENTRY_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_ENTRY_BYTES >> 20));
    }
    if str::from_utf8(text).is_err() {
        return Err("its text is not UTF-8".into());
    }
    let mut value = json::parse(text, MAX_ENTRY_DEPTH).map_err(|error| error.to_string())?;

    for pointer in ["/_meta", "/server/_meta"] {
        if let Some(Value::Object(meta)) = value.pointer_mut(pointer) {
            meta.retain(|key, _| !key.starts_with(OUR_META_PREFIX));
        }
    }

    Entry::read(value)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bad_entry_is_named_or_else_quoted() {
        let cases: [(&[u8], &str); 3] = [
            (b"5", "5: expected a JSON object"),
            (
                b"{\"title\": \"caf\xe9\", \"name\": \"a.b/c\", \"version\": \"1\"}",
                "a.b/c@1: its text is not UTF-8",
            ),
            (
                b"{\"server\": {\"title\": \"\t\", \"name\": \"a.b/c\", \"version\": \"1\"}}",
                "a.b/c@1: control character",
            ),
        ];

        for (text, expected_start) in cases {
            let mut batch = Batch::default();
            batch.add(text);

            let said = batch.skipped[0].to_string();
            assert!(said.starts_with(expected_start), "{said}");
        }
    }

    #[test]
    fn another_registry_cannot_speak_in_our_name() {
        let meta = json!({"dev.mcpdex/observations": [{"outcome": "ok"}], "com.example/own": 1});
        let server = json!({"name": "com.example/a", "version": "1", "_meta": meta});
        let text = json!({"server": server, "_meta": meta}).to_string();

        let entry = parse_entry(text.as_bytes()).unwrap();

        assert!(entry.observations.is_empty());
        assert_eq!(
            entry.document.value()["_meta"],
            json!({"com.example/own": 1})
        );
    }
}
