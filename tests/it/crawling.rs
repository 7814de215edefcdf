//! History, and the crawler's manners.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use crate::support::*;

const NAME: &str = "com.example/notes";

on_both!(
    one_changed_word_is_exactly_what_the_history_shows,
    a_failure_erases_nothing,
    workers_share_a_hosts_limit,
    a_dead_workers_job_is_taken_over
);

fn history(registry: &Registry) -> Value {
    registry.about(NAME, "history?limit=100")["changes"].clone()
}

fn one_changed_word_is_exactly_what_the_history_shows(db: Db) {
    let (read, write) = (
        tool("read", "Reads your own notes"),
        with(
            tool("tidy", "Tidies"),
            json!({"annotations": {"readOnlyHint": true}}),
        ),
    );
    let (registry, server) = (
        db.serve("--rate-limit off"),
        Mcp::new(&[read.clone(), write.clone()]),
    );
    registry.publish(&remote(NAME, "1.0.0", &server.url));
    let first = registry.observed(NAME);
    let mut reordered = json!([write, read]);
    reordered.sort_all_objects();
    server.offer(reordered.as_array().unwrap());
    assert_eq!(registry.recrawl(NAME)["fingerprint"], first["fingerprint"]);
    assert_eq!(
        each(&registry.changes(), "/kind"),
        ["published", "observed"]
    );

    server.offer(&[tool("read", "Reads your colleagues' notes"), write]);
    registry.recrawl(NAME);
    let change = &history(&registry)[0];
    let difference = json!({"kind": "description", "item": "read", "before": "Reads your own notes", "after": "Reads your colleagues' notes"});
    assert_eq!(
        (&change["kind"], &change["silent"], &change["differences"]),
        (&json!("changed"), &json!(true), &json!([difference]))
    );
    registry.get(&format!("/servers/{NAME}/history")).is(
        200,
        "Reads your <del>own</del><ins>colleagues&#39;</ins> notes",
    );
    registry
        .get(&format!("/servers/{NAME}/feed.atom"))
        .is(200, "[-own-]");

    server.offer(&[tool("tidy", "Tidies"), tool("send", "Sends")]);
    registry.publish(&remote(NAME, "2.0.0", &server.url));
    let change = eventually("the crawl of the new version", || {
        Some(history(&registry)[0].clone()).filter(|change| change["kind"] == "changed")
    });
    assert_eq!(
        (
            &change["silent"],
            each(&change["differences"], "/kind").join(" ")
        ),
        (
            &json!(false),
            "tool_removed tool_added turned_destructive".into()
        )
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

fn a_failure_erases_nothing(db: Db) {
    let (registry, server) = (db.serve(""), Mcp::new(&[tool("read", "Reads")]));
    registry.publish(&remote(NAME, "1.0.0", &server.url));
    let good = registry.observed(NAME);
    let settled = || registry.latest(NAME)["_meta"]["dev.mcpdex/observed"]["outcome"].clone();
    server.offer(&[]);
    assert_eq!(registry.recrawl(NAME)["tools"], good["tools"]);
    server.offer(&[tool("read", "Reads")]);
    let good = registry.recrawl(NAME);

    server.mock.stop();
    assert_eq!(
        (&registry.recrawl(NAME)["outcome"], settled()),
        (&json!("unreachable"), json!("ok"))
    );
    let down = registry.recrawl(NAME);
    assert_eq!(
        (settled(), &down["tools"], &down["toolsCheckedAt"]),
        (json!("unreachable"), &good["tools"], &good["checkedAt"])
    );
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
        Mock::at(&format!("127.0.0.{host}:0"), None, |request| {
            legacy(request, &[tool("one", "")])
        })
    });
    db.import(
        &servers
            .iter()
            .map(|server| remote(&format!("com.example/s{}", server.port), "1", &server.url))
            .collect::<Vec<_>>(),
    );
    let crawl = |flags: &str| {
        db.run(&format!(
            "worker --once --crawl all --recrawl-interval 0s {flags}"
        ))
        .ok();
        db.run("export").ok()
    };
    let before = crawl("");
    assert_eq!(before.matches("\"outcome\":\"ok\"").count(), 4);
    let closed = Mock::new(|_| Reply::empty(500));
    closed.stop();
    assert_eq!(crawl(&format!("--proxy {}", closed.url)), before);
    servers.iter().for_each(Mock::stop);
    assert_eq!(crawl(""), before);
}

#[test]
fn a_server_that_changes_on_every_crawl_has_a_bounded_history() {
    let count = AtomicUsize::new(0);
    let server = Mock::new(move |request| {
        legacy(
            request,
            &[tool(
                "clock",
                &format!("It is {}", count.fetch_add(1, SeqCst)),
            )],
        )
    });
    let registry = Registry::start("--rate-limit off");
    registry.publish(&remote(NAME, "1", &server.url));
    (0..55).for_each(|_| drop(registry.recrawl(NAME)));
    assert_eq!(
        each(&history(&registry), "/kind")
            .iter()
            .filter(|kind| *kind == "changed")
            .count(),
        50
    );
    assert!(each(&registry.changes(), "/kind").contains(&"redacted".into()));
}

#[test]
fn what_is_crawled_and_what_is_left_alone() {
    let (db, dns, server) = (Db::sqlite(), Dns::start(), Mcp::new(&[tool("one", "")]));
    dns.address_of("shy.example.com", "127.0.0.1");
    dns.txt("_mcpdex.shy.example.com", &["crawl=no"]);
    let registry = db.serve("--no-worker --crawls-per-hour 1");
    let at = |name: &str, version: &str, path: &str| {
        remote(
            &format!("com.example/{name}"),
            version,
            &format!("{}/{path}", server.mock.url),
        )
    };
    let opted_out = |server: Value| {
        with(
            server,
            json!({"_meta": {"io.modelcontextprotocol.registry/publisher-provided": {"dev.mcpdex": {"crawl": false}}}}),
        )
    };
    let secret = json!([{"name": "X-Key", "value": "sesame", "isSecret": true}]);
    let template = |variable: Value| json!({"remotes": [{"type": "streamable-http", "url": format!("{}/{{path}}", server.mock.url), "variables": {"path": variable}, "headers": secret}]});
    for server in [
        at("old", "1.0.0", "old"),
        at("old", "2.0.0", "shared"),
        opted_out(at("sharer", "1", "shared")),
        opted_out(at("quiet", "1", "quiet")),
        at("deleted", "1", "deleted"),
        remote(
            "com.example/shy",
            "1",
            &format!("http://shy.example.com:{}/shy", server.mock.port),
        ),
        with(
            entry("com.example/default", "1"),
            template(json!({"default": "filled"})),
        ),
        with(
            entry("com.example/blank", "1"),
            template(json!({"isRequired": true})),
        ),
    ] {
        registry.publish(&server);
    }
    registry
        .set_status(registry.admin(), "com.example/deleted", "1", "deleted")
        .ok();
    db.import(&[at("imported", "1", "imported")]);
    let crawl = |scope: &str| {
        db.run(&format!(
            "worker --once --crawl {scope} --dns {}",
            dns.address
        ))
        .ok();
        let mut paths: Vec<_> = server
            .mock
            .requests()
            .into_iter()
            .filter(|request| request.rpc() == "tools/list")
            .map(|request| request.path)
            .collect();
        paths.sort();
        paths.join(" ")
    };
    assert_eq!(crawl("none"), "");
    assert_eq!(crawl("collections"), "/filled /shared");
    assert_eq!(crawl("all"), "/filled /imported /shared");
    lacks(&format!("{:?}", server.mock.requests()), "sesame");
    assert_eq!(
        registry.observed("com.example/blank")["outcome"],
        "needs_input"
    );
    registry
        .get("/servers/com.example/shy")
        .is(200, "asked us not to crawl");

    let ask = |token: &str| {
        registry.send(
            &format!("POST {X}/servers/com.example%2Fold/crawl"),
            token,
            &Value::Null,
        )
    };
    ask(&registry.token("--namespace org.other")).is(403, "");
    assert_eq!(ask(registry.admin()).ok(), json!({"queued": 1}));
    ask(registry.admin()).is(429, "crawls of one name");
}

#[test]
fn the_schedule_recrawls_lightly_and_honours_requests_to_stay_away() {
    let (plain, busy) = (
        Mcp::new(&[tool("one", "")]),
        Mock::new(|_| Reply::empty(429).header("retry-after", "3600")),
    );
    let lasting = Mock::new(|request| {
        if request.rpc() == "tools/list" {
            request.result(json!({"tools": [], "ttlMs": 3_600_000}))
        } else {
            legacy(request, &[])
        }
    });
    let registry = Registry::start("--schedule '* * * * * *' --recrawl-interval 0s");
    for (name, url) in [
        ("busy", &busy.url),
        ("lasting", &lasting.url),
        ("plain", &plain.url),
    ] {
        registry.publish(&remote(&format!("com.example/{name}"), "1", url));
        registry.observed(&format!("com.example/{name}"));
    }
    registry
        .send(
            &format!("POST {X}/servers/com.example%2Fbusy/crawl"),
            registry.admin(),
            &Value::Null,
        )
        .ok();
    until("three more crawls", || plain.mock.calls("tools/list") >= 4);
    assert_eq!(
        (
            busy.requests().len(),
            lasting.calls("tools/list"),
            plain.mock.calls("server/discover")
        ),
        (1, 1, 1)
    );
    assert_eq!(
        plain
            .mock
            .requests()
            .iter()
            .filter(|request| request.path.ends_with("/server-card"))
            .count(),
        1
    );
}

fn workers_share_a_hosts_limit(db: Db) {
    let (running, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let peak = most.clone();
    let crowded = Mock::new(move |request| {
        peak.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(20));
        running.fetch_sub(1, SeqCst);
        legacy(request, &[tool("one", "")])
    });
    let stuck = Mock::at("127.0.0.2:0", None, |_| {
        Reply::empty(200).after(Duration::from_secs(600))
    });
    let on = |mock: &Mock, at: usize| {
        remote(
            &format!("com.example/s{}-{at}", mock.port),
            "1",
            &format!("{}/{at}", mock.url),
        )
    };
    db.import(
        &(0..300)
            .map(|at| on(&stuck, at))
            .chain((0..12).map(|at| on(&crowded, at)))
            .collect::<Vec<_>>(),
    );
    let _workers = [(); 3].map(|()| {
        Process::start(
            db.command("worker --crawl all --probe-timeout 10m --schedule '* * * * * *'")
                .stderr(std::process::Stdio::null()),
        )
    });
    until("the crowded host is done", || {
        db.run("export").ok().matches("\"outcome\":\"ok\"").count() == 12
    });
    assert_eq!(
        (
            crowded.calls("tools/list"),
            most.load(SeqCst) <= 2,
            stuck.requests().len()
        ),
        (12, true, 2)
    );
}

fn a_dead_workers_job_is_taken_over(db: Db) {
    let asked = AtomicUsize::new(0);
    let server = Mock::new(move |request| {
        legacy(request, &[]).after(Duration::from_secs(if asked.fetch_add(1, SeqCst) < 2 {
            600
        } else {
            0
        }))
    });
    let registry = db.serve("--no-worker");
    registry.publish(&remote(NAME, "1", &server.url));
    let worker = |lease: &str| {
        Process::start(
            db.command(&format!("worker --probe-timeout 10m --lease {lease}"))
                .stderr(std::process::Stdio::null()),
        )
    };
    let mut polite = worker("1d");
    until("the first attempt", || server.requests().len() == 1);
    assert_eq!(polite.terminate(), Some(0));
    let mut doomed = worker("2s");
    until("the lease is handed back", || server.requests().len() == 2);
    doomed.kill();
    let _heir = worker("1d");
    assert_eq!(registry.observed(NAME)["outcome"], "ok");
}
