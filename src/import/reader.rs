//! Reads the entries of a file. The file has one JSON value on each line, or one over many lines.
//!
//! A value is an entry, a list of entries, a page of the API, or a statement of a compact export.

use std::{
    io::{self, BufRead, Read},
    ops::ControlFlow,
};

use mcpdex_model::json::{self, JsonError};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{
    batch::SizedEntry,
    compact::{Statements, is_statement},
};

/// Of a line, or of a document. An entry with its observations can be far larger than a publish.
const MAX_MIB: usize = 256;
const MAX_BYTES: usize = MAX_MIB << 20;
/// More than a publish allows, because an observation lies a few levels down in an entry.
const MAX_DEPTH: usize = 100;

/// Takes each entry, or an error that names its place in the file. It can stop the reading.
type Sink<'a> = &'a mut dyn FnMut(Result<SizedEntry, String>) -> ControlFlow<()>;

pub fn read(input: impl BufRead, sink: Sink) {
    // The sink already knows if it stopped the reading.
    let _ = read_lines(input, sink);
}

fn read_lines(mut input: impl BufRead, sink: Sink) -> ControlFlow<()> {
    let mut is_first_value = true;
    let mut statements = Statements::default();

    for number in 1.. {
        let line = match next_line(&mut input) {
            Ok(Some(line)) => line,
            Ok(None) => break,
            Err(why) => {
                return sink(Err(format!(
                    "line {number}: {why}, so the rest was not read"
                )));
            }
        };
        let line = json::without_bom(&line);
        let text = line.trim_ascii();
        if text.is_empty() {
            continue;
        }

        if is_first_value && begins_document(text, &mut input) {
            // The empty lines before it are put back, so that an error names the right line.
            let mut start = vec![b'\n'; number - 1];
            start.extend(line);
            return read_document(start, input, sink);
        }

        is_first_value = false;
        read_line(text, number, &mut statements, sink)?;
    }

    ControlFlow::Continue(())
}

/// `None` at the end of the file.
fn next_line(input: impl BufRead) -> Result<Option<Vec<u8>>, String> {
    let mut line = Vec::new();

    match input.take(MAX_BYTES as u64).read_until(b'\n', &mut line) {
        Ok(0) => Ok(None),
        Ok(MAX_BYTES) => Err(format!("it is longer than {MAX_MIB} MiB")),
        Ok(_) => Ok(Some(line)),
        Err(error) => Err(explain_io_error(&error)),
    }
}

/// Whether the first line is the start of one value that goes on over many lines.
fn begins_document(first_line: &[u8], rest: &mut impl BufRead) -> bool {
    let parsed = serde_json::from_slice::<IgnoredAny>(first_line);
    let is_unfinished = parsed.is_err_and(|error| error.is_eof());
    if !is_unfinished {
        return false;
    }

    // If the next line begins an entry of its own, this is JSON Lines with a broken first line.
    let next_begins_object = rest.fill_buf().is_ok_and(|next| next.starts_with(b"{"));
    let opens_list = first_line.ends_with(b"[");
    opens_list || !next_begins_object
}

fn read_line(
    text: &[u8],
    number: usize,
    statements: &mut Statements,
    sink: Sink,
) -> ControlFlow<()> {
    let place = format!("line {number}");
    let values = parse_line(text);
    let bytes = text.len() / values.len().max(1);

    for parsed in values {
        match parsed {
            Ok(value) => read_value(value, bytes, &place, statements, sink)?,
            Err(error) => {
                // The parser sees only this line, so it would call every line the first.
                let why = explain_json_error(&error, text).replace("at line 1 column", "at column");
                sink(Err(format!("{place}: {why}")))?;
            }
        }
    }

    ControlFlow::Continue(())
}

/// Usually one value. Old editors end a line with a carriage return alone, which gives several.
fn parse_line(text: &[u8]) -> Vec<Result<Value, JsonError>> {
    let parsed = json::parse(text, MAX_DEPTH);
    if parsed.is_ok() || !text.contains(&b'\r') {
        return vec![parsed];
    }

    text.split(|byte| *byte == b'\r')
        .filter(|part| !part.is_empty())
        .map(|part| json::parse(part, MAX_DEPTH))
        .collect()
}

fn read_document(mut text: Vec<u8>, rest: impl Read, sink: Sink) -> ControlFlow<()> {
    let parsed = parse_document(&mut text, rest);
    let bytes = text.len();
    drop(text);

    match parsed {
        Ok(value) => read_value(value, bytes, "the file", &mut Statements::default(), sink),
        Err(why) => sink(Err(why)),
    }
}

/// `text` has its start, and gets the rest.
fn parse_document(text: &mut Vec<u8>, rest: impl Read) -> Result<Value, String> {
    match rest.take(MAX_BYTES as u64).read_to_end(text) {
        Ok(MAX_BYTES) => Err(format!(
            "the document is larger than {MAX_MIB} MiB; write it as JSON Lines"
        )),
        Ok(_) => json::parse(text, MAX_DEPTH).map_err(|error| explain_json_error(&error, text)),
        Err(error) => Err(explain_io_error(&error)),
    }
}

/// `bytes` is the length of the value's text.
fn read_value(
    mut value: Value,
    bytes: usize,
    place: &str,
    statements: &mut Statements,
    sink: Sink,
) -> ControlFlow<()> {
    if is_export_header(&value) {
        return ControlFlow::Continue(());
    }
    if is_statement(&value) {
        return match statements.add(&value) {
            Ok(()) => ControlFlow::Continue(()),
            Err(why) => sink(Err(format!("{place}: {why}"))),
        };
    }

    if let Some(servers) = value.get_mut("servers")
        && servers.is_array()
    {
        value = servers.take();
    }

    let Value::Array(items) = value else {
        let entry = statements.read_entry(value, bytes);
        return sink(entry.map_err(|why| format!("{place}: {why}")));
    };
    let bytes_of_each = bytes / items.len().max(1);
    for (number, item) in (1..).zip(items) {
        let entry = statements.read_entry(item, bytes_of_each);
        sink(entry.map_err(|why| format!("{place}, entry {number}: {why}")))?;
    }
    ControlFlow::Continue(())
}

/// The first line of the API's export is its position in the change log.
fn is_export_header(value: &Value) -> bool {
    let has_two_members = value.as_object().is_some_and(|members| members.len() == 2);
    has_two_members && value["epoch"].is_string() && value["seq"].is_i64()
}

fn explain_io_error(error: &io::Error) -> String {
    format!("the file is damaged or cut short ({error})")
}

fn explain_json_error(error: &JsonError, bytes: &[u8]) -> String {
    let Ok(text) = str::from_utf8(bytes) else {
        return "the text is not UTF-8; save the file as UTF-8".into();
    };

    if text.lines().any(is_comment) {
        format!("JSON has no comments; remove them ({error})")
    } else {
        format!("this is not JSON: {error}")
    }
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_ascii();
    ["//", "/*", "#"].iter().any(|mark| line.starts_with(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Replaces `A` and `B` with entries.
    fn file(template: &str) -> String {
        template
            .replace('A', r#"{"name": "com.example/a", "version": "1"}"#)
            .replace('B', r#"{"name": "com.example/b", "version": "1"}"#)
    }

    /// The short name of each entry, or its error.
    fn read_all(bytes: &[u8]) -> Vec<String> {
        let mut results = Vec::new();

        read(bytes, &mut |item| {
            results.push(match item {
                Ok(sized) => sized.entry.name().short().to_owned(),
                Err(error) => error,
            });
            ControlFlow::Continue(())
        });
        results
    }

    #[test]
    fn every_layout_gives_the_same_entries() {
        let templates = [
            "A\nB\n",
            "\nA\n\n  B",
            "\u{feff}A\r\nB\r\n",
            "A\rB\r",
            "[A, B]",
            "[\nA,\nB\n]",
            "{\"servers\": [A, B]}",
            "\u{feff}\n{\n  \"servers\": [A, B]\n}",
            "{\"epoch\": \"e\", \"seq\": 7}\nA\nB",
        ];

        for template in templates {
            let results = read_all(file(template).as_bytes());
            assert_eq!(results, ["a", "b"], "{template:?}");
        }
    }

    #[test]
    fn an_error_names_its_place_and_the_rest_is_still_read() {
        let cases = [
            (
                "{\"name\":\nA",
                "line 1: this is not JSON: EOF while parsing a value at column 8",
            ),
            ("\n5\nA", "line 2: expected a JSON object"),
            ("# mine\nA", "line 1: JSON has no comments"),
            ("[5, A]", "line 1, entry 1: expected a JSON object"),
            ("[\n5, A]", "the file, entry 1: expected a JSON object"),
        ];

        for (template, expected_start) in cases {
            let results = read_all(file(template).as_bytes());

            assert!(results[0].starts_with(expected_start), "{results:?}");
            assert_eq!(results[1..], ["a"], "{template:?}");
        }
    }

    #[test]
    fn a_broken_document_is_one_error() {
        let cases: [(&[u8], &str); 3] = [
            (
                b"\n\n{\n 5}",
                "this is not JSON: key must be a string at line 4 column 2",
            ),
            (b"{\n  // mine\n}", "JSON has no comments"),
            (b"{\n\"caf\xe9\": 1}", "the text is not UTF-8"),
        ];

        for (bytes, expected_start) in cases {
            let results = read_all(bytes);

            assert_eq!(results.len(), 1, "{results:?}");
            assert!(results[0].starts_with(expected_start), "{results:?}");
        }
    }

    #[test]
    fn the_sink_can_stop_the_reading() {
        let mut calls = 0;

        read(file("[A, B]\nA").as_bytes(), &mut |_| {
            calls += 1;
            ControlFlow::Break(())
        });

        assert_eq!(calls, 1);
    }
}
