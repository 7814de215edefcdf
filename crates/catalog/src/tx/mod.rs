//! A write: its rows, its changes and the jobs that follow from it commit together.

mod logging;
mod prompt;
mod queue;

use std::{collections::BTreeSet, mem};

use logging::PendingLog;
pub(crate) use logging::{NewChange, is_side_effect};
use mcpdex_model::{Timestamp, audit::AuditRecord};
pub(crate) use queue::QueueTx;
use sqlx::{Postgres, Sqlite, Transaction};
use tokio::sync::OwnedMutexGuard;

use crate::{
    Catalog, Position, Result,
    db::Db,
    log::Touch,
    sql::{Argument, On, ROWS_AT_ONCE},
};

/// The lock is a statement of its own, so that the next one sees all that was committed while this
/// one waited. If this process freezes, the server ends its transaction, and the others write again.
const BEGIN_ON_POSTGRES: &str = "BEGIN;
    SET LOCAL idle_in_transaction_session_timeout = '12s';
    SET LOCAL tcp_user_timeout = '12s';
    SELECT 1 FROM head FOR UPDATE";

pub(crate) enum Connection {
    Sqlite(Transaction<'static, Sqlite>),
    Postgres(Transaction<'static, Postgres>),
}

impl Connection {
    /// Begins a transaction, and waits for the write lock.
    async fn lock(db: &Db) -> sqlx::Result<Self> {
        match db {
            Db::Sqlite { write, .. } => write.begin_with("BEGIN IMMEDIATE").await.map(Self::Sqlite),
            Db::Postgres { write, .. } => write
                .begin_with(BEGIN_ON_POSTGRES)
                .await
                .map(Self::Postgres),
        }
    }

    async fn commit(self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite(tx) => tx.commit().await,
            Self::Postgres(tx) => tx.commit().await,
        }
    }
}

/// Holds the catalogue's one write lock. Dropping it rolls back.
pub(crate) struct Tx {
    pub connection: Connection,
    pub catalog: Catalog,
    /// Taken under the lock, so that times follow the order of commits.
    pub now: Timestamp,
    /// The names and namespaces whose place in collections the commit has to decide again.
    pub touched: BTreeSet<String>,
    /// Lists have to be compared after the commit.
    pub has_new_comparisons: bool,
    /// How many routine jobs it has queued.
    pub queued_jobs: u64,
    /// They are stored by the commit.
    pub audit_records: Vec<AuditRecord>,
    /// When the write began.
    pub has_advisories: bool,
    /// It moves on with each change that is logged.
    position: Position,
    pending: PendingLog,
    /// The position at which it began, and what its changes touch.
    began_at: i64,
    touches: Vec<Touch>,
    background_turn: Option<OwnedMutexGuard<()>>,
    has_collections: bool,
    has_webhooks: bool,
}

#[derive(sqlx::FromRow)]
struct HeadRow {
    #[sqlx(flatten)]
    position: Position,
    has_collections: bool,
    has_webhooks: bool,
    has_advisories: bool,
}

impl Catalog {
    pub(crate) async fn begin(&self) -> Result<Tx> {
        // Jobs wait for the lock one at a time, so a request never has more than one before it.
        let background_turn = match &self.background_turn {
            Some(turn) => Some(turn.clone().lock_owned().await),
            None => None,
        };
        // This may open the connection, and a socket is served by the runtime that opened it.
        let locking =
            self.promptly(|catalog| async move { Ok(Connection::lock(&catalog.db).await?) });
        let mut connection = locking.await?;

        // Each flag saves a query in a registry that has no such rows.
        let head = sql!(
            "SELECT epoch, seq,
                    EXISTS (SELECT 1 FROM collections) AS has_collections,
                    EXISTS (SELECT 1 FROM webhooks) AS has_webhooks,
                    EXISTS (SELECT 1 FROM advisories) AS has_advisories
             FROM head"
        );
        let head: HeadRow = head.one(On::Tx(&mut connection)).await?;

        Ok(Tx {
            connection,
            catalog: self.clone(),
            now: Timestamp::now(),
            touched: BTreeSet::new(),
            has_new_comparisons: false,
            queued_jobs: 0,
            audit_records: Vec::new(),
            began_at: head.position.seq,
            touches: Vec::new(),
            background_turn,
            position: head.position,
            pending: PendingLog::default(),
            has_collections: head.has_collections,
            has_webhooks: head.has_webhooks,
            has_advisories: head.has_advisories,
        })
    }
}

impl Tx {
    /// Runs `start VALUES … end` for any number of rows, a batch at a time.
    pub async fn insert_rows(
        &mut self,
        start: &'static str,
        rows: Vec<Vec<Argument>>,
        end: &'static str,
    ) -> Result<()> {
        let mut rows = rows.into_iter();
        while rows.len() > 0 {
            let batch = rows.by_ref().take(ROWS_AT_ONCE);
            sql!(start).values(batch).push(end).run(&mut *self).await?;
        }
        Ok(())
    }

    /// Brings the collections up to date, writes the log, and commits.
    pub async fn commit(self) -> Result<()> {
        self.commit_only().await?.follow_up().await;
        Ok(())
    }

    /// Like [`Tx::commit`], but it leaves the slow work that needs no lock to the caller.
    pub async fn commit_only(mut self) -> Result<Committed> {
        let touched = mem::take(&mut self.touched);
        if !touched.is_empty() {
            Box::pin(self.decide_touched(touched)).await?;
        }
        self.write_log().await?;
        self.write_audit().await?;
        self.connection.commit().await?;
        drop(self.background_turn);

        self.catalog
            .advance_past_own_write(self.began_at, self.position, &self.touches)
            .await;
        Ok(Committed {
            catalog: self.catalog,
            queued_jobs: self.queued_jobs,
            has_new_comparisons: self.has_new_comparisons,
        })
    }
}

/// What is left to do after a commit.
#[must_use]
pub(crate) struct Committed {
    catalog: Catalog,
    queued_jobs: u64,
    has_new_comparisons: bool,
}

impl Committed {
    /// Nothing here can make the write fail.
    pub async fn follow_up(self) {
        self.catalog.analyze_queue_after(self.queued_jobs).await;
        if self.has_new_comparisons {
            Box::pin(self.catalog.finish_comparisons()).await;
        }
    }
}
