//! The server that an owner names in place of a deprecated one.
//!
//! It is kept in the version's trust block, as is one that an administrator names in `moderation`.

use mcpdex_model::{ServerName, json, trust::SuccessorSource};

use crate::{
    Catalog, CatalogError, Result, StoredVersion,
    read::spellings,
    tx::Tx,
    versions::{fetch_first, fetch_one, select_listed},
};

impl Catalog {
    /// The version's successor, unless that has been deleted since or was never listed here.
    pub async fn listed_successor(&self, version: &StoredVersion) -> Result<Option<ServerName>> {
        let Some(successor) = version.trust()?.successor else {
            return Ok(None);
        };
        let listed = self.latest_of(&[successor]).await?.pop();
        Ok(listed.map(|latest| latest.name))
    }
}

impl Tx {
    /// The successor as it is spelt here. It must be a listed server other than `name`.
    pub async fn check_successor(
        &mut self,
        name: &ServerName,
        wanted: &ServerName,
    ) -> Result<ServerName> {
        if wanted.eq_ignore_ascii_case(name) {
            return Err(CatalogError::Rejected(format!(
                "{name} cannot be its own successor; name another server"
            )));
        }

        let mut spellings = spellings(wanted, (&mut *self).into()).await?;
        spellings.sort_by_key(|spelling| spelling != wanted);
        for spelling in spellings {
            let query = select_listed().bind(" WHERE is_latest AND name = ", &spelling);
            let latest = fetch_first(query, &mut *self).await?;
            if latest.is_some_and(|latest| !latest.is_deleted()) {
                return Ok(spelling);
            }
        }
        Err(CatalogError::Rejected(format!(
            "the successor {wanted} is not listed here; check its name, or publish it first"
        )))
    }

    /// Names the owner's choice, or with `None` takes the successor away.
    pub async fn write_successor(
        &mut self,
        version: &StoredVersion,
        successor: Option<&ServerName>,
    ) -> Result<()> {
        // It is read again, because an erasure has rewritten the trust block by now.
        let stored = fetch_one(&version.name, &version.version, &mut *self).await?;
        let mut trust = stored.ok_or(CatalogError::NotFound)?.trust()?;
        trust.successor = successor.cloned();
        trust.successor_source = successor.map(|_| SuccessorSource::Owner);

        let update = sql!(
            "UPDATE versions SET trust = ? WHERE name = ? AND version = ?",
            json::to_string(&trust),
            &version.name,
            &version.version,
        );
        update.run(self).await?;
        Ok(())
    }
}
