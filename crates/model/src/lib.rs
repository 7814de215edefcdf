//! Types and pure rules of the registry. Nothing here does I/O.

pub mod approval;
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
pub mod name;
pub mod observation;
pub mod package_rules;
pub mod proof;
pub mod runner;
pub mod server;
mod slug;
mod string_enum;
pub mod text;
mod text_type;
pub mod time;
pub mod trust;
pub mod validate;
pub mod version;

pub use digest::Digest;
pub use entry::{Entry, Official, Status};
pub use name::{Namespace, ServerName};
pub use observation::{Observation, Outcome, Source, Subject};
pub use server::Server;
pub use slug::Slug;
pub use time::Timestamp;
pub use version::Version;
