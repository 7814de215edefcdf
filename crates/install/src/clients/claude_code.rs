//! Claude Code: a command, or the project's `.mcp.json`.

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames, transport_name},
};
use crate::{Config, Steps, launch::Launch, shell::ShellCommand};

pub const CLIENT: Client = Client {
    id: "claude-code",
    title: "Claude Code",
    secret_syntax: SecretSyntax::Dollar,
    supports_sse: true,
    write_steps,
};

fn write_steps(setup: &Setup) -> Steps {
    let server = setup.server_object(&TypeNames::ALL);
    let file = setup.settings_file("mcpServers", server);

    Steps {
        command: Some(add_command(setup)),
        config: Some(Config::json(".mcp.json", &file)),
        ..Steps::default()
    }
}

/// `-e` and `--header` take all the words after them, so the server's name must come first.
fn add_command(setup: &Setup) -> String {
    let add = ShellCommand::new(&["claude", "mcp", "add"]);
    let command = match setup.launch {
        Launch::Local(local) => add
            .arg(setup.key)
            .args(setup.assignment_flags("-e", &local.env))
            .arg("--")
            .args(local.words()),
        Launch::Remote(remote) => add
            .args(["--transport", transport_name(remote.transport)])
            .arg(setup.key)
            .arg(&remote.url)
            .args(setup.header_flags("--header", &remote.headers)),
    };
    command.quoted()
}
