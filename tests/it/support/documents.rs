//! Small `server.json` documents.

use mcpdex_model::server::SCHEMA_URL;
use serde_json::{Value, json};

/// The key in `_meta` of an entry's status and dates.
pub const OFFICIAL: &str = "io.modelcontextprotocol.registry/official";

/// The smallest valid document.
pub fn entry(name: &str, version: &str) -> Value {
    json!({
        "$schema": SCHEMA_URL,
        "name": name,
        "description": "A server for a test",
        "version": version,
    })
}

/// A document with one remote.
pub fn remote(name: &str, version: &str, url: &str) -> Value {
    let remotes = json!({"remotes": [{"type": "streamable-http", "url": url}]});
    with(entry(name, version), remotes)
}

/// The object, with these members added or replaced.
pub fn with(mut object: Value, members: Value) -> Value {
    let members = members.as_object().unwrap().clone();
    object.as_object_mut().unwrap().extend(members);
    object
}
