//! Whole copies of a SQLite catalogue: to a file, and to another database.

use std::path::Path;

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Row, SqlitePool, sqlite::SqliteConnectOptions,
};

use crate::{
    Catalog, CatalogError, Result,
    db::Db,
    sql::{Argument, ROWS_AT_ONCE, Sql},
    tokens::random_hex,
};

impl Catalog {
    fn sqlite(&self, otherwise: &str) -> Result<&SqlitePool> {
        match &self.db {
            Db::Sqlite { read, .. } => Ok(read),
            Db::Postgres { .. } => Err(CatalogError::Rejected(format!(
                "this works from SQLite only; {otherwise}"
            ))),
        }
    }

    /// Writes a consistent copy. It has no epoch, so each catalogue that is restored from it draws its own.
    pub async fn back_up(&self, file: &Path) -> Result<()> {
        let pool = self.sqlite(
            "back PostgreSQL up with pg_dump, and run `mcpdex renew-epoch` after restoring",
        )?;
        if file.exists() {
            return Err(CatalogError::Rejected(format!(
                "{} exists; name a new file",
                file.display()
            )));
        }
        // Until it is whole, it must not look like a backup.
        let partial = file.with_added_extension("partial");
        let unwritable = |error: &dyn std::fmt::Display| {
            CatalogError::Unusable(format!("{} cannot be written ({error})", file.display()))
        };
        std::os::unix::fs::OpenOptionsExt::mode(&mut std::fs::File::options(), 0o600)
            .write(true)
            .create(true)
            .truncate(true)
            .open(&partial)
            .map_err(|error| unwritable(&error))?;
        let copy = async {
            sqlx::query("VACUUM INTO $1")
                .bind(partial.to_string_lossy().as_ref())
                .execute(pool)
                .await?;
            let mut copy = SqliteConnectOptions::new()
                .filename(&partial)
                .connect()
                .await?;
            sqlx::query("UPDATE head SET epoch = ''")
                .execute(&mut copy)
                .await?;
            copy.close().await
        };
        if let Err(error) = copy.await {
            let _ = std::fs::remove_file(&partial);
            return Err(unwritable(&error));
        }
        std::fs::rename(&partial, file).map_err(|error| unwritable(&error))
    }

    /// Tells every follower of the log that its position means nothing any more.
    pub async fn renew_epoch(&self) -> Result<()> {
        sql!("UPDATE head SET epoch = $1", random_hex(8)?)
            .run(self)
            .await
            .map(drop)
    }

    /// Copies every row, as of one moment and in one transaction. `progress` hears of each table.
    pub async fn copy_to(
        &self,
        target: &Self,
        mut progress: impl FnMut(&str, usize),
    ) -> Result<()> {
        let mut source = self.sqlite("copy PostgreSQL with pg_dump")?.begin().await?;
        let mut tx = target.begin().await?;
        if sql!(
            "SELECT seq + (SELECT COUNT(*) FROM tokens) + (SELECT COUNT(*) FROM webhooks) FROM head"
        )
        .count(&mut tx)
        .await?
            > 0
        {
            return Err(CatalogError::Rejected(
                "the target already holds a catalogue; copy into an empty database".into(),
            ));
        }
        let tables = r"SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE '\_%' ESCAPE '\' AND name NOT LIKE 'sqlite%'";
        for table in sqlx::query_scalar::<_, String>(tables)
            .fetch_all(&mut *source)
            .await?
        {
            let columns: Vec<(String, String)> =
                sqlx::query_as("SELECT name, type FROM pragma_table_info($1)")
                    .bind(&table)
                    .fetch_all(&mut *source)
                    .await?;
            let names = columns
                .iter()
                .map(|(name, _)| format!("\"{name}\""))
                .collect::<Vec<_>>()
                .join(", ");
            Sql::about_table(format!("DELETE FROM \"{table}\""))
                .run(&mut tx)
                .await?;
            let (mut last, mut copied) = (i64::MIN, 0);
            loop {
                let page = format!(
                    "SELECT {names}, rowid FROM \"{table}\" WHERE rowid > $1 ORDER BY rowid LIMIT {ROWS_AT_ONCE}"
                );
                let rows = sqlx::query(AssertSqlSafe(page))
                    .bind(last)
                    .fetch_all(&mut *source)
                    .await?;
                let Some(final_row) = rows.last() else { break };
                (last, copied) = (final_row.try_get(columns.len())?, copied + rows.len());
                let value = |row: &sqlx::sqlite::SqliteRow, at: usize| match columns[at].1.as_str()
                {
                    "INTEGER" => row.try_get(at).map(Argument::Integer),
                    "BOOLEAN" => row.try_get(at).map(Argument::Flag),
                    _ => row.try_get(at).map(Argument::Text),
                };
                let rows: sqlx::Result<Vec<_>> = rows
                    .iter()
                    .map(|row| (0..columns.len()).map(|at| value(row, at)).collect())
                    .collect();
                Sql::about_table(format!("INSERT INTO \"{table}\" ({names})"))
                    .values(rows?)
                    .run(&mut tx)
                    .await?;
            }
            progress(&table, copied);
        }
        tx.commit().await
    }
}
