//! One statement, with its arguments, that runs on either database.

use std::fmt::Write;

use mcpdex_model::{
    Digest, NamePattern, Namespace, ServerName, Slug, SubjectKey, Timestamp, Version,
};
use sqlx::{AssertSqlSafe, FromRow, postgres::PgRow, sqlite::SqliteRow};

use crate::{
    Catalog, CatalogError, Result,
    db::Db,
    tx::{Connection, Tx},
};

macro_rules! row {
    ($($argument:expr),* $(,)?) => {
        vec![$($crate::sql::IntoArgument::into_argument($argument)),*]
    };
}

/// The text is always a literal, so values can only arrive as arguments.
macro_rules! sql {
    ($text:expr $(, $argument:expr)* $(,)?) => {
        $crate::sql::Sql::new($text, row![$($argument),*])
    };
}

/// A round trip costs more than a row, and this many stay well below either database's limit on arguments.
pub(crate) const ROWS_AT_ONCE: usize = 200;

/// Typed even when null, as PostgreSQL requires.
pub(crate) enum Argument {
    Integer(Option<i64>),
    Text(Option<String>),
    Flag(Option<bool>),
}

pub(crate) trait IntoArgument {
    fn into_argument(self) -> Argument;
}

impl IntoArgument for Argument {
    fn into_argument(self) -> Argument {
        self
    }
}

macro_rules! arguments {
    ($($from:ty => $variant:ident($convert:expr)),+ $(,)?) => {$(
        impl IntoArgument for $from {
            fn into_argument(self) -> Argument {
                Some(self).into_argument()
            }
        }

        impl IntoArgument for Option<$from> {
            fn into_argument(self) -> Argument {
                Argument::$variant(self.map($convert))
            }
        }
    )+};
}

arguments! {
    i64 => Integer(i64::from),
    usize => Integer(|number| number.try_into().unwrap_or(i64::MAX)),
    Timestamp => Integer(|time| time.0),
    bool => Flag(bool::from),
    // No stored text holds NUL, and PostgreSQL fails on it even in a comparison.
    &str => Text(|text| text.replace('\0', "\u{fffd}")),
    &String => Text(|text| text.replace('\0', "\u{fffd}")),
    String => Text(|text| if text.contains('\0') { text.replace('\0', "\u{fffd}") } else { text }),
}

/// These were checked when they were made, and none can hold NUL.
macro_rules! checked_text_arguments {
    ($($from:ty),+) => {
        arguments! {$(
            $from => Text(String::from),
            &$from => Text(|text| text.as_str().to_owned()),
        )+}
    };
}

checked_text_arguments!(
    Digest,
    NamePattern,
    Namespace,
    ServerName,
    Slug,
    SubjectKey,
    Version
);

pub(crate) trait Row: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> {}
impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow>> Row for T {}

/// Where a statement runs: on a pool, or inside a write.
pub(crate) enum On<'a> {
    Pool(&'a Db),
    Tx(&'a mut Connection),
}

impl On<'_> {
    pub fn again(&mut self) -> On<'_> {
        match self {
            Self::Pool(db) => On::Pool(db),
            Self::Tx(connection) => On::Tx(connection),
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

/// Its text has a `?` for each argument that was bound, and no other. `$1` and so on may name any argument.
pub(crate) struct Sql {
    text: String,
    arguments: Vec<Argument>,
}

enum Rows {
    Sqlite(Vec<SqliteRow>),
    Postgres(Vec<PgRow>),
}

macro_rules! bound {
    ($sql:expr) => {{
        let Sql { text, arguments } = $sql;
        arguments
            .into_iter()
            .fold(
                sqlx::query(AssertSqlSafe(text)),
                |query, argument| match argument {
                    Argument::Integer(value) => query.bind(value),
                    Argument::Text(value) => query.bind(value),
                    Argument::Flag(value) => query.bind(value),
                },
            )
    }};
}

impl Sql {
    pub fn new(text: &'static str, arguments: Vec<Argument>) -> Self {
        Self {
            text: text.to_owned(),
            arguments,
        }
    }

    /// For text that names a table of our own schema.
    pub fn about_table(text: String) -> Self {
        Self {
            text,
            arguments: Vec::new(),
        }
    }

    pub fn push(mut self, text: &'static str) -> Self {
        self.text += text;
        self
    }

    /// Appends `text`, then a placeholder for `argument`.
    pub fn bind(mut self, text: &'static str, argument: impl IntoArgument) -> Self {
        self.arguments.push(argument.into_argument());
        self.push(text).push("?")
    }

    /// For statements that run often: SQLite prepares one again each time that its limit is bound.
    pub fn limit(mut self, rows: usize) -> Self {
        let _ = write!(
            self.text,
            " LIMIT {}",
            i64::try_from(rows).unwrap_or(i64::MAX)
        );
        self
    }

    /// Appends `text`, then a list for `IN`. An empty list matches nothing.
    pub fn bind_list(
        self,
        text: &'static str,
        items: impl IntoIterator<Item = impl IntoArgument>,
    ) -> Self {
        items
            .into_iter()
            .fold(self.push(text).push("(NULL"), |sql, item| {
                sql.bind(", ", item)
            })
            .push(")")
    }

    /// Appends `VALUES` with these rows.
    pub fn values(self, rows: impl IntoIterator<Item = Vec<Argument>>) -> Self {
        let mut sql = self.push(" VALUES ");
        for (number, row) in rows.into_iter().enumerate() {
            let lead = |at| {
                if at > 0 {
                    ", "
                } else if number > 0 {
                    ", ("
                } else {
                    "("
                }
            };
            sql = row
                .into_iter()
                .enumerate()
                .fold(sql, |sql, (at, argument)| sql.bind(lead(at), argument))
                .push(")");
        }
        sql
    }

    /// PostgreSQL takes only numbered placeholders. In SQLite, binding them takes time that grows with their square,
    /// so it gets them only where the text has some already.
    fn in_dialect(self, on: &On<'_>) -> Self {
        let is_sqlite = matches!(
            on,
            On::Pool(Db::Sqlite { .. }) | On::Tx(Connection::Sqlite(_))
        );
        if is_sqlite && !self.text.contains('$') {
            return self;
        }
        let mut parts = self.text.split('?');
        let first = self.arguments.len() + 2 - parts.clone().count();
        let mut text = parts.next().unwrap_or_default().to_owned();
        for (number, part) in (first..).zip(parts) {
            let _ = write!(text, "${number}{part}");
        }
        Self { text, ..self }
    }

    async fn fetch(self, on: On<'_>) -> Result<Rows> {
        let sql = self.in_dialect(&on);
        Ok(match on {
            On::Pool(Db::Sqlite { read, .. }) => Rows::Sqlite(bound!(sql).fetch_all(read).await?),
            On::Pool(Db::Postgres { read, .. }) => {
                Rows::Postgres(bound!(sql).fetch_all(read).await?)
            }
            On::Tx(Connection::Sqlite(tx)) => Rows::Sqlite(bound!(sql).fetch_all(&mut **tx).await?),
            On::Tx(Connection::Postgres(tx)) => {
                Rows::Postgres(bound!(sql).fetch_all(&mut **tx).await?)
            }
        })
    }

    async fn execute(self, on: On<'_>) -> Result<u64> {
        let sql = self.in_dialect(&on);
        Ok(match on {
            On::Pool(Db::Sqlite { write, .. }) => bound!(sql).execute(write).await?.rows_affected(),
            On::Pool(Db::Postgres { write, .. }) => {
                bound!(sql).execute(write).await?.rows_affected()
            }
            On::Tx(Connection::Sqlite(tx)) => bound!(sql).execute(&mut **tx).await?.rows_affected(),
            On::Tx(Connection::Postgres(tx)) => {
                bound!(sql).execute(&mut **tx).await?.rows_affected()
            }
        })
    }

    /// Returns the number of rows that were changed.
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

    pub async fn optional<T: Row>(self, on: impl Into<On<'_>>) -> Result<Option<T>> {
        Ok(self.all(on).await?.into_iter().next())
    }

    pub async fn one<T: Row>(self, on: impl Into<On<'_>>) -> Result<T> {
        Ok(self.optional(on).await?.ok_or(sqlx::Error::RowNotFound)?)
    }

    /// The only column of every row.
    pub async fn column<T>(self, on: impl Into<On<'_>>) -> Result<Vec<T>>
    where
        (T,): Row,
    {
        Ok(self
            .all(on)
            .await?
            .into_iter()
            .map(|(value,)| value)
            .collect())
    }

    /// The only column of every row, as a checked type such as [`ServerName`].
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
        Ok(self.optional(on).await?.map(|(value,)| value))
    }

    /// The only column of the first row, read as JSON.
    pub async fn json<T: serde::de::DeserializeOwned>(
        self,
        on: impl Into<On<'_>>,
    ) -> Result<Option<T>> {
        Ok(self
            .value::<String>(on)
            .await?
            .map(|body| serde_json::from_str(&body))
            .transpose()?)
    }

    /// The result of a `SELECT COUNT(*)`.
    pub async fn count(self, on: impl Into<On<'_>>) -> Result<usize> {
        Ok(self
            .value::<i64>(on)
            .await?
            .and_then(|count| count.try_into().ok())
            .unwrap_or(0))
    }
}
