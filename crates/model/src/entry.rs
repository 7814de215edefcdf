//! One version of one server, as registries exchange it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Observation, ServerJson, ServerName, Timestamp, Version, json::Lenient, string_enum};

pub const OFFICIAL_META: &str = "io.modelcontextprotocol.registry/official";
pub const OBSERVED_META: &str = "dev.mcpdex/observed";
pub const TRUST_META: &str = "dev.mcpdex/trust";
pub const OBSERVATIONS_META: &str = "dev.mcpdex/observations";
pub const MAX_VERSION_LENGTH: usize = 255;

string_enum!(Status { Active = "active", Deprecated = "deprecated", Deleted = "deleted" });

/// What the registry itself says about a version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Official {
    pub status: Status,
    pub status_changed_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_message: Option<String>,
    pub published_at: Timestamp,
    pub updated_at: Timestamp,
    pub is_latest: bool,
}

/// A version that comes from a file or from another registry.
#[derive(Debug, Clone)]
pub struct Entry {
    pub document: ServerJson,
    pub status: Option<Status>,
    pub status_message: Option<String>,
    pub status_changed_at: Option<Timestamp>,
    pub published_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub observations: Vec<Observation>,
}

impl Entry {
    /// Reads `{"server", "_meta"}` or a bare server.json. Only what identifies and dates the
    /// version has to be right; the rest of the document is kept as it is.
    pub fn read(mut value: Value) -> Result<Self, String> {
        let (document, mut meta) = match value.as_object_mut() {
            None => return Err("expected a JSON object: an entry or a server.json".into()),
            Some(entry) if entry.get("server").is_some_and(Value::is_object) => (
                entry.remove("server").unwrap_or_default(),
                entry.remove("_meta").unwrap_or_default(),
            ),
            Some(_) => (value, Value::Null),
        };
        let document = ServerJson::read(document)?;
        let mut observations: Vec<Observation> =
            match meta.get_mut(OBSERVATIONS_META).map(Value::take) {
                None | Some(Value::Null) => Vec::new(),
                Some(list) => serde_json::from_value(list)
                    .map_err(|error| format!("{OBSERVATIONS_META}: {error}"))?,
            };
        observations.iter_mut().for_each(Observation::conclude);
        let official = &meta[OFFICIAL_META];
        Ok(Self {
            status: parsed(official, "status")?,
            status_message: official
                .some_text("statusMessage")
                .map(|message| message.replace('\0', "")),
            status_changed_at: parsed(official, "statusChangedAt")?,
            published_at: parsed(official, "publishedAt")?,
            updated_at: parsed(official, "updatedAt")?,
            observations,
            document,
        })
    }

    pub fn name(&self) -> &ServerName {
        self.document.name()
    }

    pub fn version(&self) -> &Version {
        self.document.version()
    }
}

fn parsed<T: std::str::FromStr<Err = String>>(
    official: &Value,
    key: &str,
) -> Result<Option<T>, String> {
    let parsed = match &official[key] {
        Value::Null => return Ok(None),
        Value::String(text) if text.is_empty() => return Ok(None),
        Value::String(text) => text.parse(),
        other => other.to_string().parse(),
    };
    parsed
        .map(Some)
        .map_err(|problem| format!("{key}: {problem}"))
}
