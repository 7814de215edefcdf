//! Keeps the owner's credentials out of a report. A server may repeat one, in a tool's description
//! for example.

use std::cmp::Reverse;

use mcpdex_model::{Server, json::map_strings};
use serde_json::Value;
use url::Url;

/// A shorter value is too likely to be an ordinary word of a description.
const SHORTEST_SECRET: usize = 6;

/// A variable or an option with one of these in its name holds a secret.
const SECRET_WORDS: &[&str] = &["KEY", "TOKEN", "SECRET", "PASSWORD"];

/// The values that the server was given, and that may be secret.
#[derive(Default)]
pub struct Secrets {
    values: Vec<String>,
}

impl Secrets {
    /// Adds the last word, which is the token in `Bearer TOKEN`.
    pub fn add_header_value(&mut self, value: &str) {
        let last_word = value.rsplit(' ').next().unwrap_or_default();
        self.add(last_word);
    }

    /// Adds the URL, and each value in its query.
    pub fn add_url(&mut self, url: &str) {
        if let Ok(parsed) = Url::parse(url) {
            for (_name, value) in parsed.query_pairs() {
                self.add(&value);
            }
        }
        self.add(url);
    }

    /// Adds the values with secret names that a command gets: from this process's environment, as
    /// `name=value`, and as `--name value`.
    pub fn add_command(&mut self, command: &[String], server: &Server) {
        for (name, value) in std::env::vars_os() {
            if let Some(name) = name.to_str()
                && let Some(value) = value.to_str()
            {
                self.add_if_secret(name, value, server);
            }
        }

        for word in command {
            if let Some((name, value)) = word.split_once('=') {
                self.add_if_secret(name, value, server);
            }
        }

        for pair in command.windows(2) {
            if let [option, value] = pair
                && option.starts_with('-')
            {
                self.add_if_secret(option, value, server);
            }
        }
    }

    /// Replaces each secret, in every string and key of `report`.
    pub fn redact(mut self, report: Value) -> Value {
        // The longest go first, because one secret may contain another.
        self.values.sort_by_key(|secret| Reverse(secret.len()));

        map_strings(report, &|mut text| {
            for secret in &self.values {
                text = text.replace(secret, "[redacted]");
            }
            text
        })
    }

    fn add_if_secret(&mut self, name: &str, value: &str, server: &Server) {
        if is_declared_secret(name, server) || sounds_secret(name) {
            self.add(value);
        }
    }

    fn add(&mut self, value: &str) {
        if value.len() >= SHORTEST_SECRET {
            self.values.push(value.to_owned());
        }
    }
}

fn is_declared_secret(name: &str, server: &Server) -> bool {
    server
        .packages
        .iter()
        .flat_map(|package| &package.environment_variables)
        .any(|variable| variable.is_secret && variable.name == name)
}

fn sounds_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_headers_token_and_a_urls_values_are_redacted() {
        let mut secrets = Secrets::default();
        secrets.add_header_value("Bearer sesame");
        secrets.add_url("https://w.example/mcp?key=sesame-2&v=short");

        let report = secrets.redact(json!({"sesame": ["Bearer sesame-2", "short"]}));

        assert_eq!(
            report,
            json!({"[redacted]": ["Bearer [redacted]", "short"]})
        );
    }

    #[test]
    fn a_commands_values_are_redacted_if_their_names_are_secret() {
        let variable = json!({"name": "DSN", "isSecret": true});
        let server = Server::read(&json!({"packages": [{"environmentVariables": [variable]}]}));
        let line = "env DSN=value-1 tool --api-key value-2 --token=value-3 --region value-4";
        let command: Vec<String> = line.split(' ').map(str::to_owned).collect();
        let mut secrets = Secrets::default();

        secrets.add_command(&command, &server);

        assert_eq!(
            secrets.redact(json!("value-1 value-2 value-3 value-4")),
            "[redacted] [redacted] [redacted] value-4"
        );
    }
}
