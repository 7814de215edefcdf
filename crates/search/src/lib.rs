//! Full-text search over the latest version of each server. The index follows the change log, and
//! can be deleted at any time.

mod analysis;
pub mod category;
mod document;
mod facet;
mod follower;
mod plan;
mod ranking;
mod snapshot;

use std::{collections::BTreeMap, sync::Arc};

pub use facet::Facet;
pub use follower::Follower;
use mcpdex_model::{ServerName, Version, string_enum};
use parking_lot::RwLock;
use serde::Serialize;
use snapshot::Snapshot;
use tokio::sync::Semaphore;

string_enum!(Sort { Relevance = "relevance", Newest = "newest", Changed = "changed", Name = "name" });

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("the search index failed: {0}")]
    Index(#[from] tantivy::TantivyError),
    #[error("the search index failed: {0}")]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Catalog(#[from] mcpdex_catalog::CatalogError),
}

#[derive(Debug, Clone, Serialize, serde::Deserialize)]
pub struct Query {
    /// Any text. Empty matches every server.
    pub text: String,
    /// Values of one facet are alternatives; different facets must all hold.
    pub filters: Vec<(Facet, String)>,
    pub sort: Sort,
    pub offset: usize,
    pub limit: usize,
    /// Only these names can match.
    #[serde(skip)]
    pub within: Option<Vec<ServerName>>,
}

impl Query {
    pub fn new(text: &str, limit: usize) -> Self {
        Self {
            text: text.to_owned(),
            filters: Vec::new(),
            sort: Sort::Relevance,
            offset: 0,
            limit,
            within: None,
        }
    }
}

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    #[schema(value_type = String)]
    pub name: ServerName,
    #[schema(value_type = String)]
    pub version: Version,
    /// The entry's title, or else the part of its name after the slash.
    pub title: String,
    pub description: String,
    /// The best match first.
    pub matched_tools: Vec<String>,
    pub categories: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Results {
    pub hits: Vec<Hit>,
    pub total: usize,
    /// The commonest values of each facet among all matches, with their counts.
    pub facets: BTreeMap<Facet, Vec<(String, usize)>>,
}

/// Names that the index holds. Some may repeat, or be deleted.
#[derive(Debug, Clone)]
pub struct IndexedNames {
    pub names: Vec<ServerName>,
    /// The last change that they reflect.
    pub seq: i64,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Search {
    current: Arc<RwLock<Arc<Snapshot>>>,
    /// One for each core, which bounds the memory of the queries that run at once.
    turns: Arc<Semaphore>,
}

impl Search {
    fn new(snapshot: Snapshot) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            current: Arc::new(RwLock::new(Arc::new(snapshot))),
            turns: Arc::new(Semaphore::new(cores)),
        }
    }

    pub async fn run(&self, query: Query) -> Result<Results, SearchError> {
        self.aside(move |snapshot| snapshot.results(&query)).await
    }

    /// The names alone, best first.
    pub async fn names(&self, query: Query) -> Result<Vec<ServerName>, SearchError> {
        self.aside(move |snapshot| snapshot.names(&query)).await
    }

    /// A query takes milliseconds, in which the caller's thread has other requests to answer, and may hold the write lock.
    async fn aside<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Snapshot) -> Result<T, SearchError> + Send + 'static,
    ) -> Result<T, SearchError> {
        let (turn, snapshot) = (self.turns.clone().acquire_owned().await, self.snapshot());
        let work = move || {
            let _turn = turn;
            work(&snapshot)
        };
        tokio::task::spawn_blocking(work)
            .await
            .map_err(std::io::Error::from)?
    }

    /// The names that hold `part` in any case, in order.
    pub async fn names_containing(&self, part: &str) -> Result<IndexedNames, SearchError> {
        let part = part.to_ascii_lowercase();
        let scan = move |snapshot: &Snapshot| {
            let mut names: Vec<_> = snapshot
                .segments
                .iter()
                .flat_map(|segment| segment.names_containing(&part))
                .collect();
            names.sort();
            Ok(IndexedNames {
                names: names.into_iter().cloned().collect(),
                seq: snapshot.seq,
            })
        };
        self.aside(scan).await
    }

    /// The last change that the index has seen.
    pub fn seq(&self) -> i64 {
        self.current.read().seq
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        self.current.read().clone()
    }
}
