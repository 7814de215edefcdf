use std::{
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use parking_lot::Mutex;

use crate::support::*;

on_both!(
    one_mcpdex_mirrors_another,
    a_source_with_the_official_quirks,
    who_has_the_last_word
);

/// Each version with its document, status and latest flag.
fn served(registry: &Registry) -> Vec<String> {
    registry.get("/readyz").ok();
    let row = |entry: &Value| {
        format!(
            "{} {} {}",
            entry["server"],
            entry["_meta"][OFFICIAL]["status"],
            entry["_meta"][OFFICIAL]["isLatest"]
        )
    };
    registry
        .walk("/v0.1/servers", 100, "include_deleted=true")
        .as_array()
        .unwrap()
        .iter()
        .map(row)
        .collect()
}

fn one_mcpdex_mirrors_another(db: Db) {
    let source = Db::sqlite();
    let entries = need!(crate::real_data::with_real_entries(&source));
    let (source, copy) = (source.serve("--no-worker"), db.serve("--no-worker"));
    let pull = format!(
        "worker --once --crawl none --lease 1s --mirror {}",
        source.url
    );
    let mut worker = Process::start(db.command(&pull).stderr(Stdio::null()));
    until("the pull is under way", || {
        copy.get(&format!("{X}/changes?after=300")).status == 200
    });
    worker.kill();
    assert!(served(&copy).len() < 4455);
    until("it goes on", || {
        db.run(&pull).code == 0 && served(&copy).len() == 4455
    });
    assert!(served(&copy) == served(&source));
    // A version is logged again only when one on a later page takes its place as the latest.
    let mut kinds = each(&copy.changes(), "/kind");
    kinds.retain(|kind| kind != "refreshed");
    assert_eq!(kinds.len(), 4455);

    let name = entries[0]["server"]["name"].as_str().unwrap();
    source.publish(&entry(name, "999.0.0"));
    source.publish(&entry("com.example/new", "1"));
    source
        .set_status(source.admin(), "com.example/new", "1", "deprecated")
        .ok();
    db.run(&pull).ok();
    assert!(served(&copy) == served(&source));
    source
        .set_status(source.admin(), name, "999.0.0", "deleted")
        .ok();
    db.run(&pull).ok();
    assert!(served(&copy) == served(&source));
    assert_eq!(
        copy.latest(name)["_meta"]["dev.mcpdex/trust"],
        json!({"origin": "mirror", "source": source.url})
    );
}

fn dated(name: &str, version: &str, status: &str, updated_at: &str) -> Value {
    let official = json!({"status": status, "publishedAt": "2025-10-01T00:00:00Z", "updatedAt": updated_at, "isLatest": true});
    json!({"server": entry(name, version), "_meta": {OFFICIAL: official, "dev.mcpdex/observations": [{"outcome": "ok"}]}})
}

const OLD: &str = "2025-10-01T00:00:00Z";

/// Its cursor is `name:version`, its pages hold two, a full last page is followed by an empty one, and `isLatest` is stale.
fn official(
    entries: Arc<Mutex<Vec<Value>>>,
    trouble: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
) -> Mock {
    Mock::new(move |request| {
        if let Some(reply) =
            trouble(request).or((request.path != "/v0.1/servers").then(|| Reply::empty(404)))
        {
            return reply;
        }
        let key = |entry: &Value| {
            ["name", "version"].map(|member| entry["server"][member].as_str().unwrap().to_owned())
        };
        let (cursor, since) = (
            request.parameter("cursor").unwrap_or(":".into()),
            request.parameter("updated_since").unwrap_or_default(),
        );
        let after = <[&str; 2]>::from(cursor.split_once(':').unwrap()).map(String::from);
        let mut page = entries.lock().clone();
        page.retain(|entry| {
            key(entry) > after && entry["_meta"][OFFICIAL]["updatedAt"].as_str() > Some(&since)
        });
        page.sort_by_key(key);
        page.truncate(2);
        Reply::json(
            json!({"metadata": {"count": page.len(), "nextCursor": page.get(1).map(|last| key(last).join(":"))}, "servers": page}),
        )
    })
}

fn a_source_with_the_official_quirks(db: Db) {
    let first = [
        ("com.a/app", "1.0.0+a&b"),
        ("com.a/app", "2.0.0"),
        ("com.a/App", "1"),
        ("bad name", "1"),
        ("com.b/app", "1"),
        ("com.c/app", "1"),
    ];
    let (entries, asked) = (
        Arc::new(Mutex::new(
            first
                .map(|(name, version)| dated(name, version, "active", OLD))
                .to_vec(),
        )),
        AtomicUsize::new(0),
    );
    let source = official(entries.clone(), move |request| {
        match asked.fetch_add(1, SeqCst) {
            _ if request.header("authorization") != "Bearer sesame" => Some(Reply::empty(401)),
            1 => Some(Reply::empty(429).header("retry-after", "1")),
            3 => Some(Reply::empty(502)),
            5 => Some(Reply::empty(200).after(std::time::Duration::from_secs(600))),
            _ => None,
        }
    });
    let registry = db.serve("--no-worker");
    let line = format!(
        "worker --once --crawl none --lease 1s --mirror {}",
        source.url
    );
    db.run(&line).fails("wants a token");
    let line = format!("{line} --mirror-token sesame");
    let mut worker = Process::start(db.command(&line).stderr(Stdio::null()));
    until("a page hangs", || source.requests().len() == 6);
    worker.kill();
    let pull = |flags: &str| {
        db.run(&format!("{line} {flags}")).ok();
        registry.get("/readyz").ok();
        registry.rows("/v0.1/servers", "version=latest").join(" ")
    };
    until("the pull is resumed", || {
        pull("") == "com.a/App@1 com.a/app@2.0.0 com.b/app@1 com.c/app@1"
    });
    assert_eq!(
        source.requests()[6].parameter("cursor"),
        source.requests()[5].parameter("cursor")
    );
    assert_eq!(
        registry.about("com.b/app", "observations")["observations"],
        json!([])
    );
    registry
        .get("/metrics")
        .is(200, "mcpdex_mirror_age_seconds{source=");

    entries.lock()[1] = dated(
        "com.a/app",
        "2.0.0",
        "deleted",
        &mcpdex_model::Timestamp::now().to_string(),
    );
    entries.lock().pop();
    assert_eq!(
        pull(""),
        "com.a/App@1 com.a/app@1.0.0+a&b com.b/app@1 com.c/app@1"
    );
    assert!(
        source
            .requests()
            .last()
            .unwrap()
            .parameter("updated_since")
            .is_some()
    );
    assert_eq!(
        pull("--mirror-reconcile 0s"),
        "com.a/App@1 com.a/app@1.0.0+a&b com.b/app@1"
    );
    assert_eq!(pull("--mirror-exclude com.a"), "com.b/app@1");
    assert_eq!(
        pull("--mirror-include com.a/*"),
        "com.a/App@1 com.a/app@1.0.0+a&b"
    );
    assert_eq!(pull(""), "com.a/App@1 com.a/app@1.0.0+a&b com.b/app@1");
    entries.lock().clear();
    assert_eq!(
        pull("--mirror-reconcile 0s"),
        "com.a/App@1 com.a/app@1.0.0+a&b com.b/app@1"
    );
}

fn who_has_the_last_word(db: Db) {
    let server = Mcp::new(&[tool("one", "")]);
    let source = |rows: &[(&str, &str)]| {
        Arc::new(Mutex::new(
            rows.iter()
                .map(|(name, version)| dated(name, version, "active", OLD))
                .collect::<Vec<_>>(),
        ))
    };
    let later = source(&[
        ("com.a/both", "9"),
        ("com.a/ours", "9"),
        ("com.a/Ours", "9"),
        ("com.a/bad", "1"),
    ]);
    later
        .lock()
        .push(json!({"server": remote("com.a/inside", "1", &server.url), "_meta": {OFFICIAL: {"updatedAt": OLD}}}));
    let (earlier, second) = (
        official(source(&[("com.a/both", "1")]), |_| None),
        official(later.clone(), |_| None),
    );
    let registry = db.serve("--no-worker");
    registry.publish(&entry("com.a/ours", "1"));
    let pull = |flags: &str| {
        db.run(&format!(
            "worker --once --mirror-reconcile 0s --recrawl-interval 0s {flags} --mirror {}",
            second.url
        ))
    };
    has(&pull("--crawl all").err, "1 endpoints on 1 hosts");
    assert_eq!(
        (
            &registry.observed("com.a/inside")["outcome"],
            server.mock.requests().len()
        ),
        (&json!("refused"), 0)
    );
    db.run("moderate takedown com.a/bad --reason Malware").ok();
    later.lock().push(dated("com.a/BAD", "2", "active", OLD));
    pull(&format!(
        "--crawl all --mirror-allow-network --mirror {}",
        earlier.url
    ))
    .ok();
    registry.get("/readyz").ok();
    assert_eq!(
        registry.rows("/v0.1/servers", ""),
        ["com.a/both@1", "com.a/inside@1", "com.a/ours@1"]
    );
    assert_eq!(registry.observed("com.a/inside")["outcome"], "ok");

    db.run("moderate successor com.a/inside com.a/ours").ok();
    later
        .lock()
        .push(dated("com.a/taken", "9.0.0", "active", OLD));
    pull("").ok();
    registry.publish(&entry("com.a/taken", "1.0.0"));
    *later.lock().last_mut().unwrap() = dated("com.a/taken", "9.0.0", "deleted", OLD);
    pull("").ok();
    registry.get("/readyz").ok();
    assert_eq!(registry.latest("com.a/taken")["server"]["version"], "1.0.0");
    assert_eq!(
        registry.latest("com.a/inside")["_meta"][OFFICIAL]["status"],
        "deprecated"
    );
}
