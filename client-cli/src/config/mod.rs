//! Clients' configuration files, and the servers in them.

mod indexes;
pub mod places;
mod sections;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub(crate) use indexes::confirm_indexes;
use mcpdex_model::lookup::LookupSubject;
use serde_json::Value;

use crate::{
    document::{Content, Document, Fault, Member, Node, Position, Unreadable},
    launch::{Launch, Word},
    secrets::{self, Secret},
};

const MAX_SERVERS: usize = 2000;

const URL_MEMBERS: &[&str] = &["httpUrl", "serverUrl", "url", "uri"];
const COMMAND_MEMBERS: &[&str] = &["command", "cmd"];
const VARIABLE_MEMBERS: &[&str] = &["env", "envs", "environment"];

/// Only the clients of these files obey `"disabled": true`. Any other would start the server.
const FILES_WITH_DISABLED: &[&str] = &[
    ".kiro/settings/mcp.json",
    "cline_mcp_settings.json",
    "mcp_config.json",
    "mcp_config.local.json",
];

pub struct ConfigFile {
    pub path: PathBuf,
    pub document: Document,
    pub servers: Vec<Server>,
}

/// One entry of a file.
pub struct Server {
    pub key: String,
    /// Where its key is.
    pub position: Position,
    pub launch: Launch,
    pub is_disabled: bool,
    pub secrets: Vec<Secret>,
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self, Unreadable> {
        let file = Document::read(path).and_then(|document| Self::new(path, document));
        file.map_err(|fault| fault.at(path))
    }

    pub fn new(path: &Path, document: Document) -> Result<Self, Fault> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let entries = sections::entries(&document, name.contains("mcp"))?;
        if entries.len() > MAX_SERVERS {
            return Err(Fault::of_file(format!(
                "it has more than {MAX_SERVERS} servers"
            )));
        }

        let obeys_disabled = FILES_WITH_DISABLED.iter().any(|name| path.ends_with(name));
        let mut servers = Vec::new();
        for entry in entries {
            let Member {
                key,
                key_start,
                value,
            } = entry.member;
            servers.push(Server {
                key: key.clone(),
                position: document.position(*key_start),
                launch: launch(value),
                is_disabled: (obeys_disabled && value.flag("disabled") == Some(true))
                    || (entry.obeys_enabled && value.flag("enabled") == Some(false)),
                secrets: secrets::find(value),
            });
        }

        Ok(Self {
            path: path.to_owned(),
            document,
            servers,
        })
    }

    pub fn enabled_servers(&self) -> impl Iterator<Item = &Server> {
        self.servers.iter().filter(|server| !server.is_disabled)
    }

    /// What the registry is asked about.
    pub fn subjects(&self) -> impl Iterator<Item = LookupSubject> {
        self.enabled_servers()
            .flat_map(|server| server.launch.subjects())
    }
}

/// Whether an object says how to start or reach a server.
pub fn is_server(node: &Node) -> bool {
    let has = |name: &&str| node.get(name).is_some();
    URL_MEMBERS.iter().chain(COMMAND_MEMBERS).any(has)
        || node.get("transport").is_some_and(is_server)
}

fn launch(entry: &Node) -> Launch {
    let mut urls = URL_MEMBERS.iter().filter_map(|name| entry.text(name));
    let url = urls.find(|url| !url.is_empty());
    let command = COMMAND_MEMBERS.iter().find_map(|name| entry.get(name));
    let command =
        command.filter(|command| command.to_value() != "" && !command.to_value().is_null());

    match (command, url) {
        // Zed's older form.
        (Some(command), None) if command.is_object() => {
            command_launch(command.get("path"), command)
        }
        (Some(command), None) => command_launch(Some(command), entry),
        (None, Some(url)) => Launch::of_url(url),
        (Some(command), Some(url)) => {
            let is_remote = !matches!(entry.text("type"), None | Some("stdio" | "local"));
            let local = command_launch(Some(command), entry);
            // Clients differ in which they take, so the command's packages are always checked.
            if is_remote {
                Launch::of_url(url).beside(local)
            } else {
                local
            }
        }
        (None, None) => match entry.get("transport") {
            Some(transport) if transport.is_object() => launch(transport),
            _ => Launch::unknown("it has neither a command nor a URL"),
        },
    }
}

fn command_launch(command: Option<&Node>, entry: &Node) -> Launch {
    let parts = command.into_iter().chain(entry.get("args"));
    let words: Vec<Word> = parts.flat_map(words).collect();

    let tables = VARIABLE_MEMBERS.iter().filter_map(|name| entry.get(name));
    let variables = tables
        .flat_map(Node::members)
        .map(|member| member.key.as_str());
    Launch::of_command(&words, variables)
}

fn words(node: &Node) -> Vec<Word> {
    let text = match &node.content {
        Content::List(items) => return items.iter().flat_map(words).collect(),
        Content::Scalar(Value::Null) | Content::Object(_) => return Vec::new(),
        Content::Scalar(Value::String(text)) => text.clone(),
        Content::Scalar(other) => other.to_string(),
    };
    let span = node.span.clone();
    vec![Word { text, span }]
}
