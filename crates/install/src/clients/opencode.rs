//! opencode: a command, or its `opencode.jsonc`.

use serde_json::json;

use super::{
    Client,
    setup::{SecretSyntax, Setup, without_empty_members},
};
use crate::{Config, Steps, launch::Launch};

pub const CLIENT: Client = Client {
    id: "opencode",
    title: "opencode",
    secret_syntax: SecretSyntax::BracedEnv,
    supports_sse: true,
    windows_path: Some(r"%USERPROFILE%\.config\opencode\opencode.jsonc"),
    needs_cmd: false,
    write_steps,
};

fn write_steps(setup: &Setup) -> Steps {
    let server = match setup.launch {
        Launch::Local(local) => json!({
            "type": "local",
            "command": local.words(),
            "environment": setup.values_object(&local.env),
        }),
        Launch::Remote(remote) => json!({
            "type": "remote",
            "url": remote.url.to_string(),
            "headers": setup.values_object(&remote.headers),
        }),
    };
    let file = setup.settings_file("mcp", without_empty_members(server));

    Steps {
        command: Some(setup.mcp_add_command("opencode")),
        config: Some(Config::json("~/.config/opencode/opencode.jsonc", &file)),
        ..Steps::default()
    }
}
