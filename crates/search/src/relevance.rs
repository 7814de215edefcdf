//! Scores a candidate, and decides whether it really matches.

/// What the best words of a query can add to a cosine, at most.
const WORD_WEIGHT: f32 = 0.35;
/// Words get half of their weight when the best BM25 score is this. So common words add little.
const HALF_WEIGHT_SCORE: f32 = 10.0;
/// The cosine that is assumed for a server with every word, until it has a vector.
const ASSUMED_SIMILARITY: f32 = 0.4;

/// A query of up to this many words names one thing. A longer one is a request, which has words
/// that do not matter, and may need several kinds of server.
const MAX_WORDS_OF_TOPIC: u8 = 4;

/// A server that lacks some of the words needs this share of the best score.
const TOPIC_SHARE: f32 = 0.5;
const REQUEST_SHARE: f32 = 0.4;
const REQUEST_SHARE_BY_WORDS: f32 = 0.3;
/// A server with few of the words reaches this only if the others are common ones.
const FEW_WORDS_SHARE: f32 = 0.75;

/// Some server is always the nearest, so there are also fixed floors.
const MIN_TOPIC_SIMILARITY: f32 = 0.3;
/// Rare words in common make up for a lower cosine.
const MIN_TOPIC_SCORE: f32 = 0.35;
/// When this many servers have every word, one that has none must be nearer.
const PLENTY: usize = 10;
const MIN_SIMILARITY_AMONG_PLENTY: f32 = 0.45;
const MIN_REQUEST_SCORE: f32 = 0.2;
/// The model places made-up words near anything with the same letters.
const MIN_UNFAMILIAR_SIMILARITY: f32 = 0.5;

/// What speaks for one server.
#[derive(Debug, Clone, Copy)]
pub struct Evidence {
    /// BM25.
    pub word_score: f32,
    /// For being what the query names. It is on the scale of `word_score`.
    pub exact_score: f32,
    /// How many of the query's required words the server has.
    pub words_found: u8,
    /// The cosine with the query, if both have a vector.
    pub similarity: Option<f32>,
}

/// What the rules need to know of a query.
#[derive(Debug, Clone, Copy, Default)]
pub struct QueryShape {
    /// At least one.
    pub required_words: u8,
    pub method: Method,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Method {
    /// One word in common is a match.
    AnyWord,
    /// The text is an address. Servers that have only some of its words are other servers.
    EveryWord,
    #[default]
    Words,
    WordsAndMeaning,
    /// Most of the query is words that no server uses, and that the model knows only pieces of.
    UnfamiliarMeaning,
}

impl Method {
    pub fn uses_meaning(self) -> bool {
        matches!(self, Self::WordsAndMeaning | Self::UnfamiliarMeaning)
    }
}

/// Compares each of a query's candidates with the best of them.
pub struct Judge {
    query: QueryShape,
    best_word_score: f32,
    most_words_found: u8,
    /// How many candidates have every word.
    full_matches: usize,
    /// Without exact scores.
    best_score: f32,
}

impl Judge {
    pub fn new(query: QueryShape, candidates: impl Iterator<Item = Evidence> + Clone) -> Self {
        let mut judge = Self {
            query,
            best_word_score: 0.0,
            most_words_found: 0,
            full_matches: 0,
            best_score: 0.0,
        };
        for evidence in candidates.clone() {
            judge.best_word_score = judge.best_word_score.max(evidence.word_score);
            judge.most_words_found = judge.most_words_found.max(evidence.words_found);
            judge.full_matches += usize::from(evidence.words_found == query.required_words);
        }

        let scores = candidates.map(|evidence| judge.plain_score(&evidence));
        judge.best_score = scores.fold(0.0, f32::max);
        judge
    }

    /// `None` if it is not a match.
    pub fn score(&self, evidence: &Evidence) -> Option<f32> {
        let score = self.plain_score(evidence);
        let has_every_word = evidence.words_found == self.query.required_words;

        let is_match =
            evidence.exact_score > 0.0 || has_every_word || self.is_close(evidence, score);
        is_match.then(|| score + self.on_scale_of_cosine(evidence.exact_score))
    }

    fn plain_score(&self, evidence: &Evidence) -> f32 {
        self.similarity(evidence).max(0.0) + self.on_scale_of_cosine(evidence.word_score)
    }

    fn on_scale_of_cosine(&self, word_score: f32) -> f32 {
        WORD_WEIGHT * word_score / (self.best_word_score + HALF_WEIGHT_SCORE)
    }

    fn similarity(&self, evidence: &Evidence) -> f32 {
        if !self.query.method.uses_meaning() {
            return 0.0;
        }
        evidence.similarity.unwrap_or_else(|| {
            let required_words = f32::from(self.query.required_words);
            let share_of_words = f32::from(evidence.words_found) / required_words;
            let share_of_best = evidence.word_score / self.best_word_score.max(f32::MIN_POSITIVE);
            ASSUMED_SIMILARITY * share_of_words.max(share_of_best)
        })
    }

    /// Whether a server that lacks some of the words matches all the same.
    fn is_close(&self, evidence: &Evidence, score: f32) -> bool {
        let is_topic = self.query.required_words <= MAX_WORDS_OF_TOPIC;
        let reaches = |share: f32| score >= share * self.best_score;
        let similarity = self.similarity(evidence);

        match (self.query.method, is_topic) {
            (Method::AnyWord, _) => true,
            (Method::EveryWord, _) => false,
            (Method::Words, true) => {
                let has_most_words = 2 * evidence.words_found > self.most_words_found;
                reaches(if has_most_words {
                    TOPIC_SHARE
                } else {
                    FEW_WORDS_SHARE
                })
            }
            (Method::Words, false) => reaches(REQUEST_SHARE_BY_WORDS),
            (Method::WordsAndMeaning, true) => {
                let is_near = if evidence.words_found == 0 && self.full_matches >= PLENTY {
                    similarity >= MIN_SIMILARITY_AMONG_PLENTY
                } else {
                    similarity >= MIN_TOPIC_SIMILARITY || score >= MIN_TOPIC_SCORE
                };
                reaches(TOPIC_SHARE) && is_near
            }
            (Method::WordsAndMeaning, false) => {
                reaches(REQUEST_SHARE) && score >= MIN_REQUEST_SCORE
            }
            (Method::UnfamiliarMeaning, _) => similarity >= MIN_UNFAMILIAR_SIMILARITY,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn server(words_found: u8, word_score: f32, similarity: Option<f32>) -> Evidence {
        Evidence {
            word_score,
            exact_score: 0.0,
            words_found,
            similarity,
        }
    }

    /// The indexes of the servers that match, best first.
    fn ranked(method: Method, required_words: u8, servers: &[Evidence]) -> Vec<usize> {
        let query = QueryShape {
            required_words,
            method,
        };
        let judge = Judge::new(query, servers.iter().copied());

        let mut scored: Vec<(usize, f32)> = (0..servers.len())
            .filter_map(|index| Some((index, judge.score(&servers[index])?)))
            .collect();
        scored.sort_by(|a, b| b.1.total_cmp(&a.1));
        scored.into_iter().map(|(index, _score)| index).collect()
    }

    #[test]
    fn by_words_one_in_common_is_not_enough_when_others_have_more() {
        let servers = [
            server(3, 20.0, None),
            server(2, 15.0, None),
            server(1, 12.0, None),
            server(3, 2.0, None),
        ];
        assert_eq!(ranked(Method::Words, 3, &servers), [0, 1, 3]);
        assert_eq!(ranked(Method::Words, 3, &servers[2..3]), [0]);
        assert_eq!(ranked(Method::AnyWord, 3, &servers), [0, 1, 2, 3]);
    }

    #[test]
    fn meaning_finds_what_has_no_word_and_drops_what_has_only_one() {
        let servers = [
            server(1, 8.0, Some(0.1)),
            server(0, 0.0, Some(0.5)),
            server(2, 15.0, Some(0.6)),
            server(2, 3.0, Some(0.1)),
        ];
        assert_eq!(ranked(Method::WordsAndMeaning, 2, &servers), [2, 1, 3]);
    }

    #[test]
    fn beside_plenty_that_have_the_word_a_loose_meaning_is_no_match() {
        let mut servers = vec![server(0, 0.0, Some(0.4))];
        servers.extend([server(1, 5.0, Some(0.5)); PLENTY - 1]);
        assert!(ranked(Method::WordsAndMeaning, 1, &servers).contains(&0));

        servers.push(server(1, 5.0, Some(0.5)));
        assert!(!ranked(Method::WordsAndMeaning, 1, &servers).contains(&0));
    }

    #[test]
    fn strong_words_make_up_for_a_low_cosine() {
        let servers = [server(2, 20.0, Some(0.2)), server(1, 8.0, Some(0.2))];
        assert_eq!(ranked(Method::WordsAndMeaning, 3, &servers), [0]);
    }

    #[test]
    fn the_nearest_server_is_no_match_if_it_is_far() {
        for (method, words, similarity) in [
            (Method::WordsAndMeaning, 1, 0.25),
            (Method::WordsAndMeaning, 9, 0.15),
            (Method::UnfamiliarMeaning, 1, 0.45),
        ] {
            let nearest = [server(0, 0.0, Some(similarity))];
            assert_eq!(ranked(method, words, &nearest), [0; 0], "{method:?}");
        }
    }

    #[test]
    fn a_server_without_a_vector_ranks_by_its_words() {
        let servers = [server(1, 5.0, Some(0.35)), server(2, 15.0, None)];
        assert_eq!(ranked(Method::WordsAndMeaning, 2, &servers), [1, 0]);
    }

    #[test]
    fn an_exact_match_comes_first_and_pushes_no_other_out() {
        let exact = Evidence {
            exact_score: 1e30,
            ..server(0, 0.0, Some(0.0))
        };
        let servers = [server(0, 0.0, Some(0.5)), exact];
        assert_eq!(ranked(Method::WordsAndMeaning, 2, &servers), [1, 0]);
    }
}
