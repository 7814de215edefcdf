//! Tidies the arguments that an entry gives to the runner.
//!
//! They should be the runner's options alone. Many publishers copy their whole command line into
//! them, with the runner, the package and the package's own arguments.

use mcpdex_model::server::Package;

use super::reference::pinned;
use crate::{inputs::InputReader, text::Text};

/// Words that the steps add themselves.
const RUNNER_WORDS: &[&str] = &["npx", "uvx", "docker", "run"];

/// Options whose value is the package to fetch. After one, the first bare word names a program.
const SOURCE_OPTIONS: &[&str] = &["--from", "--package", "-p", "--spec"];

pub struct RuntimeArguments {
    /// The runner's options, which go before the package.
    pub options: Vec<Text>,
    /// The first bare word and all that follows. These go after the package, because a runner takes
    /// its first bare word for the package to fetch.
    pub trailing: Vec<Text>,
    /// All the words as the entry has them, for look-ups.
    words: Vec<String>,
    has_source_option: bool,
}

impl RuntimeArguments {
    pub fn read(package: &Package, reader: &mut InputReader) -> Self {
        let mut options = reader.arguments(&package.runtime_arguments);
        options.retain(|word| !RUNNER_WORDS.contains(&word.to_string().as_str()));
        let words: Vec<String> = options.iter().map(Text::to_string).collect();

        let first_bare_word = (0..words.len()).find(|index| package.is_bare_word(&words, *index));
        let mut trailing = options.split_off(first_bare_word.unwrap_or(words.len()));

        let source_index = source_index(package, &words[..options.len()]);
        if let Some(index) = source_index {
            if let Some(source) = pinned_source(package, &words[index]) {
                options[index] = Text::new(&source);
            }
        } else if starts_with_package(package, &trailing) {
            // The steps name the package themselves, with its version.
            trailing.remove(0);
        }

        Self {
            options,
            trailing,
            words,
            has_source_option: source_index.is_some(),
        }
    }

    /// Whether the entry gives any of these options, as `--name` or as `--name=value`.
    pub fn has_option(&self, names: &[&str]) -> bool {
        self.words.iter().any(|word| {
            let name = word.split('=').next().unwrap_or_default();
            names.contains(&name)
        })
    }

    /// The word that tells the runner what to run. `None` if the entry names a program itself.
    pub fn target(&self, package: &Package, version_separator: &str) -> Option<String> {
        if !self.has_source_option {
            Some(pinned(package, version_separator))
        } else if self.trailing.is_empty() {
            Some(package.identifier.clone())
        } else {
            None
        }
    }
}

/// Where the value of the first source option is.
fn source_index(package: &Package, options: &[String]) -> Option<usize> {
    // Docker has no such option: its `-p` publishes a port.
    if package.registry_type == "oci" {
        return None;
    }

    (1..options.len()).find(|index| SOURCE_OPTIONS.contains(&options[index - 1].as_str()))
}

/// A source option's value with the entry's version in it: `pkg[extra]==1.0.0` for `pkg[extra]`.
/// `None` if the value is another package, or the entry has no version.
fn pinned_source(package: &Package, source: &str) -> Option<String> {
    let version = package.version.as_ref()?;
    let suffix = after_identifier(package, source)?;

    let identifier = &package.identifier;
    let extras = suffix.split(['@', '=']).next().unwrap_or_default();
    let separator = if package.registry_type == "npm" {
        "@"
    } else {
        "=="
    };
    Some(format!("{identifier}{extras}{separator}{version}"))
}

fn starts_with_package(package: &Package, words: &[Text]) -> bool {
    words
        .first()
        .is_some_and(|word| after_identifier(package, &word.to_string()).is_some())
}

/// If `word` names the package, what follows the identifier: nothing, a version, a tag or extras.
fn after_identifier<'a>(package: &Package, word: &'a str) -> Option<&'a str> {
    let suffix = word.strip_prefix(&package.identifier)?;
    let is_same_package = suffix.is_empty() || suffix.starts_with(['@', ':', '=', '[']);
    is_same_package.then_some(suffix)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::{package_command, positionals};

    #[test]
    fn the_package_is_named_once_with_its_version() {
        for (registry_type, words, expected) in [
            ("npm", "npx -y pkg", "npx -y pkg@1.0.0"),
            ("npm", "--yes pkg@latest", "npx --yes pkg@1.0.0"),
            ("npm", "serve --quiet", "npx -y pkg@1.0.0 serve --quiet"),
            ("npm", "pkg-other", "npx -y pkg@1.0.0 pkg-other"),
            ("npm", "-p pkg@latest tool", "npx -y -p pkg@1.0.0 tool"),
            ("pypi", "uvx pkg serve", "uvx pkg@1.0.0 serve"),
            ("pypi", "--python 3.12", "uvx --python 3.12 pkg@1.0.0"),
            ("pypi", "--from pkg==0.1 tool", "uvx --from pkg==1.0.0 tool"),
            (
                "pypi",
                "--from pkg[mcp] tool",
                "uvx --from pkg[mcp]==1.0.0 tool",
            ),
            ("oci", "docker run --rm pkg", "docker run -i --rm pkg:1.0.0"),
            ("oci", "-p 80:80", "docker run -i --rm -p 80:80 pkg:1.0.0"),
        ] {
            let members = json!({"runtimeArguments": positionals(words)});

            assert_eq!(package_command(registry_type, members), expected);
        }
    }
}
