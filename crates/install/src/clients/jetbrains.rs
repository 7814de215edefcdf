//! AI Assistant in the JetBrains IDEs: JSON that the user pastes into a dialog.

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames},
};
use crate::{Config, Steps, launch::Launch};

pub const CLIENT: Client = Client {
    id: "jetbrains",
    title: "JetBrains AI Assistant",
    secret_syntax: SecretSyntax::Placeholder,
    supports_sse: true,
    windows_path: None,
    needs_cmd: true,
    write_steps,
};

const DIALOG: &str = "Settings | Tools | AI Assistant | Model Context Protocol (MCP) | Add";
const HEADERS_NOTE: &str =
    "If your IDE does not send the headers, use the bridge in the steps for other clients.";

fn write_steps(setup: &Setup) -> Steps {
    let server = setup.server_object(&TypeNames::NONE);
    let file = setup.settings_file("mcpServers", server);

    let mut notes = Vec::new();
    if matches!(setup.launch, Launch::Remote(remote) if !remote.headers.is_empty()) {
        notes.push(HEADERS_NOTE.to_owned());
    }

    Steps {
        config: Some(Config::json(DIALOG, &file)),
        notes,
        ..Steps::default()
    }
}
