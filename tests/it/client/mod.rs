//! `mcpdex-client`, against a real registry. Its own crate tests the round trip of real entries.

mod adding;
mod auditing;
mod locking;

use std::{fs, path::Path, process::Command};

use tempfile::TempDir;

use crate::support::*;

/// A user's machine. Its home folder is also the folder of the project.
struct Project {
    folder: TempDir,
    registry: String,
}

impl Project {
    fn new(registry: &str) -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            registry: registry.to_owned(),
        }
    }

    fn command(&self, line: &str) -> Command {
        let program = Path::new(env!("CARGO_BIN_EXE_mcpdex")).with_file_name("mcpdex-client");
        assert!(
            program.exists(),
            "run `cargo test` for the whole workspace, which builds the client"
        );

        let mut command = command(program, line);
        command
            .env("MCPDEX_REGISTRY", &self.registry)
            .env("HOME", self.folder.path())
            .current_dir(self.folder.path());
        command
    }

    fn run(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes `.mcp.json`.
    fn configure(&self, servers: Value) {
        self.write(".mcp.json", format!("{:#}", json!({"mcpServers": servers})));
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.path().join(file)).unwrap()
    }

    fn has_file(&self, file: &str) -> bool {
        self.folder.path().join(file).exists()
    }

    /// Each finding of this severity, as `file:line id`.
    #[track_caller]
    fn audit(&self, exit_code: i32, severity: &str) -> Vec<String> {
        let ran = self.run("audit --format json");
        assert_eq!(ran.code, exit_code, "{}{}", ran.out, ran.err);

        let mut found = Vec::new();
        for server in ran.json()["servers"].as_array().unwrap() {
            for finding in server["findings"].as_array().unwrap() {
                if finding["severity"] == severity {
                    let place = format!("{}:{}", server["file"], server["line"]);
                    found.push(format!("{place} {}", finding["id"]).replace('"', ""));
                }
            }
        }
        found
    }
}

fn npx(spec: &str) -> Value {
    json!({"command": "npx", "args": ["-y", spec]})
}

/// It applies to every version. An id that starts with `MAL-` reports malware.
fn load_advisory(db: &Db, id: &str, ecosystem: &str, name: &str) {
    let record = json!({
        "id": id,
        "modified": "2026-01-01T00:00:00Z",
        "summary": "It runs what it is sent",
        "affected": [{
            "package": {"ecosystem": ecosystem, "name": name},
            "ranges": [{"type": "ECOSYSTEM", "events": [{"introduced": "0"}]}],
        }],
    });
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(format!("{id}.json")), record.to_string()).unwrap();
    db.run(&format!("advisories import {}", folder.path().display()))
        .ok();
}

fn load_real_advisories(db: &Db) -> Option<()> {
    let folder = shared("data/advisories")?;
    db.run(&format!("advisories import {}", folder.display()))
        .ok();
    Some(())
}
