//! Any other client: the settings that most clients read.

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames},
};
use crate::{Config, Steps, launch::Launch, shell::ShellCommand};

pub const CLIENT: Client = Client {
    id: "generic",
    title: "Other clients",
    secret_syntax: SecretSyntax::Placeholder,
    supports_sse: true,
    windows_path: None,
    needs_cmd: true,
    write_steps,
};

fn write_steps(setup: &Setup) -> Steps {
    let server = setup.server_object(&TypeNames::REMOTE_ONLY);
    let file = setup.settings_file("mcpServers", server);

    let mut notes = Vec::new();
    if let Launch::Remote(remote) = setup.launch {
        let bridge = ShellCommand::new(&["npx", "-y", "mcp-remote"])
            .arg(&remote.url)
            .args(setup.header_flags("--header", &remote.headers))
            .quoted();
        if let Some(bridge) = setup.os.command(bridge, Some(setup.launch)) {
            notes.push(format!("A client that speaks only stdio can run: {bridge}"));
        }
    }

    Steps {
        config: Some(Config::json("the client's MCP settings", &file)),
        notes,
        ..Steps::default()
    }
}
