//! Queries whose rows are versions. Start with [`select`], add conditions, and [`fetch`].

use mcpdex_model::{Official, ServerName, Slug, Timestamp, Version, VersionId};

use crate::{
    Result, StoredVersion,
    error::parse_text,
    sql::{On, Sql},
};

const SELECT_SCALARS: &str = "
    SELECT name, version, is_latest, status, status_message, taken_down,
           status_changed_at, published_at, updated_at, ";

/// The columns that hold JSON.
pub(crate) const WHOLE_COLUMNS: &str = "trust, observed, document";

#[derive(sqlx::FromRow)]
struct VersionRow {
    #[sqlx(try_from = "String")]
    name: ServerName,
    #[sqlx(try_from = "String")]
    version: Version,
    is_latest: bool,
    status: String,
    status_message: Option<String>,
    taken_down: bool,
    status_changed_at: i64,
    published_at: i64,
    updated_at: i64,
    trust: String,
    observed: Option<String>,
    document: String,
}

impl VersionRow {
    fn parse(self) -> Result<StoredVersion> {
        Ok(StoredVersion {
            name: self.name,
            version: self.version,
            official: Official {
                status: parse_text(&self.status)?,
                status_changed_at: Timestamp(self.status_changed_at),
                status_message: self.status_message,
                published_at: Timestamp(self.published_at),
                updated_at: Timestamp(self.updated_at),
                is_latest: self.is_latest,
            },
            taken_down: self.taken_down,
            document: self.document,
            trust: self.trust,
            observed: self.observed,
        })
    }
}

/// The columns `name` and `version`.
#[derive(sqlx::FromRow)]
pub(crate) struct IdRow {
    #[sqlx(try_from = "String")]
    name: ServerName,
    #[sqlx(try_from = "String")]
    version: Version,
}

impl From<IdRow> for VersionId {
    fn from(IdRow { name, version }: IdRow) -> Self {
        Self { name, version }
    }
}

/// The start of a query for [`fetch`].
pub(crate) fn select() -> Sql {
    select_from(WHOLE_COLUMNS, None)
}

/// Like [`select`], with a choice of the JSON columns, and of a collection to read from.
pub(crate) fn select_from(json_columns: &'static str, collection: Option<&Slug>) -> Sql {
    let select = sql!(SELECT_SCALARS).push(json_columns).push(" FROM ");
    match collection {
        Some(slug) => select.append(shown_in(slug)),
        None => select.push("versions"),
    }
}

/// The versions as a collection shows them. One that it served before, and serves no longer, reads
/// as deleted.
fn shown_in(slug: &Slug) -> Sql {
    sql!(
        "(SELECT m.name, m.version, m.is_latest,
                 v.taken_down, v.published_at, v.trust, v.observed, v.document,
                 CASE WHEN m.served THEN v.status ELSE 'deleted' END
                     AS status,
                 CASE WHEN m.served THEN v.status_message ELSE 'Not in this collection any more' END
                     AS status_message,
                 CASE WHEN m.served THEN v.status_changed_at ELSE m.written_at END
                     AS status_changed_at,
                 CASE WHEN m.written_at > v.updated_at THEN m.written_at ELSE v.updated_at END
                     AS updated_at,
                 CASE WHEN m.written_at > v.written_at THEN m.written_at ELSE v.written_at END
                     AS written_at
          FROM members m
          JOIN versions v ON v.name = m.name AND v.version = m.version
          WHERE m.slug = ? AND m.was_served) AS shown",
        slug,
    )
}

pub(crate) async fn fetch(query: Sql, on: impl Into<On<'_>>) -> Result<Vec<StoredVersion>> {
    let rows: Vec<VersionRow> = query.all(on).await?;
    rows.into_iter().map(VersionRow::parse).collect()
}

/// Runs a query that finds at most one version.
pub(crate) async fn fetch_first(
    query: Sql,
    on: impl Into<On<'_>>,
) -> Result<Option<StoredVersion>> {
    let row: Option<VersionRow> = query.optional(on).await?;
    row.map(VersionRow::parse).transpose()
}

pub(crate) async fn fetch_one(
    name: &ServerName,
    version: &Version,
    on: impl Into<On<'_>>,
) -> Result<Option<StoredVersion>> {
    let query = select()
        .bind(" WHERE name = ", name)
        .bind(" AND version = ", version);
    fetch_first(query, on).await
}

/// Runs a query that selects `name` and `version`.
pub(crate) async fn fetch_ids(query: Sql, on: impl Into<On<'_>>) -> Result<Vec<VersionId>> {
    let rows: Vec<IdRow> = query.all(on).await?;
    Ok(rows.into_iter().map(VersionId::from).collect())
}
