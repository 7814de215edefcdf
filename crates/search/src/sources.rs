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

/// The long lists that were read last, by their digests. Many servers can share one.
#[derive(Default)]
pub struct ListCache(HashMap<String, List>);

#[derive(Clone)]
struct List {
    terms: Arc<Vec<ToolTerms>>,
    bytes: usize,
}

impl ListCache {
    /// `None` if the list was replaced meanwhile. Its change will have the server indexed again.
    async fn load(&mut self, catalog: &Catalog, digest: &str) -> Result<Option<List>, SearchError> {
        if let Some(list) = self.0.get(digest) {
            return Ok(Some(list.clone()));
        }
        let Some(text) = catalog.tool_list_text(digest).await? else {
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
            if self.0.len() == MAX_KEPT {
                self.0.clear();
            }
            self.0.insert(digest.to_owned(), list.clone());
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

    let mut sources = Vec::new();
    for version in catalog.latest_of(names).await? {
        let mut observations = catalog.previews_without_tools(&version).await?;
        for preview in &mut observations {
            preview.observation.prompts = None;
            preview.observation.resources = None;
            preview.observation.resource_templates = None;
        }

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
