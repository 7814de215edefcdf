//! The latest entry of each server, ready to send. Editors look every server up at every start.

use std::time::Instant;

use actix_web::web::Bytes;
use mcpdex_catalog::{Catalog, CatalogError, ListFilter, Moment, NameSlot, StoredVersion};
use mcpdex_model::{ServerName, Version, VersionSelector};

/// A guess at the memory that an entry takes beside its text.
const OVERHEAD_BYTES: usize = 250;
const USUAL_ENTRY_BYTES: u64 = 1500;
/// A longer one would push out many others.
const MAX_ENTRY_BYTES: usize = 32 << 10;
const ENTRIES_PER_PAGE: usize = 200;

#[derive(Clone)]
struct Entry {
    json: Bytes,
    version: Version,
    slot: NameSlot,
    read_at: Moment,
}

#[derive(Clone)]
struct BySize;

impl quick_cache::Weighter<ServerName, Entry> for BySize {
    fn weight(&self, _: &ServerName, entry: &Entry) -> u64 {
        (OVERHEAD_BYTES + entry.json.len()) as u64
    }
}

/// It holds only listed versions that are not deleted. A change to a server ends its entry at once.
pub struct LatestEntries {
    catalog: Catalog,
    entries: quick_cache::sync::Cache<ServerName, Entry, BySize>,
    bytes: u64,
}

impl LatestEntries {
    pub fn new(catalog: Catalog, bytes: u64) -> Self {
        let expected = (bytes / USUAL_ENTRY_BYTES) as usize;
        Self {
            catalog,
            entries: quick_cache::sync::Cache::with_weighter(expected, bytes, BySize),
            bytes,
        }
    }

    /// The entry's JSON, if that version is the latest and is in memory.
    pub fn get(&self, name: &ServerName, version: &VersionSelector) -> Option<Bytes> {
        let entry = self.entries.get(name)?;
        let is_wanted = match version {
            VersionSelector::Latest => true,
            VersionSelector::Exact(version) => *version == entry.version,
        };
        let freshness = self.catalog.freshness();
        let is_fresh = freshness.is_untouched_since(entry.slot, entry.read_at)
            && freshness.is_in_touch(Instant::now());
        (is_wanted && is_fresh).then_some(entry.json)
    }

    /// `read_at` is from before the version was read.
    pub fn offer(&self, version: &StoredVersion, read_at: Moment) {
        if !version.official.is_latest
            || version.is_deleted()
            || version.stored_bytes() > MAX_ENTRY_BYTES
        {
            return;
        }
        let entry = Entry {
            json: Bytes::copy_from_slice(version.entry_json().as_bytes()),
            version: version.version.clone(),
            slot: NameSlot::of(&version.name),
            read_at,
        };
        self.entries.insert(version.name.clone(), entry);
    }

    /// Reads entries until all are in memory, or it is nearly full. `catalog` is the one for jobs.
    pub async fn fill(&self, catalog: &Catalog) -> Result<(), CatalogError> {
        let filter = ListFilter {
            version: Some(VersionSelector::Latest),
            ..ListFilter::default()
        };
        let mut after = None;

        while self.entries.weight() < self.bytes / 10 * 9 {
            let read_at = catalog.freshness().now();
            let page = catalog
                .list_briefly(&filter, after.as_ref(), ENTRIES_PER_PAGE)
                .await?;
            let Some(last) = page.last() else {
                break;
            };
            after = Some(last.id());

            for version in page.iter().filter_map(|listed| listed.if_whole()) {
                self.offer(version, read_at);
            }
        }
        Ok(())
    }
}
