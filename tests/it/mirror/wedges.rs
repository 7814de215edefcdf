//! Nothing that a source lists or answers keeps a pull from ending, or loses entries unseen.

use super::*;

on_both!(
    a_dropped_version_may_be_answered_in_any_way,
    a_bad_entry_costs_only_itself,
    a_source_that_cannot_give_full_pages_is_asked_for_less,
    a_huge_page_is_stored_while_it_arrives,
    entries_with_long_urls_are_still_mirrored,
    a_new_url_for_a_source_deletes_and_holds_nothing,
    a_restore_follows_the_source,
    a_single_run_after_a_killed_pull,
    excluding_a_name_is_one_write,
);

/// Makes one full pull, and returns its log.
#[track_caller]
fn pull(db: &Db, source_url: &str, flags: &str) -> String {
    let line = format!("{} --mirror-reconcile 0s {flags}", pull_line(source_url));
    let ran = db.run(&line);
    assert_eq!(ran.code, 0, "{}", ran.err);
    ran.err
}

/// Each version as `name@version status`.
fn statuses(db: &Db) -> Vec<String> {
    let describe = |line: &str| {
        let entry: Value = serde_json::from_str(line).unwrap();
        let [name, version] = sort_key(&entry);
        let status = entry["_meta"][OFFICIAL]["status"].as_str().unwrap();
        format!("{name}@{version} {status}")
    };
    db.run("export").ok().lines().map(describe).collect()
}

fn a_dropped_version_may_be_answered_in_any_way(db: Db) {
    // A look-up of a version gets the status that the version spells.
    let versions = ["1", "400", "403", "405", "410"];
    let entries = versions.map(|version| active("com.a/app", version));
    let source = Source::with_failures(entries.into(), |request| {
        let (_, version) = request.path.split_once("/versions/")?;
        Some(Reply::empty(version.parse().unwrap()))
    });
    pull(&db, &source.mock.url, "");

    source.entries.lock().truncate(1);
    let log = pull(&db, &source.mock.url, "");

    assert_eq!(
        statuses(&db),
        [
            "com.a/app@1 active",
            "com.a/app@400 deleted",
            "com.a/app@403 deleted",
            "com.a/app@405 active",
            "com.a/app@410 deleted"
        ]
    );
    has(&log, "com.a/app@405");
}

fn a_bad_entry_costs_only_itself(db: Db) {
    let titled = |short_name: &str, title: &[u8]| {
        let start = format!(r#"{{"name": "com.a/{short_name}", "version": "1", "title": ""#);
        [start.as_bytes(), title, b"\"}"].concat()
    };
    let entries = [
        titled("first", b"Fine"),
        titled("latin", b"Caf\xe9"),
        titled("tab", b"a\tb"),
        titled("zlast", b"Fine"),
    ];
    let page = [b"{\"servers\": [", &entries.join(&b',')[..], b"]}"].concat();
    let broken = Mock::new(move |request| match request.path.as_str() {
        "/v0.1/servers" => Reply::bytes("application/json", page.clone()),
        _ => Reply::empty(404),
    });

    let log = pull(&db, &broken.url, "");
    has(&log, "com.a/latin@1: its text is not UTF-8");
    has(&log, "com.a/tab@1: control character");
    assert_eq!(
        statuses(&db),
        ["com.a/first@1 active", "com.a/zlast@1 active"]
    );

    db.another()
        .run(&format!("import {}", broken.url))
        .fails("com.a/tab@1")
        .fails("2 added, 0 updated, 0 unchanged, 2 failed");
}

fn a_source_that_cannot_give_full_pages_is_asked_for_less(db: Db) {
    let entries = ["1", "2", "3"].map(|version| active("com.a/app", version));
    let source = Source::with_failures(entries.into(), |request| {
        let limit: usize = request.parameter("limit")?.parse().unwrap();
        match limit {
            51.. => Some(Reply::empty(422)),
            11.. => Some(Reply::empty(504)),
            _ => None,
        }
    });

    pull(&db, &source.mock.url, "");

    assert_eq!(statuses(&db).len(), 3);
    let requests = source.mock.requests();
    let limits = requests.iter().filter_map(|sent| sent.parameter("limit"));
    assert_eq!(Vec::from_iter(limits), ["100", "25", "6", "25", "6"]);
}

fn long_url(length: usize) -> String {
    format!("https://a.example/{}", "x".repeat(length))
}

fn a_huge_page_is_stored_while_it_arrives(db: Db) {
    let website = json!({"websiteUrl": long_url(500_000)});
    let version = |number: usize| with(entry("com.a/app", &number.to_string()), website.clone());
    let page = json!({"servers": Vec::from_iter((0..20).map(version))}).to_string();
    let source = Mock::new(move |_| Reply::bytes("application/json", page.clone()));

    pull(&db, &source.url, "");

    assert_eq!(db.count("versions"), 20);
    assert!(db.count("(SELECT DISTINCT written_at FROM versions) AS writes") > 1);
}

fn entries_with_long_urls_are_still_mirrored(db: Db) {
    let url = long_url(60_000);
    let versions = (0..75).map(|number| remote("com.a/app", &number.to_string(), &url));
    let source_db = Db::sqlite();
    source_db.import(&Vec::from_iter(versions));
    let source = source_db.serve("--no-worker --max-page-size 50");
    assert!(source.get("/v0.1/servers").text.len() < 2_200_000);

    pull(&db, &source.url, "");

    assert_eq!(db.count("versions"), 75);
}

fn a_new_url_for_a_source_deletes_and_holds_nothing(db: Db) {
    // The versions of the name are on three pages, and each lists another endpoint.
    let entries = ["1.0.0", "2.0.0", "3.0.0", "4.0.0", "5.0.0"].map(|version| {
        let server = remote(
            "com.a/app",
            version,
            &format!("https://a.example/{version}"),
        );
        with(active("com.a/app", version), json!({"server": server}))
    });
    let old = Source::new(entries.to_vec());
    let new = Source::new(entries[1..].to_vec());
    pull(&db, &old.mock.url, "");

    let registry = db.serve("--no-worker");
    let collection =
        json!({"slug": "ours", "hold_on_change": true, "servers": [{"name": "com.a/app"}]});
    let route = format!("PUT {X}/collections/ours");
    registry.send(&route, registry.admin(), &collection).ok();
    let before = db.count("changes");

    pull(&db, &new.mock.url, "");

    // Only the version that the source has dropped meanwhile is deleted.
    catch_up(&registry);
    let changes = registry.changes();
    assert_eq!(
        each(&changes, "/kind")[before..],
        ["refreshed", "refreshed", "refreshed", "refreshed", "status"]
    );
    assert_eq!(each(&changes, "/version").last().unwrap(), "1.0.0");
    let trust = &registry.latest("com.a/app")["_meta"]["dev.mcpdex/trust"];
    assert_eq!(trust["source"], new.mock.url);
}

fn a_restore_follows_the_source(db: Db) {
    let entries = ["1", "2", "3", "4"].map(|version| active("com.a/app", version));
    let source = Source::new(entries.into());
    pull(&db, &source.mock.url, "");
    db.run("moderate takedown com.a/app --reason Unclear").ok();

    source.replace(source_entry("com.a/app", "2", "deprecated", LONG_AGO));
    source.replace(source_entry("com.a/app", "3", "deleted", LONG_AGO));
    source.entries.lock().pop();
    pull(&db, &source.mock.url, "");
    db.run("moderate restore com.a/app").ok();

    assert_eq!(
        statuses(&db),
        [
            "com.a/app@1 active",
            "com.a/app@2 deprecated",
            "com.a/app@3 deleted",
            "com.a/app@4 deleted"
        ]
    );
    assert_eq!(db.count("versions WHERE taken_down"), 0);
}

fn a_single_run_after_a_killed_pull(db: Db) {
    let requests = AtomicUsize::new(0);
    let source = Source::with_failures(vec![active("com.a/app", "1")], move |_| {
        let is_first = requests.fetch_add(1, SeqCst) == 0;
        is_first.then(|| Reply::empty(200).after(Duration::from_secs(600)))
    });
    let line = |lease: &str| {
        let url = &source.mock.url;
        format!("worker --once --crawl none --lease {lease} --mirror {url}")
    };

    let mut worker = start_quietly(&db, &line("1h"));
    until("the page hangs", || source.mock.requests().len() == 1);
    worker.kill();
    db.run(&line("1s")).fails("another worker holds that job");

    // A lease that is no longer than its own is waited for.
    let soon = Timestamp::now() + Duration::from_secs(3);
    db.sql(&format!("UPDATE jobs SET leased_until = {}", soon.0));
    db.run(&line("3s")).ok();
    assert_eq!(statuses(&db), ["com.a/app@1 active"]);
}

fn excluding_a_name_is_one_write(db: Db) {
    const VERSIONS: usize = 900;
    let versions = (0..VERSIONS).map(|number| active("com.a/app", &format!("1.0.{number}")));
    let page = json!({"servers": Vec::from_iter(versions)});
    let source = Mock::new(move |_| Reply::json(page.clone()));
    pull(&db, &source.url, "");
    let before = db.count("changes");

    pull(&db, &source.url, "--mirror-exclude com.a/app");

    // The latest is elected once, so it never moves, and the changes share one text.
    assert_eq!(db.count("versions WHERE status = 'deleted'"), VERSIONS);
    assert_eq!(db.count("changes") - before, VERSIONS);
    assert_eq!(db.count("details"), 1);
}
