//! A JSON, TOML or YAML file as one kind of tree, in which each value knows its bytes.

mod files;
mod json;
mod toml;
mod yaml;

use std::{collections::HashSet, ops::Range, path::Path};

pub use files::{Owner, Unreadable, read_text, shown_path, write_text};
use serde_json::Value;

const BYTE_ORDER_MARK: char = '\u{FEFF}';

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Syntax {
    /// With comments and trailing commas.
    Json,
    Toml,
    Yaml,
}

pub struct Document {
    /// As it is in the file, but without a byte-order mark. Spans count its bytes.
    pub text: String,
    pub syntax: Syntax,
    /// Always an object. For a file with no value it is empty, and so is its span.
    pub root: Node,
    has_byte_order_mark: bool,
    line_starts: Vec<usize>,
}

#[derive(Debug)]
pub struct Node {
    pub span: Range<usize>,
    pub content: Content,
}

#[derive(Debug)]
pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Object(Vec<Member>),
}

#[derive(Debug)]
pub struct Member {
    pub key: String,
    pub key_start: usize,
    pub value: Node,
}

/// Both count from 1, and the column counts characters.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

/// What is wrong with a file. The message never quotes a value.
#[derive(Debug)]
pub struct Fault {
    pub line: Option<usize>,
    pub message: String,
}

/// New text for some bytes of a document.
#[derive(Debug, Clone)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

struct SyntaxError {
    offset: usize,
    message: String,
}

impl Syntax {
    pub fn of(path: &Path) -> Self {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match extension.to_str() {
            Some("toml") => Self::Toml,
            Some("yaml" | "yml") => Self::Yaml,
            _ => Self::Json,
        }
    }
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        Self::parse(&read_text(path)?, Syntax::of(path))
    }

    pub fn parse(content: &str, syntax: Syntax) -> Result<Self, Fault> {
        let text = content.trim_start_matches(BYTE_ORDER_MARK);
        let source = without_lone_returns(text);
        let line_ends = source.match_indices('\n').map(|(offset, _)| offset + 1);

        let mut document = Self {
            text: text.to_owned(),
            syntax,
            root: Node::object(0..0, Vec::new()),
            has_byte_order_mark: text.len() < content.len(),
            line_starts: std::iter::once(0).chain(line_ends).collect(),
        };

        let (name, parsed) = match syntax {
            Syntax::Json => ("JSON", json::parse(&source)),
            Syntax::Toml => ("TOML", toml::parse(&source).map(Some)),
            Syntax::Yaml => ("YAML", yaml::parse(&source)),
        };
        match parsed {
            Ok(None) => {}
            Ok(Some(root)) if root.is_object() => document.root = root,
            Ok(Some(root)) => {
                return Err(document.fault(root.span.start, "it must hold an object of settings"));
            }
            Err(error) => {
                let message = format!("it cannot be read as {name}: {}", error.message);
                return Err(document.fault(error.offset, message));
            }
        }
        Ok(document)
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let before = self.text.get(self.line_starts[line - 1]..offset);
        let column = before.unwrap_or_default().chars().count() + 1;
        Position { line, column }
    }

    pub fn fault(&self, offset: usize, message: impl Into<String>) -> Fault {
        Fault {
            line: Some(self.position(offset).line),
            message: message.into(),
        }
    }

    /// The white space that begins the line which `offset` is in.
    pub fn indent_at(&self, offset: usize) -> &str {
        let line = &self.text[self.line_starts[self.position(offset).line - 1]..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// The file's new content. New lines end as the file's own do, and no other byte changes.
    pub fn spliced(&self, splices: &[Splice]) -> String {
        let line_end = if self.text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        let mut splices = splices.to_vec();
        splices.sort_by_key(|splice| splice.range.start);

        let mut text = self.text.clone();
        for splice in splices.into_iter().rev() {
            text.replace_range(splice.range, &splice.text.replace('\n', line_end));
        }
        if self.has_byte_order_mark {
            text.insert(0, BYTE_ORDER_MARK);
        }
        text
    }
}

/// Clients end a line, and so a comment, at a lone carriage return. The length stays the same.
fn without_lone_returns(text: &str) -> String {
    let lines: Vec<String> = text
        .split("\r\n")
        .map(|line| line.replace('\r', "\n"))
        .collect();
    lines.join("\r\n")
}

impl Splice {
    pub fn insert(offset: usize, text: impl Into<String>) -> Self {
        Self {
            range: offset..offset,
            text: text.into(),
        }
    }
}

impl Node {
    /// Of a key that is repeated the last counts, as it does in the clients.
    fn object(span: Range<usize>, mut members: Vec<Member>) -> Self {
        let mut seen = HashSet::new();
        members.reverse();
        members.retain(|member| seen.insert(member.key.clone()));
        members.sort_by_key(|member| member.key_start);

        let content = Content::Object(members);
        Self { span, content }
    }

    pub fn is_object(&self) -> bool {
        matches!(self.content, Content::Object(_))
    }

    /// None unless it is an object.
    pub fn members(&self) -> &[Member] {
        match &self.content {
            Content::Object(members) => members,
            _ => &[],
        }
    }

    /// None unless it is a list.
    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::List(items) => items,
            _ => &[],
        }
    }

    pub fn scalar(&self) -> Option<&Value> {
        match &self.content {
            Content::Scalar(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.scalar()?.as_str()
    }

    pub fn member(&self, key: &str) -> Option<&Member> {
        self.members().iter().find(|member| member.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.member(key).map(|member| &member.value)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.scalar()?.as_bool()
    }

    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Object(members) => members
                .iter()
                .map(|member| (member.key.as_str(), member.value.to_value()))
                .collect(),
        }
    }
}

/// A number of any syntax. One that JSON cannot write stays text.
fn number(text: &str) -> Value {
    text.parse().map_or_else(|_| text.into(), Value::Number)
}
