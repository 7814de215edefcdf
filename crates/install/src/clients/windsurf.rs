//! Windsurf: its `mcp_config.json`.

use serde_json::json;

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames, without_empty_members},
};
use crate::{Config, Os, Steps, launch::Launch};

pub const CLIENT: Client = Client {
    id: "windsurf",
    title: "Windsurf (Devin Desktop)",
    secret_syntax: SecretSyntax::DollarEnv,
    supports_sse: true,
    windows_path: Some(r"%APPDATA%\devin\mcp_config.json"),
    needs_cmd: true,
    write_steps,
};

fn write_steps(setup: &Setup) -> Steps {
    let server = match setup.launch {
        Launch::Local(_) => setup.server_object(&TypeNames::NONE),
        Launch::Remote(remote) => without_empty_members(json!({
            "serverUrl": remote.url.to_string(),
            "headers": setup.values_object(&remote.headers),
        })),
    };
    let file = setup.settings_file("mcpServers", server);
    let older_path = match setup.os {
        Os::Posix => "~/.codeium/windsurf/mcp_config.json",
        Os::Windows => r"%USERPROFILE%\.codeium\windsurf\mcp_config.json",
    };

    Steps {
        config: Some(Config::json("~/.config/devin/mcp_config.json", &file)),
        notes: vec![format!("Older builds read {older_path}.")],
        ..Steps::default()
    }
}
