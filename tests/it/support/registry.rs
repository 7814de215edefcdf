//! A running `mcpdex serve`, and the requests that many tests send to it.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{ChildStdout, Command, Stdio},
    sync::OnceLock,
};

use mcpdex_model::{Timestamp, name::url_segment, text::clip};
use reqwest::Body;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{Answer, Db, Process, each, eventually, fetch, until};

/// The prefix of our own routes.
pub const X: &str = "/v0.1/x/dev.mcpdex";

/// The path of a server's versions in the official API.
pub fn versions_path(name: &str) -> String {
    format!("/v0.1/servers/{}/versions", name.replace('/', "%2F"))
}

/// The path of one of our own routes about a server.
fn own_path(name: &str, route: &str) -> String {
    format!("{X}/servers/{}/{route}", name.replace('/', "%2F"))
}

/// It is stopped when it is dropped. If the test failed, its log is printed.
pub struct Registry {
    pub url: String,
    pub process: Process,
    /// What it prints after the line with its URL.
    pub stdout: BufReader<ChildStdout>,
    pub db: Db,
    admin_token: OnceLock<String>,
    log_file: NamedTempFile,
}

impl Registry {
    /// Starts one on an empty SQLite catalogue. It has a worker, unless the flags say otherwise.
    pub fn start(flags: &str) -> Self {
        Db::sqlite().serve(flags)
    }

    /// Runs a `serve` command, and waits until it listens.
    pub fn launch(db: &Db, mut command: Command) -> Self {
        let log_file = NamedTempFile::new().unwrap();
        command.stdout(Stdio::piped());
        command.stderr(log_file.reopen().unwrap());
        let mut process = Process::start(&mut command);

        let mut stdout = BufReader::new(process.0.stdout.take().unwrap());
        let mut first_line = String::new();
        stdout.read_line(&mut first_line).unwrap();
        let Some(url) = first_line.trim().strip_prefix("Listening on ") else {
            let log = fs::read_to_string(&log_file).unwrap();
            panic!("it did not start: {log}");
        };

        Self {
            url: url.to_owned(),
            process,
            stdout,
            db: db.clone(),
            admin_token: OnceLock::new(),
            log_file,
        }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log_file).unwrap()
    }

    /// A new token. The flags are those of `mcpdex token create`.
    pub fn token(&self, flags: &str) -> String {
        let printed = self.db.run(&format!("token create {flags}")).ok();
        printed.trim().to_owned()
    }

    /// An administrator's token.
    pub fn admin(&self) -> &str {
        self.admin_token.get_or_init(|| self.token("--admin"))
    }

    /// Sends exactly these headers and this body. `route` is a method and a path: `GET /livez`.
    pub fn raw(&self, route: &str, headers: &[(&str, &str)], body: impl Into<Body>) -> Answer {
        let (method, path) = route.split_once(' ').unwrap();
        fetch(&format!("{method} {}{path}", self.url), headers, body).unwrap()
    }

    pub fn get(&self, path: &str) -> Answer {
        self.raw(&format!("GET {path}"), &[], "")
    }

    /// Sends JSON. An empty token sends no token, and `null` sends no body.
    pub fn send(&self, route: &str, token: &str, body: &Value) -> Answer {
        let bearer = format!("Bearer {token}");
        let mut headers = vec![("content-type", "application/json")];
        if !token.is_empty() {
            headers.push(("authorization", &bearer));
        }

        let text = match body {
            Value::Null => String::new(),
            _ => body.to_string(),
        };
        self.raw(route, &headers, text)
    }

    #[track_caller]
    fn ask_as_admin(&self, route: &str) -> Value {
        self.send(route, self.admin(), &Value::Null).ok()
    }

    pub fn try_publish(&self, token: &str, server: &Value) -> Answer {
        self.send("POST /v0.1/publish", token, server)
    }

    /// Publishes as an administrator, and returns the entry.
    #[track_caller]
    pub fn publish(&self, server: &Value) -> Value {
        self.try_publish(self.admin(), server).ok()
    }

    pub fn set_status(&self, token: &str, name: &str, version: &str, status: &str) -> Answer {
        let route = format!("PATCH {}/{version}/status", versions_path(name));
        self.send(&route, token, &json!({"status": status}))
    }

    #[track_caller]
    pub fn latest(&self, name: &str) -> Value {
        self.get(&format!("{}/latest", versions_path(name))).ok()
    }

    /// Gets one of our own routes about a server, such as `history`.
    #[track_caller]
    pub fn about(&self, name: &str, route: &str) -> Value {
        self.ask_as_admin(&format!("GET {}", own_path(name, route)))
    }

    /// Waits until the server has an observation, and returns the first.
    #[track_caller]
    pub fn observed(&self, name: &str) -> Value {
        eventually(&format!("an observation of {name}"), || {
            let answer = self.about(name, "observations");
            answer["observations"].get(0).cloned()
        })
    }

    /// Asks for a crawl, waits for it, and returns its observation.
    #[track_caller]
    pub fn recrawl(&self, name: &str) -> Value {
        let asked_at = Timestamp::now();
        self.ask_as_admin(&format!("POST {}", own_path(name, "crawl")));

        eventually("another crawl", || {
            let observation = self.observed(name);
            let checked_at: Timestamp = observation["checkedAt"].as_str().unwrap().parse().unwrap();
            (checked_at > asked_at).then_some(observation)
        })
    }

    pub fn search(&self, text: &str) -> Value {
        self.get(&format!("{X}/search?q={}", url_segment(text)))
            .ok()
    }

    /// Waits until a search for the text finds this server, and returns its hit.
    #[track_caller]
    pub fn finds(&self, text: &str, name: &str) -> Value {
        eventually(&format!("{text} finds {name}"), || {
            let results = self.search(text);
            let hits = results["hits"].as_array().unwrap();
            hits.iter().find(|hit| hit["name"] == name).cloned()
        })
    }

    /// Waits until a search for the tool finds this server, with that tool as its best match.
    #[track_caller]
    pub fn finds_tool(&self, tool: &str, name: &str) {
        until(&format!("{tool} matches in {name}"), || {
            self.finds(tool, name)["matchedTools"][0] == tool
        });
    }

    /// The entries on every page of a list.
    /// Like VS Code, it sends the cursor unescaped, and does not repeat the query with it.
    #[track_caller]
    pub fn walk(&self, path: &str, limit: usize, query: &str) -> Value {
        let mut entries = Vec::new();
        let mut page = self.get(&format!("{path}?limit={limit}&{query}")).ok();
        loop {
            entries.extend_from_slice(page["servers"].as_array().unwrap());
            let Some(cursor) = page["metadata"]["nextCursor"].as_str() else {
                return Value::Array(entries);
            };
            page = self
                .get(&format!("{path}?limit={limit}&cursor={cursor}"))
                .ok();
            assert_ne!(
                page["metadata"]["count"], 0,
                "a cursor led to an empty page"
            );
        }
    }

    /// Each entry of a list as `name@version`. It reads small pages, so that cursors are used too.
    #[track_caller]
    pub fn rows(&self, path: &str, query: &str) -> Vec<String> {
        let entries = self.walk(path, 3, query);
        let names = each(&entries, "/server/name");
        let versions = each(&entries, "/server/version");
        std::iter::zip(names, versions)
            .map(|(name, version)| format!("{name}@{version}"))
            .collect()
    }

    /// The result for one subject. It includes what a command has just written.
    #[track_caller]
    pub fn look_up(&self, subject: Value) -> Value {
        self.catch_up();
        let body = json!({"subjects": [subject]});
        self.send(&format!("POST {X}/lookup"), self.admin(), &body)
            .ok()["results"][0]
            .take()
    }

    /// Has it notice at once what a command has written.
    pub fn catch_up(&self) {
        self.get("/readyz").ok();
    }

    /// The whole change log.
    pub fn changes(&self) -> Value {
        let mut changes = Vec::new();
        loop {
            // Changes are numbered from 1 with no gaps, so their count is the last number.
            let page = self.ask_as_admin(&format!("GET {X}/changes?after={}", changes.len()));
            let more = page["changes"].as_array().unwrap();
            if more.is_empty() {
                return Value::Array(changes);
            }
            changes.extend_from_slice(more);
        }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The registry's log:\n{}", clip(&self.log(), 3000));
        }
    }
}
