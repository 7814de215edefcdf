//! Opening and migrating either database.

use std::{fs, path::Path, str::FromStr, time::Duration};

use sqlx::{
    ConnectOptions, PgPool, SqlitePool,
    migrate::MigrateError,
    postgres::{PgConnectOptions, PgPoolOptions},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use crate::{CatalogError, Result};

#[derive(Clone)]
pub(crate) enum Db {
    /// SQLite has one writer at a time, so writes queue here instead of failing there.
    Sqlite {
        read: SqlitePool,
        background: SqlitePool,
        write: SqlitePool,
    },
    /// Writes wait for one another, and must not take the readers' connections while they do.
    Postgres {
        read: PgPool,
        background: PgPool,
        write: PgPool,
    },
}

impl Db {
    pub async fn open(data: &Path, url: Option<&str>) -> Result<Self> {
        match url {
            None => {
                // It holds the secrets of webhooks and links.
                std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700)
                    .recursive(true)
                    .create(data)
                    .map_err(|error| unusable(data, &error))?;
                Self::sqlite(SqliteConnectOptions::new().filename(data.join("mcpdex.db"))).await
            }
            Some(url) if url.starts_with("sqlite:") => {
                Self::sqlite(SqliteConnectOptions::from_str(url)?).await
            }
            Some(url) if url.starts_with("postgres://") || url.starts_with("postgresql://") => {
                Self::postgres(url).await
            }
            Some(_) => Err(CatalogError::Unusable(
                "a database's URL must start with postgres:// or sqlite:".into(),
            )),
        }
    }

    async fn sqlite(options: SqliteConnectOptions) -> Result<Self> {
        // Neither the switch to WAL nor the migrator is safe against another process doing the same.
        let lock_path = options.get_filename().with_extension("lock");
        let lock = fs::File::create(&lock_path).map_err(|error| unusable(&lock_path, &error))?;
        lock.lock().map_err(|error| unusable(&lock_path, &error))?;
        let options = options
            .busy_timeout(Duration::from_secs(30))
            .disable_statement_logging();
        let writing = (options.clone().create_if_missing(true))
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("secure_delete", "on")
            .pragma("journal_size_limit", "67108864")
            .pragma("wal_autocheckpoint", "10000")
            .pragma("temp_store", "memory")
            .pragma("cache_size", "-8000");
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .test_before_acquire(false)
        };
        // It is never replaced, since its thread would take the priority of whichever opened the next.
        let write = pool(1)
            .max_lifetime(None)
            .idle_timeout(None)
            .connect_with(writing)
            .await?;
        sqlx::migrate!("../../migrations/sqlite")
            .run(&write)
            .await
            .map_err(migration_failed)?;
        // Without `mmap_size`: a reader would map the file anew after every write.
        let reading = options.read_only(true);
        let read = pool(4).connect_with(reading.clone()).await?;
        Ok(Self::Sqlite {
            read,
            background: pool(2).connect_lazy_with(reading),
            write,
        })
    }

    async fn postgres(url: &str) -> Result<Self> {
        let options = PgConnectOptions::from_str(url)?.disable_statement_logging();
        // A pool would hide the reason behind its own time-out.
        let mut first = options.connect().await.map_err(|error| {
            let (host, port) = (options.get_host(), options.get_port());
            let why = error.as_database_error().map_or_else(|| error.to_string(), |error| error.message().to_owned());
            CatalogError::Unusable(format!(
                "PostgreSQL at {host}:{port} cannot be used ({why}); check the URL, and that its database was created"
            ))
        })?;
        sqlx::migrate!("../../migrations/postgres")
            .run_direct(None, &mut first, false)
            .await
            .map_err(migration_failed)?;
        let pool = |size, patience| {
            PgPoolOptions::new()
                .max_connections(size)
                .acquire_timeout(Duration::from_secs(patience))
                .connect_lazy_with(options.clone())
        };
        Ok(Self::Postgres {
            read: pool(6, 3),
            background: pool(2, 10),
            write: pool(2, 10),
        })
    }

    pub fn for_background(mut self) -> Self {
        match &mut self {
            Self::Sqlite {
                read, background, ..
            } => std::mem::swap(read, background),
            Self::Postgres {
                read, background, ..
            } => std::mem::swap(read, background),
        }
        self
    }

    pub async fn spend_more_on_writes(&self) -> Result<()> {
        if let Self::Sqlite { write, .. } = self {
            sqlx::raw_sql("PRAGMA cache_size = -128000; PRAGMA wal_autocheckpoint = 50000")
                .execute(write)
                .await?;
        }
        Ok(())
    }

    /// PostgreSQL plans by statistics. Until it renews them, it would sort the whole queue for every claim.
    pub async fn note_longer_queue(&self) -> Result<()> {
        if let Self::Postgres { write, .. } = self {
            sqlx::raw_sql("ANALYZE (SKIP_LOCKED) jobs")
                .execute(write)
                .await?;
        }
        Ok(())
    }

    /// Erased text would otherwise linger in the write-ahead log, or in dead rows.
    pub async fn forget_old_pages(&self) -> Result<()> {
        match self {
            Self::Sqlite { write, .. } => {
                sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)")
                    .execute(write)
                    .await?;
            }
            Self::Postgres { write, .. } => {
                sqlx::raw_sql("VACUUM versions, observations, tool_lists, details, facts, members")
                    .execute(write)
                    .await?;
            }
        }
        Ok(())
    }

    pub async fn close(&self) {
        match self {
            Self::Sqlite {
                read,
                background,
                write,
            } => (
                read.close().await,
                background.close().await,
                write.close().await,
            ),
            Self::Postgres {
                read,
                background,
                write,
            } => (
                read.close().await,
                background.close().await,
                write.close().await,
            ),
        };
    }
}

fn unusable(path: &Path, error: &std::io::Error) -> CatalogError {
    CatalogError::Unusable(format!(
        "{} cannot be written ({error}); name another folder with --data",
        path.display()
    ))
}

fn migration_failed(error: MigrateError) -> CatalogError {
    CatalogError::Unusable(match error {
        MigrateError::VersionMissing(number) => {
            format!(
                "this database was written by a newer mcpdex (format {number}) and was left untouched; upgrade mcpdex to open it"
            )
        }
        other => format!("the database could not be brought up to date: {other}"),
    })
}
