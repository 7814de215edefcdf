//! The logins that are kept on this machine, one for each registry.

use std::{
    collections::BTreeMap,
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Context, Report, login::Method};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Logins {
    pub last: Option<String>,
    pub registries: BTreeMap<String, Login>,
}

#[derive(Serialize, Deserialize)]
pub struct Login {
    pub token: String,
    /// How to log in again without the user. It holds no secret.
    pub renewal: Option<Method>,
}

pub fn config_folder() -> anyhow::Result<PathBuf> {
    let chosen = std::env::var_os("XDG_CONFIG_HOME")
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let base = chosen.or_else(|| Some(std::env::home_dir()?.join(".config")));
    Ok(base
        .context("there is no home folder for logins and keys; set HOME or XDG_CONFIG_HOME")?
        .join("mcpdex-publisher"))
}

/// Replaces the file at once, with one that only its owner can read.
pub fn write_private(path: &Path, text: &str) -> anyhow::Result<()> {
    let write = || -> std::io::Result<()> {
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.persist(path)?.sync_all()
    };
    write().with_context(|| format!("{} cannot be written", path.display()))
}

impl Logins {
    pub fn read() -> anyhow::Result<Self> {
        let path = config_folder()?.join("logins.json");
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            read => serde_json::from_slice(
                &read.with_context(|| format!("{} cannot be read", path.display()))?,
            )
            .with_context(|| format!("{} is damaged; delete it and log in again", path.display())),
        }
    }

    pub fn update(change: impl FnOnce(&mut Self)) -> anyhow::Result<()> {
        let mut logins = Self::read()?;
        change(&mut logins);
        write_private(
            &config_folder()?.join("logins.json"),
            &serde_json::to_string_pretty(&logins)?,
        )
    }
}

pub fn log_out(context: &Context) -> anyhow::Result<Report> {
    let (url, mut was_there) = (context.registry()?.url, false);
    Logins::update(|logins| {
        was_there = logins.registries.remove(&url).is_some();
        logins.last.take_if(|last| *last == url);
    })?;
    Ok(Report::new(
        if was_there {
            "✓ Successfully logged out"
        } else {
            "Not logged in"
        },
        json!({"registry": url, "loggedOut": was_there}),
    ))
}
