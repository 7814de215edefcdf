//! Which routine jobs are due, and putting them in the queue.

mod requests;
mod scope;

use mcpdex_model::{Slug, Timestamp};
pub(crate) use scope::IS_MEMBER;
pub use scope::{CrawlExtent, CrawlScope, DeclaredRemote};

use crate::{
    Catalog, JobKind, Result,
    sql::{ROWS_AT_ONCE, Sql},
    tx::Tx,
};

/// After this many new jobs, the database's statistics on the queue are out of date.
const MANY_JOBS: u64 = 1000;

#[derive(sqlx::FromRow)]
pub(crate) struct NewJob {
    kind: String,
    target: String,
    /// A job that connects to no endpoint has a made-up host in brackets, which limits how many of
    /// its kind run at once.
    host: String,
}

impl Catalog {
    /// Queues whatever its timer says is due, and tidies up. Returns the number of new jobs. It is
    /// safe to run anywhere, any number of times.
    pub async fn enqueue_due(&self, scope: CrawlScope) -> Result<u64> {
        let now = Timestamp::now();

        let mut queued = 0;
        for query in [
            due_crawls(scope, now),
            due_facts(scope, now),
            due_proofs(now),
        ] {
            // Finding them takes a while in a large catalogue, so it is done without the lock.
            let jobs = query.all(self).await?;
            queued += self.enqueue(jobs).await?;
        }

        let mut tx = self.begin().await?;
        tx.review_overdue_members().await?;
        tx.delete_old_availability().await?;
        tx.delete_expired_tokens().await?;
        tx.delete_expired_sessions().await?;
        tx.commit().await?;
        Ok(queued)
    }

    /// Queues a job for each of the targets whose timer has run out. It is for the kinds whose
    /// targets are in the worker's settings.
    pub async fn enqueue_each(&self, kind: JobKind, targets: Vec<String>) -> Result<u64> {
        let jobs = targets.into_iter().map(|target| NewJob {
            kind: kind.to_string(),
            target,
            host: format!("({kind})"),
        });
        self.enqueue(jobs.collect()).await
    }

    /// Queues those of the jobs that are due, a few at a time, so that other writes get a turn.
    pub(crate) async fn enqueue(&self, jobs: Vec<NewJob>) -> Result<u64> {
        let mut queued = 0;
        for jobs in jobs.chunks(ROWS_AT_ONCE) {
            let mut tx = self.begin().await?;
            queued += tx.enqueue(jobs).await?;
            tx.commit().await?;
        }

        self.analyze_queue_after(queued).await;
        Ok(queued)
    }

    /// Follows the commit of new jobs, so that it adds no time under the write lock.
    pub(crate) async fn analyze_queue_after(&self, new_jobs: u64) {
        if new_jobs >= MANY_JOBS
            && let Err(error) = self.db.analyze_queue().await
        {
            tracing::warn!(%error, "The statistics of the queue could not be renewed.");
        }
    }
}

fn due_crawls(scope: CrawlScope, now: Timestamp) -> Sql {
    sql!(
        "SELECT 'crawl' AS kind, s.subject AS target, MIN(s.host) AS host
         FROM subjects s
         JOIN versions v ON v.name = s.name AND v.version = s.version
         LEFT JOIN timers t ON t.kind = 'crawl' AND t.target = s.subject
         WHERE s.host IS NOT NULL AND COALESCE(t.next_at, 0) <= ? AND ",
        now,
    )
    .push(scope.condition())
    .push(
        " AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.kind = 'crawl' AND j.target = s.subject)
         GROUP BY s.subject",
    )
}

/// Only a server with a repository, a package or an icon has facts to gather.
fn due_facts(scope: CrawlScope, now: Timestamp) -> Sql {
    sql!(
        "SELECT DISTINCT 'facts' AS kind, v.name AS target, '(facts)' AS host
         FROM versions v
         LEFT JOIN timers t ON t.kind = 'facts' AND t.target = v.name
         WHERE COALESCE(t.next_at, 0) <= ? AND ",
        now,
    )
    .push(scope.condition())
    .push(
        r#" AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.kind = 'facts' AND j.target = v.name)
            AND (v.document LIKE '%"repository"%'
                 OR v.document LIKE '%"packages"%'
                 OR v.document LIKE '%"icons"%')"#,
    )
}

fn due_proofs(now: Timestamp) -> Sql {
    sql!(
        "SELECT kind, target, target AS host FROM timers WHERE kind = 'proof' AND next_at <= ?",
        now,
    )
}

impl Tx {
    /// Queues those crawls of a collection's endpoints that are due. A worker skips any outside
    /// its scope.
    pub async fn enqueue_members(&mut self, slug: &Slug) -> Result<()> {
        let crawls = sql!(
            "SELECT DISTINCT 'crawl' AS kind, s.subject AS target, s.host
             FROM members m
             JOIN subjects s ON s.name = m.name AND s.version = m.version
             WHERE m.slug = ? AND m.is_candidate AND s.host IS NOT NULL",
            slug,
        );

        let crawls: Vec<NewJob> = crawls.all(&mut *self).await?;
        for jobs in crawls.chunks(ROWS_AT_ONCE) {
            self.enqueue(jobs).await?;
        }
        Ok(())
    }

    /// The timers are read again here, under the lock, so that two workers queue a job only once.
    async fn enqueue(&mut self, jobs: &[NewJob]) -> Result<u64> {
        let rows = jobs
            .iter()
            .map(|job| row![&job.kind, &job.target, &job.host]);

        let insert = sql!("WITH due (kind, target, host) AS (")
            .values(rows)
            .append(sql!(
                ")
                 INSERT INTO jobs (kind, target, host, asked, due_at)
                 SELECT kind, target, host, FALSE, ? FROM due
                 WHERE NOT EXISTS (
                     SELECT 1 FROM timers t
                     WHERE t.kind = due.kind AND t.target = due.target AND t.next_at > ?
                 )
                 ON CONFLICT DO NOTHING",
                self.now,
                self.now,
            ));
        let queued = insert.run(&mut *self).await?;

        self.queued_jobs += queued;
        Ok(queued)
    }

    /// Has the commit review each member whose approved tools have gone unobserved for too long.
    async fn review_overdue_members(&mut self) -> Result<()> {
        let overdue = sql!(
            "SELECT DISTINCT name FROM members WHERE review_at <= ?",
            self.now
        );

        let names: Vec<String> = overdue.column(&mut *self).await?;
        self.touched.extend(names);
        Ok(())
    }
}
