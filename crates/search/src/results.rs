//! Runs a query on a snapshot, and turns its best matches into hits.

use mcpdex_model::ServerName;
use serde_json::value::RawValue;
use tantivy::DocAddress;

use crate::{
    Facet, FacetValues, Hit, Query, Results, SearchError, TitledName,
    analysis::squash,
    copies::Folded,
    facet_counts::{SegmentCounts, most_common_values, page_of_values},
    pins::Pins,
    plan::{Plan, StemWeights},
    ranking::{self, Match},
    relevance::Judge,
    schema::{StoredHit, StoredTool},
    snapshot::Snapshot,
    spelling,
};

const MAX_MATCHED_TOOLS: usize = 5;
/// The hits of a page share these evenly. A later tool counts for the score, but is not named.
const MAX_TOOLS_READ_PER_PAGE: usize = 20_000;
/// A word counts this many times more in a tool's name than in the rest of it.
const TOOL_NAME_BOOST: f32 = 2.0;
/// A tool is named only if it scores this share of the best tool's score.
const MIN_SHARE_OF_BEST_TOOL: f32 = 0.25;

impl Snapshot {
    pub fn results(&self, query: &Query) -> Result<Results, SearchError> {
        let plan = Plan::new(self, query)?;
        let pins = Pins::find(self, query)?;
        let mut matches = self.matches(&plan)?;
        pins.apply(self, &mut matches);
        let total = matches.len();
        let facets = most_common_values(&self.count_facets(&matches));
        let folded = Folded::take_from(&mut matches, self, query, &pins);

        let page = ranking::page(matches, query);
        let max_tools = MAX_TOOLS_READ_PER_PAGE / page.len().max(1);
        let mut hits = Vec::new();
        for found in page {
            hits.push(self.hit(&found, &plan, &folded, max_tools)?);
        }
        Ok(Results {
            hits,
            total,
            facets,
            meaning: self.meaning,
            folded: folded.total(),
            did_you_mean: spelling::did_you_mean(self, &query.text, &pins)?,
        })
    }

    pub fn names(&self, query: &Query) -> Result<Vec<ServerName>, SearchError> {
        let plan = Plan::new(self, query)?;
        let mut matches = self.matches(&plan)?;
        Pins::find(self, query)?.reorder(&mut matches);
        let page = ranking::page(matches, query);
        Ok(page.iter().map(|found| found.row.name.clone()).collect())
    }

    pub fn titled_names(&self, query: &Query) -> Result<Vec<TitledName>, SearchError> {
        let plan = Plan::new(self, query)?;
        let mut matches = self.matches(&plan)?;
        Pins::find(self, query)?.apply(self, &mut matches);

        let page = ranking::page(matches, query);
        let titled = page.iter().map(|found| TitledName {
            title: found.row.title.to_string(),
            name: found.row.name.clone(),
        });
        Ok(titled.collect())
    }

    pub fn facet_values(&self, facet: Facet, query: &Query) -> Result<FacetValues, SearchError> {
        let plan = Plan::new(self, query)?;
        let mut matches = self.matches(&plan)?;
        Pins::find(self, query)?.apply(self, &mut matches);
        let counts = self.count_facets(&matches);
        Ok(page_of_values(&counts, facet, query.offset, query.limit))
    }

    /// Every match with its score, segment by segment.
    fn matches(&self, plan: &Plan) -> Result<Vec<Match<'_>>, SearchError> {
        let mut matches = Vec::new();
        if plan.has_text {
            let candidates = self.candidates(plan)?;
            let judge = Judge::new(plan.shape, candidates.iter().map(|found| found.evidence));
            for candidate in &candidates {
                if let Some(score) = judge.score(&candidate.evidence) {
                    matches.push(self.as_match(candidate.address, score));
                }
            }
        } else {
            let in_scope = self.passing(plan.scope.as_ref())?;
            in_scope.for_each(|address, &passes| {
                if passes {
                    matches.push(self.as_match(address, 1.0));
                }
            });
        }

        if let Some(filter) = &plan.filter {
            let passing = self.passing(Some(filter))?;
            matches.retain(|found| *passing.at(found.address));
        }
        Ok(matches)
    }

    /// The server's quality is applied to the score.
    pub fn as_match(&self, address: DocAddress, score: f32) -> Match<'_> {
        let segment = &self.segments[address.segment_ord as usize];
        Match {
            score: score * segment.qualities[address.doc_id as usize],
            address,
            row: self.row(address),
        }
    }

    fn count_facets(&self, matches: &[Match]) -> Vec<SegmentCounts<'_>> {
        let mut counts = Vec::new();
        for in_segment in matches.chunk_by(|a, b| a.address.segment_ord == b.address.segment_ord) {
            let segment = &self.segments[in_segment[0].address.segment_ord as usize];
            let documents = in_segment.iter().map(|found| found.address.doc_id);
            counts.push(segment.facets.count(documents));
        }
        counts
    }

    pub fn hit(
        &self,
        found: &Match,
        plan: &Plan,
        folded: &Folded,
        max_tools: usize,
    ) -> Result<Hit, SearchError> {
        let json = self.stored_text(found.address, self.fields.stored)?;
        let stored: StoredHit<&RawValue> =
            serde_json::from_str(&json).map_err(std::io::Error::from)?;

        Ok(Hit {
            name: found.row.name.clone(),
            version: stored.version,
            title: stored.title,
            description: stored.description,
            matched_tools: matched_tools(first_tools(&stored.tools, max_tools)?, plan),
            matched_skills: matched_tools(first_tools(&stored.skills, max_tools)?, plan),
            categories: stored.categories,
            condition: stored.condition,
            copies: folded.names_under(found.address),
            copy_count: folded.count_under(found.address),
        })
    }
}

fn first_tools(all: &[&RawValue], limit: usize) -> std::io::Result<Vec<StoredTool>> {
    let first = all.iter().take(limit);
    first
        .map(|tool| Ok(serde_json::from_str(tool.get())?))
        .collect()
}

struct ScoredTool {
    name: String,
    score: f32,
}

/// The names of the tools that match the query's text best.
fn matched_tools(tools: Vec<StoredTool>, plan: &Plan) -> Vec<String> {
    let has_no_text = plan.stems.is_empty() && plan.squashed.is_empty();
    if has_no_text {
        return Vec::new();
    }

    let mut scored: Vec<ScoredTool> = tools
        .into_iter()
        .map(|tool| ScoredTool {
            score: tool_score(&tool, plan),
            name: tool.name,
        })
        .collect();
    scored.sort_by(|a, b| b.score.total_cmp(&a.score));

    let best_score = scored.first().map_or(0.0, |best| best.score);
    let min_score = best_score * MIN_SHARE_OF_BEST_TOOL;
    scored
        .into_iter()
        .take_while(|tool| tool.score > 0.0 && tool.score >= min_score)
        .take(MAX_MATCHED_TOOLS)
        .map(|tool| tool.name)
        .collect()
}

fn tool_score(tool: &StoredTool, plan: &Plan) -> f32 {
    if squash(&tool.name) == plan.squashed {
        return f32::MAX;
    }
    let in_name = total_weight(&tool.name_stems, &plan.stems);
    let in_the_rest = total_weight(&tool.other_stems, &plan.stems);
    TOOL_NAME_BOOST * in_name + in_the_rest
}

fn total_weight(stems: &str, weights: &StemWeights) -> f32 {
    stems
        .split_ascii_whitespace()
        .filter_map(|stem| weights.get(stem))
        .sum()
}
