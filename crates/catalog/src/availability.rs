//! One row a day for each endpoint, kept outside the log.

use mcpdex_model::{Observation, SubjectKey, Timestamp};

use crate::{Catalog, Result, tx::Tx};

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
        let days = "SELECT day, checks, up, latency_ms / NULLIF(up, 0) AS latency_ms FROM availability WHERE subject = $1 AND day > $2 ORDER BY day";
        sql!(
            days,
            subject_key,
            Timestamp::now().day() - AVAILABILITY_DAYS
        )
        .all(self)
        .await
    }

    /// Endpoints on other hosts that were up at every check today or yesterday.
    pub async fn healthy_endpoints(
        &self,
        other_than: &str,
        limit: usize,
    ) -> Result<Vec<HealthyEndpoint>> {
        let healthy = "SELECT s.host, MIN(s.subject) AS subject_key FROM subjects s
            JOIN (SELECT subject FROM availability WHERE day >= $1 AND up = checks LIMIT 500) a ON a.subject = s.subject
            WHERE s.host <> $2 GROUP BY s.host LIMIT $3";
        sql!(healthy, Timestamp::now().day() - 1, other_than, limit)
            .all(self)
            .await
    }
}

impl Tx {
    /// Being throttled, blocked or refused is neither up nor down, and is not counted.
    pub async fn count_check(
        &mut self,
        subject_key: &SubjectKey,
        seen: &Observation,
    ) -> Result<()> {
        if !seen.outcome.is_alive() && !seen.outcome.is_down() {
            return Ok(());
        }
        let up = i64::from(seen.outcome.is_alive());
        let count = sql!(
            "INSERT INTO availability AS a (subject, day, checks, up, latency_ms) VALUES ($1, $2, 1, $3, $4)
             ON CONFLICT (subject, day) DO UPDATE SET checks = a.checks + 1, up = a.up + $3, latency_ms = a.latency_ms + $4",
            subject_key, self.now.day(), up, up * i64::from(seen.latency_ms.unwrap_or(0)),
        );
        count.run(self).await.map(drop)
    }
}
