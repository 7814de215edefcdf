//! The value of an `Authorization` header that the entry requires but does not spell out.

use std::sync::LazyLock;

use mcpdex_model::{server::Input, text::regex};
use regex::Regex;

use super::InputReader;
use crate::{SettingPlace, text::Text};

/// An example of the whole value, such as `Api-Key YOUR_KEY`.
static EXAMPLE: LazyLock<Regex> = LazyLock::new(|| regex(r"^([A-Z][A-Za-z-]{1,19}) \S+$"));
/// A scheme in a description, such as `format: ApiKey <key>`.
static DESCRIBED: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?:[Ff]ormat:?|e\.g\.,?|[Ee]xample:?|Authorization:|^) ?['"`]?(Token|Key|App|Api-?[Kk]ey) (?:[<{]|YOUR)"#,
    )
});
static BASIC: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?i)\bhttp basic\b|\bbasic[ -](auth|base64|credentials|scheme|token|[<{(])|^basic\b")
});

impl InputReader<'_> {
    pub(super) fn authorization(&mut self, header: &Input) -> Text {
        let scheme = scheme(header);
        self.notes.push(if scheme == "Basic" {
            "Give the Base64 of \"user:password\" alone: the steps put \"Basic\" before it."
                .to_owned()
        } else {
            format!("Give the token alone: the steps put \"{scheme}\" before it.")
        });

        let token = Input {
            is_secret: true,
            ..header.clone()
        };
        let placeholder = self.ask_user("token", &token, SettingPlace::Header);
        Text::from(placeholder).with_prefix(&format!("{scheme} "))
    }
}

/// The scheme that the header's example or description names. MCP's own is `Bearer`.
fn scheme(header: &Input) -> &str {
    let example = header.placeholder.as_deref().unwrap_or_default();
    if let Some(scheme) = first_group(&EXAMPLE, example)
        && !matches!(scheme, "Your" | "Enter" | "API" | "Access")
    {
        return scheme;
    }

    let description = header.description.as_deref().unwrap_or_default();
    if description.to_ascii_lowercase().contains("bearer") {
        "Bearer"
    } else if BASIC.is_match(description) {
        "Basic"
    } else {
        first_group(&DESCRIBED, description).unwrap_or("Bearer")
    }
}

fn first_group<'a>(pattern: &Regex, text: &'a str) -> Option<&'a str> {
    Some(pattern.captures(text)?.get(1)?.as_str())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::input;

    #[test]
    fn the_scheme_is_the_one_that_the_entry_names() {
        for (member, text, expected) in [
            ("description", "Your key", "Bearer <TOKEN>"),
            ("description", "Key for the basic plan", "Bearer <TOKEN>"),
            (
                "description",
                "A Bearer or Basic auth token",
                "Bearer <TOKEN>",
            ),
            ("description", "Uses HTTP Basic Auth", "Basic <TOKEN>"),
            (
                "description",
                "Key in format: ApiKey <key>.",
                "ApiKey <TOKEN>",
            ),
            ("placeholder", "Basic dXNlcg==", "Basic <TOKEN>"),
            ("placeholder", "Api-Key YOUR_API_KEY", "Api-Key <TOKEN>"),
            ("placeholder", "Your key", "Bearer <TOKEN>"),
        ] {
            let value = InputReader::default().authorization(&input(json!({member: text})));

            assert_eq!(value.to_string(), expected, "{text}");
        }
    }
}
