//! Finds the examples that publishers write where the user's own value belongs.

use std::{borrow::Cow, sync::LazyLock};

use mcpdex_model::text::regex;
use regex::{Captures, Regex};

use crate::{SettingPlace, text::placeholder_id};

/// `<api-key>`, `[YOUR_KEY]`, `YOUR_KEY`, `$KEY`, `{{key}}` or `your-host.example.com`.
/// A `{variable}` is matched as well, so that nothing is found inside it.
static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"\{\{[A-Za-z0-9_-]+\}\}|\{[^{}]*\}|<[A-Za-z][A-Za-z0-9_ -]{2,60}>",
        r"|\[YOUR[A-Z0-9_ -]*\]|(?-u:\b)YOUR[_-][A-Z0-9_-]+|\$[A-Za-z_][A-Za-z0-9_]*",
        r"|(?-u:\b)your-[a-z-]+\.example\.com(?-u:\b)",
    ))
});

/// A value that is an example as a whole: `your-api-key`, `/path/to/file` or `C:/Users/YourName`.
static WHOLE_EXAMPLE: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^your[_-][a-z_-]+$|^(/absolute)?/path/to/[^:{]*$|^[^{]*[/\\]Your[A-Z][^{]*$")
});

/// Writes each example in `template` as a `{variable}`, which the user is then asked for.
pub fn mark_examples(template: &str, place: SettingPlace) -> Cow<'_, str> {
    if place != SettingPlace::UrlVariable && WHOLE_EXAMPLE.is_match(template) {
        let last_part = template.rsplit(['/', '\\']).next().unwrap_or_default();
        return Cow::Owned(variable(last_part));
    }

    EXAMPLE.replace_all(template, |found: &Captures| {
        let text = &found[0];
        let is_variable = text.starts_with('{') && !text.starts_with("{{");
        if is_variable {
            text.to_owned()
        } else {
            variable(text)
        }
    })
}

fn variable(example: &str) -> String {
    format!("{{{}}}", placeholder_id(example))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{inputs::InputReader, testing::input};

    #[test]
    fn an_example_becomes_a_placeholder_and_a_setting() {
        for (value, expected) in [
            ("YOUR_TOKEN_HERE", "<YOUR_TOKEN_HERE>"),
            ("Key <api-key>", "Key <API_KEY>"),
            (
                "https://a.example/[YOUR_KEY]",
                "https://a.example/<YOUR_KEY>",
            ),
            ("//your-host.example.com/a", "//<YOUR_HOST_EXAMPLE_COM>/a"),
            ("{YOUR_KEY}", "<YOUR_KEY>"),
            ("{{key}}", "<KEY>"),
            ("$HOME/data", "<HOME>/data"),
            ("your-api-key", "<YOUR_API_KEY>"),
            ("/path/to/vault", "<VAULT>"),
            ("C:/Users/YourName/YourProject", "<YOURPROJECT>"),
            ("know-your-customer", "know-your-customer"),
            ("a<b>c", "a<b>c"),
        ] {
            let mut reader = InputReader::default();

            let env = reader.environment(&[input(json!({"name": "A", "value": value}))]);

            assert_eq!(env[0].value.to_string(), expected);
            assert_eq!(reader.settings.is_empty(), value == expected, "{value}");
        }
    }
}
