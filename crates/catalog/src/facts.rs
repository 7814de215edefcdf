//! Storing what repositories and package registries say about a server, such as its README.

use std::collections::HashMap;

use mcpdex_model::{ServerName, Timestamp, change::ChangeKind, facts::Facts, json};

use crate::{
    Catalog, Job, Result, Timer,
    tx::{NewChange, Tx},
};

#[derive(Debug, Clone)]
pub struct StoredFacts {
    pub facts: Facts,
    pub checked_at: Timestamp,
}

#[derive(sqlx::FromRow)]
struct FactsRow {
    #[sqlx(try_from = "String")]
    name: ServerName,
    checked_at: i64,
    body: String,
}

const SELECT: &str = "SELECT name, checked_at, body FROM facts";

impl Catalog {
    pub async fn facts(&self, name: &ServerName) -> Result<Option<StoredFacts>> {
        let query = sql!(SELECT).bind(" WHERE name = ", name);
        let Some(row) = query.optional::<FactsRow>(self).await? else {
            return Ok(None);
        };

        Ok(Some(StoredFacts {
            facts: serde_json::from_str(&row.body)?,
            checked_at: Timestamp(row.checked_at),
        }))
    }

    /// By name, for those of the names that have any.
    pub async fn facts_of(&self, names: &[ServerName]) -> Result<HashMap<ServerName, Facts>> {
        let query = sql!(SELECT).bind_list(" WHERE name IN ", names);

        let mut by_name = HashMap::new();
        for row in query.all::<FactsRow>(self).await? {
            by_name.insert(row.name, serde_json::from_str(&row.body)?);
        }
        Ok(by_name)
    }

    /// Stores the facts about the job's server and ends the job.
    pub async fn finish_facts(&self, job: &Job, facts: &Facts, timer: Timer) -> Result<()> {
        let job = job.clone();
        let facts = facts.clone();
        self.commit_promptly(move |tx| {
            Box::pin(async move { tx.finish_facts(&job, &facts, timer).await })
        })
        .await
    }
}

impl Tx {
    async fn finish_facts(&mut self, job: &Job, facts: &Facts, timer: Timer) -> Result<()> {
        let name: ServerName = job.parse_target()?;
        let before = sql!("SELECT body FROM facts WHERE name = ?", &name);
        let before: Facts = before.json(&mut *self).await?.unwrap_or_default();
        if before != *facts {
            self.log(NewChange::new(ChangeKind::Refreshed, &name, None), None);
        }

        let upsert = sql!(
            "INSERT INTO facts (name, checked_at, body) VALUES (?, ?, ?)
             ON CONFLICT (name) DO UPDATE
             SET checked_at = excluded.checked_at, body = excluded.body",
            &name,
            self.now,
            json::to_string(facts),
        );
        upsert.run(&mut *self).await?;

        self.finish(job, Some(timer)).await
    }
}
