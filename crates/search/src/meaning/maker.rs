//! The slow work of meaning, which runs beside the follower so that new words never wait for it.

use std::{
    future::pending,
    io,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use mcpdex_embed::Embedder;
use mcpdex_model::ServerName;
use tokio::{
    sync::oneshot,
    task::{JoinHandle, spawn_blocking},
    time::sleep,
};

use super::{Meaning, Model};
use crate::{SearchError, follower::COMMIT_PAUSE, snapshot::Snapshot};

/// The follower indexes a batch again, and a new server waits for that.
const SERVERS_PER_BATCH: usize = 400;
/// A shutdown waits for the batch.
const BATCH_TIME: Duration = Duration::from_secs(2);
const RETRY_PAUSE: Duration = Duration::from_secs(10);
/// The file is tidied once it has twice as many vectors as there are servers, and this many more.
const SPARE_VECTORS: usize = 1000;

/// The result of one job.
pub enum Progress {
    /// `None` if there will be no model.
    Model(Option<Arc<Model>>),
    /// These servers have a vector now, and are to be indexed again.
    Vectors(Vec<ServerName>),
    TidyingFailed,
    Nothing,
}

/// Runs one job at a time.
#[derive(Default)]
pub struct Maker {
    job: Option<JoinHandle<Progress>>,
    must_tidy: bool,
}

impl Maker {
    /// The first job waits for the model, and opens its vectors at `path`.
    pub fn awaiting(embedder: oneshot::Receiver<Embedder>, path: PathBuf) -> Self {
        let job = tokio::spawn(async {
            let Ok(embedder) = embedder.await else {
                return Progress::Model(None);
            };
            let model = blocking(move || Model::open(embedder, &path)).await;
            if let Err(error) = &model {
                tracing::warn!(%error, "The vectors cannot be opened, so search goes by words only.");
            }
            Progress::Model(model.ok().map(Arc::new))
        });

        Self {
            job: Some(job),
            // The last process may have stopped between an erasure and its tidying.
            must_tidy: true,
        }
    }

    /// Has the unused vectors dropped soon. Those of erased text must not stay.
    pub fn tidy_soon(&mut self) {
        self.must_tidy = true;
    }

    /// Starts the job that the snapshot needs, unless one is running.
    pub fn start_next(&mut self, snapshot: Arc<Snapshot>) {
        let (None, Some(vectors)) = (&self.job, &snapshot.vectors) else {
            return;
        };
        if snapshot.meaning == Meaning::Loading {
            self.job = Some(tokio::spawn(make_batch(snapshot)));
            return;
        }

        let servers = snapshot.searcher.num_docs() as usize;
        if self.must_tidy || vectors.model.file.lock().count() > 2 * servers + SPARE_VECTORS {
            self.must_tidy = false;
            self.job = Some(tokio::spawn(tidy(snapshot)));
        }
    }

    /// Waits for the job, and for ever if there is none. It may be cancelled and called again.
    pub async fn progress(&mut self) -> Progress {
        let Some(job) = &mut self.job else {
            return pending().await;
        };
        let progress = job.await.unwrap_or(Progress::Nothing);
        self.job = None;
        progress
    }
}

async fn make_batch(snapshot: Arc<Snapshot>) -> Progress {
    let started = Instant::now();
    let names = match blocking(move || make_vectors(&snapshot)).await {
        Ok(names) => names,
        Err(error) => {
            pause_after(&error).await;
            return Progress::Nothing;
        }
    };

    // Under a stream of writes, each small batch would otherwise bring a commit at once.
    if names.len() < SERVERS_PER_BATCH {
        sleep(COMMIT_PAUSE.saturating_sub(started.elapsed())).await;
    }
    Progress::Vectors(names)
}

fn make_vectors(snapshot: &Snapshot) -> Result<Vec<ServerName>, SearchError> {
    let started = Instant::now();
    let mut names = Vec::new();
    let Some(vectors) = &snapshot.vectors else {
        return Ok(names);
    };

    for address in vectors.lacking(&snapshot.searcher).take(SERVERS_PER_BATCH) {
        let text = snapshot.stored_text(address, snapshot.fields.vector_text)?;
        vectors.model.make_vector(&text)?;
        names.push(snapshot.row(address).name.clone());

        if started.elapsed() > BATCH_TIME {
            break;
        }
    }
    Ok(names)
}

async fn tidy(snapshot: Arc<Snapshot>) -> Progress {
    let tidying = blocking(move || {
        if let Some(vectors) = &snapshot.vectors {
            let keys = vectors.keys(&snapshot.searcher);
            vectors.model.file.lock().retain(&keys)?;
        }
        Ok(())
    });

    match tidying.await {
        Ok(()) => Progress::Nothing,
        Err(error) => {
            pause_after(&error).await;
            Progress::TidyingFailed
        }
    }
}

async fn pause_after(error: &SearchError) {
    tracing::warn!(%error, "The vectors could not be updated; trying again.");
    sleep(RETRY_PAUSE).await;
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, SearchError> + Send + 'static,
) -> Result<T, SearchError> {
    spawn_blocking(work).await.map_err(io::Error::from)?
}
