//! An audit's result, as text, JSON or SARIF.

mod sarif;
mod text;

use mcpdex_cli::print_line;
use mcpdex_model::{ServerName, text::one_line};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    config::Server,
    document::{Position, Unreadable},
    exit::Exit,
    finding::{Finding, Severity},
};

const MAX_LINE_CHARS: usize = 1000;

/// Prints one line, which text from a file or a server can neither break nor use to steer a terminal.
pub fn say(line: &str) {
    print_line(&one_line(line, MAX_LINE_CHARS));
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub servers: Vec<ServerReport>,
    pub unreadable: Vec<Unreadable>,
    /// What else could not be checked, and why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unchecked: Vec<String>,
    #[serde(skip)]
    pub file_count: usize,
}

#[derive(Serialize)]
pub struct ServerReport {
    pub file: String,
    pub line: usize,
    #[serde(skip)]
    pub column: usize,
    pub key: String,
    pub identity: Value,
    /// The other packages that run with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub with: Vec<Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub disabled: bool,
    pub listed: Vec<ServerName>,
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waived: Vec<Finding>,
    #[serde(skip)]
    pub unchecked: Option<String>,
}

impl Report {
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => text::render(self),
            Format::Json => format!("{:#}", json!(self)),
            Format::Sarif => format!("{:#}", sarif::render(self)),
        }
    }

    pub fn exit(&self, failing: Severity) -> Exit {
        if self.findings().any(|finding| finding.severity >= failing) {
            Exit::Failed
        } else if self.is_complete() {
            Exit::Success
        } else {
            Exit::Unchecked
        }
    }

    fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.servers.iter().flat_map(|server| &server.findings)
    }

    fn is_complete(&self) -> bool {
        self.unreadable.is_empty() && self.unchecked.is_empty()
    }
}

impl ServerReport {
    pub fn new(file: String, server: &Server) -> Self {
        Self {
            file,
            line: server.position.line,
            column: server.position.column,
            key: server.key.clone(),
            identity: server.launch.target.identity(),
            with: server.launch.companion_identities(),
            disabled: server.is_disabled,
            listed: Vec::new(),
            findings: Vec::new(),
            waived: Vec::new(),
            unchecked: None,
        }
    }

    fn position_of(&self, finding: &Finding) -> Position {
        finding.position.unwrap_or(Position {
            line: self.line,
            column: self.column,
        })
    }
}
