use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, ChildStdout, Command, Stdio},
    sync::{Arc, LazyLock, OnceLock},
};

use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection};

use super::{RUNTIME, Ran, available, each, eventually, has, mcpdex, run, versions_path};

pub const X: &str = "/v0.1/x/dev.mcpdex";

#[derive(Clone)]
pub struct Db {
    pub folder: Arc<tempfile::TempDir>,
    pub url: Option<String>,
}

impl Db {
    pub fn sqlite() -> Self {
        Self {
            folder: Arc::new(tempfile::tempdir().unwrap()),
            url: None,
        }
    }

    pub fn postgres() -> Option<Self> {
        let mut url: url::Url = available(
            std::env::var("MCPDEX_TEST_POSTGRES").ok(),
            "MCPDEX_TEST_POSTGRES",
        )?
        .parse()
        .unwrap();
        let name = format!("mcpdex_test_{}", fastrand::u64(..));
        Self {
            url: Some(url.to_string()),
            ..Self::sqlite()
        }
        .sql(&format!("CREATE DATABASE {name}"));
        url.set_path(&name);
        Some(Self {
            url: Some(url.to_string()),
            ..Self::sqlite()
        })
    }

    /// An empty one of the same kind.
    pub fn another(&self) -> Self {
        if self.url.is_some() {
            Self::postgres().unwrap()
        } else {
            Self::sqlite()
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = mcpdex(line);
        command
            .current_dir(self.folder.path())
            .envs(self.url.as_ref().map(|url| ("MCPDEX_DATABASE_URL", url)));
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    pub fn run_with_file(&self, line: &str, content: impl AsRef<[u8]>) -> Ran {
        std::fs::write(self.path("FILE"), content).unwrap();
        self.run(line)
    }

    pub fn import(&self, entries: &[Value]) {
        self.run_with_file(
            "import FILE",
            entries
                .iter()
                .map(|entry| format!("{entry}\n"))
                .collect::<String>(),
        )
        .ok();
    }

    /// For what no command can do, such as letting a week pass.
    pub fn sql(&self, statements: &str) {
        let statements = || sqlx::raw_sql(AssertSqlSafe(statements.to_owned()));
        RUNTIME.block_on(async {
            match &self.url {
                Some(url) => statements()
                    .execute(&mut sqlx::PgConnection::connect(url).await.unwrap())
                    .await
                    .map(drop)
                    .unwrap(),
                None => {
                    let file = format!("sqlite:{}?mode=rwc", self.path("data/mcpdex.db").display());
                    statements()
                        .execute(&mut sqlx::SqliteConnection::connect(&file).await.unwrap())
                        .await
                        .map(drop)
                        .unwrap();
                }
            }
        });
    }

    pub fn serve(&self, flags: &str) -> Registry {
        Registry::launch(
            self,
            self.command(&format!("serve --listen 127.0.0.1:0 {flags}")),
        )
    }
}

/// It is killed when it is dropped.
pub struct Process(pub Child);

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    /// Returns its exit code.
    pub fn terminate(&mut self) -> Option<i32> {
        run(Command::new("sh").args(["-c", &format!("kill -TERM {}", self.0.id())])).ok();
        eventually("the process ends", || self.0.try_wait().unwrap()).code()
    }

    pub fn kill(&mut self) {
        let _ = self.0.kill();
        self.0.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Answer {
    pub status: u16,
    pub headers: http::HeaderMap,
    pub text: String,
    pub json: Value,
}

impl Answer {
    pub fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        self.is(200, "");
        self.json
    }

    #[track_caller]
    pub fn is(&self, status: u16, part: &str) -> &Self {
        assert_eq!(
            self.status,
            status,
            "{}",
            mcpdex_model::text::clip(&self.text, 2000)
        );
        has(&self.text, part);
        self
    }
}

/// `route` is a method and a URL.
pub fn fetch(
    route: &str,
    headers: &[(&str, &str)],
    body: impl Into<reqwest::Body>,
) -> reqwest::Result<Answer> {
    static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
        let client = reqwest::Client::builder()
            .no_proxy()
            .no_gzip()
            .redirect(reqwest::redirect::Policy::none());
        client
            .tls_certs_only([])
            .pool_max_idle_per_host(0)
            .build()
            .unwrap()
    });
    let (method, url) = route.split_once(' ').unwrap();
    let request = headers.iter().fold(
        CLIENT.request(method.parse().unwrap(), url),
        |request, (name, value)| request.header(*name, *value),
    );
    RUNTIME.block_on(async {
        let response = request.body(body).send().await?;
        let (status, headers, text) = (
            response.status().as_u16(),
            response.headers().clone(),
            response.text().await?,
        );
        Ok(Answer {
            status,
            headers,
            json: serde_json::from_str(&text).unwrap_or_default(),
            text,
        })
    })
}

pub struct Registry {
    pub url: String,
    pub process: Process,
    pub stdout: BufReader<ChildStdout>,
    pub db: Db,
    admin: OnceLock<String>,
    log: tempfile::NamedTempFile,
}

impl Registry {
    /// On SQLite, with a worker.
    pub fn start(flags: &str) -> Self {
        Db::sqlite().serve(flags)
    }

    pub fn launch(db: &Db, mut command: Command) -> Self {
        let (log, mut line) = (tempfile::NamedTempFile::new().unwrap(), String::new());
        let mut process =
            Process::start(command.stdout(Stdio::piped()).stderr(log.reopen().unwrap()));
        let mut stdout = BufReader::new(process.0.stdout.take().unwrap());
        stdout.read_line(&mut line).unwrap();
        let url = line
            .trim()
            .strip_prefix("Listening on ")
            .unwrap_or_else(|| {
                panic!(
                    "it did not start: {}",
                    std::fs::read_to_string(&log).unwrap()
                )
            });
        Self {
            url: url.to_owned(),
            process,
            stdout,
            db: db.clone(),
            admin: OnceLock::new(),
            log,
        }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn token(&self, flags: &str) -> String {
        self.db
            .run(&format!("token create {flags}"))
            .ok()
            .trim()
            .to_owned()
    }

    pub fn admin(&self) -> &str {
        self.admin.get_or_init(|| self.token("--admin"))
    }

    /// `route` is a method and a path.
    pub fn raw(
        &self,
        route: &str,
        headers: &[(&str, &str)],
        body: impl Into<reqwest::Body>,
    ) -> Answer {
        fetch(
            &route.replacen(' ', &format!(" {}", self.url), 1),
            headers,
            body,
        )
        .unwrap()
    }

    pub fn get(&self, path: &str) -> Answer {
        self.raw(&format!("GET {path}"), &[], "")
    }

    /// An empty token sends none, and `null` no body.
    pub fn send(&self, route: &str, token: &str, body: &Value) -> Answer {
        let bearer = format!("Bearer {token}");
        let headers = [
            ("content-type", "application/json"),
            ("authorization", &bearer),
        ];
        self.raw(
            route,
            &headers[..if token.is_empty() { 1 } else { 2 }],
            if body.is_null() {
                String::new()
            } else {
                body.to_string()
            },
        )
    }

    pub fn try_publish(&self, token: &str, server: &Value) -> Answer {
        self.send("POST /v0.1/publish", token, server)
    }

    #[track_caller]
    pub fn publish(&self, server: &Value) -> Value {
        self.try_publish(self.admin(), server).ok()
    }

    pub fn set_status(&self, token: &str, name: &str, version: &str, status: &str) -> Answer {
        self.send(
            &format!("PATCH {}/{version}/status", versions_path(name)),
            token,
            &serde_json::json!({"status": status}),
        )
    }

    #[track_caller]
    pub fn latest(&self, name: &str) -> Value {
        self.get(&format!("{}/latest", versions_path(name))).ok()
    }

    /// One of our own routes about a server, such as `history`.
    #[track_caller]
    pub fn about(&self, name: &str, route: &str) -> Value {
        self.send(
            &format!("GET {X}/servers/{}/{route}", name.replace('/', "%2F")),
            self.admin(),
            &Value::Null,
        )
        .ok()
    }

    #[track_caller]
    pub fn observed(&self, name: &str) -> Value {
        eventually(&format!("an observation of {name}"), || {
            self.about(name, "observations")["observations"]
                .get(0)
                .cloned()
        })
    }

    /// Asks for a crawl, and returns its observation.
    #[track_caller]
    pub fn recrawl(&self, name: &str) -> Value {
        let asked_at = mcpdex_model::Timestamp::now();
        self.send(
            &format!("POST {X}/servers/{}/crawl", name.replace('/', "%2F")),
            self.admin(),
            &Value::Null,
        )
        .ok();
        let is_new = |seen: &Value| {
            seen["checkedAt"]
                .as_str()
                .unwrap()
                .parse::<mcpdex_model::Timestamp>()
                .unwrap()
                > asked_at
        };
        eventually("another crawl", || Some(self.observed(name)).filter(is_new))
    }

    pub fn search(&self, text: &str) -> Value {
        self.get(&format!(
            "{X}/search?q={}",
            mcpdex_model::name::url_segment(text)
        ))
        .ok()
    }

    #[track_caller]
    pub fn finds(&self, text: &str, name: &str) -> Value {
        let hit = || {
            self.search(text)["hits"]
                .as_array()
                .unwrap()
                .iter()
                .find(|hit| hit["name"] == name)
                .cloned()
        };
        eventually(&format!("{text} finds {name}"), hit)
    }

    #[track_caller]
    pub fn finds_tool(&self, tool: &str, name: &str) {
        super::until(&format!("{tool} matches in {name}"), || {
            self.finds(tool, name)["matchedTools"][0] == tool
        });
    }

    /// Every page of a list. Like VS Code, it sends the cursor unescaped and without the search.
    #[track_caller]
    pub fn walk(&self, path: &str, limit: usize, query: &str) -> Value {
        let (mut all, mut page) = (
            Vec::new(),
            self.get(&format!("{path}?limit={limit}&{query}")).ok(),
        );
        loop {
            all.extend(page["servers"].as_array().unwrap().clone());
            let Some(cursor) = page["metadata"]["nextCursor"].as_str() else {
                return all.into();
            };
            page = self
                .get(&format!("{path}?limit={limit}&cursor={cursor}"))
                .ok();
            assert_ne!(page["metadata"]["count"], 0);
        }
    }

    /// Each row of a list as `name@version`.
    #[track_caller]
    pub fn rows(&self, path: &str, query: &str) -> Vec<String> {
        let all = self.walk(path, 3, query);
        each(&all, "/server/name")
            .into_iter()
            .zip(each(&all, "/server/version"))
            .map(|(name, version)| format!("{name}@{version}"))
            .collect()
    }

    pub fn changes(&self) -> Value {
        let mut all = Vec::new();
        loop {
            let page = self
                .send(
                    &format!("GET {X}/changes?after={}", all.len()),
                    self.admin(),
                    &Value::Null,
                )
                .ok();
            match page["changes"].as_array().unwrap() {
                more if more.is_empty() => return all.into(),
                more => all.extend(more.clone()),
            }
        }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "The registry's log:\n{}",
                mcpdex_model::text::clip(&self.log(), 3000)
            );
        }
    }
}
