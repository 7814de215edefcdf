//! `mcpdex-client`: audits, locks and adds the MCP servers in clients' configuration files.
//!
//! 1. [`document`] reads JSON, TOML and YAML into one tree that knows where each value is.
//! 2. [`config`] finds the files, and the servers in that tree.
//! 3. [`launch`] works out which package or URL each server is.
//! 4. `audit`, `lock` and [`add`] are the commands.
//!
//! A stranger may have written the files. So nothing in them is run or expanded, and no line of
//! them is printed, because any line may hold a secret.

pub mod add;
mod audit;
mod cli;
pub mod config;
pub mod document;
mod exit;
mod finding;
pub mod launch;
mod lock;
mod offer;
mod output;
mod registry;
mod search;
pub mod secrets;

pub use cli::run;
