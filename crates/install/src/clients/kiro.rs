//! Kiro: a link, or its `mcp.json`.

use mcpdex_model::name::url_segment;

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames},
};
use crate::{Config, Steps};

pub const CLIENT: Client = Client {
    id: "kiro",
    title: "Kiro",
    secret_syntax: SecretSyntax::Dollar,
    supports_sse: true,
    windows_path: Some(r"%USERPROFILE%\.kiro\settings\mcp.json"),
    needs_cmd: false,
    write_steps,
};

const APPROVAL_NOTE: &str = "Kiro reads a variable only after you approve it when asked.";

fn write_steps(setup: &Setup) -> Steps {
    let server = setup.server_object(&TypeNames::NONE);

    let key = setup.key;
    let encoded_server = url_segment(&server.to_string());
    let link = format!("https://kiro.dev/launch/mcp/add?name={key}&config={encoded_server}");

    let mut notes = Vec::new();
    if setup.refers_to_secret() {
        notes.push(APPROVAL_NOTE.to_owned());
    }

    let file = setup.settings_file("mcpServers", server);
    Steps {
        link: Some(link),
        config: Some(Config::json("~/.kiro/settings/mcp.json", &file)),
        notes,
        ..Steps::default()
    }
}
