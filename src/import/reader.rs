//! The entries of a file: one on each line, or one document over many lines.

use std::io::{BufRead, BufReader, Read};

use anyhow::Context;
use flate2::bufread::MultiGzDecoder;
use mcpdex_model::{Entry, json};
use serde_json::Value;

/// Of a line, or of a document. An entry with its observations can be far larger than a publish.
const MAX_BYTES: usize = 256 << 20;
/// An observation lies a few levels down in an entry.
const MAX_DEPTH: usize = 100;

type Source = Box<dyn BufRead + Send>;
/// Takes an entry, or the place and cause of a fault. It returns false when it wants no more.
type Sink<'a> = &'a mut dyn FnMut(Result<Entry, String>) -> bool;

pub fn open(path: &str) -> anyhow::Result<Source> {
    let unreadable = || format!("{path} cannot be read");
    let mut source: Source = match path {
        "-" => Box::new(BufReader::new(std::io::stdin())),
        _ => Box::new(BufReader::new(
            std::fs::File::open(path).with_context(unreadable)?,
        )),
    };
    if source
        .fill_buf()
        .with_context(unreadable)?
        .starts_with(&[0x1f, 0x8b])
    {
        source = Box::new(BufReader::new(MultiGzDecoder::new(source)));
    }
    let start = source.fill_buf().with_context(unreadable)?;
    anyhow::ensure!(
        !start.starts_with(b"PK\x03\x04"),
        "{path} is a zip archive; unpack it first"
    );
    anyhow::ensure!(
        !start.iter().take(4).any(|byte| *byte == 0),
        "{path} seems to be UTF-16 (\"Unicode\" on Windows); save it as UTF-8"
    );
    Ok(source)
}

pub fn read(mut source: Source, sink: Sink) {
    let mut is_first = true;
    for number in 1.. {
        let mut line = Vec::new();
        let fault = match source
            .by_ref()
            .take(MAX_BYTES as u64)
            .read_until(b'\n', &mut line)
        {
            Ok(0) => return,
            Ok(MAX_BYTES) => Some(format!("it is longer than {} MiB", MAX_BYTES >> 20)),
            Ok(_) => None,
            Err(error) => Some(format!("the file is damaged or cut short ({error})")),
        };
        if let Some(fault) = fault {
            sink(Err(format!(
                "line {number}: {fault}, so the rest was not read"
            )));
            return;
        }
        let text = json::without_bom(&line).trim_ascii();
        if text.is_empty() {
            continue;
        }
        // A document that goes on in the next line, unless that line is a whole entry.
        let is_unfinished = std::mem::take(&mut is_first)
            && serde_json::from_slice::<serde::de::IgnoredAny>(text)
                .is_err_and(|error| error.is_eof());
        let next_is_entry = |ahead: &[u8]| ahead.starts_with(b"{") && !text.ends_with(b"[");
        if is_unfinished && !source.fill_buf().is_ok_and(next_is_entry) {
            return read_document(
                source,
                [b"\n".repeat(number - 1), json::without_bom(&line).to_vec()].concat(),
                sink,
            );
        }
        // Old editors end a line with a carriage return alone.
        let values: Vec<_> = match json::parse(text, MAX_DEPTH) {
            Err(_) if text.contains(&b'\r') => text
                .split(|byte| *byte == b'\r')
                .filter(|part| !part.is_empty())
                .map(|part| json::parse(part, MAX_DEPTH))
                .collect(),
            parsed => vec![parsed],
        };
        for value in values {
            let wants_more = match value {
                Ok(value) => entries(value, &format!("line {number}"), sink),
                Err(error) => sink(Err(format!(
                    "line {number}: {}",
                    explain(&error, text).replace("at line 1 column", "at column")
                ))),
            };
            if !wants_more {
                return;
            }
        }
    }
}

fn read_document(source: Source, mut bytes: Vec<u8>, sink: Sink) {
    let parsed = match source.take(MAX_BYTES as u64).read_to_end(&mut bytes) {
        Ok(MAX_BYTES) => Err(format!(
            "the document is larger than {} MiB; write it as JSON Lines",
            MAX_BYTES >> 20
        )),
        Ok(_) => json::parse(&bytes, MAX_DEPTH).map_err(|error| explain(&error, &bytes)),
        Err(error) => Err(format!("the file is damaged or cut short ({error})")),
    };
    match parsed {
        Ok(value) => entries(value, "the file", sink),
        Err(why) => sink(Err(why)),
    };
}

fn explain(error: &json::JsonError, bytes: &[u8]) -> String {
    let has_comment = bytes.split(|byte| *byte == b'\n').any(|line| {
        [&b"//"[..], b"/*", b"#"]
            .iter()
            .any(|mark| line.trim_ascii().starts_with(mark))
    });
    match str::from_utf8(bytes) {
        Err(_) => "the text is not UTF-8; save the file as UTF-8".into(),
        Ok(_) if has_comment => format!("JSON has no comments; remove them ({error})"),
        Ok(_) => format!("this is not JSON: {error}"),
    }
}

/// A value is an entry, a list of them, or a page of the API.
fn entries(mut value: Value, place: &str, sink: Sink) -> bool {
    // The first line of the API's export is its position in the log.
    if value.as_object().is_some_and(|members| members.len() == 2)
        && value["epoch"].is_string()
        && value["seq"].is_i64()
    {
        return true;
    }
    match value
        .get_mut("servers")
        .filter(|servers| servers.is_array())
        .map(Value::take)
        .unwrap_or(value)
    {
        Value::Array(items) => (1..).zip(items).all(|(number, item)| {
            sink(Entry::read(item).map_err(|why| format!("{place}, entry {number}: {why}")))
        }),
        one => sink(Entry::read(one).map_err(|why| format!("{place}: {why}"))),
    }
}
