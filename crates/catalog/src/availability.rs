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

/// One crawl, as it counts towards availability.
#[derive(Clone)]
pub(crate) struct Check {
    subject_key: SubjectKey,
    is_up: bool,
    latency_ms: u32,
}

impl Check {
    /// Being throttled, blocked or refused is neither up nor down, and is not counted.
    pub fn new(subject_key: SubjectKey, outcome: Outcome, latency_ms: Option<u32>) -> Option<Self> {
        let is_up = outcome.is_alive();
        (is_up || outcome.is_down()).then(|| Self {
            subject_key,
            is_up,
            latency_ms: latency_ms.filter(|_| is_up).unwrap_or(0),
        })
    }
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
    /// No two may be of one endpoint.
    pub async fn count_checks(&mut self, checks: Vec<Check>) -> Result<()> {
        let day = self.now.day();
        let rows = checks.into_iter().map(|check| {
            row![
                check.subject_key,
                day,
                1_i64,
                i64::from(check.is_up),
                i64::from(check.latency_ms)
            ]
        });
        self.insert_rows(
            "INSERT INTO availability AS a (subject, day, checks, up, latency_ms)",
            rows.collect(),
            " ON CONFLICT (subject, day) DO UPDATE SET
                 checks = a.checks + 1,
                 up = a.up + excluded.up,
                 latency_ms = a.latency_ms + excluded.latency_ms",
        )
        .await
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
