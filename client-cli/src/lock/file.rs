//! The format of `mcpdex.lock`.

use std::path::Path;

use mcpdex_model::{json::without_bom, text::is_invisible};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    config::Server,
    document::{Fault, Unreadable, read_text},
    launch::Identity,
    offer::Offer,
};

pub const FILE_NAME: &str = "mcpdex.lock";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LockFile {
    lock_version: u32,
    pub servers: Vec<LockedServer>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockedServer {
    pub file: String,
    pub key: String,
    pub identity: Identity,
    /// Absent if its tools were not known.
    #[serde(rename = "offers", skip_serializing_if = "Option::is_none")]
    pub offer: Option<Offer>,
}

impl LockFile {
    pub fn new(mut servers: Vec<LockedServer>) -> Self {
        servers.sort_by(|a, b| (&a.file, &a.key).cmp(&(&b.file, &b.key)));
        Self {
            lock_version: FORMAT,
            servers,
        }
    }

    /// `None` if the folder has no lock.
    pub fn read(folder: &Path) -> Result<Option<Self>, Unreadable> {
        let path = folder.join(FILE_NAME);
        if path.symlink_metadata().is_err() {
            return Ok(None);
        }
        let lock = read_text(&path).and_then(|text| Self::parse(&text));
        lock.map(Some).map_err(|fault| fault.at(&path))
    }

    fn parse(text: &str) -> Result<Self, Fault> {
        let bytes = without_bom(text.as_bytes());
        let damaged = |error: serde_json::Error| Fault {
            line: Some(error.line()),
            message: "it is damaged; restore it, or delete it and run `mcpdex-client lock`".into(),
        };

        let value: Value = serde_json::from_slice(bytes).map_err(damaged)?;
        if value["lockVersion"].as_u64() > Some(FORMAT.into()) {
            return Err(Fault::of_file(
                "a newer mcpdex-client wrote it; upgrade this one",
            ));
        }
        serde_json::from_slice(bytes).map_err(damaged)
    }

    /// Two sections of one file can have the same key, so an entry that matches is preferred.
    pub fn find(&self, file: &str, server: &Server) -> Option<&LockedServer> {
        let identity = Identity::of(&server.launch);
        let all = self.servers.iter();
        all.filter(|locked| locked.file == file && locked.key == server.key)
            .max_by_key(|locked| {
                (
                    locked.identity == identity,
                    locked.identity.has_same_server(&identity),
                )
            })
    }

    /// Invisible characters are escaped, so that a reviewer sees them.
    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for c in format!("{:#}\n", json!(self)).chars() {
            if !is_invisible(c) {
                text.push(c);
                continue;
            }
            for unit in c.encode_utf16(&mut [0; 2]) {
                text += &format!("\\u{unit:04x}");
            }
        }
        text
    }
}

/// A file's path within its project, the same on every system.
pub fn name_in_lock(folder: &Path, file: &Path) -> String {
    let name = file.strip_prefix(folder).unwrap_or(file).to_string_lossy();
    name.replace(std::path::MAIN_SEPARATOR, "/")
}
