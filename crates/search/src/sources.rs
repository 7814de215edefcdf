//! Loading what the documents of some servers are made from.

use std::{collections::HashMap, sync::Arc};

use mcpdex_catalog::{Catalog, CatalogError, Preview};
use mcpdex_model::ServerName;
use tokio::task::block_in_place;

use crate::{
    SearchError,
    document::DocumentSource,
    tool_terms::{self, ToolTerms},
};

/// No more of one server's lists are read once they come to this.
const MAX_BYTES_PER_SERVER: usize = 4 << 20;
/// A shorter list is quick to read again.
const MIN_BYTES_TO_KEEP: usize = 32 << 10;
const MAX_KEPT: usize = 8;

#[derive(Default)]
pub struct ListCache {
    /// Those that were read last, by their digests. Many servers can share one.
    long_lists: HashMap<String, List>,
    /// The texts of the short lists that the servers of one batch begin with.
    short_texts: HashMap<String, String>,
}

#[derive(Clone)]
struct List {
    terms: Arc<Vec<ToolTerms>>,
    bytes: usize,
}

impl ListCache {
    /// One query for a batch costs far less than one for each server.
    async fn read_ahead(
        &mut self,
        catalog: &Catalog,
        servers: &[Vec<Preview>],
    ) -> Result<(), SearchError> {
        let first_lists: Vec<&str> = servers
            .iter()
            .filter_map(|previews| {
                previews
                    .iter()
                    .find_map(|preview| preview.tool_list.as_deref())
            })
            .collect();
        if !first_lists.is_empty() {
            self.short_texts = catalog
                .short_tool_lists(&first_lists, MIN_BYTES_TO_KEEP)
                .await?;
        }
        Ok(())
    }

    /// `None` if the list was replaced meanwhile. Its change will have the server indexed again.
    async fn load(&mut self, catalog: &Catalog, digest: &str) -> Result<Option<List>, SearchError> {
        if let Some(list) = self.long_lists.get(digest) {
            return Ok(Some(list.clone()));
        }
        let text = match self.short_texts.remove(digest) {
            Some(text) => Some(text),
            None => catalog.tool_list_text(digest).await?,
        };
        let Some(text) = text else {
            return Ok(None);
        };

        let is_long = text.len() >= MIN_BYTES_TO_KEEP;
        let analyse = || tool_terms::of_list(&text).map_err(CatalogError::from);
        let terms = if is_long {
            block_in_place(analyse)?
        } else {
            analyse()?
        };
        let list = List {
            terms: Arc::new(terms),
            bytes: text.len(),
        };

        if is_long {
            if self.long_lists.len() == MAX_KEPT {
                self.long_lists.clear();
            }
            self.long_lists.insert(digest.to_owned(), list.clone());
        }
        Ok(Some(list))
    }

    async fn load_all(
        &mut self,
        catalog: &Catalog,
        observations: &[Preview],
    ) -> Result<Vec<Arc<Vec<ToolTerms>>>, SearchError> {
        let mut digests: Vec<&str> = Vec::new();
        let mut all = Vec::new();
        let mut bytes = 0;

        for digest in observations
            .iter()
            .filter_map(|preview| preview.tool_list.as_deref())
        {
            if bytes < MAX_BYTES_PER_SERVER
                && !digests.contains(&digest)
                && let Some(list) = self.load(catalog, digest).await?
            {
                digests.push(digest);
                bytes += list.bytes;
                all.push(list.terms);
            }
        }
        Ok(all)
    }
}

/// A name that is no longer listed gets no source.
pub async fn load_sources(
    catalog: &Catalog,
    names: &[ServerName],
    lists: &mut ListCache,
) -> Result<Vec<DocumentSource>, SearchError> {
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let mut facts = catalog.facts_of(names).await?;
    let first_published = catalog.first_published(names).await?;

    let versions = catalog.latest_of(names).await?;
    let previews = catalog.previews_to_index(&versions).await?;
    lists.read_ahead(catalog, &previews).await?;

    let mut sources = Vec::new();
    for (version, observations) in versions.into_iter().zip(previews) {
        sources.push(DocumentSource {
            tool_lists: lists.load_all(catalog, &observations).await?,
            observations,
            facts: facts.remove(&version.name).unwrap_or_default(),
            first_published: first_published
                .get(&version.name)
                .copied()
                .unwrap_or(version.official.published_at),
            version,
        });
    }
    Ok(sources)
}
