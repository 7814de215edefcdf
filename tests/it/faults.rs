//! Real processes under crashes, outages and full disks; copies and old formats.

use std::{
    collections::BTreeSet,
    fs,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
    time::Duration,
};

use tempfile::TempDir;

use crate::{logins::token_of, support::*};

const NAME: &str = "com.example/app";

on_both!(sigkill_loses_nothing, a_newer_database_is_refused);

/// Kills the registry while it publishes, crawls and mirrors. `MCPDEX_TEST_KILLS` says how often.
fn sigkill_loses_nothing(db: Db) {
    let rounds = std::env::var("MCPDEX_TEST_KILLS").map_or(4, |count| count.parse().unwrap());
    let source = Registry::start("--no-worker --rate-limit off");
    let server = ever_changing_server();
    let token = db.run("token create --admin").ok();
    let flags = format!(
        "--rate-limit off --lease 1s --schedule '* * * * * *' --recrawl-interval 0s \
         --mirror-interval 0s --mirror {}",
        source.url
    );

    let mut random = fastrand::Rng::with_seed(11);
    let mut acknowledged = BTreeSet::new();
    for round in 0..rounds {
        source.db.import(&entries_to_mirror(round));
        let registry = db.serve(&flags);
        let publisher = Publisher {
            route: format!("POST {}/v0.1/publish", registry.url),
            bearer: format!("Bearer {}", token.trim()),
            server_url: &server.url,
            round,
        };
        // In the first round the kill comes straight after a 200.
        let delay_ms = if round == 0 { 0 } else { random.u64(..900) };
        let delay = Duration::from_millis(delay_ms);
        acknowledged.extend(publish_until_killed(&publisher, registry, delay));
    }

    let registry = db.serve("--no-worker --rate-limit off");
    let all = registry.walk("/v0.1/servers", 100, "");
    let stored: BTreeSet<_> = all.as_array().unwrap().iter().map(label).collect();
    assert!(acknowledged.len() >= rounds);
    assert!(acknowledged.is_subset(&stored));
    assert_consistent(&registry, &all);
}

/// Every crawl of it finds a change, and so causes a write.
fn ever_changing_server() -> Mock {
    let requests = AtomicUsize::new(0);
    Mock::new(move |request| {
        let description = requests.fetch_add(1, Relaxed).to_string();
        legacy(request, &[tool("clock", &description)])
    })
}

fn entries_to_mirror(round: usize) -> Vec<Value> {
    let version = format!("{round}.0.0");
    (0..40)
        .map(|number| entry(&format!("org.mirrored/s{number}"), &version))
        .collect()
}

/// An entry as `name@version`.
fn label(entry: &Value) -> String {
    let name = entry["server"]["name"].as_str().unwrap();
    let version = entry["server"]["version"].as_str().unwrap();
    format!("{name}@{version}")
}

/// Publishes to a registry that may die at any moment.
struct Publisher<'a> {
    route: String,
    bearer: String,
    server_url: &'a str,
    round: usize,
}

impl Publisher<'_> {
    /// Returns `name@version`, or `None` if no answer came.
    fn publish(&self, number: usize) -> Option<String> {
        // A few names get many versions, and not in rising order.
        let name = format!("com.example/s{}", number % 7);
        let version = format!("{}.{}.{number}", number % 3, self.round);
        let document = remote(&name, &version, &format!("{}/{name}", self.server_url));

        let headers = [("authorization", self.bearer.as_str())];
        let answer = fetch(&self.route, &headers, document.to_string()).ok()?;
        answer.is(200, "");
        Some(format!("{name}@{version}"))
    }

    fn publish_until_no_answer(&self) -> Vec<String> {
        (1..).map_while(|number| self.publish(number)).collect()
    }
}

/// Kills the registry this long after its first publish. Returns all that it acknowledged.
fn publish_until_killed(
    publisher: &Publisher,
    mut registry: Registry,
    delay: Duration,
) -> Vec<String> {
    let mut acknowledged = Vec::from_iter(publisher.publish(0));
    thread::scope(|scope| {
        let publishing = scope.spawn(|| publisher.publish_until_no_answer());
        thread::sleep(delay);
        registry.process.kill();
        acknowledged.extend(publishing.join().unwrap());
    });
    acknowledged
}

/// Checks the change log, the latest versions and the search index against all entries.
fn assert_consistent(registry: &Registry, all: &Value) {
    // The log has no gap.
    for (index, seq) in each(&registry.changes(), "/seq").iter().enumerate() {
        assert_eq!(*seq, (index + 1).to_string());
    }

    // Each name has exactly one latest version.
    let latest = registry.walk("/v0.1/servers", 100, "version=latest");
    let names = BTreeSet::from_iter(each(all, "/server/name"));
    assert_eq!(each(&latest, "/server/name"), Vec::from_iter(names));

    // Search finds exactly those.
    let results = registry
        .get(&format!("{X}/search?sort=name&limit=100"))
        .ok();
    let hits = &results["hits"];
    assert_eq!(each(hits, "/name"), each(&latest, "/server/name"));
    assert_eq!(each(hits, "/version"), each(&latest, "/server/version"));
}

#[test]
fn an_index_that_is_gone_damaged_or_foreign_is_rebuilt() {
    const BUILDING: &str = "Building the search index";
    let db = Db::sqlite();
    db.import(&[entry(NAME, "1")]);
    let index = db.path("data/index");
    let assert_start_builds_the_index = || {
        let registry = db.serve("--no-worker");
        assert_eq!(each(&registry.search("server")["hits"], "/name"), [NAME]);
        has(&registry.log(), BUILDING);
    };

    // There is none yet.
    assert_start_builds_the_index();

    fs::remove_dir_all(&index).unwrap();
    assert_start_builds_the_index();

    damage_term_files(&index, |bytes| bytes[20] ^= 0xff);
    assert_start_builds_the_index();

    damage_term_files(&index, |bytes| bytes.truncate(3));
    assert_start_builds_the_index();

    fs::write(index.join("meta.json"), "{").unwrap();
    assert_start_builds_the_index();

    // The index of another catalogue takes its place.
    let other = Db::sqlite();
    other.import(&[entry("org.other/thing", "1")]);
    drop(other.serve("--no-worker"));
    fs::remove_dir_all(&index).unwrap();
    fs::rename(other.path("data/index"), &index).unwrap();
    assert_start_builds_the_index();

    // A good index is kept.
    lacks(&db.serve("--no-worker").log(), BUILDING);
}

fn damage_term_files(index: &Path, damage: fn(&mut Vec<u8>)) {
    for file in fs::read_dir(index).unwrap() {
        let path = file.unwrap().path();
        if path.extension() == Some("term".as_ref()) {
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
    }
}

/// A PostgreSQL server that one test has to itself, so that it can stop it.
struct OwnPostgres {
    /// The folder of `pg_ctl`.
    bin: String,
    folder: TempDir,
    port: u16,
    /// The command that runs `pg_ctl` as another user. Empty if none is needed.
    change_user: &'static str,
}

impl OwnPostgres {
    fn create(bin: String) -> Self {
        let listener = TcpListener::bind("127.0.0.9:0").unwrap();
        let free_port = listener.local_addr().unwrap().port();
        drop(listener);

        // PostgreSQL refuses to run as root, so another user must be able to write here.
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        let is_root = run(&mut command("id", "-u")).ok() == "0\n";
        let change_user = if is_root {
            "setpriv --reuid nobody --regid nogroup --clear-groups"
        } else {
            ""
        };

        let postgres = Self {
            bin,
            folder,
            port: free_port,
            change_user,
        };
        postgres
            .pg_ctl("initdb -o '--username postgres --auth trust --no-sync --encoding UTF8'")
            .ok();
        postgres
    }

    fn db(&self) -> Db {
        let url = format!("postgres://postgres@127.0.0.9:{}/postgres", self.port);
        Db {
            url: Some(url),
            ..Db::sqlite()
        }
    }

    fn start(&self) -> Ran {
        self.pg_ctl(&format!(
            "start --wait --log log -o '-p {} -k {} -c listen_addresses=127.0.0.9'",
            self.port,
            self.folder.path().display()
        ))
    }

    fn stop(&self) -> Ran {
        self.pg_ctl("stop -m immediate")
    }

    fn pg_ctl(&self, arguments: &str) -> Ran {
        let line = format!(
            "{} {}/pg_ctl -D data {arguments}",
            self.change_user, self.bin
        );
        run(command("env", &line).current_dir(&self.folder))
    }
}

impl Drop for OwnPostgres {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
fn postgres_goes_away_and_comes_back() {
    const VARIABLE: &str = "MCPDEX_TEST_POSTGRES_BIN";
    let bin = need!(available(std::env::var(VARIABLE).ok(), VARIABLE));
    let postgres = OwnPostgres::create(bin);
    postgres.start().ok();
    let server = Mcp::new(&[tool("one", "")]);
    let registry = postgres.db().serve("");
    registry.publish(&entry(NAME, "1"));

    postgres.stop().ok();
    for answer in [
        registry.get("/v0.1/servers"),
        registry.try_publish(registry.admin(), &entry(NAME, "2")),
        registry.get("/readyz"),
    ] {
        answer.is(503, "database is not available");
        assert_ne!(answer.header("retry-after"), "");
    }
    registry.get("/livez").ok();
    registry
        .get("/metrics")
        .is(200, "mcp_registry_service_up 0");

    postgres.start().ok();
    until("it recovers", || registry.get("/readyz").status == 200);
    registry
        .get("/metrics")
        .is(200, "mcpdex_queue_depth{kind=\"mirror\"} 0");

    // The worker and the search index have recovered too.
    registry.publish(&remote(NAME, "2", &server.url));
    registry.finds("one", NAME);
}

/// Starts a registry whose data folder is a disk of 3 MB.
fn serve_on_a_small_disk(db: &Db) -> Registry {
    let small_disk = format!(
        "--dev-bind / / --die-with-parent --size 3000000 --tmpfs {}",
        db.path("data").display()
    );
    let mut serve = command("bwrap", &small_disk);
    serve
        .arg(env!("CARGO_BIN_EXE_mcpdex"))
        .args(["serve", "--anonymous"])
        .args(["--rate-limit", "off"])
        .args(["--listen", "127.0.0.1:0"])
        .current_dir(db.folder.path());
    Registry::launch(db, serve)
}

#[test]
fn a_full_disk_refuses_writes_and_keeps_serving() {
    need!(program("bwrap"));
    let registry = serve_on_a_small_disk(&Db::sqlite());
    // `token create` cannot see that disk, so log in over HTTP.
    let token = token_of(registry.raw("POST /v0/auth/none", &[], ""));
    let publish = |number: usize| {
        let name = format!("io.modelcontextprotocol.anonymous/s{number}");
        registry.try_publish(&token, &entry(&name, "1"))
    };
    publish(0).ok();
    registry.finds("s0", "io.modelcontextprotocol.anonymous/s0");

    let mut stored = 1;
    let refusal = loop {
        assert!(stored < 2000, "the disk never filled");
        let answer = publish(stored);
        if answer.status != 200 {
            break answer;
        }
        stored += 1;
    };

    refusal.is(503, "disk is full");
    let listed = registry.walk("/v0.1/servers", 100, "");
    assert_eq!(listed.as_array().unwrap().len(), stored);
    registry.get("/search?q=s0").is(200, "anonymous/s0");
}

#[test]
fn sigterm_lets_a_request_finish() {
    const CONTINUE: &str = "HTTP/1.1 100 Continue\r\n\r\n";
    let mut registry = Registry::start("");
    let address = registry.url.replace("http://", "");
    let body = entry(NAME, "1").to_string();
    let head = format!(
        "POST /v0/publish HTTP/1.1\r\n\
         host: x\r\n\
         authorization: Bearer {}\r\n\
         expect: 100-continue\r\n\
         content-length: {}\r\n\r\n",
        registry.admin(),
        body.len()
    );

    // Once the server asks for the body, the request is under way.
    let mut socket = TcpStream::connect(&address).unwrap();
    socket.write_all(head.as_bytes()).unwrap();
    socket.read_exact(&mut [0; CONTINUE.len()]).unwrap();

    let mut answer = String::new();
    thread::scope(|scope| {
        let exit_code = scope.spawn(|| registry.process.terminate());
        until("it stops listening", || {
            TcpStream::connect(&address).is_err()
        });
        socket.write_all(body.as_bytes()).unwrap();
        socket.read_to_string(&mut answer).unwrap();
        assert_eq!(exit_code.join().unwrap(), Some(0));
    });

    has(&answer, "200 OK");
    has(&registry.db.run("export").ok(), NAME);
}

fn a_newer_database_is_refused(db: Db) {
    const ADD_FUTURE_MIGRATION: &str = "\
        INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) \
        SELECT 999, 'future', success, checksum, 0 FROM _sqlx_migrations LIMIT 1";
    db.import(&[entry(NAME, "1")]);
    let before = db.run("export").ok();
    db.sql(ADD_FUTURE_MIGRATION);

    db.run("serve --listen 127.0.0.1:0")
        .fails("newer mcpdex")
        .fails("upgrade");

    db.sql("DELETE FROM _sqlx_migrations WHERE version = 999");
    assert_eq!(db.run("export").ok(), before);
}

const FIXTURE_EXPORT: &str = include_str!("../fixtures/format-1.jsonl");
/// The token of the fixture's administrator.
const FIXTURE_TOKEN: &str = include_str!("../fixtures/format-1.token");

/// A database in the first format.
fn fixture() -> Db {
    let db = Db::sqlite();
    fs::create_dir(db.path("data")).unwrap();
    db.sql(include_str!("../fixtures/format-1.sql"));
    db
}

/// Checks that all of the fixture is there and works. Returns the epoch of the change log.
#[track_caller]
fn check_fixture(db: &Db) -> Value {
    assert_eq!(db.run("export").ok(), FIXTURE_EXPORT);

    // Its tools, its hold and its history.
    let registry = db.serve("--no-worker");
    let results = registry.search("read_notes");
    assert_eq!(results["hits"][0]["name"], "com.example/notes");
    registry
        .get("/c/approved")
        .is(200, "<ins>all</ins>")
        .is(200, "org.mirrored/app");
    registry
        .get("/servers/com.example/notes")
        .is(200, "with no new version");

    // Its block, its webhook and its token.
    let token = FIXTURE_TOKEN.trim();
    registry
        .try_publish(token, &entry("com.blocked/app", "1"))
        .is(403, "Spam");
    let list = db.run("webhook list --json").json();
    assert_eq!(list["webhooks"][0]["kinds"], json!(["held"]));
    registry.try_publish(token, &entry(NAME, "9")).ok();

    registry.get(&format!("{X}/changes")).ok()["epoch"].clone()
}

#[test]
fn an_export_in_the_first_format_imports() {
    let db = Db::sqlite();

    db.run_with_file("import FILE", FIXTURE_EXPORT).ok();

    assert_eq!(db.run("export").ok(), FIXTURE_EXPORT);
}

fn restore(backup: &Path) -> Db {
    let db = Db::sqlite();
    fs::create_dir(db.path("data")).unwrap();
    fs::copy(backup, db.path("data/mcpdex.db")).unwrap();
    db
}

#[test]
fn the_first_format_opens_and_survives_a_backup() {
    let db = fixture();
    let _live = db.serve("--no-worker");

    db.run("backup saved.db").ok();
    db.run("backup saved.db").fails("exists");

    // Each restored copy gets its own epoch, so that followers of the log start again.
    let backup = db.path("saved.db");
    let first_epoch = check_fixture(&restore(&backup));
    let second_epoch = check_fixture(&restore(&backup));
    let original_epoch = check_fixture(&db);
    assert_ne!(first_epoch, second_epoch);
    assert_ne!(first_epoch, original_epoch);
    assert_ne!(second_epoch, original_epoch);
}

#[test]
fn copy_moves_everything_to_postgres() {
    let source = fixture();
    let target = need!(Db::postgres());
    let copy = format!("copy --to {}", target.url.as_ref().unwrap());

    source.run(&copy).ok();
    source.run(&copy).fails("already holds a catalogue");

    let target_epoch = check_fixture(&target);
    let source_epoch = check_fixture(&source);
    assert_eq!(target_epoch, source_epoch);
    target.run("backup saved.db").fails("pg_dump");
}
