//! Fills the `{variables}` in a URL or a value.

use mcpdex_model::{
    server::{Input, fill_template},
    text::clip,
};

use super::{InputReader, examples::mark_examples, public_default};
use crate::{
    SettingPlace,
    text::{Piece, Text},
};

// A template may name one long variable many times. These limits keep it from multiplying the size
// of the entry, and the time to read it.
const MAX_FILLED_VARIABLES: usize = 32;
const MAX_DECLARED_VARIABLES: usize = 1000;
const MAX_VARIABLE_LENGTH: usize = 1000;
const MAX_CHOICES: usize = 50;
const MAX_CHOICE_LENGTH: usize = 200;

/// The variables that a template may name.
struct Scope<'a> {
    declared: &'a [Input],
    /// The input whose value the template is. A URL has none.
    parent: Option<&'a Input>,
}

impl InputReader<'_> {
    pub fn url_template(&mut self, url: &str, variables: &[Input]) -> Text {
        let scope = Scope {
            declared: variables,
            parent: None,
        };
        self.template(url, &scope, SettingPlace::UrlVariable)
    }

    /// Reads `template`, which is the value or the default of `input`.
    pub(super) fn value_template(
        &mut self,
        template: &str,
        input: &Input,
        place: SettingPlace,
    ) -> Text {
        let scope = Scope {
            declared: &input.variables,
            parent: Some(input),
        };
        self.template(template, &scope, place)
    }

    fn template(&mut self, template: &str, scope: &Scope, place: SettingPlace) -> Text {
        let template = &mark_examples(template, place);
        let mut pieces = Vec::new();
        let mut filled_count = 0;
        let mut copied_up_to = 0;

        // A placeholder is not a string. So each variable is cut out of the template, and the text
        // before it and its own piece are collected here.
        let without_variables = fill_template(template, |name, text_before| {
            if filled_count == MAX_FILLED_VARIABLES {
                return None;
            }
            let variable = scope.variable(name)?;

            pieces.push(Piece::Literal(text_before[copied_up_to..].to_owned()));
            pieces.push(self.variable_piece(name, &variable, place));
            copied_up_to = text_before.len();
            filled_count += 1;
            Some(String::new())
        });

        pieces.push(Piece::Literal(without_variables[copied_up_to..].to_owned()));
        Text::from_pieces(pieces)
    }

    fn variable_piece(&mut self, name: &str, variable: &Input, place: SettingPlace) -> Piece {
        if let Some(value) = &variable.value {
            return Piece::Literal(value.clone());
        }

        match public_default(variable) {
            Some(default) if mark_examples(default, place) == default => {
                self.note_choices(name, default, &variable.choices);
                Piece::Literal(default.to_owned())
            }
            _ => Piece::Placeholder(self.ask_user(name, variable, place)),
        }
    }
}

impl Scope<'_> {
    /// The variable that `{name}` means. `None` if the braces are only text, as they are in JSON.
    fn variable(&self, name: &str) -> Option<Input> {
        let mut declared = self.declared.iter().take(MAX_DECLARED_VARIABLES);
        if let Some(variable) = declared.find(|variable| variable.name == name) {
            return Some(self.resolve(variable));
        }

        // Publishers often write `Bearer {token}` on a secret header, and never declare `token`.
        is_word(name).then(|| self.resolve(&self.undeclared(name)))
    }

    /// An undeclared variable that is its parent's whole value has the parent's default and choices.
    fn undeclared(&self, name: &str) -> Input {
        let reference = format!("{{{name}}}");
        match self.parent {
            Some(parent) if parent.value.as_ref() == Some(&reference) => Input {
                default: public_default(parent).map(str::to_owned),
                choices: parent.choices.clone(),
                ..Input::default()
            },
            _ => Input::default(),
        }
    }

    /// A copy of `variable` within the limits. It takes its parent's description if it has none. It
    /// is secret if its parent is, unless it has a default.
    fn resolve(&self, variable: &Input) -> Input {
        let parent_description = self.parent.and_then(|parent| parent.description.as_ref());
        let description = variable.description.as_ref().or(parent_description);

        let is_parent_secret = self.parent.is_some_and(|parent| parent.is_secret);
        let inherits_secrecy = is_parent_secret && variable.default.is_none();

        let choices = variable.choices.iter().take(MAX_CHOICES);
        Input {
            name: clip(&self.parent.unwrap_or(variable).name, MAX_CHOICE_LENGTH).into_owned(),
            description: description.map(|text| clip(text, MAX_VARIABLE_LENGTH).into_owned()),
            value: unless_too_long(variable.value.as_deref()),
            default: unless_too_long(variable.default.as_deref()),
            choices: choices
                .map(|choice| clip(choice, MAX_CHOICE_LENGTH).into_owned())
                .collect(),
            is_secret: variable.is_secret || inherits_secrecy,
            ..Input::default()
        }
    }
}

fn is_word(name: &str) -> bool {
    name.chars()
        .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
}

fn unless_too_long(value: Option<&str>) -> Option<String> {
    value
        .filter(|value| value.len() <= MAX_VARIABLE_LENGTH)
        .map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::input;

    fn filled(template: &str, parent: Value) -> Text {
        InputReader::default().value_template(template, &input(parent), SettingPlace::Argument)
    }

    #[test]
    fn a_variable_becomes_its_value_or_a_placeholder() {
        let parent = json!({"variables": {
            "fixed": {"value": "1", "default": "2"},
            "region": {"default": "eu"},
            "tenant": {},
            "key": {"isSecret": true, "default": "leaked"},
            "long": {"default": "a".repeat(MAX_VARIABLE_LENGTH + 1)},
            "dollar": {"value": "$"},
        }});

        for (template, expected) in [
            ("{fixed}", "1"),
            ("a.{region}.b/{tenant}/c", "a.eu.b/<TENANT>/c"),
            ("{key}", "<KEY>"),
            ("{undeclared}", "<UNDECLARED>"),
            ("{long}", "<LONG>"),
            ("{dollar}HOME", "<HOME>"),
            (r#"{"json": 1} {}"#, r#"{"json": 1} {}"#),
        ] {
            let text = filled(template, parent.clone());
            assert_eq!(text.to_string(), expected, "{template}");
        }
    }

    #[test]
    fn a_secret_inputs_variables_are_secret_unless_they_have_a_default() {
        let parent = json!({
            "isSecret": true,
            "description": "Your key",
            "variables": {"scheme": {"default": "Token"}},
        });

        let text = filled("{scheme} {key}", parent);

        let secret = text.as_secret_after("Token ").unwrap();
        assert_eq!(secret.id, "KEY");
        assert_eq!(secret.description.as_deref(), Some("Your key"));
    }

    #[test]
    fn a_variable_that_is_the_whole_value_has_its_inputs_default_and_choices() {
        let with_default = json!({"value": "{level}", "default": "warn"});
        let with_choices = json!({"value": "{level}", "choices": ["a", "b"]});
        let secret = json!({"value": "{key}", "default": "leaked", "isSecret": true});
        let part = json!({"value": "a={level}", "default": "a=warn"});

        assert_eq!(filled("{level}", with_default).to_string(), "warn");
        assert_eq!(filled("{key}", secret).to_string(), "<KEY>");
        assert_eq!(filled("a={level}", part).to_string(), "a=<LEVEL>");
        let open = filled("{level}", with_choices);
        assert_eq!(open.placeholders().next().unwrap().choices, ["a", "b"]);
    }

    #[test]
    fn a_template_fills_only_so_many_variables() {
        let text = filled(&"{a}".repeat(100), json!({}));

        assert_eq!(text.placeholders().count(), MAX_FILLED_VARIABLES);
    }
}
