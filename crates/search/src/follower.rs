//! Keeps the index in step with the change log.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc, time::Duration};

use mcpdex_catalog::{Catalog, Position};
use mcpdex_embed::Embedder;
use mcpdex_model::ServerName;
use tokio::{sync::oneshot, task::block_in_place, time::sleep};

use crate::{
    Search, SearchError,
    meaning::{Maker, Meaning, Model, Progress},
    snapshot::Snapshot,
    sources::{ListCache, load_sources},
    store::{IndexFolder, Store},
};

/// Few, because the terms of their tools take many times the memory of their text.
const SERVERS_PER_BATCH: usize = 40;
/// Under a stream of writes, changes are gathered for this long between commits.
pub const COMMIT_PAUSE: Duration = Duration::from_millis(400);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub struct Follower {
    catalog: Catalog,
    folder: IndexFolder,
    search: Search,
    store: Store,
    model: ModelState,
    maker: Maker,
    /// The servers that got a vector after they were indexed.
    vectored_names: BTreeSet<ServerName>,
    /// Whether the snapshot lacks something that is not in the change log.
    is_snapshot_stale: bool,
}

enum ModelState {
    Absent,
    Awaited,
    Loaded(Arc<Model>),
}

impl Follower {
    /// Opens the index under `data`, or builds it, and returns once it is up to date.
    ///
    /// Search goes by words until the `embedder` arrives, and for good if its sender is dropped.
    pub async fn open(
        data: PathBuf,
        catalog: Catalog,
        embedder: Option<oneshot::Receiver<Embedder>>,
    ) -> Result<Self, SearchError> {
        let folder = IndexFolder::claim(&data)?;
        let head = catalog.refresh_position().await?;
        let LoadedIndex {
            store,
            mut snapshot,
        } = open_or_create(&folder, &head)?;

        let mut model = ModelState::Absent;
        let mut maker = Maker::default();
        if let Some(embedder) = embedder {
            model = ModelState::Awaited;
            maker = Maker::awaiting(embedder, folder.vectors_path());
            snapshot.meaning = Meaning::Loading;
        }
        let mut follower = Self {
            catalog,
            folder,
            search: Search::new(snapshot),
            store,
            model,
            maker,
            vectored_names: BTreeSet::new(),
            is_snapshot_stale: false,
        };

        match follower.catch_up().await {
            Err(reason) if needs_rebuild(&reason) => {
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

    /// Indexes each new change. It runs until it is dropped.
    pub async fn follow(mut self) {
        let mut heads = self.catalog.subscribe();
        loop {
            if let Err(error) = self.catch_up().await {
                self.recover_from(&error).await;
                continue;
            }

            self.maker.start_next(self.search.snapshot());

            let indexed = self.store.position().clone();
            let next_change = async {
                sleep(COMMIT_PAUSE).await;
                // The wait cannot fail, since `self.catalog` keeps the sender alive.
                let _ = heads.wait_for(|head| *head != indexed).await;
            };
            tokio::select! {
                () = next_change => {}
                progress = self.maker.progress() => self.take_in(progress),
            }
        }
    }

    fn take_in(&mut self, progress: Progress) {
        match progress {
            Progress::Model(Some(model)) => self.model = ModelState::Loaded(model),
            Progress::Model(None) => self.model = ModelState::Absent,
            Progress::Vectors(names) => self.vectored_names.extend(names),
            Progress::TidyingFailed => return self.maker.tidy_soon(),
            Progress::Nothing => return,
        }
        self.is_snapshot_stale = true;
    }

    /// Until the next commit, searches go on in the last snapshot.
    async fn recover_from(&mut self, error: &SearchError) {
        tracing::warn!(%error, "The search index could not be updated; trying again.");
        sleep(RETRY_PAUSE).await;

        if needs_rebuild(error)
            && let Ok(empty) = Store::create(&self.folder, &self.catalog.position())
        {
            self.store = empty;
        }
    }

    async fn catch_up(&mut self) -> Result<(), SearchError> {
        let head = self.catalog.position();
        if head == *self.store.position() && !self.is_snapshot_stale {
            return Ok(());
        }
        if self.must_start_over(&head).await? {
            self.drop_unused_vectors()?;
            self.store = Store::create(&self.folder, &head)?;
        }

        let mut changed_names = match self.store.position().seq {
            0 => self.catalog.names(0, usize::MAX).await?,
            indexed => self.catalog.names_changed(indexed, head.seq).await?,
        };
        if !self.vectored_names.is_empty() {
            changed_names.retain(|name| !self.vectored_names.contains(name));
            changed_names.extend(self.vectored_names.iter().cloned());
        }

        let model = match &self.model {
            ModelState::Loaded(model) => Some(&**model),
            ModelState::Absent | ModelState::Awaited => None,
        };
        let mut lists = ListCache::default();
        let mut batches = changed_names.chunks(SERVERS_PER_BATCH).peekable();
        let mut sources = match batches.peek() {
            Some(names) => load_sources(&self.catalog, names, &mut lists).await?,
            None => Vec::new(),
        };
        while let Some(names) = batches.next() {
            // The next batch is loaded while this one is indexed.
            let catalog = self.catalog.clone();
            let next = batches
                .peek()
                .map(|names| names.to_vec())
                .unwrap_or_default();
            let loading = tokio::spawn(async move {
                let sources = load_sources(&catalog, &next, &mut lists).await;
                (sources, lists)
            });
            block_in_place(|| self.store.replace(names, &sources, model))?;

            let loaded = loading.await.map_err(std::io::Error::from)?;
            sources = loaded.0?;
            lists = loaded.1;
        }

        let snapshot = block_in_place(|| {
            self.store.commit(head)?;
            self.next_snapshot()
        })?;
        self.search.set_snapshot(snapshot);
        self.vectored_names.clear();
        self.is_snapshot_stale = false;
        Ok(())
    }

    /// Only the model can tell which are in use, so without one they all go.
    fn drop_unused_vectors(&mut self) -> Result<(), SearchError> {
        self.maker.tidy_soon();

        let path = self.folder.vectors_path();
        if matches!(self.model, ModelState::Absent) && path.exists() {
            std::fs::remove_file(path)?;
        }
        Ok(())
    }

    fn next_snapshot(&self) -> Result<Snapshot, SearchError> {
        let earlier = self.search.snapshot();
        let mut snapshot = self.store.snapshot(Some(&earlier))?;

        match &self.model {
            ModelState::Absent => {}
            ModelState::Awaited => snapshot.meaning = Meaning::Loading,
            ModelState::Loaded(model) => snapshot.load_vectors(model.clone(), &earlier)?,
        }
        Ok(snapshot)
    }

    async fn must_start_over(&self, head: &Position) -> Result<bool, SearchError> {
        let indexed = self.store.position();
        if indexed.epoch != head.epoch {
            return Ok(true);
        }
        // A deleted document stays in the index's files, and erased text must not.
        Ok(indexed.seq > 0 && self.catalog.has_erasure_after(indexed.seq).await?)
    }
}

/// A new index would not help when it is the database that failed.
fn needs_rebuild(error: &SearchError) -> bool {
    !matches!(error, SearchError::Catalog(_))
}

struct LoadedIndex {
    store: Store,
    snapshot: Snapshot,
}

fn load(store: Store) -> Result<LoadedIndex, SearchError> {
    let snapshot = store.snapshot(None)?;
    Ok(LoadedIndex { store, snapshot })
}

fn open_or_create(folder: &IndexFolder, head: &Position) -> Result<LoadedIndex, SearchError> {
    let error = match Store::open(folder, head).and_then(load) {
        Ok(loaded) => return Ok(loaded),
        Err(error) => error,
    };

    let is_catalog_empty = head.seq == 0;
    if !is_catalog_empty {
        let reason = folder.has_index().then(|| error.to_string());
        tracing::info!(reason, "Building the search index.");
    }
    load(Store::create(folder, head)?)
}
