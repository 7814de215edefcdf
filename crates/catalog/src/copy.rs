//! Copying a SQLite catalogue into another database.
//!
//! The tables and columns are read from the source, so a new migration needs no change here.

use sqlx::{AssertSqlSafe, Row, SqliteConnection, sqlite::SqliteRow};

use crate::{
    Catalog, CatalogError, Result,
    sql::{Argument, ROWS_AT_ONCE, Sql},
    tx::Tx,
};

#[derive(sqlx::FromRow)]
struct Column {
    name: String,
    #[sqlx(rename = "type")]
    declared_type: String,
}

impl Catalog {
    /// Copies every row, as of one moment and in one transaction. After each table, `progress` gets
    /// its name and its number of rows.
    pub async fn copy_to(
        &self,
        target: &Self,
        mut progress: impl FnMut(&str, usize),
    ) -> Result<()> {
        let pool = self.sqlite_only("copy PostgreSQL with pg_dump")?;
        let mut source = pool.begin().await?;

        let mut tx = target.begin().await?;
        if is_in_use(&mut tx).await? {
            return Err(CatalogError::Rejected(
                "the target already holds a catalogue; copy into an empty database".into(),
            ));
        }

        let mut entries = 0;
        for table in table_names(&mut source).await? {
            let copied = copy_table(&table, &mut source, &mut tx).await?;
            progress(&table, copied);
            if table == "versions" {
                entries = copied;
            }
        }
        tx.commit().await?;

        target.settle_after_loading(entries).await;
        Ok(())
    }
}

/// Tokens and webhooks are counted too, because making them logs no change.
async fn is_in_use(tx: &mut Tx) -> Result<bool> {
    let contents = sql!(
        "SELECT seq + (SELECT COUNT(*) FROM tokens) + (SELECT COUNT(*) FROM webhooks)
         FROM head"
    );
    Ok(contents.count(tx).await? > 0)
}

/// Our own tables, without those of SQLite and of the migrator.
async fn table_names(source: &mut SqliteConnection) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar(
        r"SELECT name FROM sqlite_master
          WHERE type = 'table' AND name NOT LIKE '\_%' ESCAPE '\' AND name NOT LIKE 'sqlite%'",
    )
    .fetch_all(source)
    .await
}

/// Returns the number of rows.
async fn copy_table(table: &str, source: &mut SqliteConnection, target: &mut Tx) -> Result<usize> {
    let columns: Vec<Column> = sqlx::query_as("SELECT name, type FROM pragma_table_info(?)")
        .bind(table)
        .fetch_all(&mut *source)
        .await?;
    let names = quoted_names(&columns);

    // Even an unused catalogue has a head row.
    let delete = Sql::about_table(format!(r#"DELETE FROM "{table}""#));
    delete.run(&mut *target).await?;

    let select = format!(
        r#"SELECT {names}, rowid FROM "{table}"
           WHERE rowid > ? ORDER BY rowid LIMIT {ROWS_AT_ONCE}"#
    );
    let mut last_rowid = i64::MIN;
    let mut copied = 0;
    loop {
        let page = sqlx::query(AssertSqlSafe(select.clone())).bind(last_rowid);
        let rows = page.fetch_all(&mut *source).await?;
        let Some(last_row) = rows.last() else {
            return Ok(copied);
        };
        last_rowid = last_row.try_get(columns.len())?;
        copied += rows.len();

        let values: sqlx::Result<Vec<_>> = rows.iter().map(|row| read(row, &columns)).collect();
        let insert = Sql::about_table(format!(r#"INSERT INTO "{table}" ({names})"#));
        insert.values(values?).run(&mut *target).await?;
    }
}

fn quoted_names(columns: &[Column]) -> String {
    let names: Vec<_> = columns
        .iter()
        .map(|column| format!("\"{}\"", column.name))
        .collect();
    names.join(", ")
}

fn read(row: &SqliteRow, columns: &[Column]) -> sqlx::Result<Vec<Argument>> {
    let mut values = Vec::with_capacity(columns.len());
    for (index, column) in columns.iter().enumerate() {
        values.push(match column.declared_type.as_str() {
            "INTEGER" => Argument::Integer(row.try_get(index)?),
            "BOOLEAN" => Argument::Flag(row.try_get(index)?),
            _ => Argument::Text(row.try_get(index)?),
        });
    }
    Ok(values)
}
