//! The schemas of entries.
//!
//! Entries are put together from stored text, which is far quicker than parsing and serialising
//! them. So these structs are never made: they describe a [`JsonText`].
#![expect(dead_code, reason = "only the schemas of these structs are used")]

use mcpdex_catalog::StoredVersion;
use mcpdex_model::{Observation, Official, observation::Observed, trust::Trust};
use utoipa::ToSchema;

use crate::{json_text::JsonText, openapi::StoredServerJson};

/// One version of one server.
#[derive(ToSchema)]
pub struct Entry {
    server: StoredServerJson,
    _meta: EntryMeta,
}

/// What this registry says about a version.
#[derive(ToSchema)]
struct EntryMeta {
    #[schema(rename = "io.modelcontextprotocol.registry/official")]
    official: Official,
    #[schema(rename = "dev.mcpdex/trust", nullable = false)]
    trust: Option<Trust>,
    #[schema(rename = "dev.mcpdex/observed", nullable = false)]
    observed: Option<Observed>,
}

#[derive(ToSchema)]
pub struct List {
    servers: Vec<Entry>,
    metadata: ListMetadata,
}

#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
struct ListMetadata {
    /// The last page has none.
    #[schema(nullable = false)]
    next_cursor: Option<String>,
    /// The entries on this page.
    count: usize,
}

#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
pub struct UpdatedVersions {
    updated_count: usize,
    servers: Vec<Entry>,
}

/// A version as another registry can take it over: with its observations, and without our trust.
#[derive(ToSchema)]
pub struct ExportedEntry {
    server: StoredServerJson,
    _meta: ExportedEntryMeta,
}

#[derive(ToSchema)]
struct ExportedEntryMeta {
    #[schema(rename = "io.modelcontextprotocol.registry/official")]
    official: Official,
    /// The server that replaces a deprecated version.
    #[schema(rename = "dev.mcpdex/successor", nullable = false)]
    successor: Option<String>,
    #[schema(rename = "dev.mcpdex/observations", nullable = false)]
    observations: Option<Vec<Observation>>,
    /// In a compact export, in place of the observations: the ids of the lines that have them.
    #[schema(rename = "dev.mcpdex/observationIds", nullable = false)]
    observation_ids: Option<Vec<usize>>,
    /// Present if an administrator deleted the version.
    #[schema(rename = "dev.mcpdex/takenDown", nullable = false)]
    taken_down: Option<bool>,
}

impl Entry {
    pub fn of(version: &StoredVersion) -> JsonText<Self> {
        JsonText::new(version.entry_json())
    }
}

impl List {
    /// What comes before the entries.
    pub const START: &str = r#"{"servers":["#;

    pub fn of(versions: &[StoredVersion], next_cursor: Option<&str>) -> JsonText<Self> {
        let end = Self::end(versions.len(), next_cursor);
        JsonText::new(StoredVersion::entries_json(Self::START, versions, &end))
    }

    /// `entries` are the JSON of each.
    pub fn of_texts(entries: &[Vec<u8>], next_cursor: Option<&str>) -> JsonText<Self> {
        let end = Self::end(entries.len(), next_cursor);
        let joined = entries.join(&b',');
        JsonText::new([Self::START.as_bytes(), &joined, end.as_bytes()].concat())
    }

    /// What comes after the entries. A cursor needs no escaping.
    pub fn end(count: usize, next_cursor: Option<&str>) -> String {
        match next_cursor {
            Some(cursor) => {
                format!(r#"],"metadata":{{"nextCursor":"{cursor}","count":{count}}}}}"#)
            }
            None => format!(r#"],"metadata":{{"count":{count}}}}}"#),
        }
    }
}

impl UpdatedVersions {
    pub fn of(versions: &[StoredVersion]) -> JsonText<Self> {
        let start = format!(r#"{{"updatedCount":{},"servers":["#, versions.len());
        JsonText::new(StoredVersion::entries_json(&start, versions, "]}"))
    }
}
