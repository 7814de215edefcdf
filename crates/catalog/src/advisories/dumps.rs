//! How far the worker has read each of OSV's dumps.

use std::collections::{BTreeMap, BTreeSet};

use mcpdex_advisories::Ecosystem;
use mcpdex_model::{Timestamp, json};
use serde::{Deserialize, Serialize};

use crate::{Catalog, Result};

/// It is stored as JSON, so members may only be added.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DumpState {
    /// When the whole dump was last loaded.
    pub loaded_at: Option<Timestamp>,
    /// Every record that was modified up to this time has been read.
    pub read_through: Option<Timestamp>,
    /// The types of package that it covers.
    pub ecosystems: BTreeSet<Ecosystem>,
    /// How many of its records could not be read.
    pub skipped: usize,
    /// Why the last update failed, if it did.
    pub failure: Option<String>,
}

impl Catalog {
    /// By the name of the dump's folder.
    pub async fn advisory_dumps(&self) -> Result<BTreeMap<String, DumpState>> {
        let query = sql!("SELECT folder, state FROM advisory_dumps");
        let mut dumps = BTreeMap::new();
        for (folder, state) in query.all::<(String, String)>(self).await? {
            dumps.insert(folder, serde_json::from_str(&state)?);
        }
        Ok(dumps)
    }

    pub async fn set_advisory_dump(&self, folder: &str, state: &DumpState) -> Result<()> {
        let upsert = sql!(
            "INSERT INTO advisory_dumps (folder, state) VALUES (?, ?)
             ON CONFLICT (folder) DO UPDATE SET state = excluded.state",
            folder,
            json::to_string(state),
        );
        upsert.run(self).await?;
        Ok(())
    }
}
