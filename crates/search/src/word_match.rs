//! Matching by words alone, for the few texts that are not in the index.

use crate::analysis::{stem, words};

/// Further words of a query are ignored.
const MAX_WORDS: usize = 16;

/// The words of a query.
pub struct WordMatcher {
    stems: Vec<String>,
}

/// Which of a query's words were found, as one bit for each.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct FoundWords(u16);

impl FoundWords {
    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl WordMatcher {
    pub fn new(query: &str) -> Self {
        let mut stems = Vec::new();
        for word in words(query).iter().filter(|word| word.is_whole()) {
            let stem = stem(&word.text);
            if !stems.contains(&stem) && stems.len() < MAX_WORDS {
                stems.push(stem);
            }
        }
        Self { stems }
    }

    pub fn find_in(&self, text: &str) -> FoundWords {
        let mut found = FoundWords::default();
        for word in words(text) {
            // Stemming is the slow step, and it keeps the first letter.
            let starts_alike = |wanted: &String| wanted.chars().next() == word.text.chars().next();
            if !self.stems.iter().any(starts_alike) {
                continue;
            }
            let stem = stem(&word.text);
            if let Some(position) = self.stems.iter().position(|wanted| *wanted == stem) {
                found.0 |= 1 << position;
            }
        }
        found
    }

    pub fn is_all(&self, found: FoundWords) -> bool {
        found.count() > 0 && found.count() == self.stems.len()
    }

    /// People describe a task in more words than a server uses, so most of them are enough.
    pub fn is_enough(&self, found: FoundWords) -> bool {
        found.count() * 2 > self.stems.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_in_any_form_and_most_of_them_are_enough() {
        for (query, text, is_enough, is_all) in [
            ("invoices", "list_invoice", true, true),
            ("send an invoice", "sendInvoices", true, true),
            ("pay invoice", "Lists invoices", false, false),
            ("pay overdue invoice", "Pays invoices", true, false),
            ("voice", "invoice", false, false),
            ("the", "the ledger", false, false),
        ] {
            let matcher = WordMatcher::new(query);
            let found = matcher.find_in(text);
            assert_eq!(matcher.is_enough(found), is_enough, "{query}");
            assert_eq!(matcher.is_all(found), is_all, "{query}");
        }
    }
}
