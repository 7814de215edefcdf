//! Looking versions up and listing them.

use mcpdex_model::{ServerName, Slug, Timestamp, Version, VersionId, VersionSelector};

use crate::{
    Catalog, Result, StoredVersion,
    log::only_server_names,
    sql::ROWS_AT_ONCE,
    versions::{fetch, fetch_one, select},
};

#[derive(Debug, Clone, Default)]
pub struct ListFilter {
    pub version: Option<VersionSelector>,
    pub written_after: Option<Timestamp>,
    pub include_deleted: bool,

    pub names: Option<Vec<ServerName>>,
    /// The slug of the collection to list in place of the whole catalogue.
    pub collection: Option<Slug>,
}

/// How many names first appeared on one day.
#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct NewNames {
    /// Days since 1970.
    pub day: i64,
    pub count: i64,
}

/// Up to this many recent writes, finding them by time beats walking every name.
const FEW_WRITES: usize = 300;

fn like_pattern(part: &str) -> String {
    format!("%{}%", part.to_ascii_lowercase().replace('_', r"\_"))
}

impl Catalog {
    /// Versions in order of name and then version, as bytes, starting after `after`.
    pub async fn list(
        &self,
        filter: &ListFilter,
        after: Option<&VersionId>,
        limit: usize,
    ) -> Result<Vec<StoredVersion>> {
        let mut query = filter
            .collection
            .as_ref()
            .map_or_else(select, crate::versions::select_in)
            .push(" WHERE TRUE");
        if let Some(VersionId { name, version }) = after {
            query = query
                .bind(" AND (name, version) > (", name)
                .bind(", ", version)
                .push(")");
        }
        query = match &filter.version {
            Some(VersionSelector::Latest) => query.push(" AND is_latest"),
            Some(VersionSelector::Exact(version)) => query.bind(" AND version = ", version),
            None => query,
        };
        if !filter.include_deleted {
            query = query.push(" AND status <> 'deleted'");
        }
        if let Some(time) = filter.written_after {
            let written: Vec<String> =
                sql!("SELECT name FROM versions WHERE written_at > $1", time)
                    .limit(FEW_WRITES)
                    .column(self)
                    .await?;
            if written.len() < FEW_WRITES && filter.collection.is_none() {
                query = query.bind_list(" AND name IN ", written);
            }
            query = query.bind(" AND written_at + 0 > ", time);
        }

        if let Some(names) = &filter.names {
            query = query.bind_list(" AND name IN ", names);
        }
        // Each name has one latest version, and this order lets the index of those serve the query.
        let order = if filter.version == Some(VersionSelector::Latest) {
            " ORDER BY name"
        } else {
            " ORDER BY name, version"
        };
        fetch(query.push(order).limit(limit), self).await
    }

    /// The names that hold `part` in any case: all of them, or those that were changed after a position of the log.
    pub async fn names_containing(
        &self,
        part: &str,
        changed_after: Option<i64>,
    ) -> Result<Vec<ServerName>> {
        if !part
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b"._-/".contains(&b))
        {
            return Ok(Vec::new());
        }
        let query = match changed_after {
            None => sql!("SELECT name FROM servers WHERE lower_name"),
            Some(seq) => sql!(
                "SELECT name FROM changes WHERE seq > $1 AND LOWER(name)",
                seq
            ),
        };
        let names = query
            .bind(" LIKE ", like_pattern(part))
            .push(r" ESCAPE '\'")
            .column(self)
            .await?;
        Ok(only_server_names(names))
    }

    /// The next entries as JSON Lines, with their observations. Empty once `after` has reached the end.
    pub async fn export_page(&self, after: &mut Option<VersionId>) -> Result<String> {
        let everything = ListFilter {
            include_deleted: true,
            ..ListFilter::default()
        };

        let mut lines = String::new();
        for version in self.list(&everything, after.as_ref(), 200).await? {
            lines.extend([
                &version.export_json(&self.observations(&version).await?),
                "\n",
            ]);
            *after = Some(VersionId {
                name: version.name,
                version: version.version,
            });
            if lines.len() > 1 << 20 {
                break;
            }
        }
        Ok(lines)
    }

    /// The stored spelling of a name: itself, or else the only one that differs in case alone.
    pub async fn resolve(&self, name: &ServerName) -> Result<Option<ServerName>> {
        let mut spellings: Vec<ServerName> = sql!(
            "SELECT name FROM servers WHERE lower_name = $1",
            name.to_ascii_lowercase()
        )
        .parsed_column(self)
        .await?;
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
        fetch_one(name, version, self).await
    }

    /// It is a deleted one only when all are.
    pub async fn latest(&self, name: &ServerName) -> Result<Option<StoredVersion>> {
        Ok(
            fetch(select().bind(" WHERE is_latest AND name = ", name), self)
                .await?
                .pop(),
        )
    }

    /// Looks a version up as a reader would: the name's case may be off.
    pub async fn find(
        &self,
        name: &ServerName,
        version: &VersionSelector,
    ) -> Result<Option<StoredVersion>> {
        let exactly = async |name: &ServerName| match version {
            VersionSelector::Latest => self.latest(name).await,
            VersionSelector::Exact(version) => self.version(name, version).await,
        };
        if let Some(found) = exactly(name).await? {
            return Ok(Some(found));
        }
        match self.resolve(name).await? {
            Some(spelling) if spelling != *name => exactly(&spelling).await,
            _ => Ok(None),
        }
    }

    /// Newest first.
    pub async fn undeleted_versions(
        &self,
        name: &ServerName,
        limit: usize,
    ) -> Result<Vec<StoredVersion>> {
        let query = select()
            .bind(" WHERE name = ", name)
            .push(" AND status <> 'deleted'");
        fetch(
            query
                .push(" ORDER BY published_at DESC, version DESC")
                .limit(limit),
            self,
        )
        .await
    }

    /// The latest undeleted versions of these names, in the same order.
    pub async fn latest_of(&self, names: &[ServerName]) -> Result<Vec<StoredVersion>> {
        let mut found = Vec::new();
        for names in names.chunks(ROWS_AT_ONCE) {
            let mut rows = fetch(
                select().bind_list(
                    " WHERE is_latest AND status <> 'deleted' AND name IN ",
                    names,
                ),
                self,
            )
            .await?;
            rows.sort_by_key(|row| names.iter().position(|name| *name == row.name));
            found.extend(rows);
        }
        Ok(found)
    }

    /// The earliest day first.
    pub async fn new_names_by_day(&self) -> Result<Vec<NewNames>> {
        sql!("SELECT since / 86400000000 AS day, COUNT(*) AS count FROM servers GROUP BY 1 ORDER BY 1")
            .all(self)
            .await
    }

    /// The names that have an undeleted version, in order.
    pub async fn names(&self, offset: usize, limit: usize) -> Result<Vec<ServerName>> {
        sql!(
            "SELECT name FROM versions WHERE is_latest AND status <> 'deleted' ORDER BY name LIMIT $1 OFFSET $2",
            limit,
            offset).parsed_column(self)
        .await
    }
}
