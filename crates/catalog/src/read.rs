//! Looking versions up by name. None of this finds an unlisted server.

use mcpdex_model::{ServerName, Version, VersionSelector};

use crate::{
    Catalog, Result, StoredVersion,
    sql::{On, ROWS_AT_ONCE},
    versions::{fetch, fetch_first, select_listed},
};

/// The stored names that equal this one if case is ignored. Only imports and mirrors can bring
/// more than one.
pub(crate) async fn spellings(name: &ServerName, on: On<'_>) -> Result<Vec<ServerName>> {
    let query = sql!(
        "SELECT name FROM servers WHERE lower_name = ?",
        name.to_ascii_lowercase(),
    );
    query.parsed_column(on).await
}

impl Catalog {
    /// The stored spelling of a name: itself, or else the only one that differs in case alone.
    pub async fn resolve(&self, name: &ServerName) -> Result<Option<ServerName>> {
        let mut spellings = spellings(name, self.into()).await?;
        if spellings.len() > 1 {
            spellings.retain(|spelling| spelling == name);
        }
        Ok(spellings.pop())
    }

    /// One version of the exact name, deleted or not.
    pub async fn version(
        &self,
        name: &ServerName,
        version: &Version,
    ) -> Result<Option<StoredVersion>> {
        let query = select_listed()
            .bind(" WHERE name = ", name)
            .bind(" AND version = ", version);
        fetch_first(query, self).await
    }

    /// The latest version of the exact name. It is a deleted one only when all are deleted.
    pub async fn latest(&self, name: &ServerName) -> Result<Option<StoredVersion>> {
        let query = select_listed().bind(" WHERE is_latest AND name = ", name);
        fetch_first(query, self).await
    }

    /// Looks a version up as a reader would: the name's case may be wrong.
    pub async fn find(
        &self,
        name: &ServerName,
        version: &VersionSelector,
    ) -> Result<Option<StoredVersion>> {
        if let Some(found) = self.find_exactly(name, version).await? {
            return Ok(Some(found));
        }

        match self.resolve(name).await? {
            Some(spelling) if spelling != *name => self.find_exactly(&spelling, version).await,
            _ => Ok(None),
        }
    }

    async fn find_exactly(
        &self,
        name: &ServerName,
        version: &VersionSelector,
    ) -> Result<Option<StoredVersion>> {
        match version {
            VersionSelector::Latest => self.latest(name).await,
            VersionSelector::Exact(version) => self.version(name, version).await,
        }
    }

    /// The latest undeleted versions of these names, in the same order.
    pub async fn latest_of(&self, names: &[ServerName]) -> Result<Vec<StoredVersion>> {
        let mut found = Vec::new();
        for names in names.chunks(ROWS_AT_ONCE) {
            let query = select_listed()
                .push(" WHERE is_latest AND status <> 'deleted'")
                .bind_list(" AND name IN ", names);

            let mut versions = fetch(query, self).await?;
            versions
                .sort_by_cached_key(|stored| names.iter().position(|name| *name == stored.name));
            found.extend(versions);
        }
        Ok(found)
    }
}
