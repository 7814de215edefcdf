//! Turns text into the words that are indexed and searched for.

use std::{cell::RefCell, ops::RangeInclusive, sync::LazyLock};

use foldhash::{HashMap, HashSet};
use tantivy::tokenizer::{Language, RawTokenizer, Stemmer, TextAnalyzer};
use unicode_normalization::UnicodeNormalization;

pub const MAX_WORD_BYTES: usize = 40;
const MAX_SQUASHED_CHARS: usize = 200;
/// For each thread. They take about a megabyte.
const MAX_KNOWN_STEMS: usize = 14_000;
const MAX_ACRONYM_CHARS: usize = 3;
/// A text of more words that is all in capitals is shouted, and its capitals mean nothing.
const MAX_ACRONYMS_IN_A_ROW: usize = 3;
const COMBINING_ACCENTS: RangeInclusive<char> = '\u{300}'..='\u{36F}';
/// One character of a longer Chinese, Japanese or Korean word says little by itself.
const SINGLE_CJK_WEIGHT: f32 = 0.2;

/// English function words, and the polite words that requests are wrapped in.
static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about also am an and any are as at be been being but by can could did do does for from \
     had has have he her him his how i if in into is it its just let like me my need no not of \
     on or our please she should so some such than that the their them then there these they \
     this those to too us very want was we were what when where which who whom why will with \
     would you your s t m ll re ve d"
        .split_whitespace()
        .collect()
});

#[derive(Debug, Clone, PartialEq)]
pub struct Word {
    /// In lower case, without accents.
    pub text: String,
    /// How much it counts. `getForecast` gives itself at 1, and `get` and `forecast` at 0.5.
    pub weight: f32,
}

impl Word {
    /// Whether it is a whole word of the text, and not a part of one.
    pub fn is_whole(&self) -> bool {
        self.weight == 1.0
    }
}

pub fn words(text: &str) -> Vec<Word> {
    let folded = spell_out_signs(&fold_accents(text));
    let runs = folded
        .split(|c| !c.is_alphanumeric())
        .flat_map(|run| run.chunk_by(|a, b| is_cjk(*a) == is_cjk(*b)));
    let runs: Vec<&[char]> = runs.collect();
    let is_shouted = runs.len() > MAX_ACRONYMS_IN_A_ROW && !folded.iter().any(|c| c.is_lowercase());

    let mut words = Vec::new();
    for run in runs {
        if is_cjk(run[0]) {
            push_cjk_run(&mut words, run);
        } else if !is_shouted && is_acronym(run) {
            let text = String::from_iter(run).to_ascii_lowercase();
            words.push(Word { text, weight: 1.0 });
        } else {
            push_word_and_parts(&mut words, run);
        }
    }
    words
}

/// Capitals tell `WHO`, `IT` and `US` from the stop words. People also write operators in them.
fn is_acronym(run: &[char]) -> bool {
    (2..=MAX_ACRONYM_CHARS).contains(&run.len())
        && run.iter().all(char::is_ascii_uppercase)
        && !matches!(run, ['A', 'N', 'D'] | ['O', 'R'] | ['N', 'O', 'T'])
}

/// Whether the text is one name that is lost without its signs or capitals, such as `c++` or `WHO`.
pub fn is_name_by_signs_or_capitals(text: &str) -> bool {
    let [word] = &words(text)[..] else {
        return false;
    };
    let chars = fold_accents(text);
    let has_spelled_sign = (0..chars.len()).any(|at| {
        let (before, rest) = chars.split_at(at);
        sign_at(before, rest).is_some_and(|sign| !sign.spelling.is_empty())
    });
    has_spelled_sign || is_stop_word(&word.text)
}

pub fn is_stop_word(lower_word: &str) -> bool {
    STOP_WORDS.contains(lower_word)
}

/// Writes the names that depend on a sign as people do where no sign is allowed: `cpp`, `csharp`,
/// `dotnet` and `todo`. Both spellings then find each other.
fn spell_out_signs(text: &[char]) -> Vec<char> {
    let mut spelled = Vec::with_capacity(text.len());
    let mut at = 0;
    while at < text.len() {
        let (before, rest) = text.split_at(at);
        match sign_at(before, rest) {
            Some(sign) => {
                spelled.extend(sign.spelling.chars());
                at += sign.length;
            }
            None => {
                spelled.push(text[at]);
                at += 1;
            }
        }
    }
    spelled
}

/// Some characters of a text, and the letters that stand for them.
struct Sign {
    length: usize,
    spelling: &'static str,
}

fn sign_at(before: &[char], rest: &[char]) -> Option<Sign> {
    let [first @ ('+' | '#' | '.' | '-'), after @ ..] = rest else {
        return None;
    };
    let length_before = before
        .iter()
        .rev()
        .take_while(|c| c.is_ascii_alphanumeric())
        .count();
    let word_before =
        String::from_iter(&before[before.len() - length_before..]).to_ascii_lowercase();
    let word_after: String = after
        .iter()
        .take_while(|c| c.is_ascii_alphanumeric())
        .collect();
    let lower_after = word_after.to_ascii_lowercase();
    let follows_one_letter = length_before == 1 && before[before.len() - 1].is_alphabetic();

    let (length, spelling) = match first {
        '+' if follows_one_letter && after.first() == Some(&'+') => (2, "pp "),
        '#' if follows_one_letter => (1, "sharp "),
        '.' if lower_after == "net" && is_dot_net(&word_before, &word_after) => (4, " dotnet"),
        // Each half alone would be dropped.
        '-' if is_stop_word(&word_before) && is_stop_word_or_plural(&lower_after) => (1, ""),
        _ => return None,
    };
    Some(Sign { length, spelling })
}

/// Whether `.net` is the platform, and not the end of a domain.
fn is_dot_net(lower_before: &str, net: &str) -> bool {
    net == "NET" || ["", "ado", "asp", "vb"].contains(&lower_before)
}

fn is_stop_word_or_plural(lower_word: &str) -> bool {
    is_stop_word(lower_word) || lower_word.strip_suffix('s').is_some_and(is_stop_word)
}

/// These scripts put no spaces between words, so each pair of characters counts as a word.
fn push_cjk_run(words: &mut Vec<Word>, run: &[char]) {
    for pair in run.windows(2) {
        push_word(words, pair, 1.0);
    }

    let weight = if run.len() == 1 {
        1.0
    } else {
        SINGLE_CJK_WEIGHT
    };
    for single in run.windows(1) {
        push_word(words, single, weight);
    }
}

fn push_word_and_parts(words: &mut Vec<Word>, run: &[char]) {
    push_word(words, run, 1.0);
    if !run[1..].iter().any(|c| c.is_uppercase()) {
        return;
    }

    let parts = camel_case_parts(run);
    if parts.len() > 1 && run.len() > MAX_ACRONYM_CHARS {
        for part in &parts {
            push_word(words, part, 1.0 / parts.len() as f32);
        }
    }
}

fn push_word(words: &mut Vec<Word>, letters: &[char], weight: f32) {
    let mut text = String::with_capacity(letters.len());
    for letter in letters {
        if letter.is_ascii() {
            text.push(letter.to_ascii_lowercase());
        } else {
            text.extend(letter.to_lowercase());
        }
    }
    if text.len() <= MAX_WORD_BYTES && !is_stop_word(&text) {
        words.push(Word { text, weight });
    }
}

/// Whether the character is Chinese, Japanese or Korean.
fn is_cjk(c: char) -> bool {
    matches!(
        c,
        '\u{3040}'..='\u{30FF}' // kana
            | '\u{3400}'..='\u{9FFF}' // ideographs
            | '\u{AC00}'..='\u{D7AF}' // hangul
            | '\u{20000}'..='\u{2FFFF}' // rare ideographs
    )
}

fn fold_accents(text: &str) -> Vec<char> {
    if text.is_ascii() {
        return text.chars().collect();
    }
    text.replace('ß', "ss")
        .nfkd()
        .filter(|c| !COMBINING_ACCENTS.contains(c))
        .map(base_letter)
        .nfc()
        .collect()
}

/// Unicode does not split these into a letter and an accent.
fn base_letter(c: char) -> char {
    match c {
        'ø' => 'o',
        'ł' => 'l',
        'đ' => 'd',
        'ı' => 'i',
        other => other,
    }
}

/// `parseHTMLPage` is `parse`, `HTML` and `Page`. `URLs` stays whole.
pub fn camel_case_parts(run: &[char]) -> Vec<&[char]> {
    let mut parts = Vec::new();
    let mut start = 0;
    for at in 1..run.len() {
        if starts_part(run, at) {
            parts.push(&run[start..at]);
            start = at;
        }
    }
    parts.push(&run[start..]);
    parts
}

fn starts_part(run: &[char], at: usize) -> bool {
    if !run[at].is_uppercase() {
        return false;
    }
    let follows_lower_case = run[at - 1].is_lowercase();
    let precedes_lower_case = run
        .get(at + 1..at + 3)
        .is_some_and(|next_two| next_two.iter().all(|c| c.is_lowercase()));
    follows_lower_case || precedes_lower_case
}

pub fn stem(word: &str) -> String {
    // So short a word is more often an acronym than a plural: `ios` is not several of `io`.
    if word.len() <= MAX_ACRONYM_CHARS && word.ends_with('s') {
        return word.to_owned();
    }

    thread_local! {
        static STEMMER: RefCell<TextAnalyzer> = RefCell::new(english_stemmer());
    }
    STEMMER.with_borrow_mut(|stemmer| match stemmer.token_stream(word).next() {
        Some(token) => token.text.clone(),
        None => String::new(),
    })
}

fn english_stemmer() -> TextAnalyzer {
    TextAnalyzer::builder(RawTokenizer::default())
        .filter(Stemmer::new(Language::English))
        .build()
}

/// The stems of the words, with spaces between them. The index takes text in this form.
pub fn joined_stems(words: &[Word]) -> String {
    // Most words are common ones, and looking a stem up costs a fraction of making it.
    thread_local! {
        static KNOWN_STEMS: RefCell<HashMap<String, String>> = RefCell::default();
    }

    KNOWN_STEMS.with_borrow_mut(|known| {
        let mut joined = String::new();
        for (position, word) in words.iter().enumerate() {
            if position > 0 {
                joined.push(' ');
            }
            if let Some(stem) = known.get(&word.text) {
                joined.push_str(stem);
                continue;
            }

            let stem = stem(&word.text);
            joined.push_str(&stem);
            if known.len() == MAX_KNOWN_STEMS {
                known.clear();
            }
            known.insert(word.text.clone(), stem);
        }
        joined
    })
}

/// Keeps only letters and digits, in lower case. So `get_forecast`, `getForecast` and
/// `Get forecast` are the same name.
pub fn squash(text: &str) -> String {
    spell_out_signs(&fold_accents(text))
        .into_iter()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .take(MAX_SQUASHED_CHARS)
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
            assert_eq!(joined_stems(&words(text)), expected);
        }
    }

    #[test]
    fn signs_and_capitals_that_make_a_name_are_kept() {
        for (text, expected) in [
            ("C++17, c# and F#", "cpp 17 csharp fsharp"),
            ("C, issue #4, 1+1", "c issu 4 1 1"),
            (".net, ASP.NET, asp.net", "dotnet asp dotnet asp dotnet"),
            ("example.net .network", "exampl net network"),
            ("iOS ios socket.io", "ios ios socket io"),
            ("WHO data for those who ask", "who data ask"),
            ("FIND WHO HAS THE KEY", "find key"),
            ("maps OR routes", "map rout"),
            (
                "To-do list, to-dos, text-to-speech",
                "todo list todo text speech",
            ),
        ] {
            assert_eq!(joined_stems(&words(text)), expected);
        }
    }

    #[test]
    fn the_spellings_of_a_name_squash_to_one() {
        for name in ["get_forecast", "getForecast", "Get forecast!"] {
            assert_eq!(squash(name), "getforecast");
        }
    }
}
