//! Cursor: a link, or its `mcp.json`.

use base64::{Engine, prelude::BASE64_STANDARD};
use mcpdex_model::name::url_segment;

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames},
};
use crate::{Config, Steps};

pub const CLIENT: Client = Client {
    id: "cursor",
    title: "Cursor",
    secret_syntax: SecretSyntax::DollarEnv,
    supports_sse: true,
    windows_path: Some(r"%USERPROFILE%\.cursor\mcp.json"),
    needs_cmd: false,
    write_steps,
};

fn write_steps(setup: &Setup) -> Steps {
    let server = setup.server_object(&TypeNames::NONE);

    let key = setup.key;
    let encoded_server = url_segment(&BASE64_STANDARD.encode(server.to_string()));
    let link = format!("https://cursor.com/install-mcp?name={key}&config={encoded_server}");

    let file = setup.settings_file("mcpServers", server);
    Steps {
        link: Some(link),
        config: Some(Config::json("~/.cursor/mcp.json", &file)),
        ..Steps::default()
    }
}
