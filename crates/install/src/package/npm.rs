//! The command line of an npm package.

use mcpdex_model::{server::Package, text::one_line};

use super::{
    program::is_named_alike,
    reference::{custom_registry, pinned},
    runner::{RunnerCommand, YES, is_bare, is_package, skip_repeated_package},
    runtime_arguments::{RunnerOption, first_word},
};
use crate::text::Text;

/// Options whose value is a package to fetch. After one, the first bare word names a program.
const SOURCE: &[&str] = &["-p", "--package"];

pub fn build(
    package: &Package,
    command: &mut RunnerCommand,
    notes: &mut Vec<String>,
) -> Result<(), String> {
    if command.runtime.has_option(&["-c", "--call"]) {
        return Err(
            "The entry has its runner execute a command line of its own, so no steps are offered."
                .to_owned(),
        );
    }
    notes.extend(source_code_note(package, command));

    // Without `-y`, npx may stop to ask before it installs. bunx never asks.
    if command.runner == "bunx" {
        command.runtime.remove(YES);
    } else if !command.runtime.has_option(YES) {
        command.push("-y");
    }

    let first = first_word(command.runtime.trailing.first());
    let follows_source =
        command.runtime.has_option(SOURCE) && is_bare(&first) && !is_package(package, &first);

    // The steps name the package themselves, with its version.
    let is_own_source =
        |option: &RunnerOption| option.is_any_of(SOURCE) && is_package(package, &option.value);
    command
        .runtime
        .options
        .retain(|option| !is_own_source(option));
    skip_repeated_package(package, command);

    command.push_entry_options();
    if let Some(registry) = custom_registry(package)
        && !command.runtime.has_option(&["--registry", "--reg"])
    {
        command.push_option("--registry", Text::new(registry));
    }

    let source = pinned(package, "@");
    if follows_source || is_next_word_a_program(package, command) {
        command.push_option("-p", Text::new(&source));
    } else if command.runtime.has_option(SOURCE) {
        command.push_option("-p", Text::new(&source));
        command.push(unscoped_name(package));
    } else {
        command.push(&source);
    }
    Ok(())
}

/// Without `-p`, npx would start the package's main program, and give it this word as an argument.
fn is_next_word_a_program(package: &Package, command: &RunnerCommand) -> bool {
    let name = unscoped_name(package);
    let word = command.next_word();
    let is_for_runner = !command.runtime.trailing.is_empty();

    (is_for_runner || word.starts_with(name)) && is_named_alike(name, &word)
}

fn unscoped_name(package: &Package) -> &str {
    package.identifier.rsplit('/').next().unwrap_or_default()
}

/// Some entries give the command that starts a copy of their source code, such as `bun run start`.
fn source_code_note(package: &Package, command: &RunnerCommand) -> Option<String> {
    let hint = package.runtime_hint.as_deref()?;
    let first = command.package_arguments.first()?.to_string();
    let starts_source_code = match hint {
        "bun" | "npm" => first == "run",
        "node" => first.ends_with(".js"),
        _ => false,
    };

    starts_source_code.then(|| {
        format!(
            "The entry's own command, \"{hint} {}…\", needs the package's source code. These steps \
             start its published program, which may need more settings to behave the same.",
            one_line(&first, 60)
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{package_command, package_plan, positionals};

    #[test]
    fn npx_is_given_a_program_only_where_it_needs_one() {
        for (words, expected) in [
            ("-p @a/b", "npx -y @a/b@1.0.0"),
            ("--package=@a/b tool", "npx -y -p @a/b@1.0.0 tool"),
            ("@a/b b-server x", "npx -y -p @a/b@1.0.0 b-server x"),
            ("@a/b serve", "npx -y @a/b@1.0.0 serve"),
            ("-p peer", "npx -y -p peer -p @a/b@1.0.0 b"),
        ] {
            let members = json!({"identifier": "@a/b", "runtimeArguments": positionals(words)});

            assert_eq!(package_command("npm", members), expected);
        }
    }

    #[test]
    fn a_packages_own_argument_is_a_program_only_if_it_has_the_packages_name() {
        for (word, expected) in [
            ("mcp-notes", "-p @a/mcp-notes@1.0.0 mcp-notes"),
            ("mcp-notes-stdio", "-p @a/mcp-notes@1.0.0 mcp-notes-stdio"),
            ("mcp-notes.json", "@a/mcp-notes@1.0.0 mcp-notes.json"),
            ("mcp-server", "@a/mcp-notes@1.0.0 mcp-server"),
        ] {
            let members =
                json!({"identifier": "@a/mcp-notes", "packageArguments": positionals(word)});

            assert_eq!(
                package_command("npm", members),
                format!("npx -y {expected}")
            );
        }
    }

    #[test]
    fn a_command_for_the_source_code_gets_a_note() {
        for (hint, words, expects_note) in [
            ("bun", "run start:http", true),
            ("node", "dist/index.js", true),
            ("node", "serve", false),
            ("npx", "run", false),
        ] {
            let members = json!({"runtimeHint": hint, "packageArguments": positionals(words)});

            let notes = package_plan("npm", members).notes.concat();

            assert_eq!(
                notes.contains("source code"),
                expects_note,
                "{hint} {words}"
            );
        }
    }
}
