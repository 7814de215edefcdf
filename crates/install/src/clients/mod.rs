//! How each client is told about a server.
//!
//! To add a client, write a module with a `CLIENT` constant and list it in [`CLIENTS`].

mod chatgpt;
mod claude_code;
mod claude_desktop;
mod cline;
mod codex;
mod cursor;
mod gemini;
mod generic;
mod goose;
mod opencode;
mod pi;
mod setup;
#[cfg(test)]
mod tests;
mod vscode;
mod windsurf;
mod zed;

use self::setup::{SecretSyntax, Setup};
use crate::{Steps, launch::Launch, plan::Plan};

/// Every client, in the order that pages and answers show them.
pub const CLIENTS: &[Client] = &[
    claude_code::CLIENT,
    claude_desktop::CLIENT,
    vscode::CLIENT,
    cursor::CLIENT,
    codex::CLIENT,
    chatgpt::CLIENT,
    gemini::CLIENT,
    windsurf::CLIENT,
    zed::CLIENT,
    cline::CLIENT,
    goose::CLIENT,
    pi::CLIENT,
    opencode::CLIENT,
    generic::CLIENT,
];

/// A program that uses MCP servers.
#[derive(Clone, Copy)]
pub struct Client {
    /// What `client=` takes, such as `claude-code`.
    pub id: &'static str,
    /// Its name as people know it.
    pub title: &'static str,
    secret_syntax: SecretSyntax,
    supports_sse: bool,
    write_steps: fn(&Setup) -> Steps,
}

impl Client {
    pub fn find(id: &str) -> Option<Self> {
        CLIENTS.iter().copied().find(|client| client.id == id)
    }

    /// The steps for one plan. `key` is what the client's settings will call the server.
    pub(crate) fn steps(&self, server_name: &str, key: &str, plan: &Plan) -> Steps {
        let steps = match &plan.launch {
            Ok(launch) => self.steps_for_launch(server_name, key, launch),
            Err(reason) => Steps::unsupported(reason),
        };

        Steps {
            client: self.id,
            title: self.title,
            ..steps
        }
    }

    fn steps_for_launch(&self, server_name: &str, key: &str, launch: &Launch) -> Steps {
        if launch.is_sse() && !self.supports_sse {
            let reason = format!("{} does not speak the old SSE transport.", self.title);
            return Steps::unsupported(reason);
        }

        let setup = Setup {
            server_name,
            key,
            launch,
            secret_syntax: self.secret_syntax,
        };
        let mut steps = (self.write_steps)(&setup);
        steps.notes.extend(setup.placeholder_notes(&steps));
        steps
    }
}
