//! Reading the change log. [`crate::tx`] writes it.

mod filtered;
mod freshness;
mod pages;
mod requested;
mod rows;

pub use filtered::FilteredChanges;
pub(crate) use freshness::Touch;
pub use freshness::{Freshness, Moment, NameSlot};
use mcpdex_model::{ServerName, collection::is_unlisted};
pub use pages::HistoryPage;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{Catalog, Result};

/// After more changes than this at once, every answer counts as stale.
const MAX_TOUCHES: usize = 5000;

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
        self.catch_up_with(position.clone()).await;
        self.freshness.confirm(std::time::Instant::now());
        Ok(position)
    }

    pub fn freshness(&self) -> &Freshness {
        &self.freshness
    }

    /// `touches` are those of the changes after `began_at`. Others may have written before them.
    pub(crate) async fn advance_past_own_write(
        &self,
        began_at: i64,
        new: Position,
        touches: &[Touch],
    ) {
        let known = self.position();
        if known.epoch == new.epoch && known.seq >= began_at {
            return self.advance_to(new, touches);
        }
        self.catch_up_with(new).await;
    }

    /// Takes in the changes up to a position that was read from the database.
    pub(crate) async fn catch_up_with(&self, new: Position) {
        let touches = self.touches_up_to(&new).await;
        self.advance_to(new, &touches);
    }

    async fn touches_up_to(&self, new: &Position) -> Vec<Touch> {
        let known = self.position();
        if known.epoch != new.epoch || new.seq - known.seq > MAX_TOUCHES as i64 {
            return vec![Touch::Everything];
        }
        if new.seq <= known.seq {
            return Vec::new();
        }

        let query = sql!(
            "SELECT name FROM changes WHERE seq > ? AND seq <= ?",
            known.seq,
            new.seq
        );
        match query.column::<String>(self).await {
            Ok(names) => names.iter().map(|name| Touch::of(name)).collect(),
            Err(_) => vec![Touch::Everything],
        }
    }

    /// Within an epoch it never goes back, since a slow read can finish after a later write.
    fn advance_to(&self, new: Position, touches: &[Touch]) {
        self.position.send_if_modified(|known| {
            let is_newer = new.epoch != known.epoch || new.seq > known.seq;
            if is_newer {
                self.freshness.touch(touches);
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
