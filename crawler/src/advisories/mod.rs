//! Keeps a copy of OSV's advisories, so that no package's name has to leave the registry.
//!
//! `dump` loads a ZIP or a folder of records. `osv` downloads a dump once a day, and fetches the
//! records that have changed in between.

mod dump;
mod osv;
mod settings;

pub use dump::{Loaded, load};
use mcpdex_catalog::{Job, Result};
use mcpdex_model::time::MINUTE;
pub use settings::AdvisorySettings;

use self::osv::Folder;
use crate::{Worker, job::JobEnd};

impl Worker {
    pub(crate) async fn update_advisories(&self, job: &Job) -> Result<JobEnd> {
        let settings = &self.settings.advisories;
        let Some(base) = &settings.advisories else {
            return Ok(JobEnd::Done);
        };

        let name = &job.target;
        let mut dumps = self.catalog.advisory_dumps().await?;
        let mut state = dumps.remove(name).unwrap_or_default();
        let mut wait = settings.advisories_interval;

        let folder = Folder::new(&self.net, base, name);
        match folder.update(&self.catalog, &state).await {
            Ok(updated) => state = updated,
            Err(error) => {
                let why = format!("{error:#}");
                tracing::warn!(
                    folder = name,
                    why,
                    "Advisories could not be updated; those that are loaded stay."
                );
                state.failure = Some(why);
                wait = wait.min(15 * MINUTE);
            }
        }

        self.catalog.set_advisory_dump(name, &state).await?;
        Ok(JobEnd::repeat_after(wait))
    }

    /// Fails if the last update of one of this worker's dumps failed.
    pub(crate) async fn check_advisories(&self) -> anyhow::Result<()> {
        let mut dumps = self.catalog.advisory_dumps().await?;
        for folder in self.settings.advisories.folders() {
            if let Some(why) = dumps.remove(&folder).and_then(|state| state.failure) {
                anyhow::bail!("the advisories of {folder} could not be updated: {why}");
            }
        }
        Ok(())
    }
}
