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
}
