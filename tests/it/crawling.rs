//! History, and the crawler's manners.

use std::{
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use crate::support::*;

const NAME: &str = "com.example/notes";
/// Longer than any test waits.
const FOREVER: Duration = Duration::from_secs(600);

on_both!(
    one_changed_word_is_exactly_what_the_history_shows,
    a_failure_erases_nothing,
    workers_share_a_hosts_limit,
    a_dead_workers_job_is_taken_over
);

/// The changes of the server, newest first.
fn history(registry: &Registry) -> Value {
    registry.about(NAME, "history?limit=100")["changes"].clone()
}

/// How many observations in an export have the outcome `ok`.
fn count_ok(export: &str) -> usize {
    export.matches("\"outcome\":\"ok\"").count()
}

/// Starts `mcpdex` in the background, without its log.
pub fn start_quietly(db: &Db, line: &str) -> Process {
    Process::start(db.command(line).stderr(Stdio::null()))
}

fn one_changed_word_is_exactly_what_the_history_shows(db: Db) {
    let read = tool("read", "Reads your own notes");
    let read_only = json!({"annotations": {"readOnlyHint": true}});
    let tidy = with(tool("tidy", "Tidies"), read_only);
    let registry = db.serve("--rate-limit off");
    let server = Mcp::new(&[read.clone(), tidy.clone()]);
    registry.publish(&remote(NAME, "1.0.0", &server.url));
    let first = registry.observed(NAME);

    // Another order of tools and of their members is no change.
    let mut reordered = json!([tidy, read]);
    reordered.sort_all_objects();
    server.offer(reordered.as_array().unwrap());
    assert_eq!(registry.recrawl(NAME)["fingerprint"], first["fingerprint"]);
    assert_eq!(
        each(&registry.changes(), "/kind"),
        ["published", "observed"]
    );

    // A change with no new version is called silent.
    server.offer(&[tool("read", "Reads your colleagues' notes"), tidy]);
    registry.recrawl(NAME);
    let change = &history(&registry)[0];
    let difference = json!({
        "kind": "description",
        "item": "read",
        "before": "Reads your own notes",
        "after": "Reads your colleagues' notes",
    });
    assert_eq!(change["kind"], "changed");
    assert_eq!(change["silent"], true);
    assert_eq!(change["differences"], json!([difference]));
    registry.get(&format!("/servers/{NAME}/history")).is(
        200,
        "Reads your <del>own</del><ins>colleagues&#39;</ins> notes",
    );
    registry
        .get(&format!("/servers/{NAME}/feed.atom"))
        .is(200, "[-own-]");

    // A change that comes with a new version is not.
    server.offer(&[tool("tidy", "Tidies"), tool("send", "Sends")]);
    registry.publish(&remote(NAME, "2.0.0", &server.url));
    let change = eventually("the crawl of the new version", || {
        let newest = history(&registry)[0].clone();
        (newest["kind"] == "changed").then_some(newest)
    });
    assert_eq!(change["silent"], false);
    assert_eq!(
        each(&change["differences"], "/kind"),
        ["tool_removed", "tool_added", "turned_destructive"]
    );

    let moved = Mcp::new(&[
        tool("tidy", "Tidies"),
        tool("send", "Sends"),
        tool("wipe", "Wipes"),
    ]);
    registry.publish(&remote(NAME, "3.0.0", &moved.url));
    until("a new endpoint is compared with the old", || {
        history(&registry)[0]["differences"][0]["item"] == "wipe"
    });
}

/// The outcome that the server's entry shows.
fn listed_outcome(registry: &Registry) -> Value {
    registry.latest(NAME)["_meta"]["dev.mcpdex/observed"]["outcome"].clone()
}

fn a_failure_erases_nothing(db: Db) {
    let registry = db.serve("");
    let server = Mcp::new(&[tool("read", "Reads")]);
    registry.publish(&remote(NAME, "1.0.0", &server.url));
    let first = registry.observed(NAME);

    // A list that is suddenly empty is not believed at once.
    server.offer(&[]);
    assert_eq!(registry.recrawl(NAME)["tools"], first["tools"]);
    server.offer(&[tool("read", "Reads")]);
    let last_good = registry.recrawl(NAME);

    // Neither is a first failure.
    server.mock.stop();
    assert_eq!(registry.recrawl(NAME)["outcome"], "unreachable");
    assert_eq!(listed_outcome(&registry), "ok");

    // The second failure counts, and the tools stay.
    let down = registry.recrawl(NAME);
    assert_eq!(listed_outcome(&registry), "unreachable");
    assert_eq!(down["tools"], last_good["tools"]);
    assert_eq!(down["toolsCheckedAt"], last_good["checkedAt"]);
    assert_eq!(
        each(&history(&registry), "/kind"),
        ["outcome", "observed", "published"]
    );
    registry
        .get(&format!("/servers/{NAME}"))
        .is(200, "Up at 3 of 5 checks");
}

#[test]
fn a_failure_of_our_own_network_marks_nothing_down() {
    let db = Db::sqlite();
    let servers = [2, 3, 4, 5].map(|host| {
        let address = format!("127.0.0.{host}:0");
        Mock::at(&address, None, |request| {
            legacy(request, &[tool("one", "")])
        })
    });
    let entries = servers.each_ref().map(|server| {
        let name = format!("com.example/s{}", server.port);
        remote(&name, "1", &server.url)
    });
    db.import(&entries);
    let crawl_and_export = |flags: &str| {
        let line = format!("worker --once --crawl all --recrawl-interval 0s {flags}");
        db.run(&line).ok();
        db.run("export").ok()
    };

    let before = crawl_and_export("");
    assert_eq!(count_ok(&before), 4);

    // Our proxy is down.
    let proxy = Mock::new(|_| Reply::empty(500));
    proxy.stop();
    assert_eq!(crawl_and_export(&format!("--proxy {}", proxy.url)), before);

    // Every host fails at once.
    for server in &servers {
        server.stop();
    }
    assert_eq!(crawl_and_export(""), before);
}

#[test]
fn a_server_that_changes_on_every_crawl_has_a_bounded_history() {
    let requests = AtomicUsize::new(0);
    let server = Mock::new(move |request| {
        let description = format!("It is {}", requests.fetch_add(1, SeqCst));
        legacy(request, &[tool("clock", &description)])
    });
    let registry = Registry::start("--rate-limit off");
    registry.publish(&remote(NAME, "1", &server.url));

    for _ in 0..55 {
        registry.recrawl(NAME);
    }

    let kinds = each(&history(&registry), "/kind");
    let changed = kinds.iter().filter(|kind| *kind == "changed");
    assert_eq!(changed.count(), 50);
    assert!(each(&registry.changes(), "/kind").contains(&"redacted".into()));
}

#[test]
fn what_is_crawled_and_what_is_left_alone() {
    let db = Db::sqlite();
    let dns = Dns::start();
    dns.address_of("shy.example.com", "127.0.0.1");
    dns.txt("_mcpdex.shy.example.com", &["crawl=no"]);
    let server = Mock::new(|request| legacy(request, &[tool("one", "")]));
    let registry = db.serve("--no-worker --crawls-per-hour 1");

    for document in documents_on(&server) {
        registry.publish(&document);
    }
    registry
        .set_status(registry.admin(), "com.example/deleted", "1", "deleted")
        .ok();
    db.import(&[at_path(&server, "imported", "1", "imported")]);

    let crawl = |scope: &str| {
        let line = format!("worker --once --crawl {scope} --dns {}", dns.address);
        db.run(&line).ok();
        crawled_paths(&server)
    };
    assert_eq!(crawl("none"), "");
    assert_eq!(crawl("collections"), "/filled /shared");
    assert_eq!(crawl("all"), "/filled /imported /shared");

    // A header that is marked as secret is never sent.
    lacks(&format!("{:?}", server.requests()), "sesame");
    let blank = registry.observed("com.example/blank");
    assert_eq!(blank["outcome"], "needs_input");
    registry
        .get("/servers/com.example/shy")
        .is(200, "asked us not to crawl");

    // A stranger cannot ask for a crawl, and nobody can ask too often.
    let route = format!("POST {X}/servers/com.example%2Fold/crawl");
    let ask_for_crawl = |token: &str| registry.send(&route, token, &Value::Null);
    ask_for_crawl(&registry.token("--namespace org.other")).is(403, "");
    assert_eq!(ask_for_crawl(registry.admin()).ok(), json!({"queued": 1}));
    ask_for_crawl(registry.admin()).is(429, "crawls of one name");
}

/// One document for each reason to crawl a URL or to leave it alone.
fn documents_on(server: &Mock) -> Vec<Value> {
    let shy_url = format!("http://shy.example.com:{}/shy", server.port);
    vec![
        at_path(server, "old", "1.0.0", "old"),
        at_path(server, "old", "2.0.0", "shared"),
        opted_out(at_path(server, "sharer", "1", "shared")),
        opted_out(at_path(server, "quiet", "1", "quiet")),
        at_path(server, "deleted", "1", "deleted"),
        remote("com.example/shy", "1", &shy_url),
        templated(server, "com.example/default", json!({"default": "filled"})),
        templated(server, "com.example/blank", json!({"isRequired": true})),
    ]
}

fn at_path(server: &Mock, short_name: &str, version: &str, path: &str) -> Value {
    let name = format!("com.example/{short_name}");
    remote(&name, version, &format!("{}/{path}", server.url))
}

fn opted_out(document: Value) -> Value {
    let meta = json!({
        "io.modelcontextprotocol.registry/publisher-provided": {"dev.mcpdex": {"crawl": false}},
    });
    with(document, json!({"_meta": meta}))
}

/// A document whose URL has this variable for its path. It also has a secret header.
fn templated(server: &Mock, name: &str, variable: Value) -> Value {
    let remote = json!({
        "type": "streamable-http",
        "url": format!("{}/{{path}}", server.url),
        "variables": {"path": variable},
        "headers": [{"name": "X-Key", "value": "sesame", "isSecret": true}],
    });
    with(entry(name, "1"), json!({"remotes": [remote]}))
}

/// The path of each request for tools so far, sorted.
fn crawled_paths(server: &Mock) -> String {
    let mut paths: Vec<_> = server
        .requests()
        .into_iter()
        .filter(|request| request.rpc() == "tools/list")
        .map(|request| request.path)
        .collect();
    paths.sort();
    paths.join(" ")
}

#[test]
fn the_schedule_recrawls_lightly_and_honours_requests_to_stay_away() {
    let plain = Mcp::new(&[tool("one", "")]);
    let busy = Mock::new(|_| Reply::empty(429).header("retry-after", "3600"));
    let lasting = Mock::new(|request| match request.rpc() {
        "tools/list" => request.result(json!({"tools": [], "ttlMs": 3_600_000})),
        _ => legacy(request, &[]),
    });
    let registry = Registry::start("--schedule '* * * * * *' --recrawl-interval 0s");
    for (short_name, url) in [
        ("busy", &busy.url),
        ("lasting", &lasting.url),
        ("plain", &plain.url),
    ] {
        let name = format!("com.example/{short_name}");
        registry.publish(&remote(&name, "1", url));
        registry.observed(&name);
    }

    // Even a crawl that an administrator asks for has to wait for `Retry-After`.
    let route = format!("POST {X}/servers/com.example%2Fbusy/crawl");
    registry.send(&route, registry.admin(), &Value::Null).ok();
    until("three more crawls", || plain.mock.calls("tools/list") >= 4);

    assert_eq!(busy.requests().len(), 1);
    assert_eq!(lasting.calls("tools/list"), 1);

    // Only the first crawl asks for the era and for a card.
    assert_eq!(plain.mock.calls("server/discover"), 1);
    let requests = plain.mock.requests();
    let card_requests = requests
        .iter()
        .filter(|request| request.path.ends_with("/server-card"));
    assert_eq!(card_requests.count(), 1);
}

/// A slow server, which records in `peak` the most requests that it had at once.
fn server_recording_its_peak(peak: Arc<AtomicUsize>) -> Mock {
    let running = AtomicUsize::new(0);
    Mock::new(move |request| {
        let running_now = running.fetch_add(1, SeqCst) + 1;
        peak.fetch_max(running_now, SeqCst);
        std::thread::sleep(Duration::from_millis(20));
        running.fetch_sub(1, SeqCst);

        legacy(request, &[tool("one", "")])
    })
}

/// This many servers on one host, each with its own URL.
fn many_on(host: &Mock, count: usize) -> Vec<Value> {
    let numbered = |number: usize| {
        let name = format!("com.example/s{}-{number}", host.port);
        remote(&name, "1", &format!("{}/{number}", host.url))
    };
    (0..count).map(numbered).collect()
}

fn workers_share_a_hosts_limit(db: Db) {
    const WORKER: &str = "worker --crawl all --probe-timeout 10m --schedule '* * * * * *'";
    const PROBES_PER_HOST: usize = 2;
    let peak = Arc::new(AtomicUsize::new(0));
    let crowded = server_recording_its_peak(peak.clone());
    let stuck = Mock::at("127.0.0.2:0", None, |_| Reply::empty(200).after(FOREVER));
    db.import(&[many_on(&stuck, 300), many_on(&crowded, 12)].concat());

    let _workers: Vec<_> = (0..3).map(|_| start_quietly(&db, WORKER)).collect();
    until("the crowded host is done", || {
        count_ok(&db.run("export").ok()) == 12
    });

    assert_eq!(crowded.calls("tools/list"), 12);
    assert!(peak.load(SeqCst) <= PROBES_PER_HOST);
    assert_eq!(stuck.requests().len(), PROBES_PER_HOST);
}

fn a_dead_workers_job_is_taken_over(db: Db) {
    // The first two requests hang, so that each worker is stopped in the middle of the job.
    let requests = AtomicUsize::new(0);
    let server = Mock::new(move |request| match requests.fetch_add(1, SeqCst) {
        0 | 1 => legacy(request, &[]).after(FOREVER),
        _ => legacy(request, &[]),
    });
    let registry = db.serve("--no-worker");
    registry.publish(&remote(NAME, "1", &server.url));
    let start_worker =
        |lease: &str| start_quietly(&db, &format!("worker --probe-timeout 10m --lease {lease}"));

    // A worker that is asked to stop hands its lease back, however long that is.
    let mut stopped = start_worker("1d");
    until("the first attempt", || server.requests().len() == 1);
    assert_eq!(stopped.terminate(), Some(0));

    // A worker that is killed cannot, so its lease has to run out.
    let mut killed = start_worker("2s");
    until("the lease is handed back", || server.requests().len() == 2);
    killed.kill();

    let _last = start_worker("1d");
    assert_eq!(registry.observed(NAME)["outcome"], "ok");
}
