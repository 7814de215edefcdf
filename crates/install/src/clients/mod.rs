//! How each client is told about a server.
//!
//! To add a client, write a module with a `CLIENT` constant and list it in [`CLIENTS`].

mod chatgpt;
mod claude_code;
mod claude_desktop;
mod cline;
mod codex;
mod copilot_cli;
mod cursor;
mod gemini;
mod generic;
mod goose;
mod jetbrains;
mod kiro;
mod opencode;
mod pi;
mod setup;
#[cfg(test)]
mod tests;
mod vscode;
mod windsurf;
mod zed;

use self::setup::{SecretSyntax, Setup};
use crate::{Os, Steps, plan::Plan, windows};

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
    copilot_cli::CLIENT,
    jetbrains::CLIENT,
    kiro::CLIENT,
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
    /// Where its settings file is on Windows, if that differs.
    windows_path: Option<&'static str>,
    /// Whether some of its releases can start a batch file, such as `npx`, only through `cmd /c`.
    needs_cmd: bool,
    write_steps: fn(&Setup) -> Steps,
}

impl Client {
    pub fn find(id: &str) -> Option<Self> {
        CLIENTS.iter().copied().find(|client| client.id == id)
    }

    /// The steps for one plan. `key` is what the client's settings will call the server.
    pub(crate) fn steps(&self, server_name: &str, key: &str, plan: &Plan, os: Os) -> Steps {
        let steps = match &plan.launch {
            Ok(launch) => self.steps_for_launch(&Setup {
                server_name,
                key,
                launch,
                secret_syntax: self.secret_syntax,
                os,
            }),
            Err(reason) => Steps::unsupported(reason),
        };

        Steps {
            client: self.id,
            title: self.title,
            ..steps
        }
    }

    fn steps_for_launch(&self, setup: &Setup) -> Steps {
        if setup.launch.is_sse() && !self.supports_sse {
            let reason = format!("{} does not speak the old SSE transport.", self.title);
            return Steps::unsupported(reason);
        }

        let mut steps = match setup.os {
            Os::Posix => (self.write_steps)(setup),
            Os::Windows => self.windows_steps(setup).unwrap_or_else(Steps::unsupported),
        };
        steps.notes.extend(setup.placeholder_notes(&steps));
        steps
    }

    fn windows_steps(&self, setup: &Setup) -> Result<Steps, &'static str> {
        let wrapped = if self.needs_cmd {
            windows::through_cmd(setup.launch)?
        } else {
            None
        };
        let launch = wrapped.as_ref().unwrap_or(setup.launch);
        let mut steps = (self.write_steps)(&Setup { launch, ..*setup });

        if let Some(command) = steps.command.take() {
            steps.command = Os::Windows.command(command, Some(launch));
            if steps.command.is_none() {
                steps.notes.push(windows::NO_COMMAND_NOTE.to_owned());
            }
        }
        if let Some(config) = &mut steps.config {
            config.path = self.windows_path.unwrap_or(config.path);
        }
        Ok(steps)
    }
}
