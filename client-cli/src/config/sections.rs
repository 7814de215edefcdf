//! The parts of a file that hold servers.
//!
//! Every file is searched for every client's section, so a file can have any name.

use super::is_server;
use crate::document::{Content, Document, Fault, Member, Node, Syntax};

/// Each member of these is a server.
const SECTIONS: &[&[&str]] = &[
    &["mcpServers"],
    &["servers"],
    &["mcp_servers"],
    &["context_servers"],
    &["mcp", "servers"],
    &["settings", "mcp", "servers"],
    &["customizations", "vscode", "mcp", "servers"],
    &["customizations", "vscode", "settings", "mcp", "servers"],
];

/// The clients of these sections obey `"enabled": false`.
const SECTIONS_WITH_ENABLED: &[&str] = &["mcp_servers", "context_servers"];

pub struct Entry<'a> {
    pub member: &'a Member,
    pub obeys_enabled: bool,
}

/// In the order of the file.
pub fn entries(document: &Document, may_be_bare: bool) -> Result<Vec<Entry<'_>>, Fault> {
    let root = &document.root;
    let mut entries = Vec::new();

    for path in SECTIONS {
        let Some(section) = path.iter().try_fold(root, |node, key| node.get(key)) else {
            continue;
        };
        if matches!(&section.content, Content::List(items) if items.iter().any(Node::is_object)) {
            let message = format!("`{}` must be an object with a key for each server", path[0]);
            return Err(document.fault(section.span.start, message));
        }
        // It is a server that is named like a section.
        if section.text("command").or(section.text("url")).is_some() {
            continue;
        }
        let obeys_enabled = SECTIONS_WITH_ENABLED.contains(&path[0]);
        entries.extend(members(Some(section), Node::is_object, obeys_enabled));
    }

    // Claude Code's own file has servers for each of the user's projects.
    for project in root.get("projects").map(Node::members).unwrap_or_default() {
        entries.extend(members(
            project.value.get("mcpServers"),
            Node::is_object,
            false,
        ));
    }

    // The sections of opencode and Goose hold other things too.
    entries.extend(members(root.get("mcp"), is_server, true));
    if document.syntax == Syntax::Yaml {
        entries.extend(members(root.get("extensions"), is_server, true));
    }

    // A plugin's file may be a bare map of servers.
    if may_be_bare && entries.is_empty() {
        entries.extend(members(Some(root), is_server, false));
    }

    entries.sort_by_key(|entry| entry.member.key_start);
    Ok(entries)
}

fn members(
    section: Option<&Node>,
    is_wanted: fn(&Node) -> bool,
    obeys_enabled: bool,
) -> impl Iterator<Item = Entry<'_>> {
    let members = section.map(Node::members).unwrap_or_default().iter();
    members
        .filter(move |member| is_wanted(&member.value))
        .map(move |member| Entry {
            member,
            obeys_enabled,
        })
}
