//! Jobs that somebody is waiting for. They go ahead of routine work.

use mcpdex_model::ServerName;

use super::scope::CAN_BE_ASKED_FOR;
use crate::{Catalog, Result, sql::Sql, tx::Tx};

impl Catalog {
    /// Queues the endpoints and the facts of a name, and returns the number of endpoints.
    pub async fn ask_for_crawl(&self, name: &ServerName) -> Result<u64> {
        let mut tx = self.begin().await?;
        let endpoints = tx.ask_for_crawl(name).await?;
        tx.commit().await?;
        Ok(endpoints)
    }
}

impl Tx {
    pub async fn ask_for_crawl(&mut self, name: &ServerName) -> Result<u64> {
        let facts = sql!(
            "SELECT 'facts' AS kind, ? AS target, '(facts)' AS host,
                    COALESCE(MAX(not_before), 0) AS not_before
             FROM timers
             WHERE kind = 'facts' AND target = ?",
            name,
            name,
        );
        self.request_jobs(facts).await?;

        let crawls = sql!(
            "SELECT DISTINCT 'crawl' AS kind, s.subject AS target, s.host,
                    COALESCE(t.not_before, 0) AS not_before
             FROM subjects s
             JOIN versions v ON v.name = s.name AND v.version = s.version
             LEFT JOIN timers t ON t.kind = 'crawl' AND t.target = s.subject
             WHERE v.name = ? AND s.host IS NOT NULL AND ",
            name,
        );
        self.request_jobs(crawls.push(CAN_BE_ASKED_FOR)).await
    }

    /// Queues the jobs that the query selects, as `kind`, `target`, `host` and `not_before`.
    ///
    /// Each is due at `not_before`, which is nearly always 1970 and so puts it first in the queue.
    /// `waiting_since` keeps the true time. Asking again does not reset that, so a stalled queue
    /// still shows its age.
    async fn request_jobs(&mut self, wanted: Sql) -> Result<u64> {
        let insert = sql!(
            "INSERT INTO jobs (kind, target, host, asked, due_at, waiting_since)
             SELECT kind, target, host, TRUE, not_before,
                    CASE WHEN not_before > ? THEN not_before ELSE ? END
             FROM (",
            self.now,
            self.now,
        );

        // Without a `WHERE`, SQLite would read `ON` as the start of a join's condition.
        let upsert = insert.append(wanted).push(
            ") AS wanted
             WHERE TRUE
             ON CONFLICT (kind, target) DO UPDATE SET
                 asked = TRUE,
                 again = TRUE,
                 due_at = excluded.due_at,
                 waiting_since = CASE
                     WHEN COALESCE(jobs.waiting_since, jobs.due_at) < excluded.waiting_since
                     THEN COALESCE(jobs.waiting_since, jobs.due_at)
                     ELSE excluded.waiting_since
                 END",
        );
        upsert.run(self).await
    }
}
