//! The command line of a PyPI package.

use mcpdex_model::{server::Package, text::one_line};

use super::{
    program::{is_named_alike, normalized},
    reference::custom_registry,
    runner::{RunnerCommand, is_bare},
};
use crate::text::Text;

/// Options whose value is the package to fetch. After one, the first bare word names a program.
const SOURCE: &[&str] = &["--from", "--spec"];
/// Options that replace the default index. uv refuses to be given two.
const INDEX: &[&str] = &["--index-url", "-i", "--default-index"];

/// What the runner starts from the package.
#[derive(PartialEq)]
enum Program {
    /// The script that is named like the package.
    Default,
    /// The script that the entry's next word names.
    Named,
    /// Python itself, for `-m module`.
    Python,
}

pub fn build(package: &Package, command: &mut RunnerCommand, notes: &mut Vec<String>) {
    let mut requirement = Requirement::of(package, notes);
    let program = read_program(package, command, &mut requirement);

    // The steps name the package themselves, with its version.
    let source = command.runtime.find(SOURCE);
    let has_source = source.is_some();
    if source.is_some_and(|source| requirement.absorb(&source.value)) {
        command.runtime.remove(SOURCE);
    }

    if command.runner == "pipx" {
        command.push("run");
    }
    command.push_entry_options();
    if let Some(registry) = custom_registry(package)
        && !command.runtime.has_option(INDEX)
    {
        let index_url = format!("{}/simple", registry.trim_end_matches("/simple"));
        command.push_option("--index-url", Text::new(&index_url));
    }

    let is_pipx = command.runner == "pipx";
    if program == Program::Default && !has_source {
        command.push(&requirement.pinned(if is_pipx { "==" } else { "@" }));
        return;
    }

    if !command.runtime.has_option(SOURCE) {
        let option = if is_pipx { "--spec" } else { "--from" };
        command.push_option(option, Text::new(&requirement.pinned("==")));
    }
    match program {
        Program::Default => command.push(requirement.name),
        Program::Python => command.push("python"),
        Program::Named => {}
    }
}

/// Reads the words that say what to start, and drops those that the steps add themselves.
fn read_program(
    package: &Package,
    command: &mut RunnerCommand,
    requirement: &mut Requirement,
) -> Program {
    let is_for_runner = !command.runtime.trailing.is_empty();
    let has_source = command.runtime.has_option(SOURCE);
    let hint = package.runtime_hint.as_deref().unwrap_or_default();
    let word = command.next_word();

    let names_python = is_for_runner && is_python(&word);
    if names_python {
        command.skip_word();
    }
    if names_python || (word == "-m" && (is_for_runner || is_python(hint))) {
        // pipx starts only a package's own scripts.
        if command.runner == "pipx" {
            command.runner = "uvx";
            command
                .runtime
                .remove(&["--spec", "--pip-args", "--system-site-packages"]);
        }
        return Program::Python;
    }

    if (is_for_runner || has_source) && requirement.absorb(&word) {
        command.skip_word();
        return Program::Default;
    }

    let follows_source = is_for_runner && has_source && is_bare(&word);
    let extends_name = word.starts_with(&format!("{}-", requirement.name));
    let may_be_script =
        (is_for_runner || has_source || extends_name) && is_named_alike(requirement.name, &word);
    if follows_source || may_be_script {
        Program::Named
    } else {
        Program::Default
    }
}

fn is_python(word: &str) -> bool {
    matches!(word, "python" | "python3")
}

/// The package as an installer is asked for it: `name[extras]==version`.
struct Requirement<'a> {
    name: &'a str,
    /// With their brackets, or empty.
    extras: String,
    version: Option<&'a str>,
}

impl<'a> Requirement<'a> {
    fn of(package: &'a Package, notes: &mut Vec<String>) -> Self {
        let name = name_in(&package.identifier);

        let mut version = package.version.as_deref();
        if let Some(tag) = version.take_if(|version| !is_version_number(version)) {
            notes.push(format!(
                "The entry gives \"{}\" for a version, so the steps fetch the latest.",
                one_line(tag, 40)
            ));
        }

        Self {
            name,
            extras: package.identifier[name.len()..].to_owned(),
            version,
        }
    }

    /// Whether `word` names this package. If so, the extras that it asks for are kept.
    fn absorb(&mut self, word: &str) -> bool {
        let name = name_in(word);
        if normalized(name) != normalized(self.name) {
            return false;
        }

        let rest = &word[name.len()..];
        if let Some(end) = rest.find(']')
            && rest.starts_with('[')
        {
            rest[..=end].clone_into(&mut self.extras);
        }
        true
    }

    fn pinned(&self, separator: &str) -> String {
        match self.version {
            Some(version) => format!("{}{}{separator}{version}", self.name, self.extras),
            None => format!("{}{}", self.name, self.extras),
        }
    }
}

/// `pkg` for `pkg[extra]>=1`.
fn name_in(requirement: &str) -> &str {
    let mut parts = requirement.split(['[', '@', '=', '>', '<', '~']);
    parts.next().unwrap_or_default()
}

fn is_version_number(version: &str) -> bool {
    let number = version.trim_start_matches('v');
    number.starts_with(|c: char| c.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{package_command, package_plan, positionals};

    #[test]
    fn the_runner_is_told_the_package_and_the_program_once_each() {
        for (for_runner, for_package, expected) in [
            (
                "-m pkg.server",
                "a",
                "--from pkg==1.0.0 python -m pkg.server a",
            ),
            ("python3 -m pkg", "a", "--from pkg==1.0.0 python -m pkg a"),
            ("-q", "-m pkg", "-q --from pkg==1.0.0 python -m pkg"),
            ("--from pkg[x]", "pkg-mcp", "--from pkg[x]==1.0.0 pkg-mcp"),
            ("--from pkg[x]", "pkg a", "--from pkg[x]==1.0.0 pkg a"),
            (
                "--from=PKG[x]>=1",
                "serve",
                "--from pkg[x]==1.0.0 pkg serve",
            ),
            (
                "--from pkg --port 80",
                "a",
                "--from pkg==1.0.0 pkg --port 80 a",
            ),
            ("--from other", "a", "--from other pkg a"),
            ("pkg[x]@0.1", "a", "pkg[x]@1.0.0 a"),
            ("pkg-server", "a", "--from pkg==1.0.0 pkg-server a"),
            ("-q", "pkg-stdio", "-q --from pkg==1.0.0 pkg-stdio"),
            ("mcp", "a", "pkg@1.0.0 mcp a"),
        ] {
            let members = json!({
                "runtimeHint": "python",
                "runtimeArguments": positionals(for_runner),
                "packageArguments": positionals(for_package),
            });

            assert_eq!(package_command("pypi", members), format!("uvx {expected}"));
        }
    }

    #[test]
    fn a_programs_own_short_option_is_not_a_module() {
        let members = json!({"packageArguments": positionals("-m fast")});

        assert_eq!(package_command("pypi", members), "uvx pkg@1.0.0 -m fast");
    }

    #[test]
    fn a_version_that_is_no_number_is_left_out_with_a_note() {
        let members = json!({"version": "auto"});

        assert_eq!(package_command("pypi", members.clone()), "uvx pkg");
        assert!(package_plan("pypi", members).notes[0].contains("fetch the latest"));
    }
}
