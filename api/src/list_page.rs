//! Answers a [`ListQuery`], with the entries of the cache where it can.
//!
//! The database always says which versions are on a page. Reading their texts is most of its work.

use mcpdex_catalog::ListFilter;
use mcpdex_service::{Answer, Registry};

use crate::{
    access::Scope,
    cursor,
    entries::List,
    json_text::JsonText,
    list_query::{ListQuery, PAGE_BYTES},
};

pub async fn answer(
    query: ListQuery,
    registry: &Registry,
    scope: Scope,
    limit: usize,
) -> Answer<JsonText<List>> {
    // A cache that is full lacks some entry of most pages, and pages would push look-ups out of it.
    let uses_cache =
        scope.collection.is_none() && is_plain_walk(&query) && !registry.entry_cache.is_full();
    if uses_cache && let Some(list) = from_cache(&query, registry, limit).await? {
        return Ok(list);
    }

    let read_at = registry.catalog.freshness().now();
    let page = query.page(registry, scope, limit).await?;
    if uses_cache {
        for version in &page.versions {
            registry.entry_cache.offer(version, read_at);
        }
    }
    let next_cursor = page.next.as_ref().map(cursor::encode);
    Ok(List::of(&page.versions, next_cursor.as_deref()))
}

/// Whether it lists versions that are not deleted, in order of name.
fn is_plain_walk(query: &ListQuery) -> bool {
    query.search.is_none()
        && query.filters.is_empty()
        && query.updated_since.is_none()
        && !query.include_deleted
}

/// `None` if the cache lacks an entry, or if the page has to end early for its size.
async fn from_cache(
    query: &ListQuery,
    registry: &Registry,
    limit: usize,
) -> Answer<Option<JsonText<List>>> {
    let filter = ListFilter {
        version: query.version.clone(),
        ..ListFilter::default()
    };
    let listed_after = registry.catalog.freshness().now();
    // One more than fits tells whether there is a next page.
    let mut ids = registry
        .catalog
        .list_ids(&filter, query.after.as_ref(), limit + 1)
        .await?;
    let has_next_page = ids.len() > limit;
    ids.truncate(limit);

    let mut entries = Vec::with_capacity(ids.len());
    let mut bytes = 0;
    for id in &ids {
        let Some(entry) = registry.entry_cache.get_listed(id, listed_after) else {
            return Ok(None);
        };
        let json = entry.to_json();
        bytes += json.len();
        if bytes > PAGE_BYTES {
            return Ok(None);
        }
        entries.push(json);
    }

    let next_cursor = has_next_page.then(|| {
        cursor::encode(&ListQuery {
            after: ids.pop(),
            rank: None,
            ..query.clone()
        })
    });
    Ok(Some(List::of_texts(&entries, next_cursor.as_deref())))
}
