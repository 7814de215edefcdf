//! VS Code: a command, a link, the workspace's `mcp.json`, or the portable `.mcp.json`.
//!
//! Every placeholder becomes an input, which VS Code asks the user for. The server's key is its
//! full name, because that is what a registry policy matches on.

use mcpdex_model::{name::url_segment, text::one_line};
use serde_json::{Value, json};

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames, transport_name, without_empty_members},
};
use crate::{
    Config, Steps,
    launch::{Launch, NamedValue},
    shell::shell,
    text::{Placeholder, Text},
};

pub const CLIENT: Client = Client {
    id: "vscode",
    title: "VS Code",
    secret_syntax: SecretSyntax::Placeholder,
    supports_sse: true,
    windows_path: Some(r".vscode\mcp.json"),
    needs_cmd: false,
    write_steps,
};

const MAX_PROMPT_LENGTH: usize = 200;

fn write_steps(setup: &Setup) -> Steps {
    let name = setup.server_name;
    let server = server_object(setup.launch);
    let inputs: Vec<Value> = setup.placeholders().into_iter().map(input).collect();

    let file = without_empty_members(json!({"inputs": inputs, "servers": {name: server}}));
    let portable = portable_steps(setup);
    Steps {
        alternative_config: portable.config,
        notes: portable.notes,
        command: Some(add_command(name, &server, &inputs)),
        link: Some(link(name, &server, &inputs)),
        config: Some(Config::json(".vscode/mcp.json", &file)),
        ..Steps::default()
    }
}

/// VS Code shares `.mcp.json` with other clients. It has no inputs, so VS Code asks for nothing.
fn portable_steps(setup: &Setup) -> Steps {
    let setup = Setup {
        key: setup.server_name,
        secret_syntax: SecretSyntax::Dollar,
        ..*setup
    };
    let file = setup.settings_file("mcpServers", setup.server_object(&TypeNames::ALL));

    let mut steps = Steps {
        config: Some(Config::json(".mcp.json", &file)),
        ..Steps::default()
    };
    for note in setup.placeholder_notes(&steps) {
        steps.notes.push(format!("With .mcp.json: {note}"));
    }
    steps
}

fn server_object(launch: &Launch) -> Value {
    let server = match launch {
        Launch::Local(local) => json!({
            "type": "stdio",
            "command": local.program,
            "args": local.args.iter().map(with_inputs).collect::<Value>(),
            "env": values_object(&local.env),
        }),
        Launch::Remote(remote) => json!({
            "type": transport_name(remote.transport),
            "url": with_inputs(&remote.url),
            "headers": values_object(&remote.headers),
        }),
    };
    without_empty_members(server)
}

fn values_object(values: &[NamedValue]) -> Value {
    values
        .iter()
        .map(|named| (named.name.as_str(), with_inputs(&named.value)))
        .collect()
}

fn with_inputs(text: &Text) -> String {
    text.render(|placeholder| format!("${{input:{}}}", placeholder.id))
}

/// The question that VS Code asks for a placeholder.
fn input(placeholder: &Placeholder) -> Value {
    let description = placeholder.description.as_ref().unwrap_or(&placeholder.id);
    let description = prompt_text(description);

    if placeholder.choices.is_empty() {
        return json!({
            "type": "promptString",
            "id": placeholder.id,
            "description": description,
            "password": placeholder.is_secret,
        });
    }

    let options = placeholder.choices.iter().map(|choice| prompt_text(choice));
    json!({
        "type": "pickString",
        "id": placeholder.id,
        "description": description,
        "options": options.collect::<Value>(),
    })
}

/// The publisher's text as one short line, with nothing in it that VS Code would expand.
fn prompt_text(text: &str) -> String {
    Text::new(&one_line(text, MAX_PROMPT_LENGTH)).to_string()
}

/// The command takes one object: the name, the server's members and the inputs.
fn add_command(name: &str, server: &Value, inputs: &[Value]) -> String {
    let mut definition = json!({"name": name});
    if let Some(members) = server.as_object() {
        for (key, value) in members {
            definition[key] = value.clone();
        }
    }
    definition["inputs"] = json!(inputs);

    let definition = without_empty_members(definition).to_string();
    shell(["code", "--add-mcp", &definition])
}

fn link(name: &str, server: &Value, inputs: &[Value]) -> String {
    let mut link = format!(
        "https://vscode.dev/redirect/mcp/install?name={}&config={}",
        url_segment(name),
        url_segment(&server.to_string())
    );
    if !inputs.is_empty() {
        link += &format!("&inputs={}", url_segment(&json!(inputs).to_string()));
    }
    link
}
