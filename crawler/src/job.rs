//! Runs one leased job, and tells the queue how it ended.

use std::{slice, sync::Arc, time::Duration};

use mcpdex_catalog::{CatalogError, Job, JobKind, Result, Timer};
use mcpdex_model::time::DAY;
use tokio::time::Instant;

use crate::Worker;

/// If this many workers took a crawl and never finished it, the crawl may be what killed them.
const MAX_CRAWL_ATTEMPTS: u32 = 20;
const RETRY_AFTER_OUTAGE: Duration = Duration::from_secs(30);
const RETRY_AFTER_FAULT: Duration = Duration::from_secs(15 * 60);
/// A crawl that is put off for less than this is only waiting for other probes to end.
const BRIEF_DELAY: Duration = Duration::from_secs(15);

/// How a job ended, and so what is left to store.
#[derive(Debug, Clone, Copy)]
pub enum JobEnd {
    /// The job stored its result and left the queue in one transaction.
    Stored,
    /// The job leaves the queue, and sets no timer.
    Done,
    /// The job leaves the queue, and is queued again when the timer runs out.
    Repeat(Timer),
    /// The job could not be done now. It stays in the queue, and is due again after this time.
    Retry(Duration),
    /// Like `Retry`, for a job that has not failed but chooses to wait a moment.
    Postponed(Duration),
}

impl JobEnd {
    pub fn repeat_after(wait: Duration) -> Self {
        Self::Repeat(Timer::after(wait))
    }
}

/// Lengthens a wait by up to a tenth, so that jobs that began together drift apart.
pub fn jitter(wait: Duration) -> Duration {
    wait.mul_f64(1.0 + fastrand::f64() / 10.0)
}

/// A failed statement will fail again, and each try of a crawl contacts somebody's server.
fn wait_after(error: &CatalogError) -> Duration {
    match error {
        CatalogError::Statement(_) => RETRY_AFTER_FAULT,
        _ => RETRY_AFTER_OUTAGE,
    }
}

impl Worker {
    /// If the job was put off briefly, returns when it is due again.
    /// `worker --once` stays until then.
    pub(crate) async fn run_job(self: Arc<Self>, job: Job) -> Option<Instant> {
        let end = match self.dispatch(&job).await {
            Ok(end) => end,
            Err(error) => {
                tracing::warn!(%error, kind = %job.kind, "A job failed, and will be tried again.");
                JobEnd::Retry(wait_after(&error))
            }
        };

        if let Err(error) = self.store_end(&job, end).await {
            tracing::warn!(
                %error,
                kind = %job.kind,
                "A job could not be ended; its lease will run out."
            );
        }

        match end {
            JobEnd::Retry(wait) if job.kind == JobKind::Crawl && wait < BRIEF_DELAY => {
                Some(Instant::now() + wait)
            }
            JobEnd::Postponed(wait) => Some(Instant::now() + wait),
            _ => None,
        }
    }

    async fn dispatch(&self, job: &Job) -> Result<JobEnd> {
        if job.kind == JobKind::Crawl && job.attempts >= MAX_CRAWL_ATTEMPTS {
            return Ok(JobEnd::repeat_after(DAY));
        }

        // Boxed, so that a task needs memory only for its own kind of job.
        match job.kind {
            JobKind::Crawl => Box::pin(self.crawl(job)).await,
            JobKind::Proof => Box::pin(self.check_proof(job)).await,
            JobKind::Facts => Box::pin(self.gather_facts(job)).await,
            JobKind::Mirror => Box::pin(self.pull_mirror(job)).await,
            JobKind::Webhook => Box::pin(self.deliver_webhook(job)).await,
            JobKind::Sandbox => Box::pin(self.run_package(job)).await,
            JobKind::Advisories => Box::pin(self.update_advisories(job)).await,
        }
    }

    async fn store_end(&self, job: &Job, end: JobEnd) -> Result<()> {
        match end {
            JobEnd::Stored => Ok(()),
            JobEnd::Done => self.catalog.finish(job, None).await,
            JobEnd::Repeat(timer) => self.catalog.finish(job, Some(timer)).await,
            JobEnd::Retry(wait) | JobEnd::Postponed(wait) => {
                self.catalog.release(slice::from_ref(job), wait).await
            }
        }
    }
}
