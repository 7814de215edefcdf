//! The plan for a package: what the user runs, and how the client reaches it.

mod invocation;
mod reference;
mod runner;
mod runtime_arguments;

use mcpdex_model::{
    server::{Input, Package},
    text::one_line,
};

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
};

const BUNDLE_ADVICE: &str = "This is a bundle: download it, and open it with a client that \
    installs .mcpb files, such as Claude Desktop.";
const LOCAL_URL_NOTE: &str =
    "This package serves HTTP: start it with the command, then add its URL to your client.";
const FOREIGN_URL_NOTE: &str = "The entry gives this package a URL on another machine, so these \
    steps connect there and not to what you run.";

/// How a URL's host starts when it is the user's own machine, or a variable that the user sets.
const LOCAL_HOSTS: &[&str] = &["//localhost", "//127.", "//0.0.0.0", "//{"];

pub fn plan(package: &Package, server_name: &str) -> Plan {
    if package.registry_type == "mcpb" {
        return bundle_plan(package);
    }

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
            reader.send_secrets_to(server_name);
            connection(package, &mut reader).map(Launch::Remote)
        }
        Err(reason) => Err(reason),
    };

    if launch.is_ok() {
        reader.notes.extend(cargo_install_note(package));
        reader.notes.extend(fetch_override_note(package));
    }

    Plan {
        kind: OptionKind::Package,
        label: label(&package.identifier, &package.registry_type),
        launch,
        command,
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
    let url = &package.transport.url;
    let is_local = LOCAL_HOSTS.iter().any(|host| url.contains(host));
    let note = if is_local {
        LOCAL_URL_NOTE
    } else {
        FOREIGN_URL_NOTE
    };
    reader.notes.push(note.to_owned());

    reader.remote(&package.transport, &url_variables(package))
}

/// A package's URL may name any of its variables and arguments: `{--port}`, `{port}` or the hint.
fn url_variables(package: &Package) -> Vec<Input> {
    let inputs = package
        .environment_variables
        .iter()
        .chain(&package.runtime_arguments)
        .chain(&package.package_arguments);

    let mut variables = Vec::new();
    for input in inputs {
        let mut names = vec![input.name.as_str(), input.name.trim_start_matches('-')];
        names.extend(input.value_hint.as_deref());

        for name in names {
            variables.push(Input {
                name: name.to_owned(),
                ..input.clone()
            });
        }
    }
    variables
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

/// Warns of an option or a variable that makes the runner fetch something other than the package.
fn fetch_override_note(package: &Package) -> Option<String> {
    let cause = package.fetch_override()?;

    // Any other cause is a bare word. The steps put that after the package, where it is harmless.
    let is_option = cause.starts_with('-');
    let looks_like_variable = cause.contains('_');
    if !is_option && !looks_like_variable {
        return None;
    }

    Some(format!(
        "Read the command with care: \"{}\" changes what the runner fetches.",
        one_line(&cause, 100)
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
