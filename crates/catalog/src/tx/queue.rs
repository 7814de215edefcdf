//! A write that only leases jobs. It logs nothing, so on PostgreSQL it does not take the log's lock.

use super::Connection;
use crate::{Catalog, Result, db::Db, sql::On};

/// Leases take turns among themselves, which keeps the limit for each host exact. A lease that is
/// lost in a crash only lets a job run twice, so its commit need not wait for the disk.
const BEGIN_ON_POSTGRES: &str = "BEGIN;
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    SET LOCAL synchronous_commit = off;
    SELECT pg_advisory_xact_lock(hashtext('mcpdex jobs'))";

/// Dropping it rolls back.
pub(crate) struct QueueTx(Connection);

impl QueueTx {
    pub async fn begin(catalog: &Catalog) -> Result<Self> {
        Ok(Self(match &catalog.db {
            Db::Sqlite { .. } => Connection::lock(&catalog.db).await?,
            Db::Postgres { unlogged, .. } => {
                Connection::Postgres(unlogged.begin_with(BEGIN_ON_POSTGRES).await?)
            }
        }))
    }

    /// The end of a query for jobs to change. It passes over those that another write has changed,
    /// so that the two can never wait for each other.
    pub fn skipping_locked(&self) -> &'static str {
        match self.0 {
            Connection::Sqlite(_) => "",
            Connection::Postgres(_) => " FOR UPDATE SKIP LOCKED",
        }
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.0.commit().await?)
    }
}

impl<'a> From<&'a mut QueueTx> for On<'a> {
    fn from(tx: &'a mut QueueTx) -> Self {
        Self::Tx(&mut tx.0)
    }
}
