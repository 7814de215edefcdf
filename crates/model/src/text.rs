//! Small rules for text that strangers wrote.

use std::{borrow::Cow, fmt::Write};

use regex::Regex;

/// Some editors put this at the start of a file.
pub(crate) const BYTE_ORDER_MARK: char = '\u{FEFF}';

/// Compiles a pattern that is written in the source. Panics if it is invalid.
pub fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap_or_else(|error| panic!("a built-in pattern is invalid: {error}"))
}

/// Cuts the text to at most `limit` characters. If any were dropped, the last is an ellipsis.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    let mut characters = text.char_indices();
    let Some((last_start, _)) = characters.nth(limit.saturating_sub(1)) else {
        return text.into();
    };

    let is_too_long = characters.next().is_some();
    if is_too_long {
        format!("{}…", &text[..last_start]).into()
    } else {
        text.into()
    }
}

/// Control characters, and those that take no room or change the direction of writing.
pub fn is_invisible(c: char) -> bool {
    match c {
        '\n' | '\r' | '\t' => false,
        // The soft hyphen, the grapheme joiner and the Mongolian vowel separator.
        '\u{AD}' | '\u{34F}' | '\u{180E}' => true,
        // Hangul fillers.
        '\u{115F}' | '\u{1160}' | '\u{3164}' | '\u{FFA0}' => true,
        // Zero-width spaces and joiners, invisible operators, and controls of direction.
        '\u{61C}' | '\u{200B}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2060}'..='\u{206F}' => {
            true
        }
        // The byte-order mark, annotation marks and two non-characters.
        BYTE_ORDER_MARK | '\u{FFF9}'..='\u{FFFB}' | '\u{FFFE}' | '\u{FFFF}' => true,
        // Tags and variation selectors, which can spell a whole hidden message.
        '\u{E0000}'..='\u{E01EF}' => true,
        _ => c.is_control(),
    }
}

/// Spells out every invisible character, as in `[U+200B]`.
pub fn reveal(text: &str) -> Cow<'_, str> {
    if !text.contains(is_invisible) {
        return text.into();
    }

    let mut revealed = String::with_capacity(text.len());
    for c in text.chars() {
        if is_invisible(c) {
            // Writing to a `String` cannot fail.
            write!(revealed, "[U+{:04X}]", u32::from(c)).ok();
        } else {
            revealed.push(c);
        }
    }
    revealed.into()
}

/// One line that is safe to print on a terminal or to quote in a message.
pub fn one_line(text: &str, limit: usize) -> String {
    // More words than this can never fit, so a huge text is not read to its end.
    let words: Vec<_> = text.split_whitespace().take(limit).collect();
    let line = words.join(" ");

    reveal(&clip(&line, limit)).into_owned()
}

/// A number with its noun: `1 tool`, `2 tools`.
pub fn count(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_characters() {
        assert_eq!(clip("héllo", 5), "héllo");
        assert_eq!(clip("héllo!", 5), "héll…");
    }

    #[test]
    fn a_line_cannot_drive_a_terminal() {
        assert_eq!(
            one_line("a\r\n\u{1b}[2Jb\u{202e}", 80),
            "a [U+001B][2Jb[U+202E]"
        );
    }
}
