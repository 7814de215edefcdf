//! Entries that are ready to send. Editors look every server up at every start.

mod packed;

use std::time::Instant;

use mcpdex_catalog::{Catalog, CatalogError, ListFilter, Moment, NameSlot, StoredVersion};
use mcpdex_model::{ServerName, Version, VersionId, VersionSelector};

pub use self::packed::PackedEntry;

/// A guess at the memory that an entry takes beside its text.
const OVERHEAD_BYTES: usize = 140;
const USUAL_ENTRY_BYTES: u64 = 600;
/// A longer one would push out many others.
const MAX_ENTRY_BYTES: usize = 32 << 10;
const ENTRIES_PER_PAGE: usize = 200;

/// A digest of a name and a version, which takes far less room than they do.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key([u8; 16]);

impl Key {
    fn of_latest(name: &ServerName) -> Self {
        Self::of(name)
    }

    /// No name has a space.
    fn of_version(name: &ServerName, version: &Version) -> Self {
        Self::of(&[name.as_str(), version.as_str()].join(" "))
    }

    fn of(text: &str) -> Self {
        let mut key = [0; 16];
        key.copy_from_slice(&blake3::hash(text.as_bytes()).as_bytes()[..16]);
        Self(key)
    }
}

#[derive(Clone)]
struct Kept {
    entry: PackedEntry,
    /// Tells which version is kept under a name's key for its latest.
    version_key: Key,
    slot: NameSlot,
    read_at: Moment,
}

#[derive(Clone)]
struct BySize;

impl quick_cache::Weighter<Key, Kept> for BySize {
    fn weight(&self, _: &Key, kept: &Kept) -> u64 {
        (OVERHEAD_BYTES + kept.entry.packed_bytes()) as u64
    }
}

/// It holds only listed versions that are not deleted. A change to a server ends its entries at once.
pub struct EntryCache {
    catalog: Catalog,
    kept: quick_cache::sync::Cache<Key, Kept, BySize>,
    bytes: u64,
}

impl EntryCache {
    pub fn new(catalog: Catalog, bytes: u64) -> Self {
        let expected = (bytes / USUAL_ENTRY_BYTES) as usize;
        Self {
            catalog,
            kept: quick_cache::sync::Cache::with_weighter(expected, bytes, BySize),
            bytes,
        }
    }

    pub fn get(&self, name: &ServerName, version: &VersionSelector) -> Option<PackedEntry> {
        let kept = match version {
            VersionSelector::Latest => self.fresh(Key::of_latest(name)),
            VersionSelector::Exact(version) => self.fresh_version(name, version),
        };
        Some(kept?.entry)
    }

    /// For a version that was listed after `listed_after`. `None` if its server has changed since.
    pub fn get_listed(&self, id: &VersionId, listed_after: Moment) -> Option<PackedEntry> {
        let kept = self.fresh_version(&id.name, &id.version)?;
        let freshness = self.catalog.freshness();
        freshness
            .is_untouched_since(kept.slot, listed_after)
            .then_some(kept.entry)
    }

    fn fresh_version(&self, name: &ServerName, version: &Version) -> Option<Kept> {
        let key = Key::of_version(name, version);
        let kept = self
            .fresh(key)
            .or_else(|| self.fresh(Key::of_latest(name)))?;
        (kept.version_key == key).then_some(kept)
    }

    fn fresh(&self, key: Key) -> Option<Kept> {
        let kept = self.kept.get(&key)?;
        let freshness = self.catalog.freshness();
        let is_fresh = freshness.is_untouched_since(kept.slot, kept.read_at)
            && freshness.is_in_touch(Instant::now());
        is_fresh.then_some(kept)
    }

    /// `read_at` is from before the version was read.
    pub fn offer(&self, version: &StoredVersion, read_at: Moment) {
        if version.is_deleted() || version.stored_bytes() > MAX_ENTRY_BYTES {
            return;
        }

        let version_key = Key::of_version(&version.name, &version.version);
        let key = if version.official.is_latest {
            Key::of_latest(&version.name)
        } else {
            version_key
        };
        if self.fresh(key).is_some() {
            return;
        }

        let kept = Kept {
            entry: PackedEntry::of(&version.entry_json()),
            version_key,
            slot: NameSlot::of(&version.name),
            read_at,
        };
        self.kept.insert(key, kept);
    }

    /// Whether the catalogue is larger than the cache, or nearly as large.
    pub fn is_full(&self) -> bool {
        self.kept.weight() >= self.bytes / 100 * 95
    }

    /// Reads the latest entries, and then the others, while there is room. `catalog` is the one for jobs.
    pub async fn fill(&self, catalog: &Catalog) -> Result<(), CatalogError> {
        self.fill_with(Some(VersionSelector::Latest), catalog)
            .await?;
        self.fill_with(None, catalog).await
    }

    async fn fill_with(
        &self,
        version: Option<VersionSelector>,
        catalog: &Catalog,
    ) -> Result<(), CatalogError> {
        let filter = ListFilter {
            version,
            ..ListFilter::default()
        };
        let mut after = None;

        while !self.is_full() {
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
