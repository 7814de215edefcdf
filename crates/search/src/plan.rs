//! Turns a user's text and filters into a query of the index. No text is syntax, so any is valid.

use std::collections::{BTreeMap, HashMap};

use mcpdex_model::name;
use tantivy::{
    Term,
    query::{AllQuery, BooleanQuery, BoostQuery, ConstScoreQuery, TermQuery, TermSetQuery},
    schema::{Field, IndexRecordOption},
};

use crate::{
    Facet, Query, SearchError,
    analysis::{Word, squash, stem, words},
    schema::Fields,
    snapshot::Snapshot,
    spelling::{self, Place},
};

const MAX_WORDS: usize = 64;
/// In a longer query, an unknown word is more likely a proper noun than a typo.
const MAX_WORDS_TO_GUESS_AT: usize = 6;

const EXACT_NAME_SCORE: f32 = 1e30;
const NAME_IN_OTHER_CASE_SCORE: f32 = EXACT_NAME_SCORE / 10.0;
const EXACT_TITLE_SCORE: f32 = 30.0;
const EXACT_TOOL_SCORE: f32 = 8.0;
/// One plain word is a topic, even if some tool has it as its name.
const EXACT_ONE_WORD_TOOL_SCORE: f32 = 0.1;

type Clause = Box<dyn tantivy::query::Query>;
/// How much each stem of a query counts.
pub type StemWeights = HashMap<String, f32>;

pub struct Plan {
    pub query: Clause,
    /// For choosing the tools that matched. A rarer stem weighs more.
    pub stems: StemWeights,
    /// The whole text, squashed. A tool of that name is the best match.
    pub squashed: String,
}

impl Plan {
    pub fn new(snapshot: &Snapshot, query: &Query) -> Result<Self, SearchError> {
        let text = query.text.trim();
        let mut plan = if text.is_empty() {
            Self::matching_all()
        } else {
            QueryText::analyse(snapshot, text)?.into_plan()?
        };

        let mut required = filter_clauses(&snapshot.fields, query);
        if !required.is_empty() {
            required.insert(0, plan.query);
            plan.query = Box::new(BooleanQuery::intersection(required));
        }
        Ok(plan)
    }

    fn matching_all() -> Self {
        Self {
            query: Box::new(AllQuery),
            stems: StemWeights::new(),
            squashed: String::new(),
        }
    }
}

/// One clause for each facet that is filtered by, and one for the allowed names.
pub fn filter_clauses(fields: &Fields, query: &Query) -> Vec<Clause> {
    let mut terms_by_facet = BTreeMap::<Facet, Vec<Term>>::new();
    for (facet, value) in &query.filters {
        let term = Term::from_field_text(fields.facets, &facet.term(value));
        terms_by_facet.entry(*facet).or_default().push(term);
    }
    let mut clauses: Vec<Clause> = terms_by_facet.into_values().map(any_of).collect();

    if let Some(names) = &query.within {
        let terms = names
            .iter()
            .map(|name| Term::from_field_text(fields.name, name));
        clauses.push(any_of(terms));
    }
    clauses
}

/// The text of a query that has any.
struct QueryText<'a> {
    snapshot: &'a Snapshot,
    text: &'a str,
    words: Vec<Word>,
    /// Whether the text is the name of a server, in any case.
    is_server_name: bool,
}

impl<'a> QueryText<'a> {
    fn analyse(snapshot: &'a Snapshot, text: &'a str) -> Result<Self, SearchError> {
        let is_server_name = text.contains('/')
            && snapshot.frequency(snapshot.fields.exact, &text.to_ascii_lowercase())? > 0;

        // The namespace of a name is left out, or every other server in it would match.
        let searched = if is_server_name {
            name::short(text)
        } else {
            text
        };
        let mut words = words(searched);
        words.truncate(MAX_WORDS);

        Ok(Self {
            snapshot,
            text,
            words,
            is_server_name,
        })
    }

    fn into_plan(self) -> Result<Plan, SearchError> {
        let mut stems = self.stem_weights()?;
        let squashed = squash(self.text);

        let mut clauses = stem_clauses(&self.snapshot.fields, &stems);
        clauses.extend(self.exact_name_clauses());
        clauses.extend(self.exact_title_and_tool_clauses(&squashed)?);

        for (stem, weight) in &mut stems {
            *weight *= self.rarity(stem)?;
        }
        Ok(Plan {
            query: Box::new(BooleanQuery::union(clauses)),
            stems,
            squashed,
        })
    }

    /// The stems of the typed words, and of the guesses at what else they may mean.
    fn stem_weights(&self) -> Result<StemWeights, SearchError> {
        let whole_words = self.words.iter().filter(|word| word.is_whole()).count();
        let should_guess = whole_words <= MAX_WORDS_TO_GUESS_AT && !self.is_server_name;

        let mut stems = StemWeights::new();
        for (index, word) in self.words.iter().enumerate() {
            add_stem(&mut stems, word);
            if should_guess && word.is_whole() {
                let is_last = index + 1 == self.words.len();
                let place = if is_last { Place::Last } else { Place::Earlier };
                for guess in spelling::guesses(self.snapshot, &word.text, place)? {
                    add_stem(&mut stems, &guess);
                }
            }
        }
        Ok(stems)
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

    fn exact_title_and_tool_clauses(&self, squashed: &str) -> Result<Vec<Clause>, SearchError> {
        let fields = &self.snapshot.fields;
        let tool_score = if self.words.len() > 1 {
            EXACT_TOOL_SCORE
        } else {
            EXACT_ONE_WORD_TOOL_SCORE
        };

        let mut clauses = Vec::new();
        for (field, score) in [
            (fields.exact, EXACT_TITLE_SCORE),
            (fields.exact_tool, tool_score),
        ] {
            // A union of plain terms is far faster, so a clause that matches nothing is left out.
            if !squashed.is_empty() && self.snapshot.frequency(field, squashed)? > 0 {
                clauses.push(fixed_score(field, squashed, score));
            }
        }
        Ok(clauses)
    }

    /// The stem's inverse document frequency.
    fn rarity(&self, stem: &str) -> Result<f32, SearchError> {
        let servers = self.snapshot.searcher.num_docs();
        let with_stem = self.snapshot.frequency(self.snapshot.fields.all, stem)?;
        Ok((1.0 + servers as f32 / (1 + with_stem) as f32).ln())
    }
}

/// A stem that comes up twice keeps the higher weight.
fn add_stem(stems: &mut StemWeights, word: &Word) {
    let weight = stems.entry(stem(&word.text)).or_default();
    *weight = weight.max(word.weight);
}

/// Looks for each stem in each text field.
fn stem_clauses(fields: &Fields, stems: &StemWeights) -> Vec<Clause> {
    let field_boosts = [
        (fields.all, 1.0),
        (fields.heading, 0.4),
        (fields.description, 0.3),
        (fields.tool_names, 0.3),
        (fields.parameters, 0.1),
        (fields.readme, 0.1),
    ];
    // A sum of floats depends on its order, and all pages of a search must get the same scores.
    let sorted_stems: BTreeMap<&String, &f32> = stems.iter().collect();

    let mut clauses: Vec<Clause> = Vec::new();
    for (stem, weight) in sorted_stems {
        for (field, boost) in field_boosts {
            let clause = BoostQuery::new(has_term(field, stem), boost * weight);
            clauses.push(Box::new(clause));
        }
    }
    clauses
}

fn has_term(field: Field, text: &str) -> Clause {
    let term = Term::from_field_text(field, text);
    Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs))
}

fn fixed_score(field: Field, text: &str, score: f32) -> Clause {
    Box::new(ConstScoreQuery::new(has_term(field, text), score))
}

/// Matches the documents that have one of the terms, and adds nothing to their scores.
fn any_of(terms: impl IntoIterator<Item = Term>) -> Clause {
    let clause = Box::new(TermSetQuery::new(terms));
    Box::new(ConstScoreQuery::new(clause, 0.0))
}
