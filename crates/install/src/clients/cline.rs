//! Cline: a command, or its settings file.

use serde_json::json;

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames, transport_name},
};
use crate::{Config, Steps, launch::Launch, shell::ShellCommand};

pub const CLIENT: Client = Client {
    id: "cline",
    title: "Cline",
    secret_syntax: SecretSyntax::Placeholder,
    supports_sse: true,
    windows_path: Some(r"%USERPROFILE%\.cline\data\settings\cline_mcp_settings.json"),
    needs_cmd: true,
    write_steps,
};

const PATH: &str = "~/.cline/data/settings/cline_mcp_settings.json";
const TYPE_NAMES: TypeNames = TypeNames {
    http: Some("streamableHttp"),
    ..TypeNames::ALL
};
const EXTENSION_NOTE: &str =
    "For the editor extension, move the members of \"transport\" up one level.";

fn write_steps(setup: &Setup) -> Steps {
    let server = json!({"transport": setup.server_object(&TYPE_NAMES)});
    let file = setup.settings_file("mcpServers", server);

    Steps {
        command: install_command(setup),
        config: Some(Config::json(PATH, &file)),
        notes: vec![EXTENSION_NOTE.to_owned()],
        ..Steps::default()
    }
}

fn install_command(setup: &Setup) -> Option<String> {
    let install = ShellCommand::new(&["cline", "mcp", "install", setup.key, "--yes"]);
    let command = match setup.launch {
        // Cline has no flag for environment variables.
        Launch::Local(local) if !local.env.is_empty() => return None,
        Launch::Local(local) => install.arg("--").args(local.words()),
        Launch::Remote(remote) => install
            .args(["--transport", transport_name(remote.transport)])
            .args(setup.header_flags("--header", &remote.headers))
            .arg(&remote.url),
    };
    Some(command.quoted())
}
