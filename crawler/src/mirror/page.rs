//! One page of another registry's list of servers.

use std::collections::HashSet;

use anyhow::Context;
use mcpdex_model::{Entry, Timestamp, json, json::Lenient, text::one_line};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

const MAX_ENTRY_DEPTH: usize = 100;
/// The start of the `_meta` keys in which this registry speaks.
const OUR_META_PREFIX: &str = "dev.mcpdex/";

pub struct Page {
    pub entries: Vec<Entry>,
    /// Why each of the other entries could not be read.
    pub errors: Vec<String>,
    pub(super) next_cursor: Option<String>,
    /// By the source's own clock.
    pub(super) served_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct RawPage<'a> {
    /// Left unparsed, so that one bad entry does not spoil the page.
    #[serde(borrow)]
    servers: Vec<&'a RawValue>,
    #[serde(default)]
    metadata: Value,
}

impl Page {
    pub(super) fn parse(body: &[u8], served_at: Option<Timestamp>) -> anyhow::Result<Self> {
        let raw: RawPage = serde_json::from_slice(body)
            .context("its answer is not a list of servers; give the registry's base URL")?;
        let mut page = Self {
            entries: Vec::new(),
            errors: Vec::new(),
            next_cursor: raw.metadata.some_text("nextCursor"),
            served_at,
        };

        for text in raw.servers {
            match parse_entry(text.get().as_bytes()) {
                Ok(entry) => page.entries.push(entry),
                Err(why) => {
                    let excerpt = one_line(text.get(), 160);
                    let why = one_line(&why, 300);
                    page.errors.push(format!("{excerpt}: {why}"));
                }
            }
        }

        Ok(page)
    }
}

/// Discards our own `_meta` keys, so that another registry cannot speak in our name.
pub(super) fn parse_entry(text: &[u8]) -> Result<Entry, String> {
    let mut value = json::parse(text, MAX_ENTRY_DEPTH).map_err(|error| error.to_string())?;

    for pointer in ["/_meta", "/server/_meta"] {
        if let Some(Value::Object(meta)) = value.pointer_mut(pointer) {
            meta.retain(|key, _| !key.starts_with(OUR_META_PREFIX));
        }
    }

    Entry::read(value)
}

/// The cursors that one walk through a list has followed.
#[derive(Default)]
pub struct VisitedCursors(HashSet<String>);

impl VisitedCursors {
    /// The cursor to follow. It is `None` after the last page, and when the cursors go in a circle.
    pub fn next_after(&mut self, page: &Page) -> Option<String> {
        let cursor = page.next_cursor.as_ref()?;
        let is_new = self.0.insert(cursor.clone());

        if is_new { Some(cursor.clone()) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(body: Value) -> anyhow::Result<Page> {
        Page::parse(body.to_string().as_bytes(), None)
    }

    #[test]
    fn only_a_cursor_with_text_leads_to_another_page() {
        let cases = [
            (json!({"nextCursor": "abc"}), Some("abc")),
            (json!({"nextCursor": ""}), None),
            (json!({"nextCursor": 5}), None),
            (json!(null), None),
        ];

        for (metadata, expected) in cases {
            let page = parse(json!({"servers": [], "metadata": metadata})).unwrap();
            assert_eq!(page.next_cursor.as_deref(), expected, "{metadata}");
        }
    }

    #[test]
    fn a_bad_entry_does_not_spoil_the_page() {
        let good = json!({"name": "com.example/a", "version": "1"});

        let page = parse(json!({"servers": [5, good]})).unwrap();

        assert_eq!(page.entries.len(), 1);
        assert_eq!(
            page.errors,
            ["5: expected a JSON object: an entry or a server.json"]
        );
    }

    #[test]
    fn another_registry_cannot_speak_in_our_name() {
        let meta = json!({"dev.mcpdex/observations": [{"outcome": "ok"}], "com.example/own": 1});
        let server = json!({"name": "com.example/a", "version": "1", "_meta": meta});

        let page = parse(json!({"servers": [{"server": server, "_meta": meta}]})).unwrap();

        let entry = &page.entries[0];
        assert!(entry.observations.is_empty());
        assert_eq!(
            entry.document.value()["_meta"],
            json!({"com.example/own": 1})
        );
    }
}
