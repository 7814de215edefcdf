//! What a server's words say about its categories.

use std::{
    collections::{BTreeSet, HashMap},
    sync::LazyLock,
};

use mcpdex_model::{Server, name, text::clip};

use super::{CATEGORIES, Scores};
use crate::analysis::words;

/// What a keyword scores in the name or title.
const HEADING_POINTS: f32 = 2.0;
const DESCRIPTION_POINTS: f32 = 1.0;
/// What a keyword scores if it is in the name of every tool. Fewer tools score their share.
const TOOL_POINTS: f32 = 3.0;
/// The share of those points that a hint scores.
const HINT_SHARE: f32 = 0.4;

const MAX_PHRASE_WORDS: usize = 3;
const MAX_TEXT_CHARS: usize = 2000;

/// These say who uses a server, and not what it is about. Their words score nothing.
const CLIENT_PHRASES: &str = "claude-desktop claude-code vs-code docker-desktop coding-agent";

/// One entry of a category's lists.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Keyword {
    /// An index in [`CATEGORIES`].
    category: usize,
    text: &'static str,
    is_hint: bool,
}

/// Each phrase in the singular and the plural, with its keyword. A client's name has none.
///
/// Stems would not do: "productivity" has the stem of "product", and "iOS" that of ".io".
static PHRASES: LazyLock<HashMap<Vec<String>, Option<Keyword>>> = LazyLock::new(|| {
    let keywords = all_keywords().map(|keyword| (keyword.text, Some(keyword)));
    let clients = CLIENT_PHRASES.split(' ').map(|text| (text, None));

    let mut phrases = HashMap::new();
    for (text, keyword) in keywords.chain(clients) {
        phrases.entry(phrase(&plural(text))).or_insert(keyword);
        phrases.insert(phrase(text), keyword);
    }
    phrases
});

fn all_keywords() -> impl Iterator<Item = Keyword> {
    CATEGORIES.iter().enumerate().flat_map(|(category, lists)| {
        let keywords = lists.keywords.split(' ').map(|text| (text, false));
        let hints = lists.hints.split(' ').map(|text| (text, true));
        keywords.chain(hints).map(move |(text, is_hint)| Keyword {
            category,
            text,
            is_hint,
        })
    })
}

fn phrase(text: &str) -> Vec<String> {
    words(text).into_iter().map(|word| word.text).collect()
}

fn plural(noun: &str) -> String {
    if let Some(start) = noun.strip_suffix('y')
        && !start.ends_with(['a', 'e', 'o', 'u'])
    {
        return format!("{start}ies");
    }
    if ["s", "x", "sh", "ch"].iter().any(|end| noun.ends_with(end)) {
        return format!("{noun}es");
    }
    format!("{noun}s")
}

/// The points that each category gets from the server's name, title, description and tool names.
pub fn points(server: &Server, tools: &[&str]) -> Scores {
    let mut points = Scores::default();

    let title = server.title.as_deref().unwrap_or_default();
    let heading = format!("{} {title}", name::short(&server.name));
    add_points(&mut points, &heading, HEADING_POINTS);
    add_points(&mut points, &server.description, DESCRIPTION_POINTS);

    for tool in tools {
        let share = TOOL_POINTS / tools.len() as f32;
        add_points(&mut points, tool, share);
    }
    points
}

fn add_points(points: &mut Scores, text: &str, each: f32) {
    for keyword in keywords_in(text) {
        let share = if keyword.is_hint { HINT_SHARE } else { 1.0 };
        points[keyword.category] += each * share;
    }
}

/// A word that is part of a phrase does not count by itself.
fn keywords_in(text: &str) -> BTreeSet<Keyword> {
    let words = phrase(&clip(text, MAX_TEXT_CHARS));

    let mut found = BTreeSet::new();
    let mut rest = words.as_slice();
    while !rest.is_empty() {
        let longest = (1..=MAX_PHRASE_WORDS.min(rest.len()))
            .rev()
            .find_map(|length| PHRASES.get_key_value(&rest[..length]));

        let mut length = 1;
        if let Some((phrase, keyword)) = longest {
            found.extend(*keyword);
            length = phrase.len();
        }
        rest = &rest[length..];
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts_in(text: &str) -> Vec<&'static str> {
        let found = keywords_in(text);
        found.iter().map(|keyword| keyword.text).collect()
    }

    #[test]
    fn a_keyword_matches_itself_and_its_plural_only() {
        let cases: [(&str, &[&str]); 6] = [
            ("Vulnerabilities, and a vulnerability", &["vulnerability"]),
            ("Inboxes", &["inbox"]),
            ("Products in production", &["product"]),
            ("Productivity", &["productivity"]),
            ("A secure way to example.io", &[]),
            ("For iOS", &["ios"]),
        ];
        for (text, expected) in cases {
            assert_eq!(texts_in(text), expected, "{text}");
        }
    }

    #[test]
    fn a_phrase_takes_its_words_for_itself() {
        let cases: [(&str, &[&str]); 5] = [
            ("For Claude Desktop and coding agents", &[]),
            ("Your desktop", &["desktop"]),
            ("Home Assistant", &["home-assistant"]),
            ("Smart contracts", &["smart-contract"]),
            ("getQrCode", &["qr-code"]),
        ];
        for (text, expected) in cases {
            assert_eq!(texts_in(text), expected, "{text}");
        }
    }

    /// It fails for a word that is listed twice, a stop word, or a phrase that is too long.
    #[test]
    fn every_entry_of_the_lists_can_match() {
        for keyword in all_keywords() {
            let is_found = keywords_in(keyword.text) == BTreeSet::from([keyword]);
            assert!(is_found, "{}", keyword.text);
        }
    }
}
