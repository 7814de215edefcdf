//! From a user's text to a query: any text is valid, since none of it is syntax.

use std::collections::{BTreeMap, HashMap};

use tantivy::{
    Searcher, Term,
    query::{
        AllQuery, BooleanQuery, BoostQuery, ConstScoreQuery, Query as IndexQuery, TermQuery,
        TermSetQuery,
    },
    schema::{Field, IndexRecordOption},
};

use crate::{
    Query, SearchError,
    analysis::{Word, squash, stem, words},
    document::Fields,
};

const MAX_WORDS: usize = 64;
/// In longer queries an unknown word is a proper noun, not a slip.
const MAX_WORDS_TO_GUESS_AT: usize = 6;
const EXACT_NAME_SCORE: f32 = 1e30;
const EXACT_TITLE_SCORE: f32 = 30.0;
const EXACT_TOOL_SCORE: f32 = 8.0;

type Clause = Box<dyn IndexQuery>;

pub struct Plan {
    pub query: Clause,
    /// How much each stem tells, for choosing the tools that matched.
    pub stems: HashMap<String, f32>,
    pub squashed: String,
}

pub fn plan(searcher: &Searcher, fields: &Fields, query: &Query) -> Result<Plan, SearchError> {
    let (text, squashed) = (query.text.trim(), squash(&query.text));
    let planner = Planner { searcher, fields };
    let mut stems = HashMap::new();
    let mut clauses = vec![if text.is_empty() {
        Box::new(AllQuery)
    } else {
        planner.matching(text, &squashed, &mut stems)?
    }];
    let mut by_facet = BTreeMap::<_, Vec<_>>::new();
    for (facet, value) in &query.filters {
        by_facet
            .entry(facet)
            .or_default()
            .push(Term::from_field_text(fields.facets, &facet.term(value)));
    }
    clauses.extend(
        by_facet
            .into_values()
            .map(|terms| scoring(Box::new(TermSetQuery::new(terms)), 0.0)),
    );
    if let Some(names) = &query.within {
        let terms = names
            .iter()
            .map(|name| Term::from_field_text(fields.name, name));
        clauses.push(scoring(Box::new(TermSetQuery::new(terms)), 0.0));
    }
    for (stem, weight) in &mut stems {
        *weight *= (1.0
            + searcher.num_docs() as f32 / (1 + planner.frequency(fields.all, stem)?) as f32)
            .ln();
    }
    let query = if clauses.len() == 1 {
        clauses.remove(0)
    } else {
        Box::new(BooleanQuery::intersection(clauses))
    };
    Ok(Plan {
        query,
        stems,
        squashed,
    })
}

fn term(field: Field, text: &str) -> Clause {
    Box::new(TermQuery::new(
        Term::from_field_text(field, text),
        IndexRecordOption::WithFreqs,
    ))
}

fn scoring(clause: Clause, score: f32) -> Clause {
    Box::new(ConstScoreQuery::new(clause, score))
}

struct Planner<'a> {
    searcher: &'a Searcher,
    fields: &'a Fields,
}

impl Planner<'_> {
    fn frequency(&self, field: Field, text: &str) -> Result<u64, SearchError> {
        Ok(self
            .searcher
            .doc_freq(&Term::from_field_text(field, text))?)
    }

    fn matching(
        &self,
        text: &str,
        squashed: &str,
        stems: &mut HashMap<String, f32>,
    ) -> Result<Clause, SearchError> {
        let fields = self.fields;
        let full_name = text.to_ascii_lowercase();
        let is_full_name = text.contains('/') && self.frequency(fields.exact, &full_name)? > 0;
        // The namespace of a full name would match every one of its neighbours.
        let mut typed = words(if is_full_name {
            mcpdex_model::name::short(text)
        } else {
            text
        });
        typed.truncate(MAX_WORDS);
        let is_short =
            typed.iter().filter(|word| word.weight == 1.0).count() <= MAX_WORDS_TO_GUESS_AT;
        for (at, word) in typed.iter().enumerate() {
            let mut readings = vec![word.clone()];
            if is_short && !is_full_name && word.weight == 1.0 {
                readings.extend(self.guesses(&word.text, at + 1 == typed.len())?);
            }
            for reading in readings {
                let weight = stems.entry(stem(&reading.text)).or_default();
                *weight = weight.max(reading.weight);
            }
        }

        let mut clauses = Vec::new();
        // In a fixed order, since sums of floats depend on it and pages must agree.
        for (stem, weight) in stems.iter().collect::<BTreeMap<_, _>>() {
            let weighted = [
                (fields.all, 1.0),
                (fields.heading, 0.4),
                (fields.description, 0.3),
                (fields.tool_names, 0.3),
                (fields.parameters, 0.1),
                (fields.readme, 0.1),
            ];
            clauses.extend(weighted.map(|(field, boost)| {
                Box::new(BoostQuery::new(term(field, stem), boost * weight)) as Clause
            }));
        }
        if is_full_name {
            clauses.push(scoring(
                term(fields.exact, &full_name),
                EXACT_NAME_SCORE / 10.0,
            ));
            clauses.push(scoring(term(fields.name, text), EXACT_NAME_SCORE));
        }
        // One plain word is a topic, not the name of a tool.
        let tool_score = if typed.len() > 1 {
            EXACT_TOOL_SCORE
        } else {
            0.1
        };
        for (field, score) in [
            (fields.exact, EXACT_TITLE_SCORE),
            (fields.exact_tool, tool_score),
        ] {
            // A union of plain terms is far quicker, so a clause that matches nothing is left out.
            if !squashed.is_empty() && self.frequency(field, squashed)? > 0 {
                clauses.push(scoring(term(field, squashed), score));
            }
        }
        Ok(Box::new(BooleanQuery::union(clauses)))
    }

    /// What else the user may have meant: the rest of the last word, or an unknown word without its typo.
    fn guesses(&self, word: &str, is_last: bool) -> Result<Vec<Word>, SearchError> {
        let is_known = self.frequency(self.fields.all, &stem(word))? > 0;
        let mut found = if is_last && word.len() >= if is_known { 3 } else { 2 } {
            self.completions(word)?
        } else {
            Vec::new()
        };
        if found.is_empty()
            && !is_known
            && word.len() >= 4
            && word.bytes().all(|b| b.is_ascii_alphabetic())
        {
            for candidate in one_edit_from(word) {
                found.push((self.frequency(self.fields.spelling, &candidate)?, candidate));
            }
            found.retain(|(frequency, _)| *frequency > 0);
        }
        found.sort_by(|a, b| b.cmp(a));
        let commonest = found.first().map_or(1, |(frequency, _)| *frequency) as f32;
        // A rare guess would otherwise outscore the likely one, since rare words count for more.
        let weight = |frequency: u64| {
            (if is_known { 0.15 } else { 0.8 }) * (frequency as f32 / commonest).sqrt()
        };
        Ok(found
            .into_iter()
            .take(5)
            .map(|(frequency, text)| Word {
                text,
                weight: weight(frequency),
            })
            .collect())
    }

    fn completions(&self, prefix: &str) -> Result<Vec<(u64, String)>, SearchError> {
        let mut frequencies = HashMap::<String, u64>::new();
        for segment in self.searcher.segment_readers() {
            let index = segment.inverted_index(self.fields.spelling)?;
            let mut terms = index
                .terms()
                .range()
                .gt(prefix)
                .lt([prefix.as_bytes(), &[0xFF]].concat())
                .into_stream()?;
            while let Some((word, info)) = terms.next() {
                *frequencies
                    .entry(String::from_utf8_lossy(word).into_owned())
                    .or_default() += u64::from(info.doc_freq);
            }
        }
        Ok(frequencies
            .into_iter()
            .map(|(word, frequency)| (frequency, word))
            .collect())
    }
}

/// Every word that is one slip of the keys away from an ASCII word.
fn one_edit_from(word: &str) -> std::collections::BTreeSet<String> {
    let mut edits = std::collections::BTreeSet::new();
    for (head, tail) in (0..=word.len()).map(|at| word.split_at(at)) {
        let rest = tail.get(1..).unwrap_or_default();
        edits.insert(format!("{head}{rest}"));
        edits.extend(
            tail.get(1..2)
                .map(|second| format!("{head}{second}{}{}", &tail[..1], &tail[2..])),
        );
        edits.extend(('a'..='z').flat_map(|letter| {
            [
                format!("{head}{letter}{tail}"),
                format!("{head}{letter}{rest}"),
            ]
        }));
    }
    edits
}
