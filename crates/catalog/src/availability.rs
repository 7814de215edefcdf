//! How often each endpoint was up: one row a day, kept outside the change log.

use mcpdex_model::{Outcome, SubjectKey, Timestamp};

use crate::{Catalog, Result, tx::Tx};

/// How many days are kept.
pub const AVAILABILITY_DAYS: i64 = 90;

#[derive(Debug, Clone, Copy, PartialEq, sqlx::FromRow)]
pub struct DailyAvailability {
    /// Days since 1970.
    pub day: i64,
    pub checks: i64,
    pub up: i64,
    /// The mean over the checks that were up.
    pub latency_ms: Option<i64>,
}

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct HealthyEndpoint {
    pub host: String,
    #[sqlx(try_from = "String")]
    pub subject_key: SubjectKey,
}

impl Catalog {
    /// The days on which the endpoint was checked, oldest first.
    pub async fn availability(&self, subject_key: &SubjectKey) -> Result<Vec<DailyAvailability>> {
        let query = sql!(
            "SELECT day, checks, up, latency_ms / NULLIF(up, 0) AS latency_ms
             FROM availability
             WHERE subject = ? AND day > ?
             ORDER BY day",
            subject_key,
            Timestamp::now().day() - AVAILABILITY_DAYS,
        );
        query.all(self).await
    }

    /// Endpoints on other hosts that were up at every check today or yesterday, one for each host.
    pub async fn healthy_endpoints(
        &self,
        other_than: &str,
        limit: usize,
    ) -> Result<Vec<HealthyEndpoint>> {
        let yesterday = Timestamp::now().day() - 1;

        // Any few will do, so the inner limit keeps a large catalogue from being read whole.
        let query = sql!(
            "SELECT s.host, MIN(s.subject) AS subject_key
             FROM subjects s
             JOIN (SELECT subject FROM availability WHERE day >= ? AND up = checks LIMIT 500) a
                 ON a.subject = s.subject
             WHERE s.host <> ?
             GROUP BY s.host
             LIMIT ?",
            yesterday,
            other_than,
            limit,
        );
        query.all(self).await
    }
}

impl Tx {
    /// Being throttled, blocked or refused is neither up nor down, and is not counted.
    pub async fn count_check(
        &mut self,
        subject_key: &SubjectKey,
        outcome: Outcome,
        latency_ms: Option<u32>,
    ) -> Result<()> {
        let is_up = outcome.is_alive();
        if !is_up && !outcome.is_down() {
            return Ok(());
        }
        let latency_ms = if is_up { latency_ms } else { None };

        let upsert = sql!(
            "INSERT INTO availability AS a (subject, day, checks, up, latency_ms)
             VALUES (?, ?, 1, ?, ?)
             ON CONFLICT (subject, day) DO UPDATE SET
                 checks = a.checks + 1,
                 up = a.up + excluded.up,
                 latency_ms = a.latency_ms + excluded.latency_ms",
            subject_key,
            self.now.day(),
            i64::from(is_up),
            i64::from(latency_ms.unwrap_or(0)),
        );
        upsert.run(self).await?;
        Ok(())
    }

    pub async fn delete_old_availability(&mut self) -> Result<()> {
        let delete = sql!(
            "DELETE FROM availability WHERE day <= ?",
            self.now.day() - AVAILABILITY_DAYS,
        );
        delete.run(self).await?;
        Ok(())
    }
}
