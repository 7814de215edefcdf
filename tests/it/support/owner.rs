//! Somebody who publishes with `mcpdex-publisher`.

use std::{path::Path, process::Command};

use serde_json::Value;
use tempfile::TempDir;

use super::{Ran, Registry, command, run};

/// A publisher's machine. Its home folder is also the folder of the project.
pub struct Owner {
    pub home: TempDir,
}

impl Owner {
    pub fn new() -> Self {
        Self {
            home: tempfile::tempdir().unwrap(),
        }
    }

    /// One who has logged in with a token for the names that match the pattern.
    pub fn logged_in(registry: &Registry, pattern: &str) -> Self {
        let owner = Self::new();
        let token = registry.token(&format!("--namespace {pattern}"));
        let login = format!("login token {token} --registry {}", registry.url);
        owner.run(&login).ok();
        owner
    }

    /// `line` holds the arguments of `mcpdex-publisher`.
    pub fn command(&self, line: &str) -> Command {
        let program = Path::new(env!("CARGO_BIN_EXE_mcpdex")).with_file_name("mcpdex-publisher");
        assert!(
            program.exists(),
            "run `cargo test` for the whole workspace, which builds the publisher"
        );

        let mut command = command(program, line);
        command.env("HOME", self.home.path());
        command.current_dir(self.home.path());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.home.path().join(file), content).unwrap();
    }

    /// Writes the project's `server.json`.
    pub fn describe(&self, server: &Value) {
        self.write("server.json", format!("{server:#}"));
    }
}
