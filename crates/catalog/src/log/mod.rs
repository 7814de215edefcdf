//! Reading the change log. [`crate::tx`] writes it.

mod filtered;
mod pages;
mod requested;
mod rows;

pub use filtered::FilteredChanges;
use mcpdex_model::{ServerName, collection::is_unlisted};
pub use pages::HistoryPage;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{Catalog, Result};

/// A place in the log. Numbers of different epochs have nothing to do with one another.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, sqlx::FromRow)]
pub struct Position {
    pub epoch: String,
    pub seq: i64,
}

/// The log's `name` column also holds namespaces, patterns, slugs and unlisted servers.
pub(crate) fn only_server_names(names: Vec<String>) -> Vec<ServerName> {
    names
        .into_iter()
        .filter(|name| !is_unlisted(name))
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

    /// The receiver wakes whenever [`Catalog::position`] moves.
    pub fn subscribe(&self) -> watch::Receiver<Position> {
        self.position.subscribe()
    }

    /// Reads the position from the database, where another process may have moved it.
    pub async fn refresh_position(&self) -> Result<Position> {
        let position: Position = sql!("SELECT epoch, seq FROM head").one(self).await?;
        self.advance_to(position.clone());
        Ok(position)
    }

    /// Within an epoch it never goes back, since a slow read can finish after a later write.
    pub(crate) fn advance_to(&self, new: Position) {
        self.position.send_if_modified(|known| {
            let is_newer = new.epoch != known.epoch || new.seq > known.seq;
            if is_newer {
                *known = new;
            }
            is_newer
        });
    }

    /// The servers that the changes in `(after, through]` touch, those of a changed namespace
    /// included.
    pub async fn names_changed(&self, after: i64, through: i64) -> Result<Vec<ServerName>> {
        let query = sql!(
            "SELECT name FROM changes WHERE seq > ? AND seq <= ? AND name LIKE '%/%'
             UNION
             SELECT name FROM versions
             WHERE proof IN (SELECT name FROM changes WHERE seq > ? AND seq <= ?)",
            after,
            through,
            after,
            through,
        );
        Ok(only_server_names(query.column(self).await?))
    }

    pub async fn has_erasure_after(&self, seq: i64) -> Result<bool> {
        let erasures = sql!(
            "SELECT COUNT(*) FROM changes WHERE kind = 'erased' AND seq > ?",
            seq
        );
        Ok(erasures.count(self).await? > 0)
    }
}
