//! The logins that are stored on this machine, one for each registry.

use std::{collections::BTreeMap, fs, io::ErrorKind, path::PathBuf};

use anyhow::Context as _;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    files::{config_folder, write_private},
    login::LoginMethod,
};

/// The content of `logins.json`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Logins {
    /// The URL of the registry that the user last logged in to.
    pub last: Option<String>,
    /// By the registry's URL.
    pub registries: BTreeMap<String, Login>,
}

#[derive(Serialize, Deserialize)]
pub struct Login {
    pub token: String,
    /// How to log in again without the user. It holds no secret.
    pub renewal: Option<LoginMethod>,
    /// The patterns of the names that it may publish, if the registry said.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namespaces: Vec<String>,
}

impl Logins {
    pub fn read() -> anyhow::Result<Self> {
        let path = Self::path()?;
        let name = path.display();

        let bytes = match fs::read(&path) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            Err(error) => return Err(error).context(format!("{name} cannot be read")),
        };

        serde_json::from_slice(&bytes)
            .with_context(|| format!("{name} is damaged; delete it and log in again"))
    }

    /// The login of the chosen registry, or else the last one.
    pub fn current(&self, chosen_registry: Option<&Url>) -> Option<&Login> {
        let url = chosen_registry.map(Url::as_str).or(self.last.as_deref())?;
        self.registries.get(url.trim_end_matches('/'))
    }

    pub fn write(&self) -> anyhow::Result<()> {
        write_private(&Self::path()?, &serde_json::to_string_pretty(self)?)
    }

    fn path() -> anyhow::Result<PathBuf> {
        Ok(config_folder()?.join("logins.json"))
    }
}
