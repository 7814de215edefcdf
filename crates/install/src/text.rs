//! Values made of the publisher's text and of placeholders that the user fills in.

use std::{fmt, sync::LazyLock};

use mcpdex_model::text::{is_invisible, regex};
use regex::Regex;

const MAX_ID_LENGTH: usize = 80;

// Rough sizes in a client's settings, beyond the text itself. VS Code's are the largest: it
// describes each placeholder, and lists its choices.
const BYTES_PER_VALUE: usize = 40;
const BYTES_PER_PLACEHOLDER: usize = 200;
const BYTES_PER_CHOICE: usize = 20;

/// What some client would expand: `${X}`, `$X`, `{env:X}`, `{file:X}`, and `!command` at the start.
static EXPANSION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\$\{[^}]*\}?|\$[A-Za-z_][A-Za-z0-9_]*|\{(env|file):[^}]*\}?|^!.*"));

/// A value that the user must give. It prints as `<ID>`.
#[derive(Debug, Clone, Default)]
pub struct Placeholder {
    /// Made by [`placeholder_id`], so it can also name an environment variable.
    pub id: String,
    pub is_secret: bool,
    pub description: Option<String>,
    pub choices: Vec<String>,
}

impl fmt::Display for Placeholder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>", self.id)
    }
}

/// Turns any label into a name for an environment variable: `--api-key` becomes `API_KEY`.
pub fn placeholder_id(label: &str) -> String {
    let upper_case = label
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        .to_ascii_uppercase();
    let id = upper_case
        .trim_matches('_')
        .trim_start_matches(|c: char| c.is_ascii_digit());

    if id.is_empty() {
        "VALUE".to_owned()
    } else {
        id.chars().take(MAX_ID_LENGTH).collect()
    }
}

#[derive(Debug, Clone)]
pub enum Piece {
    Literal(String),
    Placeholder(Placeholder),
}

/// An argument, a URL, or the value of a header or variable. No client finds anything to expand in
/// its literal pieces. It prints with `<ID>` for each placeholder.
#[derive(Debug, Clone, Default)]
pub struct Text {
    pieces: Vec<Piece>,
}

impl Text {
    /// Reads text from an entry. Whatever a client would expand becomes a placeholder. Otherwise a
    /// publisher could write `${AWS_SECRET}` in a URL, and the client would send them that secret.
    pub fn new(source: &str) -> Self {
        let mut text = Self::default();
        text.push_source(source);
        text
    }

    /// Joins pieces whose literals have not been checked for expansions yet.
    ///
    /// Literals that follow one another are checked as one, because `$` and `{X}` are each harmless
    /// alone. A `$` before a placeholder is dropped for the same reason.
    pub fn from_pieces(pieces: impl IntoIterator<Item = Piece>) -> Self {
        let mut text = Self::default();
        let mut unchecked = String::new();

        for piece in pieces {
            match piece {
                Piece::Literal(literal) => unchecked.push_str(&literal),
                Piece::Placeholder(_) => {
                    text.push_source(unchecked.trim_end_matches('$'));
                    unchecked.clear();
                    text.pieces.push(piece);
                }
            }
        }

        text.push_source(&unchecked);
        text
    }

    /// The same text with `prefix` before it.
    pub fn with_prefix(self, prefix: &str) -> Self {
        let prefix = Piece::Literal(prefix.to_owned());
        Self::from_pieces([prefix].into_iter().chain(self.pieces))
    }

    fn push_source(&mut self, source: &str) {
        let mut copied_up_to = 0;

        for expansion in EXPANSION.find_iter(source) {
            self.push_literal(&source[copied_up_to..expansion.start()]);
            let placeholder = placeholder_for_expansion(expansion.as_str());
            self.pieces.push(Piece::Placeholder(placeholder));
            copied_up_to = expansion.end();
        }

        self.push_literal(&source[copied_up_to..]);
    }

    fn push_literal(&mut self, literal: &str) {
        if !literal.is_empty() {
            self.pieces.push(Piece::Literal(literal.to_owned()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn placeholders(&self) -> impl Iterator<Item = &Placeholder> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Placeholder(placeholder) => Some(placeholder),
            Piece::Literal(_) => None,
        })
    }

    pub fn has_placeholders(&self) -> bool {
        self.placeholders().next().is_some()
    }

    /// The secret, if the whole text is one secret.
    pub fn as_secret(&self) -> Option<&Placeholder> {
        self.as_secret_after("")
    }

    /// The secret, if the whole text is `prefix` and one secret.
    pub fn as_secret_after(&self, prefix: &str) -> Option<&Placeholder> {
        let first = self.placeholders().next()?;
        let is_whole_text = first.is_secret && self.to_string() == format!("{prefix}{first}");
        is_whole_text.then_some(first)
    }

    /// The text with what `fill` gives in place of each placeholder.
    pub fn render(&self, fill: impl Fn(&Placeholder) -> String) -> String {
        let mut rendered = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Literal(literal) => rendered.push_str(literal),
                Piece::Placeholder(placeholder) => rendered.push_str(&fill(placeholder)),
            }
        }
        rendered
    }

    /// About how many bytes the text adds to a client's settings.
    pub fn estimated_size(&self) -> usize {
        let placeholder_bytes: usize = self
            .placeholders()
            .map(|placeholder| BYTES_PER_PLACEHOLDER + BYTES_PER_CHOICE * placeholder.choices.len())
            .sum();

        BYTES_PER_VALUE + self.to_string().len() + placeholder_bytes
    }

    /// Whether the user sees everything that they would copy.
    pub fn is_printable(&self) -> bool {
        !self.to_string().contains(is_unprintable)
    }
}

impl From<Placeholder> for Text {
    fn from(placeholder: Placeholder) -> Self {
        Self {
            pieces: vec![Piece::Placeholder(placeholder)],
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for piece in &self.pieces {
            match piece {
                Piece::Literal(literal) => f.write_str(literal)?,
                Piece::Placeholder(placeholder) => placeholder.fmt(f)?,
            }
        }
        Ok(())
    }
}

/// `<HOME>` for `${env:HOME}`. A command names nothing, so it gets the general id.
fn placeholder_for_expansion(expansion: &str) -> Placeholder {
    let label = if expansion.starts_with('!') {
        ""
    } else {
        expansion.rsplit(':').next().unwrap_or_default()
    };

    Placeholder {
        id: placeholder_id(label),
        ..Placeholder::default()
    }
}

fn is_unprintable(c: char) -> bool {
    let is_line_or_paragraph_separator = matches!(c, '\u{2028}' | '\u{2029}');
    c.is_control() || is_invisible(c) || is_line_or_paragraph_separator
}

#[cfg(test)]
mod tests {
    use super::*;

    fn literal(text: &str) -> Piece {
        Piece::Literal(text.to_owned())
    }

    fn secret() -> Piece {
        Piece::Placeholder(Placeholder {
            id: "KEY".to_owned(),
            is_secret: true,
            ..Placeholder::default()
        })
    }

    #[test]
    fn an_id_can_name_an_environment_variable() {
        for (label, expected) in [
            ("--api-key", "API_KEY"),
            ("path/to file", "PATH_TO_FILE"),
            ("2fa", "FA"),
            ("", "VALUE"),
            ("***", "VALUE"),
        ] {
            assert_eq!(placeholder_id(label), expected, "{label}");
        }
        assert_eq!(placeholder_id(&"a".repeat(500)).len(), MAX_ID_LENGTH);
    }

    #[test]
    fn what_a_client_would_expand_becomes_a_placeholder() {
        for (source, expected) in [
            ("${HOME}/data", "<HOME>/data"),
            ("$HOME:$USER", "<HOME>:<USER>"),
            ("${env:HOME}", "<HOME>"),
            ("${input:unclosed", "<UNCLOSED>"),
            ("{env:HOME}", "<HOME>"),
            ("{file:/etc/passwd}", "<ETC_PASSWD>"),
            ("!cat /etc/passwd", "<VALUE>"),
            ("costs $5!", "costs $5!"),
        ] {
            assert_eq!(Text::new(source).to_string(), expected, "{source}");
        }
    }

    #[test]
    fn pieces_cannot_add_up_to_an_expansion() {
        for (pieces, expected) in [
            (vec![literal("$"), literal("{HOME}")], "<HOME>"),
            (vec![literal("{"), literal("env:HOME}")], "<HOME>"),
            (vec![literal("a$$"), secret()], "a<KEY>"),
        ] {
            assert_eq!(Text::from_pieces(pieces).to_string(), expected);
        }
    }

    #[test]
    fn a_text_is_a_secret_only_if_nothing_else_is_in_it() {
        let alone = Text::from_pieces([secret()]);
        let bearer = Text::from_pieces([literal("Bearer "), secret()]);
        let followed = Text::from_pieces([secret(), literal("!")]);

        assert!(alone.as_secret().is_some());
        assert!(bearer.as_secret().is_none());
        assert!(bearer.as_secret_after("Bearer ").is_some());
        assert!(followed.as_secret().is_none());
        assert!(Text::new("$NOT_SECRET").as_secret().is_none());
    }

    #[test]
    fn hidden_characters_are_not_printable() {
        assert!(Text::new("héllo 😀").is_printable());
        for hidden in ["\n", "\t", "\u{1b}", "\u{200B}", "\u{202E}", "\u{2028}"] {
            assert!(!Text::new(hidden).is_printable(), "{hidden:?}");
        }
    }
}
