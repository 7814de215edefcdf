//! The settings that several commands share.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use mcpdex_catalog::{Catalog, Limits};

use mcpdex_model::limit::parse_limit;
use mcpdex_net::{Net, NetSettings};

#[derive(Clone, clap::Args)]
pub struct Storage {
    /// The folder of the SQLite database and the search index
    #[arg(
        long,
        global = true,
        env = "MCPDEX_DATA",
        value_name = "DIR",
        default_value = "./data"
    )]
    pub data: PathBuf,

    /// A PostgreSQL database to use in place of SQLite
    #[arg(
        long,
        global = true,
        env = "MCPDEX_DATABASE_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    pub database_url: Option<String>,

    /// Remotes, and packages, that are watched for one entry
    #[arg(
        long,
        global = true,
        env = "MCPDEX_MAX_SUBJECTS",
        value_name = "N",
        default_value_t = 16,
        value_parser = parse_limit,
        hide_short_help = true
    )]
    pub max_subjects: usize,
}

impl Storage {
    /// Opens the catalogue, and creates it if there is none.
    pub async fn open(&self) -> Result<Catalog> {
        self.open_with(Limits::default()).await
    }

    pub async fn open_with(&self, mut limits: Limits) -> Result<Catalog> {
        limits.subjects_per_entry = self.max_subjects;
        // A variable that is set but empty means SQLite.
        let url = self.database_url.as_deref().filter(|url| !url.is_empty());

        let catalog = Catalog::open(&self.data, url, limits).await?;
        Ok(catalog)
    }

    /// For a command whose answer would mislead if it came from an empty catalogue in the wrong
    /// folder.
    pub async fn open_existing(&self) -> Result<Catalog> {
        let exists = self.database_url.is_some() || self.data.join("mcpdex.db").exists();
        ensure!(
            exists,
            "there is no catalogue in {}; name its folder with --data, or give --database-url",
            self.data.display()
        );

        self.open().await
    }
}

/// The HTTP client. `about_url` goes into its `User-Agent`: it is a page that explains our requests
/// to whoever gets them.
pub fn net(settings: NetSettings, about_url: Option<&str>) -> Result<Net> {
    let mut user_agent = format!("mcpdex/{}", env!("CARGO_PKG_VERSION"));
    if let Some(url) = about_url {
        user_agent += &format!(" (+{url})");
    }

    Ok(Net::new(settings, user_agent)?)
}
