//! Mirroring another mcpdex, and a source that behaves like the official registry.

mod wedges;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use mcpdex_model::Timestamp;
use parking_lot::Mutex;

use crate::{
    crawling::start_quietly,
    real_data::{ENTRY_COUNT, with_real_entries},
    support::*,
};

const LONG_AGO: &str = "2025-10-01T00:00:00Z";

on_both!(
    one_mcpdex_mirrors_another,
    a_source_with_the_official_quirks,
    who_has_the_last_word
);

/// Makes the server notice at once what a worker has written.
fn catch_up(registry: &Registry) {
    registry.get("/readyz").ok();
}

/// The command line of a worker that pulls once.
fn pull_line(source_url: &str) -> String {
    format!("worker --once --crawl none --lease 1s --mirror {source_url}")
}

/// Each version with its document, status and latest flag.
fn served(registry: &Registry) -> Vec<String> {
    let describe = |entry: &Value| {
        let document = &entry["server"];
        let official = &entry["_meta"][OFFICIAL];
        format!("{document} {} {}", official["status"], official["isLatest"])
    };

    catch_up(registry);
    let entries = registry.walk("/v0.1/servers", 100, "include_deleted=true");
    entries.as_array().unwrap().iter().map(describe).collect()
}

#[track_caller]
fn assert_same(copy: &Registry, source: &Registry) {
    // `assert_eq!` would print thousands of entries.
    assert!(served(copy) == served(source));
}

fn one_mcpdex_mirrors_another(db: Db) {
    let source_db = Db::sqlite();
    let entries = need!(with_real_entries(&source_db));
    let source = source_db.serve("--no-worker");
    let copy = db.serve("--no-worker");
    let pull = pull_line(&source.url);

    // The first pull is killed part of the way through.
    let mut worker = start_quietly(&db, &pull);
    until("the pull is under way", || {
        copy.get(&format!("{X}/changes?after=300")).status == 200
    });
    worker.kill();
    assert!(served(&copy).len() < ENTRY_COUNT);

    // Another worker finishes it when the lease has run out, and writes nothing twice.
    until("it goes on", || {
        db.run(&pull).code == 0 && served(&copy).len() == ENTRY_COUNT
    });
    assert_same(&copy, &source);
    // A version is logged again only when one on a later page takes its place as the latest.
    let mut kinds = each(&copy.changes(), "/kind");
    kinds.retain(|kind| kind != "refreshed");
    assert_eq!(kinds.len(), ENTRY_COUNT);

    // A new version, a new name and a new status arrive.
    let name = entries[0]["server"]["name"].as_str().unwrap();
    source.publish(&entry(name, "999.0.0"));
    source.publish(&entry("com.example/new", "1"));
    source
        .set_status(source.admin(), "com.example/new", "1", "deprecated")
        .ok();
    db.run(&pull).ok();
    assert_same(&copy, &source);

    // So does a deletion, which makes an earlier version the latest.
    source
        .set_status(source.admin(), name, "999.0.0", "deleted")
        .ok();
    db.run(&pull).ok();
    assert_same(&copy, &source);
    assert_eq!(
        copy.latest(name)["_meta"]["dev.mcpdex/trust"],
        json!({"origin": "mirror", "source": source.url})
    );
}

/// An entry of a source. It claims to be the latest, and to have an observation.
fn source_entry(name: &str, version: &str, status: &str, updated_at: &str) -> Value {
    json!({
        "server": entry(name, version),
        "_meta": {
            OFFICIAL: {
                "status": status,
                "publishedAt": LONG_AGO,
                "updatedAt": updated_at,
                "isLatest": true,
            },
            "dev.mcpdex/observations": [{"outcome": "ok"}],
        },
    })
}

fn active(name: &str, version: &str) -> Value {
    source_entry(name, version, "active", LONG_AGO)
}

/// A source with the official registry's quirks: its cursor is `name:version`, a full last page is
/// followed by an empty one, and `isLatest` is stale. Its pages hold two entries.
struct Source {
    mock: Mock,
    entries: Arc<Mutex<Vec<Value>>>,
}

impl Source {
    fn new(entries: Vec<Value>) -> Self {
        Self::with_failures(entries, |_| None)
    }

    /// Where `failure` returns a reply, that is sent in place of the page.
    fn with_failures(
        entries: Vec<Value>,
        failure: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        let entries = Arc::new(Mutex::new(entries));
        let current_entries = entries.clone();
        let mock = Mock::new(move |request| {
            if let Some(reply) = failure(request) {
                return reply;
            }
            if request.path != "/v0.1/servers" {
                return Reply::empty(404);
            }
            Reply::json(page(request, &current_entries.lock()))
        });
        Self { mock, entries }
    }

    fn add(&self, entry: Value) {
        self.entries.lock().push(entry);
    }

    /// Replaces the entry that has the same name and version.
    fn replace(&self, new: Value) {
        let mut entries = self.entries.lock();
        let old = entries
            .iter_mut()
            .find(|old| sort_key(old) == sort_key(&new));
        *old.unwrap() = new;
    }
}

/// The name and the version.
fn sort_key(entry: &Value) -> [&str; 2] {
    ["name", "version"].map(|member| entry["server"][member].as_str().unwrap())
}

fn page(request: &Request, entries: &[Value]) -> Value {
    const PAGE_SIZE: usize = 2;
    let cursor = request.parameter("cursor").unwrap_or(":".into());
    let (after_name, after_version) = cursor.split_once(':').unwrap();
    let since = request.parameter("updated_since").unwrap_or_default();

    let mut servers: Vec<&Value> = entries
        .iter()
        .filter(|entry| sort_key(entry) > [after_name, after_version])
        .filter(|entry| entry["_meta"][OFFICIAL]["updatedAt"].as_str() > Some(&since))
        .collect();
    servers.sort_by_key(|entry| sort_key(entry));
    servers.truncate(PAGE_SIZE);

    let last_of_full_page = servers.get(PAGE_SIZE - 1);
    let next_cursor = last_of_full_page.map(|last| sort_key(last).join(":"));
    json!({
        "metadata": {"count": servers.len(), "nextCursor": next_cursor},
        "servers": servers,
    })
}

/// The request that [`unreliable_source`] never answers, counted from 0.
const HANGING_REQUEST: usize = 5;

/// It wants a token, and three of its first requests fail.
fn unreliable_source(entries: Vec<Value>) -> Source {
    let requests = AtomicUsize::new(0);
    Source::with_failures(entries, move |request| {
        let number = requests.fetch_add(1, SeqCst);
        if request.header("authorization") != "Bearer sesame" {
            return Some(Reply::empty(401));
        }
        match number {
            1 => Some(Reply::empty(429).header("retry-after", "1")),
            3 => Some(Reply::empty(502)),
            HANGING_REQUEST => Some(Reply::empty(200).after(Duration::from_secs(600))),
            _ => None,
        }
    })
}

fn a_source_with_the_official_quirks(db: Db) {
    let source = unreliable_source(vec![
        active("com.a/app", "1.0.0+a&b"),
        active("com.a/app", "2.0.0"),
        active("com.a/App", "1"),
        active("bad name", "1"),
        active("com.b/app", "1"),
        active("com.c/app", "1"),
    ]);
    let registry = db.serve("--no-worker");
    let without_token = pull_line(&source.mock.url);
    let with_token = format!("{without_token} --mirror-token sesame");
    let latest_after_pull = |flags: &str| {
        db.run(&format!("{with_token} {flags}")).ok();
        catch_up(&registry);
        registry.rows("/v0.1/servers", "version=latest").join(" ")
    };

    db.run(&without_token).fails("wants a token");

    // A pull that is killed goes on from the page that it was waiting for.
    let mut worker = start_quietly(&db, &with_token);
    until("a page hangs", || {
        source.mock.requests().len() == HANGING_REQUEST + 1
    });
    worker.kill();
    until("the pull is resumed", || {
        latest_after_pull("") == "com.a/App@1 com.a/app@2.0.0 com.b/app@1 com.c/app@1"
    });
    let requests = source.mock.requests();
    assert_eq!(
        requests[HANGING_REQUEST + 1].parameter("cursor"),
        requests[HANGING_REQUEST].parameter("cursor")
    );

    // The source's observations are not taken over.
    let observations = &registry.about("com.b/app", "observations")["observations"];
    assert_eq!(*observations, json!([]));
    registry
        .get("/metrics")
        .is(200, "mcpdex_mirror_age_seconds{source=");

    // An incremental pull sees a deletion, but not that `com.c/app` has vanished.
    let now = Timestamp::now().to_string();
    source.replace(source_entry("com.a/app", "2.0.0", "deleted", &now));
    source.entries.lock().pop();
    assert_eq!(
        latest_after_pull(""),
        "com.a/App@1 com.a/app@1.0.0+a&b com.b/app@1 com.c/app@1"
    );
    let last_request = source.mock.requests().pop().unwrap();
    assert!(last_request.parameter("updated_since").is_some());

    // A full pull sees that too.
    let remaining = "com.a/App@1 com.a/app@1.0.0+a&b com.b/app@1";
    assert_eq!(latest_after_pull("--mirror-reconcile 0s"), remaining);

    // A change of the filters takes effect at once, and can be undone.
    assert_eq!(latest_after_pull("--mirror-exclude com.a"), "com.b/app@1");
    assert_eq!(
        latest_after_pull("--mirror-include com.a/*"),
        "com.a/App@1 com.a/app@1.0.0+a&b"
    );
    assert_eq!(latest_after_pull(""), remaining);

    // A source that is suddenly empty deletes nothing.
    source.entries.lock().clear();
    assert_eq!(latest_after_pull("--mirror-reconcile 0s"), remaining);
}

fn who_has_the_last_word(db: Db) {
    let inside = Mcp::new(&[tool("one", "")]);
    let preferred = Source::new(vec![active("com.a/both", "1")]);
    let source = Source::new(vec![
        active("com.a/both", "9"),
        active("com.a/ours", "9"),
        active("com.a/Ours", "9"),
        active("com.a/bad", "1"),
        json!({
            "server": remote("com.a/inside", "1", &inside.url),
            "_meta": {OFFICIAL: {"updatedAt": LONG_AGO}},
        }),
    ]);
    let registry = db.serve("--no-worker");
    registry.publish(&entry("com.a/ours", "1"));
    let pull = |flags: &str| {
        db.run(&format!(
            "worker --once --mirror-reconcile 0s --recrawl-interval 0s {flags} --mirror {}",
            source.mock.url
        ))
    };

    // A mirrored entry cannot send the crawler into the operator's own network.
    has(&pull("--crawl all").err, "1 endpoints on 1 hosts");
    assert_eq!(registry.observed("com.a/inside")["outcome"], "refused");
    assert_eq!(inside.mock.requests().len(), 0);

    // A takedown, a local publish and an earlier source all win, in upper or lower case.
    db.run("moderate takedown com.a/bad --reason Malware").ok();
    source.add(active("com.a/BAD", "2"));
    let flags = format!(
        "--crawl all --mirror-allow-network --mirror {}",
        preferred.mock.url
    );
    pull(&flags).ok();
    catch_up(&registry);
    assert_eq!(
        registry.rows("/v0.1/servers", ""),
        ["com.a/both@1", "com.a/inside@1", "com.a/ours@1"]
    );
    // This time the operator allowed the crawl.
    assert_eq!(registry.observed("com.a/inside")["outcome"], "ok");

    // The source cannot undo a local deprecation.
    // It can still delete its own version of a name that was then published here.
    db.run("moderate successor com.a/inside com.a/ours").ok();
    source.add(active("com.a/taken", "9.0.0"));
    pull("").ok();
    registry.publish(&entry("com.a/taken", "1.0.0"));
    source.replace(source_entry("com.a/taken", "9.0.0", "deleted", LONG_AGO));
    pull("").ok();
    catch_up(&registry);
    assert_eq!(registry.latest("com.a/taken")["server"]["version"], "1.0.0");
    assert_eq!(
        registry.latest("com.a/inside")["_meta"][OFFICIAL]["status"],
        "deprecated"
    );
}
