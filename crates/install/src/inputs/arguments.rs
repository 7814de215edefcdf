//! Turns an entry's arguments into the words of a command line.
//!
//! Publishers describe the same command line in many ways, so the meaning of an argument is partly
//! guessed from the members that it has.

use mcpdex_model::{server::Input, text::one_line};

use super::{InputReader, optional_setting};
use crate::{SettingPlace, text::Text};

/// What an argument adds to the command line.
enum ArgumentForm {
    /// Only its name, such as `--verbose`.
    NameOnly,
    /// Nothing, but the user may add its name.
    OptionalSwitch,
    /// Its hint, which the publisher meant as the word itself, such as `serve`.
    HintOnly,
    /// Its value, after its name if it has one.
    WithValue,
}

impl InputReader<'_> {
    pub fn arguments(&mut self, arguments: &[Input]) -> Vec<Text> {
        let mut words = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let next = arguments.get(index + 1);
            words.extend(self.argument(argument, next));
        }
        words
    }

    fn argument(&mut self, argument: &Input, next: Option<&Input>) -> Vec<Text> {
        let place = SettingPlace::Argument;
        let label = label(argument);

        let value = match form(argument, next) {
            ArgumentForm::NameOnly => return vec![Text::new(&argument.name)],
            ArgumentForm::OptionalSwitch => {
                self.settings.push(optional_setting(label, argument, place));
                None
            }
            ArgumentForm::HintOnly => Some(Text::new(label)),
            ArgumentForm::WithValue => self.value(label, argument, place),
        };
        let Some(value) = value else {
            return Vec::new();
        };

        if argument.is_repeated {
            self.notes.push(format!(
                "The argument \"{}\" may be given several times.",
                one_line(label, 60)
            ));
        }
        words_with_value(argument, value)
    }
}

fn form(argument: &Input, next: Option<&Input>) -> ArgumentForm {
    if !is_named(argument) {
        let is_only_a_hint =
            !suggests_a_value(argument) && !argument.is_required && argument.description.is_none();
        return if is_only_a_hint {
            ArgumentForm::HintOnly
        } else {
            ArgumentForm::WithValue
        };
    }

    if takes_next_as_value(argument, next) {
        return ArgumentForm::NameOnly;
    }
    if !is_switch(argument) {
        return ArgumentForm::WithValue;
    }

    // A publisher who says nothing about a switch wants it on the command line.
    let is_unexplained = argument.description.is_none() && argument.format.is_none();
    if argument.is_required || is_unexplained {
        ArgumentForm::NameOnly
    } else {
        ArgumentForm::OptionalSwitch
    }
}

fn is_named(argument: &Input) -> bool {
    match argument.kind.as_str() {
        "named" => true,
        "positional" => false,
        _ => argument.name.starts_with('-'),
    }
}

fn suggests_a_value(argument: &Input) -> bool {
    argument.value.is_some() || argument.default.is_some() || !argument.choices.is_empty()
}

/// Some entries write a short option and its value as two arguments: `-e`, then `KEY`.
fn takes_next_as_value(argument: &Input, next: Option<&Input>) -> bool {
    let is_short_option = argument.name.len() == 2;
    let next_is_a_value =
        next.is_some_and(|next| next.kind == "positional" && next.value.is_some());
    is_short_option && !suggests_a_value(argument) && next_is_a_value
}

/// Whether a named argument takes no value.
fn is_switch(argument: &Input) -> bool {
    let is_boolean = argument.format.as_deref() == Some("boolean");
    let is_only_a_name = !suggests_a_value(argument)
        && argument.description.is_none()
        && argument.value_hint.is_none();
    argument.value.is_none() && (is_boolean || is_only_a_name)
}

/// What placeholders, settings and notes call the argument.
fn label(argument: &Input) -> &str {
    match &argument.value_hint {
        Some(hint) if !is_named(argument) => hint,
        _ => &argument.name,
    }
}

fn words_with_value(argument: &Input, value: Text) -> Vec<Text> {
    let mut words = if !is_named(argument) {
        vec![value]
    } else if argument.name.ends_with('=') {
        vec![value.with_prefix(&argument.name)]
    } else if argument.name.starts_with(char::is_alphabetic) && !value.is_empty() {
        // Some publishers leave the hyphens out of an option's name.
        vec![Text::new(&format!("--{}", argument.name)), value]
    } else {
        vec![Text::new(&argument.name), value]
    };

    words.retain(|word| !word.is_empty());
    words
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{input, merged};

    fn named(name: &str, members: Value) -> Input {
        input(merged(json!({"type": "named", "name": name}), members))
    }

    fn positional(members: Value) -> Input {
        input(merged(json!({"type": "positional"}), members))
    }

    fn line(arguments: &[Input]) -> String {
        let words = InputReader::default().arguments(arguments);
        let words: Vec<String> = words.iter().map(Text::to_string).collect();
        words.join(" ")
    }

    #[test]
    fn a_named_argument_is_a_switch_or_an_option_with_a_value() {
        for (members, expected) in [
            (json!({}), "--it"),
            (json!({"value": ""}), "--it"),
            (json!({"format": "boolean", "isRequired": true}), "--it"),
            (json!({"format": "boolean"}), ""),
            (json!({"value": "1"}), "--it 1"),
            (json!({"default": "1", "isRequired": true}), "--it 1"),
            (json!({"default": "1"}), ""),
            (json!({"description": "Yours"}), ""),
            (
                json!({"description": "Yours", "isRequired": true}),
                "--it <IT>",
            ),
            (json!({"choices": ["a"], "isRequired": true}), "--it <IT>"),
        ] {
            assert_eq!(
                line(&[named("--it", members.clone())]),
                expected,
                "{members}"
            );
        }
    }

    #[test]
    fn a_positional_argument_is_its_value_its_hint_or_a_placeholder() {
        for (members, expected) in [
            (json!({"value": "serve"}), "serve"),
            (json!({"valueHint": "serve"}), "serve"),
            (json!({"valueHint": "dir", "isRequired": true}), "<DIR>"),
            (json!({"valueHint": "dir", "description": "To read"}), ""),
            (json!({"default": ".", "isRequired": true}), "."),
            (json!({"isRequired": true}), "<VALUE>"),
        ] {
            assert_eq!(line(&[positional(members.clone())]), expected, "{members}");
        }
    }

    #[test]
    fn an_option_and_its_value_can_be_written_in_other_ways() {
        let joined = [named("--port=", json!({"value": "80"}))];
        let untyped = [input(json!({"name": "--port", "value": "80"}))];
        let as_two = [
            named("-e", json!({"description": "Sets a variable"})),
            positional(json!({"value": "KEY"})),
        ];

        assert_eq!(line(&joined), "--port=80");
        assert_eq!(line(&untyped), "--port 80");
        assert_eq!(line(&[named("port", json!({"value": "80"}))]), "--port 80");
        assert_eq!(line(&as_two), "-e KEY");
    }

    #[test]
    fn the_user_hears_of_optional_switches_and_repeated_arguments() {
        let mut reader = InputReader::default();

        reader.arguments(&[
            named("--verbose", json!({"format": "boolean"})),
            named("--dir", json!({"value": ".", "isRepeated": true})),
        ]);

        assert_eq!(
            json!(reader.settings),
            json!([{"name": "--verbose", "place": "argument", "required": false, "secret": false}])
        );
        assert_eq!(
            reader.notes,
            ["The argument \"--dir\" may be given several times."]
        );
    }
}
