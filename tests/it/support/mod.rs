mod dns;
mod http;
mod mcp;
mod registry;
mod world;

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use dns::Dns;
pub use http::{Mock, Reply, Request, Tripwire};
pub use mcp::{Mcp, legacy, tool};
pub use registry::{Answer, Db, Process, Registry, X, fetch};
pub use serde_json::{Value, json};
pub use world::World;

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
pub const OFFICIAL: &str = "io.modelcontextprotocol.registry/official";

/// Says that a test is skipped, past the harness's capture. In CI it fails instead.
pub fn available<T>(found: Option<T>, what: &str) -> Option<T> {
    assert!(
        found.is_some() || std::env::var_os("MCPDEX_TEST_REQUIRE").is_none(),
        "this test needs {what}"
    );
    if found.is_none() {
        skipped(what);
    }
    found
}

pub fn skipped(what: &str) {
    let line = format!(
        "SKIPPED {}: it needs {what}\n",
        std::thread::current().name().unwrap_or_default()
    );
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// A file of the reference data, which is not part of this repository.
pub fn shared(path: &str) -> Option<PathBuf> {
    let root = std::env::var_os("MCPDEX_TEST_SHARED").map_or(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared"),
        PathBuf::from,
    );
    available(
        Some(root.join(path)).filter(|path| path.exists()),
        &format!("{path} under MCPDEX_TEST_SHARED"),
    )
}

pub fn program(name: &str) -> Option<PathBuf> {
    let mut places = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .collect::<Vec<_>>()
        .into_iter();
    available(
        places.find_map(|folder| Some(folder.join(name)).filter(|path| path.exists())),
        name,
    )
}

/// Waits for something that happens in the background. The bound only keeps a failure from hanging.
#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(60));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(
        text.contains(part),
        "expected {part:?} in:\n{}",
        mcpdex_model::text::clip(text, 1500)
    );
}

#[track_caller]
pub fn lacks(text: &str, part: &str) {
    assert!(
        !text.contains(part),
        "did not expect {part:?} in:\n{}",
        mcpdex_model::text::clip(text, 1500)
    );
}

/// What a pointer finds in each item of a list, as text.
pub fn each(list: &Value, pointer: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    list.as_array()
        .into_iter()
        .flatten()
        .map(|item| text(item.pointer(pointer).unwrap_or(&Value::Null)))
        .collect()
}

pub fn entry(name: &str, version: &str) -> Value {
    json!({"$schema": mcpdex_model::server::SCHEMA_URL, "name": name, "description": "A server for a test", "version": version})
}

pub fn remote(name: &str, version: &str, url: &str) -> Value {
    with(
        entry(name, version),
        json!({"remotes": [{"type": "streamable-http", "url": url}]}),
    )
}

pub fn with(mut object: Value, members: Value) -> Value {
    object
        .as_object_mut()
        .unwrap()
        .extend(members.as_object().unwrap().clone());
    object
}

pub fn versions_path(name: &str) -> String {
    format!("/v0.1/servers/{}/versions", name.replace('/', "%2F"))
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn fails(&self, part: &str) -> &Self {
        assert_eq!(self.code, 1, "{}{}", self.out, self.err);
        has(&format!("{}{}", self.out, self.err), part);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|_| panic!("not JSON: {}{}", self.out, self.err))
    }
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        code: output.status.code().unwrap_or(-1),
        out: text(&output.stdout),
        err: text(&output.stderr),
    }
}

/// With none of this machine's settings, and no way to the internet.
pub fn command(program: impl AsRef<std::ffi::OsStr>, line: &str) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .args(shlex::split(line).unwrap());
    command.envs([
        ("MCPDEX_NO_INTERNET", "1"),
        ("MCPDEX_ALLOW_NETWORK", "127.0.0.0/24"),
        ("MCPDEX_DNS", &dns::EMPTY.address),
    ]);
    command
}

pub fn mcpdex(line: &str) -> Command {
    command(env!("CARGO_BIN_EXE_mcpdex"), line)
}

pub fn probe(line: &str) -> Value {
    run(&mut mcpdex(&format!("probe --json {line}"))).json()
}

/// A publisher's machine: a home folder that is also the project's.
pub struct Owner {
    pub home: tempfile::TempDir,
}

impl Owner {
    pub fn new() -> Self {
        Self {
            home: tempfile::tempdir().unwrap(),
        }
    }

    pub fn command(&self, line: &str) -> Command {
        let program = Path::new(env!("CARGO_BIN_EXE_mcpdex")).with_file_name("mcpdex-publisher");
        assert!(
            program.exists(),
            "run `cargo test` for the whole workspace, which builds the publisher"
        );
        let mut command = command(program, line);
        command
            .env("HOME", self.home.path())
            .current_dir(self.home.path());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.home.path().join(file), content).unwrap();
    }

    pub fn describe(&self, server: &Value) {
        self.write("server.json", format!("{server:#}"));
    }

    pub fn logged_in(registry: &Registry, pattern: &str) -> Self {
        let owner = Self::new();
        owner
            .run(&format!(
                "login token {} --registry {}",
                registry.token(&format!("--namespace {pattern}")),
                registry.url
            ))
            .ok();
        owner
    }
}
