//! Sorts the arguments that an entry gives to the runner.
//!
//! They should be the runner's options alone. Many publishers copy their whole command line into
//! them, with the runner, the package and the package's own arguments.

use std::collections::VecDeque;

use super::options::{self, OptionForm};
use crate::text::Text;

/// Words that the steps add themselves.
const RUNNER_WORDS: &[&str] = &[
    "npx", "bunx", "uvx", "pipx", "dnx", "docker", "podman", "run",
];

/// How the options start that are meant for Node.js itself.
const NODE_OPTIONS: &[&str] = &["--experimental-", "--max-old-space-size=", "--no-warnings"];

/// One option of the runner. It is never parted from its value.
pub struct RunnerOption {
    pub name: String,
    /// With `<ID>` for each placeholder. A switch has an empty one.
    pub value: String,
    pub words: Vec<Text>,
}

impl RunnerOption {
    pub fn new(name: &str, value: Text) -> Self {
        Self {
            name: name.to_owned(),
            value: value.to_string(),
            words: vec![Text::new(name), value],
        }
    }

    /// A switch, or `--name=value`.
    fn from_word(word: Text) -> Self {
        let text = word.to_string();
        let (name, value) = text.split_once('=').unwrap_or((&text, ""));
        Self {
            name: name.to_owned(),
            value: value.to_owned(),
            words: vec![word],
        }
    }

    pub fn is_any_of(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }
}

pub struct RuntimeArguments {
    /// The runner's options, which go before the package.
    pub options: Vec<RunnerOption>,
    /// The first word that is not the runner's, and all that follows.
    pub trailing: Vec<Text>,
}

impl RuntimeArguments {
    pub fn read(runner: &str, words: Vec<Text>) -> Self {
        let mut words = VecDeque::from(words);
        let mut options = Vec::new();
        let mut node_options = Vec::new();

        while let Some(word) = words.pop_front() {
            let text = word.to_string();
            if RUNNER_WORDS.contains(&text.as_str()) {
                continue;
            }
            if runner == "npx" && is_node_option(&word) {
                node_options.push(text);
                continue;
            }

            let name = text.split('=').next().unwrap_or_default();
            match options::form(runner, name) {
                Some(OptionForm::WithValue) if name == text => {
                    // Without a value it is left out, or the runner would take the package for one.
                    options.extend(
                        words
                            .pop_front()
                            .map(|value| RunnerOption::new(name, value)),
                    );
                }
                Some(_) => {
                    // Some entries give a switch the value `true`.
                    if first_word(words.front()) == "true" {
                        words.pop_front();
                    }
                    options.push(RunnerOption::from_word(word));
                }
                None => {
                    words.push_front(word);
                    break;
                }
            }
        }

        if !node_options.is_empty() {
            let joined = format!("--node-options={}", node_options.join(" "));
            options.push(RunnerOption::from_word(Text::new(&joined)));
        }
        Self {
            options,
            trailing: words.into(),
        }
    }

    /// The first of these options that the entry gives.
    pub fn find(&self, names: &[&str]) -> Option<&RunnerOption> {
        self.options.iter().find(|option| option.is_any_of(names))
    }

    pub fn has_option(&self, names: &[&str]) -> bool {
        self.find(names).is_some()
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.options.retain(|option| !option.is_any_of(names));
    }
}

/// The word as text, or nothing if there is none.
pub fn first_word(word: Option<&Text>) -> String {
    word.map(Text::to_string).unwrap_or_default()
}

fn is_node_option(word: &Text) -> bool {
    let text = word.to_string();
    !word.has_placeholders() && NODE_OPTIONS.iter().any(|start| text.starts_with(start))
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
            ("npm", "pkg-other", "npx -y -p pkg@1.0.0 pkg-other"),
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

    #[test]
    fn an_option_stays_with_its_value_on_the_side_that_knows_it() {
        for (registry_type, words, expected) in [
            ("pypi", "--transport http", "uvx pkg@1.0.0 --transport http"),
            (
                "pypi",
                "-p 3.12 --port 80",
                "uvx -p 3.12 pkg@1.0.0 --port 80",
            ),
            (
                "pypi",
                "--prerelease allow",
                "uvx --prerelease allow pkg@1.0.0",
            ),
            ("pypi", "--python", "uvx pkg@1.0.0"),
            ("npm", "--stdio", "npx -y pkg@1.0.0 --stdio"),
            ("npm", "pkg run", "npx -y pkg@1.0.0 run"),
            (
                "npm",
                "--no-warnings",
                "npx -y --node-options=--no-warnings pkg@1.0.0",
            ),
            ("nuget", "--yes mcp", "dnx pkg@1.0.0 --yes -- mcp"),
            (
                "oci",
                "--rm true --name run",
                "docker run -i --rm --name run pkg:1.0.0",
            ),
            ("oci", "--port 80", "docker run -i --rm pkg:1.0.0 --port 80"),
        ] {
            let members = json!({"runtimeArguments": positionals(words)});

            assert_eq!(package_command(registry_type, members), expected);
        }
    }
}
