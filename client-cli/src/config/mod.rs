//! Clients' configuration files, and the servers in them.

mod entry;
mod indexes;
pub mod places;
mod references;
mod sections;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use entry::is_server;
pub(crate) use indexes::confirm_indexes;
use mcpdex_model::lookup::LookupSubject;
pub use references::read_all;

use crate::{
    document::{Document, Fault, Member, Position, Splice, Unreadable},
    launch::Launch,
    secrets::{self, Secret},
};

const MAX_SERVERS: usize = 2000;

/// Only the clients of these files obey `"disabled": true`. Any other would start the server.
const FILES_WITH_DISABLED: &[&str] = &[
    ".kiro/settings/mcp.json",
    "cline_mcp_settings.json",
    "mcp_config.json",
    "mcp_config.local.json",
];

pub struct ConfigFile {
    pub path: PathBuf,
    pub document: Document,
    pub servers: Vec<Server>,
    /// Its servers may stand at the top level.
    may_be_bare: bool,
}

/// One entry of a file. An entry with several commands or URLs gives one for each.
pub struct Server {
    pub key: String,
    /// Where its key is.
    pub position: Position,
    pub launch: Launch,
    pub is_disabled: bool,
    pub secrets: Vec<Secret>,
}

impl ConfigFile {
    pub fn read(path: &Path) -> Result<Self, Unreadable> {
        let file = Document::read(path).and_then(|document| Self::new(path, document));
        file.map_err(|fault| fault.at(path))
    }

    pub fn new(path: &Path, document: Document) -> Result<Self, Fault> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Self::with_layout(path, document, name.contains("mcp"))
    }

    /// The file as it would be read after these changes.
    pub fn after(&self, splices: &[Splice]) -> Result<Self, Fault> {
        let document = Document::parse(&self.document.spliced(splices), self.document.syntax)?;
        Self::with_layout(&self.path, document, self.may_be_bare)
    }

    fn with_layout(path: &Path, document: Document, may_be_bare: bool) -> Result<Self, Fault> {
        let entries = sections::entries(&document, may_be_bare)?;
        if entries.len() > MAX_SERVERS {
            return Err(Fault::of_file(format!(
                "it has more than {MAX_SERVERS} servers"
            )));
        }

        let obeys_disabled = FILES_WITH_DISABLED.iter().any(|name| path.ends_with(name));
        let mut servers = Vec::new();
        for found in entries {
            let Member {
                key,
                key_start,
                value,
            } = found.member;
            let launches = entry::launches(value).map_err(|why| document.fault(*key_start, why))?;
            let is_disabled = (obeys_disabled && value.flag("disabled") == Some(true))
                || (found.obeys_enabled && value.flag("enabled") == Some(false));

            let mut secrets = secrets::find(value);
            servers.extend(launches.into_iter().map(|launch| Server {
                key: key.clone(),
                position: document.position(*key_start),
                launch,
                is_disabled,
                secrets: std::mem::take(&mut secrets),
            }));
        }

        Ok(Self {
            path: path.to_owned(),
            document,
            servers,
            may_be_bare,
        })
    }

    pub fn enabled_servers(&self) -> impl Iterator<Item = &Server> {
        self.servers.iter().filter(|server| !server.is_disabled)
    }

    /// What the registry is asked about.
    pub fn subjects(&self) -> impl Iterator<Item = LookupSubject> {
        self.enabled_servers()
            .flat_map(|server| server.launch.subjects())
    }
}
