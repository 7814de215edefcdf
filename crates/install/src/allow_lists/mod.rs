//! The files with which an administrator limits a client to some servers.
//!
//! The doc comments of their types appear in the OpenAPI document.

mod kiro;
mod managed_settings;

pub use kiro::{
    KiroArgument, KiroEntry, KiroNamedValue, KiroPackage, KiroRegistry, KiroRemote, KiroServer,
    KiroTransport,
};
pub use managed_settings::{AllowedServer, ManagedSettings};
