//! A write: its rows, its changes and the jobs that follow from it commit together.

use std::collections::BTreeSet;

use mcpdex_model::{
    Timestamp,
    change::{ChangeKind, Detail},
    json,
};
use sqlx::{Postgres, Sqlite, Transaction};

use crate::{
    Catalog, Position, Result,
    db::Db,
    sql::{Argument, On, ROWS_AT_ONCE},
};

/// Of each kind of change to one subject, this many keep their text.
const DETAILS_KEPT: usize = 50;

pub(crate) enum Connection {
    Sqlite(Transaction<'static, Sqlite>),
    Postgres(Transaction<'static, Postgres>),
}

/// Holds the catalogue's one write lock. Dropping it rolls back.
pub(crate) struct Tx {
    pub connection: Connection,
    pub catalog: Catalog,
    /// Taken under the lock, so that times follow commit order too.
    pub now: Timestamp,
    position: Position,
    /// The rows of what was logged, which are written with the commit.
    changes: Vec<Vec<Argument>>,
    details: Vec<Vec<Argument>>,
    /// Those whose oldest details may have to go.
    pub grown_topics: BTreeSet<String>,
    has_collections: bool,
    has_webhooks: bool,
    /// The names and namespaces whose place in collections has to be reviewed.
    pub touched: BTreeSet<String>,
    /// Lists have to be compared after the commit.
    pub has_new_comparisons: bool,
}

/// A change that is about to be logged.
#[derive(Clone, Copy)]
pub(crate) struct NewChange<'a> {
    pub kind: ChangeKind,
    /// A server's name, a namespace, a pattern or a slug.
    pub name: &'a str,
    pub version: Option<&'a str>,
    pub silent: Option<bool>,
}

impl<'a> NewChange<'a> {
    pub fn new(kind: ChangeKind, name: &'a str, version: Option<&'a str>) -> Self {
        Self {
            kind,
            name,
            version,
            silent: None,
        }
    }
}

impl Catalog {
    pub(crate) async fn begin(&self) -> Result<Tx> {
        // The lock is a statement of its own, so that the next one sees all that was committed while it waited.
        let mut connection = match &self.db {
            Db::Sqlite { write, .. } => {
                Connection::Sqlite(write.begin_with("BEGIN IMMEDIATE").await?)
            }
            Db::Postgres { write, .. } => Connection::Postgres(
                write
                    .begin_with("BEGIN; SELECT 1 FROM head FOR UPDATE")
                    .await?,
            ),
        };
        let head = "SELECT epoch, seq, EXISTS (SELECT 1 FROM collections), EXISTS (SELECT 1 FROM webhooks) FROM head";
        let (epoch, seq, has_collections, has_webhooks) =
            sql!(head).one(On::Tx(&mut connection)).await?;
        let (catalog, now, position) = (self.clone(), Timestamp::now(), Position { epoch, seq });
        Ok(Tx {
            connection,
            catalog,
            now,
            position,
            changes: Vec::new(),
            details: Vec::new(),
            grown_topics: BTreeSet::new(),
            has_collections,
            has_webhooks,
            touched: BTreeSet::new(),
            has_new_comparisons: false,
        })
    }
}

impl Tx {
    pub fn log(&mut self, change: NewChange<'_>, detail: Option<&Detail>) {
        let detail = detail.map(|detail| self.add_detail(None, detail));
        self.log_sharing(change, detail);
    }

    /// The text of the change that is logged next, and of any others that share it.
    pub fn add_detail(&mut self, topic: Option<&str>, detail: &impl serde::Serialize) -> i64 {
        let id = self.position.seq + 1;
        self.details.push(row![id, topic, json::to_string(detail)]);
        id
    }

    pub fn log_sharing(&mut self, change: NewChange<'_>, detail: Option<i64>) {
        self.position.seq += 1;
        if self.has_collections {
            self.touched.insert(change.name.to_owned());
        }
        self.changes.push(row![
            self.position.seq,
            self.now,
            change.kind.as_str(),
            change.name,
            change.version,
            change.silent,
            detail
        ]);
    }

    pub async fn insert_rows(
        &mut self,
        start: &'static str,
        rows: Vec<Vec<Argument>>,
        end: &'static str,
    ) -> Result<()> {
        let mut rows = rows.into_iter();
        while rows.len() > 0 {
            sql!(start)
                .values(rows.by_ref().take(ROWS_AT_ONCE))
                .push(end)
                .run(&mut *self)
                .await?;
        }
        Ok(())
    }

    pub async fn commit(mut self) -> Result<()> {
        let touched = std::mem::take(&mut self.touched);
        if !touched.is_empty() {
            Box::pin(self.decide_touched(touched)).await?;
        }
        let (changes, details) = (
            std::mem::take(&mut self.changes),
            std::mem::take(&mut self.details),
        );
        if !changes.is_empty() {
            self.insert_rows("INSERT INTO details (id, topic, body)", details, "")
                .await?;
            for topic in std::mem::take(&mut self.grown_topics) {
                let prune = "DELETE FROM details WHERE topic = $1 AND id <= (SELECT id FROM details WHERE topic = $1 ORDER BY id DESC LIMIT 1 OFFSET $2)";
                sql!(prune, topic, DETAILS_KEPT).run(&mut self).await?;
            }
            self.insert_rows(
                "INSERT INTO changes (seq, at, kind, name, version, silent, detail)",
                changes,
                "",
            )
            .await?;
            if self.has_webhooks {
                crate::webhooks::enqueue_deliveries().run(&mut self).await?;
            }
            sql!("UPDATE head SET seq = $1", self.position.seq)
                .run(&mut self)
                .await?;
        }
        match self.connection {
            Connection::Sqlite(tx) => tx.commit().await?,
            Connection::Postgres(tx) => tx.commit().await?,
        }
        self.catalog.advance_to(self.position);
        if self.has_new_comparisons {
            Box::pin(self.catalog.finish_comparisons()).await;
        }
        Ok(())
    }
}
