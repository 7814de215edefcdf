//! Types and pure rules of the registry. Nothing here does I/O.
//!
//! Good places to start:
//!
//! - [`ServerJson`] is what a publisher sends, and [`validate`] checks it.
//! - [`Observation`] is what a server was seen to offer, and [`findings`] are hints about that.
//! - [`grant::Grant`] is what a login may do, and [`trust::Trust`] is what was verified.
//! - [`ServerName`], [`Version`], [`Namespace`], [`Slug`] and [`Digest`] are checked once, when they
//!   are parsed.

pub mod advisory;
pub mod audit;
pub mod change;
pub mod collection;
pub mod diff;
mod digest;
pub mod domain;
pub mod entry;
pub mod facts;
pub mod findings;
pub mod grant;
pub mod image;
pub mod json;
pub mod limit;
pub mod lookup;
pub mod name;
pub mod observation;
pub mod package_rules;
pub mod proof;
pub mod request;
pub mod runner;
pub mod server;
mod server_json;
mod slug;
mod string_enum;
mod subject_key;
pub mod text;
mod text_type;
pub mod time;
pub mod trust;
pub mod validate;
pub mod version;
pub mod webhook;
pub mod wire;

pub use digest::Digest;
pub use entry::{Entry, Official, Status};
pub use name::{NamePattern, Namespace, ServerName};
pub use observation::{Observation, Outcome, Source, Subject};
pub use server::Server;
pub use server_json::ServerJson;
pub use slug::Slug;
pub use subject_key::SubjectKey;
pub use time::Timestamp;
pub use version::{Version, VersionId, VersionSelector};
