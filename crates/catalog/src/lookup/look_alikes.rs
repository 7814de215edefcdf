//! The names of all listed packages, in memory, because no index finds those that are one typo away.

use std::collections::BTreeSet;

use mcpdex_model::lookup::{LookupKey, Skeleton};
use tokio::sync::Mutex;

use crate::{Catalog, Position, Result};

const MAX_CANDIDATES: usize = 3;
/// Ten times today's registry has about this many names of nearly one length.
const MAX_COMPARED: usize = 30_000;

/// It is read when it is first needed, and then follows the log. No name is ever taken out, so the
/// caller has to check that one is still listed.
#[derive(Default)]
pub(crate) struct PackageNames(Mutex<Known>);

#[derive(Default)]
struct Known {
    skeletons: BTreeSet<Skeleton>,
    position: Position,
}

impl Catalog {
    pub(super) async fn similar_packages(&self, key: &LookupKey) -> Result<Vec<LookupKey>> {
        let Some(typed) = Skeleton::of(key.clone()) else {
            return Ok(Vec::new());
        };

        let mut known = self.package_names.0.lock().await;
        self.catch_up(&mut known).await?;

        let neighbours = known.skeletons.range(typed.neighbours()).take(MAX_COMPARED);
        let similar = neighbours.filter(|other| typed.looks_like(other));
        Ok(similar
            .take(MAX_CANDIDATES)
            .map(|other| other.key.clone())
            .collect())
    }

    async fn catch_up(&self, known: &mut Known) -> Result<()> {
        let position = self.position();
        if known.position == position {
            return Ok(());
        }

        let query = if known.position.epoch == position.epoch {
            // `CROSS JOIN` makes SQLite start from the few changes.
            sql!(
                "SELECT DISTINCT s.lookup_key FROM changes c CROSS JOIN subjects s
                 WHERE c.seq > ? AND s.name = c.name AND s.version = c.version AND s.host IS NULL",
                known.position.seq,
            )
        } else {
            // `npm`, `nuget` and `pypi` sort after the key of every URL, which is hexadecimal.
            sql!("SELECT DISTINCT lookup_key FROM subjects WHERE lookup_key > 'n'")
        };
        let keys: Vec<LookupKey> = query.parsed_column(self).await?;

        known
            .skeletons
            .extend(keys.into_iter().filter_map(Skeleton::of));
        known.position = position;
        Ok(())
    }
}
