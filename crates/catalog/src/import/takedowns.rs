//! Keeping a version taken down that was taken down where it was exported.

use mcpdex_model::{
    Entry,
    change::{ChangeKind, Detail},
};

use crate::{
    Result,
    tx::{NewChange, Tx},
};

impl Tx {
    /// Only a version that an import has stored as deleted is taken down, so a file has no say over
    /// what was published here. Returns how many were.
    pub(super) async fn import_takedowns(&mut self, entries: &[Entry]) -> Result<usize> {
        let mut count = 0;

        for entry in entries {
            if !entry.is_taken_down {
                continue;
            }

            let update = sql!(
                "UPDATE versions SET taken_down = TRUE
                 WHERE name = ? AND version = ?
                   AND origin = 'import' AND status = 'deleted' AND NOT taken_down",
                entry.name(),
                entry.version(),
            );
            if update.run(&mut *self).await? == 0 {
                self.warn_if_still_listed(entry).await?;
                continue;
            }

            let detail = Detail {
                message: entry.status_message.clone(),
                ..Detail::by("import".into())
            };
            let change = NewChange::new(ChangeKind::TakenDown, entry.name(), Some(entry.version()));
            self.log(change, Some(&detail));
            count += 1;
        }
        Ok(count)
    }

    async fn warn_if_still_listed(&mut self, entry: &Entry) -> Result<()> {
        let listed = sql!(
            "SELECT 1 FROM versions WHERE name = ? AND version = ? AND status <> 'deleted'",
            entry.name(),
            entry.version(),
        );
        if listed.exists(self).await? {
            tracing::warn!(
                name = %entry.name(),
                version = entry.version().as_str(),
                "The file has this version as taken down, but ours stays. To follow it, run `mcpdex moderate takedown`."
            );
        }
        Ok(())
    }
}
