//! Storing the results of crawls, several in one transaction.
//!
//! A commit costs more than a result does. So whoever gets the turn stores all that have arrived.

use std::collections::{HashSet, VecDeque};

use mcpdex_model::{Observation, Subject};
use tokio::sync::{Mutex, oneshot};

use crate::{
    Catalog, Job, Recorded, Result, Timer,
    availability::Check,
    recording::{Confirmation, NewObservation, Pending, Recording, Spare},
    tx::Committed,
};

/// These bound how long a publish waits behind one transaction.
const MAX_RESULTS: usize = 16;
const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct CrawlResults {
    waiting: Mutex<VecDeque<Waiting>>,
    turn: Mutex<()>,
}

struct CrawlResult {
    pending: Pending,
    check: Option<Check>,
    job: Job,
    timer: Timer,
}

struct Waiting {
    result: CrawlResult,
    /// It is dropped if the result could not be stored with the others.
    stored: oneshot::Sender<()>,
}

impl CrawlResults {
    async fn take_batch(&self) -> Vec<Waiting> {
        let mut waiting = self.waiting.lock().await;
        let mut subjects = HashSet::new();
        let mut batch = Vec::new();
        let mut bytes = 0;

        // Two results for one URL are possible after a lease has run out.
        while batch.len() < MAX_RESULTS
            && bytes < MAX_BYTES
            && let Some(next) =
                waiting.pop_front_if(|next| subjects.insert(next.result.pending.id.clone()))
        {
            bytes += next.result.pending.bytes();
            batch.push(next);
        }
        batch
    }
}

impl Catalog {
    /// Stores a crawl, ends its job and sets the timer that `plan` gives, all at once.
    pub async fn finish_crawl(
        &self,
        job: &Job,
        url: &str,
        observation: Observation,
        plan: impl Fn(Recorded) -> Timer,
    ) -> Result<()> {
        let subject = Subject::Url(url.to_owned());
        let check = Check::new(subject.key(), observation.outcome, observation.latency_ms);
        let new = NewObservation {
            subject,
            owner: None,
            observation,
        };

        let spare = Spare::of(&new);
        let pending = if spare.bytes() > MAX_BYTES {
            // It waits as text, which takes a fraction of the memory.
            drop(new);
            let _turn = self.comparison_turns.storing.lock().await;
            self.compare_with_stored(spare.restore()?, Confirmation::Required)
                .await?
        } else {
            self.compare_with_stored(new, Confirmation::Required)
                .await?
        };
        let (stored, was_stored) = oneshot::channel();
        let result = CrawlResult {
            timer: plan(pending.prepared.recorded),
            pending,
            check: check.clone(),
            job: job.clone(),
        };
        let waiting = Waiting { result, stored };
        self.crawl_results.waiting.lock().await.push_back(waiting);
        if self.store_in_turn(was_stored).await {
            return Ok(());
        }

        // Alone, it cannot fail for another's fault, and it gets the true error.
        let Recording { mut tx, recorded } = self
            .begin_recording(spare.restore()?, Confirmation::Required)
            .await?;
        tx.count_checks(check.into_iter().collect()).await?;
        tx.finish(job, Some(plan(recorded))).await?;
        tx.commit().await
    }

    /// Stores batches until the caller's result has been in one. Returns whether it was stored.
    async fn store_in_turn(&self, mut was_stored: oneshot::Receiver<()>) -> bool {
        loop {
            let _turn = tokio::select! {
                biased;
                outcome = &mut was_stored => return outcome.is_ok(),
                turn = self.crawl_results.turn.lock() => turn,
            };
            let batch = self.crawl_results.take_batch().await;
            if let Err(error) = self.store_batch(batch).await {
                tracing::debug!(%error, "Crawls could not be stored together.");
            }
        }
    }

    async fn store_batch(&self, batch: Vec<Waiting>) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }

        let (results, senders): (Vec<_>, Vec<_>) = batch
            .into_iter()
            .map(|waiting| (waiting.result, waiting.stored))
            .unzip();
        let storing = self.promptly(|catalog| async move { catalog.store_results(results).await });
        let Some(committed) = storing.await? else {
            return Ok(());
        };
        committed.follow_up().await;

        for sender in senders {
            // Its job may have been cancelled.
            let _ = sender.send(());
        }
        Ok(())
    }

    /// `None` if another write has come since one of them was compared.
    async fn store_results(&self, results: Vec<CrawlResult>) -> Result<Option<Committed>> {
        let mut tx = self.begin().await?;
        let all: Vec<&Pending> = results.iter().map(|result| &result.pending).collect();
        if !tx.are_still_current(&all).await? {
            return Ok(None);
        }

        let mut observations = Vec::new();
        let mut checks = Vec::new();
        let mut jobs = Vec::new();
        for result in results {
            observations.push(result.pending);
            checks.extend(result.check);
            jobs.push((result.job, result.timer));
        }
        tx.store_pending(observations).await?;
        tx.count_checks(checks).await?;
        tx.finish_all(&jobs).await?;
        tx.commit_only().await.map(Some)
    }
}
