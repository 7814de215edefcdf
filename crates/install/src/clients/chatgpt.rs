//! ChatGPT, which takes a public URL in a form and nothing else.

use super::{
    Client,
    setup::{SecretSyntax, Setup},
};
use crate::{Steps, launch::Launch};

pub const CLIENT: Client = Client {
    id: "chatgpt",
    title: "ChatGPT",
    secret_syntax: SecretSyntax::Placeholder,
    supports_sse: true,
    windows_path: None,
    needs_cmd: false,
    write_steps,
};

fn write_steps(setup: &Setup) -> Steps {
    let Launch::Remote(remote) = setup.launch else {
        return Steps::unsupported("ChatGPT connects to remote servers only.");
    };
    if remote.is_plain_http() {
        return Steps::unsupported("ChatGPT needs a public https URL.");
    }
    if !remote.headers.is_empty() {
        return Steps::unsupported(format!(
            "ChatGPT has no field for the headers that this server asks for ({}).",
            remote.header_names()
        ));
    }

    let instructions = format!(
        "Turn on developer mode under Settings, Apps, Advanced; then create an app with the URL {}",
        remote.url
    );
    Steps {
        notes: vec![instructions],
        ..Steps::default()
    }
}
