//! Cuts a page of servers into its entries while it arrives.
//!
//! It looks only at brackets, commas and quotes. A JSON parser would give the whole page up for one
//! bad byte in one entry.

use std::mem;

use anyhow::{Context, Result, ensure};
use mcpdex_model::json::{Lenient, without_bom};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

pub const MAX_ENTRY_BYTES: usize = 16 << 20;
const MAX_FRAME_BYTES: usize = 1 << 20;
/// Inside the page and its list.
const DEPTH_OF_ENTRIES: usize = 2;
const NOT_A_LIST: &str = "its answer is not a list of servers; give the registry's base URL";

#[derive(Default)]
pub struct Splitter {
    /// The page without its entries.
    frame: Vec<u8>,
    /// Of an entry that is too long, only one byte more than the limit is kept.
    entry: Vec<u8>,
    is_in_list: bool,
    depth: usize,
    place: Place,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Place {
    #[default]
    OutsideStrings,
    InString,
    AfterBackslash,
}

#[derive(Deserialize)]
struct Frame {
    #[serde(rename = "servers")]
    _servers: Vec<IgnoredAny>,
    #[serde(default)]
    metadata: Value,
}

impl Place {
    fn after(self, byte: u8) -> Self {
        match (self, byte) {
            (Self::OutsideStrings, b'"') | (Self::AfterBackslash, _) => Self::InString,
            (Self::InString, b'"') => Self::OutsideStrings,
            (Self::InString, b'\\') => Self::AfterBackslash,
            _ => self,
        }
    }
}

impl Splitter {
    /// Returns the text of each entry that ends in this chunk.
    pub fn push(&mut self, chunk: &[u8]) -> Result<Vec<Vec<u8>>> {
        let mut entries = Vec::new();

        for &byte in chunk {
            if self.place != Place::OutsideStrings {
                self.keep(byte);
            } else if self.ends_entry(byte) {
                let entry = mem::take(&mut self.entry);
                if !entry.trim_ascii().is_empty() {
                    entries.push(entry);
                }
                if byte == b']' {
                    self.is_in_list = false;
                    self.follow_structure(byte);
                }
            } else {
                self.follow_structure(byte);
            }
            self.place = self.place.after(byte);
        }

        ensure!(self.frame.len() <= MAX_FRAME_BYTES, NOT_A_LIST);
        Ok(entries)
    }

    /// Whether the list has begun and not ended.
    pub fn is_in_list(&self) -> bool {
        self.is_in_list
    }

    /// The cursor of the next page, once all of this one has been pushed.
    pub fn next_cursor(&self) -> Result<Option<String>> {
        let text = String::from_utf8_lossy(without_bom(&self.frame));
        let frame: Frame = serde_json::from_str(&text).context(NOT_A_LIST)?;
        Ok(frame.metadata.some_text("nextCursor"))
    }

    fn ends_entry(&self, byte: u8) -> bool {
        self.is_in_list && self.depth == DEPTH_OF_ENTRIES && matches!(byte, b',' | b']')
    }

    fn follow_structure(&mut self, byte: u8) {
        let opens_list = byte == b'[' && !self.is_in_list && self.is_after_key_of_list();
        self.keep(byte);
        self.is_in_list |= opens_list;

        match byte {
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }

    fn is_after_key_of_list(&self) -> bool {
        let key = self.frame.trim_ascii_end().strip_suffix(b":");
        self.depth == 1 && key.is_some_and(|key| key.trim_ascii_end().ends_with(br#""servers""#))
    }

    fn keep(&mut self, byte: u8) {
        if !self.is_in_list {
            self.frame.push(byte);
        } else if self.entry.len() <= MAX_ENTRY_BYTES {
            self.entry.push(byte);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entries_are_the_same_wherever_the_chunks_end() {
        let page = br#"{"metadata": {"servers": [0], "nextCursor": "]"},
            "servers" : [{"a": "\"],\\", "b": [1, {}]},5,"x"], "more": [1]}"#;
        let expected: [&[u8]; 3] = [br#"{"a": "\"],\\", "b": [1, {}]}"#, b"5", br#""x""#];

        for size in 1..page.len() {
            let mut splitter = Splitter::default();
            let chunks = page.chunks(size);
            let entries: Vec<_> = chunks
                .flat_map(|chunk| splitter.push(chunk).unwrap())
                .collect();

            assert_eq!(entries, expected);
            assert_eq!(splitter.next_cursor().unwrap().as_deref(), Some("]"));
        }
    }

    #[test]
    fn only_a_cursor_with_text_leads_to_another_page() {
        let cases = [
            (r#"{"nextCursor": "abc"}"#, Some("abc")),
            (r#"{"nextCursor": ""}"#, None),
            (r#"{"nextCursor": 5}"#, None),
            ("null", None),
        ];

        for (metadata, expected) in cases {
            let mut splitter = Splitter::default();
            let page = format!(r#"{{"servers": [ ], "metadata": {metadata}}}"#);

            assert!(splitter.push(page.as_bytes()).unwrap().is_empty());
            assert_eq!(splitter.next_cursor().unwrap().as_deref(), expected);
        }
    }

    #[test]
    fn anything_else_is_not_a_page() {
        for body in ["<html>", "{}", r#"{"servers": 5}"#, r#"{"servers": [1"#] {
            let mut splitter = Splitter::default();
            splitter.push(body.as_bytes()).unwrap();

            assert_eq!(splitter.next_cursor().unwrap_err().to_string(), NOT_A_LIST);
        }
    }
}
