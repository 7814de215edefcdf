//! What a package's runner (`npx`, `uvx`, `docker`, `dnx`) would really fetch.

use crate::{server::Package, version::looks_like_range};

/// Options whose value names another source, or another package.
const REDIRECTING_OPTIONS: &[&str] = &[
    "--registry",
    "--reg",
    "--package",
    "-p",
    "--call",
    "-c",
    "--userconfig",
    "--globalconfig",
    "--from",
    "--with",
    "-w",
    "--with-editable",
    "--with-requirements",
    "--index",
    "--index-url",
    "-i",
    "--extra-index-url",
    "--default-index",
    "--find-links",
    "-f",
    "--overrides",
    "--config-file",
    "--spec",
    "--pip-args",
    "--source",
    "--add-source",
    "--configfile",
    "--git",
];

/// Other options of `npx` and `uvx` that take a value.
const OTHER_OPTIONS_WITH_VALUE: &[&str] = &["--python", "--node-options", "--loglevel"];

/// An environment variable whose name starts with one of these can name another source.
const REDIRECTING_VARIABLES: &[&str] = &[
    "NPM_CONFIG_",
    "UV_INDEX",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX",
    "UV_FIND_LINKS",
    "UV_CONFIG_FILE",
    "PIP_",
];

/// Docker's options that take no value. Any other is assumed to take one.
const DOCKER_SWITCHES: &[&str] = &[
    "-i",
    "-t",
    "-it",
    "-d",
    "--rm",
    "--init",
    "--interactive",
    "--tty",
    "--read-only",
    "--privileged",
];

impl Package {
    /// The argument or environment variable that makes the runner fetch something other than this
    /// package from its registry, if there is one.
    pub fn fetch_override(&self) -> Option<String> {
        self.overriding_argument()
            .or_else(|| self.overriding_variable())
    }

    fn overriding_argument(&self) -> Option<String> {
        let words = self.runner_words();

        for (index, &word) in words.iter().enumerate() {
            // An option's value follows a `=`, or else it is the next word.
            let next_word = words.get(index + 1).copied().unwrap_or_default();
            let (option, value) = word.split_once('=').unwrap_or((word, next_word));
            if self.is_redirecting_option(option) && !self.is_named_by(value) {
                return Some(format!("{option} {value}"));
            }

            // The runner takes the first bare word for the package, and reads no further.
            if self.is_bare_word(&words, index) {
                if self.is_named_by(word) {
                    return None;
                }
                return Some(word.to_owned());
            }
        }
        None
    }

    fn overriding_variable(&self) -> Option<String> {
        // These variables mean nothing to Docker.
        if self.is_image() {
            return None;
        }

        self.environment_variables
            .iter()
            .map(|variable| variable.name.to_ascii_uppercase())
            .find(|name| is_redirecting_variable(name))
    }

    /// The runner's arguments, as the words of a command line.
    fn runner_words(&self) -> Vec<&str> {
        let mut words = Vec::new();

        for argument in &self.runtime_arguments {
            let value = argument.value_or_default();
            if argument.kind == "named" {
                words.push(argument.name.as_str());
                words.extend(value);
            } else {
                words.extend(value.or(argument.value_hint.as_deref()));
            }
        }

        words.retain(|word| !word.is_empty());
        words
    }

    fn is_redirecting_option(&self, option: &str) -> bool {
        // Docker's `-p`, `-w` and `-i` mean other things.
        if self.is_image() {
            return false;
        }

        // npm takes the registry of a scope as `--@scope:registry`.
        REDIRECTING_OPTIONS.contains(&option) || option.ends_with(":registry")
    }

    /// Whether `words[index]`, of the runner's arguments, is neither an option nor an option's value.
    pub fn is_bare_word(&self, words: &[impl AsRef<str>], index: usize) -> bool {
        let word = words[index].as_ref();
        let is_option = word.starts_with('-');
        let is_docker_command = self.is_image() && word == "run";

        let previous = words[..index].last();
        let is_value = previous.is_some_and(|previous| self.takes_a_value(previous.as_ref()));

        !is_option && !is_docker_command && !is_value
    }

    /// Whether this word is an option of the runner whose value is the next word.
    fn takes_a_value(&self, word: &str) -> bool {
        if self.is_image() {
            word.starts_with('-') && !word.contains('=') && !DOCKER_SWITCHES.contains(&word)
        } else {
            REDIRECTING_OPTIONS.contains(&word) || OTHER_OPTIONS_WITH_VALUE.contains(&word)
        }
    }

    /// Whether the same reference can bring other content tomorrow.
    pub fn is_mutable(&self) -> bool {
        match self.registry_type.as_str() {
            "oci" => !self.identifier.contains("@sha256:"),
            "mcpb" => self.file_sha256.is_none(),
            _ => {
                let is_pinned = self.version.as_deref().is_some_and(is_exact_version);
                !is_pinned || self.fetch_override().is_some()
            }
        }
    }

    /// Whether a word of a command line means this very package, with or without its version.
    pub fn is_named_by(&self, word: &str) -> bool {
        let Some(rest) = word.strip_prefix(self.identifier.as_str()) else {
            return false;
        };

        let rest = without_python_extras(rest);
        if rest.is_empty() {
            return true;
        }

        ["@", "==", ":"]
            .iter()
            .filter_map(|separator| rest.strip_prefix(separator))
            .any(|version| self.version.as_deref() == Some(version))
    }

    fn is_image(&self) -> bool {
        self.registry_type == "oci"
    }
}

fn is_redirecting_variable(upper_case_name: &str) -> bool {
    REDIRECTING_VARIABLES
        .iter()
        .any(|prefix| upper_case_name.starts_with(prefix))
}

/// Neither a range, nor a tag such as `next`.
fn is_exact_version(version: &str) -> bool {
    let starts_with_digit = version
        .trim_start_matches('v')
        .starts_with(|c: char| c.is_ascii_digit());

    starts_with_digit && !looks_like_range(version)
}

/// Drops a leading `[extra]`. In `name[extra]==1.0`, the extra is part of the same package.
fn without_python_extras(text: &str) -> &str {
    match text.split_once(']') {
        Some((_, after)) if text.starts_with('[') => after,
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use crate::server::{Input, Package};

    /// Version 1 of `pkg`, with these arguments for its runner.
    fn package(registry_type: &str, arguments: &str) -> Package {
        let positional = |word: &str| Input {
            kind: "positional".into(),
            value: Some(word.into()),
            ..Input::default()
        };

        Package {
            registry_type: registry_type.into(),
            identifier: "pkg".into(),
            version: Some("1".into()),
            runtime_arguments: arguments.split(' ').map(positional).collect(),
            ..Package::default()
        }
    }

    #[test]
    fn ordinary_arguments_do_not_override_the_fetch() {
        let cases = [
            ("npm", "-y"),
            ("pypi", "--python 3.12 --from pkg==1"),
            ("pypi", "--from pkg[extra]==1"),
            ("oci", "run -i --rm -p 80:80 -e A=b"),
        ];

        for (registry_type, arguments) in cases {
            let found = package(registry_type, arguments).fetch_override();
            assert_eq!(found, None, "{arguments}");
        }
    }

    #[test]
    fn the_argument_that_overrides_the_fetch_is_named() {
        let cases = [
            (
                "npm",
                "-y --registry=https://npm.example",
                "--registry https://npm.example",
            ),
            ("npm", "-y other", "other"),
            ("npm", "-p pkg@npm:other", "-p pkg@npm:other"),
            ("pypi", "--with other", "--with other"),
            ("oci", "--rm other/image", "other/image"),
        ];

        for (registry_type, arguments, expected) in cases {
            let found = package(registry_type, arguments).fetch_override();
            assert_eq!(found.as_deref(), Some(expected));
        }
    }

    #[test]
    fn an_environment_variable_can_override_the_fetch() {
        let mut package = package("npm", "-y");
        assert!(!package.is_mutable());

        package.environment_variables.push(Input {
            name: "npm_config_registry".into(),
            ..Input::default()
        });

        assert_eq!(package.fetch_override().unwrap(), "NPM_CONFIG_REGISTRY");
        assert!(package.is_mutable());
    }
}
