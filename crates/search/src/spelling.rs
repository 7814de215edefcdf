//! Guesses what else a user may have meant: the rest of a word, or a word without its typo.

use std::collections::{BTreeSet, HashMap};

use crate::{
    SearchError,
    analysis::{MAX_WORD_BYTES, Word, is_stop_word, stem, words},
    candidates::has_term,
    pins::Pins,
    snapshot::Snapshot,
};

const MAX_GUESSES: usize = 5;
/// A shorter word is one edit away from too many others.
const MIN_BYTES_TO_CORRECT: usize = 4;

/// In a longer query, an unknown word is more likely a proper noun than a typo.
const MAX_WORDS_TO_CORRECT: usize = 6;

/// How to guess at a word.
struct Guessing {
    min_bytes_to_complete: usize,
    /// Of the best guess. The typed word has a weight of 1.
    weight: f32,
}

/// A word that some server uses is probably what the user meant.
const KNOWN_WORD: Guessing = Guessing {
    min_bytes_to_complete: 3,
    weight: 0.15,
};
const UNKNOWN_WORD: Guessing = Guessing {
    min_bytes_to_complete: 2,
    weight: 0.8,
};

/// Where a word stands in the query. Only the last one may be unfinished.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Last,
    Earlier,
}

/// Ordered by frequency first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// How many servers use the word.
    frequency: u64,
    word: String,
}

pub fn guesses(snapshot: &Snapshot, word: &str, place: Place) -> Result<Vec<Word>, SearchError> {
    let is_known = is_known(snapshot, word)?;
    let guessing = if is_known { KNOWN_WORD } else { UNKNOWN_WORD };

    let mut candidates = Vec::new();
    if place == Place::Last && word.len() >= guessing.min_bytes_to_complete {
        candidates = completions(snapshot, word)?;
    }
    if candidates.is_empty() && !is_known && can_be_corrected(word) {
        candidates = corrections(snapshot, word)?;
    }
    Ok(most_frequent(candidates, guessing.weight))
}

/// The text with each misspelt word replaced by the likeliest one. `None` if none is misspelt.
pub fn did_you_mean(
    snapshot: &Snapshot,
    text: &str,
    pins: &Pins,
) -> Result<Option<String>, SearchError> {
    let typed: Vec<&str> = text.split_whitespace().collect();
    if !pins.is_empty() || words(text).len() > MAX_WORDS_TO_CORRECT {
        return Ok(None);
    }

    let mut meant = Vec::new();
    for (index, token) in typed.iter().enumerate() {
        let is_last = index + 1 == typed.len();
        let place = if is_last { Place::Last } else { Place::Earlier };
        let word = token.trim_matches(|c: char| c.is_ascii_punctuation());
        meant.push(
            match best_correction(snapshot, &word.to_lowercase(), place)? {
                Some(correction) => token.replacen(word, &correction, 1),
                None => (*token).to_owned(),
            },
        );
    }
    Ok((meant != typed).then(|| meant.join(" ")))
}

fn best_correction(
    snapshot: &Snapshot,
    word: &str,
    place: Place,
) -> Result<Option<String>, SearchError> {
    if !can_be_corrected(word) || is_stop_word(word) || is_known(snapshot, word)? {
        return Ok(None);
    }
    let model = snapshot.model();
    if model.is_some_and(|model| model.embedder.knows(word)) {
        return Ok(None);
    }

    let mut candidates = corrections(snapshot, word)?;
    // A word that is only unfinished is not a typo for some other word.
    if place == Place::Last && !completions(snapshot, word)?.is_empty() {
        candidates.retain(|candidate| candidate.word.starts_with(word));
    }

    // A frequency counts deleted servers too, until their segment is merged.
    candidates.sort_by(|a, b| b.cmp(a));
    for candidate in candidates {
        let uses = has_term(snapshot.fields.spelling, &candidate.word);
        if uses.count(&snapshot.searcher)? > 0 {
            return Ok(Some(candidate.word));
        }
    }
    Ok(None)
}

fn is_known(snapshot: &Snapshot, word: &str) -> Result<bool, SearchError> {
    Ok(snapshot.frequency(snapshot.fields.all, &stem(word))? > 0)
}

fn most_frequent(mut candidates: Vec<Candidate>, best_weight: f32) -> Vec<Word> {
    candidates.sort_by(|a, b| b.cmp(a));
    candidates.truncate(MAX_GUESSES);
    let highest_frequency = candidates.first().map_or(1, |best| best.frequency);

    let mut guesses = Vec::new();
    for candidate in candidates {
        // Rare words score more. Without this, a rare guess would beat the likely one.
        let likelihood = candidate.frequency as f32 / highest_frequency as f32;
        guesses.push(Word {
            text: candidate.word,
            weight: best_weight * likelihood.sqrt(),
        });
    }
    guesses
}

/// The longer words of the index that start with `prefix`.
fn completions(snapshot: &Snapshot, prefix: &str) -> Result<Vec<Candidate>, SearchError> {
    // No UTF-8 text holds the byte 0xFF, so this sorts after every word with the prefix.
    let upper_bound = [prefix.as_bytes(), &[0xFF]].concat();

    let mut frequencies = HashMap::<String, u64>::new();
    for segment in snapshot.searcher.segment_readers() {
        let index = segment.inverted_index(snapshot.fields.spelling)?;
        let range = index.terms().range().gt(prefix).lt(&upper_bound);
        let mut terms = range.into_stream()?;
        while let Some((bytes, info)) = terms.next() {
            let word = String::from_utf8_lossy(bytes).into_owned();
            *frequencies.entry(word).or_default() += u64::from(info.doc_freq);
        }
    }

    let candidates = frequencies
        .into_iter()
        .map(|(word, frequency)| Candidate { frequency, word });
    Ok(candidates.collect())
}

fn can_be_corrected(word: &str) -> bool {
    let has_fitting_length = (MIN_BYTES_TO_CORRECT..=MAX_WORD_BYTES).contains(&word.len());
    has_fitting_length && word.bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// The words of the index that are one typo away from `typed`.
fn corrections(snapshot: &Snapshot, typed: &str) -> Result<Vec<Candidate>, SearchError> {
    let mut candidates = Vec::new();
    for word in one_edit_from(typed) {
        let frequency = snapshot.frequency(snapshot.fields.spelling, &word)?;
        if frequency > 0 {
            candidates.push(Candidate { frequency, word });
        }
    }
    Ok(candidates)
}

/// The ASCII word with a letter dropped, added or replaced, or with two neighbours swapped.
fn one_edit_from(word: &str) -> BTreeSet<String> {
    let mut edits = BTreeSet::new();
    for at in 0..=word.len() {
        let (head, tail) = word.split_at(at);
        let tail_without_first = tail.get(1..).unwrap_or_default();

        edits.insert(format!("{head}{tail_without_first}"));
        for letter in 'a'..='z' {
            edits.insert(format!("{head}{letter}{tail}"));
            edits.insert(format!("{head}{letter}{tail_without_first}"));
        }
        if tail.len() >= 2 {
            let swapped = [head, &tail[1..2], &tail[..1], &tail[2..]];
            edits.insert(swapped.concat());
        }
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_typo_of_any_kind_is_undone_but_not_two() {
        for typo in ["weathr", "weatther", "wezther", "waether", "weatehr"] {
            assert!(one_edit_from(typo).contains("weather"), "{typo}");
        }
        assert!(!one_edit_from("wethr").contains("weather"));
    }

    #[test]
    fn a_word_too_long_for_the_index_is_not_corrected() {
        assert!(can_be_corrected(&"a".repeat(MAX_WORD_BYTES)));
        assert!(!can_be_corrected(&"a".repeat(MAX_WORD_BYTES + 1)));
    }
}
