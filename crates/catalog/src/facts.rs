//! Storing what others say about a server.

use std::collections::HashMap;

use mcpdex_model::{ServerName, Timestamp, change::ChangeKind, facts::Facts, json};

use crate::{Catalog, Job, Result, Timer, error::parse_text, tx::NewChange};

#[derive(Debug, Clone)]
pub struct StoredFacts {
    pub facts: Facts,
    pub checked_at: Timestamp,
}

impl Catalog {
    pub async fn facts(&self, name: &ServerName) -> Result<Option<StoredFacts>> {
        let row: Option<(String, i64)> =
            sql!("SELECT body, checked_at FROM facts WHERE name = $1", name)
                .optional(self)
                .await?;
        row.map(|(body, checked_at)| {
            Ok(StoredFacts {
                facts: serde_json::from_str(&body)?,
                checked_at: Timestamp(checked_at),
            })
        })
        .transpose()
    }

    /// By name, for those of the names that have any.
    pub async fn facts_of(&self, names: &[ServerName]) -> Result<HashMap<ServerName, Facts>> {
        let rows: Vec<(String, String)> = sql!("SELECT name, body FROM facts")
            .bind_list(" WHERE name IN ", names)
            .all(self)
            .await?;
        rows.into_iter()
            .map(|(name, body)| Ok((parse_text(&name)?, serde_json::from_str(&body)?)))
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
            tx.log(
                NewChange::new(ChangeKind::Refreshed, &job.target, None),
                None,
            );
        }
        tx.finish(job, Some(timer)).await?;
        tx.commit().await
    }
}
