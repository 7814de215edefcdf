//! Goose, which calls a server an extension: a link, or its `config.yaml`.

use mcpdex_model::name::url_segment;
use serde_json::{Map, Value, json};

use super::{
    Client,
    setup::{SecretSyntax, Setup, without_empty_members},
};
use crate::{
    Config, Steps,
    launch::{Launch, LocalLaunch, RemoteLaunch},
    shell::shell,
};

pub const CLIENT: Client = Client {
    id: "goose",
    title: "Goose",
    secret_syntax: SecretSyntax::Dollar,
    supports_sse: false,
    windows_path: Some(r"%APPDATA%\Block\goose\config\config.yaml"),
    needs_cmd: false,
    write_steps,
};

const TIMEOUT_SECONDS: u32 = 300;

/// The runners that Goose accepts in a link.
const LINK_RUNNERS: &[&str] = &["npx", "uvx", "docker"];

fn write_steps(setup: &Setup) -> Steps {
    match setup.launch {
        Launch::Local(local) => Steps {
            config: config(setup, local_extension(local)),
            link: local_link(setup.key, local),
            ..Steps::default()
        },
        Launch::Remote(remote) => Steps {
            command: session_command(remote),
            config: config(setup, remote_extension(setup, remote)),
            link: Some(remote_link(setup.key, remote)),
            ..Steps::default()
        },
    }
}

fn config(setup: &Setup, extension: Value) -> Option<Config> {
    let mut extension = without_empty_members(extension);
    extension["name"] = json!(setup.key);
    // Goose cannot read a program without `args`, and some releases a URL without `description`.
    match setup.launch {
        Launch::Local(local) => extension["args"] = json!(local.arg_strings()),
        Launch::Remote(_) => extension["description"] = json!(setup.server_name),
    }
    extension["enabled"] = json!(true);
    extension["timeout"] = json!(TIMEOUT_SECONDS);

    let file = setup.settings_file("extensions", extension);
    Config::yaml("~/.config/goose/config.yaml", &file)
}

fn local_extension(local: &LocalLaunch) -> Value {
    let mut secret_names = Vec::new();
    let mut written = Map::new();
    for variable in &local.env {
        if variable.value.as_secret().is_some() {
            secret_names.push(&variable.name);
        } else {
            written.insert(variable.name.clone(), variable.value.to_string().into());
        }
    }

    json!({
        "type": "stdio",
        "cmd": local.program,
        "args": local.arg_strings(),
        "envs": written,
        "env_keys": secret_names,
    })
}

fn remote_extension(setup: &Setup, remote: &RemoteLaunch) -> Value {
    let secret_names: Vec<_> = remote
        .headers
        .iter()
        .flat_map(|header| header.value.placeholders())
        .filter(|placeholder| placeholder.is_secret)
        .map(|secret| &secret.id)
        .collect();

    json!({
        "type": "streamable_http",
        "uri": remote.url.to_string(),
        "headers": setup.values_object(&remote.headers),
        "env_keys": secret_names,
    })
}

/// Starts one session with the server. The flag cannot carry headers.
fn session_command(remote: &RemoteLaunch) -> Option<String> {
    if !remote.headers.is_empty() {
        return None;
    }

    let flag = "--with-streamable-http-extension";
    Some(shell(["goose", "session", flag, &remote.url.to_string()]))
}

fn local_link(key: &str, local: &LocalLaunch) -> Option<String> {
    if !LINK_RUNNERS.contains(&local.program.as_str()) {
        return None;
    }

    let mut link = format!("goose://extension?name={key}&cmd={}", local.program);
    for argument in local.arg_strings() {
        link += &format!("&arg={}", url_segment(&argument));
    }
    // A link carries no values: Goose asks the user for each variable.
    for variable in &local.env {
        let name = &variable.name;
        link += &format!("&env={name}%3D{name}");
    }
    Some(link)
}

fn remote_link(key: &str, remote: &RemoteLaunch) -> String {
    let url = url_segment(&remote.url.to_string());

    let mut link = format!("goose://extension?name={key}&url={url}");
    for header in &remote.headers {
        // Goose decodes a header's value twice.
        let value = url_segment(&url_segment(&header.value.to_string()));
        link += &format!("&header={}%3D{value}", header.name);
    }
    link
}
