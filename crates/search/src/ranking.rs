//! Scoring every match, ordering them, and counting their facets.

use std::collections::{BTreeMap, BTreeSet};

use mcpdex_model::ServerName;
use tantivy::{DocAddress, TantivyDocument, query::EnableScoring, schema::Value};

use crate::{
    Facet, Hit, Query, Results, SearchError, Sort,
    analysis::squash,
    document::Stored,
    plan::{Plan, plan},
    snapshot::{Row, Snapshot},
};

const MAX_FACET_VALUES: usize = 30;
const MAX_MATCHED_TOOLS: usize = 5;
/// This many results of one publisher keep their scores. Each further one keeps less.
const UNDAMPED_PER_OWNER: u32 = 3;

#[derive(Clone)]
struct Match<'a> {
    score: f32,
    address: DocAddress,
    row: &'a Row,
}

impl Snapshot {
    pub fn results(&self, query: &Query) -> Result<Results, SearchError> {
        let plan = plan(&self.searcher, &self.fields, query)?;
        let matches = self.matches(&plan)?;
        let (total, facets) = (matches.len(), self.count_facets(&matches));
        let hits = page(matches, query)
            .iter()
            .map(|found| self.hit(found, &plan))
            .collect::<Result<_, _>>()?;
        Ok(Results {
            hits,
            total,
            facets,
        })
    }

    pub fn names(&self, query: &Query) -> Result<Vec<ServerName>, SearchError> {
        let matches = self.matches(&plan(&self.searcher, &self.fields, query)?)?;
        Ok(page(matches, query)
            .iter()
            .map(|found| found.row.name.clone())
            .collect())
    }

    fn matches(&self, plan: &Plan) -> Result<Vec<Match<'_>>, SearchError> {
        let weight = plan
            .query
            .weight(EnableScoring::enabled_from_searcher(&self.searcher))?;
        let mut matches = Vec::new();
        for ((ordinal, reader), segment) in (0..)
            .zip(self.searcher.segment_readers())
            .zip(&self.segments)
        {
            weight.for_each(reader, &mut |doc, score| {
                if !reader.is_deleted(doc) {
                    let (row, quality) =
                        (&segment.rows[doc as usize], segment.qualities[doc as usize]);
                    matches.push(Match {
                        score: score * quality,
                        address: DocAddress::new(ordinal, doc),
                        row,
                    });
                }
            })?;
        }
        Ok(matches)
    }

    /// Counts are exact. The values that get one are chosen from each segment's commonest.
    fn count_facets(&self, matches: &[Match]) -> BTreeMap<Facet, Vec<(String, usize)>> {
        let (mut counted, mut candidates) = (Vec::new(), BTreeSet::new());
        for of_segment in matches.chunk_by(|a, b| a.address.segment_ord == b.address.segment_ord) {
            let segment = &self.segments[of_segment[0].address.segment_ord as usize].facets;
            let counts = segment.count(of_segment.iter().map(|found| found.address.doc_id));
            for &facet in Facet::ALL {
                let mut ordinals: Vec<_> = segment
                    .ordinals(facet)
                    .filter(|ordinal| counts[*ordinal] > 0)
                    .collect();
                keep_first(&mut ordinals, 3 * MAX_FACET_VALUES, |a, b| {
                    counts[*b].cmp(&counts[*a]).then(a.cmp(b))
                });
                candidates.extend(ordinals.into_iter().map(|ordinal| &segment.terms[ordinal]));
            }
            counted.push((segment, counts));
        }
        let mut facets = BTreeMap::<_, Vec<_>>::new();
        for term in candidates {
            let counts = counted.iter().filter_map(|(segment, counts)| {
                Some(counts[segment.terms.get_index_of(term)?] as usize)
            });
            if let Some((facet, value)) = Facet::read_term(term) {
                facets
                    .entry(facet)
                    .or_default()
                    .push((value.to_owned(), counts.sum::<usize>()));
            }
        }
        for values in facets.values_mut() {
            keep_first(values, MAX_FACET_VALUES, |a, b| {
                b.1.cmp(&a.1).then(a.0.cmp(&b.0))
            });
        }
        facets
    }

    fn hit(&self, found: &Match, plan: &Plan) -> Result<Hit, SearchError> {
        let document: TantivyDocument = self.searcher.doc(found.address)?;
        let stored = document
            .get_first(self.fields.stored)
            .and_then(|value| value.as_str())
            .unwrap_or_default();
        let Stored {
            version,
            title,
            description,
            categories,
            tools,
        } = serde_json::from_str(stored).map_err(std::io::Error::from)?;
        Ok(Hit {
            name: found.row.name.clone(),
            version,
            title,
            description,
            matched_tools: matched_tools(tools, plan),
            categories,
        })
    }
}

/// Sorts no more than is kept.
fn keep_first<T>(items: &mut Vec<T>, count: usize, order: impl Fn(&T, &T) -> std::cmp::Ordering) {
    if items.len() > count {
        items.select_nth_unstable_by(count, &order);
        items.truncate(count);
    }
    items.sort_unstable_by(order);
}

fn page<'a>(mut matches: Vec<Match<'a>>, query: &Query) -> Vec<Match<'a>> {
    let order = |a: &Match, b: &Match| {
        let newer = || b.row.published.cmp(&a.row.published);
        let first = match query.sort {
            Sort::Relevance => b.score.total_cmp(&a.score).then_with(newer),
            Sort::Newest => newer(),
            Sort::Changed => b.row.changed.cmp(&a.row.changed),
            Sort::Name => std::cmp::Ordering::Equal,
        };
        first.then_with(|| a.row.name.cmp(&b.row.name))
    };
    let wanted = query.offset.saturating_add(query.limit);
    let mut depth = if query.sort == Sort::Relevance {
        wanted.saturating_mul(4)
    } else {
        wanted
    };
    // Damping only lowers scores, so the best few settle the page once its last score beats all that were left out.
    loop {
        let left_out =
            (depth < matches.len()).then(|| matches.select_nth_unstable_by(depth, order).1.score);
        let mut best = matches[..depth.min(matches.len())].to_vec();
        if query.sort == Sort::Relevance {
            best.sort_unstable_by(|a, b| a.row.owner.cmp(&b.row.owner).then_with(|| order(a, b)));
            for of_owner in best.chunk_by_mut(|a, b| a.row.owner == b.row.owner) {
                for (rank, found) in (1_u32..).zip(of_owner) {
                    found.score /= 1.0 + rank.saturating_sub(UNDAMPED_PER_OWNER) as f32;
                }
            }
        }
        keep_first(&mut best, wanted, order);
        if query.sort != Sort::Relevance
            || left_out
                .zip(best.last())
                .is_none_or(|(left_out, last)| last.score >= left_out)
        {
            return best.split_off(query.offset.min(best.len()));
        }
        depth = depth.saturating_mul(8);
    }
}

fn matched_tools(tools: Vec<(String, String, String)>, plan: &Plan) -> Vec<String> {
    if plan.stems.is_empty() && plan.squashed.is_empty() {
        return Vec::new();
    }
    let worth = |stems: &str| {
        stems
            .split_ascii_whitespace()
            .filter_map(|stem| plan.stems.get(stem))
            .sum::<f32>()
    };
    let score = |(name, name_stems, rest): (String, String, String)| {
        let score = if squash(&name) == plan.squashed {
            f32::MAX
        } else {
            2.0 * worth(&name_stems) + worth(&rest)
        };
        (score, name)
    };
    let mut scored: Vec<_> = tools.into_iter().map(score).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = scored.first().map_or(0.0, |(score, _)| *score);
    scored
        .into_iter()
        .take_while(|(score, _)| *score > 0.0 && *score >= best / 4.0)
        .take(MAX_MATCHED_TOOLS)
        .map(|(_, name)| name)
        .collect()
}
