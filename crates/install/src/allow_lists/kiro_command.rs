//! Splits a package's command line into the parts from which Kiro builds it again.
//!
//! | Type | What Kiro runs |
//! | --- | --- |
//! | npm | `npx -y BEFORE IDENTIFIER@VERSION AFTER`, with the registry in a variable |
//! | pypi | `uvx --default-index=REGISTRY BEFORE IDENTIFIER@VERSION AFTER` |
//! | oci | `docker run BEFORE -e NAME=value IDENTIFIER:VERSION AFTER`; a tagged image gets no version |

use mcpdex_model::server::Package;

use super::fixed_launch;
use crate::launch::NamedValue;

/// Kiro has one runner for each type, so a hint at any of these is not followed.
const OTHER_RUNNERS: &[&str] = &["bunx", "pipx", "podman"];
const NOT_PINNED: &str =
    "Kiro runs a package by its name and version, and this command line does not give both.";

pub struct KiroCommand {
    pub registry: Option<String>,
    pub before: Vec<String>,
    pub identifier: String,
    pub after: Vec<String>,
    pub env: Vec<NamedValue>,
}

impl KiroCommand {
    /// Fails, with the reason, if Kiro cannot run the package as the install steps do.
    pub fn new(package: &Package, server_name: &str) -> Result<Self, String> {
        let kind = package.registry_type.as_str();
        if !matches!(kind, "npm" | "pypi" | "oci") {
            return Err("Kiro runs only npm, PyPI and OCI packages.".to_owned());
        }

        let mut package = package.clone();
        package
            .runtime_hint
            .take_if(|hint| OTHER_RUNNERS.contains(&hint.as_str()));
        let launch = fixed_launch(&package, server_name)?;

        let words = launch.arg_strings();
        let (index, identifier) = words
            .iter()
            .enumerate()
            .find_map(|(index, word)| Some((index, identifier_in(word, &package)?)))
            .ok_or(NOT_PINNED)?;

        let mut command = Self {
            registry: None,
            before: words[..index].to_vec(),
            identifier: identifier.to_owned(),
            after: words[index + 1..].to_vec(),
            env: launch.env,
        };
        command.remove_what_kiro_adds(kind);
        Ok(command)
    }

    fn remove_what_kiro_adds(&mut self, kind: &str) {
        match kind {
            "npm" => {
                self.before.retain(|word| word != "-y" && word != "--yes");
                self.registry = take_option(&mut self.before, &["--registry"]);
            }
            "pypi" => {
                self.registry = take_option(&mut self.before, &["--index-url", "--default-index"]);
            }
            _ => {
                if self.before.first().is_some_and(|word| word == "run") {
                    self.before.remove(0);
                }
                for variable in &self.env {
                    let mut pairs = self.before.windows(2);
                    if let Some(at) = pairs.position(|pair| pair == ["-e", &variable.name]) {
                        self.before.drain(at..at + 2);
                    }
                }
            }
        }
    }
}

/// If `word` names the package at its version, the identifier from which Kiro makes that word.
fn identifier_in<'a>(word: &'a str, package: &Package) -> Option<&'a str> {
    if package.registry_type == "oci" {
        return image_in(word, package);
    }

    let unversioned = word.strip_suffix(package.version.as_deref()?)?;
    let name = unversioned
        .strip_suffix('@')
        .or(unversioned.strip_suffix("=="))?;
    let extras = name.strip_prefix(&package.identifier)?;
    (extras.is_empty() || extras.starts_with('[')).then_some(name)
}

/// The image keeps its host, because Kiro would put a base URL before it with the scheme.
fn image_in<'a>(word: &'a str, package: &Package) -> Option<&'a str> {
    let is_image = |name: &str| {
        let host = name.strip_suffix(&package.identifier);
        host.is_some_and(|host| host.is_empty() || (host.ends_with('/') && !host.contains('=')))
    };

    let last_part = package.identifier.rsplit('/').next()?;
    if last_part.contains([':', '@']) {
        return is_image(word).then_some(word);
    }

    let untagged = word
        .strip_suffix(package.version.as_deref()?)?
        .strip_suffix(':')?;
    if !is_image(untagged) {
        return None;
    }
    // Kiro takes the colon before a host's port for a tag, and adds none.
    Some(if untagged.contains(':') {
        word
    } else {
        untagged
    })
}

/// Removes the first of these options that has its value as the next word, and gives the value.
fn take_option(words: &mut Vec<String>, names: &[&str]) -> Option<String> {
    let at = words
        .windows(2)
        .position(|pair| names.contains(&pair[0].as_str()))?;
    words.drain(at..at + 2).next_back()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{SERVER_NAME, positionals, read_package};

    #[test]
    fn kiro_gets_the_words_that_it_does_not_add_itself() {
        let variables = json!([{"name": "A", "value": "1"}]);
        let runtime = |words| json!({"runtimeArguments": positionals(words)});

        for (kind, members, expected) in [
            ("npm", runtime("-y pkg serve"), "|pkg|serve"),
            ("npm", json!({"runtimeHint": "bunx"}), "|pkg|"),
            (
                "pypi",
                runtime("--from pkg[mcp] tool"),
                "--from|pkg[mcp]|tool",
            ),
            ("oci", json!({}), "-i --rm|pkg|"),
            ("oci", runtime("run -i --rm"), "-i --rm|pkg|"),
            (
                "oci",
                json!({"environmentVariables": variables}),
                "-i --rm|pkg|",
            ),
            (
                "oci",
                json!({"identifier": "a/b:edge"}),
                "-i --rm|a/b:edge|",
            ),
            (
                "oci",
                json!({"registryBaseUrl": "https://oci.example"}),
                "-i --rm|oci.example/pkg|",
            ),
            (
                "oci",
                json!({"identifier": "oci.example:5000/b"}),
                "-i --rm|oci.example:5000/b:1.0.0|",
            ),
        ] {
            let command = KiroCommand::new(&read_package(kind, members), SERVER_NAME).unwrap();

            let parts = [
                command.before.join(" "),
                command.identifier,
                command.after.join(" "),
            ];
            assert_eq!(parts.join("|"), expected);
            assert_eq!(command.registry, None, "{expected}");
        }
    }

    #[test]
    fn a_registry_is_given_as_its_runner_needs_it() {
        for (kind, base, expected) in [
            ("npm", "https://npm.example", "https://npm.example"),
            (
                "pypi",
                "https://pypi.example",
                "https://pypi.example/simple",
            ),
        ] {
            let package = read_package(kind, json!({"registryBaseUrl": base}));

            let command = KiroCommand::new(&package, SERVER_NAME).unwrap();

            assert_eq!(command.registry.as_deref(), Some(expected));
            assert!(command.before.is_empty(), "{:?}", command.before);
        }
    }
}
