//! What a package's runner (`npx`, `uvx`, `docker`, `dnx`) would really fetch.

use crate::server::Package;

/// Options that name another source, or another package.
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
const REDIRECTING_VARIABLES: &[&str] = &[
    "NPM_CONFIG_",
    "UV_INDEX",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX",
    "UV_FIND_LINKS",
    "UV_CONFIG_FILE",
    "PIP_",
];
const DOCKER_SWITCHES: &[&str] = &[
    "run",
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
    /// The argument or variable that makes the runner fetch something other than this package from its registry.
    pub fn fetch_override(&self) -> Option<String> {
        let is_docker = self.registry_type == "oci";
        let words: Vec<&str> = (self.runtime_arguments.iter())
            .flat_map(|argument| {
                let value = argument.value.as_ref().or(argument.default.as_ref());
                let is_named = argument.kind == "named";
                [
                    is_named.then_some(&argument.name),
                    value.or(argument.value_hint.as_ref().filter(|_| !is_named)),
                ]
            })
            .flatten()
            .map(String::as_str)
            .filter(|word| !word.is_empty())
            .collect();

        for (at, word) in words.iter().copied().enumerate() {
            let (option, value) = word
                .split_once('=')
                .unwrap_or((word, words.get(at + 1).copied().unwrap_or_default()));

            let redirects = !is_docker
                && (REDIRECTING_OPTIONS.contains(&option) || option.ends_with(":registry"));
            if redirects && !self.is_named_by(value) {
                return Some(format!("{option} {value}"));
            }
            // The runner takes the first bare word for the package.
            if self.is_bare_word(&words, at) {
                if !self.is_named_by(word) {
                    return Some(word.to_owned());
                }
                break;
            }
        }
        let mut names = self
            .environment_variables
            .iter()
            .filter(|_| !is_docker)
            .map(|variable| variable.name.to_ascii_uppercase());
        names.find(|name| {
            REDIRECTING_VARIABLES
                .iter()
                .any(|start| name.starts_with(start))
        })
    }

    /// Whether this word of the runner's arguments is neither an option nor an option's value.
    pub fn is_bare_word(&self, words: &[impl AsRef<str>], at: usize) -> bool {
        let (word, previous) = (
            words[at].as_ref(),
            words[..at].last().map_or("", AsRef::as_ref),
        );
        let is_value = match previous {
            _ if self.registry_type == "oci" => {
                word == "run"
                    || (previous.starts_with('-')
                        && !previous.contains('=')
                        && !DOCKER_SWITCHES.contains(&previous))
            }
            "--python" | "--node-options" | "--loglevel" => true,
            _ => REDIRECTING_OPTIONS.contains(&previous),
        };
        !word.starts_with('-') && !is_value
    }

    /// Whether the same reference can bring other content tomorrow.
    pub fn is_mutable(&self) -> bool {
        let is_exact = |version: &str| {
            version
                .trim_start_matches('v')
                .starts_with(|c: char| c.is_ascii_digit())
                && !crate::version::looks_like_range(version)
        };
        match self.registry_type.as_str() {
            "oci" => !self.identifier.contains("@sha256:"),
            "mcpb" => self.file_sha256.is_none(),
            _ => !self.version.as_deref().is_some_and(is_exact) || self.fetch_override().is_some(),
        }
    }

    /// Whether a word of a command line means this very package, with or without its version.
    pub fn is_named_by(&self, word: &str) -> bool {
        let is_own_version = |rest: &str| {
            ["@", "==", ":"].iter().any(|mark| {
                rest.strip_prefix(mark)
                    .is_some_and(|version| Some(version) == self.version.as_deref())
            })
        };
        let rest = word.strip_prefix(self.identifier.as_str());
        // Python's extras are part of the same package.
        let rest = rest.map(|rest| {
            rest.split_once(']')
                .filter(|_| rest.starts_with('['))
                .map_or(rest, |(_, after)| after)
        });
        rest.is_some_and(|rest| rest.is_empty() || is_own_version(rest))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::Server;

    fn overriding(registry_type: &str, words: &str) -> Option<String> {
        let arguments: Vec<_> = words
            .split(' ')
            .map(|word| json!({"type": "positional", "value": word}))
            .collect();
        let package = json!({"registryType": registry_type, "identifier": "pkg", "version": "1", "runtimeArguments": arguments});
        Server::read(&json!({"packages": [package]})).packages[0].fetch_override()
    }

    #[test]
    fn only_arguments_that_change_the_fetch_count() {
        for (registry_type, words) in [
            ("npm", "-y"),
            ("pypi", "--python 3.12 --from pkg==1"),
            ("oci", "run -i --rm -p 80:80 -e A=b"),
        ] {
            assert_eq!(overriding(registry_type, words), None, "{words}");
        }
        for (registry_type, words, culprit) in [
            (
                "npm",
                "-y --registry=https://npm.example",
                "--registry https://npm.example",
            ),
            ("npm", "-y other", "other"),
            ("npm", "-p pkg@npm:other", "-p pkg@npm:other"),
            ("pypi", "--with other", "--with other"),
            ("oci", "--rm other/image", "other/image"),
        ] {
            assert_eq!(overriding(registry_type, words).as_deref(), Some(culprit));
        }
    }
}
