//! Finds the servers that might match a query, and what speaks for each. `relevance` judges them.

use std::{panic::resume_unwind, thread};

use tantivy::{
    DocAddress, DocId, Term,
    query::{EnableScoring, TermQuery},
    schema::{Field, IndexRecordOption},
};

use crate::{
    SearchError,
    meaning::{Target, Vectors},
    plan::{Clause, Plan, QueryWord},
    relevance::Evidence,
    schema::Fields,
    snapshot::Snapshot,
};

/// This many servers are compared by meaning for being near the query, and as many again for their
/// words. So are all that have every word.
const SHORTLIST: usize = 1000;

pub struct Candidate {
    pub address: DocAddress,
    pub evidence: Evidence,
}

/// A value for each document of each segment.
pub struct PerDocument<T>(Vec<Vec<T>>);

impl<T: Clone> PerDocument<T> {
    fn filled(snapshot: &Snapshot, value: T) -> Self {
        let segments = snapshot.segments.iter();
        let lists = segments.map(|segment| vec![value.clone(); segment.rows.len()]);
        Self(lists.collect())
    }
}

impl<T> PerDocument<T> {
    pub fn at(&self, address: DocAddress) -> &T {
        &self.0[address.segment_ord as usize][address.doc_id as usize]
    }

    fn at_mut(&mut self, address: DocAddress) -> &mut T {
        &mut self.0[address.segment_ord as usize][address.doc_id as usize]
    }

    /// Visits the documents segment by segment.
    pub fn for_each(&self, mut visit: impl FnMut(DocAddress, &T)) {
        for (ordinal, values) in (0..).zip(&self.0) {
            for (doc, value) in (0..).zip(values) {
                visit(DocAddress::new(ordinal, doc), value);
            }
        }
    }
}

/// What one document has gathered so far.
#[derive(Clone, Default)]
struct Tally {
    word_score: f32,
    exact_score: f32,
    words_found: u8,
    /// The number of the last word that was found, counted from 1. So no word counts twice.
    last_word: u8,
    is_near: bool,
}

impl Snapshot {
    /// Whether each document is alive and passes the clause, if there is one.
    pub fn passing(&self, clause: Option<&Clause>) -> Result<PerDocument<bool>, SearchError> {
        let mut passing = PerDocument::filled(self, clause.is_none());
        if let Some(clause) = clause {
            self.for_each_match(clause, |address, _score| {
                *passing.at_mut(address) = true;
            })?;
        }

        for (docs, reader) in passing.0.iter_mut().zip(self.searcher.segment_readers()) {
            if reader.has_deletes() {
                for (doc, passes) in docs.iter_mut().enumerate() {
                    *passes &= !reader.is_deleted(doc as DocId);
                }
            }
        }
        Ok(passing)
    }

    /// They come segment by segment. The plan's filters are not applied.
    pub fn candidates(&self, plan: &Plan) -> Result<Vec<Candidate>, SearchError> {
        let in_scope = self.passing(plan.scope.as_ref())?;

        let (Some(vectors), Some(sentence)) = (&self.vectors, &plan.sentence) else {
            let has_score = |tally: &Tally| tally.word_score > 0.0 || tally.exact_score > 0.0;
            return Ok(collect(&self.tally(plan)?, &in_scope, has_score));
        };

        // The model takes about as long as the words do, so they run side by side.
        let (target, tallies) = thread::scope(|scope| {
            let by_words = scope.spawn(|| self.tally(plan));
            let target = vectors.model.target(sentence);
            (target, by_words.join())
        });
        let target = target?;
        let mut tallies = tallies.unwrap_or_else(|panic| resume_unwind(panic))?;

        for address in vectors.nearest(&target, SHORTLIST, |address| *in_scope.at(address)) {
            tallies.at_mut(address).is_near = true;
        }
        let mut shortlist = shortlist(&tallies, &in_scope, plan.shape.required_words);
        compare(&mut shortlist, vectors, &target);
        Ok(shortlist)
    }

    fn tally(&self, plan: &Plan) -> Result<PerDocument<Tally>, SearchError> {
        let mut tallies = PerDocument::filled(self, Tally::default());
        for (number, word) in (1..).zip(&plan.words) {
            self.tally_word(word, number, &mut tallies)?;
        }
        for clause in &plan.exact {
            self.for_each_match(clause, |address, score| {
                tallies.at_mut(address).exact_score += score;
            })?;
        }
        Ok(tallies)
    }

    fn tally_word(
        &self,
        word: &QueryWord,
        number: u8,
        tallies: &mut PerDocument<Tally>,
    ) -> Result<(), SearchError> {
        for form in &word.forms {
            // READMEs mention many things in passing, such as Docker. So one counts as having a
            // word only if no server has it in its own text.
            let is_only_in_readmes = self.frequency(self.fields.all, &form.stem)? == 0;

            for (field, boost) in field_boosts(&self.fields) {
                let field_counts = field != self.fields.readme || is_only_in_readmes;
                let finds_word = word.is_required && form.stands_for_word && field_counts;
                self.for_each_match(&has_term(field, &form.stem), |address, score| {
                    let tally = tallies.at_mut(address);
                    tally.word_score += score * boost * form.weight;
                    if finds_word && tally.last_word != number {
                        tally.last_word = number;
                        tally.words_found += 1;
                    }
                })?;
            }
        }
        Ok(())
    }

    /// Deleted documents are visited too.
    pub fn for_each_match(
        &self,
        clause: &Clause,
        mut visit: impl FnMut(DocAddress, f32),
    ) -> Result<(), SearchError> {
        let weight = clause.weight(EnableScoring::enabled_from_searcher(&self.searcher))?;
        for (ordinal, reader) in (0..).zip(self.searcher.segment_readers()) {
            weight.for_each(reader, &mut |doc, score| {
                visit(DocAddress::new(ordinal, doc), score);
            })?;
        }
        Ok(())
    }
}

fn field_boosts(fields: &Fields) -> [(Field, f32); 6] {
    [
        (fields.all, 1.0),
        (fields.heading, 0.4),
        (fields.description, 0.3),
        (fields.tool_names, 0.3),
        (fields.parameters, 0.1),
        (fields.readme, 0.1),
    ]
}

pub fn has_term(field: Field, text: &str) -> Clause {
    let term = Term::from_field_text(field, text);
    Box::new(TermQuery::new(term, IndexRecordOption::WithFreqs))
}

/// The servers that are worth comparing by meaning.
fn shortlist(
    tallies: &PerDocument<Tally>,
    in_scope: &PerDocument<bool>,
    required_words: u8,
) -> Vec<Candidate> {
    let mut scores = Vec::new();
    tallies.for_each(|address, tally| {
        if tally.word_score > 0.0 && *in_scope.at(address) {
            scores.push(tally.word_score);
        }
    });
    let mut min_score = f32::MIN_POSITIVE;
    if scores.len() > SHORTLIST {
        scores.select_nth_unstable_by(SHORTLIST, |a, b| b.total_cmp(a));
        min_score = scores[SHORTLIST];
    }

    collect(tallies, in_scope, |tally| {
        tally.is_near
            || tally.word_score >= min_score
            || tally.words_found == required_words
            || tally.exact_score > 0.0
    })
}

fn collect(
    tallies: &PerDocument<Tally>,
    in_scope: &PerDocument<bool>,
    is_candidate: impl Fn(&Tally) -> bool,
) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    tallies.for_each(|address, tally| {
        if is_candidate(tally) && *in_scope.at(address) {
            let evidence = Evidence {
                word_score: tally.word_score,
                exact_score: tally.exact_score,
                words_found: tally.words_found,
                similarity: None,
            };
            candidates.push(Candidate { address, evidence });
        }
    });
    candidates
}

fn compare(candidates: &mut [Candidate], vectors: &Vectors, target: &Target) {
    for candidate in candidates {
        candidate.evidence.similarity = vectors.similarity(target, candidate.address);
    }
}
