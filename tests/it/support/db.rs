//! A test's own catalogue, and running `mcpdex` on it.

use std::{path::PathBuf, process::Command, sync::Arc};

use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;
use url::Url;

use super::{RUNTIME, Ran, Registry, available, mcpdex, run};

#[derive(Clone)]
pub struct Db {
    /// Commands run here, so the data folder is `data` inside it.
    pub folder: Arc<TempDir>,
    /// The PostgreSQL database, or `None` for SQLite.
    pub url: Option<String>,
}

impl Db {
    pub fn sqlite() -> Self {
        Self::in_new_folder(None)
    }

    /// A new database on the server that `MCPDEX_TEST_POSTGRES` names.
    pub fn postgres() -> Option<Self> {
        const VARIABLE: &str = "MCPDEX_TEST_POSTGRES";
        let server_url = available(std::env::var(VARIABLE).ok(), VARIABLE)?;

        let name = format!("mcpdex_test_{}", fastrand::u64(..));
        let create = format!("CREATE DATABASE {name}");
        RUNTIME.block_on(execute_on_postgres(&server_url, &create));

        let mut url = Url::parse(&server_url).unwrap();
        url.set_path(&name);
        Some(Self::in_new_folder(Some(url.into())))
    }

    /// An empty one of the same kind.
    pub fn another(&self) -> Self {
        match self.url {
            Some(_) => Self::postgres().unwrap(),
            None => Self::sqlite(),
        }
    }

    fn in_new_folder(url: Option<String>) -> Self {
        Self {
            folder: Arc::new(tempfile::tempdir().unwrap()),
            url,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `line` holds the arguments of `mcpdex`.
    pub fn command(&self, line: &str) -> Command {
        let mut command = mcpdex(line);
        command.current_dir(self.folder.path());
        if let Some(url) = &self.url {
            command.env("MCPDEX_DATABASE_URL", url);
        }
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    /// First writes the content to a file named `FILE`, which `line` can name.
    pub fn run_with_file(&self, line: &str, content: impl AsRef<[u8]>) -> Ran {
        std::fs::write(self.path("FILE"), content).unwrap();
        self.run(line)
    }

    pub fn import(&self, entries: &[Value]) {
        let lines: String = entries.iter().map(|entry| format!("{entry}\n")).collect();
        self.run_with_file("import FILE", lines).ok();
    }

    /// Starts a registry on a free port.
    pub fn serve(&self, flags: &str) -> Registry {
        let command = self.command(&format!("serve --listen 127.0.0.1:0 {flags}"));
        Registry::launch(self, command)
    }

    /// For what no command can do, such as letting a week pass.
    pub fn sql(&self, statements: &str) {
        match &self.url {
            Some(url) => RUNTIME.block_on(execute_on_postgres(url, statements)),
            None => {
                let url = format!("sqlite:{}?mode=rwc", self.path("data/mcpdex.db").display());
                RUNTIME.block_on(execute_on_sqlite(&url, statements));
            }
        }
    }
}

async fn execute_on_postgres(url: &str, statements: &str) {
    let mut connection = PgConnection::connect(url).await.unwrap();
    let query = sqlx::raw_sql(AssertSqlSafe(statements));
    query.execute(&mut connection).await.unwrap();
}

async fn execute_on_sqlite(url: &str, statements: &str) {
    let mut connection = SqliteConnection::connect(url).await.unwrap();
    let query = sqlx::raw_sql(AssertSqlSafe(statements));
    query.execute(&mut connection).await.unwrap();
}
