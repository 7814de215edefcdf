//! Types and pure rules of the registry. Nothing here does I/O.

pub mod approval;
pub mod change;
pub mod collection;
pub mod diff;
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
pub mod text;
pub mod time;
pub mod trust;
pub mod validate;
pub mod version;
mod words;

pub use entry::{Entry, Official, Status};
pub use name::ServerName;
pub use observation::{Observation, Outcome, Source, Subject};
pub use server::Server;
pub use time::Timestamp;
