//! Which routine jobs are due, and putting them in the queue.

mod requests;
mod scope;

use mcpdex_model::{ServerName, Slug, Timestamp};
pub(crate) use scope::IS_MEMBER;
pub use scope::{CrawlExtent, CrawlScope, DeclaredRemote};

use crate::{
    Catalog, JobKind, Result,
    sql::{ROWS_AT_ONCE, Sql},
    tx::Tx,
};

/// After this many new jobs, the database's statistics on the queue are out of date.
const MANY_JOBS: u64 = 1000;

/// Members whose time has come are decided this many to a transaction.
const OVERDUE_AT_ONCE: usize = 200;

/// Where the schedule looks for work that has never been done, and so has no timer.
#[derive(Debug, Clone, Copy)]
pub enum Sweep {
    Everything,
    /// Among the servers that have changed after this position of the log.
    After(i64),
}

#[derive(Clone, Copy)]
enum Candidates {
    All,
    TimersRunOut,
    ChangedAfter(i64),
}

impl Sweep {
    fn candidates(self) -> Vec<Candidates> {
        match self {
            Self::Everything => vec![Candidates::All],
            Self::After(seq) => vec![Candidates::TimersRunOut, Candidates::ChangedAfter(seq)],
        }
    }
}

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
    pub async fn enqueue_due(&self, scope: CrawlScope, sweep: Sweep) -> Result<u64> {
        let now = Timestamp::now();

        let sweep = self.widen_if_needed(sweep).await?;

        let mut queries = vec![due_proofs(now)];
        for candidates in sweep.candidates() {
            queries.push(due_crawls(scope, candidates, now));
            queries.push(due_facts(scope, candidates, now));
        }

        let mut queued = 0;
        for query in queries {
            // Finding them takes a while in a large catalogue, so it is done without the lock.
            let jobs = query.all(self).await?;
            queued += self.enqueue(jobs).await?;
        }

        self.review_overdue_members(now).await?;
        self.drop_members_of_unfinished_files().await?;
        let mut tx = self.begin().await?;
        tx.delete_old_availability().await?;
        tx.delete_expired_tokens().await?;
        tx.delete_expired_sessions().await?;
        tx.commit().await?;
        Ok(queued)
    }

    /// A change to a collection can bring any number of servers into scope, and names none of them.
    async fn widen_if_needed(&self, sweep: Sweep) -> Result<Sweep> {
        let Sweep::After(seq) = sweep else {
            return Ok(sweep);
        };
        let applied = sql!(
            "SELECT 1 FROM changes WHERE kind = 'collection_applied' AND seq > ?",
            seq
        );
        Ok(if applied.exists(self).await? {
            Sweep::Everything
        } else {
            sweep
        })
    }

    /// Decides each member again whose approved tools have gone unobserved for too long.
    async fn review_overdue_members(&self, now: Timestamp) -> Result<()> {
        let overdue = sql!(
            "SELECT DISTINCT name FROM members WHERE review_at <= ?",
            now
        );
        self.decide_again(&overdue.column::<String>(self).await?)
            .await
    }

    pub(crate) async fn decide_again(&self, names: &[String]) -> Result<()> {
        for names in names.chunks(OVERDUE_AT_ONCE) {
            let mut tx = self.begin().await?;
            tx.touched.extend(names.iter().cloned());
            tx.commit().await?;
        }
        Ok(())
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

/// `CROSS JOIN` makes SQLite start from the few candidates.
fn due_crawls(scope: CrawlScope, candidates: Candidates, now: Timestamp) -> Sql {
    let from = match candidates {
        Candidates::All => sql!("subjects s WHERE TRUE"),
        Candidates::TimersRunOut => sql!(
            "timers t CROSS JOIN subjects s
             WHERE t.kind = 'crawl' AND t.next_at <= ? AND s.subject = t.target",
            now,
        ),
        Candidates::ChangedAfter(seq) => sql!(
            "(SELECT DISTINCT name FROM changes WHERE seq > ?) c CROSS JOIN subjects s
             WHERE s.name = c.name",
            seq,
        ),
    };
    sql!("SELECT 'crawl' AS kind, s.subject AS target, MIN(s.host) AS host FROM ")
        .append(from)
        .append(sql!(
            " AND s.host IS NOT NULL
             AND NOT EXISTS (SELECT 1 FROM timers w
                             WHERE w.kind = 'crawl' AND w.target = s.subject AND w.next_at > ?)
             AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.kind = 'crawl' AND j.target = s.subject)
             AND EXISTS (SELECT 1 FROM versions v WHERE v.name = s.name AND v.version = s.version AND ",
            now,
        ))
        .push(scope.condition())
        .push(") GROUP BY s.subject")
}

/// Only a server with a repository, a package or an icon has facts to gather.
fn due_facts(scope: CrawlScope, candidates: Candidates, now: Timestamp) -> Sql {
    let from = match candidates {
        Candidates::All => sql!("versions v WHERE "),
        Candidates::TimersRunOut => sql!(
            "timers t CROSS JOIN versions v
             WHERE t.kind = 'facts' AND t.next_at <= ? AND v.name = t.target AND ",
            now,
        ),
        Candidates::ChangedAfter(seq) => sql!(
            "(SELECT DISTINCT name FROM changes WHERE seq > ?) c CROSS JOIN versions v
             WHERE v.name = c.name AND ",
            seq,
        ),
    };
    sql!("SELECT DISTINCT 'facts' AS kind, v.name AS target, '(facts)' AS host FROM ")
        .append(from)
        .push(scope.condition())
        .append(sql!(
            r#" AND NOT EXISTS (SELECT 1 FROM timers w
                              WHERE w.kind = 'facts' AND w.target = v.name AND w.next_at > ?)
              AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.kind = 'facts' AND j.target = v.name)
              AND (v.document LIKE '%"repository"%'
                   OR v.document LIKE '%"packages"%'
                   OR v.document LIKE '%"icons"%')"#,
            now,
        ))
}

fn due_proofs(now: Timestamp) -> Sql {
    sql!(
        "SELECT kind, target, target AS host FROM timers WHERE kind = 'proof' AND next_at <= ?",
        now,
    )
}

impl Tx {
    /// Queues those crawls of these members' endpoints that are due. A worker skips any outside
    /// its scope.
    pub async fn enqueue_members(&mut self, slug: &Slug, names: &[ServerName]) -> Result<()> {
        let crawls = sql!(
            "SELECT DISTINCT 'crawl' AS kind, s.subject AS target, s.host
             FROM members m
             JOIN subjects s ON s.name = m.name AND s.version = m.version
             WHERE m.slug = ? AND m.is_candidate AND s.host IS NOT NULL",
            slug,
        );

        let crawls = crawls.bind_list(" AND m.name IN ", names);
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
}
