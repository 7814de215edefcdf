//! Reading the change log.

use mcpdex_model::{
    ServerName, Timestamp,
    change::{Change, ChangeKind, Detail},
};
use tokio::sync::watch;

use crate::{Catalog, Result, error::parse_text, sql::Sql};

/// A place in the log. Numbers of different epochs have nothing to do with one another.
#[derive(
    Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, sqlx::FromRow,
)]
pub struct Position {
    pub epoch: String,
    pub seq: i64,
}

#[derive(sqlx::FromRow)]
struct ChangeRow {
    seq: i64,
    at: i64,
    kind: String,
    name: String,
    version: Option<String>,
    silent: Option<bool>,
    detail: Option<i64>,
    body: Option<String>,
}

const SELECT: &str = "SELECT seq, at, kind, name, version, silent, detail, body FROM changes LEFT JOIN details ON id = detail";
const NOT_REDACTED: &str = " AND (detail IS NULL OR body IS NOT NULL)";

/// The log's `name` column also holds namespaces, patterns and slugs.
pub(crate) fn only_server_names(names: Vec<String>) -> Vec<ServerName> {
    names
        .into_iter()
        .filter_map(|name| name.try_into().ok())
        .collect()
}

impl Catalog {
    /// The newest position that this process knows of.
    pub fn position(&self) -> Position {
        self.position.borrow().clone()
    }

    pub fn seq(&self) -> i64 {
        self.position.borrow().seq
    }

    pub fn subscribe(&self) -> watch::Receiver<Position> {
        self.position.subscribe()
    }

    pub async fn refresh_position(&self) -> Result<Position> {
        let position: Position = sql!("SELECT epoch, seq FROM head").one(self).await?;
        self.advance_to(position.clone());
        Ok(position)
    }

    pub(crate) fn advance_to(&self, new: Position) {
        self.position.send_if_modified(|known| {
            let is_news = new.epoch != known.epoch || new.seq > known.seq;
            if is_news {
                *known = new;
            }
            is_news
        });
    }

    /// Oldest first.
    pub async fn changes_after(&self, seq: i64, limit: usize) -> Result<Vec<Change>> {
        self.changes(
            sql!(SELECT)
                .bind(" WHERE seq > ", seq)
                .push(" ORDER BY seq")
                .limit(limit),
        )
        .await
    }

    /// The servers that the changes in `(after, through]` touch, those of a changed namespace included.
    pub async fn names_changed(&self, after: i64, through: i64) -> Result<Vec<ServerName>> {
        let names = sql!(
            "SELECT name FROM changes WHERE seq > $1 AND seq <= $2 AND name LIKE '%/%'
             UNION SELECT name FROM versions WHERE proof IN (SELECT name FROM changes WHERE seq > $1 AND seq <= $2)",
            after,
            through,
        );
        Ok(only_server_names(names.column(self).await?))
    }

    pub async fn has_erasure_after(&self, seq: i64) -> Result<bool> {
        Ok(sql!(
            "SELECT COUNT(*) FROM changes WHERE kind = 'erased' AND seq > $1",
            seq
        )
        .count(self)
        .await?
            > 0)
    }

    /// What happened to a server and to the namespaces that it was published under, newest first.
    pub async fn history(
        &self,
        name: &ServerName,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Change>> {
        let mut names: Vec<String> = sql!(
            "SELECT DISTINCT proof FROM versions WHERE name = $1 AND proof IS NOT NULL",
            name
        )
        .column(self)
        .await?;
        names.push(name.to_string());
        let query = sql!(SELECT)
            .bind_list(" WHERE kind <> 'refreshed' AND name IN ", names)
            .push(NOT_REDACTED);
        self.changes(
            query
                .bind(" AND seq < ", before.unwrap_or(i64::MAX))
                .push(" ORDER BY seq DESC")
                .limit(limit),
        )
        .await
    }

    /// The newest changes of these kinds.
    pub async fn recent_changes(&self, kinds: &[ChangeKind], limit: usize) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for kind in kinds {
            let query = sql!(SELECT)
                .bind(" WHERE kind = ", kind.as_str())
                .push(NOT_REDACTED);
            changes.extend(
                self.changes(query.push(" ORDER BY seq DESC").limit(limit))
                    .await?,
            );
        }
        changes.sort_by_key(|change| -change.seq);
        changes.truncate(limit);
        Ok(changes)
    }

    async fn changes(&self, query: Sql) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for row in query.all::<ChangeRow>(self).await? {
            changes.push(self.read_change(row).await?);
        }
        Ok(changes)
    }

    async fn read_change(&self, row: ChangeRow) -> Result<Change> {
        let is_redacted = row.detail.is_some() && row.body.is_none();
        let kind = if is_redacted {
            ChangeKind::Redacted
        } else {
            parse_text(&row.kind)?
        };
        let detail = match row.body {
            None => Detail::default(),
            Some(body) if kind == ChangeKind::Held => self.read_held_detail(&body).await?,
            Some(body) => serde_json::from_str(&body)?,
        };

        Ok(Change {
            seq: row.seq,
            at: Timestamp(row.at),
            kind,
            name: row.name,
            version: row.version,
            silent: row.silent,
            detail,
        })
    }
}
