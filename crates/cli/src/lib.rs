//! What `mcpdex-publisher` and `mcpdex-client` share.

mod refusal;
mod registry_url;

use std::io::Write;

pub use refusal::Refusal;
pub use registry_url::{DEFAULT_REGISTRY, UrlParser};

/// The top-level flags also work after a subcommand.
pub fn with_global_flags(command: clap::Command) -> clap::Command {
    with_short_help(command).mut_args(|flag| flag.global(true))
}

/// The flags under a heading are rarely needed, so only the long help shows them.
pub fn with_short_help(command: clap::Command) -> clap::Command {
    command.mut_args(|flag| {
        let is_rare = flag.get_help_heading().is_some();
        flag.hide_short_help(is_rare)
    })
}

/// Unlike `println!`, this does not panic when the reader has gone, as it has after `| head`.
pub fn print_line(text: &str) {
    let _ = writeln!(std::io::stdout(), "{text}");
}
