//! What one server's entry starts or reaches.

use serde_json::Value;

use crate::{
    document::{Content, Node},
    launch::{Identity, Launch, Variables, Word},
};

const URL_MEMBERS: &[&str] = &["httpUrl", "serverUrl", "url", "uri"];
const COMMAND_MEMBERS: &[&str] = &["command", "cmd"];
const VARIABLE_MEMBERS: &[&str] = &["env", "envs", "environment"];
/// Claude Code runs it for a remote's headers.
const HELPER_MEMBER: &str = "headersHelper";
/// Prose, and what is read as a launch of its own.
const UNSCANNED_MEMBERS: &[&str] = &["description", "command", "cmd", "args", "transport"];

/// Whether an object says how to start or reach a server.
pub fn is_server(node: &Node) -> bool {
    // In a section, any of these names could be the key of a server.
    let has = |name: &&str| {
        let value = node.get(name);
        value.is_some_and(|value| !value.is_object() || value.get("path").is_some())
    };
    URL_MEMBERS.iter().chain(COMMAND_MEMBERS).any(has)
        || node.get("transport").is_some_and(is_server)
}

/// At least one. Clients differ in which command or URL of an entry they take, so each counts.
pub fn launches(entry: &Node) -> Result<Vec<Launch>, &'static str> {
    let mut launches: Vec<Launch> = Vec::new();
    for launch in all_launches(entry)? {
        let identity = Identity::of(&launch);
        if launches.iter().all(|other| Identity::of(other) != identity) {
            launches.push(launch);
        }
    }
    if launches.is_empty() {
        launches.push(Launch::unknown("it has neither a command nor a URL"));
    }
    Ok(launches)
}

fn all_launches(entry: &Node) -> Result<Vec<Launch>, &'static str> {
    let mut launches = Vec::new();

    for command in COMMAND_MEMBERS.iter().filter_map(|name| entry.get(name)) {
        if command.is_object() {
            // Zed's older form.
            launches.push(command_launch(command.get("path"), command)?);
        } else if words(command).iter().any(|word| !word.text.is_empty()) {
            launches.push(command_launch(Some(command), entry)?);
        }
    }
    let urls = URL_MEMBERS.iter().filter_map(|name| entry.text(name));
    launches.extend(urls.filter(|url| !url.is_empty()).map(Launch::of_url));
    if let Some(transport) = entry.get("transport") {
        launches.extend(all_launches(transport)?);
    }

    if let Some(first) = launches.first_mut() {
        first.add_packages_in(&other_lines(entry), &variables(entry))?;
        if let Some(helper) = entry.text(HELPER_MEMBER) {
            first.add_helper(helper);
        }
    }
    Ok(launches)
}

fn command_launch(command: Option<&Node>, entry: &Node) -> Result<Launch, &'static str> {
    let parts = command.into_iter().chain(entry.get("args"));
    let words: Vec<Word> = parts.flat_map(words).collect();
    let variables = variables(entry);

    let mut launch = Launch::of_command(&words, &variables);
    launch.add_packages_in(&[words], &variables)?;
    Ok(launch)
}

fn variables(entry: &Node) -> Variables {
    let mut variables = Variables::default();
    let tables = VARIABLE_MEMBERS.iter().filter_map(|name| entry.get(name));
    for member in tables.flat_map(Node::members) {
        variables.set(&member.key, member.value.as_str().unwrap_or_default());
    }
    variables
}

/// Each further value, as a command line that something might run.
fn other_lines(node: &Node) -> Vec<Vec<Word>> {
    if !node.is_object() {
        return vec![words(node)];
    }
    let members = node.members().iter();
    members
        .filter(|member| !UNSCANNED_MEMBERS.contains(&member.key.as_str()))
        .flat_map(|member| other_lines(&member.value))
        .collect()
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
