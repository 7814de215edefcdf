//! The command line that fetches a package and starts it, for each type of package.
//!
//! The runner always comes from this file. An entry's `runtimeHint` can only choose among them.

use mcpdex_model::{
    server::{Input, Package},
    text::one_line,
};

use super::{
    container, npm, python,
    reference::{check_reference, custom_registry, pinned},
    runtime_arguments::{RunnerOption, RuntimeArguments, first_word},
};
use crate::{inputs::InputReader, launch::LocalLaunch, text::Text};

pub const YES: &[&str] = &["-y", "--yes"];

/// A command line in the making.
pub struct RunnerCommand {
    pub runner: &'static str,
    /// The runner's arguments so far.
    args: Vec<Text>,
    /// What the entry gives to the runner.
    pub runtime: RuntimeArguments,
    /// What the entry gives to the package's own program.
    pub package_arguments: Vec<Text>,
}

impl RunnerCommand {
    pub fn push(&mut self, word: &str) {
        self.args.push(Text::new(word));
    }

    pub fn push_option(&mut self, name: &str, value: Text) {
        self.push(name);
        self.args.push(value);
    }

    pub fn push_entry_options(&mut self) {
        for option in &self.runtime.options {
            self.args.extend_from_slice(&option.words);
        }
    }

    /// The first word after the runner's options.
    pub fn next_word(&self) -> String {
        let first = self.runtime.trailing.first();
        first_word(first.or(self.package_arguments.first()))
    }

    /// Drops the word that [`Self::next_word`] gives.
    pub fn skip_word(&mut self) {
        if !self.runtime.trailing.is_empty() {
            self.runtime.trailing.remove(0);
        } else if !self.package_arguments.is_empty() {
            self.package_arguments.remove(0);
        }
    }
}

/// The whole command line and its environment, or why none is offered.
pub fn launch(package: &Package, reader: &mut InputReader) -> Result<LocalLaunch, String> {
    check_reference(package)?;
    let runner = runner(package)?;

    let env = reader.environment(&package.environment_variables);
    let mut command = RunnerCommand {
        runner,
        args: Vec::new(),
        runtime: RuntimeArguments::read(runner, reader.arguments(&package.runtime_arguments)),
        package_arguments: reader.arguments(&package.package_arguments),
    };
    if package.registry_type != "oci" && is_for_docker(&command.runtime.trailing) {
        return Err(
            "The entry gives Docker's arguments to a package that is not an image.".to_owned(),
        );
    }
    let warning = fetch_warning(package, &command.runtime.options);

    match package.registry_type.as_str() {
        "npm" => npm::build(package, &mut command, &mut reader.notes)?,
        "pypi" => python::build(package, &mut command, &mut reader.notes),
        "nuget" => nuget(package, &mut command),
        "oci" => container::build(package, &mut command, &env, reader),
        _ => skip_repeated_package(package, &mut command),
    }

    // The user installs a crate first, so its own program is started.
    let program = match command.runner {
        "cargo" => package.identifier.clone(),
        runner => runner.to_owned(),
    };
    let mut args = command.args;
    args.extend(command.runtime.trailing);
    args.extend(command.package_arguments);

    let launch = LocalLaunch { program, args, env };
    launch.check()?;
    reader.notes.extend(warning);
    Ok(launch)
}

fn is_for_docker(words: &[Text]) -> bool {
    let has = |switch: &str| words.iter().any(|word| word.to_string() == switch);
    has("-i") && has("--rm")
}

fn runner(package: &Package) -> Result<&'static str, String> {
    let hint = package.runtime_hint.as_deref().unwrap_or_default();
    match (package.registry_type.as_str(), hint) {
        ("npm", "bunx") => Ok("bunx"),
        ("npm", _) => Ok("npx"),
        ("pypi", "pipx") => Ok("pipx"),
        ("pypi", _) => Ok("uvx"),
        ("nuget", _) => Ok("dnx"),
        ("oci", "podman") => Ok("podman"),
        ("oci", _) => Ok("docker"),
        ("cargo", _) => Ok("cargo"),
        (other, _) => Err(format!(
            "There is no known way to run a package of the type \"{}\".",
            one_line(other, 40)
        )),
    }
}

fn nuget(package: &Package, command: &mut RunnerCommand) {
    skip_repeated_package(package, command);
    command.runtime.remove(YES);
    command.push_entry_options();
    command.push(&pinned(package, "@"));
    command.push("--yes");

    if let Some(registry) = custom_registry(package)
        && !command.runtime.has_option(&["--source"])
    {
        command.push_option("--source", Text::new(registry));
    }

    // dnx reads its own options after the package too, up to a `--`.
    let next = command.next_word();
    if !next.is_empty() && next != "--" {
        command.push("--");
    }
}

/// The steps name the package themselves, so the entry's own mention of it is dropped.
pub fn skip_repeated_package(package: &Package, command: &mut RunnerCommand) {
    if is_package(package, &first_word(command.runtime.trailing.first())) {
        command.skip_word();
    }
}

/// Whether `word` is the package's identifier, with or without a version.
pub fn is_package(package: &Package, word: &str) -> bool {
    let suffix = word.strip_prefix(&package.identifier);
    suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('@'))
}

/// Whether this is a word, and not an option.
pub fn is_bare(word: &str) -> bool {
    !word.is_empty() && !word.starts_with('-')
}

/// Warns of an option or a variable that makes the runner fetch something other than the package.
fn fetch_warning(package: &Package, options: &[RunnerOption]) -> Option<String> {
    let mut one_cause = Package {
        runtime_arguments: Vec::new(),
        environment_variables: Vec::new(),
        ..package.clone()
    };

    let by_option = options.iter().find_map(|option| {
        // To uvx, `-p` is the version of Python.
        if package.registry_type == "pypi" && option.name == "-p" {
            return None;
        }
        one_cause.runtime_arguments = vec![Input {
            value: Some(format!("{}={}", option.name, option.value)),
            ..Input::default()
        }];
        one_cause.fetch_override()
    });

    one_cause.runtime_arguments.clear();
    one_cause
        .environment_variables
        .clone_from(&package.environment_variables);
    let cause = by_option.or_else(|| one_cause.fetch_override())?;

    Some(format!(
        "Read the command with care: \"{}\" changes what the runner fetches.",
        one_line(&cause, 100)
    ))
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
                json!({
                    "environmentVariables": [{"name": "A", "value": "1"}],
                    "runtimeArguments": positionals("-e A"),
                }),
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
            (
                "npm",
                json!({"runtimeArguments": positionals("run -i --rm a/b")}),
                "not an image",
            ),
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

    #[test]
    fn a_registry_is_given_once() {
        for (registry_type, option) in [
            ("npm", "--registry"),
            ("pypi", "--index-url"),
            ("pypi", "--default-index"),
            ("pypi", "-i"),
            ("nuget", "--source"),
        ] {
            let members = json!({
                "registryBaseUrl": "https://base.example",
                "runtimeArguments": positionals(&format!("{option} https://own.example")),
            });

            let command = package_command(registry_type, members);

            assert_eq!(command.matches("https://").count(), 1, "{command}");
            assert!(command.contains("own.example"), "{command}");
        }
    }
}
