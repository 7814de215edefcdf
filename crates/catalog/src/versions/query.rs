//! Queries whose rows are versions. Start with [`select`], add conditions, and [`fetch`].

use std::str::FromStr;

use mcpdex_model::{
    Official, ServerName, Slug, Timestamp, Version, VersionId, advisory::AdvisoryCounts,
};
use sqlx::{ColumnIndex, Decode, FromRow, Type};

use crate::{
    Result, StoredVersion,
    sql::{On, Sql},
};

const SELECT_SCALARS: &str = "
    SELECT name, version, is_latest, status, status_message,
           status_changed_at, published_at, updated_at, taken_down, advisories, ";

/// The table `versions` without the servers that only one collection shows.
pub(crate) const LISTED: &str = "(SELECT * FROM versions WHERE origin <> 'operator') AS listed";

/// The columns that hold JSON.
pub(crate) const WHOLE_COLUMNS: &str = "trust, observed, document";

/// Read by position, in the order of [`select_from`]. This is the hottest query, and looking all
/// columns up by name in each row makes a list measurably slower.
struct VersionRow(StoredVersion);

impl<'r, R: sqlx::Row> FromRow<'r, R> for VersionRow
where
    usize: ColumnIndex<R>,
    &'r str: Decode<'r, R::Database> + Type<R::Database>,
    String: Decode<'r, R::Database> + Type<R::Database>,
    bool: Decode<'r, R::Database> + Type<R::Database>,
    i64: Decode<'r, R::Database> + Type<R::Database>,
{
    fn from_row(row: &'r R) -> sqlx::Result<Self> {
        Ok(Self(StoredVersion {
            name: parse_column(row.try_get(0)?)?,
            version: parse_column(row.try_get(1)?)?,
            official: Official {
                is_latest: row.try_get(2)?,
                status: parse_column(row.try_get(3)?)?,
                status_message: row.try_get(4)?,
                status_changed_at: Timestamp(row.try_get(5)?),
                published_at: Timestamp(row.try_get(6)?),
                updated_at: Timestamp(row.try_get(7)?),
            },
            taken_down: row.try_get(8)?,
            advisories: parse_counts(row.try_get(9)?)?,
            trust: row.try_get(10)?,
            observed: row.try_get(11)?,
            document: row.try_get(12)?,
        }))
    }
}

fn parse_column<T: FromStr<Err = String>>(text: &str) -> sqlx::Result<T> {
    text.parse()
        .map_err(|why: String| sqlx::Error::Decode(why.into()))
}

fn parse_counts(text: Option<&str>) -> sqlx::Result<AdvisoryCounts> {
    let counts = text.map(serde_json::from_str).transpose();
    let counts = counts.map_err(|error| sqlx::Error::Decode(error.into()))?;
    Ok(counts.unwrap_or_default())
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

/// The start of a query for [`fetch`], for writes and jobs. It finds unlisted servers too, so what
/// is shown to a reader starts with [`select_listed`] or [`select_from`].
pub(crate) fn select() -> Sql {
    sql!(SELECT_SCALARS)
        .push(WHOLE_COLUMNS)
        .push(" FROM versions")
}

/// Like [`select`], for a reader of the whole catalogue.
pub(crate) fn select_listed() -> Sql {
    select_from(WHOLE_COLUMNS, None)
}

/// Like [`select_listed`], with a choice of the JSON columns, and of a collection to read from.
pub(crate) fn select_from(json_columns: &'static str, collection: Option<&Slug>) -> Sql {
    let select = sql!(SELECT_SCALARS).push(json_columns).push(" FROM ");
    match collection {
        Some(slug) => select.append(shown_in(slug)),
        None => select.push(LISTED),
    }
}

/// The versions as a collection shows them. One that it served before, and serves no longer, reads
/// as deleted.
fn shown_in(slug: &Slug) -> Sql {
    sql!(
        "(SELECT m.name, m.version, m.is_latest,
                 v.taken_down, v.advisories, v.published_at, v.trust, v.observed, v.document,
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
    Ok(rows.into_iter().map(|row| row.0).collect())
}

/// Runs a query that finds at most one version.
pub(crate) async fn fetch_first(
    query: Sql,
    on: impl Into<On<'_>>,
) -> Result<Option<StoredVersion>> {
    let row: Option<VersionRow> = query.optional(on).await?;
    Ok(row.map(|row| row.0))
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

/// Its `document` is empty.
pub(crate) async fn fetch_without_document(
    id: &VersionId,
    on: On<'_>,
) -> Result<Option<StoredVersion>> {
    let query = sql!(SELECT_SCALARS)
        .bind("trust, observed, '' FROM versions WHERE name = ", &id.name)
        .bind(" AND version = ", &id.version);
    fetch_first(query, on).await
}

/// Runs a query that selects `name` and `version`.
pub(crate) async fn fetch_ids(query: Sql, on: impl Into<On<'_>>) -> Result<Vec<VersionId>> {
    let rows: Vec<IdRow> = query.all(on).await?;
    Ok(rows.into_iter().map(VersionId::from).collect())
}
