//! Walking through the catalogue: lists of versions and of names.

use std::collections::HashMap;

use mcpdex_model::{ServerName, Slug, Timestamp, VersionId, VersionSelector};

use crate::{
    Catalog, Result, StoredVersion,
    log::only_server_names,
    sql::Sql,
    versions::{LISTED, WHOLE_COLUMNS, fetch, select_from},
};

/// Below this many recent writes, finding them by their time is quicker than walking every name.
const FEW_WRITES: usize = 300;

#[derive(Debug, Clone, Default)]
pub struct ListFilter {
    pub version: Option<VersionSelector>,
    pub written_after: Option<Timestamp>,
    pub include_deleted: bool,
    pub names: Option<Vec<ServerName>>,
    /// The collection to list in place of the whole catalogue.
    pub collection: Option<Slug>,
}

/// How many names first appeared on one day.
#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct NewNames {
    /// Days since 1970.
    pub day: i64,
    pub count: i64,
}

impl Catalog {
    /// Versions in order of name and then version, as bytes, starting after `after`.
    pub async fn list(
        &self,
        filter: &ListFilter,
        after: Option<&VersionId>,
        limit: usize,
    ) -> Result<Vec<StoredVersion>> {
        fetch(
            self.list_query(WHOLE_COLUMNS, filter, after, limit).await?,
            self,
        )
        .await
    }

    pub(crate) async fn list_query(
        &self,
        json_columns: &'static str,
        filter: &ListFilter,
        after: Option<&VersionId>,
        limit: usize,
    ) -> Result<Sql> {
        let mut query = filter.query(json_columns, after);

        // A collection's rows have times of their own, so the shortcut would miss some.
        if let Some(time) = filter.written_after
            && filter.collection.is_none()
            && let Some(names) = self.names_written_if_few(time).await?
        {
            query = query.bind_list(" AND name IN ", names);
        }

        // Each name has one latest version, and this order lets the index of those serve the query.
        let order = match filter.version {
            Some(VersionSelector::Latest) => " ORDER BY name",
            _ => " ORDER BY name, version",
        };
        Ok(query.push(order).limit(limit))
    }

    async fn names_written_if_few(&self, after: Timestamp) -> Result<Option<Vec<String>>> {
        let query = sql!("SELECT name FROM versions WHERE written_at > ?", after);
        let names = query.limit(FEW_WRITES).column(self).await?;

        Ok((names.len() < FEW_WRITES).then_some(names))
    }

    /// The names that have an undeleted version, in order.
    pub async fn names(&self, offset: usize, limit: usize) -> Result<Vec<ServerName>> {
        let query = sql!("SELECT name FROM ").push(LISTED).append(sql!(
            " WHERE is_latest AND status <> 'deleted' ORDER BY name LIMIT ? OFFSET ?",
            limit,
            offset,
        ));
        query.parsed_column(self).await
    }

    /// The names that contain `part` in any case: all of them, or only those that were changed
    /// after a position of the log.
    pub async fn names_containing(
        &self,
        part: &str,
        changed_after: Option<i64>,
    ) -> Result<Vec<ServerName>> {
        let Some(pattern) = like_pattern(part) else {
            return Ok(Vec::new());
        };

        let query = match changed_after {
            None => sql!(
                r"SELECT name FROM servers WHERE lower_name LIKE ? ESCAPE '\'",
                pattern,
            ),
            Some(seq) => sql!(
                r"SELECT name FROM changes WHERE seq > ? AND LOWER(name) LIKE ? ESCAPE '\'",
                seq,
                pattern,
            ),
        };
        Ok(only_server_names(query.column(self).await?))
    }

    /// The earliest day first.
    pub async fn new_names_by_day(&self) -> Result<Vec<NewNames>> {
        // The divisor is the number of microseconds in a day.
        let query = sql!(
            "SELECT since / 86400000000 AS day, COUNT(*) AS count
             FROM servers
             GROUP BY day
             ORDER BY day"
        );
        query.all(self).await
    }

    /// When the first version of each of these servers was published, here or elsewhere.
    pub async fn first_published(
        &self,
        names: &[ServerName],
    ) -> Result<HashMap<ServerName, Timestamp>> {
        let query = sql!("SELECT name, since FROM servers").bind_list(" WHERE name IN ", names);
        let rows = query.all::<SinceRow>(self).await?;
        Ok(rows
            .into_iter()
            .map(|row| (row.name, Timestamp(row.since)))
            .collect())
    }
}

#[derive(sqlx::FromRow)]
struct SinceRow {
    #[sqlx(try_from = "String")]
    name: ServerName,
    since: i64,
}

impl ListFilter {
    /// The query without its order. More conditions can follow.
    pub(crate) fn query(&self, json_columns: &'static str, after: Option<&VersionId>) -> Sql {
        let mut query = select_from(json_columns, self.collection.as_ref()).push(" WHERE TRUE");

        if let Some(VersionId { name, version }) = after {
            query = query.append(sql!(" AND (name, version) > (?, ?)", name, version));
        }
        query = match &self.version {
            Some(VersionSelector::Latest) => query.push(" AND is_latest"),
            Some(VersionSelector::Exact(version)) => query.bind(" AND version = ", version),
            None => query,
        };
        if !self.include_deleted {
            query = query.push(" AND status <> 'deleted'");
        }
        if let Some(time) = self.written_after {
            // `+ 0` rules out the index of times, whose rows would all have to be sorted by name.
            query = query.bind(" AND written_at + 0 > ", time);
        }
        if let Some(names) = &self.names {
            query = query.bind_list(" AND name IN ", names);
        }
        query
    }
}

/// A pattern for `LIKE` that finds `part` in a lower-case name. `None` if no name can contain it.
fn like_pattern(part: &str) -> Option<String> {
    let is_in_names = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-' | '/');
    if !part.chars().all(is_in_names) {
        return None;
    }

    let escaped = part.to_ascii_lowercase().replace('_', r"\_");
    Some(format!("%{escaped}%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_has_no_wildcards() {
        let cases = [
            ("Example/App", Some("%example/app%")),
            ("a_b", Some(r"%a\_b%")),
            ("a%b", None),
            (r"a\b", None),
            ("é", None),
        ];
        for (part, expected) in cases {
            assert_eq!(like_pattern(part).as_deref(), expected);
        }
    }
}
