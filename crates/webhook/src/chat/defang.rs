//! Keeps a stranger's text from becoming a link or a mention, and leaves it readable.
//!
//! Chat clients find links in plain text by rules of their own, above all on phones. So
//! `https://evil.example` is written `https[:]//evil[.]example`.

use mcpdex_model::text::{clip, one_line};

/// Browsers read all of these as the dot of a host name.
const DOTS: [char; 4] = ['.', '。', '．', '｡'];

/// Any text, as one line of at most `limit` characters.
pub fn text(text: &str, limit: usize) -> String {
    let line = one_line(text, limit);
    let words: Vec<String> = line.split(' ').map(word).collect();
    let defanged = words.join(" ").replace("](", "] (");
    clip(&defanged, limit).into_owned()
}

/// A server's name or a namespace. It keeps its dots, unless it could pass for a host.
pub fn name(name: &str, limit: usize) -> String {
    let is_of_names = |c: char| c.is_ascii_alphanumeric() || "./-_*".contains(c);

    if name.chars().all(is_of_names) && !could_be_host(name) {
        clip(name, limit).into_owned()
    } else {
        text(name, limit)
    }
}

fn could_be_host(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let mut labels_after_dots = name.split('.').skip(1).map(first_label);

    name.contains("www.") || has_address(&name) || labels_after_dots.any(is_top_level)
}

fn first_label(text: &str) -> &str {
    let mut labels = text.split(|c: char| !c.is_ascii_alphanumeric());
    labels.next().unwrap_or_default()
}

fn is_top_level(label: &str) -> bool {
    let is_known = psl::suffix(label.as_bytes()).is_some_and(|suffix| suffix.is_known());
    is_known || label == "xn"
}

/// Whether it has four numbers with dots between them. A version has only three.
fn has_address(word: &str) -> bool {
    let mut runs = word.split(|c: char| !c.is_ascii_digit() && !DOTS.contains(&c));
    runs.any(|run| run.split(DOTS).filter(|part| !part.is_empty()).count() >= 4)
}

fn word(word: &str) -> String {
    let has_address = has_address(word);
    let mut defanged = String::with_capacity(word.len());

    let mut characters = word.chars().peekable();
    while let Some(c) = characters.next() {
        match (c, characters.peek()) {
            // Slack writes its links and mentions between these, and Teams its mentions.
            ('<', _) => defanged.push('‹'),
            ('>', _) => defanged.push('›'),
            ('@' | '#' | ':', Some(_)) => defanged.extend(['[', c, ']']),
            (_, Some(next)) if DOTS.contains(&c) && (has_address || next.is_alphabetic()) => {
                defanged.push_str("[.]");
            }
            _ => defanged.push(c),
        }
    }
    defanged
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_and_mentions_are_broken() {
        for (given, expected) in [
            ("Fine: it reads. Only 1.2.0", "Fine: it reads. Only 1.2.0"),
            ("<!channel> <@U1>", "‹!channel› ‹[@]U1›"),
            ("@here #general", "[@]here [#]general"),
            ("<at>Ada</at>", "‹at›Ada‹/at›"),
            ("https://evil.example/a", "https[:]//evil[.]example/a"),
            ("www.evil.example", "www[.]evil[.]example"),
            ("evil。example", "evil[.]example"),
            ("192.0.2.1/login", "192[.]0[.]2[.]1/login"),
            ("ada@evil.example", "ada[@]evil[.]example"),
            ("[Review](tel:123)", "[Review] (tel[:]123)"),
            ("a\n\nb\u{202e}", "a b[U+202E]"),
        ] {
            assert_eq!(text(given, 100), expected);
        }
    }

    #[test]
    fn a_name_is_changed_only_if_it_could_be_a_link() {
        for (given, expected) in [
            ("com.example/weather", "com.example/weather"),
            ("io.github.alice/notes", "io.github.alice/notes"),
            ("example.COM/login", "example[.]COM/login"),
            ("com.example/example.org", "com[.]example/example[.]org"),
            ("www.example/a", "www[.]example/a"),
            ("192.0.2.1/a", "192[.]0[.]2[.]1/a"),
            ("<!here>", "‹!here›"),
        ] {
            assert_eq!(name(given, 100), expected);
        }
    }

    #[test]
    fn the_limit_counts_what_is_added() {
        assert_eq!(text(&"@a\u{200b}".repeat(99), 20).chars().count(), 20);
    }
}
