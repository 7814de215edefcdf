//! Splits a text into the tokens of a BERT model.
//!
//! `rten_text::Tokenizer` cannot be shared between threads, so its steps are put together here.

use std::{collections::HashMap, error::Error};

use rten_text::{
    models::{Model, WordPiece, WordPieceOptions},
    normalizers::{self, BertOptions, Normalizer},
    pre_tokenizers::{self, PreTokenizer},
};
use serde::Deserialize;

/// The rest of a longer text is ignored. The time of a run grows with its tokens.
const MAX_TOKENS: usize = 64;

/// What is read of `tokenizer.json`.
#[derive(Deserialize)]
struct TokenizerFile {
    normalizer: NormalizerSection,
    model: ModelSection,
}

#[derive(Deserialize)]
struct NormalizerSection {
    lowercase: bool,
    strip_accents: Option<bool>,
}

#[derive(Deserialize)]
struct ModelSection {
    vocab: HashMap<String, u32>,
}

/// How well the model knows the words of a text.
#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    pub words: usize,
    /// How many it knows only as pieces.
    pub split: usize,
    /// How many have characters that it does not know.
    pub unreadable: usize,
}

pub struct Tokenizer {
    normalizer: normalizers::Bert,
    pieces: WordPiece,
    start_token: u32,
    end_token: u32,
    unknown_token: u32,
}

impl Tokenizer {
    pub fn from_json(json: &[u8]) -> Result<Self, Box<dyn Error>> {
        let TokenizerFile { normalizer, model } = serde_json::from_slice(json)?;
        let special_token = |name: &str| {
            let token = model.vocab.get(name).copied();
            token.ok_or("it is not the tokenizer of a BERT model")
        };

        Ok(Self {
            start_token: special_token("[CLS]")?,
            end_token: special_token("[SEP]")?,
            unknown_token: special_token("[UNK]")?,
            normalizer: normalizers::Bert::new(BertOptions {
                lowercase: normalizer.lowercase,
                strip_accents: normalizer.strip_accents.unwrap_or(normalizer.lowercase),
            }),
            pieces: WordPiece::from_vocab(model.vocab, WordPieceOptions::default()),
        })
    }

    pub fn has_token(&self, text: &str) -> bool {
        self.pieces.get_token_id(text).is_some()
    }

    pub fn reading(&self, text: &str) -> Result<Reading, Box<dyn Error>> {
        let (normalized, _offsets) = self.normalizer.normalize(text)?;

        let mut reading = Reading::default();
        for word in pre_tokenizers::Bert::new().pre_tokenize(&normalized)? {
            if word.chars().any(char::is_alphanumeric) {
                let pieces = self.pieces.encode(word)?;
                reading.words += 1;
                reading.split += usize::from(pieces.len() > 1);
                reading.unreadable += usize::from(pieces.contains(&self.unknown_token));
            }
        }
        Ok(reading)
    }

    pub fn tokens(&self, text: &str) -> Result<Vec<i32>, Box<dyn Error>> {
        let (normalized, _offsets) = self.normalizer.normalize(text)?;

        let mut tokens = vec![self.start_token];
        for word in pre_tokenizers::Bert::new().pre_tokenize(&normalized)? {
            if tokens.len() >= MAX_TOKENS {
                break;
            }
            // Unreadable words would make texts that have nothing else in common seem alike.
            let pieces = self.pieces.encode(word)?;
            if !pieces.contains(&self.unknown_token) {
                tokens.extend(pieces);
            }
        }
        tokens.truncate(MAX_TOKENS - 1);
        tokens.push(self.end_token);

        Ok(tokens.into_iter().map(|token| token as i32).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokenizer() -> Tokenizer {
        let json = r###"{
            "normalizer": {"lowercase": true},
            "model": {"vocab": {"[CLS]": 0, "[SEP]": 1, "[UNK]": 2, "cafe": 3, "##s": 4, "!": 5}}
        }"###;
        Tokenizer::from_json(json.as_bytes()).unwrap()
    }

    #[test]
    fn words_are_folded_and_split_and_unreadable_ones_are_dropped() {
        assert_eq!(tokenizer().tokens("Cafés! 天").unwrap(), [0, 3, 4, 5, 1]);
    }

    #[test]
    fn a_reading_counts_words_and_not_signs() {
        let expected = Reading {
            words: 3,
            split: 1,
            unreadable: 1,
        };
        assert_eq!(tokenizer().reading("cafe cafes! 天").unwrap(), expected);
    }

    #[test]
    fn a_long_text_is_cut_and_still_ends_properly() {
        let tokens = tokenizer().tokens(&"cafes ".repeat(100)).unwrap();
        assert_eq!(tokens.len(), MAX_TOKENS);
        assert_eq!(tokens.last(), Some(&1));
    }
}
