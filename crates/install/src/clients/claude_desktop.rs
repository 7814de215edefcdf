//! Claude Desktop and claude.ai: a file for a package, and a form for a remote.

use mcpdex_model::name::url_segment;

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames},
};
use crate::{
    Config, Os, Steps,
    launch::{Launch, RemoteLaunch},
};

pub const CLIENT: Client = Client {
    id: "claude-desktop",
    title: "Claude Desktop and claude.ai",
    secret_syntax: SecretSyntax::Placeholder,
    supports_sse: true,
    windows_path: Some(r"%APPDATA%\Claude\claude_desktop_config.json"),
    needs_cmd: false,
    write_steps,
};

const CONNECTOR_FORM: &str = "https://claude.ai/customize/connectors?modal=add-custom-connector";
const FILE_NOTE: &str = "The file is in ~/Library/Application Support/Claude/ or \
    %APPDATA%\\Claude\\. claude.ai runs no local servers.";
const WINDOWS_FILE_NOTE: &str = "Most installations read the file from \
    %LOCALAPPDATA%\\Packages\\Claude_*\\LocalCache\\Roaming\\Claude\\ instead. \
    claude.ai runs no local servers.";
const NEEDS_HTTPS: &str = "Claude connects from its own servers, so it needs a public https URL; \
    the steps for other clients show a bridge.";

fn write_steps(setup: &Setup) -> Steps {
    match setup.launch {
        Launch::Local(_) => file_steps(setup),
        Launch::Remote(remote) => connector_steps(setup.key, remote),
    }
}

fn file_steps(setup: &Setup) -> Steps {
    let server = setup.server_object(&TypeNames::NONE);
    let file = setup.settings_file("mcpServers", server);
    let note = match setup.os {
        Os::Posix => FILE_NOTE,
        Os::Windows => WINDOWS_FILE_NOTE,
    };

    Steps {
        config: Some(Config::json("claude_desktop_config.json", &file)),
        notes: vec![note.to_owned()],
        ..Steps::default()
    }
}

fn connector_steps(key: &str, remote: &RemoteLaunch) -> Steps {
    if remote.is_plain_http() {
        return Steps::unsupported(NEEDS_HTTPS);
    }

    let url = remote.url.to_string();
    let encoded_url = url_segment(&url);
    let link = format!("{CONNECTOR_FORM}&connectorName={key}&connectorUrl={encoded_url}");

    let mut notes = vec![format!("Add a custom connector with the URL {url}")];
    for header in &remote.headers {
        notes.push(format!(
            "In the form, add the request header {}: {}",
            header.name, header.value
        ));
    }

    Steps {
        link: Some(link),
        notes,
        ..Steps::default()
    }
}
