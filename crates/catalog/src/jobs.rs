//! The job queue: rows with leases, safe to run twice.

use std::{collections::HashMap, time::Duration};

use mcpdex_model::Timestamp;

use crate::{Catalog, Result, error::parse_text, sql::Sql, tokens::random_hex, tx::Tx};

mcpdex_model::string_enum!(JobKind {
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
});

/// The jobs of one kind that are due.
#[derive(Debug, sqlx::FromRow)]
pub struct Queue {
    pub kind: String,
    pub due: i64,
    pub oldest: i64,
}

#[derive(Debug, Clone)]
pub struct Job {
    pub kind: JobKind,
    pub target: String,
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

/// When a recurring job is next wanted.
#[derive(Debug, Clone, Copy, Default)]
pub struct Timer {
    pub next_at: Timestamp,
    /// Not even an owner's request runs before this.
    pub not_before: Timestamp,
    /// When the job last did everything, with no shortcuts.
    pub thorough_at: Timestamp,
}

impl Timer {
    pub fn after(wait: Duration) -> Self {
        Self {
            next_at: Timestamp::now() + wait,
            ..Self::default()
        }
    }
}

/// The jobs that are due and free, on hosts that have room, the longest waiting first.
fn runnable(kinds: &[JobKind], per_host: usize, limit: usize) -> Sql {
    let due = sql!(
        "SELECT kind, target, host, asked, attempts FROM jobs WHERE due_at <= $1 AND leased_until + 0 <= $1
         AND host NOT IN (SELECT host FROM jobs WHERE leased_until > $1 GROUP BY host HAVING COUNT(*) >= $2)",
        Timestamp::now(),
        per_host,
    );
    due.bind_list(
        " AND kind || '' IN ",
        kinds.iter().map(|kind| kind.as_str()),
    )
    .push(" ORDER BY due_at")
    .limit(limit)
}

type JobRow = (String, String, String, bool, i64);

impl Catalog {
    /// Leases up to `limit` jobs, so that across all workers no host has more than `per_host`.
    pub async fn claim(
        &self,
        kinds: &[JobKind],
        limit: usize,
        per_host: usize,
        lease_time: Duration,
    ) -> Result<Vec<Job>> {
        // Neither a full worker nor an idle one may take the write lock.
        if limit == 0
            || runnable(kinds, per_host, 1)
                .all::<JobRow>(self)
                .await?
                .is_empty()
        {
            return Ok(Vec::new());
        }
        let mut tx = self.begin().await?;
        let running: Vec<(String, i64)> = sql!(
            "SELECT host, COUNT(*) FROM jobs WHERE leased_until > $1 GROUP BY host",
            tx.now
        )
        .all(&mut tx)
        .await?;
        let mut running: HashMap<_, _> = running
            .into_iter()
            .map(|(host, count)| (host, count.try_into().unwrap_or(0_usize)))
            .collect();
        let mut jobs = Vec::new();
        // Each round fills up some hosts, which the next round then skips.
        while jobs.len() < limit {
            let claimed = jobs.len();
            for (kind, target, host, asked, attempts) in runnable(kinds, per_host, limit - claimed)
                .all::<JobRow>(&mut tx)
                .await?
            {
                let on_host = running.entry(host.clone()).or_default();
                if *on_host < per_host {
                    *on_host += 1;
                    let lease = random_hex(8)?;
                    let take = "UPDATE jobs SET lease = $3, leased_until = $4, attempts = attempts + 1, again = FALSE WHERE kind = $1 AND target = $2";
                    sql!(take, &kind, &target, &lease, tx.now + lease_time)
                        .run(&mut tx)
                        .await?;
                    jobs.push(Job {
                        kind: parse_text(&kind)?,
                        target,
                        host,
                        is_requested: asked,
                        attempts: attempts.try_into().unwrap_or(0),
                        lease,
                    });
                }
            }
            if jobs.len() == claimed {
                break;
            }
        }
        tx.commit().await?;
        Ok(jobs)
    }

    pub async fn queues(&self) -> Result<Vec<Queue>> {
        let due = "SELECT kind, COUNT(*) AS due, MIN(due_at) AS oldest FROM jobs WHERE due_at <= $1 GROUP BY kind";
        sql!(due, Timestamp::now()).all(self).await
    }

    /// Extends the leases of jobs that are still running.
    pub async fn renew(&self, jobs: &[Job], lease_time: Duration) -> Result<()> {
        let mut tx = self.begin().await?;
        let renew = sql!(
            "UPDATE jobs SET leased_until = $1 WHERE leased_until > 0",
            tx.now + lease_time
        );
        renew
            .bind_list(" AND lease IN ", jobs.iter().map(|job| &job.lease))
            .run(&mut tx)
            .await?;
        tx.commit().await
    }

    /// Ends a job, and sets when it is next wanted.
    pub async fn finish(&self, job: &Job, timer: Option<Timer>) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.finish(job, timer).await?;
        tx.commit().await
    }

    /// Hands jobs back, to be run after `wait`.
    pub async fn release(&self, jobs: &[Job], wait: Duration) -> Result<()> {
        let mut tx = self.begin().await?;
        for job in jobs {
            let due_at = tx.now + wait;
            tx.release(job, due_at).await?;
        }
        tx.commit().await
    }

    pub async fn timer(&self, kind: JobKind, target: &str) -> Result<Timer> {
        let query = sql!(
            "SELECT next_at, not_before, thorough_at FROM timers WHERE kind = $1 AND target = $2",
            kind.as_str(),
            target
        );
        let (next_at, not_before, thorough_at) = query.optional(self).await?.unwrap_or_default();
        Ok(Timer {
            next_at: Timestamp(next_at),
            not_before: Timestamp(not_before),
            thorough_at: Timestamp(thorough_at),
        })
    }
}

impl Tx {
    pub async fn finish(&mut self, job: &Job, timer: Option<Timer>) -> Result<()> {
        if let Some(timer) = timer {
            self.set_timer(job.kind, &job.target, timer).await?;
        }
        let delete =
            "DELETE FROM jobs WHERE kind = $1 AND target = $2 AND lease = $3 AND NOT again";
        if sql!(delete, job.kind.as_str(), &job.target, &job.lease)
            .run(&mut *self)
            .await?
            == 0
        {
            self.release(job, timer.unwrap_or_default().not_before.max(self.now))
                .await?;
        }
        Ok(())
    }

    pub async fn set_timer(&mut self, kind: JobKind, target: &str, timer: Timer) -> Result<()> {
        let set = sql!(
            "INSERT INTO timers (kind, target, next_at, not_before, thorough_at) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (kind, target) DO UPDATE SET next_at = $3, not_before = $4, thorough_at = $5",
            kind.as_str(),
            target,
            timer.next_at,
            timer.not_before,
            timer.thorough_at,
        );
        set.run(self).await.map(drop)
    }

    async fn release(&mut self, job: &Job, due_at: Timestamp) -> Result<()> {
        let release = "UPDATE jobs SET lease = NULL, leased_until = 0, attempts = 0, due_at = $4 WHERE kind = $1 AND target = $2 AND lease = $3";
        sql!(release, job.kind.as_str(), &job.target, &job.lease, due_at)
            .run(self)
            .await
            .map(drop)
    }
}
