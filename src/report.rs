//! The result of a command, as text for a person and as JSON for a program.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use mcpdex_model::text::reveal;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Json,
}

pub struct Report {
    text: String,
    /// The text is a file, which has to come out as it is.
    is_file: bool,
    json: Value,
    /// It goes to stderr, in both formats.
    error: Option<String>,
    succeeded: bool,
}

#[derive(Serialize)]
struct ErrorOutput<'a> {
    error: &'a str,
}

impl Report {
    /// `output` is what `--json` prints.
    pub fn new(text: impl Into<String>, output: impl Serialize) -> Self {
        Self {
            text: text.into(),
            is_file: false,
            json: json!(output),
            error: None,
            succeeded: true,
        }
    }

    /// The file has to escape control characters itself.
    pub fn of_file(text: String, output: impl Serialize) -> Self {
        Self {
            is_file: true,
            ..Self::new(text, output)
        }
    }

    /// For a command that has printed all that it has to say.
    pub fn silent() -> Self {
        Self::new("", Value::Null)
    }

    pub fn from_error(error: &anyhow::Error) -> Self {
        let message = reveal(&format!("{error:#}")).into_owned();
        let report = Self::new("", ErrorOutput { error: &message });

        Self {
            error: Some(message),
            ..report.failed()
        }
    }

    /// The same report, with the exit status 1.
    pub fn failed(self) -> Self {
        Self {
            succeeded: false,
            ..self
        }
    }

    pub fn print(&self, format: Format) {
        if let Some(error) = &self.error {
            eprintln!("Error: {error}");
        }

        match format {
            Format::Json if !self.json.is_null() => print_line(&format!("{:#}", self.json)),
            Format::Text if self.is_file => print_line(&self.text),
            // The text can quote strangers, who must not be able to control the terminal.
            Format::Text if !self.text.is_empty() => print_line(&reveal(&self.text)),
            _ => {}
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        if self.succeeded {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        }
    }
}

/// Unlike `println!`, it does not panic when the reader has gone, as after `| head`.
pub fn print_line(text: &str) {
    let _ = writeln!(io::stdout(), "{}", text.trim_end());
}
