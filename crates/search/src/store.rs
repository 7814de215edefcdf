//! The index on disk, and the position in the change log that it has reached.

use std::{
    fs,
    path::{Path, PathBuf},
};

use mcpdex_catalog::Position;
use mcpdex_model::{ServerName, json};
use tantivy::{
    Index, IndexReader, IndexSettings, IndexWriter, ReloadPolicy, TantivyError, Term,
    indexer::IndexWriterOptions, merge_policy::LogMergePolicy,
};

use crate::{
    SearchError,
    document::{DocumentSource, FORMAT},
    meaning::Model,
    schema::{Fields, index_schema},
    snapshot::Snapshot,
};

const WRITER_MEMORY_BYTES: usize = 40 << 20;
/// Two, so that small merges need not wait for a large one.
const MERGE_THREADS: usize = 2;
/// Small, because reading one hit decompresses the whole block that it is in.
const STORED_BLOCK_BYTES: usize = 2048;

/// The folder of an index. No other process uses it while this value lives.
pub struct IndexFolder {
    path: PathBuf,
    _lock: fs::File,
}

impl IndexFolder {
    /// Locks the first free one of `index`, `index-2`, `index-3` and so on. Each process that
    /// serves from a data folder needs an index of its own.
    pub fn claim(data: &Path) -> Result<Self, SearchError> {
        fs::create_dir_all(data)?;

        let mut number = 1;
        loop {
            let name = match number {
                1 => "index".to_owned(),
                _ => format!("index-{number}"),
            };
            let path = data.join(&name);
            let lock = fs::File::create(data.join(format!("{name}.lock")))?;
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path, _lock: lock }),
                Err(fs::TryLockError::WouldBlock) => number += 1,
                Err(fs::TryLockError::Error(error)) => return Err(error.into()),
            }
        }
    }

    /// It lies beside the folder, so it is kept when the index is built again.
    pub fn vectors_path(&self) -> PathBuf {
        self.path.with_extension("vectors")
    }

    pub fn has_index(&self) -> bool {
        self.path.join("meta.json").exists()
    }
}

pub struct Store {
    fields: Fields,
    writer: IndexWriter,
    reader: IndexReader,
    position: Position,
}

impl Store {
    /// Opens the index in the folder. It fails if that index cannot be brought up to `head`.
    pub fn open(folder: &IndexFolder, head: &Position) -> Result<Self, SearchError> {
        let index = Index::open_in_dir(&folder.path)?;

        let payload = index.load_metas()?.payload.unwrap_or_default();
        let Some(position) = position_in(&payload) else {
            return Err(unusable("it is of another format"));
        };
        if position.epoch != head.epoch || position.seq > head.seq {
            return Err(unusable("it is of another database"));
        }
        if !index.validate_checksum()?.is_empty() {
            return Err(unusable("it is damaged"));
        }
        Self::new(&index, position)
    }

    /// Replaces whatever is in the folder with an empty index, at the start of `head`'s log.
    pub fn create(folder: &IndexFolder, head: &Position) -> Result<Self, SearchError> {
        if folder.path.exists() {
            fs::remove_dir_all(&folder.path)?;
        }
        fs::create_dir_all(&folder.path)?;

        let settings = IndexSettings {
            docstore_blocksize: STORED_BLOCK_BYTES,
            ..IndexSettings::default()
        };
        let index = Index::builder()
            .schema(index_schema().schema)
            .settings(settings)
            .create_in_dir(&folder.path)?;

        let start = Position {
            epoch: head.epoch.clone(),
            seq: 0,
        };
        Self::new(&index, start)
    }

    fn new(index: &Index, position: Position) -> Result<Self, SearchError> {
        let reader = index
            .reader_builder()
            .reload_policy(ReloadPolicy::Manual)
            .try_into()?;

        let options = IndexWriterOptions::builder()
            .memory_budget_per_thread(WRITER_MEMORY_BYTES)
            .num_merge_threads(MERGE_THREADS)
            .build();
        let writer = index.writer_with_options(options)?;
        writer.set_merge_policy(Box::new(merge_policy()));
        // A crash during a commit leaves files whose names the next commit would need.
        writer.garbage_collect_files().wait()?;

        Ok(Self {
            fields: index_schema().fields,
            writer,
            reader,
            position,
        })
    }

    /// The position of the last commit.
    pub fn position(&self) -> &Position {
        &self.position
    }

    /// Deletes the documents of `names`, and adds one for each of `sources`.
    pub fn replace(
        &self,
        names: &[ServerName],
        sources: &[DocumentSource],
        model: Option<&Model>,
    ) -> Result<(), SearchError> {
        for name in names {
            let term = Term::from_field_text(self.fields.name, name);
            self.writer.delete_term(term);
        }
        for source in sources {
            let document = source.to_document(&self.fields, model);
            self.writer.add_document(document)?;
        }
        Ok(())
    }

    pub fn commit(&mut self, position: Position) -> Result<(), SearchError> {
        let mut commit = self.writer.prepare_commit()?;
        commit.set_payload(&payload_of(&position));
        commit.commit()?;

        self.position = position;
        Ok(self.reader.reload()?)
    }

    /// The index as of the last commit. Segments that `earlier` has loaded are not loaded again.
    pub fn snapshot(&self, earlier: Option<&Snapshot>) -> Result<Snapshot, SearchError> {
        let searcher = self.reader.searcher();
        Snapshot::new(self.position.seq, self.fields, searcher, earlier)
    }
}

/// Each commit is saved with the JSON array `[format, position]`.
fn payload_of(position: &Position) -> String {
    json::to_string(&(FORMAT, position))
}

/// `None` if the payload is of another format.
fn position_in(payload: &str) -> Option<Position> {
    match serde_json::from_str::<(u32, Position)>(payload) {
        Ok((FORMAT, position)) => Some(position),
        _ => None,
    }
}

fn unusable(reason: &str) -> SearchError {
    TantivyError::InvalidArgument(reason.to_owned()).into()
}

/// Commits are small and frequent. With the default policy, every few of them would rewrite a
/// segment of up to 10,000 servers.
fn merge_policy() -> LogMergePolicy {
    let mut policy = LogMergePolicy::default();
    policy.set_min_layer_size(100);
    policy.set_level_log_size(2.0);
    policy.set_del_docs_ratio_before_merge(0.5);
    policy
}
