//! Claude Code: a command, or the project's `.mcp.json`.

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames},
};
use crate::{Config, Steps, launch::Launch, windows::CMD};

pub const CLIENT: Client = Client {
    id: "claude-code",
    title: "Claude Code",
    secret_syntax: SecretSyntax::Dollar,
    supports_sse: true,
    windows_path: None,
    needs_cmd: true,
    write_steps,
};

const ALLOW_LIST_NOTE: &str = "Claude Code 2.1.119 and later also work without `cmd /c`. Leave it \
    out if your organisation has an allow-list, which must match the command exactly.";

fn write_steps(setup: &Setup) -> Steps {
    let server = setup.server_object(&TypeNames::ALL);
    let file = setup.settings_file("mcpServers", server);

    let mut notes = Vec::new();
    if matches!(setup.launch, Launch::Local(local) if local.program == CMD) {
        notes.push(ALLOW_LIST_NOTE.to_owned());
    }

    Steps {
        command: Some(setup.transport_add_command("claude", "-e")),
        config: Some(Config::json(".mcp.json", &file)),
        notes,
        ..Steps::default()
    }
}
