//! The command line that fetches a package and starts it, for each type of package.
//!
//! The runner always comes from this file. An entry's `runtimeHint` can only choose among them.

use mcpdex_model::{server::Package, text::one_line};

use super::{
    reference::{self, check_reference, custom_registry, pinned},
    runtime_arguments::RuntimeArguments,
};
use crate::{
    inputs::InputReader,
    launch::{LocalLaunch, NamedValue},
    text::Text,
};

/// The start of a command line: the runner, its options and the package.
struct RunnerCommand {
    program: String,
    args: Vec<Text>,
}

impl RunnerCommand {
    fn new(program: &str) -> Self {
        Self {
            program: program.to_owned(),
            args: Vec::new(),
        }
    }

    fn push(&mut self, word: &str) {
        self.args.push(Text::new(word));
    }

    fn push_option(&mut self, name: &str, value: &str) {
        self.push(name);
        self.push(value);
    }

    fn push_entry_options(&mut self, runtime: &RuntimeArguments) {
        self.args.extend_from_slice(&runtime.options);
    }
}

/// The whole command line and its environment, or why none is offered.
pub fn launch(package: &Package, reader: &mut InputReader) -> Result<LocalLaunch, String> {
    check_reference(package)?;

    let env = reader.environment(&package.environment_variables);
    let runtime = RuntimeArguments::read(package, reader);

    let RunnerCommand { program, mut args } = match package.registry_type.as_str() {
        "npm" => npm(package, &runtime)?,
        "pypi" => pypi(package, &runtime),
        "nuget" => nuget(package, &runtime),
        "oci" => oci(package, &runtime, &env),
        // The user installs a crate first, so there is no runner to take options.
        "cargo" => RunnerCommand::new(&package.identifier),
        other => {
            return Err(format!(
                "There is no known way to run a package of the type \"{}\".",
                one_line(other, 40)
            ));
        }
    };
    args.extend(runtime.trailing);
    args.extend(reader.arguments(&package.package_arguments));

    let launch = LocalLaunch { program, args, env };
    launch.check()?;
    Ok(launch)
}

fn prefers(package: &Package, runner: &str) -> bool {
    package.runtime_hint.as_deref() == Some(runner)
}

fn npm(package: &Package, runtime: &RuntimeArguments) -> Result<RunnerCommand, String> {
    if runtime.has_option(&["-c", "--call"]) {
        return Err(
            "The entry has its runner execute a command line of its own, so no steps are offered."
                .to_owned(),
        );
    }

    let uses_bunx = prefers(package, "bunx");
    let mut command = RunnerCommand::new(if uses_bunx { "bunx" } else { "npx" });

    // Without `-y`, npx may stop to ask before it installs.
    if !uses_bunx && !runtime.has_option(&["-y", "--yes"]) {
        command.push("-y");
    }
    command.push_entry_options(runtime);

    if let Some(registry) = custom_registry(package) {
        command.push_option("--registry", registry);
    }
    if let Some(target) = runtime.target(package, "@") {
        command.push(&target);
    }
    Ok(command)
}

fn pypi(package: &Package, runtime: &RuntimeArguments) -> RunnerCommand {
    let uses_pipx = prefers(package, "pipx");
    let mut command = RunnerCommand::new(if uses_pipx { "pipx" } else { "uvx" });

    if uses_pipx {
        command.push("run");
    }
    command.push_entry_options(runtime);

    if let Some(registry) = custom_registry(package) {
        let index_url = format!("{}/simple", registry.trim_end_matches("/simple"));
        command.push_option("--index-url", &index_url);
    }

    let version_separator = if uses_pipx { "==" } else { "@" };
    if let Some(target) = runtime.target(package, version_separator) {
        command.push(&target);
    }
    command
}

fn nuget(package: &Package, runtime: &RuntimeArguments) -> RunnerCommand {
    let mut command = RunnerCommand::new("dnx");
    command.push_entry_options(runtime);
    command.push(&pinned(package, "@"));
    command.push("--yes");

    if let Some(registry) = custom_registry(package) {
        command.push_option("--source", registry);
    }
    // dnx reads its own options after the package too, up to a `--`.
    if !package.package_arguments.is_empty() {
        command.push("--");
    }
    command
}

fn oci(package: &Package, runtime: &RuntimeArguments, env: &[NamedValue]) -> RunnerCommand {
    let uses_podman = prefers(package, "podman");
    let mut command = RunnerCommand::new(if uses_podman { "podman" } else { "docker" });

    command.push("run");
    for switch in ["-i", "--rm"] {
        if !runtime.has_option(&[switch]) {
            command.push(switch);
        }
    }
    command.push_entry_options(runtime);

    let entry_sets_up_network = runtime.has_option(&["-p", "--publish", "--network"]);
    if !entry_sets_up_network && let Some(port) = localhost_port(&package.transport.url) {
        command.push_option("-p", &format!("127.0.0.1:{port}:{port}"));
    }

    // `-e NAME` passes the variable on, and keeps its value off the command line.
    for variable in env {
        command.push_option("-e", &variable.name);
    }

    command.push(&reference::image(package));
    command
}

/// 8080 for `http://localhost:8080/mcp`.
fn localhost_port(url: &str) -> Option<u16> {
    let (_scheme, port_and_path) = url.split_once("//localhost:")?;
    port_and_path.split('/').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{package_command, package_plan, positionals};

    #[test]
    fn a_hint_only_chooses_among_the_known_runners() {
        for (registry_type, hint, expected) in [
            ("npm", "", "npx -y pkg@1.0.0"),
            ("npm", "bunx", "bunx pkg@1.0.0"),
            ("npm", "rm -rf", "npx -y pkg@1.0.0"),
            ("pypi", "", "uvx pkg@1.0.0"),
            ("pypi", "pipx", "pipx run pkg==1.0.0"),
            ("nuget", "", "dnx pkg@1.0.0 --yes"),
            ("oci", "", "docker run -i --rm pkg:1.0.0"),
            ("oci", "podman", "podman run -i --rm pkg:1.0.0"),
            ("cargo", "", "pkg"),
        ] {
            let members = json!({"runtimeHint": hint});

            assert_eq!(package_command(registry_type, members), expected);
        }
    }

    #[test]
    fn a_custom_registry_is_given_in_each_runners_way() {
        for (registry_type, base_url, expected) in [
            (
                "npm",
                "https://npm.example/",
                "npx -y --registry https://npm.example pkg@1.0.0",
            ),
            (
                "pypi",
                "https://pypi.example",
                "uvx --index-url https://pypi.example/simple pkg@1.0.0",
            ),
            (
                "pypi",
                "https://pypi.example/simple/",
                "uvx --index-url https://pypi.example/simple pkg@1.0.0",
            ),
            (
                "nuget",
                "https://nuget.example/v3/index.json",
                "dnx pkg@1.0.0 --yes --source https://nuget.example/v3/index.json",
            ),
            ("npm", "file:///tmp", "npx -y pkg@1.0.0"),
        ] {
            let members = json!({"registryBaseUrl": base_url});

            assert_eq!(package_command(registry_type, members), expected);
        }
    }

    #[test]
    fn the_packages_own_arguments_come_last() {
        for (registry_type, expected) in [
            ("npm", "npx -y pkg@1.0.0 serve"),
            ("pypi", "uvx pkg@1.0.0 serve"),
            ("nuget", "dnx pkg@1.0.0 --yes -- serve"),
            ("oci", "docker run -i --rm pkg:1.0.0 serve"),
            ("cargo", "pkg serve"),
        ] {
            let members = json!({"packageArguments": positionals("serve")});

            assert_eq!(package_command(registry_type, members), expected);
        }
    }

    #[test]
    fn a_container_gets_its_variables_and_its_port() {
        let http = json!({"type": "streamable-http", "url": "http://localhost:8080/mcp"});

        for (members, expected) in [
            (
                json!({"environmentVariables": [{"name": "A", "value": "1"}, {"name": "B"}]}),
                "docker run -i --rm -e A pkg:1.0.0",
            ),
            (
                json!({"transport": http}),
                "docker run -i --rm -p 127.0.0.1:8080:8080 pkg:1.0.0",
            ),
            (
                json!({"transport": http, "runtimeArguments": positionals("--network=host")}),
                "docker run -i --rm --network=host pkg:1.0.0",
            ),
        ] {
            assert_eq!(package_command("oci", members), expected);
        }
    }

    #[test]
    fn a_package_that_is_unsafe_or_unknown_gets_no_command() {
        for (registry_type, members, reason) in [
            ("gem", json!({}), "no known way to run"),
            ("npm", json!({"identifier": "-x"}), "not a plain one"),
            (
                "npm",
                json!({"runtimeArguments": positionals("--call=evil")}),
                "a command line of its own",
            ),
            (
                "npm",
                json!({"packageArguments": positionals("a\nevil")}),
                "control or invisible characters",
            ),
            (
                "npm",
                json!({"packageArguments": positionals(&"a".repeat(40_000))}),
                "too long",
            ),
        ] {
            let plan = package_plan(registry_type, members);

            assert_eq!(plan.command, None, "{reason}");
            let refusal = plan.launch.err().unwrap();
            assert!(refusal.contains(reason), "{refusal}");
        }
    }
}
