//! Runs the `mcpdex` binary, on a catalogue of its own.

use std::{
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use mcpdex_model::{json::Lenient, text::one_line};
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    client::Client,
    process::{Finished, Process},
};

/// The prefix of the routes that the official API does not have.
pub const OWN: &str = "/v0.1/x/dev.mcpdex";

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const INDEX_TIMEOUT: Duration = Duration::from_secs(600);

/// What is measured.
#[derive(Clone)]
pub struct Programs {
    /// The folder of the binaries.
    folder: PathBuf,
    /// The folder of the model.
    model: Option<PathBuf>,
}

impl Programs {
    /// Without a folder, these are the binaries that lie beside this one.
    pub fn find(folder: Option<&Path>, binaries: &[&str]) -> anyhow::Result<Self> {
        let folder = match folder {
            Some(folder) => std::path::absolute(folder)?,
            None => {
                build(binaries)?;
                std::env::current_exe()?.with_file_name("")
            }
        };

        ensure!(
            folder.join("mcpdex").is_file(),
            "{} has no mcpdex; name the folder that has it with --bin-dir",
            folder.display()
        );
        Ok(Self {
            folder,
            model: None,
        })
    }

    /// This is the only step that may use the internet.
    pub fn fetch_model(&mut self, chosen: Option<&str>) -> anyhow::Result<()> {
        if chosen == Some("none") {
            return Ok(());
        }

        let mut fetch = Command::new(self.folder.join("mcpdex"));
        fetch.args(["model", "fetch", "--json"]);
        if let Some(model) = chosen {
            fetch.args(["--model", model]);
        }
        let output = fetch.output()?;
        let answer: Value = serde_json::from_slice(&output.stdout)?;

        if output.status.success() {
            self.model = Some(std::path::absolute(answer.text("folder"))?);
            return Ok(());
        }
        ensure!(chosen.is_none(), "{}", answer.text("error"));
        eprintln!("Measuring without a model: {}", answer.text("error"));
        Ok(())
    }

    pub fn without_model(&self) -> Self {
        Self {
            folder: self.folder.clone(),
            model: None,
        }
    }
}

/// Under `cargo run`, brings the binaries up to date first.
fn build(binaries: &[&str]) -> anyhow::Result<()> {
    let Some(cargo) = std::env::var_os("CARGO") else {
        return Ok(());
    };

    let mut build = Command::new(cargo);
    build.arg("build");
    for binary in binaries {
        build.args(["--bin", binary]);
    }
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

/// One installation of mcpdex, in a temporary folder.
#[derive(Clone)]
pub struct Product {
    programs: Programs,
    folder: Arc<TempDir>,
    /// `None` for SQLite, in the folder.
    database_url: Option<String>,
    /// Its processes are killed then.
    deadline: Option<Instant>,
}

impl Product {
    pub fn new(programs: &Programs, database_url: Option<String>) -> anyhow::Result<Self> {
        Ok(Self {
            programs: programs.clone(),
            folder: Arc::new(TempDir::with_prefix("mcpdex-bench-")?),
            database_url,
            deadline: None,
        })
    }

    /// The same installation, for work that must end in time.
    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self {
            deadline: Some(Instant::now() + timeout),
            ..self.clone()
        }
    }

    /// Another installation, on SQLite, with the same deadline.
    pub fn empty_twin(&self) -> anyhow::Result<Self> {
        Ok(Self {
            deadline: self.deadline,
            ..Self::new(&self.programs, None)?
        })
    }

    pub fn is_overdue(&self) -> bool {
        self.deadline.is_some_and(|at| Instant::now() > at)
    }

    pub fn has_model(&self) -> bool {
        self.programs.model.is_some()
    }

    /// The path of a file in the folder that the commands run in.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs `mcpdex` with these arguments, and returns what it prints.
    pub fn run(&self, arguments: &str) -> anyhow::Result<String> {
        let mut printed = Vec::new();
        let finished = self.run_into(arguments, &mut printed);
        let printed = String::from_utf8_lossy(&printed);

        finished.with_context(|| format!("it printed \"{}\"", one_line(&printed, 300)))?;
        Ok(printed.trim().to_owned())
    }

    /// Runs `mcpdex`, and drops what it prints.
    pub fn measure(&self, arguments: &str) -> anyhow::Result<Finished> {
        self.run_into(arguments, &mut io::sink())
    }

    pub fn run_into(&self, arguments: &str, output: &mut impl Write) -> anyhow::Result<Finished> {
        let mut command = self.command("mcpdex", arguments);
        Finished::run(&mut command, self.deadline, output)?
            .expect_exit(&[0])
            .with_context(|| format!("mcpdex {arguments}"))
    }

    /// Runs `mcpdex-client`, whatever its exit status.
    pub fn run_client(&self, arguments: &str, output: &mut impl Write) -> anyhow::Result<Finished> {
        let mut command = self.command("mcpdex-client", arguments);
        Finished::run(&mut command, self.deadline, output)
    }

    pub fn create_admin_token(&self) -> anyhow::Result<String> {
        self.run("token create --admin")
    }

    /// Starts `mcpdex serve`, and returns once it listens.
    pub fn serve(&self, flags: &str) -> anyhow::Result<Server> {
        let arguments = format!("serve --listen 127.0.0.1:0 --rate-limit off {flags}");
        let mut command = self.command("mcpdex", &arguments);
        let (process, stdout) = Process::start(&mut command, self.deadline)?;

        // Its first line says where it listens.
        let mut stdout = BufReader::new(stdout);
        let mut line = String::new();
        stdout.read_line(&mut line)?;
        thread::spawn(move || io::copy(&mut stdout, &mut io::sink()));

        let address = line.trim().strip_prefix("Listening on http://");
        Ok(Server {
            address: address.context("mcpdex did not start")?.to_owned(),
            process,
        })
    }

    /// It can reach only loopback. Nothing listens at its DNS address.
    fn command(&self, program: &str, arguments: &str) -> Command {
        let model = self.programs.model.as_deref().unwrap_or(Path::new("none"));

        let mut command = Command::new(self.programs.folder.join(program));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.folder.path())
            .env_clear()
            .env("MCPDEX_NO_INTERNET", "1")
            .env("MCPDEX_ALLOW_NETWORK", "127.0.0.0/8")
            .env("MCPDEX_DNS", "127.0.0.1:9")
            .env("MCPDEX_MODEL", model)
            .env("MCPDEX_LOG", "warn");

        if let Some(url) = &self.database_url {
            command.env("MCPDEX_DATABASE_URL", url);
        }
        command
    }
}

/// A running `mcpdex serve`. Dropping it ends the process.
pub struct Server {
    pub process: Process,
    pub address: String,
}

impl Server {
    pub fn connect(&self) -> anyhow::Result<Client> {
        Client::connect(&self.address)
    }

    /// Waits until a search finds this many servers. A server may listen before that.
    pub fn wait_for_index(&self, servers: usize) -> anyhow::Result<()> {
        let started = Instant::now();
        let mut client = self.connect()?;

        loop {
            client.try_get(&format!("{OWN}/search?limit=1"))?;
            let results: Value = serde_json::from_slice(client.body()).unwrap_or_default();
            if results["total"].as_u64() >= Some(servers as u64) {
                return Ok(());
            }

            ensure!(
                started.elapsed() < INDEX_TIMEOUT,
                "the index did not get every server"
            );
            thread::sleep(POLL_INTERVAL);
        }
    }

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
        let results = self.connect()?.get_json(&format!("{OWN}/search?q=the"))?;
        Ok(results.text("meaning").to_owned())
    }

    /// The crawls that are waiting or running.
    pub fn queued_crawls(&self) -> anyhow::Result<usize> {
        let mut client = self.connect()?;
        let metrics = str::from_utf8(client.get("/metrics")?)?;

        let depth = metrics
            .lines()
            .find_map(|line| line.strip_prefix("mcpdex_queue_depth{kind=\"crawl\"} "));
        Ok(depth.and_then(|depth| depth.parse().ok()).unwrap_or(0))
    }
}
