//! Backing a SQLite catalogue up to a file.

use std::{fmt::Display, fs, os::unix::fs::OpenOptionsExt, path::Path};

use sqlx::{ConnectOptions, Connection, SqlitePool, sqlite::SqliteConnectOptions};

use crate::{Catalog, CatalogError, Result, db::Db};

impl Catalog {
    /// Writes a consistent copy. It has no epoch, so each catalogue that is restored from it draws
    /// its own.
    pub async fn back_up(&self, file: &Path) -> Result<()> {
        let pool = self.sqlite_only(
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
        create_private_file(&partial).map_err(|error| unwritable(file, error))?;

        if let Err(error) = write_copy(pool, &partial).await {
            // The first error is the one to report, even if the file cannot be removed.
            let _ = fs::remove_file(&partial);
            return Err(unwritable(file, error));
        }
        fs::rename(&partial, file).map_err(|error| unwritable(file, error))
    }

    /// The read pool of a SQLite catalogue. On PostgreSQL it fails with the advice.
    pub(crate) fn sqlite_only(&self, advice: &str) -> Result<&SqlitePool> {
        match &self.db {
            Db::Sqlite { read, .. } => Ok(read),
            Db::Postgres { .. } => Err(CatalogError::Rejected(format!(
                "this works from SQLite only; {advice}"
            ))),
        }
    }
}

fn create_private_file(path: &Path) -> std::io::Result<fs::File> {
    fs::File::options()
        .mode(0o600)
        .write(true)
        .create(true)
        .truncate(true)
        .open(path)
}

async fn write_copy(pool: &SqlitePool, path: &Path) -> sqlx::Result<()> {
    sqlx::query("VACUUM INTO ?")
        .bind(path.to_string_lossy().as_ref())
        .execute(pool)
        .await?;

    let mut copy = SqliteConnectOptions::new().filename(path).connect().await?;
    sqlx::query("UPDATE head SET epoch = ''")
        .execute(&mut copy)
        .await?;
    copy.close().await
}

fn unwritable(file: &Path, error: impl Display) -> CatalogError {
    CatalogError::Unusable(format!("{} cannot be written ({error})", file.display()))
}
