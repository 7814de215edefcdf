//! Real processes under crashes, outages and full disks; copies and old formats.

use std::{
    collections::BTreeSet,
    fs,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    time::Duration,
};

use crate::support::*;

const NAME: &str = "com.example/app";

on_both!(sigkill_loses_nothing, a_newer_database_is_refused);

/// MCPDEX_TEST_KILLS makes it a longer run.
fn sigkill_loses_nothing(db: Db) {
    let rounds = std::env::var("MCPDEX_TEST_KILLS").map_or(4, |count| count.parse().unwrap());
    let (source, count) = (
        Registry::start("--no-worker --rate-limit off"),
        std::sync::atomic::AtomicUsize::new(0),
    );
    let server = Mock::new(move |request| {
        legacy(
            request,
            &[tool(
                "clock",
                &count
                    .fetch_add(1, std::sync::atomic::Ordering::Relaxed)
                    .to_string(),
            )],
        )
    });
    let flags = format!(
        "--rate-limit off --lease 1s --schedule '* * * * * *' --recrawl-interval 0s --mirror-interval 0s --mirror {}",
        source.url
    );
    let (mut random, mut acknowledged, token) = (
        fastrand::Rng::with_seed(11),
        BTreeSet::new(),
        db.run("token create --admin").ok(),
    );
    for round in 0..rounds {
        source.db.import(
            &(0..40)
                .map(|at| entry(&format!("org.mirrored/s{at}"), &format!("{round}.0.0")))
                .collect::<Vec<_>>(),
        );
        let mut registry = db.serve(&flags);
        let (route, bearer) = (
            format!("POST {}/v0.1/publish", registry.url),
            format!("Bearer {}", token.trim()),
        );
        let publish = |at: usize| {
            let (name, version) = (
                format!("com.example/s{}", at % 7),
                format!("{}.{round}.{at}", at % 3),
            );
            let answer = fetch(
                &route,
                &[("authorization", &bearer)],
                remote(&name, &version, &format!("{}/{name}", server.url)).to_string(),
            )
            .ok()?;
            answer.is(200, "");
            Some(format!("{name}@{version}"))
        };
        acknowledged.extend(publish(0));
        std::thread::scope(|scope| {
            let publisher = scope.spawn(|| (1..).map_while(publish).collect::<Vec<_>>());
            // In the first round the kill comes straight after a 200.
            std::thread::sleep(Duration::from_millis(if round == 0 {
                0
            } else {
                random.u64(..900)
            }));
            registry.process.kill();
            acknowledged.extend(publisher.join().unwrap());
        });
    }
    let registry = db.serve("--no-worker --rate-limit off");
    let row = |entry: &Value| {
        format!(
            "{}@{}",
            entry["server"]["name"].as_str().unwrap(),
            entry["server"]["version"].as_str().unwrap()
        )
    };
    let all = registry.walk("/v0.1/servers", 100, "");
    assert!(
        acknowledged.len() >= rounds
            && acknowledged.is_subset(&all.as_array().unwrap().iter().map(row).collect())
    );
    let numbers = each(&registry.changes(), "/seq");
    assert!(
        numbers
            .iter()
            .enumerate()
            .all(|(at, seq)| *seq == (at + 1).to_string())
    );
    let latest = registry.walk("/v0.1/servers", 100, "version=latest");
    assert_eq!(
        each(&latest, "/server/name"),
        Vec::from_iter(BTreeSet::from_iter(each(&all, "/server/name")))
    );
    let hits = &registry
        .get(&format!("{X}/search?sort=name&limit=100"))
        .ok()["hits"];
    assert_eq!(
        (each(hits, "/name"), each(hits, "/version")),
        (
            each(&latest, "/server/name"),
            each(&latest, "/server/version")
        )
    );
}

#[test]
fn an_index_that_is_gone_damaged_or_foreign_is_rebuilt() {
    let (db, other) = (Db::sqlite(), Db::sqlite());
    db.import(&[entry(NAME, "1")]);
    other.import(&[entry("org.other/thing", "1")]);
    drop(other.serve("--no-worker"));
    let index = db.path("data/index");
    let spoil_files = |spoil: fn(&mut Vec<u8>)| {
        for path in fs::read_dir(&index)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.extension().is_some_and(|end| end == "term"))
        {
            let mut bytes = fs::read(&path).unwrap();
            spoil(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
    };
    let spoilers: [&dyn Fn(); 6] = [
        &|| (),
        &|| fs::remove_dir_all(&index).unwrap(),
        &|| spoil_files(|bytes| bytes[20] ^= 0xff),
        &|| spoil_files(|bytes| bytes.truncate(3)),
        &|| fs::write(index.join("meta.json"), "{").unwrap(),
        &|| {
            fs::remove_dir_all(&index)
                .and_then(|()| fs::rename(other.path("data/index"), &index))
                .unwrap()
        },
    ];
    for spoil in spoilers {
        spoil();
        let registry = db.serve("--no-worker");
        assert_eq!(each(&registry.search("server")["hits"], "/name"), [NAME]);
        has(&registry.log(), "Building the search index");
    }
    lacks(&db.serve("--no-worker").log(), "Building the search index");
}

#[test]
fn postgres_goes_away_and_comes_back() {
    let bin = need!(available(
        std::env::var("MCPDEX_TEST_POSTGRES_BIN").ok(),
        "MCPDEX_TEST_POSTGRES_BIN"
    ));
    let (folder, port) = (
        tempfile::tempdir().unwrap(),
        std::net::TcpListener::bind("127.0.0.9:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port(),
    );
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    let user = if run(&mut command("id", "-u")).ok() == "0\n" {
        "setpriv --reuid nobody --regid nogroup --clear-groups"
    } else {
        ""
    };
    let control = |line: &str| {
        run(command("env", &format!("{user} {bin}/pg_ctl -D data {line}")).current_dir(&folder))
    };
    struct Stopper<F: Fn()>(F);
    impl<F: Fn()> Drop for Stopper<F> {
        fn drop(&mut self) {
            (self.0)();
        }
    }
    let _stopper = Stopper(|| drop(control("stop -m immediate")));
    let start = format!(
        "start --wait --log log -o '-p {port} -k {} -c listen_addresses=127.0.0.9'",
        folder.path().display()
    );
    control("initdb -o '--username postgres --auth trust --no-sync --encoding UTF8'").ok();
    control(&start).ok();
    let server = Mcp::new(&[tool("one", "")]);
    let registry = Db {
        url: Some(format!("postgres://postgres@127.0.0.9:{port}/postgres")),
        ..Db::sqlite()
    }
    .serve("");
    registry.publish(&entry(NAME, "1"));

    control("stop -m immediate").ok();
    for answer in [
        registry.get("/v0.1/servers"),
        registry.try_publish(registry.admin(), &entry(NAME, "2")),
        registry.get("/readyz"),
    ] {
        assert!(
            !answer
                .is(503, "database is not available")
                .header("retry-after")
                .is_empty()
        );
    }
    registry.get("/livez").ok();
    registry
        .get("/metrics")
        .is(200, "mcp_registry_service_up 0");
    control(&start).ok();
    until("it recovers", || registry.get("/readyz").status == 200);
    registry
        .get("/metrics")
        .is(200, "mcpdex_queue_depth{kind=\"mirror\"} 0");
    registry.publish(&remote(NAME, "2", &server.url));
    registry.finds("one", NAME);
}

#[test]
fn a_full_disk_refuses_writes_and_keeps_serving() {
    need!(program("bwrap"));
    let db = Db::sqlite();
    let mut serve = command(
        "bwrap",
        &format!(
            "--dev-bind / / --die-with-parent --size 3000000 --tmpfs {}",
            db.path("data").display()
        ),
    );
    serve
        .arg(env!("CARGO_BIN_EXE_mcpdex"))
        .args([
            "serve",
            "--anonymous",
            "--rate-limit",
            "off",
            "--listen",
            "127.0.0.1:0",
        ])
        .current_dir(db.folder.path());
    let registry = Registry::launch(&db, serve);
    let token = crate::logins::token_of(registry.raw("POST /v0/auth/none", &[], ""));
    let publish = |at: usize| {
        registry.try_publish(
            &token,
            &entry(&format!("io.modelcontextprotocol.anonymous/s{at}"), "1"),
        )
    };
    publish(0).ok();
    registry.finds("s0", "io.modelcontextprotocol.anonymous/s0");
    let (stored, refusal) = (1..2000)
        .map(|at| (at, publish(at)))
        .find(|(_, answer)| answer.status != 200)
        .unwrap();
    refusal.is(503, "disk is full");
    assert_eq!(
        registry
            .walk("/v0.1/servers", 100, "")
            .as_array()
            .unwrap()
            .len(),
        stored
    );
    registry.get("/search?q=s0").is(200, "anonymous/s0");
}

#[test]
fn sigterm_lets_a_request_finish() {
    let mut registry = Registry::start("");
    let (body, address) = (
        entry(NAME, "1").to_string(),
        registry.url.replace("http://", ""),
    );
    let (mut socket, mut answer) = (
        std::net::TcpStream::connect(&address).unwrap(),
        String::new(),
    );
    let head = format!(
        "POST /v0/publish HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {}\r\nexpect: 100-continue\r\ncontent-length: {}\r\n\r\n",
        registry.admin(),
        body.len()
    );
    socket.write_all(head.as_bytes()).unwrap();
    socket
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .unwrap();
    std::thread::scope(|scope| {
        let exit = scope.spawn(|| registry.process.terminate());
        until("it stops listening", || {
            std::net::TcpStream::connect(&address).is_err()
        });
        socket.write_all(body.as_bytes()).unwrap();
        socket.read_to_string(&mut answer).unwrap();
        assert_eq!(exit.join().unwrap(), Some(0));
    });
    has(&answer, "200 OK");
    has(&registry.db.run("export").ok(), NAME);
}

fn a_newer_database_is_refused(db: Db) {
    db.import(&[entry(NAME, "1")]);
    let before = db.run("export").ok();
    db.sql("INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) SELECT 999, 'future', success, checksum, 0 FROM _sqlx_migrations LIMIT 1");

    db.run("serve --listen 127.0.0.1:0")
        .fails("newer mcpdex")
        .fails("upgrade");

    db.sql("DELETE FROM _sqlx_migrations WHERE version = 999");
    assert_eq!(db.run("export").ok(), before);
}

const FIXTURE_EXPORT: &str = include_str!("../fixtures/format-1.jsonl");
/// The fixture's administrator's token.
const FIXTURE_TOKEN: &str = include_str!("../fixtures/format-1.token");

fn fixture() -> Db {
    let db = Db::sqlite();
    fs::create_dir(db.path("data")).unwrap();
    db.sql(include_str!("../fixtures/format-1.sql"));
    db
}

/// Returns the log's epoch.
#[track_caller]
fn assert_holds_the_fixture(db: &Db) -> Value {
    assert_eq!(db.run("export").ok(), FIXTURE_EXPORT);
    let registry = db.serve("--no-worker");
    assert_eq!(
        registry.search("read_notes")["hits"][0]["name"],
        "com.example/notes"
    );
    registry
        .get("/c/approved")
        .is(200, "<ins>all</ins>")
        .is(200, "org.mirrored/app");
    registry
        .get("/servers/com.example/notes")
        .is(200, "with no new version");
    registry
        .try_publish(FIXTURE_TOKEN.trim(), &entry("com.blocked/app", "1"))
        .is(403, "Spam");
    assert_eq!(
        db.run("webhook list --json").json()["webhooks"][0]["kinds"],
        json!(["held"])
    );
    registry
        .try_publish(FIXTURE_TOKEN.trim(), &entry(NAME, "9"))
        .ok();
    registry.get(&format!("{X}/changes")).ok()["epoch"].clone()
}

#[test]
fn the_first_format_opens_and_survives_a_backup() {
    let (imported, db) = (Db::sqlite(), fixture());
    imported.run_with_file("import FILE", FIXTURE_EXPORT).ok();
    assert_eq!(imported.run("export").ok(), FIXTURE_EXPORT);

    let _live = db.serve("--no-worker");
    db.run("backup saved.db").ok();
    db.run("backup saved.db").fails("exists");
    let restore = || {
        let restored = Db::sqlite();
        fs::create_dir(restored.path("data"))
            .and_then(|()| fs::copy(db.path("saved.db"), restored.path("data/mcpdex.db")))
            .unwrap();
        assert_holds_the_fixture(&restored).to_string()
    };
    assert_eq!(
        BTreeSet::from([
            restore(),
            restore(),
            assert_holds_the_fixture(&db).to_string()
        ])
        .len(),
        3
    );
}

#[test]
fn copy_moves_everything_to_postgres() {
    let (source, target) = (fixture(), need!(Db::postgres()));
    let copy = format!("copy --to {}", target.url.as_ref().unwrap());
    source.run(&copy).ok();
    source.run(&copy).fails("already holds a catalogue");
    assert_eq!(
        assert_holds_the_fixture(&target),
        assert_holds_the_fixture(&source)
    );
    target.run("backup saved.db").fails("pg_dump");
}
