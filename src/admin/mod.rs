//! An administrator's commands.

mod audit;
mod author;
pub mod database;
mod moderation;
mod namespaces;
mod sessions;
mod tokens;

use std::env;

pub use audit::Audit;
pub use author::{Author, reader};
use mcpdex_model::text::one_line;
pub use moderation::Moderate;
pub use namespaces::NamespaceCommand;
pub use sessions::SessionCommand;
pub use tokens::TokenCommand;

const MAX_USER_CHARS: usize = 64;

/// How the change log names whoever runs a command, such as `cli:alice`.
pub fn actor() -> String {
    let user = env::var("SUDO_USER")
        .or_else(|_| env::var("USER"))
        .unwrap_or_else(|_| "operator".into());

    format!("cli:{}", one_line(&user, MAX_USER_CHARS))
}
