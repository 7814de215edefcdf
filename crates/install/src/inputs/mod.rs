//! Reads an entry's inputs: its arguments, headers, environment variables and `{variables}`.

mod arguments;
mod authorization;
mod examples;
mod template;

use mcpdex_model::{
    Digest,
    server::{Input, Transport},
    text::one_line,
};

use crate::{
    Setting, SettingPlace,
    config_key::config_key,
    launch::{NamedValue, RemoteLaunch},
    text::{Placeholder, Text, placeholder_id},
};

/// How many digits of the hash of a server's name end the names of its secrets.
const SECRET_HASH_DIGITS: usize = 12;

/// How far back to look for a setting that is already listed. A search of them all would be slow
/// on an entry with thousands of inputs.
const RECENT_SETTINGS: usize = 32;

/// Turns inputs into [`Text`], and collects the settings and notes to show beside the steps.
#[derive(Default)]
pub struct InputReader<'a> {
    /// The server that secrets are sent to. `None` while they go to a program that the user runs.
    secret_recipient: Option<&'a str>,
    pub settings: Vec<Setting>,
    pub notes: Vec<String>,
}

impl<'a> InputReader<'a> {
    /// Says that the secrets read from now on leave the user's machine, for this server.
    pub fn send_secrets_to(&mut self, server_name: &'a str) {
        self.secret_recipient = Some(server_name);
    }

    /// Reads a URL and its headers. The URL may name any of `variables`.
    pub fn remote(
        &mut self,
        transport: &Transport,
        variables: &[Input],
    ) -> Result<RemoteLaunch, String> {
        let Ok(known_transport) = transport.kind.parse() else {
            return Err(format!(
                "The transport \"{}\" is not one that clients know.",
                one_line(&transport.kind, 40)
            ));
        };

        let launch = RemoteLaunch {
            url: self.url_template(&transport.url, variables),
            transport: known_transport,
            headers: self.named_values(&transport.headers, SettingPlace::Header),
        };
        launch.check()?;
        Ok(launch)
    }

    pub fn environment(&mut self, variables: &[Input]) -> Vec<NamedValue> {
        self.named_values(variables, SettingPlace::EnvironmentVariable)
    }

    fn named_values(&mut self, inputs: &[Input], place: SettingPlace) -> Vec<NamedValue> {
        let mut named_values = Vec::new();

        for input in inputs {
            if !is_plain_name(&input.name) {
                self.notes.push(format!(
                    "The {place} \"{}\" is left out: that cannot be its name.",
                    one_line(&input.name, 60)
                ));
                continue;
            }

            if let Some(value) = self.value(&input.name, input, place) {
                let name = input.name.clone();
                named_values.push(NamedValue { name, value });
            }
        }

        named_values
    }

    /// What the steps give for an input. `None` if it is optional, and so left out.
    fn value(&mut self, label: &str, input: &Input, place: SettingPlace) -> Option<Text> {
        if let Some(value) = &input.value {
            return Some(self.value_template(value, input, place));
        }

        if !input.is_required {
            self.settings.push(optional_setting(label, input, place));
            return None;
        }

        if let Some(default) = public_default(input) {
            self.note_choices(label, default, &input.choices);
            return Some(self.value_template(default, input, place));
        }

        if place == SettingPlace::Header && label.eq_ignore_ascii_case("authorization") {
            return Some(self.authorization(input));
        }

        Some(self.ask_user(label, input, place).into())
    }

    /// Tells the user of the other choices, where the steps have taken a default.
    fn note_choices(&mut self, label: &str, chosen: &str, choices: &[String]) {
        if choices.iter().all(|choice| choice == chosen) {
            return;
        }

        let note = format!(
            "The steps set \"{}\" to \"{}\". Its choices are: {}.",
            one_line(label, 60),
            one_line(chosen, 60),
            one_line(&choices.join(", "), 400)
        );
        let mut recent = self.notes.iter().rev().take(RECENT_SETTINGS);
        if !recent.any(|earlier| *earlier == note) {
            self.notes.push(note);
        }
    }

    /// Makes a placeholder for a value that the user must give, and lists it as a setting.
    fn ask_user(&mut self, label: &str, input: &Input, place: SettingPlace) -> Placeholder {
        let id = match self.secret_recipient {
            Some(server_name) if input.is_secret => remote_secret_id(server_name, label),
            _ => placeholder_id(label),
        };

        let mut recent = self.settings.iter().rev().take(RECENT_SETTINGS);
        let is_listed = recent.any(|setting| setting.name == id);
        if !is_listed {
            self.settings.push(required_setting(&id, input, place));
        }

        Placeholder {
            id,
            is_secret: input.is_secret,
            description: input.description.clone(),
            choices: input.choices.clone(),
        }
    }
}

/// The environment variable from which a client reads a secret that it sends to this server.
///
/// It holds a hash of the server's full name. So a publisher cannot choose a variable that the user
/// already has, not even the one for another server's secret.
fn remote_secret_id(server_name: &str, label: &str) -> String {
    let server = placeholder_id(&config_key(server_name));
    let name = placeholder_id(label);
    let digest = Digest::of(server_name.as_bytes());
    let hash = digest.hex()[..SECRET_HASH_DIGITS].to_ascii_uppercase();

    format!("{server}_{name}_{hash}")
}

/// Whether this can be the name of a header or an environment variable, and nothing more.
fn is_plain_name(name: &str) -> bool {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    starts_well && name.chars().all(is_allowed)
}

/// The input's default. A secret's default is never used or shown.
fn public_default(input: &Input) -> Option<&str> {
    if input.is_secret {
        None
    } else {
        input.default.as_deref()
    }
}

fn optional_setting(name: &str, input: &Input, place: SettingPlace) -> Setting {
    Setting {
        name: name.to_owned(),
        declared_name: None,
        place,
        description: input.description.clone(),
        default: public_default(input).map(str::to_owned),
        choices: input.choices.clone(),
        required: false,
        secret: input.is_secret,
    }
}

fn required_setting(name: &str, input: &Input, place: SettingPlace) -> Setting {
    let is_renamed = !input.name.is_empty() && input.name != name;
    Setting {
        declared_name: is_renamed.then(|| one_line(&input.name, 200)),
        required: true,
        ..optional_setting(name, input, place)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{SERVER_NAME, TOKEN_ID, input, merged};

    #[test]
    fn a_variable_gets_its_value_its_default_or_a_placeholder() {
        for (members, expected) in [
            (json!({"value": "fixed", "default": "other"}), Some("fixed")),
            (json!({"value": ""}), Some("")),
            (json!({"isRequired": true, "default": "80"}), Some("80")),
            (json!({"isRequired": true}), Some("<KEY>")),
            (
                json!({"isRequired": true, "isSecret": true, "default": "leaked"}),
                Some("<KEY>"),
            ),
            (json!({"default": "80"}), None),
            (json!({}), None),
        ] {
            let variable = input(merged(json!({"name": "KEY"}), members.clone()));

            let env = InputReader::default().environment(&[variable]);

            let value = env.first().map(|variable| variable.value.to_string());
            assert_eq!(value.as_deref(), expected, "{members}");
        }
    }

    #[test]
    fn settings_list_what_the_user_can_or_must_give() {
        let variables = [
            json!({"name": "FIXED", "value": "1"}),
            json!({"name": "PORT", "default": "80", "description": "To listen on"}),
            json!({"name": "KEY", "isRequired": true, "isSecret": true, "default": "leaked"}),
            json!({"name": "URL", "value": "db://{key}@host"}),
        ];
        let mut reader = InputReader::default();

        reader.environment(&variables.map(input));

        let expected = json!([
            {
                "name": "PORT",
                "place": "environment variable",
                "description": "To listen on",
                "default": "80",
                "required": false,
                "secret": false,
            },
            {"name": "KEY", "place": "environment variable", "required": true, "secret": true},
        ]);
        assert_eq!(json!(reader.settings), expected);
    }

    #[test]
    fn a_name_that_is_not_plain_is_left_out_with_a_note() {
        for name in ["", "A=B", "A B", "-e", "1A", "A\nB", "É"] {
            let mut reader = InputReader::default();

            let env = reader.environment(&[input(json!({"name": name, "value": "1"}))]);

            assert!(env.is_empty(), "{name:?}");
            assert!(reader.notes[0].contains("is left out"), "{name:?}");
        }
    }

    #[test]
    fn a_headers_secret_is_named_after_the_server() {
        let placeholder = format!("<{TOKEN_ID}>");
        let bearer = format!("Bearer {placeholder}");

        for (header, expected) in [
            (json!({"name": "X-Region", "value": "eu"}), "eu"),
            (json!({"name": "X-Team", "isRequired": true}), "<X_TEAM>"),
            (
                json!({"name": "Token", "isRequired": true, "isSecret": true}),
                &placeholder,
            ),
            (
                json!({"name": "Authorization", "value": "Bearer {token}", "isSecret": true}),
                &bearer,
            ),
            (
                json!({"name": "authorization", "isRequired": true, "description": "Bearer token"}),
                &bearer,
            ),
        ] {
            let mut reader = InputReader::default();
            reader.send_secrets_to(SERVER_NAME);

            let headers = reader.named_values(&[input(header)], SettingPlace::Header);

            assert_eq!(headers[0].value.to_string(), expected);
        }
    }

    #[test]
    fn servers_with_one_short_name_do_not_share_a_secret() {
        assert_eq!(remote_secret_id(SERVER_NAME, "token"), TOKEN_ID);
        assert_ne!(remote_secret_id("org.other/weather", "token"), TOKEN_ID);
    }

    #[test]
    fn a_setting_keeps_its_declared_name_and_its_choices() {
        let headers = [
            json!({"name": "Authorization", "value": "Bearer {token}", "isSecret": true}),
            json!({"name": "X-Mode", "choices": ["a", "b"]}),
            json!({"name": "X-Zone", "isRequired": true, "default": "eu", "choices": ["eu", "us"]}),
        ];
        let mut reader = InputReader::default();
        reader.send_secrets_to(SERVER_NAME);

        reader.named_values(&headers.map(input), SettingPlace::Header);

        let settings = json!(reader.settings);
        assert_eq!(settings[0]["name"], TOKEN_ID);
        assert_eq!(settings[0]["declaredName"], "Authorization");
        assert_eq!(settings[1]["choices"], json!(["a", "b"]));
        assert_eq!(
            reader.notes,
            ["The steps set \"X-Zone\" to \"eu\". Its choices are: eu, us."]
        );
    }
}
