//! A command's result, as text for a person and as JSON for a program.

use std::process::ExitCode;

use mcpdex_cli::print_line;
use mcpdex_model::text::one_line;
use serde_json::Value;

/// How much is printed of one text that the registry sent.
pub const MAX_LINE_CHARS: usize = 500;

pub struct Report {
    text: String,
    json: Value,
    succeeded: bool,
}

impl Report {
    pub fn success(text: impl Into<String>, json: Value) -> Self {
        Self {
            text: text.into(),
            json,
            succeeded: true,
        }
    }

    pub fn failure(text: impl Into<String>, json: Value) -> Self {
        Self {
            succeeded: false,
            ..Self::success(text, json)
        }
    }

    pub fn add_line(&mut self, line: &str) {
        self.text.push('\n');
        self.text.push_str(line);
    }

    /// Adds a member to the JSON, which must be an object.
    pub fn add_member(&mut self, name: &str, value: Value) {
        self.json[name] = value;
    }

    pub fn print_text(&self) {
        if !self.text.is_empty() {
            print_line(self.text.trim_end());
        }
    }

    pub fn print_json(&self) {
        print_line(&format!("{:#}", self.json));
    }

    pub fn exit_code(&self) -> ExitCode {
        if self.succeeded {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        }
    }
}

/// The texts of a JSON list, with commas between them.
pub fn joined(list: &[Value]) -> String {
    let texts = list.iter().filter_map(Value::as_str);
    let lines: Vec<String> = texts.map(|text| one_line(text, MAX_LINE_CHARS)).collect();
    lines.join(", ")
}
