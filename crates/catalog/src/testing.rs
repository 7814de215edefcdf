//! Values for the tests of the rules.

use mcpdex_model::{
    Official, Status, Timestamp, json,
    trust::{Origin, Trust},
};
use serde_json::{Value, json};

use crate::StoredVersion;

pub const NAME: &str = "com.example/app";

/// When [`stored`] was published and last changed.
pub const STORED_AT: Timestamp = Timestamp(1_000_000);

pub fn document(version: &str) -> Value {
    json!({"name": NAME, "version": version})
}

/// An imported version of [`NAME`].
pub fn stored(version: &str, status: Status) -> StoredVersion {
    StoredVersion {
        name: NAME.parse().unwrap(),
        version: version.parse().unwrap(),
        official: Official {
            status,
            status_changed_at: STORED_AT,
            status_message: None,
            published_at: STORED_AT,
            updated_at: STORED_AT,
            is_latest: false,
        },
        taken_down: false,
        document: document(version).to_string(),
        trust: json::to_string(&Trust::unverified(Origin::Import)),
        observed: None,
        advisories: Default::default(),
    }
}

/// A version that an administrator has deleted.
pub fn taken_down(version: &str) -> StoredVersion {
    StoredVersion {
        taken_down: true,
        ..stored(version, Status::Deleted)
    }
}

/// The versions' numbers, with spaces between them.
pub fn numbers<'a>(versions: impl IntoIterator<Item = &'a StoredVersion>) -> String {
    let numbers: Vec<_> = versions
        .into_iter()
        .map(|stored| stored.version.as_str())
        .collect();
    numbers.join(" ")
}
