//! Random words, of which a few are common and most are rare, as in real descriptions.

use std::{ops::Range, sync::LazyLock};

use fastrand::Rng;

const VOCABULARY_SIZE: f64 = 40_000.0;

/// The commonest words, in order.
static COMMON_WORDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    "the to for a of and get with data list search by id from in create file user name query \
     project update api returns information specific text delete page content server task results \
     details type account report document database message issue image status code repository \
     table record time date email order team market price token web browser weather location \
     calendar event payment invoice customer video audio translate analysis chart stock news map \
     route cloud deploy container cluster log metric security wallet"
        .split_whitespace()
        .collect()
});

const CONSONANTS: &[u8] = b"bcdfghklmnprstvz";
const VOWELS: &[u8] = b"aeiou";

pub fn word(random: &mut Rng) -> String {
    // Ranks follow Zipf's law: the word at rank n is drawn about 1/n as often as the first.
    let rank = VOCABULARY_SIZE.powf(random.f64()) as usize - 1;

    match COMMON_WORDS.get(rank) {
        Some(common) => common.to_string(),
        None => made_up_word(rank),
    }
}

/// A random number of words within `count`, joined by `separator`.
pub fn words(random: &mut Rng, count: Range<usize>, separator: &str) -> String {
    let count = random.usize(count);
    let words: Vec<String> = (0..count).map(|_| word(random)).collect();
    words.join(separator)
}

/// Words of at least this many bytes in all.
pub fn text(random: &mut Rng, bytes: usize) -> String {
    let mut text = word(random);
    while text.len() < bytes {
        text.push(' ');
        text += &word(random);
    }
    text
}

/// Spells the rank with syllables for digits, so that each rank has a word of its own.
fn made_up_word(rank: usize) -> String {
    let mut word = String::new();
    let mut rest = rank;

    while rest > 0 {
        word.push(char::from(CONSONANTS[rest % CONSONANTS.len()]));
        rest /= CONSONANTS.len();
        word.push(char::from(VOWELS[rest % VOWELS.len()]));
        rest /= VOWELS.len();
    }

    word + "n"
}
