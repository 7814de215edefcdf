//! Spells out words such as `i18n`, whose middle is replaced by the number of its letters.

use std::collections::HashMap;

use tantivy::query::{BooleanQuery, Query as _};

use crate::{SearchError, candidates::has_term, snapshot::Snapshot};

/// In `a2a` or `p2p` the number is a word, and does not count letters.
const MIN_LETTERS_LEFT_OUT: usize = 5;
/// If servers use the short form, one in this many of them must also use the word. That keeps a
/// name like `n8n` from meaning `navigation`.
const USES_PER_SHARED_USE: usize = 5;

#[derive(Debug, PartialEq)]
struct Numeronym {
    first: u8,
    left_out: usize,
    last: u8,
}

impl Numeronym {
    fn parse(word: &str) -> Option<Self> {
        let &[first @ b'a'..=b'z', .., last @ b'a'..=b'z'] = word.as_bytes() else {
            return None;
        };
        let left_out = usize::from(word[1..word.len() - 1].parse::<u8>().ok()?);
        (left_out >= MIN_LETTERS_LEFT_OUT).then_some(Self {
            first,
            left_out,
            last,
        })
    }

    fn fits(&self, word: &[u8]) -> bool {
        word.len() == self.left_out + 2
            && word.first() == Some(&self.first)
            && word.last() == Some(&self.last)
    }
}

/// The word of the index that `typed` stands for, if it is a numeronym.
pub fn spelt_out(snapshot: &Snapshot, typed: &str) -> Result<Option<String>, SearchError> {
    let Some(numeronym) = Numeronym::parse(typed) else {
        return Ok(None);
    };
    let Some(word) = commonest_fit(snapshot, &numeronym)? else {
        return Ok(None);
    };

    let spelling = snapshot.fields.spelling;
    let uses = has_term(spelling, typed).count(&snapshot.searcher)?;
    let both = vec![has_term(spelling, typed), has_term(spelling, &word)];
    let shared_uses = BooleanQuery::intersection(both).count(&snapshot.searcher)?;
    Ok((uses <= shared_uses * USES_PER_SHARED_USE).then_some(word))
}

fn commonest_fit(
    snapshot: &Snapshot,
    numeronym: &Numeronym,
) -> Result<Option<String>, SearchError> {
    let mut frequencies = HashMap::<String, u32>::new();
    for segment in snapshot.searcher.segment_readers() {
        let index = segment.inverted_index(snapshot.fields.spelling)?;
        let range = index.terms().range().gt([numeronym.first]);
        let mut terms = range.lt([numeronym.first + 1]).into_stream()?;
        while let Some((bytes, info)) = terms.next() {
            if numeronym.fits(bytes) {
                let word = String::from_utf8_lossy(bytes).into_owned();
                *frequencies.entry(word).or_default() += info.doc_freq;
            }
        }
    }

    let by_frequency = frequencies.into_iter().map(|(word, count)| (count, word));
    Ok(by_frequency.max().map(|(_count, word)| word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_numeronym_counts_the_letters_between_its_ends() {
        let a11y = Numeronym::parse("a11y").unwrap();
        assert!(a11y.fits(b"accessibility"));
        assert!(!a11y.fits(b"availability"));

        for word in ["a2a", "s3", "ab", "a", "neo4j", "a999z", "aéz"] {
            assert_eq!(Numeronym::parse(word), None, "{word}");
        }
    }
}
