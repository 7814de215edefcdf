//! The job queue. A job is a row, which a worker leases while it runs. If the worker dies, the
//! lease runs out and another takes the job, so every job must be safe to run twice.
//!
//! [`crate::schedule`] adds jobs, and [`claim`] leases them.

mod claim;
mod timers;

use std::time::Duration;

use mcpdex_model::{Timestamp, string_enum};
pub use timers::Timer;

use crate::{
    Catalog, Result,
    error::parse_text,
    tx::{QueueTx, Tx},
};

string_enum!(JobKind {
    /// The target is the key of a URL.
    Crawl = "crawl",
    /// The target is a namespace that a domain proved.
    Proof = "proof",
    /// The target is a server's name.
    Facts = "facts",
    /// The target is a source.
    Mirror = "mirror",
    /// The target is a webhook's id.
    Webhook = "webhook",
    /// The target is a server's name and the key of one of its packages.
    Sandbox = "sandbox",
    /// The target is the folder of one of OSV's dumps.
    Advisories = "advisories",
});

/// A job that this process has leased.
#[derive(Debug, Clone)]
pub struct Job {
    pub kind: JobKind,
    pub target: String,
    /// The limit on jobs that run at once is counted for each host.
    pub host: String,
    /// Somebody is waiting for it, as opposed to its being routine.
    pub is_requested: bool,
    /// How many workers took it and never came back.
    pub attempts: u32,
    lease: String,
}

impl Job {
    /// The target as the type that its [`JobKind`] names, such as a `ServerName`.
    pub fn parse_target<T: std::str::FromStr<Err = String>>(&self) -> Result<T> {
        parse_text(&self.target)
    }
}

/// The jobs of one kind that are due.
#[derive(Debug, sqlx::FromRow)]
pub struct Queue {
    pub kind: String,
    /// How many they are.
    pub due: i64,
    /// When the one that has waited longest began to wait, as a [`Timestamp`]'s number.
    pub oldest: i64,
}

impl Catalog {
    pub async fn queues(&self) -> Result<Vec<Queue>> {
        // The `due_at` of a requested job is in the far past, which puts it first in the queue.
        let query = sql!(
            "SELECT kind, COUNT(*) AS due, MIN(COALESCE(waiting_since, due_at)) AS oldest
             FROM jobs
             WHERE due_at <= ?
             GROUP BY kind",
            Timestamp::now(),
        );
        query.all(self).await
    }

    /// Extends the leases of jobs that are still running.
    pub async fn renew(&self, jobs: &[Job], lease_time: Duration) -> Result<()> {
        let jobs = jobs.to_vec();
        self.promptly(|catalog| async move { catalog.extend_leases(&jobs, lease_time).await })
            .await
    }

    async fn extend_leases(&self, jobs: &[Job], lease_time: Duration) -> Result<()> {
        let mut tx = QueueTx::begin(self).await?;

        // `leased_until > 0` lets an index find the few jobs that are leased.
        let leased = sql!("SELECT kind, target FROM jobs WHERE leased_until > 0")
            .bind_list(" AND lease IN ", jobs.iter().map(|job| &job.lease))
            .push(tx.skipping_locked());
        let update = sql!(
            "UPDATE jobs SET leased_until = ?",
            Timestamp::now() + lease_time
        )
        .push(" WHERE (kind, target) IN (")
        .append(leased);
        update.push(")").run(&mut tx).await?;
        tx.commit().await
    }

    /// Ends a job, and sets when it is next wanted.
    pub async fn finish(&self, job: &Job, timer: Option<Timer>) -> Result<()> {
        let job = job.clone();
        self.commit_promptly(move |tx| Box::pin(async move { tx.finish(&job, timer).await }))
            .await
    }

    /// Hands jobs back, to be run after `wait`.
    pub async fn release(&self, jobs: &[Job], wait: Duration) -> Result<()> {
        let jobs = jobs.to_vec();
        self.commit_promptly(move |tx| Box::pin(async move { tx.release_all(&jobs, wait).await }))
            .await
    }
}

impl Tx {
    /// Ends a job. One that was asked for again while it ran goes back into the queue.
    pub async fn finish(&mut self, job: &Job, timer: Option<Timer>) -> Result<()> {
        if let Some(timer) = timer {
            self.set_timer(job.kind, &job.target, timer).await?;
        }

        let delete = sql!(
            "DELETE FROM jobs WHERE kind = ? AND target = ? AND lease = ? AND NOT again",
            job.kind.as_str(),
            &job.target,
            &job.lease,
        );
        if delete.run(&mut *self).await? > 0 {
            return Ok(());
        }

        let due_at = timer.unwrap_or_default().earliest_rerun(self.now);
        self.release(job, due_at).await
    }

    /// Like [`Tx::finish`], in a few statements for all of them. There must be one.
    pub async fn finish_all(&mut self, jobs: &[(Job, Timer)]) -> Result<()> {
        let timers = jobs
            .iter()
            .map(|(job, timer)| (job.kind, job.target.as_str(), *timer));
        self.set_timers(&timers.collect::<Vec<_>>()).await?;

        let rows = jobs
            .iter()
            .map(|(job, _)| row![job.kind.as_str(), &job.target, &job.lease]);
        let delete = sql!("WITH ended (kind, target, lease) AS (")
            .values(rows)
            .push(
            ") DELETE FROM jobs WHERE (kind, target, lease) IN (SELECT * FROM ended) AND NOT again
             RETURNING lease",
        );
        let deleted: Vec<String> = delete.column(&mut *self).await?;

        for (job, timer) in jobs {
            if !deleted.contains(&job.lease) {
                self.release(job, timer.earliest_rerun(self.now)).await?;
            }
        }
        Ok(())
    }

    async fn release_all(&mut self, jobs: &[Job], wait: Duration) -> Result<()> {
        let due_at = self.now + wait;
        for job in jobs {
            self.release(job, due_at).await?;
        }
        Ok(())
    }

    /// It does nothing if another worker has taken the job over.
    async fn release(&mut self, job: &Job, due_at: Timestamp) -> Result<()> {
        let update = sql!(
            "UPDATE jobs
             SET lease = NULL, leased_until = 0, attempts = 0, due_at = ?, waiting_since = NULL
             WHERE kind = ? AND target = ? AND lease = ?",
            due_at,
            job.kind.as_str(),
            &job.target,
            &job.lease,
        );
        update.run(self).await?;
        Ok(())
    }
}
