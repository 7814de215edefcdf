//! Gemini CLI: a command, or its `settings.json`.

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames, transport_name},
};
use crate::{Config, Steps, launch::Launch, shell::ShellCommand};

pub const CLIENT: Client = Client {
    id: "gemini",
    title: "Gemini CLI",
    secret_syntax: SecretSyntax::Dollar,
    supports_sse: true,
    write_steps,
};

const SECRET_WARNING: &str = "A later `gemini mcp add`, run while a secret's variable is set, \
    writes its value into the file.";

fn write_steps(setup: &Setup) -> Steps {
    let server = setup.server_object(&TypeNames::REMOTE_ONLY);
    let file = setup.settings_file("mcpServers", server);

    let mut notes = Vec::new();
    if refers_to_secret(setup.launch) {
        notes.push(SECRET_WARNING.to_owned());
    }

    Steps {
        command: Some(add_command(setup)),
        config: Some(Config::json("~/.gemini/settings.json", &file)),
        notes,
        ..Steps::default()
    }
}

fn add_command(setup: &Setup) -> String {
    let add = ShellCommand::new(&["gemini", "mcp", "add", "-s", "user"]);
    let command = match setup.launch {
        Launch::Local(local) => add
            .args(setup.assignment_flags("-e", &local.env))
            .arg(setup.key)
            .arg(&local.program)
            .arg("--")
            .args(&local.args),
        Launch::Remote(remote) => add
            .args(["-t", transport_name(remote.transport)])
            .args(setup.header_flags("-H", &remote.headers))
            .arg(setup.key)
            .arg(&remote.url),
    };
    command.quoted()
}

/// Only variables and headers refer to secrets. In an argument or a URL, the user types them.
fn refers_to_secret(launch: &Launch) -> bool {
    let values = match launch {
        Launch::Local(local) => &local.env,
        Launch::Remote(remote) => &remote.headers,
    };

    values
        .iter()
        .flat_map(|named| named.value.placeholders())
        .any(|placeholder| placeholder.is_secret)
}
