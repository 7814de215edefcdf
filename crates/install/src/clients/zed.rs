//! Zed: its `settings.json`.

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames},
};
use crate::{Config, Steps};

pub const CLIENT: Client = Client {
    id: "zed",
    title: "Zed",
    secret_syntax: SecretSyntax::Placeholder,
    supports_sse: false,
    windows_path: Some(r"%APPDATA%\Zed\settings.json"),
    needs_cmd: false,
    write_steps,
};

fn write_steps(setup: &Setup) -> Steps {
    let server = setup.server_object(&TypeNames::NONE);
    let file = setup.settings_file("context_servers", server);

    Steps {
        config: Some(Config::json("~/.config/zed/settings.json", &file)),
        ..Steps::default()
    }
}
