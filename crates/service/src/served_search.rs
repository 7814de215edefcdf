//! Search within a collection.
//!
//! The index has only the latest version of each listed server. A collection can also serve an
//! earlier version or an unlisted server, and those are matched by their own words. The index gives
//! nothing but names and their order, so no answer has text of a version that is not served.

use std::cmp::Reverse;

use mcpdex_catalog::{Catalog, StoredVersion};
use mcpdex_model::{
    Server, ServerName, Slug, VersionSelector,
    text::{clip, one_line},
};
use mcpdex_search::{Condition, Facet, FoundWords, Hit, Query, Sort, TitledName, WordMatcher};
use serde::Deserialize;

use crate::{Answer, Registry, SearchResult};

const MAX_TITLE_CHARS: usize = 200;
const MAX_DESCRIPTION_CHARS: usize = 500;
const MAX_MATCHED_TOOLS: usize = 5;
/// Of remotes, and of packages.
const MAX_SUBJECTS: usize = 16;
const MAX_TOOLS_PER_SERVER: usize = 300;
/// Once a step of a search has read this much JSON of tools, it reads no more tools.
const TOOL_BYTES_PER_STEP: usize = 8 << 20;

pub struct ServedQuery<'a> {
    /// Empty text matches every server, in the order of their titles.
    pub text: &'a str,
    /// `remote` or `local`.
    pub kind: Option<&'a str>,
    pub offset: usize,
    pub limit: usize,
}

pub struct ServedResults {
    /// On all pages.
    pub total: usize,
    pub results: Vec<SearchResult>,
}

/// How well a server that is not in the index matches.
struct WordHit {
    server: TitledName,
    /// Its entry has every word, so it goes before what the index has found.
    is_strong: bool,
    words: usize,
}

impl Registry {
    pub async fn search_served(
        &self,
        slug: &Slug,
        query: &ServedQuery<'_>,
    ) -> Answer<ServedResults> {
        let served = self.catalog.names_to_search(slug).await?;
        let from_index = self.search_indexed(served.indexed, query).await?;
        let by_words = search_unindexed(&self.catalog, slug, served.unindexed, query).await?;
        let names = if query.text.is_empty() {
            by_title(from_index, by_words)
        } else {
            by_relevance(from_index, by_words)
        };

        let mut tools = ToolReader::new(&self.catalog, query.text);
        let mut results = Vec::new();
        for name in names.iter().skip(query.offset).take(query.limit) {
            if let Some(version) = highest_served(&self.catalog, slug, name).await? {
                let matched = tools.matching(&version).await?;
                results.push(result_of(version, matched));
            }
        }

        // A server may have changed, and been held, while its tools were read.
        let shown: Vec<_> = results.iter().map(|result| &result.hit.name).collect();
        let served = self.catalog.served_among(slug, &shown).await?;
        results.retain(|result| served.contains(&result.hit.name));
        Ok(ServedResults {
            total: names.len(),
            results,
        })
    }

    async fn search_indexed(
        &self,
        names: Vec<ServerName>,
        query: &ServedQuery<'_>,
    ) -> Answer<Vec<TitledName>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }

        let mut index_query = Query::new(query.text, names.len());
        index_query.within = Some(names);
        if let Some(kind) = query.kind {
            index_query.filters.push((Facet::Kind, kind.to_owned()));
        }
        if query.text.is_empty() {
            index_query.sort = Sort::Title;
        }
        Ok(self.search.titled_names(index_query).await?)
    }
}

async fn highest_served(
    catalog: &Catalog,
    slug: &Slug,
    name: &ServerName,
) -> Answer<Option<StoredVersion>> {
    let latest = VersionSelector::Latest;
    Ok(catalog.served_version(slug, name, &latest).await?)
}

async fn search_unindexed(
    catalog: &Catalog,
    slug: &Slug,
    names: Vec<ServerName>,
    query: &ServedQuery<'_>,
) -> Answer<Vec<WordHit>> {
    let matcher = WordMatcher::new(query.text);
    let mut tools = ToolReader::new(catalog, query.text);

    let mut hits = Vec::new();
    for name in names {
        let Some(version) = highest_served(catalog, slug, &name).await? else {
            continue;
        };
        let server = version.server();
        if !is_of_kind(&server, query.kind) {
            continue;
        }

        let in_entry = matcher.find_in(&entry_text(&server));
        let is_strong = matcher.is_all(in_entry);
        let mut found = in_entry;
        if !is_strong {
            let matched = tools.matching(&version).await?;
            found = matched.iter().fold(found, |all, tool| all.with(tool.found));
        }

        if query.text.is_empty() || matcher.is_enough(found) {
            let title = clip(server.display_title().trim(), MAX_TITLE_CHARS).to_lowercase();
            hits.push(WordHit {
                server: TitledName { title, name },
                is_strong,
                words: found.count(),
            });
        }
    }
    Ok(hits)
}

fn is_of_kind(server: &Server, kind: Option<&str>) -> bool {
    match kind {
        None => true,
        Some("remote") => !server.remotes.is_empty(),
        Some("local") => !server.packages.is_empty(),
        Some(_) => false,
    }
}

fn entry_text(server: &Server) -> String {
    let remotes = server.remotes.iter().take(MAX_SUBJECTS);
    let packages = server.packages.iter().take(MAX_SUBJECTS);

    let mut texts = vec![&*server.name, server.display_title(), &*server.description];
    texts.extend(remotes.map(|remote| remote.url.as_str()));
    texts.extend(packages.map(|package| package.identifier.as_str()));

    let clipped = texts.iter().map(|text| clip(text, MAX_DESCRIPTION_CHARS));
    clipped.collect::<Vec<_>>().join(" ")
}

fn by_title(mut all: Vec<TitledName>, by_words: Vec<WordHit>) -> Vec<ServerName> {
    all.extend(by_words.into_iter().map(|hit| hit.server));
    all.sort();
    all.into_iter().map(|server| server.name).collect()
}

fn by_relevance(from_index: Vec<TitledName>, mut by_words: Vec<WordHit>) -> Vec<ServerName> {
    by_words.sort_by_key(|hit| Reverse(hit.words));
    let (strong, weak): (Vec<_>, Vec<_>) = by_words.into_iter().partition(|hit| hit.is_strong);

    let mut names: Vec<_> = strong.into_iter().map(|hit| hit.server.name).collect();
    names.extend(from_index.into_iter().map(|server| server.name));
    names.extend(weak.into_iter().map(|hit| hit.server.name));
    names
}

fn result_of(version: StoredVersion, mut tools: Vec<MatchedTool>) -> SearchResult {
    tools.sort_by_key(|tool| Reverse((tool.in_name.count(), tool.found.count())));
    tools.truncate(MAX_MATCHED_TOOLS);

    let server = version.server();
    SearchResult {
        hit: Hit {
            name: version.name.clone(),
            version: version.version.clone(),
            title: clip(server.display_title(), MAX_TITLE_CHARS).into(),
            description: clip(&server.description, MAX_DESCRIPTION_CHARS).into(),
            matched_tools: tools.into_iter().map(|tool| tool.name).collect(),
            matched_skills: Vec::new(),
            categories: Vec::new(),
            condition: Condition::of(&version, &server),
            copies: Vec::new(),
            copy_count: 0,
        },
        observed: version.observed(),
        is_verified: version.trust().is_ok_and(|trust| trust.is_verified()),
        server,
        version,
    }
}

struct MatchedTool {
    name: String,
    in_name: FoundWords,
    /// In its name or its description.
    found: FoundWords,
}

/// The members of a tool that are matched. The rest of it is never parsed.
#[derive(Default, Deserialize)]
struct ToolText {
    name: String,
    description: Option<String>,
}

/// Finds the tools that have words of the query, within a budget.
struct ToolReader<'a> {
    catalog: &'a Catalog,
    matcher: WordMatcher,
    bytes_left: usize,
}

impl<'a> ToolReader<'a> {
    fn new(catalog: &'a Catalog, text: &str) -> Self {
        Self {
            catalog,
            matcher: WordMatcher::new(text),
            bytes_left: if text.is_empty() {
                0
            } else {
                TOOL_BYTES_PER_STEP
            },
        }
    }

    /// Of the first observation that has tools, which stands for the server.
    async fn matching(&mut self, version: &StoredVersion) -> Answer<Vec<MatchedTool>> {
        if self.bytes_left == 0 {
            return Ok(Vec::new());
        }
        let mut all = self.catalog.list_observations(version).await?.into_iter();
        let Some(main) = all.find(|listed| listed.summary.tool_count.is_some()) else {
            return Ok(Vec::new());
        };
        let Some(observation) = self.catalog.load_observation(main).await? else {
            return Ok(Vec::new());
        };

        let tools = observation.tools()?.unwrap_or_default();
        let bytes = tools.iter().map(|tool| tool.get().len()).sum();
        self.bytes_left = self.bytes_left.saturating_sub(bytes);

        let first = tools.iter().take(MAX_TOOLS_PER_SERVER);
        Ok(first.filter_map(|tool| self.judge(tool.get())).collect())
    }

    fn judge(&self, json: &str) -> Option<MatchedTool> {
        let tool: ToolText = serde_json::from_str(json).unwrap_or_default();
        let name = one_line(&tool.name, MAX_TITLE_CHARS);
        let description = tool.description.unwrap_or_default();
        let description = clip(&description, MAX_DESCRIPTION_CHARS);

        let in_name = self.matcher.find_in(&name);
        let found = in_name.with(self.matcher.find_in(&description));
        (found.count() > 0).then_some(MatchedTool {
            name,
            in_name,
            found,
        })
    }
}
