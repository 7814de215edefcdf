//! Lifting the takedown of versions.

use mcpdex_model::{Status, trust::Origin};

use crate::{Result, StoredVersion, status::NewStatus, tx::Tx};

/// `at_source` is `None` if no source supplies the version any more.
fn restored_status(origin: Origin, at_source: Option<Status>) -> Status {
    match origin {
        Origin::Mirror => at_source.unwrap_or(Status::Deleted),
        Origin::Published | Origin::Import | Origin::Operator => Status::Active,
    }
}

impl Tx {
    /// `versions` are grouped by name.
    pub(super) async fn restore(&mut self, versions: &[StoredVersion], actor: &str) -> Result<()> {
        let mut active = Vec::new();
        let mut deprecated = Vec::new();
        let mut deleted = Vec::new();

        for of_name in versions.chunk_by(|a, b| a.name == b.name) {
            let statuses = self.statuses_at_source(&of_name[0].name).await?;
            for stored in of_name {
                let at_source = statuses.get(&stored.version).copied();
                match restored_status(stored.trust()?.origin, at_source) {
                    Status::Active => active.push(stored.clone()),
                    Status::Deprecated => deprecated.push(stored.clone()),
                    Status::Deleted => deleted.push(stored.clone()),
                }
            }
        }

        for (versions, status, message) in [
            (active, Status::Active, None),
            (
                deprecated,
                Status::Deprecated,
                Some("Deprecated at its source"),
            ),
            (
                deleted,
                Status::Deleted,
                Some("Its source no longer supplies it"),
            ),
        ] {
            let new = NewStatus {
                status,
                message,
                successor: None,
                taken_down: false,
                actor,
            };
            self.write_statuses(&versions, &new).await?;
        }
        Ok(())
    }
}
