//! One statement, with its arguments, that runs on either database.
//!
//! Every parameter is written `?`, and the arguments follow in the same order:
//!
//! ```text
//! sql!("SELECT body FROM facts WHERE name = ?", name).json(&mut tx).await?
//! ```
//!
//! Some statements look odd on purpose, to keep a query plan. Each says so where it stands.
//!
//! - `column + 0` and `column || ''` stop the planner from using that column's index.
//! - `CROSS JOIN` makes SQLite join the tables in the order written.
//! - [`Sql::limit`] writes the number into the text.

/// A list of arguments, such as one row for [`Sql::values`].
macro_rules! row {
    ($($argument:expr),* $(,)?) => {
        vec![$($crate::sql::IntoArgument::into_argument($argument)),*]
    };
}

/// Makes an [`Sql`]. The text must be `&'static str`, so values can only arrive as arguments.
macro_rules! sql {
    ($text:expr $(, $argument:expr)* $(,)?) => {
        $crate::sql::Sql::new($text, row![$($argument),*])
    };
}

mod argument;
mod run;

use std::fmt::Write;

pub(crate) use argument::{Argument, IntoArgument};
pub(crate) use run::On;

use crate::Result;

/// How many rows one statement takes. A round trip costs more than a row, and this many stay well
/// below either database's limit on arguments.
pub(crate) const ROWS_AT_ONCE: usize = 200;

/// Every `?` in the text is a parameter, even inside quotes.
#[must_use]
pub(crate) struct Sql {
    text: String,
    arguments: Vec<Argument>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Dialect {
    Sqlite,
    Postgres,
}

impl Sql {
    pub fn new(text: &'static str, arguments: Vec<Argument>) -> Self {
        Self {
            text: text.to_owned(),
            arguments,
        }
    }

    /// For text that names a table of our own schema, which cannot be an argument.
    pub fn about_table(text: String) -> Self {
        Self {
            text,
            arguments: Vec::new(),
        }
    }

    /// Appends text that has no parameters.
    pub fn push(mut self, text: &'static str) -> Self {
        self.text += text;
        self
    }

    /// Appends a part that has arguments of its own.
    pub fn append(mut self, part: Self) -> Self {
        self.text += &part.text;
        self.arguments.extend(part.arguments);
        self
    }

    /// Appends `text`, then a parameter for `argument`.
    pub fn bind(mut self, text: &'static str, argument: impl IntoArgument) -> Self {
        self.arguments.push(argument.into_argument());
        self.push(text).push("?")
    }

    /// Appends `text`, then a list for `IN`. An empty list matches nothing.
    pub fn bind_list(
        self,
        text: &'static str,
        items: impl IntoIterator<Item = impl IntoArgument>,
    ) -> Self {
        // PostgreSQL refuses `IN ()`, and NULL equals nothing.
        let mut sql = self.push(text).push("(NULL");
        for item in items {
            sql = sql.bind(", ", item);
        }
        sql.push(")")
    }

    /// Appends `VALUES` with these rows, of which there must be at least one.
    pub fn values(self, rows: impl IntoIterator<Item = Vec<Argument>>) -> Self {
        let mut sql = self.push(" VALUES ");
        let mut separator = "";
        for row in rows {
            sql = sql.push(separator).bind_row(row);
            separator = ", ";
        }
        sql
    }

    fn bind_row(self, row: Vec<Argument>) -> Self {
        let mut sql = self.push("(");
        let mut separator = "";
        for argument in row {
            sql = sql.bind(separator, argument);
            separator = ", ";
        }
        sql.push(")")
    }

    /// Appends `LIMIT` with a literal number. With `LIMIT ?`, SQLite would prepare the statement
    /// again each time that it runs.
    pub fn limit(mut self, rows: usize) -> Self {
        let rows = i64::try_from(rows).unwrap_or(i64::MAX);
        // Writing to a string cannot fail.
        let _ = write!(self.text, " LIMIT {rows}");
        self
    }

    /// The statement as this database takes it.
    fn in_dialect(mut self, dialect: Dialect) -> Result<Self> {
        let parameters = self.text.bytes().filter(|byte| *byte == b'?').count();

        // SQLite would silently take NULL for a missing argument, and ignore a spare one.
        if parameters != self.arguments.len() {
            let problem = format!(
                "a statement has {parameters} parameters but {} arguments: {}",
                self.arguments.len(),
                self.text
            );
            return Err(sqlx::Error::InvalidArgument(problem).into());
        }

        // SQLite keeps its `?`, because the time to bind numbered ones grows with their square.
        if dialect == Dialect::Postgres {
            self.text = number_parameters(&self.text);
        }
        Ok(self)
    }
}

/// PostgreSQL takes only numbered parameters.
fn number_parameters(text: &str) -> String {
    let mut parts = text.split('?');
    let mut numbered = parts.next().unwrap_or_default().to_owned();
    for (number, part) in (1..).zip(parts) {
        // Writing to a string cannot fail.
        let _ = write!(numbered, "${number}{part}");
    }
    numbered
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CatalogError;

    #[test]
    fn parameters_follow_the_order_of_the_text() {
        let statement = || {
            sql!("WITH t AS (")
                .values([row!["a", "b"], row!["c", "d"]])
                .append(sql!(") SELECT ? FROM t", "e"))
                .bind_list(" WHERE x IN ", ["f"])
                .bind(" AND y = ", "g")
                .limit(5)
        };

        let sqlite = statement().in_dialect(Dialect::Sqlite).unwrap();
        assert_eq!(
            sqlite.text,
            "WITH t AS ( VALUES (?, ?), (?, ?)) SELECT ? FROM t \
             WHERE x IN (NULL, ?) AND y = ? LIMIT 5"
        );

        let postgres = statement().in_dialect(Dialect::Postgres).unwrap();
        assert_eq!(
            postgres.text,
            "WITH t AS ( VALUES ($1, $2), ($3, $4)) SELECT $5 FROM t \
             WHERE x IN (NULL, $6) AND y = $7 LIMIT 5"
        );
        assert_eq!(postgres.arguments, row!["a", "b", "c", "d", "e", "f", "g"]);
    }

    #[test]
    fn a_wrong_number_of_arguments_is_an_error() {
        for dialect in [Dialect::Sqlite, Dialect::Postgres] {
            let cases = [sql!("SELECT ?, ?", "one"), sql!("SELECT ?", "one", "two")];
            for statement in cases {
                let result = statement.in_dialect(dialect);
                assert!(matches!(result, Err(CatalogError::Statement(_))));
            }
        }
    }
}
