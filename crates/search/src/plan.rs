//! Works out what to look for, from a user's text and filters. No text is syntax, so any is valid.

use std::collections::{BTreeMap, HashMap};

use mcpdex_model::name;
use tantivy::{
    Term,
    query::{BooleanQuery, ConstScoreQuery, TermSetQuery},
    schema::Field,
};

use crate::{
    Facet, Query, SearchError,
    analysis::{Word, is_name_by_signs_or_capitals, squash, stem, words},
    candidates::has_term,
    meaning::{Model, text::without_boilerplate},
    numeronym, pasted,
    relevance::{Method, QueryShape},
    schema::Fields,
    snapshot::Snapshot,
    spelling::{self, Place},
};

const MAX_WORDS: usize = 64;
/// In a longer query, an unknown word is more likely a proper noun than a typo.
const MAX_WORDS_TO_GUESS_AT: usize = 6;
/// A shorter word begins too many unrelated ones: `car` is not short for `card`.
const MIN_BYTES_OF_SHORT_FORM: usize = 5;

const EXACT_NAME_SCORE: f32 = 1e30;
const NAME_IN_OTHER_CASE_SCORE: f32 = EXACT_NAME_SCORE / 10.0;
const EXACT_TITLE_SCORE: f32 = 30.0;
const EXACT_TOOL_SCORE: f32 = 8.0;
/// One plain word is a topic, even if some tool has it as its name.
const EXACT_ONE_WORD_TOOL_SCORE: f32 = 0.1;

pub type Clause = Box<dyn tantivy::query::Query>;
/// How much each stem of a query counts.
pub type StemWeights = foldhash::HashMap<String, f32>;

#[derive(Default)]
pub struct Plan {
    /// Without any text, every server matches.
    pub has_text: bool,
    pub words: Vec<QueryWord>,
    /// Each gives a fixed score to servers that the whole text names.
    pub exact: Vec<Clause>,
    /// What the model is to read, if meaning is used.
    pub sentence: Option<String>,
    pub shape: QueryShape,
    /// The servers that are searched at all.
    pub scope: Option<Clause>,
    /// It is applied to the matches, so that what matches does not depend on it. A facet's count
    /// is then what its filter gives.
    pub filter: Option<Clause>,
    /// For choosing the tools that matched. A rarer stem weighs more.
    pub stems: StemWeights,
    /// The whole text, squashed. A tool of that name is the best match.
    pub squashed: String,
}

pub struct QueryWord {
    /// The typed word first, then guesses at what else it may mean.
    pub forms: Vec<Form>,
    /// Whether a server needs it in order to have every word. The others only add to a score.
    pub is_required: bool,
}

pub struct Form {
    pub stem: String,
    pub weight: f32,
    /// Whether a server that has this form counts as having the word.
    pub stands_for_word: bool,
}

impl Plan {
    pub fn new(snapshot: &Snapshot, query: &Query) -> Result<Self, SearchError> {
        let mut plan = if query.text.trim().is_empty() {
            Self::default()
        } else {
            QueryText::analyse(snapshot, query)?.into_plan()?
        };

        let facets = facet_clauses(&snapshot.fields, query);
        if !facets.is_empty() {
            plan.filter = Some(Box::new(BooleanQuery::intersection(facets)));
        }
        plan.scope = scope_clause(&snapshot.fields, query);
        Ok(plan)
    }

    /// Looks for just these stems.
    pub fn of_stems(stems: impl Iterator<Item = String>) -> Self {
        Self {
            has_text: true,
            words: stems.map(|stem| QueryWord::new(stem, 1.0, true)).collect(),
            ..Self::default()
        }
    }
}

impl QueryWord {
    fn new(stem: String, weight: f32, is_required: bool) -> Self {
        let typed = Form {
            stem,
            weight,
            stands_for_word: true,
        };
        Self {
            forms: vec![typed],
            is_required,
        }
    }

    fn add_guess(&mut self, guess: &Word, stands_for_word: bool) {
        let stem = stem(&guess.text);
        if self.forms.iter().all(|form| form.stem != stem) {
            self.forms.push(Form {
                stem,
                weight: guess.weight,
                stands_for_word,
            });
        }
    }
}

/// One clause for each facet that is filtered by, and one for the allowed names.
pub fn filter_clauses(fields: &Fields, query: &Query) -> Vec<Clause> {
    let mut clauses = facet_clauses(fields, query);
    clauses.extend(scope_clause(fields, query));
    clauses
}

fn facet_clauses(fields: &Fields, query: &Query) -> Vec<Clause> {
    let mut terms_by_facet = BTreeMap::<Facet, Vec<Term>>::new();
    for (facet, value) in &query.filters {
        let term = Term::from_field_text(fields.facets, &facet.term(value));
        terms_by_facet.entry(*facet).or_default().push(term);
    }
    terms_by_facet.into_values().map(any_of).collect()
}

fn scope_clause(fields: &Fields, query: &Query) -> Option<Clause> {
    let names = query.within.as_ref()?.iter();
    let terms = names.map(|name| Term::from_field_text(fields.name, name));
    Some(any_of(terms))
}

/// The text of a query that has any.
struct QueryText<'a> {
    snapshot: &'a Snapshot,
    text: &'a str,
    words: Vec<Word>,
    /// Whether the text is the name of a server, in any case.
    is_server_name: bool,
    /// Whether it is a URL, a scoped package or a full name, which no server need list.
    is_address: bool,
    any_word: bool,
    /// `None` if meaning is not used.
    model: Option<&'a Model>,
    /// Each is a word of the text that the model would misread, and what it should read.
    replacements: HashMap<String, String>,
}

impl<'a> QueryText<'a> {
    fn analyse(snapshot: &'a Snapshot, query: &'a Query) -> Result<Self, SearchError> {
        let text = query.text.trim();
        let is_server_name = text.contains('/')
            && snapshot.frequency(snapshot.fields.exact, &text.to_ascii_lowercase())? > 0;

        // The namespace of a name is left out, or every other server in it would match.
        let address_words = pasted::telling_words(text).filter(|_| !query.any_word);
        let searched = if is_server_name {
            name::short(text)
        } else {
            address_words.as_deref().unwrap_or(text)
        };
        let mut words = words(searched);
        words.truncate(MAX_WORDS);

        // The model would read `c++` as a letter, and `WHO` as a question.
        let is_exact_name = is_server_name || is_name_by_signs_or_capitals(text);
        let uses_meaning = !query.any_word && !is_exact_name && !words.is_empty();
        Ok(Self {
            snapshot,
            text,
            words,
            is_server_name,
            is_address: address_words.is_some(),
            any_word: query.any_word,
            model: snapshot.model().filter(|_| uses_meaning),
            replacements: HashMap::new(),
        })
    }

    fn into_plan(mut self) -> Result<Plan, SearchError> {
        let words = self.query_words()?;
        let squashed = squash(self.text);

        let mut exact = self.exact_name_clauses();
        exact.extend(self.exact_title_and_tool_clauses(&squashed));

        let mut stems = StemWeights::default();
        for form in words.iter().flat_map(|word| &word.forms) {
            let weight = stems.entry(form.stem.clone()).or_default();
            *weight = weight.max(form.weight * self.rarity(&form.stem)?);
        }

        let sentence = self.sentence();
        let method = self.method(&sentence)?;

        let required_words = words.iter().filter(|word| word.is_required).count();
        Ok(Plan {
            has_text: true,
            shape: QueryShape {
                required_words: required_words.max(1) as u8,
                method,
            },
            words,
            exact,
            sentence: method.uses_meaning().then_some(sentence),
            stems,
            squashed,
            scope: None,
            filter: None,
        })
    }

    /// Each distinct word, with the guesses at what else it may mean.
    fn query_words(&mut self) -> Result<Vec<QueryWord>, SearchError> {
        let words = self.words.clone();
        let whole_words = words.iter().filter(|word| word.is_whole()).count();
        let should_guess = whole_words <= MAX_WORDS_TO_GUESS_AT && !self.is_server_name;

        let mut query_words: Vec<QueryWord> = Vec::new();
        let mut are_parts_required = false;
        for (index, word) in words.iter().enumerate() {
            let stem = stem(&word.text);
            let is_known = self.servers_with(&stem)? > 0;

            // The parts of `getForecast` follow it. They stand in for it if no server has it whole.
            let next = words.get(index + 1);
            if word.is_whole() {
                are_parts_required = !is_known && next.is_some_and(|next| !next.is_whole());
            }
            let is_required = word.is_whole() != are_parts_required;

            if query_words.iter().any(|seen| seen.forms[0].stem == stem) {
                continue;
            }
            let mut query_word = QueryWord::new(stem, word.weight, is_required);
            if should_guess && word.is_whole() {
                let place = next.map_or(Place::Last, |_| Place::Earlier);
                self.add_guesses(&mut query_word, &word.text, place, is_known)?;
            }
            query_words.push(query_word);
        }
        Ok(query_words)
    }

    fn add_guesses(
        &mut self,
        word: &mut QueryWord,
        typed: &str,
        place: Place,
        is_known: bool,
    ) -> Result<(), SearchError> {
        if let Some(text) = numeronym::spelt_out(self.snapshot, typed)? {
            self.replace(typed, &text);
            word.add_guess(&Word { text, weight: 1.0 }, true);
            return Ok(());
        }
        // A real word that no server uses is no typo: `lawyer` is not `layer`. Meaning finds it.
        if !is_known && self.model.is_some_and(|model| model.embedder.knows(typed)) {
            return Ok(());
        }

        let guesses = spelling::guesses(self.snapshot, typed, place)?;
        if !is_known && let Some(best) = guesses.first() {
            self.replace(typed, &best.text);
        }
        for guess in &guesses {
            word.add_guess(guess, !is_known || typed.len() >= MIN_BYTES_OF_SHORT_FORM);
        }
        Ok(())
    }

    fn replace(&mut self, typed: &str, meant: &str) {
        self.replacements.insert(typed.to_owned(), meant.to_owned());
    }

    /// The text as the model should read it.
    fn sentence(&self) -> String {
        let text = without_boilerplate(self.text);
        let mut pieces = Vec::new();
        for piece in text.split(' ') {
            let bare = piece.trim_matches(|c: char| !c.is_alphanumeric());
            let replacement = self.replacements.get(&bare.to_lowercase());
            pieces.push(replacement.map_or(piece, String::as_str));
        }
        pieces.join(" ")
    }

    fn method(&self, sentence: &str) -> Result<Method, SearchError> {
        if self.any_word {
            return Ok(Method::AnyWord);
        }
        if self.is_address {
            return Ok(Method::EveryWord);
        }
        let Some(model) = self.model else {
            return Ok(Method::Words);
        };

        // To the model, all texts in a script that it cannot read are alike.
        let reading = model.embedder.reading(sentence)?;
        if 2 * reading.unreadable >= reading.words {
            Ok(Method::Words)
        } else if reading.split > 0 && self.is_mostly_made_up(model)? {
            Ok(Method::UnfamiliarMeaning)
        } else {
            Ok(Method::WordsAndMeaning)
        }
    }

    /// Whether neither the model nor any server knows most of the words. Some word is one typo
    /// away from most short strings, so only a single guess is trusted.
    fn is_mostly_made_up(&self, model: &Model) -> Result<bool, SearchError> {
        let mut whole_words = words(&without_boilerplate(self.text));
        whole_words.retain(Word::is_whole);
        whole_words.truncate(MAX_WORDS);

        let mut unknown_words = 0;
        for word in &whole_words {
            let is_known =
                model.embedder.knows(&word.text) || self.servers_with(&stem(&word.text))? > 0;
            unknown_words += usize::from(!is_known);
        }
        let trusted_guesses = self.replacements.len().min(1);
        Ok(2 * unknown_words.saturating_sub(trusted_guesses) > whole_words.len())
    }

    fn exact_name_clauses(&self) -> Vec<Clause> {
        if !self.is_server_name {
            return Vec::new();
        }
        let fields = &self.snapshot.fields;
        let lower_name = self.text.to_ascii_lowercase();
        vec![
            fixed_score(fields.exact, &lower_name, NAME_IN_OTHER_CASE_SCORE),
            fixed_score(fields.name, self.text, EXACT_NAME_SCORE),
        ]
    }

    fn exact_title_and_tool_clauses(&self, squashed: &str) -> Vec<Clause> {
        if squashed.is_empty() {
            return Vec::new();
        }
        let fields = &self.snapshot.fields;
        let tool_score = if self.words.len() > 1 {
            EXACT_TOOL_SCORE
        } else {
            EXACT_ONE_WORD_TOOL_SCORE
        };
        vec![
            fixed_score(fields.exact, squashed, EXACT_TITLE_SCORE),
            fixed_score(fields.exact_tool, squashed, tool_score),
        ]
    }

    /// The stem's inverse document frequency.
    fn rarity(&self, stem: &str) -> Result<f32, SearchError> {
        let servers = self.snapshot.searcher.num_docs();
        let with_stem = self.servers_with(stem)?;
        Ok((1.0 + servers as f32 / (1 + with_stem) as f32).ln())
    }

    fn servers_with(&self, stem: &str) -> Result<u64, SearchError> {
        self.snapshot.frequency(self.snapshot.fields.all, stem)
    }
}

fn fixed_score(field: Field, text: &str, score: f32) -> Clause {
    Box::new(ConstScoreQuery::new(has_term(field, text), score))
}

/// Matches the documents that have one of the terms, and adds nothing to their scores.
fn any_of(terms: impl IntoIterator<Item = Term>) -> Clause {
    let clause = Box::new(TermSetQuery::new(terms));
    Box::new(ConstScoreQuery::new(clause, 0.0))
}
