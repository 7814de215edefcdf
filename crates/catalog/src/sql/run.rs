//! Running a statement, and reading its rows.

use serde::de::DeserializeOwned;
use sqlx::{
    AssertSqlSafe, Database, Encode, FromRow, Type, postgres::PgRow, query::Query,
    sqlite::SqliteRow,
};

use super::{Argument, Dialect, Sql};
use crate::{
    Catalog, CatalogError, Result,
    db::Db,
    tx::{Connection, Tx},
};

/// Where a statement runs. Callers pass a `&Catalog` or a `&mut Tx`, which convert to this.
pub(crate) enum On<'a> {
    /// On its own: a query on a read connection, and [`Sql::run`] on a write connection.
    Pool(&'a Db),
    /// Inside a write.
    Tx(&'a mut Connection),
}

impl On<'_> {
    /// Lends the same place to one more statement.
    pub fn again(&mut self) -> On<'_> {
        match self {
            Self::Pool(db) => On::Pool(db),
            Self::Tx(connection) => On::Tx(connection),
        }
    }

    fn dialect(&self) -> Dialect {
        match self {
            Self::Pool(Db::Sqlite { .. }) | Self::Tx(Connection::Sqlite(_)) => Dialect::Sqlite,
            Self::Pool(Db::Postgres { .. }) | Self::Tx(Connection::Postgres(_)) => {
                Dialect::Postgres
            }
        }
    }
}

impl<'a> From<&'a Catalog> for On<'a> {
    fn from(catalog: &'a Catalog) -> Self {
        Self::Pool(&catalog.db)
    }
}

impl<'a> From<&'a mut Tx> for On<'a> {
    fn from(tx: &'a mut Tx) -> Self {
        Self::Tx(&mut tx.connection)
    }
}

/// What a row of either database can be read as. `#[derive(sqlx::FromRow)]` gives it.
pub(crate) trait Row: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> {}

impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>> Row for T {}

enum Rows {
    Sqlite(Vec<SqliteRow>),
    Postgres(Vec<PgRow>),
}

// The futures of sqlx are large. Boxing them here keeps those of all callers small.
impl Sql {
    /// Runs a statement that writes, and returns the number of rows that it changed.
    pub async fn run(self, on: impl Into<On<'_>>) -> Result<u64> {
        Box::pin(self.execute(on.into())).await
    }

    pub async fn all<T: Row>(self, on: impl Into<On<'_>>) -> Result<Vec<T>> {
        let rows: sqlx::Result<_> = match Box::pin(self.fetch(on.into())).await? {
            Rows::Sqlite(rows) => rows.iter().map(T::from_row).collect(),
            Rows::Postgres(rows) => rows.iter().map(T::from_row).collect(),
        };
        Ok(rows?)
    }

    /// The first row, if there is one.
    pub async fn optional<T: Row>(self, on: impl Into<On<'_>>) -> Result<Option<T>> {
        let rows = self.all(on).await?;
        Ok(rows.into_iter().next())
    }

    /// The first row, which must exist.
    pub async fn one<T: Row>(self, on: impl Into<On<'_>>) -> Result<T> {
        let row = self.optional(on).await?;
        Ok(row.ok_or(sqlx::Error::RowNotFound)?)
    }

    /// The only column of every row.
    pub async fn column<T>(self, on: impl Into<On<'_>>) -> Result<Vec<T>>
    where
        (T,): Row,
    {
        let rows = self.all(on).await?;
        Ok(rows.into_iter().map(|(value,)| value).collect())
    }

    /// The only column of every row, as a checked type such as `ServerName`.
    pub async fn parsed_column<T>(self, on: impl Into<On<'_>>) -> Result<Vec<T>>
    where
        T: TryFrom<String, Error = String>,
    {
        let mut values = Vec::new();
        for text in self.column::<String>(on).await? {
            values.push(T::try_from(text).map_err(CatalogError::Unreadable)?);
        }
        Ok(values)
    }

    /// The only column of the first row.
    pub async fn value<T>(self, on: impl Into<On<'_>>) -> Result<Option<T>>
    where
        (T,): Row,
    {
        let row = self.optional(on).await?;
        Ok(row.map(|(value,)| value))
    }

    /// The only column of the first row, read as JSON.
    pub async fn json<T: DeserializeOwned>(self, on: impl Into<On<'_>>) -> Result<Option<T>> {
        match self.value::<String>(on).await? {
            Some(text) => Ok(Some(serde_json::from_str(&text)?)),
            None => Ok(None),
        }
    }

    /// The result of a `SELECT COUNT(*)`.
    pub async fn count(self, on: impl Into<On<'_>>) -> Result<usize> {
        let count: i64 = self.value(on).await?.unwrap_or(0);
        Ok(count.try_into().unwrap_or(0))
    }

    /// Whether a query finds any row.
    pub async fn exists(self, on: impl Into<On<'_>>) -> Result<bool> {
        let row: Option<()> = self.limit(1).optional(on).await?;
        Ok(row.is_some())
    }

    async fn fetch(self, on: On<'_>) -> Result<Rows> {
        let sql = self.in_dialect(on.dialect())?;

        Ok(match on {
            On::Pool(Db::Sqlite { read, .. }) => Rows::Sqlite(sql.query().fetch_all(read).await?),
            On::Pool(Db::Postgres { read, .. }) => {
                Rows::Postgres(sql.query().fetch_all(read).await?)
            }
            On::Tx(Connection::Sqlite(tx)) => Rows::Sqlite(sql.query().fetch_all(&mut **tx).await?),
            On::Tx(Connection::Postgres(tx)) => {
                Rows::Postgres(sql.query().fetch_all(&mut **tx).await?)
            }
        })
    }

    async fn execute(self, on: On<'_>) -> Result<u64> {
        let sql = self.in_dialect(on.dialect())?;

        Ok(match on {
            On::Pool(Db::Sqlite { write, .. }) => sql.query().execute(write).await?.rows_affected(),
            On::Pool(Db::Postgres { unlogged, .. }) => {
                sql.query().execute(unlogged).await?.rows_affected()
            }
            On::Tx(Connection::Sqlite(tx)) => sql.query().execute(&mut **tx).await?.rows_affected(),
            On::Tx(Connection::Postgres(tx)) => {
                sql.query().execute(&mut **tx).await?.rows_affected()
            }
        })
    }

    fn query<DB: Database>(self) -> Query<'static, DB, DB::Arguments>
    where
        Option<i64>: Encode<'static, DB> + Type<DB>,
        Option<String>: Encode<'static, DB> + Type<DB>,
        Option<bool>: Encode<'static, DB> + Type<DB>,
    {
        let mut query = sqlx::query(AssertSqlSafe(self.text));
        for argument in self.arguments {
            query = match argument {
                Argument::Integer(value) => query.bind(value),
                Argument::Text(value) => query.bind(value),
                Argument::Flag(value) => query.bind(value),
            };
        }
        query
    }
}
