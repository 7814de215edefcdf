//! Keeps the index on disk in step with the change log.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use mcpdex_catalog::{Catalog, Position};
use mcpdex_model::ServerName;
use tantivy::{
    Index, IndexReader, IndexSettings, IndexWriter, ReloadPolicy, TantivyError, Term,
    indexer::IndexWriterOptions, merge_policy::LogMergePolicy,
};
use tokio::task::block_in_place;

use crate::{
    Search, SearchError,
    document::{FORMAT, Fields, Material},
    snapshot::Snapshot,
};

const WRITER_MEMORY: usize = 40 << 20;
/// Their tools are held parsed, in many times the room of their text.
const SERVERS_AT_ONCE: usize = 40;
/// Under a stream of writes, changes are gathered for this long between commits.
const COMMIT_PAUSE: Duration = Duration::from_millis(400);

pub struct Follower {
    catalog: Catalog,
    folder: PathBuf,
    _lock: fs::File,
    search: Search,
    store: Store,
}

struct Store {
    fields: Fields,
    writer: IndexWriter,
    reader: IndexReader,
    position: Position,
}

impl Follower {
    /// Opens the index under `data`, or builds it, and returns once it is current.
    pub async fn open(data: PathBuf, catalog: Catalog) -> Result<Self, SearchError> {
        let (folder, _lock) = claim_folder(&data)?;
        let head = catalog.refresh_position().await?;
        let (store, snapshot) = match Store::open(&folder, &head)
            .and_then(|store| Ok((store.snapshot(None)?, store)))
        {
            Ok((snapshot, store)) => (store, snapshot),
            Err(reason) => {
                if head.seq > 0 {
                    let reason = folder
                        .join("meta.json")
                        .exists()
                        .then(|| reason.to_string());
                    tracing::info!(reason, "Building the search index.");
                }
                let store = Store::create(&folder, &head)?;
                let snapshot = store.snapshot(None)?;
                (store, snapshot)
            }
        };
        let mut follower = Self {
            catalog,
            folder,
            _lock,
            search: Search::new(snapshot),
            store,
        };
        match follower.catch_up().await {
            Err(reason) if !matches!(reason, SearchError::Catalog(_)) => {
                tracing::info!(%reason, "Building the search index.");
                follower.store = Store::create(&follower.folder, &head)?;
                follower.catch_up().await?;
            }
            result => result?,
        }
        Ok(follower)
    }

    pub fn search(&self) -> Search {
        self.search.clone()
    }

    /// Runs for as long as it is polled.
    pub async fn follow(mut self) {
        let mut positions = self.catalog.subscribe();
        loop {
            let Err(error) = self.catch_up().await else {
                tokio::time::sleep(COMMIT_PAUSE).await;
                let _ = positions
                    .wait_for(|head| *head != self.store.position)
                    .await;
                continue;
            };
            tracing::warn!(%error, "The search index could not be updated; trying again.");
            tokio::time::sleep(Duration::from_secs(1)).await;
            // Searches go on in the last snapshot meanwhile.
            if !matches!(error, SearchError::Catalog(_))
                && let Ok(store) = Store::create(&self.folder, &self.catalog.position())
            {
                self.store = store;
            }
        }
    }

    async fn catch_up(&mut self) -> Result<(), SearchError> {
        let head = self.catalog.position();
        let seen = &self.store.position;
        if head == *seen {
            return Ok(());
        }
        // A deleted document stays in the index's files, and erased text must not.
        if head.epoch != seen.epoch
            || (seen.seq > 0 && self.catalog.has_erasure_after(seen.seq).await?)
        {
            self.store = Store::create(&self.folder, &head)?;
        }
        let names = match self.store.position.seq {
            0 => self.catalog.names(0, usize::MAX).await?,
            seen => self.catalog.names_changed(seen, head.seq).await?,
        };
        for names in names.chunks(SERVERS_AT_ONCE) {
            let (mut materials, mut facts) = (Vec::new(), self.catalog.facts_of(names).await?);
            for version in self.catalog.latest_of(names).await? {
                let facts = facts.remove(&version.name).unwrap_or_default();
                materials.push(Material {
                    stored_observations: self.catalog.stored_observations(&version).await?,
                    facts,
                    version,
                });
            }
            block_in_place(|| self.store.replace(names, &materials))?;
        }
        let snapshot = block_in_place(|| {
            self.store.commit(head)?;
            self.store.snapshot(Some(&self.search.snapshot()))
        })?;
        *self.search.current.write() = Arc::new(snapshot);
        Ok(())
    }
}

/// Each process that serves from one data folder has an index of its own.
fn claim_folder(data: &Path) -> Result<(PathBuf, fs::File), SearchError> {
    fs::create_dir_all(data)?;
    let mut number = 1;
    loop {
        let name = if number == 1 {
            "index".to_owned()
        } else {
            format!("index-{number}")
        };
        let lock = fs::File::create(data.join(format!("{name}.lock")))?;
        match lock.try_lock() {
            Ok(()) => return Ok((data.join(name), lock)),
            Err(fs::TryLockError::WouldBlock) => number += 1,
            Err(fs::TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}

/// Commits are small and frequent. By default, every few of them would rewrite a segment of up to 10,000 servers.
fn merge_policy() -> LogMergePolicy {
    let mut policy = LogMergePolicy::default();
    policy.set_min_layer_size(100);
    policy.set_level_log_size(2.0);
    policy.set_del_docs_ratio_before_merge(0.5);
    policy
}

impl Store {
    fn open(folder: &Path, head: &Position) -> Result<Self, SearchError> {
        let index = Index::open_in_dir(folder)?;
        let saved = index
            .load_metas()?
            .payload
            .and_then(|payload| serde_json::from_str::<(u32, Position)>(&payload).ok());
        let unusable = |why: &str| Err(TantivyError::InvalidArgument(why.to_owned()).into());
        match saved {
            Some((FORMAT, position)) if position.epoch != head.epoch || position.seq > head.seq => {
                unusable("it is of another database")
            }
            Some((FORMAT, _)) if !index.validate_checksum()?.is_empty() => {
                unusable("it is damaged")
            }
            Some((FORMAT, position)) => Self::new(&index, position),
            _ => unusable("it is of another format"),
        }
    }

    fn create(folder: &Path, head: &Position) -> Result<Self, SearchError> {
        if folder.exists() {
            fs::remove_dir_all(folder)?;
        }
        fs::create_dir_all(folder)?;
        // Each hit is read from a block of its own, which is decompressed whole.
        let settings = IndexSettings {
            docstore_blocksize: 2048,
            ..IndexSettings::default()
        };
        let index = Index::builder()
            .schema(Fields::with_schema().1)
            .settings(settings)
            .create_in_dir(folder)?;
        Self::new(
            &index,
            Position {
                epoch: head.epoch.clone(),
                seq: 0,
            },
        )
    }

    fn new(index: &Index, position: Position) -> Result<Self, SearchError> {
        let reader = index
            .reader_builder()
            .reload_policy(ReloadPolicy::Manual)
            .try_into()?;
        // Two, so that small merges need not wait for a large one.
        let options = IndexWriterOptions::builder()
            .memory_budget_per_thread(WRITER_MEMORY)
            .num_merge_threads(2);
        let writer = index.writer_with_options(options.build())?;
        writer.set_merge_policy(Box::new(merge_policy()));
        // A crash in mid-commit leaves files whose names the next commit would need.
        writer.garbage_collect_files().wait()?;
        Ok(Self {
            fields: Fields::with_schema().0,
            writer,
            reader,
            position,
        })
    }

    fn replace(&self, names: &[ServerName], materials: &[Material]) -> Result<(), SearchError> {
        for name in names {
            self.writer
                .delete_term(Term::from_field_text(self.fields.name, name));
        }
        for material in materials {
            self.writer.add_document(self.fields.document(material))?;
        }
        Ok(())
    }

    fn commit(&mut self, position: Position) -> Result<(), SearchError> {
        let mut commit = self.writer.prepare_commit()?;
        commit.set_payload(&mcpdex_model::json::to_string(&(FORMAT, &position)));
        commit.commit()?;
        self.position = position;
        Ok(self.reader.reload()?)
    }

    fn snapshot(&self, earlier: Option<&Snapshot>) -> Result<Snapshot, SearchError> {
        Snapshot::new(
            self.position.seq,
            self.fields,
            self.reader.searcher(),
            earlier,
        )
    }
}
