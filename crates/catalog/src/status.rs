//! Making versions active, deprecated or deleted.

use mcpdex_model::{
    ServerName, Status, Version,
    change::{ChangeKind, Detail},
    grant::Grant,
};

use crate::{
    Catalog, CatalogError, Result, StoredVersion,
    blocks::Blocks,
    sql::Sql,
    tx::{NewChange, Tx},
    versions::{Dates, fetch, select},
};

pub struct StatusChange<'a> {
    pub status: Status,
    pub message: Option<&'a str>,
    /// Only with the status `deprecated`. Without one, a deprecated version keeps its own.
    pub successor: Option<&'a ServerName>,
    pub by: &'a Grant,
}

impl StatusChange<'_> {
    /// What an administrator deletes, its publisher cannot bring back.
    fn takes_down(&self) -> bool {
        self.by.admin && self.status == Status::Deleted
    }

    fn would_change(&self, stored: &StoredVersion) -> bool {
        stored.official.status != self.status
            || stored.official.status_message.as_deref() != self.message
            || (self.takes_down() && !stored.taken_down)
            || self
                .successor
                .is_some_and(|new| !has_successor(stored, new))
    }

    /// An owner cannot replace a successor that an administrator named.
    fn check_successor_of(&self, stored: &StoredVersion) -> Result<()> {
        if self.successor.is_none() || self.by.admin {
            return Ok(());
        }

        match stored.trust()?.imposed_successor() {
            Some(imposed) => Err(CatalogError::Forbidden(format!(
                "An administrator named {imposed} as the successor, and only an administrator \
                 can change that"
            ))),
            None => Ok(()),
        }
    }

    fn may_change(&self, stored: &StoredVersion, blocks: &Blocks) -> bool {
        let is_taken_down =
            stored.taken_down || blocks.is_taken_down(&stored.name, &stored.version);
        self.by.admin || !is_taken_down
    }

    /// Those of the named versions that are written. It is an error if none is.
    fn affected(
        &self,
        mut versions: Vec<StoredVersion>,
        blocks: &Blocks,
    ) -> Result<Vec<StoredVersion>> {
        if versions.is_empty() {
            return Err(CatalogError::NotFound);
        }

        versions.retain(|stored| self.would_change(stored));
        if versions.is_empty() {
            return Err(CatalogError::Rejected(
                "No changes to apply: status and message are already set to the provided values"
                    .into(),
            ));
        }

        versions.retain(|stored| self.may_change(stored, blocks));
        if versions.is_empty() {
            return Err(CatalogError::Forbidden(
                "An administrator deleted this, and only an administrator can change its status"
                    .into(),
            ));
        }

        for stored in &versions {
            self.check_successor_of(stored)?;
        }
        Ok(versions)
    }
}

fn has_successor(stored: &StoredVersion, successor: &ServerName) -> bool {
    let trust = stored.trust();
    trust.is_ok_and(|trust| trust.successor.as_ref() == Some(successor))
}

/// What [`Tx::write_statuses`] gives each version.
pub(crate) struct NewStatus<'a> {
    pub status: Status,
    pub message: Option<&'a str>,
    pub successor: Option<&'a ServerName>,
    pub taken_down: bool,
    pub actor: &'a str,
}

impl Catalog {
    /// Changes one version, or with `None` all of them. Returns them afterwards, newest first.
    pub async fn set_status(
        &self,
        name: &ServerName,
        version: Option<&Version>,
        change: StatusChange<'_>,
    ) -> Result<Vec<StoredVersion>> {
        let mut tx = self.begin().await?;
        tx.check_login(change.by, name).await?;
        let named = fetch(named_versions(name, version), &mut tx).await?;
        let blocks = Blocks::load(&mut tx).await?;

        let successor = match change.successor {
            Some(wanted) => Some(tx.check_successor(name, wanted).await?),
            None => None,
        };
        let change = StatusChange {
            successor: successor.as_ref(),
            ..change
        };

        let affected = change.affected(named, &blocks)?;
        let new = NewStatus {
            status: change.status,
            message: change.message,
            successor: change.successor,
            taken_down: change.takes_down(),
            actor: &change.by.actor(),
        };
        tx.write_statuses(&affected, &new).await?;

        let afterwards = fetch(named_versions(name, version), &mut tx).await?;
        tx.commit().await?;
        Ok(afterwards)
    }
}

fn named_versions(name: &ServerName, version: Option<&Version>) -> Sql {
    let mut query = select().bind(" WHERE name = ", name);
    if let Some(version) = version {
        query = query.bind(" AND version = ", version);
    }
    query.push(" ORDER BY published_at DESC")
}

impl Tx {
    /// Stores and logs the status of each version, and elects the latest again. The versions must
    /// be grouped by name.
    pub async fn write_statuses(
        &mut self,
        versions: &[StoredVersion],
        new: &NewStatus<'_>,
    ) -> Result<()> {
        let detail = Detail {
            status: Some(new.status),
            message: new.message.map(str::to_owned),
            successor: new.successor.cloned(),
            ..Detail::by(new.actor.to_owned())
        };

        for of_name in versions.chunk_by(|a, b| a.name == b.name) {
            let name = &of_name[0].name;
            for stored in of_name {
                self.write_status(stored, new).await?;
                let change = NewChange::new(ChangeKind::Status, name, Some(&stored.version));
                self.log(change, Some(&detail));
            }
            self.elect_latest(&[name], Dates::Update).await?;
        }
        Ok(())
    }

    async fn write_status(&mut self, stored: &StoredVersion, new: &NewStatus<'_>) -> Result<()> {
        let status_changed_at = if stored.official.status == new.status {
            stored.official.status_changed_at
        } else {
            self.now
        };

        let update = sql!(
            "UPDATE versions
             SET status = ?, status_message = ?, taken_down = ?,
                 status_changed_at = ?, updated_at = ?, written_at = ?
             WHERE name = ? AND version = ?",
            new.status.as_str(),
            new.message,
            new.taken_down,
            status_changed_at,
            self.now,
            self.now,
            &stored.name,
            &stored.version,
        );
        update.run(&mut *self).await?;

        let ends_deprecation = new.status != Status::Deprecated;
        let loses_successor = ends_deprecation && stored.trust()?.declared_successor().is_some();
        if new.successor.is_some() || loses_successor {
            self.write_successor(stored, new.successor).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::{
        Status::{Active, Deleted, Deprecated},
        grant::LoginMethod,
    };

    use super::*;
    use crate::testing::{NAME, numbers, stored, taken_down};

    fn publisher() -> Grant {
        Grant::new(LoginMethod::Token, "publisher")
    }

    fn admin() -> Grant {
        Grant {
            admin: true,
            ..publisher()
        }
    }

    #[test]
    fn which_versions_a_change_to_all_of_them_writes() {
        let versions = vec![
            stored("1", Active),
            stored("2", Deprecated),
            stored("3", Deleted),
            taken_down("4"),
            // Its publisher deleted it, and a takedown covers it now.
            stored("5", Deleted),
        ];
        let blocks = Blocks::takedown(NAME, "5");

        let cases = [
            (publisher(), Active, None, "2 3"),
            (publisher(), Deprecated, None, "1 3"),
            (publisher(), Deprecated, Some("Old"), "1 2 3"),
            (publisher(), Deleted, None, "1 2"),
            (admin(), Active, None, "2 3 4 5"),
            (admin(), Deleted, None, "1 2 3 5"),
        ];
        for (by, status, message, expected) in cases {
            let change = StatusChange {
                status,
                message,
                successor: None,
                by: &by,
            };
            let affected = change.affected(versions.clone(), &blocks).unwrap();

            assert_eq!(numbers(&affected), expected, "{status}");
        }
    }

    #[test]
    fn a_change_that_writes_nothing_says_why() {
        let change = StatusChange {
            status: Active,
            message: None,
            successor: None,
            by: &publisher(),
        };

        let cases = [
            (vec![], "not found"),
            (vec![stored("1", Active)], "No changes to apply"),
            (vec![taken_down("1")], "only an administrator"),
        ];
        for (versions, expected) in cases {
            let error = change.affected(versions, &Blocks::default()).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
