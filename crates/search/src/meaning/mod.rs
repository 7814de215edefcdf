//! A vector for each server, so that it can be found by what it means.
//!
//! A server is indexed at once, with its `text`. If the `file` has no vector for that text, the
//! `maker` makes one, and the server is indexed again. A snapshot keeps its `vectors` in memory.

mod file;
mod maker;
mod packed;
pub mod text;
mod vectors;

use std::{path::Path, sync::Arc};

use file::VectorFile;
pub use maker::{Maker, Progress};
use mcpdex_embed::{Embedder, Vector};
use mcpdex_model::string_enum;
pub use packed::{Packed, Target};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
pub use vectors::Vectors;

use crate::{SearchError, category::Examples};

/// A page of results runs one text several times, with other filters.
const CACHED_QUERIES: usize = 64;

string_enum!(
    /// How far search goes by meaning as well as by words.
    Meaning {
        /// There is no model.
        Off = "off",
        /// There is no model yet, or some servers lack a vector.
        Loading = "loading",
        Ready = "ready",
    }
);

/// A hash of a model and a text.
pub type VectorKey = u64;

/// A sentence model, with the vectors that it has made.
pub struct Model {
    pub embedder: Embedder,
    pub category_examples: Examples,
    file: Mutex<VectorFile>,
    queries: Cache<String, Arc<Target>>,
}

/// The vector of a server's text.
pub struct StoredVector {
    pub key: VectorKey,
    pub vector: Vector,
}

impl Model {
    fn open(embedder: Embedder, path: &Path) -> Result<Self, SearchError> {
        let file = VectorFile::open(path, embedder.digest(), embedder.dimensions())?;
        Ok(Self {
            category_examples: Examples::embed(|text| embedder.embed(text))?,
            embedder,
            file: Mutex::new(file),
            queries: Cache::new(CACHED_QUERIES),
        })
    }

    /// `None` if the vector has not been made yet.
    pub fn stored_vector(&self, text: &str) -> Option<StoredVector> {
        let key = self.key(text);
        let packed = self.file.lock().get(key)?;
        let vector = packed.unpack()?;
        Some(StoredVector { key, vector })
    }

    pub fn target(&self, query: &str) -> Result<Arc<Target>, SearchError> {
        self.queries.get_or_insert_with(query, || {
            let vector = self.embedder.embed(query)?;
            Ok(Arc::new(Target::new(&Packed::new(&vector))))
        })
    }

    /// Does nothing if the text has a vector.
    fn make_vector(&self, text: &str) -> Result<(), SearchError> {
        let key = self.key(text);
        if self.file.lock().get(key).is_some() {
            return Ok(());
        }

        let vector = self.embedder.embed(text)?;
        Ok(self.file.lock().add(key, &Packed::new(&vector))?)
    }

    fn key(&self, text: &str) -> VectorKey {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.embedder.digest().as_bytes());
        hasher.update(text.as_bytes());

        let mut bytes = [0; size_of::<VectorKey>()];
        hasher.finalize_xof().fill(&mut bytes);
        VectorKey::from_le_bytes(bytes)
    }
}
