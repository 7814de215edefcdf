//! Sends requests and runs commands, and writes each down with its result.

use std::{collections::HashMap, path::Path, process::Command};

use mcpdex_model::text::clip;

use super::{layout, mask::mask};
use crate::support::{Answer, Db, Owner, Ran, Registry, Value, X, fetch, run};

/// The headers whose values are recorded.
const HEADERS: &[&str] = &[
    "content-type",
    "content-encoding",
    "cache-control",
    "allow",
    "location",
    "www-authenticate",
    "set-cookie",
    "mcpdex-epoch",
    "mcpdex-seq",
];
/// The headers of which only the presence is recorded.
const VARYING_HEADERS: &[&str] = &["etag", "retry-after"];
/// A longer body is written once, and referred to when it comes again.
const SHORT_BODY: usize = 300;

pub struct Request {
    route: String,
    headers: Vec<Header>,
    body: String,
}

struct Header {
    name: String,
    value: String,
}

/// `route` is a method and a path. In the path, `/X/` stands for the prefix of our own routes.
pub fn request(route: &str) -> Request {
    Request {
        route: route.to_owned(),
        headers: Vec::new(),
        body: String::new(),
    }
}

impl Request {
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push(Header {
            name: name.to_owned(),
            value: value.to_owned(),
        });
        self
    }

    pub fn token(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    pub fn json(self, body: &Value) -> Self {
        self.body("application/json", &body.to_string())
    }

    /// An empty media type sends no such header.
    pub fn body(mut self, media_type: &str, body: &str) -> Self {
        self.body = body.to_owned();
        if media_type.is_empty() {
            return self;
        }
        self.header("content-type", media_type)
    }
}

#[derive(Default)]
pub struct Transcript {
    text: String,
    registry_url: String,
    /// What to write in place of a secret or a path.
    names: HashMap<String, String>,
    /// The route that first gave each long body.
    first_routes: HashMap<String, String>,
}

impl Transcript {
    /// Later requests go to this registry.
    pub fn talk_to(&mut self, registry: &Registry) {
        self.registry_url.clone_from(&registry.url);
    }

    /// Writes `[name]` wherever `text` appears.
    pub fn name(&mut self, text: &str, name: &str) {
        self.names.insert(text.to_owned(), format!("[{name}]"));
    }

    pub fn heading(&mut self, title: &str) {
        self.text += &format!("\n######## {title}\n");
    }

    pub fn note(&mut self, text: &str) {
        self.text += &self.masked(text.trim_end());
        self.text.push('\n');
    }

    pub fn get(&mut self, path: &str) -> Answer {
        self.send(request(&format!("GET {path}")))
    }

    pub fn get_each(&mut self, prefix: &str, endings: &[&str]) {
        for ending in endings {
            self.get(&format!("{prefix}{ending}"));
        }
    }

    /// Gets a page of a list, and returns the cursor of the next.
    pub fn get_cursor(&mut self, path: &str) -> String {
        let page = self.get(path).ok();
        let holder = page.get("metadata").unwrap_or(&page);
        holder["nextCursor"].as_str().unwrap().to_owned()
    }

    pub fn send(&mut self, request: Request) -> Answer {
        let route = self.masked(&request.route);
        let answer = self.send_for_head(request);
        let body = layout::body(answer.header("content-type"), &self.masked(&answer.text));

        if let Some(first_route) = self.first_routes.get(&body) {
            self.text += &format!("(the same body as {first_route})\n");
        } else if !body.is_empty() {
            self.text += &format!("{body}\n");
            if body.len() > SHORT_BODY {
                self.first_routes.insert(body, route);
            }
        }
        answer
    }

    /// Records the status and the headers, but not the body.
    pub fn send_for_head(&mut self, request: Request) -> Answer {
        self.note(&format!("\n> {}", clip(&self.masked(&request.route), 300)));
        for Header { name, value } in &request.headers {
            self.note(&format!("> {name}: {value}"));
        }
        if !request.body.is_empty() {
            self.note(&format!("> {}", clip(&self.masked(&request.body), 400)));
        }

        let answer = self.fetch(request);
        self.note(&head(&answer));
        answer
    }

    /// Records every header that does not vary.
    pub fn send_for_all_headers(&mut self, request: Request) {
        let answer = self.send_for_head(request);
        let mut lines = Vec::new();
        for name in answer.headers.keys().map(|name| name.as_str()) {
            let varies = matches!(name, "date" | "content-length" | "etag");
            if !varies && !HEADERS.contains(&name) {
                lines.push(format!("< {name}: {}", answer.header(name)));
            }
        }
        lines.sort();
        self.note(&lines.join("\n"));
    }

    fn fetch(&self, request: Request) -> Answer {
        let route = request.route.replacen(" /X/", &format!(" {X}/"), 1);
        let route = route.replacen(' ', &format!(" {}", self.registry_url), 1);
        let headers: Vec<_> = request
            .headers
            .iter()
            .map(|header| (header.name.as_str(), header.value.as_str()))
            .collect();
        fetch(&route, &headers, request.body).unwrap()
    }

    /// Sends the bodies that no JSON route accepts. `start` makes the request without one.
    pub fn send_bad_bodies(&mut self, start: impl Fn() -> Request) {
        self.send(start());
        self.send(start().body("text/plain", "{}"));
        for body in ["", "{", "null", "[]", "{}"] {
            self.send(start().body("application/json", body));
        }
        let oversized = " ".repeat(super::sample::MAX_BODY_BYTES);
        self.send(start().body("application/json", &oversized));
    }

    pub fn mcpdex(&mut self, db: &Db, line: &str) -> Ran {
        self.name_folder(db.folder.path());
        self.run(&format!("mcpdex {line}"), db.command(line))
    }

    pub fn mcpdex_each(&mut self, db: &Db, lines: &[&str]) {
        for line in lines {
            self.mcpdex(db, line);
        }
    }

    pub fn publisher_each(&mut self, owner: &Owner, lines: &[&str]) {
        self.name_folder(owner.home.path());
        for line in lines {
            self.run(&format!("mcpdex-publisher {line}"), owner.command(line));
        }
    }

    fn name_folder(&mut self, folder: &Path) {
        self.name(folder.to_str().unwrap(), "folder");
    }

    fn run(&mut self, line: &str, mut command: Command) -> Ran {
        let ran = run(&mut command);

        self.note(&format!("\n$ {line}"));
        if !ran.out.is_empty() {
            self.note(&ran.out);
        }
        // Progress is printed only when the machine is slow.
        let is_progress = |line: &str| line.ends_with("entries so far");
        for line in ran.err.lines().filter(|line| !is_progress(line)) {
            self.note(&format!("stderr: {line}"));
        }
        if ran.code != 0 {
            self.note(&format!("exit code {}", ran.code));
        }
        ran
    }

    fn masked(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (secret, name) in &self.names {
            text = text.replace(secret, name);
        }
        mask(&text)
    }

    /// Compares the transcript with `recorded/{name}.snap`.
    pub fn check(self, name: &str) {
        let lines: Vec<_> = self.text.trim().lines().map(str::trim_end).collect();
        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path("recorded");
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        settings.bind(|| insta::assert_snapshot!(name, lines.join("\n")));
    }
}

fn head(answer: &Answer) -> String {
    let mut parts = vec![format!("< {}", answer.status)];
    for name in HEADERS {
        if answer.headers.contains_key(*name) {
            parts.push(format!("{name}: {}", answer.header(name)));
        }
    }
    for name in VARYING_HEADERS {
        if answer.headers.contains_key(*name) {
            parts.push((*name).to_owned());
        }
    }
    parts.join(" | ")
}
