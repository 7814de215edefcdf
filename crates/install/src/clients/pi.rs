//! Pi: a command, or its `mcp.json`.

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames},
};
use crate::{Config, Steps};

pub const CLIENT: Client = Client {
    id: "pi",
    title: "Pi",
    secret_syntax: SecretSyntax::Dollar,
    supports_sse: false,
    windows_path: Some(r"%USERPROFILE%\.pi\agent\mcp.json"),
    needs_cmd: false,
    write_steps,
};

fn write_steps(setup: &Setup) -> Steps {
    let server = setup.server_object(&TypeNames::NONE);
    let file = setup.settings_file("mcpServers", server);

    Steps {
        command: Some(setup.mcp_add_command("pi")),
        config: Some(Config::json("~/.pi/agent/mcp.json", &file)),
        ..Steps::default()
    }
}
