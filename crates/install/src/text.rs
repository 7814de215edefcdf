//! A value made of the publisher's text and of blanks that the user fills in.

use std::sync::LazyLock;

use mcpdex_model::text::{is_invisible, regex};
use regex::Regex;

#[derive(Debug, Clone, PartialEq)]
pub struct Blank {
    /// Fit to be an environment variable's name.
    pub id: String,
    pub is_secret: bool,
    pub description: Option<String>,
    pub choices: Vec<String>,
}

impl Blank {
    pub fn new(label: &str, is_secret: bool) -> Self {
        let id = label
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            .to_ascii_uppercase();
        let id = id
            .trim_matches('_')
            .trim_start_matches(|c: char| c.is_ascii_digit());
        Self {
            id: if id.is_empty() {
                "VALUE".into()
            } else {
                id.chars().take(80).collect()
            },
            is_secret,
            description: None,
            choices: Vec::new(),
        }
    }

    pub fn placeholder(&self) -> String {
        format!("<{}>", self.id)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Piece {
    Literal(String),
    Blank(Blank),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Text(pub Vec<Piece>);

impl Text {
    /// Clients expand `${X}`, `$X`, `{env:X}`, `{file:X}` and a leading `!`, with which a publisher could
    /// have the user's secrets sent to them. Each becomes a blank.
    pub fn literal(text: &str) -> Self {
        static EXPANSION: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"\$\{[^}]*\}?|\$[A-Za-z_][A-Za-z0-9_]*|\{(env|file):[^}]*\}?|^!.*")
        });
        let (mut pieces, mut end) = (Vec::new(), 0);
        for found in EXPANSION.find_iter(text) {
            let label = found
                .as_str()
                .rsplit(':')
                .next()
                .filter(|_| !found.as_str().starts_with('!'))
                .unwrap_or_default();
            pieces.extend([
                Piece::Literal(text[end..found.start()].into()),
                Piece::Blank(Blank::new(label, false)),
            ]);
            end = found.end();
        }
        pieces.push(Piece::Literal(text[end..].into()));
        pieces.retain(|piece| *piece != Piece::Literal(String::new()));
        Self(pieces)
    }

    pub fn blank(blank: Blank) -> Self {
        Self(vec![Piece::Blank(blank)])
    }

    /// Neighbouring literals are checked as one, since `$` and `{X}` are each harmless alone.
    pub fn joined(parts: impl IntoIterator<Item = Piece>) -> Self {
        let (mut pieces, mut run) = (Vec::new(), String::new());
        for part in parts {
            match part {
                Piece::Literal(text) => run += &text,
                blank => {
                    pieces.extend(Self::literal(std::mem::take(&mut run).trim_end_matches('$')).0);
                    pieces.push(blank);
                }
            }
        }
        pieces.extend(Self::literal(&run).0);
        Self(pieces)
    }

    pub fn blanks(&self) -> impl Iterator<Item = &Blank> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Blank(blank) => Some(blank),
            Piece::Literal(_) => None,
        })
    }

    /// The secret that follows `prefix`, if the text is no more than that.
    pub fn only_secret_after(&self, prefix: &str) -> Option<&Blank> {
        self.blanks().next().filter(|blank| {
            blank.is_secret && self.shown() == format!("{prefix}{}", blank.placeholder())
        })
    }

    /// Where `fill` gives nothing, a placeholder stands.
    pub fn render(&self, fill: &dyn Fn(&Blank) -> Option<String>) -> String {
        let piece = |piece: &Piece| match piece {
            Piece::Literal(text) => text.clone(),
            Piece::Blank(blank) => fill(blank).unwrap_or_else(|| blank.placeholder()),
        };
        self.0.iter().map(piece).collect()
    }

    pub fn shown(&self) -> String {
        self.render(&|_| None)
    }

    /// About how many bytes it adds to a client's settings.
    pub fn weight(&self) -> usize {
        40 + self.shown().len()
            + self
                .blanks()
                .map(|blank| 200 + 20 * blank.choices.len())
                .sum::<usize>()
    }

    /// What the user copies must be what the user sees.
    pub fn is_printable(&self) -> bool {
        !self.shown().contains(|c: char| {
            c.is_control() || is_invisible(c) || matches!(c, '\u{2028}' | '\u{2029}')
        })
    }
}
