//! One version of one server, as registries exchange it.

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Observation, ServerJson, ServerName, Timestamp, Version, json::Lenient, string_enum};

/// The key of [`Official`] in an entry's `_meta`.
pub const OFFICIAL_META: &str = "io.modelcontextprotocol.registry/official";
/// The key of [`crate::observation::Observed`] in an entry's `_meta`.
pub const OBSERVED_META: &str = "dev.mcpdex/observed";
/// The key of [`crate::trust::Trust`] in an entry's `_meta`.
pub const TRUST_META: &str = "dev.mcpdex/trust";
/// The key of the whole [`Observation`]s in an entry's `_meta`.
pub const OBSERVATIONS_META: &str = "dev.mcpdex/observations";
/// The key of a deprecated version's successor in an exported entry's `_meta`.
pub const SUCCESSOR_META: &str = "dev.mcpdex/successor";
/// The key of the mark on an exported version that an administrator deleted.
pub const TAKEN_DOWN_META: &str = "dev.mcpdex/takenDown";
/// In a compact export, the key that takes the place of [`OBSERVATIONS_META`].
pub const OBSERVATION_IDS_META: &str = "dev.mcpdex/observationIds";

/// The most characters in a version.
pub const MAX_VERSION_LENGTH: usize = 255;

string_enum! {
    /// A `deprecated` version is still listed, but should not be chosen. A `deleted` one is listed
    /// only on request.
    Status {
        Active = "active",
        Deprecated = "deprecated",
        Deleted = "deleted",
    }
}

/// The status and the dates of a version. The registry keeps these, not the publisher.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Official {
    pub status: Status,
    /// When the version got its status.
    pub status_changed_at: Timestamp,
    /// Why the version is deprecated or deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_message: Option<String>,
    /// When the version was first published.
    pub published_at: Timestamp,
    /// When the version last changed.
    pub updated_at: Timestamp,
    /// Whether this is the server's latest version.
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
    pub successor: Option<ServerName>,
    pub is_taken_down: bool,
    pub observations: Vec<Observation>,
}

impl Entry {
    /// Reads `{"server": …, "_meta": …}`, or a bare server.json.
    ///
    /// Of the server.json, only the name and the version have to be right. The rest is kept as it is.
    pub fn read(mut value: Value) -> Result<Self, String> {
        if !value.is_object() {
            return Err("expected a JSON object: an entry or a server.json".into());
        }

        if value["server"].is_object() {
            let document = value["server"].take();
            let meta = value["_meta"].take();
            Self::from_parts(document, meta)
        } else {
            Self::from_parts(value, Value::Null)
        }
    }

    fn from_parts(document: Value, mut meta: Value) -> Result<Self, String> {
        let document = ServerJson::read(document)?;
        let observations = take_observations(&mut meta)?;

        let official = &meta[OFFICIAL_META];
        // PostgreSQL cannot store NUL.
        let status_message = official
            .some_text("statusMessage")
            .map(|message| message.replace('\0', ""));

        Ok(Self {
            document,
            status: parse_optional(official, "status")?,
            status_message,
            status_changed_at: parse_optional(official, "statusChangedAt")?,
            published_at: parse_optional(official, "publishedAt")?,
            updated_at: parse_optional(official, "updatedAt")?,
            successor: parse_optional(&meta, SUCCESSOR_META)?,
            is_taken_down: meta.flag(TAKEN_DOWN_META),
            observations,
        })
    }

    pub fn name(&self) -> &ServerName {
        self.document.name()
    }

    pub fn version(&self) -> &Version {
        self.document.version()
    }
}

fn take_observations(meta: &mut Value) -> Result<Vec<Observation>, String> {
    let list = match meta.get_mut(OBSERVATIONS_META) {
        None | Some(Value::Null) => return Ok(Vec::new()),
        Some(list) => list.take(),
    };

    let mut observations: Vec<Observation> =
        serde_json::from_value(list).map_err(|error| format!("{OBSERVATIONS_META}: {error}"))?;

    // The fingerprints and findings that a file claims are not trusted.
    for observation in &mut observations {
        observation.conclude();
    }
    Ok(observations)
}

/// A member that is missing, `null` or empty is `None`.
fn parse_optional<T>(object: &Value, key: &str) -> Result<Option<T>, String>
where
    T: FromStr<Err = String>,
{
    let parsed = match &object[key] {
        Value::Null => return Ok(None),
        Value::String(text) if text.is_empty() => return Ok(None),
        Value::String(text) => text.parse(),
        // This fails, with an error that quotes the value and says what was expected.
        other => other.to_string().parse(),
    };

    let value = parsed.map_err(|problem| format!("{key}: {problem}"))?;
    Ok(Some(value))
}
