//! One page of `GET /servers`: in order of name, or with a search the best first.

use std::collections::HashSet;

use mcpdex_catalog::{ListFilter, StoredVersion};
use mcpdex_model::{ServerName, Slug, Timestamp, VersionId, VersionSelector};
use mcpdex_search::Query;
use mcpdex_service::{Answer, Registry};
use serde::{Deserialize, Serialize};

const RANKED_SERVERS: usize = 1000;
const NAMES_AT_ONCE: usize = 1000;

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
    /// The last row's name and version.
    #[serde(rename = "a")]
    pub after: Option<VersionId>,
    /// The last row's rank, while the ranked part lasts.
    #[serde(rename = "r", skip_serializing_if = "Option::is_none")]
    pub rank: Option<usize>,
}

impl ListQuery {
    /// The rows, and where the next page starts if there is one.
    pub async fn page(
        self,
        registry: &Registry,
        collection: Option<Slug>,
        limit: usize,
    ) -> Answer<(Vec<StoredVersion>, Option<Self>)> {
        let filter = ListFilter {
            version: self.version.clone(),
            written_after: self.updated_since,
            include_deleted: self.include_deleted,
            collection,
            ..ListFilter::default()
        };
        // One row more than fits tells whether there is a next page.
        let (mut rows, ranked) = match &self.search {
            None => (
                registry
                    .catalog
                    .list(&filter, self.after.as_ref(), limit + 1)
                    .await?,
                Vec::new(),
            ),
            Some(text) => self.search(registry, filter, text, limit + 1).await?,
        };
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        let next = rows.last().filter(|_| has_more).map(|last| Self {
            after: Some(last.id()),
            rank: ranked.iter().position(|name| *name == last.name),
            ..self
        });
        Ok((rows, next))
    }

    async fn search(
        &self,
        registry: &Registry,
        filter: ListFilter,
        text: &str,
        wanted: usize,
    ) -> Answer<(Vec<StoredVersion>, Vec<ServerName>)> {
        let catalog = &registry.catalog;
        let within = match &filter.collection {
            Some(slug) => Some(catalog.served_names(slug).await?),
            None => None,
        };
        let mut ranked = registry
            .search
            .names(Query {
                within,
                ..Query::new(text, RANKED_SERVERS)
            })
            .await?;
        // Installers take the first hit for a name, so a name that is not here must find no stranger's.
        let part = text.trim().to_lowercase();
        if part.contains('/') && !part.contains(' ') {
            ranked.retain(|name| name.to_lowercase().contains(&part));
        }
        let (mut rows, mut after) = (Vec::new(), self.after.clone());
        if self.rank.is_some() || after.is_none() {
            // With a version filter a name has one row at most, so many names can be fetched at once.
            let at_once = if filter.version.is_some() {
                wanted + 1
            } else {
                1
            };
            for names in ranked
                .get(self.rank.unwrap_or(0)..)
                .unwrap_or_default()
                .chunks(at_once)
            {
                let within_name = after
                    .as_ref()
                    .filter(|last| names == std::slice::from_ref(&last.name));
                let of_names = ListFilter {
                    names: Some(names.to_vec()),
                    ..filter.clone()
                };
                let mut found = catalog.list(&of_names, within_name, wanted + 1).await?;
                found.retain(|row| {
                    after
                        .as_ref()
                        .is_none_or(|last| last.name != row.name || last.version != row.version)
                });
                found.sort_by_key(|row| names.iter().position(|name| *name == row.name));
                rows.extend(found);
                if rows.len() >= wanted {
                    return Ok((rows, ranked));
                }
            }
            after = None;
        }
        let shown: HashSet<_> = ranked.iter().collect();
        let mut rest = names_containing(registry, text.trim(), filter.include_deleted).await?;
        rest.retain(|name| {
            !shown.contains(name) && after.as_ref().is_none_or(|last| *name >= last.name)
        });
        // The first few fill the page, unless the filter leaves few rows.
        let (first, others) = rest.split_at(wanted.min(rest.len()));
        for names in first.chunks(wanted).chain(others.chunks(NAMES_AT_ONCE)) {
            let of_names = ListFilter {
                names: Some(names.to_vec()),
                ..filter.clone()
            };
            rows.extend(
                catalog
                    .list(&of_names, after.as_ref(), wanted - rows.len())
                    .await?,
            );
            if rows.len() >= wanted {
                break;
            }
        }
        Ok((rows, ranked))
    }
}

/// In order. The index is far quicker to scan than the table, but lacks what is deleted and what was just written.
async fn names_containing(
    registry: &Registry,
    part: &str,
    include_deleted: bool,
) -> Answer<Vec<ServerName>> {
    let (mut names, indexed_to) = if include_deleted {
        (Vec::new(), None)
    } else {
        let indexed = registry.search.names_containing(part).await?;
        (indexed.names, Some(indexed.seq))
    };
    names.extend(registry.catalog.names_containing(part, indexed_to).await?);
    // This sort is quick on what is nearly in order.
    names.sort();
    names.dedup();
    Ok(names)
}
