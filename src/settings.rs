//! The settings that several commands share, and showing those in force.

use std::path::PathBuf;

use clap::parser::ValueSource;
use mcpdex_catalog::{Catalog, Limits};
use mcpdex_net::{Net, NetSettings};
use serde_json::{Map, json};

use crate::Report;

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
        hide_short_help = true
    )]
    pub max_subjects: usize,
}

impl Storage {
    pub async fn open_with(&self, limits: Limits) -> anyhow::Result<Catalog> {
        let url = self.database_url.as_deref().filter(|url| !url.is_empty());
        Ok(Catalog::open(
            &self.data,
            url,
            Limits {
                subjects_per_entry: self.max_subjects,
                ..limits
            },
        )
        .await?)
    }

    pub async fn open(&self) -> anyhow::Result<Catalog> {
        self.open_with(Limits::default()).await
    }

    /// For a command that would only mislead if it made an empty catalogue in the wrong folder.
    pub async fn open_existing(&self) -> anyhow::Result<Catalog> {
        let exists = self.database_url.is_some() || self.data.join("mcpdex.db").exists();
        anyhow::ensure!(
            exists,
            "there is no catalogue in {}; name its folder with --data, or give --database-url",
            self.data.display()
        );
        self.open().await
    }
}

/// `about` is a page that explains these requests to whoever gets them.
pub fn net(settings: NetSettings, about: Option<&str>) -> anyhow::Result<Net> {
    let link = about.map(|url| format!(" (+{url})")).unwrap_or_default();
    Ok(Net::new(
        settings,
        format!("mcpdex/{}{link}", env!("CARGO_PKG_VERSION")),
    )?)
}

pub fn in_force(mut command: clap::Command, matches: &clap::ArgMatches) -> Report {
    command.build();
    let (mut text, mut all) = (String::new(), Map::new());
    let Some((command, matches)) = command
        .find_subcommand("config")
        .zip(matches.subcommand_matches("config"))
    else {
        return Report::silent();
    };
    for argument in command
        .get_arguments()
        .filter(|argument| argument.get_env().is_some())
    {
        let (id, flag) = (
            argument.get_id().as_str(),
            argument.get_long().unwrap_or_default(),
        );
        let shown = |value: &std::ffi::OsStr| {
            without_secrets(&value.to_string_lossy(), argument.is_hide_env_values_set())
        };
        let values: Vec<_> = matches
            .get_raw(id)
            .into_iter()
            .flatten()
            .map(shown)
            .collect();
        let source = match matches.value_source(id) {
            Some(ValueSource::CommandLine) => "flag",
            Some(ValueSource::EnvVariable) => "environment",
            Some(_) => "default",
            None => "unset",
        };
        text += &format!("--{flag:<28} {source:<12} {}\n", values.join(", "));
        all.insert(flag.into(), json!({"values": values, "source": source, "variable": argument.get_env().map(|name| name.to_string_lossy())}));
    }
    Report::new(text, all.into())
}

/// A URL keeps its origin; any other secret keeps nothing.
pub fn without_secrets(value: &str, is_secret: bool) -> String {
    match url::Url::parse(value).ok().filter(url::Url::has_host) {
        Some(url) if is_secret || !url.username().is_empty() || url.password().is_some() => {
            let port = url
                .port()
                .map(|port| format!(":{port}"))
                .unwrap_or_default();
            format!(
                "{}://{}{port}/…",
                url.scheme(),
                url.host_str()
                    .unwrap_or_default()
                    .split('=')
                    .next()
                    .unwrap_or_default()
            )
        }
        None if is_secret => "(hidden)".into(),
        _ => value.into(),
    }
}
