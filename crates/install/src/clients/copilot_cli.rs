//! GitHub Copilot CLI: a command, or its `mcp-config.json`.
//!
//! The server's key is its full name, because that is what a registry policy matches on.

use serde_json::json;

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames},
};
use crate::{Config, Steps};

pub const CLIENT: Client = Client {
    id: "copilot-cli",
    title: "Copilot CLI",
    secret_syntax: SecretSyntax::Dollar,
    supports_sse: true,
    windows_path: Some(r"%USERPROFILE%\.copilot\mcp-config.json"),
    needs_cmd: false,
    write_steps,
};

fn write_steps(setup: &Setup) -> Steps {
    let setup = Setup {
        key: setup.server_name,
        ..*setup
    };

    let mut server = setup.server_object(&TypeNames::ALL);
    server["tools"] = json!(["*"]);
    let file = setup.settings_file("mcpServers", server);

    Steps {
        command: Some(setup.transport_add_command("copilot", "--env")),
        config: Some(Config::json("~/.copilot/mcp-config.json", &file)),
        ..Steps::default()
    }
}
