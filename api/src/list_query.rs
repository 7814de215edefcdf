//! One page of `GET /servers`.
//!
//! Without a search, versions come in order of name. With one, the list has two parts: first the
//! servers that the index ranks, the best first, and then the other servers whose name contains the
//! text, in order of name.
//!
//! The index judges filters such as `kind=remote`. It gives the names that pass before any version is
//! fetched, so pages stay full.

use std::collections::HashSet;

use mcpdex_catalog::{Catalog, ListFilter, ListedVersion, StoredVersion};
use mcpdex_model::{ServerName, Timestamp, VersionId, VersionSelector};
use mcpdex_search::{Facet, Query as SearchQuery, Sort};
use mcpdex_service::{Answer, Registry, ServiceSettings, check_search_text};
use serde::{Deserialize, Serialize};

use crate::{
    access::Scope,
    cursor::{self, CursorState},
    search::check_carried_filters,
};

/// The length of the ranked part, in names.
const RANKED_SERVERS: usize = 1000;
const NAMES_AT_ONCE: usize = 1000;
/// A page ends early, with a cursor, once it is this large. Only huge entries make it so.
pub const PAGE_BYTES: usize = 2 << 20;

/// The filters of a list, and where it goes on. A cursor holds this, so the names are short.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListQuery {
    #[serde(rename = "q", skip_serializing_if = "Option::is_none")]
    pub search: Option<String>,
    #[serde(rename = "v", skip_serializing_if = "Option::is_none")]
    pub version: Option<VersionSelector>,
    #[serde(rename = "t", skip_serializing_if = "Option::is_none")]
    pub updated_since: Option<Timestamp>,
    #[serde(rename = "d", skip_serializing_if = "std::ops::Not::not")]
    pub include_deleted: bool,
    #[serde(rename = "f", skip_serializing_if = "Vec::is_empty")]
    pub filters: Vec<(Facet, String)>,
    /// The last version of the page before.
    #[serde(rename = "a")]
    pub after: Option<VersionId>,
    /// The rank of its name, if it was in the ranked part.
    #[serde(rename = "r", skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
}

impl CursorState for ListQuery {
    fn checked(mut self, settings: &ServiceSettings) -> Answer<Self> {
        if let Some(text) = &self.search {
            cursor::check_no_nul(text)?;
            check_search_text(text, "cursor", settings)?;
        }
        self.search = self.search.filter(|text| !text.trim().is_empty());
        check_carried_filters(&mut self.filters)?;
        Ok(self)
    }
}

pub struct Page {
    pub versions: Vec<StoredVersion>,
    /// The query for the next page, if there is one.
    pub next: Option<ListQuery>,
}

impl ListQuery {
    pub async fn page(self, registry: &Registry, scope: Scope, limit: usize) -> Answer<Page> {
        let mut rows = Rows {
            catalog: &registry.catalog,
            filter: ListFilter {
                version: self.version.clone(),
                written_after: self.updated_since,
                include_deleted: self.include_deleted,
                collection: scope.collection,
                ..ListFilter::default()
            },
            // One more than fits tells whether there is a next page.
            wanted: limit + 1,
            found: Vec::new(),
        };

        let mut ranked = Vec::new();
        match &self.search {
            None if self.filters.is_empty() => rows.add_by_name(self.after.as_ref()).await?,
            None => {
                let names = self.names_passing(registry, &rows.filter).await?;
                rows.add_of_names(&names, self.after.as_ref()).await?;
            }
            Some(text) => {
                let query = self.index_query(registry, &rows.filter, text).await?;
                ranked = ranked_names(registry, query).await?;
                self.add_matches(registry, text, &ranked, &mut rows).await?;
            }
        }

        let loaded = rows.load(limit).await?;
        Ok(Page {
            versions: loaded.versions,
            next: loaded
                .continues_after
                .map(|last| self.continued_after(last, &ranked)),
        })
    }

    fn continued_after(self, last: VersionId, ranked: &[ServerName]) -> Self {
        Self {
            rank: ranked.iter().position(|name| *name == last.name),
            after: Some(last),
            ..self
        }
    }

    /// The query for the ranked part.
    async fn index_query(
        &self,
        registry: &Registry,
        filter: &ListFilter,
        text: &str,
    ) -> Answer<SearchQuery> {
        let mut query = SearchQuery::new(text, RANKED_SERVERS);
        query.any_word = true;
        query.filters = self.filters.clone();
        if let Some(slug) = &filter.collection {
            query.within = Some(registry.catalog.served_names(slug).await?);
        }
        Ok(query)
    }

    /// All the names that pass the filters, in order.
    async fn names_passing(
        &self,
        registry: &Registry,
        filter: &ListFilter,
    ) -> Answer<Vec<ServerName>> {
        let query = SearchQuery {
            limit: usize::MAX,
            // The index has no order that is sure to be the database's, and this one is cheap.
            sort: Sort::Newest,
            ..self.index_query(registry, filter, "").await?
        };
        let mut names = registry.search.names(query).await?;
        names.sort_unstable();
        Ok(names)
    }

    /// Adds what is left of the ranked part, and then of the other part.
    async fn add_matches(
        &self,
        registry: &Registry,
        text: &str,
        ranked: &[ServerName],
        rows: &mut Rows<'_>,
    ) -> Answer<()> {
        let mut after = self.after.as_ref();

        let is_in_ranked_part = self.rank.is_some() || after.is_none();
        if is_in_ranked_part {
            let remaining = ranked.get(self.rank.unwrap_or(0)..).unwrap_or_default();
            rows.add_by_rank(remaining, after).await?;
            if rows.is_full() {
                return Ok(());
            }
            after = None;
        }

        let ranked: HashSet<_> = ranked.iter().collect();
        let mut others = names_containing(registry, text.trim(), &rows.filter).await?;
        others.retain(|name| !ranked.contains(name));
        if !self.filters.is_empty() && !others.is_empty() {
            let passing = self.names_passing(registry, &rows.filter).await?;
            others.retain(|name| passing.binary_search(name).is_ok());
        }
        rows.add_of_names(&others, after).await
    }
}

/// Gathers the versions of one page.
struct Rows<'a> {
    catalog: &'a Catalog,
    filter: ListFilter,
    wanted: usize,
    found: Vec<ListedVersion>,
}

struct LoadedRows {
    versions: Vec<StoredVersion>,
    /// The last row that was used, if there are more.
    continues_after: Option<VersionId>,
}

impl Rows<'_> {
    fn is_full(&self) -> bool {
        self.found.len() >= self.wanted
    }

    /// Loads the first `limit` rows, or fewer if they are huge.
    async fn load(self, limit: usize) -> Answer<LoadedRows> {
        let total = self.found.len();
        let mut versions = Vec::with_capacity(total);
        let mut bytes = 0;
        let mut continues_after = None;

        for (used, row) in (1..).zip(self.found) {
            if used == limit && used < total {
                continues_after = Some(row.id());
            }
            if let Some(version) = self.catalog.load_version(row, &self.filter).await? {
                bytes += version.stored_bytes();
                if bytes > PAGE_BYTES && used < total {
                    continues_after = Some(version.id());
                }
                versions.push(version);
            }
            if continues_after.is_some() {
                break;
            }
        }
        Ok(LoadedRows {
            versions,
            continues_after,
        })
    }

    async fn add_by_name(&mut self, after: Option<&VersionId>) -> Answer<()> {
        self.found = self
            .catalog
            .list_briefly(&self.filter, after, self.wanted)
            .await?;
        Ok(())
    }

    /// Adds the versions of these names, in the order of the names.
    async fn add_by_rank(&mut self, names: &[ServerName], after: Option<&VersionId>) -> Answer<()> {
        // The first row may be the last of the page before, which is dropped.
        let limit = self.wanted + 1;
        // With a version filter a name has one row at most, so many names can be fetched at once.
        let names_at_once = match self.filter.version {
            Some(_) => limit,
            None => 1,
        };

        for names in names.chunks(names_at_once) {
            // The database can start after a version only within one name.
            let within_name = after.filter(|last| names == std::slice::from_ref(&last.name));
            let mut rows = self.fetch(names, within_name, limit).await?;
            if let Some(last) = after {
                rows.retain(|row| *row.name() != last.name || *row.version() != last.version);
            }
            rows.sort_by_key(|row| names.iter().position(|name| name == row.name()));

            self.found.extend(rows);
            if self.is_full() {
                break;
            }
        }
        Ok(())
    }

    /// Adds the versions of these names, which are sorted.
    async fn add_of_names(
        &mut self,
        names: &[ServerName],
        after: Option<&VersionId>,
    ) -> Answer<()> {
        let start = after.map_or(0, |last| names.partition_point(|name| *name < last.name));
        let names = &names[start..];

        // The first few names fill the page, unless the filter leaves few rows.
        let (first, others) = names.split_at(self.wanted.min(names.len()));
        for names in first
            .chunks(self.wanted)
            .chain(others.chunks(NAMES_AT_ONCE))
        {
            let missing = self.wanted - self.found.len();
            let rows = self.fetch(names, after, missing).await?;

            self.found.extend(rows);
            if self.is_full() {
                break;
            }
        }
        Ok(())
    }

    async fn fetch(
        &self,
        names: &[ServerName],
        after: Option<&VersionId>,
        limit: usize,
    ) -> Answer<Vec<ListedVersion>> {
        let filter = ListFilter {
            names: Some(names.to_vec()),
            ..self.filter.clone()
        };
        Ok(self.catalog.list_briefly(&filter, after, limit).await?)
    }
}

async fn ranked_names(registry: &Registry, query: SearchQuery) -> Answer<Vec<ServerName>> {
    let part = query.text.trim().to_lowercase();
    let mut ranked = registry.search.names(query).await?;

    // Installers search for a full name and take the first hit. So a name that is not here must
    // find nothing, and never a stranger's server with a similar name.
    let looks_like_a_name = part.contains('/') && !part.contains(' ');
    if looks_like_a_name {
        ranked.retain(|name| name.to_lowercase().contains(&part));
    }
    Ok(ranked)
}

/// The names that contain `part`, in order.
///
/// The index is far quicker to scan than the table, but it lacks what is deleted and what was just
/// written. The database adds those.
async fn names_containing(
    registry: &Registry,
    part: &str,
    filter: &ListFilter,
) -> Answer<Vec<ServerName>> {
    let mut names = Vec::new();
    let mut indexed_to = None;
    if !filter.include_deleted {
        let indexed = registry.search.names_containing(part).await?;
        names = indexed.names;
        indexed_to = Some(indexed.seq);
    }
    names.extend(registry.catalog.names_containing(part, indexed_to).await?);

    // The stable sort is quick on a list that is nearly in order.
    names.sort();
    names.dedup();
    Ok(names)
}
