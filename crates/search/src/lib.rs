//! Search by words and by meaning, over the latest version of each server.
//!
//! The index follows the change log, and can be deleted at any time.
//!
//! - Writing: `follower` reads the log, `document` turns each changed server into a document, and
//!   `store` keeps the documents on disk. Each commit gives a new `snapshot`. `meaning` adds a
//!   vector to each server.
//! - Reading: `plan` turns the user's text into what to look for, `candidates` finds the servers
//!   that might match, and `relevance` decides which do. `pins` puts exact matches first, and
//!   `ranking` picks the page. `results` runs these steps.

mod analysis;
mod candidates;
pub mod category;
mod condition;
mod copies;
mod document;
mod facet;
mod facet_counts;
mod follower;
mod identity;
mod meaning;
mod numeronym;
mod pasted;
mod pins;
mod plan;
mod quality;
mod query;
mod ranking;
mod relevance;
mod results;
mod schema;
mod similar;
mod snapshot;
mod sources;
mod spelling;
mod store;
mod tool_terms;
mod vendor;
mod word_match;

use std::sync::Arc;

pub use condition::Condition;
pub use facet::Facet;
pub use follower::Follower;
use mcpdex_model::ServerName;
pub use meaning::Meaning;
use parking_lot::RwLock;
pub use query::{FacetValues, Hit, IndexedNames, Query, Results, Sort, TitledName};
pub use similar::Neighbourhood;
use snapshot::Snapshot;
use tokio::sync::Semaphore;
pub use word_match::{FoundWords, WordMatcher};

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("the search index failed: {0}")]
    Index(#[from] tantivy::TantivyError),
    #[error("the search index failed: {0}")]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Model(#[from] mcpdex_embed::EmbedError),
    #[error(transparent)]
    Catalog(#[from] mcpdex_catalog::CatalogError),
}

/// A handle for running queries. It is cheap to clone.
#[derive(Clone)]
pub struct Search {
    current: Arc<RwLock<Arc<Snapshot>>>,
    /// One permit for each core. This bounds the memory of the queries that run at once.
    permits: Arc<Semaphore>,
}

impl Search {
    fn new(snapshot: Snapshot) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            current: Arc::new(RwLock::new(Arc::new(snapshot))),
            permits: Arc::new(Semaphore::new(cores)),
        }
    }

    pub async fn run(&self, query: Query) -> Result<Results, SearchError> {
        self.on_blocking_thread(move |snapshot| snapshot.results(&query))
            .await
    }

    /// Like [`Search::run`], but returns only the names, best first.
    pub async fn names(&self, query: Query) -> Result<Vec<ServerName>, SearchError> {
        self.on_blocking_thread(move |snapshot| snapshot.names(&query))
            .await
    }

    /// The servers that [`Search::run`] finds, with no copy folded.
    pub async fn titled_names(&self, query: Query) -> Result<Vec<TitledName>, SearchError> {
        self.on_blocking_thread(move |snapshot| snapshot.titled_names(&query))
            .await
    }

    /// Pages through every value of a facet. The query's offset and limit count values.
    pub async fn facet_values(
        &self,
        facet: Facet,
        query: Query,
    ) -> Result<FacetValues, SearchError> {
        self.on_blocking_thread(move |snapshot| snapshot.facet_values(facet, &query))
            .await
    }

    /// The names that contain `part`, ignoring case. They are sorted.
    pub async fn names_containing(&self, part: &str) -> Result<IndexedNames, SearchError> {
        let lower_part = part.to_ascii_lowercase();
        self.on_blocking_thread(move |snapshot| Ok(snapshot.names_containing(&lower_part)))
            .await
    }

    /// A server's own hit, and up to `limit` similar servers. `None` if it is not in the index.
    pub async fn neighbourhood(
        &self,
        name: ServerName,
        limit: usize,
    ) -> Result<Option<Neighbourhood>, SearchError> {
        self.on_blocking_thread(move |snapshot| snapshot.neighbourhood(&name, limit))
            .await
    }

    /// It rises whenever a query may get another answer.
    pub fn generation(&self) -> i64 {
        self.current.read().generation
    }

    /// The last change that is in the index.
    pub fn seq(&self) -> i64 {
        self.current.read().seq
    }

    /// A query takes milliseconds. The caller's thread must not wait for that long, because it has
    /// other requests to answer, and one of them may hold the write lock.
    async fn on_blocking_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Snapshot) -> Result<T, SearchError> + Send + 'static,
    ) -> Result<T, SearchError> {
        let permit = self.permits.clone().acquire_owned().await;
        let snapshot = self.snapshot();

        let task = tokio::task::spawn_blocking(move || {
            // The task holds the permit, since it goes on even if the request is cancelled.
            let _permit = permit;
            work(&snapshot)
        });
        task.await.map_err(std::io::Error::from)?
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        self.current.read().clone()
    }

    fn set_snapshot(&self, snapshot: Snapshot) {
        *self.current.write() = Arc::new(snapshot);
    }
}
