//! Bounds what one page costs, whatever strangers have stored.
//!
//! A page creates one budget, and hands it to each part that shows text of unbounded length. The
//! budget counts bytes and steps and never time, so the same data always gives the same page.

use mcpdex_model::text::is_invisible;

/// The largest tool lists of real servers take about a third of this.
const PAGE_BYTES: usize = 1 << 20;
/// See `mcpdex_model::diff::words` for what a step is.
const PAGE_DIFF_STEPS: usize = 8_000_000;

pub struct PageBudget {
    /// Of escaped text, and of the markup around it.
    bytes: usize,
    /// The work that is left for comparing texts word by word.
    pub diff_steps: usize,
}

impl PageBudget {
    pub fn new() -> Self {
        Self::with_bytes(PAGE_BYTES)
    }

    pub fn with_bytes(bytes: usize) -> Self {
        Self {
            bytes,
            diff_steps: PAGE_DIFF_STEPS,
        }
    }

    /// Whether the page should end here.
    pub fn is_spent(&self) -> bool {
        self.bytes == 0
    }

    /// Pays for something that is shown whether it fits or not.
    pub fn spend(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_sub(bytes);
    }

    /// Pays for something if it fits. If it does not, the caller leaves it out and says so.
    #[must_use]
    pub fn try_spend(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.bytes;
        if fits {
            self.bytes -= bytes;
        }
        fits
    }
}

/// How many bytes a text takes on a page. Escaping can make it eight times as long.
pub fn escaped_len(text: &str) -> usize {
    text.chars().map(escaped_char_len).sum()
}

fn escaped_char_len(c: char) -> usize {
    match c {
        '<' | '>' | '&' | '"' | '\'' => "&#60;".len(),
        '`' => "</code>".len(),
        ' '..='~' => 1,
        _ if is_invisible(c) => "[U+200B]".len(),
        _ => c.len_utf8(),
    }
}

#[cfg(test)]
mod tests {
    use askama::filters::Escaper;

    use super::*;
    use crate::page::Revealing;

    #[test]
    fn text_is_counted_as_the_templates_escape_it() {
        for text in ["", "plain\n", "<a b='&\">", "é天", "\u{7f}\u{202e}"] {
            let mut escaped = String::new();
            Revealing.write_escaped_str(&mut escaped, text).unwrap();
            assert_eq!(escaped_len(text), escaped.len(), "{text}");
        }
    }
}
