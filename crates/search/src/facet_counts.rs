//! Counts how many of a query's matches have each value of each facet.
//!
//! Within a segment, a term is known by its ordinal: its place among the segment's sorted terms.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
};

use indexmap::IndexSet;
use tantivy::DocId;

use crate::{Facet, FacetValues, ranking::keep_first};

const MAX_VALUES: usize = 30;
/// More than are returned, since a value can be common overall without leading in any segment.
const CANDIDATES_PER_SEGMENT: usize = 3 * MAX_VALUES;

/// The facet terms of a segment's documents, laid out for fast counting.
///
/// Apart from the namespace, documents share a few combinations of terms. So a match adds to two
/// counters, one for its namespace and one for its combination, and not to one for each term.
pub struct FacetColumn {
    /// Sorted, so a term's index is its ordinal.
    terms: IndexSet<Box<str>>,
    /// Each is a list of ordinals.
    combinations: IndexSet<Vec<u32>>,
    /// Indexed by document.
    documents: Vec<DocumentTerms>,
}

struct DocumentTerms {
    /// An ordinal.
    namespace: Option<u32>,
    /// An index into `combinations`.
    combination: u32,
}

impl FacetColumn {
    /// `terms` are sorted. Each item of `documents` gives the ordinals of one document's terms.
    pub fn new(
        terms: Vec<Box<str>>,
        documents: impl Iterator<Item = impl Iterator<Item = u64>>,
    ) -> Self {
        let mut column = Self {
            terms: terms.into_iter().collect(),
            combinations: IndexSet::new(),
            documents: Vec::new(),
        };
        let namespaces = column.ordinals_of(Facet::Namespace);

        for ordinals in documents {
            let mut namespace = None;
            let mut others = Vec::new();
            for ordinal in ordinals {
                if namespaces.contains(&(ordinal as usize)) {
                    namespace = Some(ordinal as u32);
                } else {
                    others.push(ordinal as u32);
                }
            }

            let (combination, _is_new) = column.combinations.insert_full(others);
            column.documents.push(DocumentTerms {
                namespace,
                combination: combination as u32,
            });
        }
        column
    }

    fn ordinals_of(&self, facet: Facet) -> Range<usize> {
        let first_from = |bound: String| self.terms.partition_point(|term| **term < *bound);
        // The semicolon is the character that comes after the colon.
        first_from(format!("{facet}:"))..first_from(format!("{facet};"))
    }

    /// Counts how many of these documents have each term.
    pub fn count(&self, documents: impl Iterator<Item = DocId>) -> SegmentCounts<'_> {
        let mut by_ordinal = vec![0; self.terms.len()];
        let mut by_combination = vec![0; self.combinations.len()];
        for document in documents {
            let terms = &self.documents[document as usize];
            by_combination[terms.combination as usize] += 1;
            if let Some(namespace) = terms.namespace {
                by_ordinal[namespace as usize] += 1;
            }
        }

        for (ordinals, count) in self.combinations.iter().zip(by_combination) {
            if count == 0 {
                continue;
            }
            for &ordinal in ordinals {
                by_ordinal[ordinal as usize] += count;
            }
        }
        SegmentCounts {
            column: self,
            by_ordinal,
        }
    }
}

/// How many matches of one segment have each term.
pub struct SegmentCounts<'a> {
    column: &'a FacetColumn,
    by_ordinal: Vec<u32>,
}

impl SegmentCounts<'_> {
    fn of_term(&self, term: &str) -> usize {
        match self.column.terms.get_index_of(term) {
            Some(ordinal) => self.by_ordinal[ordinal] as usize,
            None => 0,
        }
    }

    fn most_common_terms(&self, facet: Facet) -> impl Iterator<Item = &str> {
        let counts = &self.by_ordinal;
        let mut ordinals: Vec<usize> = self
            .column
            .ordinals_of(facet)
            .filter(|&ordinal| counts[ordinal] > 0)
            .collect();

        keep_first(&mut ordinals, CANDIDATES_PER_SEGMENT, |&a, &b| {
            counts[b].cmp(&counts[a]).then(a.cmp(&b))
        });
        ordinals
            .into_iter()
            .map(|ordinal| &*self.column.terms[ordinal])
    }
}

/// The most common values of each facet that has any, with their counts.
///
/// The counts are exact, but only a value that is common in some segment is counted at all.
pub fn most_common_values(segments: &[SegmentCounts]) -> BTreeMap<Facet, Vec<(String, usize)>> {
    let mut facets = BTreeMap::new();
    for &facet in Facet::ALL {
        let candidates: BTreeSet<&str> = segments
            .iter()
            .flat_map(|segment| segment.most_common_terms(facet))
            .collect();

        let mut values = Vec::new();
        for term in candidates {
            let count: usize = segments.iter().map(|segment| segment.of_term(term)).sum();
            if let Some((_facet, value)) = term.split_once(':') {
                values.push((value.to_owned(), count));
            }
        }

        keep_first(&mut values, MAX_VALUES, |(a, a_count), (b, b_count)| {
            b_count.cmp(a_count).then(a.cmp(b))
        });
        if !values.is_empty() {
            facets.insert(facet, values);
        }
    }
    facets
}

/// Unlike [`most_common_values`], this counts every value of the facet.
pub fn page_of_values(
    segments: &[SegmentCounts],
    facet: Facet,
    offset: usize,
    limit: usize,
) -> FacetValues {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for segment in segments {
        for ordinal in segment.column.ordinals_of(facet) {
            let count = segment.by_ordinal[ordinal] as usize;
            if count > 0
                && let Some((_facet, value)) = segment.column.terms[ordinal].split_once(':')
            {
                *counts.entry(value).or_default() += count;
            }
        }
    }

    let total = counts.len();
    let mut values = Vec::from_iter(counts);
    keep_first(
        &mut values,
        offset.saturating_add(limit),
        |(a, a_count), (b, b_count)| b_count.cmp(a_count).then(a.cmp(b)),
    );
    let page = values.into_iter().skip(offset);
    FacetValues {
        values: page
            .map(|(value, count)| (value.to_owned(), count))
            .collect(),
        total,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(terms: &[&str], documents: &[&[u64]]) -> FacetColumn {
        let terms = terms.iter().map(|&term| term.into()).collect();
        FacetColumn::new(terms, documents.iter().map(|terms| terms.iter().copied()))
    }

    #[test]
    fn only_matches_are_counted_and_segments_add_up() {
        let first = column(
            &["kind:local", "kind:remote", "namespace:a", "namespace:b"],
            &[&[0, 1, 2], &[1, 2], &[0, 3]],
        );
        let second = column(&["kind:remote", "namespace:c"], &[&[0, 1]]);

        let counted = most_common_values(&[first.count(0..2), second.count(0..1)]);

        let value = |text: &str, count| (text.to_owned(), count);
        let expected = BTreeMap::from([
            (Facet::Kind, vec![value("remote", 3), value("local", 1)]),
            (Facet::Namespace, vec![value("a", 2), value("c", 1)]),
        ]);
        assert_eq!(counted, expected);
    }
}
