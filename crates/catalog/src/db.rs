//! Opening and migrating either database, and the upkeep that differs between them.

use std::{fs, mem, os::unix::fs::DirBuilderExt, path::Path, str::FromStr, time::Duration};

use sqlx::{
    ConnectOptions, Connection, PgPool, SqlitePool,
    migrate::MigrateError,
    postgres::{PgConnectOptions, PgPoolOptions},
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use crate::{CatalogError, Result};

const REQUEST_WAIT: Duration = Duration::from_secs(3);
const BACKGROUND_WAIT: Duration = Duration::from_secs(10);
/// Longer than another process can hold the lock while it is frozen.
const WRITE_WAIT: Duration = Duration::from_secs(15);

/// A connection that was in use more recently is not tested before its next use.
const TEST_AFTER_IDLE: Duration = Duration::from_millis(50);

/// Pools of connections: for the reads of requests, for those of jobs, and for writes.
#[derive(Clone)]
pub(crate) enum Db {
    /// SQLite has one writer at a time, so writes queue for one connection instead of failing.
    Sqlite {
        read: SqlitePool,
        background: SqlitePool,
        write: SqlitePool,
    },
    /// Writes wait for one another, and must not take the readers' connections while they do.
    Postgres {
        read: PgPool,
        background: PgPool,
        /// It has one connection, so a process that freezes can stall the log only once.
        write: PgPool,
        /// For the writes that do not take the log's lock.
        unlogged: PgPool,
    },
}

impl Db {
    /// Opens the database at `url`, or else a SQLite file in `data`, and runs the migrations.
    pub async fn open(data: &Path, url: Option<&str>) -> Result<Self> {
        let Some(url) = url else {
            create_private_folder(data)?;
            let options = SqliteConnectOptions::new().filename(data.join("mcpdex.db"));
            return open_sqlite(options).await;
        };

        if url.starts_with("sqlite:") {
            open_sqlite(SqliteConnectOptions::from_str(url)?).await
        } else if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            open_postgres(PgConnectOptions::from_str(url)?).await
        } else {
            Err(CatalogError::Unusable(
                "a database's URL must start with postgres:// or sqlite:".into(),
            ))
        }
    }

    /// The same database, reading through the pool for jobs.
    pub fn for_background(mut self) -> Self {
        match &mut self {
            Self::Sqlite {
                read, background, ..
            } => mem::swap(read, background),
            Self::Postgres {
                read, background, ..
            } => mem::swap(read, background),
        }
        self
    }

    /// Keeps 128 MB of SQLite's pages in memory, and lets its write-ahead log grow to 200 MB.
    pub async fn enlarge_write_cache(&self) -> Result<()> {
        if let Self::Sqlite { write, .. } = self {
            sqlx::raw_sql("PRAGMA cache_size = -128000; PRAGMA wal_autocheckpoint = 50000")
                .execute(write)
                .await?;
        }
        Ok(())
    }

    /// Renews PostgreSQL's statistics on the queue. With old ones, it would sort the whole queue
    /// for every claim.
    pub async fn analyze_queue(&self) -> Result<()> {
        if let Self::Postgres { unlogged, .. } = self {
            sqlx::raw_sql("ANALYZE (SKIP_LOCKED) jobs")
                .execute(unlogged)
                .await?;
        }
        Ok(())
    }

    /// Until autovacuum has caught up with many new rows, PostgreSQL plans for the tables as they were.
    pub async fn vacuum_and_analyze_entries(&self) -> Result<()> {
        if let Self::Postgres { unlogged, .. } = self {
            let vacuum = "VACUUM (ANALYZE, SKIP_LOCKED)
                servers, versions, subjects, observations, tool_lists, changes, details";
            sqlx::raw_sql(vacuum).execute(unlogged).await?;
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
            Self::Postgres { unlogged, .. } => {
                let vacuum =
                    "VACUUM versions, subjects, observations, tool_lists, tool_list_summaries,
                                     tool_list_previews, observation_previews, comparisons, details,
                              facts, members, audit, requests";
                sqlx::raw_sql(vacuum).execute(unlogged).await?;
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
            } => {
                for pool in [read, background, write] {
                    pool.close().await;
                }
            }
            Self::Postgres {
                read,
                background,
                write,
                unlogged,
            } => {
                for pool in [read, background, write, unlogged] {
                    pool.close().await;
                }
            }
        }
    }
}

/// Only its owner may enter, because it holds the secrets of webhooks and links.
fn create_private_folder(folder: &Path) -> Result<()> {
    fs::DirBuilder::new()
        .mode(0o700)
        .recursive(true)
        .create(folder)
        .map_err(|error| unwritable(folder, &error))
}

async fn open_sqlite(options: SqliteConnectOptions) -> Result<Db> {
    // Two processes must not switch to WAL, or migrate, at the same time.
    let _lock = lock_file(&options.get_filename().with_extension("lock"))?;
    let options = options
        .busy_timeout(Duration::from_secs(30))
        .disable_statement_logging();

    // This connection is never replaced. The thread of a new one would take the priority of
    // whichever thread opened it, and that may be a job's.
    let write = sqlite_pool(1)
        .max_lifetime(None)
        .idle_timeout(None)
        .connect_with(for_writing(options.clone()))
        .await?;
    sqlx::migrate!("../../migrations/sqlite")
        .run(&write)
        .await
        .map_err(migration_failed)?;

    // `mmap_size` stays off, because a reader would map the file anew after every write.
    let reading = options.read_only(true);
    Ok(Db::Sqlite {
        read: sqlite_pool(4).connect_with(reading.clone()).await?,
        background: sqlite_pool(2).connect_lazy_with(reading),
        write,
    })
}

/// Waits for the lock, which lasts until the file is dropped.
fn lock_file(path: &Path) -> Result<fs::File> {
    let file = fs::File::create(path).map_err(|error| unwritable(path, &error))?;
    file.lock().map_err(|error| unwritable(path, &error))?;
    Ok(file)
}

fn for_writing(options: SqliteConnectOptions) -> SqliteConnectOptions {
    options
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("secure_delete", "on")
        .pragma("journal_size_limit", "67108864")
        // A checkpoint runs in the commit that reaches this many pages, so a long one delays a publish.
        .pragma("wal_autocheckpoint", "2000")
        .pragma("temp_store", "memory")
        .pragma("cache_size", "-8000")
}

fn sqlite_pool(connections: u32) -> SqlitePoolOptions {
    SqlitePoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
}

async fn open_postgres(options: PgConnectOptions) -> Result<Db> {
    let options = options.disable_statement_logging();

    // The first connection is made directly. A pool would hide why it failed behind a time-out.
    let mut first = options
        .connect()
        .await
        .map_err(|error| cannot_connect(&options, &error))?;
    sqlx::migrate!("../../migrations/postgres")
        .run_direct(None, &mut first, false)
        .await
        .map_err(migration_failed)?;

    Ok(Db::Postgres {
        read: postgres_pool(&options, 6, REQUEST_WAIT),
        background: postgres_pool(&options, 2, BACKGROUND_WAIT),
        write: postgres_pool(&options, 1, WRITE_WAIT),
        unlogged: postgres_pool(&options, 2, BACKGROUND_WAIT),
    })
}

/// `wait` is how long a caller waits for a connection before the database counts as lost.
fn postgres_pool(options: &PgConnectOptions, connections: u32, wait: Duration) -> PgPool {
    PgPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(wait)
        .test_before_acquire(false)
        .before_acquire(|connection, about| {
            Box::pin(async move {
                if about.idle_for > TEST_AFTER_IDLE {
                    connection.ping().await?;
                }
                Ok(true)
            })
        })
        // Otherwise each connection would keep room for the longest text that it has carried.
        .after_release(|connection, _| {
            connection.shrink_buffers();
            Box::pin(async { Ok(true) })
        })
        .connect_lazy_with(options.clone())
}

fn cannot_connect(options: &PgConnectOptions, error: &sqlx::Error) -> CatalogError {
    let host = options.get_host();
    let port = options.get_port();
    let why = match error.as_database_error() {
        Some(answer) => answer.message().to_owned(),
        None => error.to_string(),
    };

    CatalogError::Unusable(format!(
        "PostgreSQL at {host}:{port} cannot be used ({why}); \
         check the URL, and that its database was created"
    ))
}

fn unwritable(path: &Path, error: &std::io::Error) -> CatalogError {
    CatalogError::Unusable(format!(
        "{} cannot be written ({error}); name another folder with --data",
        path.display()
    ))
}

fn migration_failed(error: MigrateError) -> CatalogError {
    CatalogError::Unusable(match error {
        MigrateError::VersionMissing(number) => format!(
            "this database was written by a newer mcpdex (format {number}) and was left \
             untouched; upgrade mcpdex to open it"
        ),
        other => format!("the database could not be brought up to date: {other}"),
    })
}
