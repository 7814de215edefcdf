//! What the tests share: running the binaries, and stand-ins for the outside world.

mod assertions;
mod client;
mod commands;
mod db;
mod dns;
mod documents;
mod identity_provider;
mod inspection;
mod mcp;
mod mock;
mod node;
mod owner;
mod prerequisites;
mod registry;
mod tripwire;
mod visitor;
mod world;

use std::sync::LazyLock;

pub use assertions::{each, eventually, has, lacks, until};
pub use client::{Answer, fetch};
pub use commands::{Process, Ran, command, mcpdex, probe, run};
pub use db::Db;
pub use dns::Dns;
pub use documents::{OFFICIAL, entry, remote, with};
pub use identity_provider::IdentityProvider;
pub use mcp::{Mcp, legacy, tool};
pub use mock::{Mock, Reply, Request};
pub use node::NodeServer;
pub use owner::Owner;
pub use prerequisites::{available, model_folder, program, shared, skipped};
pub use registry::{Registry, X, versions_path};
pub use serde_json::{Value, json};
use tokio::runtime::Runtime;
pub use tripwire::Tripwire;
pub use visitor::Visitor;
pub use world::World;

/// Tests are plain functions. The mock servers and the HTTP client run here.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
