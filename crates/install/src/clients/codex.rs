//! Codex: a command, or its `config.toml`.
//!
//! Codex expands nothing inside a value. It can only take a whole value, or a bearer token, from a
//! variable that the settings name.

use serde_json::{Map, Value, json};

use super::{
    Client,
    setup::{SecretSyntax, Setup, without_empty_members},
};
use crate::{
    Config, Steps,
    launch::{Launch, LocalLaunch, NamedValue, RemoteLaunch},
    shell::ShellCommand,
};

pub const CLIENT: Client = Client {
    id: "codex",
    title: "Codex",
    secret_syntax: SecretSyntax::Placeholder,
    supports_sse: false,
    windows_path: Some(r"%USERPROFILE%\.codex\config.toml"),
    needs_cmd: true,
    write_steps,
};

const NO_FLAG_NOTE: &str = "Codex has no flag for these settings, so use the file.";

fn write_steps(setup: &Setup) -> Steps {
    match setup.launch {
        Launch::Local(local) => local_steps(setup, local),
        Launch::Remote(remote) => remote_steps(setup, remote),
    }
}

fn local_steps(setup: &Setup, local: &LocalLaunch) -> Steps {
    let mut passed_on = Vec::new();
    let mut written = Vec::new();
    for variable in &local.env {
        let secret = variable.value.as_secret();
        if secret.is_some_and(|secret| secret.id == variable.name) {
            passed_on.push(&variable.name);
        } else {
            written.push(variable.clone());
        }
    }

    let table = json!({
        "command": local.program,
        "args": local.arg_strings(),
        "env_vars": passed_on,
        "env": setup.values_object(&written),
    });
    if !passed_on.is_empty() {
        return file_only(setup, table);
    }

    let command = ShellCommand::new(&["codex", "mcp", "add", setup.key])
        .args(setup.assignment_flags("--env", &written))
        .arg("--")
        .args(local.words());
    command_or_file(setup, command, table)
}

fn remote_steps(setup: &Setup, remote: &RemoteLaunch) -> Steps {
    let headers = Headers::group(&remote.headers);
    let url = remote.url.to_string();

    let table = json!({
        "url": url,
        "bearer_token_env_var": headers.bearer_variable,
        "env_http_headers": headers.from_variables,
        "http_headers": setup.values_object(&headers.written),
    });
    if !headers.from_variables.is_empty() || !headers.written.is_empty() {
        return file_only(setup, table);
    }

    let mut command = ShellCommand::new(&["codex", "mcp", "add", setup.key, "--url", &url]);
    if let Some(variable) = headers.bearer_variable {
        command = command.args(["--bearer-token-env-var", variable]);
    }
    command_or_file(setup, command, table)
}

/// A remote's headers, by where Codex gets their values.
#[derive(Default)]
struct Headers<'a> {
    /// The variable that holds the token for `Authorization: Bearer`.
    bearer_variable: Option<&'a str>,
    /// For each header that is one secret, the variable that holds it.
    from_variables: Map<String, Value>,
    /// The headers whose values are written in the file.
    written: Vec<NamedValue>,
}

impl<'a> Headers<'a> {
    fn group(headers: &'a [NamedValue]) -> Self {
        let mut grouped = Self::default();

        for header in headers {
            let is_authorization = header.name.eq_ignore_ascii_case("authorization");
            if is_authorization && let Some(token) = header.value.as_secret_after("Bearer ") {
                grouped.bearer_variable = Some(&token.id);
            } else if let Some(secret) = header.value.as_secret() {
                let name = header.name.clone();
                grouped.from_variables.insert(name, json!(secret.id));
            } else {
                grouped.written.push(header.clone());
            }
        }

        grouped
    }
}

fn command_or_file(setup: &Setup, command: ShellCommand, table: Value) -> Steps {
    Steps {
        command: Some(command.quoted()),
        config: config(setup, table),
        ..Steps::default()
    }
}

fn file_only(setup: &Setup, table: Value) -> Steps {
    Steps {
        config: config(setup, table),
        notes: vec![NO_FLAG_NOTE.to_owned()],
        ..Steps::default()
    }
}

fn config(setup: &Setup, table: Value) -> Option<Config> {
    let file = setup.settings_file("mcp_servers", without_empty_members(table));
    Config::toml("~/.codex/config.toml", &file)
}
