//! The `mcpdex` binary beside this one, on a catalogue of its own.

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, ensure};

/// Under `cargo run`, the binary is brought up to date first.
pub fn build() -> anyhow::Result<()> {
    let Some(cargo) = std::env::var_os("CARGO") else {
        return Ok(());
    };
    let mut build = Command::new(cargo);
    // What cargo sets for this program would look like a change to the build scripts that read it.
    for (name, _) in std::env::vars_os().filter(|(name, _)| {
        ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
    }) {
        build.env_remove(name);
    }
    build
        .args(["build", "--bin", "mcpdex"])
        .args((!cfg!(debug_assertions)).then_some("--release"));
    ensure!(build.status()?.success(), "mcpdex could not be built");
    Ok(())
}

pub struct Product {
    folder: tempfile::TempDir,
    database_url: Option<String>,
}

pub struct Server {
    child: Child,
    pub address: String,
}

impl Product {
    pub fn new(database_url: Option<&String>) -> anyhow::Result<Self> {
        Ok(Self {
            folder: tempfile::Builder::new().prefix("mcpdex-bench-").tempdir()?,
            database_url: database_url.cloned(),
        })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, line: &str) -> anyhow::Result<Command> {
        let mut command = Command::new(std::env::current_exe()?.with_file_name("mcpdex"));
        command
            .env_clear()
            .current_dir(&self.folder)
            .args(line.split_whitespace());
        command.envs([
            ("MCPDEX_NO_INTERNET", "1"),
            ("MCPDEX_ALLOW_NETWORK", "127.0.0.0/8"),
            ("MCPDEX_DNS", "127.0.0.1:9"),
            ("MCPDEX_LOG", "warn"),
        ]);
        command.envs(
            self.database_url
                .as_ref()
                .map(|url| ("MCPDEX_DATABASE_URL", url)),
        );
        Ok(command)
    }

    pub fn run(&self, line: &str) -> anyhow::Result<String> {
        let output = self.command(line)?.output()?;
        ensure!(
            output.status.success(),
            "mcpdex {line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }

    /// Returns once it listens.
    pub fn serve(&self, flags: &str) -> anyhow::Result<Server> {
        let child = self
            .command(&format!(
                "serve --listen 127.0.0.1:0 --rate-limit off {flags}"
            ))?
            .stdout(Stdio::piped())
            .spawn()?;
        let (mut server, mut line) = (
            Server {
                child,
                address: String::new(),
            },
            String::new(),
        );
        BufReader::new(server.child.stdout.as_mut().context("no stdout")?).read_line(&mut line)?;
        server.address = line
            .trim()
            .strip_prefix("Listening on http://")
            .context("mcpdex did not start")?
            .to_owned();
        Ok(server)
    }
}

impl Server {
    /// Linux only.
    pub fn anonymous_megabytes(&self) -> Option<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        Some(
            status
                .lines()
                .find_map(|line| line.strip_prefix("RssAnon:"))?
                .trim_end_matches("kB")
                .trim()
                .parse::<f64>()
                .ok()?
                * 1024.0
                / 1e6,
        )
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
