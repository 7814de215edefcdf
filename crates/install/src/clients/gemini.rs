//! Gemini CLI: a command, or its `settings.json`.

use super::{
    Client,
    setup::{SecretSyntax, Setup, TypeNames, transport_name},
};
use crate::{
    Config, Os, Steps,
    launch::{Launch, NamedValue},
    shell::ShellCommand,
};

pub const CLIENT: Client = Client {
    id: "gemini",
    title: "Gemini CLI",
    secret_syntax: SecretSyntax::Dollar,
    supports_sse: true,
    windows_path: Some(r"%USERPROFILE%\.gemini\settings.json"),
    needs_cmd: false,
    write_steps,
};

const SECRET_WARNING: &str = "A later `gemini mcp add`, run while a secret's variable is set, \
    writes its value into the file.";
const NO_COMMAND_NOTE: &str =
    "`gemini mcp add` drops an empty value and cuts a variable at its first =, so use the file.";
const EXPANDS_PERCENT: &str = "On Windows, Gemini CLI would put one of your variables in place of \
    the text between % signs in this entry.";

fn write_steps(setup: &Setup) -> Steps {
    let has_percent_pair = |named: &NamedValue| named.value.to_string().matches('%').count() > 1;
    if setup.os == Os::Windows && setup.named_values().iter().any(has_percent_pair) {
        return Steps::unsupported(EXPANDS_PERCENT);
    }

    // Gemini's policies end a server's name at its first underscore, and then fail to match.
    let key = setup.key.replace('_', "-");
    let key = match key.trim_start_matches('-') {
        "" => "server",
        trimmed => trimmed,
    };
    let setup = &Setup { key, ..*setup };

    let server = setup.server_object(&TypeNames::REMOTE_ONLY);
    let file = setup.settings_file("mcpServers", server);
    let mut steps = Steps {
        config: Some(Config::json("~/.gemini/settings.json", &file)),
        ..Steps::default()
    };

    if command_keeps_values(setup) {
        steps.command = Some(add_command(setup));
    } else {
        steps.notes.push(NO_COMMAND_NOTE.to_owned());
    }
    if setup.refers_to_secret() {
        steps.notes.push(SECRET_WARNING.to_owned());
    }
    steps
}

fn command_keeps_values(setup: &Setup) -> bool {
    let are_variables = matches!(setup.launch, Launch::Local(_));

    setup.named_values().iter().all(|named| {
        let value = named.value.to_string();
        let is_cut = are_variables && value.contains('=');
        !value.is_empty() && !is_cut
    })
}

fn add_command(setup: &Setup) -> String {
    let add = ShellCommand::new(&["gemini", "mcp", "add", "-s", "user"]);
    let command = match setup.launch {
        Launch::Local(local) => add
            .args(setup.assignment_flags("-e", &local.env))
            .arg(setup.key)
            .arg(&local.program)
            .arg("--")
            .args(&local.args),
        Launch::Remote(remote) => add
            .args(["-t", transport_name(remote.transport)])
            .args(setup.header_flags("-H", &remote.headers))
            .arg(setup.key)
            .arg(&remote.url),
    };
    command.quoted()
}
