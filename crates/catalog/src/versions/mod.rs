//! A stored version, and the entry that is served for it.

mod latest;
mod listed;
mod packed;
mod query;
mod store;

pub(crate) use latest::Dates;
pub use listed::{ListedVersion, VersionWalk};
use mcpdex_model::{
    Official, Server, ServerName, Status, Version, VersionId,
    advisory::AdvisoryCounts,
    entry::{
        OBSERVATION_IDS_META, OBSERVATIONS_META, OBSERVED_META, OFFICIAL_META, SUCCESSOR_META,
        TAKEN_DOWN_META, TRUST_META,
    },
    json,
    observation::Observed,
    trust::Trust,
};
pub(crate) use query::{
    IdRow, LISTED, WHOLE_COLUMNS, fetch, fetch_first, fetch_ids, fetch_one, fetch_without_document,
    select, select_from, select_listed,
};
use serde_json::Value;
pub(crate) use store::Draft;

use crate::Result;

/// Room for an entry's `_meta`, so that the buffer seldom has to grow.
const USUAL_META_BYTES: usize = 600;

/// Its JSON stays text, so that a list is served without parsing any of it.
#[derive(Debug, Clone)]
pub struct StoredVersion {
    pub name: ServerName,
    pub version: Version,
    pub official: Official,
    /// An administrator deleted it, so only an administrator can bring it back.
    pub taken_down: bool,
    /// Those that apply to its packages, or may.
    pub advisories: AdvisoryCounts,
    /// The server.json.
    pub document: String,
    pub(crate) trust: String,
    pub(crate) observed: Option<String>,
}

impl StoredVersion {
    pub fn id(&self) -> VersionId {
        VersionId {
            name: self.name.clone(),
            version: self.version.clone(),
        }
    }

    pub fn document_value(&self) -> Value {
        serde_json::from_str(&self.document).unwrap_or_default()
    }

    pub fn server(&self) -> Server {
        Server::read(&self.document_value())
    }

    pub fn trust(&self) -> Result<Trust> {
        Ok(serde_json::from_str(&self.trust)?)
    }

    pub fn observed(&self) -> Option<Observed> {
        serde_json::from_str(self.observed.as_ref()?).ok()
    }

    pub fn is_deleted(&self) -> bool {
        self.official.status == Status::Deleted
    }

    /// The length of its JSON texts together.
    pub fn stored_bytes(&self) -> usize {
        self.document.len() + self.trust.len() + self.observed.as_ref().map_or(0, String::len)
    }

    /// The entry as the API serves it.
    pub fn entry_json(&self) -> String {
        Self::entries_json("", std::slice::from_ref(self), "")
    }

    /// The entries with commas between them, in one buffer with what goes before and after.
    pub fn entries_json(before: &str, versions: &[Self], after: &str) -> String {
        let room: usize = versions
            .iter()
            .map(|version| version.document.len() + USUAL_META_BYTES)
            .sum();
        let mut text = String::with_capacity(before.len() + room + after.len());

        text += before;
        for (index, version) in versions.iter().enumerate() {
            if index > 0 {
                text.push(',');
            }
            version.write_entry(&mut text);
        }
        text + after
    }

    /// The entry as it is exported. It has no trust block, since another registry cannot take over
    /// what this one verified. Only a compact export has `observation_ids`.
    pub fn export_json(&self, observation_ids: &[usize]) -> String {
        let mut text = String::new();

        self.open_export(&mut text);
        if !observation_ids.is_empty() {
            let ids = json::to_string(&observation_ids);
            add_meta(&mut text, OBSERVATION_IDS_META, &ids);
        }
        close_entry(&mut text);
        text
    }

    /// The start of an exported entry with its observations, which the caller writes one at a time.
    /// [`Self::EXPORT_END`] follows them.
    pub fn export_start(&self) -> String {
        let mut text = String::new();
        self.open_export(&mut text);
        add_meta(&mut text, OBSERVATIONS_META, "[");
        text
    }

    pub const EXPORT_END: &str = "]}}";

    fn write_entry(&self, text: &mut String) {
        self.open_entry(text);
        add_meta(text, TRUST_META, &self.trust);
        if let Some(observed) = &self.observed {
            add_meta(text, OBSERVED_META, observed);
        }
        close_entry(text);
    }

    /// An export has no trust block, so the successor gets a member of its own.
    fn open_export(&self, text: &mut String) {
        self.open_entry(text);
        if self.official.status == Status::Deprecated
            && let Ok(trust) = self.trust()
            && let Some(successor) = trust.declared_successor()
        {
            add_meta(text, SUCCESSOR_META, &json::to_string(successor));
        }
        if self.taken_down {
            add_meta(text, TAKEN_DOWN_META, "true");
        }
    }

    /// Writes the document and the official block, and leaves `_meta` open for more.
    fn open_entry(&self, text: &mut String) {
        text.extend([r#"{"server":"#, &self.document]);
        text.extend([r#","_meta":{""#, OFFICIAL_META, r#"":"#]);
        text.push_str(&json::to_string(&self.official));
    }
}

fn add_meta(text: &mut String, key: &str, block: &str) {
    text.extend([r#",""#, key, r#"":"#, block]);
}

fn close_entry(text: &mut String) {
    text.push_str("}}");
}
