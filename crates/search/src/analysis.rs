//! From text to the words that are indexed and searched for.

use std::{cell::RefCell, collections::HashSet, sync::LazyLock};

use tantivy::tokenizer::{Language, RawTokenizer, Stemmer, TextAnalyzer};
use unicode_normalization::UnicodeNormalization;

const MAX_WORD_BYTES: usize = 40;

/// English function words, and the politeness that requests are wrapped in.
static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about also am an and any are as at be been being but by can could did do does for from had has have he her him his how i if in \
     into is it its just let like me my need no not of on or our please she should so some such than that the their them then there \
     these they this those to too us very want was we were what when where which who whom why will with would you your s t m ll re ve d"
        .split_whitespace()
        .collect()
});

#[derive(Debug, Clone, PartialEq)]
pub struct Word {
    /// In lower case, without accents.
    pub text: String,
    /// The share of one typed word that this stands for: `getForecast` also yields two halves.
    pub weight: f32,
}

/// Chinese, Japanese and Korean, which do not mark words with spaces.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7AF}' | '\u{20000}'..='\u{2FFFF}')
}

fn fold(text: &str) -> Vec<char> {
    if text.is_ascii() {
        return text.chars().collect();
    }
    let plain = |c| match c {
        'ø' => 'o',
        'ł' => 'l',
        'đ' => 'd',
        'ı' => 'i',
        other => other,
    };
    text.replace('ß', "ss")
        .nfkd()
        .filter(|c| !('\u{300}'..='\u{36F}').contains(c))
        .map(plain)
        .nfc()
        .collect()
}

pub fn words(text: &str) -> Vec<Word> {
    let mut words = Vec::new();
    let mut add = |letters: &[char], weight: f32| {
        let text: String = letters.iter().flat_map(|c| c.to_lowercase()).collect();
        if text.len() <= MAX_WORD_BYTES && !STOP_WORDS.contains(text.as_str()) {
            words.push(Word { text, weight });
        }
    };
    let folded = fold(text);
    for run in folded
        .split(|c| !c.is_alphanumeric())
        .flat_map(|run| run.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)))
    {
        if is_unspaced(run[0]) {
            run.windows(2).for_each(|pair| add(pair, 1.0));
            run.windows(1)
                .for_each(|single| add(single, if run.len() == 1 { 1.0 } else { 0.2 }));
            continue;
        }
        add(run, 1.0);
        let parts = camel_case_parts(run);
        if parts.len() > 1 {
            parts
                .iter()
                .for_each(|part| add(part, 1.0 / parts.len() as f32));
        }
    }
    words
}

/// `parseHTMLPage` is `parse`, `HTML`, `Page`; `URLs` stays whole.
fn camel_case_parts(run: &[char]) -> Vec<&[char]> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for at in 1..run.len() {
        let lower_follows = run
            .get(at + 1..at + 3)
            .is_some_and(|next| next.iter().all(|c| c.is_lowercase()));
        if run[at].is_uppercase() && (run[at - 1].is_lowercase() || lower_follows) {
            parts.push(&run[start..at]);
            start = at;
        }
    }
    parts.push(&run[start..]);
    parts
}

pub fn stem(word: &str) -> String {
    thread_local! {
        static ENGLISH: RefCell<TextAnalyzer> =
            RefCell::new(TextAnalyzer::builder(RawTokenizer::default()).filter(Stemmer::new(Language::English)).build());
    }
    ENGLISH.with_borrow_mut(|english| {
        english
            .token_stream(word)
            .next()
            .map_or_else(String::new, |token| token.text.clone())
    })
}

pub fn stems(text: &str) -> Vec<String> {
    words(text).iter().map(|word| stem(&word.text)).collect()
}

/// Letters and digits alone, so that `get_forecast`, `getForecast` and `Get forecast` are one name.
pub fn squash(text: &str) -> String {
    fold(text)
        .into_iter()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .take(200)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_accents_and_ideographs_are_split_and_folded() {
        for (text, expected) in [
            ("list_open.issues", "list open issu"),
            ("parseHTMLPage for URLs", "parsehtmlpag pars html page url"),
            ("Météo Straße", "meteo strass"),
            ("天気予報api", "天気 気予 予報 天 気 予 報 api"),
            ("ｶﾞｲﾄﾞ", "ガイ イド ガ イ ド"),
        ] {
            assert_eq!(stems(text).join(" "), expected);
        }
    }
}
