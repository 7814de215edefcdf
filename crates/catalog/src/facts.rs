//! Storing what others say about a server.

use std::collections::HashMap;

use mcpdex_model::{Timestamp, change::ChangeKind, facts::Facts, json};

use crate::{Catalog, Job, Result, Timer, tx::Note};

impl Catalog {
    /// The facts, and when they were last checked.
    pub async fn facts(&self, name: &str) -> Result<Option<(Facts, Timestamp)>> {
        let row: Option<(String, i64)> =
            sql!("SELECT body, checked_at FROM facts WHERE name = $1", name)
                .optional(self)
                .await?;
        row.map(|(body, checked_at)| Ok((serde_json::from_str(&body)?, Timestamp(checked_at))))
            .transpose()
    }

    /// By name, for those of the names that have any.
    pub async fn facts_of(&self, names: &[String]) -> Result<HashMap<String, Facts>> {
        let rows: Vec<(String, String)> = sql!("SELECT name, body FROM facts")
            .bind_list(" WHERE name IN ", names)
            .all(self)
            .await?;
        rows.into_iter()
            .map(|(name, body)| Ok((name, serde_json::from_str(&body)?)))
            .collect()
    }

    /// Stores the facts about the job's server and ends the job.
    pub async fn finish_facts(&self, job: &Job, facts: &Facts, timer: Timer) -> Result<()> {
        let mut tx = self.begin().await?;
        let known: Facts = sql!("SELECT body FROM facts WHERE name = $1", &job.target)
            .json(&mut tx)
            .await?
            .unwrap_or_default();
        let upsert = "INSERT INTO facts (name, checked_at, body) VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET checked_at = $2, body = $3";
        sql!(upsert, &job.target, tx.now, json::to_string(facts))
            .run(&mut tx)
            .await?;
        if known != *facts {
            tx.log(Note::new(ChangeKind::Refreshed, &job.target, None), None);
        }
        tx.finish(job, Some(timer)).await?;
        tx.commit().await
    }
}
