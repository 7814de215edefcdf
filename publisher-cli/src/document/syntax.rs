//! Explains why a file is not JSON, in words that name the usual mistakes.

use std::ops::Range;

use mcpdex_model::{
    json::JsonError,
    text::is_invisible,
    validate::{Issue, IssueKind, Severity},
};

use super::problem::Problem;

pub fn problem(text: &str, error: &JsonError) -> Problem {
    let JsonError::Syntax(error) = error else {
        return syntax_error(error.to_string(), 0..0);
    };

    let offset = byte_offset(text, error);
    if let Some(message) = usual_mistake(text, offset) {
        return syntax_error(message, character_at(text, offset));
    }

    let full_message = error.to_string();
    let message = full_message.split(" at line ").next().unwrap_or_default();
    if message == "trailing comma" {
        // The parser points at the bracket after the comma.
        let comma = text[..offset].rfind(',').unwrap_or(offset);
        let message = "JSON allows no trailing comma; remove it".to_owned();
        return syntax_error(message, character_at(text, comma));
    }

    let message = format!("this is not JSON: {message}");
    syntax_error(message, character_at(text, offset))
}

fn usual_mistake(text: &str, offset: usize) -> Option<String> {
    if text.trim().is_empty() {
        return Some("the file is empty; `mcpdex-publisher init` writes one".to_owned());
    }

    match text[offset..].chars().next()? {
        '/' | '#' => Some("JSON has no comments; remove this one".to_owned()),
        '\'' | '“' | '”' | '‘' | '’' => {
            Some("JSON takes only straight double quotes".to_owned())
        }
        c if is_unusual_space(c) => Some(format!(
            "U+{:04X} is not a space that JSON allows; type a plain one",
            u32::from(c)
        )),
        _ => None,
    }
}

fn is_unusual_space(c: char) -> bool {
    !c.is_ascii() && (c.is_whitespace() || is_invisible(c))
}

/// The start of the character at which the parser stopped.
fn byte_offset(text: &str, error: &serde_json::Error) -> usize {
    let lines_before = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    let line_start: usize = lines_before.map(str::len).sum();

    text.floor_char_boundary(line_start + error.column().saturating_sub(1))
}

fn character_at(text: &str, offset: usize) -> Range<usize> {
    offset..text.ceil_char_boundary(offset + 1)
}

fn syntax_error(message: String, span: Range<usize>) -> Problem {
    let issue = Issue {
        kind: IssueKind::Json,
        severity: Severity::Error,
        reference: "json-syntax".to_owned(),
        path: String::new(),
        message,
    };
    Problem { issue, span }
}
