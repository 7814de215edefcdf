//! Looking into a test's tables, for what no route or command shows.

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};

use super::{Db, RUNTIME};

impl Db {
    /// `rows` is a table, with a `WHERE` clause if need be.
    pub fn count(&self, rows: &str) -> usize {
        let query = format!("SELECT CAST(COUNT(*) AS TEXT) FROM {rows}");
        self.texts(&query)[0].parse().unwrap()
    }

    /// Each column that has this text in some row, as `table.column`.
    pub fn tables_holding(&self, text: &str) -> Vec<String> {
        let text_columns = if self.url.is_some() {
            "SELECT table_name || '.' || column_name FROM information_schema.columns
             WHERE table_schema = 'public' AND data_type = 'text'"
        } else {
            "SELECT t.name || '.' || c.name FROM sqlite_master t, pragma_table_info(t.name) c
             WHERE t.type = 'table' AND c.type = 'TEXT'"
        };

        let mut columns = self.texts(text_columns);
        columns.retain(|column| {
            let (table, _) = column.split_once('.').unwrap();
            self.count(&format!("{table} WHERE {column} LIKE '%{text}%'")) > 0
        });
        columns
    }

    /// The only column of every row.
    fn texts(&self, query: &str) -> Vec<String> {
        let query = AssertSqlSafe(query);
        RUNTIME.block_on(async {
            if let Some(url) = &self.url {
                let mut connection = PgConnection::connect(url).await.unwrap();
                sqlx::query_scalar(query)
                    .fetch_all(&mut connection)
                    .await
                    .unwrap()
            } else {
                let url = format!("sqlite:{}", self.path("data/mcpdex.db").display());
                let mut connection = SqliteConnection::connect(&url).await.unwrap();
                sqlx::query_scalar(query)
                    .fetch_all(&mut connection)
                    .await
                    .unwrap()
            }
        })
    }
}
