//! A write: its rows, its changes and the jobs that follow from it commit together.

use mcpdex_model::{
    Timestamp,
    change::{ChangeKind, Detail},
    json,
};
use sqlx::{Postgres, Sqlite, Transaction};

use crate::{Catalog, Position, Result, db::Db, sql::On};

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
    first_seq: i64,
}

/// A change that is about to be logged.
#[derive(Clone, Copy)]
pub(crate) struct Note<'a> {
    pub kind: ChangeKind,
    pub name: &'a str,
    pub version: Option<&'a str>,
    pub silent: Option<bool>,
}

impl<'a> Note<'a> {
    pub fn new(kind: ChangeKind, name: &'a str, version: Option<&'a str>) -> Self {
        Self { kind, name, version, silent: None }
    }
}

impl Catalog {
    pub(crate) async fn begin(&self) -> Result<Tx> {
        let (mut connection, lock) = match &self.db {
            Db::Sqlite { write, .. } => (Connection::Sqlite(write.begin_with("BEGIN IMMEDIATE").await?), ""),
            Db::Postgres { write, .. } => (Connection::Postgres(write.begin().await?), " FOR UPDATE"),
        };
        let position: Position = sql!("SELECT epoch, seq FROM head").push(lock).one(On::Tx(&mut connection)).await?;
        Ok(Tx { connection, catalog: self.clone(), now: Timestamp::now(), first_seq: position.seq, position })
    }
}

impl Tx {
    pub async fn log(&mut self, note: Note<'_>, detail: Option<&Detail>) -> Result<()> {
        let detail = match detail {
            Some(detail) => Some(self.store_detail(None, detail).await?),
            None => None,
        };
        self.log_sharing(note, detail).await
    }

    /// Stores the text of the change that is logged next, and of any others that share it.
    pub async fn store_detail(&mut self, topic: Option<&str>, detail: &Detail) -> Result<i64> {
        let id = self.position.seq + 1;
        sql!("INSERT INTO details (id, topic, body) VALUES ($1, $2, $3)", id, topic, json::to_string(detail))
            .run(self)
            .await?;
        Ok(id)
    }

    pub async fn log_sharing(&mut self, note: Note<'_>, detail: Option<i64>) -> Result<()> {
        self.position.seq += 1;
        let insert = sql!(
            "INSERT INTO changes (seq, at, kind, name, version, silent, detail) VALUES ($1, $2, $3, $4, $5, $6, $7)",
            self.position.seq,
            self.now,
            note.kind.as_str(),
            note.name,
            note.version,
            note.silent,
            detail,
        );
        insert.run(self).await.map(drop)
    }

    pub async fn commit(mut self) -> Result<()> {
        if self.position.seq != self.first_seq {
            sql!("UPDATE head SET seq = $1", self.position.seq).run(&mut self).await?;
        }
        match self.connection {
            Connection::Sqlite(tx) => tx.commit().await?,
            Connection::Postgres(tx) => tx.commit().await?,
        }
        self.catalog.advance_to(self.position);
        Ok(())
    }
}
