//! Runs the `mcpdex` binary that lies beside this one, on a catalogue of its own.

use std::{
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use anyhow::{Context, ensure};
use mcpdex_model::json::Lenient;
use serde_json::Value;
use tempfile::TempDir;

use crate::client::Client;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Under `cargo run`, brings the binary up to date first.
pub fn build() -> anyhow::Result<()> {
    let Some(cargo) = std::env::var_os("CARGO") else {
        return Ok(());
    };

    let mut build = Command::new(cargo);
    build.args(["build", "--bin", "mcpdex"]);
    if !cfg!(debug_assertions) {
        build.arg("--release");
    }

    // Cargo set these for this program. Build scripts that read them would see a change, and rerun.
    for (name, _value) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            build.env_remove(&name);
        }
    }

    ensure!(build.status()?.success(), "mcpdex could not be built");
    Ok(())
}

/// The folder of the model. This is the only step that may use the internet.
pub fn fetch_model(chosen: Option<&str>) -> anyhow::Result<Option<PathBuf>> {
    if chosen == Some("none") {
        return Ok(None);
    }

    let mut fetch = Command::new(binary()?);
    fetch.args(["model", "fetch", "--json"]);
    if let Some(model) = chosen {
        fetch.args(["--model", model]);
    }
    let output = fetch.output()?;
    let answer: Value = serde_json::from_slice(&output.stdout)?;

    if output.status.success() {
        return Ok(Some(std::path::absolute(answer.text("folder"))?));
    }
    ensure!(chosen.is_none(), "{}", answer.text("error"));
    eprintln!("Measuring without a model: {}", answer.text("error"));
    Ok(None)
}

fn binary() -> anyhow::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("mcpdex"))
}

/// One installation of mcpdex, in a temporary folder.
pub struct Product {
    folder: TempDir,
    /// `None` for SQLite, in the folder.
    database_url: Option<String>,
    /// The folder of the model.
    pub model: Option<PathBuf>,
}

impl Product {
    pub fn new(database_url: Option<String>, model: Option<&Path>) -> anyhow::Result<Self> {
        Ok(Self {
            folder: TempDir::with_prefix("mcpdex-bench-")?,
            database_url,
            model: model.map(Path::to_owned),
        })
    }

    /// The path of a file in the folder that the commands run in.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs `mcpdex` with these arguments, and returns what it prints.
    pub fn run(&self, arguments: &str) -> anyhow::Result<String> {
        let output = self.command(arguments)?.output()?;
        ensure!(
            output.status.success(),
            "mcpdex {arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );

        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }

    pub fn create_admin_token(&self) -> anyhow::Result<String> {
        self.run("token create --admin")
    }

    /// Starts `mcpdex serve`, and returns once it listens.
    pub fn serve(&self, flags: &str) -> anyhow::Result<Server> {
        let arguments = format!("serve --listen 127.0.0.1:0 --rate-limit off {flags}");
        let child = self.command(&arguments)?.stdout(Stdio::piped()).spawn()?;

        // From here on, an error drops the server and so ends the process.
        let mut server = Server {
            child,
            address: String::new(),
        };
        server.address = read_address(&mut server.child)?;
        Ok(server)
    }

    /// It can reach only loopback. Nothing listens at its DNS address.
    fn command(&self, arguments: &str) -> anyhow::Result<Command> {
        let model = self.model.as_deref().unwrap_or(Path::new("none"));

        let mut command = Command::new(binary()?);
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.folder)
            .env_clear()
            .env("MCPDEX_NO_INTERNET", "1")
            .env("MCPDEX_ALLOW_NETWORK", "127.0.0.0/8")
            .env("MCPDEX_DNS", "127.0.0.1:9")
            .env("MCPDEX_MODEL", model)
            .env("MCPDEX_LOG", "warn");

        if let Some(url) = &self.database_url {
            command.env("MCPDEX_DATABASE_URL", url);
        }
        Ok(command)
    }
}

/// Waits for the first line of `mcpdex serve`, which says where it listens.
fn read_address(child: &mut Child) -> anyhow::Result<String> {
    let stdout = child.stdout.as_mut().context("no stdout")?;
    let mut line = String::new();
    BufReader::new(stdout).read_line(&mut line)?;

    let address = line.trim().strip_prefix("Listening on http://");
    Ok(address.context("mcpdex did not start")?.to_owned())
}

/// A running `mcpdex serve`. Dropping it ends the process.
pub struct Server {
    child: Child,
    pub address: String,
}

impl Server {
    pub fn is_loading(&self) -> anyhow::Result<bool> {
        Ok(self.meaning()? == "loading")
    }

    /// Returns the state that `meaning` has then: `ready` or `off`.
    pub fn wait_for_vectors(&self) -> anyhow::Result<String> {
        while self.is_loading()? {
            thread::sleep(POLL_INTERVAL);
        }
        self.meaning()
    }

    fn meaning(&self) -> anyhow::Result<String> {
        // A stop word matches nothing, so asking costs little.
        let mut client = Client::connect(&self.address)?;
        let results = client.get_json("/v0.1/x/dev.mcpdex/search?q=the")?;
        Ok(results.text("meaning").to_owned())
    }

    /// Its resident memory without mapped files, in MB. It is NaN except on Linux.
    pub fn anonymous_megabytes(&self) -> f64 {
        match self.anonymous_kibibytes() {
            Some(kibibytes) => kibibytes * 1024.0 / 1e6,
            None => f64::NAN,
        }
    }

    fn anonymous_kibibytes(&self) -> Option<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let amount = status
            .lines()
            .find_map(|line| line.strip_prefix("RssAnon:"))?;

        amount.trim_end_matches("kB").trim().parse().ok()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // These fail only if the process has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
