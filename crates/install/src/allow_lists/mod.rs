//! The files with which an administrator limits a client to some servers.
//!
//! The doc comments of their types appear in the OpenAPI document.

mod kiro;
mod kiro_command;
mod left_out;
mod managed_settings;

pub use kiro::{
    KiroArgument, KiroEntry, KiroNamedValue, KiroPackage, KiroRegistry, KiroRemote, KiroServer,
    KiroTransport,
};
pub use left_out::{AllowListFile, LeftOut, LeftOutList};
pub use managed_settings::{AllowedServer, ManagedSettings};

use mcpdex_model::server::Package;

use crate::{
    launch::{Launch, LocalLaunch},
    package,
};

/// The command line of a package, if it is the same for every user. Otherwise, why it is not.
fn fixed_launch(package: &Package, server_name: &str) -> Result<LocalLaunch, String> {
    let Launch::Local(local) = package::plan(package, server_name).launch? else {
        return Err(
            "The package serves HTTP, so the user starts it and the client does not.".into(),
        );
    };

    if let Some(open) = local
        .args
        .iter()
        .flat_map(|word| word.placeholders())
        .next()
    {
        return Err(format!(
            "Each user must fill in {open} on its command line, and the file takes only a fixed one."
        ));
    }
    Ok(local)
}
