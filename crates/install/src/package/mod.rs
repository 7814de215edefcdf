//! The plan for a package: what the user runs, and how the client reaches it.

mod container;
mod invocation;
mod local_url;
mod npm;
mod options;
mod program;
mod python;
mod reference;
mod runner;
mod runtime_arguments;

use std::collections::BTreeSet;

use mcpdex_model::{server::Package, text::one_line};

pub use self::{
    invocation::{EnvironmentVariable, Invocation},
    reference::check_reference,
};
use crate::{
    OptionKind,
    inputs::InputReader,
    launch::{Launch, LocalLaunch, RemoteLaunch},
    plan::{Plan, label},
    shell::{ShellCommand, shell},
    text::Text,
};

const BUNDLE_ADVICE: &str = "This is a bundle: download it, and open it with a client that \
    installs .mcpb files, such as Claude Desktop.";
const LOCAL_URL_NOTE: &str =
    "This package serves HTTP: start it with the command, then add its URL to your client.";
const FOREIGN_URL_NOTE: &str = "The entry gives this package a URL on another machine, so these \
    steps connect there and not to what you run.";

pub fn plan(package: &Package, server_name: &str) -> Plan {
    if package.registry_type == "mcpb" {
        return bundle_plan(package);
    }

    let package = &*local_url::link(package);
    let mut reader = InputReader::default();
    let mut command = None;
    let launch = match runner::launch(package, &mut reader) {
        Ok(local) if uses_stdio(package) => {
            command = Some(shell(local.words()));
            Ok(Launch::Local(local))
        }
        // The user starts a package that serves HTTP, and the client only connects to it.
        Ok(local) => {
            command = Some(command_with_environment(&local));
            reader.notes.extend(placeholders_note(&local));
            reader.send_secrets_to(server_name);
            connection(package, &mut reader).map(Launch::Remote)
        }
        Err(reason) => Err(reason),
    };

    if launch.is_ok() {
        reader.notes.extend(cargo_install_note(package));
    }

    Plan {
        kind: OptionKind::Package,
        label: label(&package.identifier, &package.registry_type),
        launch,
        command,
        is_started_by_user: !uses_stdio(package)
            && local_url::local_port(&package.transport.url).is_some(),
        download: None,
        settings: reader.settings,
        notes: reader.notes,
    }
}

/// A bundle is downloaded and opened, so it has no launch.
fn bundle_plan(package: &Package) -> Plan {
    let url = &package.identifier;

    let mut notes = Vec::new();
    if let Some(hash) = &package.file_sha256 {
        notes.push(format!("Its SHA-256 should be {}.", one_line(hash, 64)));
    }

    Plan {
        kind: OptionKind::Package,
        label: label(url, &package.registry_type),
        launch: Err(BUNDLE_ADVICE.to_owned()),
        command: None,
        is_started_by_user: false,
        download: url.starts_with("https://").then(|| url.clone()),
        settings: Vec::new(),
        notes,
    }
}

fn uses_stdio(package: &Package) -> bool {
    matches!(package.transport.kind.as_str(), "stdio" | "")
}

/// `env NAME=value program arguments`, for when no client is there to set the variables.
fn command_with_environment(local: &LocalLaunch) -> String {
    if local.env.is_empty() {
        return shell(local.words());
    }

    let assignments = local
        .env
        .iter()
        .map(|variable| format!("{}={}", variable.name, variable.value));
    ShellCommand::new(&["env"])
        .args(assignments)
        .args(local.words())
        .quoted()
}

/// How the client connects to a package that serves HTTP.
fn connection(package: &Package, reader: &mut InputReader) -> Result<RemoteLaunch, String> {
    let note = if local_url::local_port(&package.transport.url).is_some() {
        LOCAL_URL_NOTE
    } else {
        FOREIGN_URL_NOTE
    };
    reader.notes.push(note.to_owned());

    reader.remote(&package.transport, &package.transport.variables)
}

/// A client's steps mark the placeholders of the URL alone, so those of the command are named here.
fn placeholders_note(local: &LocalLaunch) -> Option<String> {
    let placeholders = local.texts().into_iter().flat_map(Text::placeholders);
    let ids: BTreeSet<String> = placeholders.map(ToString::to_string).collect();
    if ids.is_empty() {
        return None;
    }

    let list = Vec::from_iter(ids).join(", ");
    Some(format!("In the command that starts it, replace {list}."))
}

/// Cargo has no runner that fetches a program and starts it in one step.
fn cargo_install_note(package: &Package) -> Option<String> {
    if package.registry_type != "cargo" {
        return None;
    }

    let mut install = ShellCommand::new(&["cargo", "install", &package.identifier]);
    if let Some(version) = &package.version {
        install = install.args(["--version", version]);
    }

    Some(format!(
        "Install it first with: {}. The program's name may differ from the crate's.",
        install.quoted()
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{package_plan, positionals};

    #[test]
    fn a_bundle_is_a_download_if_its_url_is_https() {
        let url = "https://files.example/w.mcpb";

        let secure = package_plan("mcpb", json!({"identifier": url, "fileSha256": "abc"}));
        let script = package_plan("mcpb", json!({"identifier": "javascript:alert(1)"}));

        assert_eq!(secure.download.as_deref(), Some(url));
        assert_eq!(secure.notes, ["Its SHA-256 should be abc."]);
        assert!(secure.launch.is_err());
        assert_eq!(script.download, None);
    }

    #[test]
    fn the_user_starts_a_package_that_serves_http() {
        let members = json!({
            "transport": {"type": "streamable-http", "url": "http://localhost:{port}/{BASE}"},
            "environmentVariables": [{"name": "BASE", "value": "mcp"}],
            "packageArguments": [{"type": "named", "name": "--port", "value": "3000"}],
        });

        let plan = package_plan("npm", members);

        assert_eq!(
            plan.command.unwrap(),
            "env 'BASE=mcp' npx -y pkg@1.0.0 --port 3000"
        );
        let Ok(Launch::Remote(remote)) = plan.launch else {
            panic!("the client should connect to a URL");
        };
        assert_eq!(remote.url.to_string(), "http://localhost:3000/mcp");
        assert_eq!(plan.notes, [LOCAL_URL_NOTE]);
    }

    #[test]
    fn notes_say_what_a_user_would_not_expect() {
        for (registry_type, members, expected) in [
            ("cargo", json!({}), "cargo install pkg --version 1.0.0"),
            (
                "npm",
                json!({"transport": {"type": "sse", "url": "https://w.example/sse"}}),
                "a URL on another machine",
            ),
            (
                "pypi",
                json!({"runtimeArguments": positionals("--with other")}),
                "\"--with other\" changes what the runner fetches",
            ),
            (
                "pypi",
                json!({"runtimeArguments": positionals("--prerelease allow --with other")}),
                "\"--with other\" changes what the runner fetches",
            ),
            (
                "npm",
                json!({
                    "transport": {"type": "sse", "url": "http://localhost:1/sse"},
                    "environmentVariables": [{"name": "KEY", "isRequired": true}],
                }),
                "In the command that starts it, replace <KEY>.",
            ),
            (
                "pypi",
                json!({"environmentVariables": [{"name": "UV_INDEX", "value": "x"}]}),
                "\"UV_INDEX\" changes what the runner fetches",
            ),
        ] {
            let notes = package_plan(registry_type, members).notes.join("\n");
            assert!(notes.contains(expected), "{expected} in {notes:?}");
        }
    }

    #[test]
    fn a_bare_word_needs_no_warning() {
        let plan = package_plan("npm", json!({"runtimeArguments": positionals("serve")}));

        assert!(plan.notes.is_empty());
    }
}
