//! The parts of a file that hold servers.
//!
//! Every file is searched for every client's section, so a file can have any name.

use super::is_server;
use crate::document::{Document, Fault, Member, Node, Syntax};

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
        let obeys_enabled = SECTIONS_WITH_ENABLED.contains(&path[0]);
        for section in at_path(root, path) {
            if section.items().iter().any(Node::is_object) {
                let message = format!("`{}` must be an object with a key for each server", path[0]);
                return Err(document.fault(section.span.start, message));
            }
            // A server may be named like a section, and then its `env` is no server.
            let is_wanted = if is_server(section) {
                is_server
            } else {
                Node::is_object
            };
            entries.extend(members(Some(section), is_wanted, obeys_enabled));
        }
    }
    let dotted = members(Some(root), is_server, false);
    entries.extend(dotted.filter(|entry| entry.member.key.starts_with("mcp.servers.")));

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
    if may_be_bare {
        entries.extend(members(Some(root), is_server, false));
    }

    entries.sort_by_key(|entry| entry.member.key_start);
    entries.dedup_by(|a, b| std::ptr::eq(a.member, b.member));
    Ok(entries)
}

/// VS Code's settings may join any of the keys with dots, as in `"mcp.servers"`.
fn at_path<'a>(node: &'a Node, path: &[&str]) -> Vec<&'a Node> {
    if path.is_empty() {
        return vec![node];
    }
    let mut found = Vec::new();
    for length in 1..=path.len() {
        if let Some(inner) = node.get(&path[..length].join(".")) {
            found.extend(at_path(inner, &path[length..]));
        }
    }
    found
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
