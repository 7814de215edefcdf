//! What a stranger stored does not set the cost of a request or of a write.
//!
//! Nothing here is timed. To show that a reader does not load something, a test spoils it.

use std::process::Command;

use crate::support::*;

const NAME: &str = "com.example/huge";
const URL: &str = "https://mcp.example.com/mcp";

on_both!(
    pages_and_collections_read_only_previews,
    a_visitor_cannot_have_long_lists_compared,
    a_long_list_from_before_previews_gets_one,
    erasing_many_versions_logs_a_few_changes_for_each,
    a_large_collection_is_applied_in_steps,
    a_change_makes_only_its_own_server_stale,
    lists_and_older_versions_come_from_the_entry_cache,
    a_list_is_the_same_with_the_entry_cache_and_without,
    the_schedule_finds_new_work_without_a_sweep,
    a_list_keeps_odd_versions_and_messages,
);

fn items(count: usize, text: &str) -> Vec<Value> {
    let description = format!("{text} {}", "word ".repeat(100));
    (0..count)
        .map(|number| tool(&format!("item_{number}"), &description))
        .collect()
}

/// 1,000 tools and 1,000 prompts, of 600 KB each.
fn report(registry: &Registry, text: &str) {
    let report = json!({"outcome": "ok", "tools": items(1000, text), "prompts": items(1000, text)});
    let route = format!("POST {X}/servers/{}/observations", NAME.replace('/', "%2F"));
    registry.send(&route, registry.admin(), &report).ok();
}

fn reported(db: &Db) -> Registry {
    let registry = db.serve("--no-worker --cache-bytes 0 --max-body-bytes 9000000");
    registry.publish(&remote(NAME, "1.0.0", URL));
    report(&registry, "Reads");
    registry
}

fn pages_and_collections_read_only_previews(db: Db) {
    let registry = reported(&db);
    let file = "slug = 'approved'\nhold_on_change = true\nservers = [{name = 'com.example/*'}]";
    db.run_with_file("collection apply FILE", file).ok();
    report(&registry, "Wipes");
    registry.finds_tool("item_999", NAME);
    let item = format!("/servers/{NAME}/item?list=prompts&position=999");
    registry.get(&item).is(200, "item_999");

    db.sql("UPDATE tool_lists SET body = 'spoilt'; UPDATE observations SET body = 'spoilt'");
    registry
        .get(&format!("/servers/{NAME}"))
        .is(200, "Wipes")
        .is(200, "The API has the other 600");
    registry
        .get(&format!("/servers/{NAME}/badge.svg"))
        .is(200, "1000 tools");
    registry.get("/c/approved").is(200, "Wipes");
    registry
        .get(&format!("/servers/{NAME}/history"))
        .is(200, "Wipes");
    registry.about(NAME, "install");
    assert_eq!(
        registry.look_up(json!({"url": URL}))["server"]["observed"]["toolCount"],
        1000
    );
}

fn a_visitor_cannot_have_long_lists_compared(db: Db) {
    let registry = reported(&db);
    let file = "slug = 'approved'\nhold_on_change = true\nservers = [{name = 'com.example/*'}]";
    db.run_with_file("collection apply FILE", file).ok();
    let review = format!("/c/approved/review/{NAME}");

    report(&registry, "Wipes");
    registry
        .get(&review)
        .is(200, "Differences 1 to 200 of 2000");

    report(&registry, &"Wipes ".repeat(100));
    let excerpt = registry.get(&review);
    excerpt.is(200, "Some of the differences").is(200, "Wipes");
    let whole = db.run(&format!("collection review approved {NAME}")).ok();
    has(&whole, "item_999");
}

fn a_long_list_from_before_previews_gets_one(db: Db) {
    let registry = reported(&db);
    db.sql("DELETE FROM tool_list_previews; DELETE FROM observation_previews");

    registry
        .get(&format!("/servers/{NAME}"))
        .is(200, "The API has the other 600");
    assert_eq!(db.count("tool_list_previews"), 1);

    report(&registry, "Secret");
    db.run(&format!("moderate erase {NAME} --reason Unlawful"))
        .ok();
    assert_eq!(db.tables_holding("Secret"), Vec::<String>::new());
}

fn erasing_many_versions_logs_a_few_changes_for_each(db: Db) {
    let server = Mcp::new(&[tool("read", "Reads")]);
    let versions: Vec<_> = (0..300)
        .map(|number| remote(NAME, &format!("1.{number}.0"), &server.url))
        .collect();
    db.import(&versions);
    db.run("worker --once --crawl all").ok();
    assert_eq!(db.count("observations"), 1);
    let before = db.count("changes");

    db.run(&format!("moderate erase {NAME} --reason Unlawful"))
        .ok();
    assert!(db.count("changes") - before < 3 * versions.len());
    assert_eq!(db.count("subjects") + db.count("observations"), 0);
}

fn a_large_collection_is_applied_in_steps(db: Db) {
    let servers: Vec<_> = (0..900)
        .map(|number| entry(&format!("com.example/s{number:03}"), "1.0.0"))
        .collect();
    db.import(&servers);
    let apply = |flags: &str| {
        let file = "slug = 'all'\nhold_on_change = true\nservers = [{name = '*'}]";
        db.run_with_file(&format!("collection apply FILE --json {flags}"), file)
            .json()
    };

    assert_eq!(apply("--dry-run")["added"].as_array().unwrap().len(), 900);
    assert_eq!(db.count("members") + db.count("collections"), 0);

    assert_eq!(apply("")["added"].as_array().unwrap().len(), 900);
    // Each transaction has a time of its own.
    let steps =
        "(SELECT COUNT(*) AS names FROM changes WHERE kind = 'entered' GROUP BY at) AS steps";
    assert!(db.count(steps) >= 6);
    assert_eq!(db.count(&format!("{steps} WHERE names > 150")), 0);

    // As if it had been killed after its first step.
    db.sql("DELETE FROM members WHERE name >= 'com.example/s400'; UPDATE collections SET unfinished = 'null'");
    // A change to a server that it has not reached does not hold that server.
    db.import(&[entry("com.example/s899", "2.0.0")]);
    let resumed = apply("");
    assert_eq!(resumed["added"].as_array().unwrap().len(), 500);
    assert_eq!(resumed["held"], json!([]));
    assert_eq!(apply("")["changed"], false);

    // As if a file that drops every server had been stored, and was then cut off.
    db.sql("UPDATE collections SET unfinished = spec, spec = REPLACE(spec, '*', 'org.example/*')");
    db.import(&[entry("com.example/s899", "3.0.0")]);
    assert_eq!(
        db.count("members WHERE served AND name = 'com.example/s899'"),
        0
    );
    has(&db.run("collection list").err, "only partly applied");
    db.run("worker --once --crawl none").ok();
    assert_eq!(db.count("members WHERE served"), 0);
}

fn a_change_makes_only_its_own_server_stale(db: Db) {
    let other = "com.example/other";
    let registry = db.serve("--no-worker");
    let descriptions = |name: &str, query: &str| {
        let path = versions_path(name);
        let latest = registry.get(&format!("{path}/latest?{query}")).ok();
        let all = registry.get(&path).ok();
        [&latest["server"], &all["servers"][0]["server"]]
            .map(|server| server["description"].clone())
    };
    for name in [NAME, other] {
        registry.publish(&entry(name, "1.0.0"));
        descriptions(name, "");
    }

    // No change is logged for this, so only an answer that is read again can show it.
    db.sql("UPDATE versions SET document = REPLACE(document, 'A server for a test', 'Read again')");
    registry
        .set_status(registry.admin(), other, "1.0.0", "deprecated")
        .ok();
    assert_eq!(descriptions(other, ""), ["Read again"; 2]);
    assert_eq!(
        descriptions(NAME, "in=no-response-cache"),
        ["A server for a test"; 2]
    );

    // Another process's write counts too, and so does one to the whole namespace.
    db.run("moderate block com.example --reason Spam").ok();
    registry.catch_up();
    assert_eq!(descriptions(NAME, ""), ["Read again"; 2]);
    db.run(&format!("moderate takedown {NAME} --reason Spam"))
        .ok();
    registry.catch_up();
    registry
        .get(&format!("{}/latest", versions_path(NAME)))
        .is(404, "");
}

fn lists_and_older_versions_come_from_the_entry_cache(db: Db) {
    let other = "com.example/other";
    db.import(&[entry(NAME, "1"), entry(NAME, "2"), entry(other, "1")]);
    let registry = db.serve("--no-worker --cache-bytes 0");
    let list = |query: &str| registry.get(&format!("/v0.1/servers?{query}")).ok();
    let descriptions = |query: &str| each(&list(query)["servers"], "/server/description");
    let older = || registry.get(&format!("{}/1", versions_path(NAME))).ok();
    let before = list("");

    // No change is logged for this, so only an entry that is read again can show it.
    db.sql("UPDATE versions SET document = REPLACE(document, 'A server for a test', 'Read again')");
    assert_eq!(list(""), before);
    assert_eq!(older(), before["servers"][0]);
    assert_eq!(descriptions("version=latest"), ["A server for a test"; 2]);
    assert_eq!(descriptions("include_deleted=true"), ["Read again"; 3]);

    // A list shows another process's write at once, though no version has come or gone.
    db.run("moderate block com.example --reason Spam").ok();
    assert_eq!(descriptions(""), ["Read again"; 3]);
    assert_eq!(older()["server"]["description"], "Read again");
}

/// The text of each page, with its cursor.
fn pages(registry: &Registry, first_page: &str) -> Vec<String> {
    let mut pages = Vec::new();
    let mut path = first_page.to_owned();
    loop {
        let page = registry.get(&path).ok();
        pages.push(page.to_string());
        match page["metadata"]["nextCursor"].as_str() {
            Some(cursor) => path = format!("{first_page}&cursor={cursor}"),
            None => return pages,
        }
    }
}

fn a_list_is_the_same_with_the_entry_cache_and_without(db: Db) {
    let names: Vec<_> = (0..5)
        .map(|number| format!("com.example/s{number}"))
        .collect();
    let mut entries = Vec::new();
    for name in &names {
        entries.extend(["1.0.0", "1.2.0", "1.10.0", "é 1"].map(|version| entry(name, version)));
    }
    db.import(&entries);
    let with_cache = db.serve("--no-worker --cache-bytes 0");
    let without = db.serve("--no-worker --cache-bytes 0 --entry-cache-bytes 0");

    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..12 {
        let name = random.choice(&names).unwrap();
        let writer = random.choice([&with_cache, &without]).unwrap();
        if random.bool() {
            writer.publish(&entry(name, &format!("2.{round}.0")));
        } else {
            let version = random.choice(["1.2.0", "1.10.0"]).unwrap();
            let status = random.choice(["deleted", "deprecated"]).unwrap();
            writer.set_status(writer.admin(), name, version, status);
        }

        for query in ["", "version=latest", "version=1.2.0"] {
            let first_page = format!("/v0.1/servers?limit={}&{query}", random.usize(1..8));
            let expected = pages(&without, &first_page);
            // The first walk fills the cache again, and the second is served from it.
            for _ in 0..2 {
                assert_eq!(pages(&with_cache, &first_page), expected);
            }
        }
    }
}

fn the_schedule_finds_new_work_without_a_sweep(db: Db) {
    let server = Mcp::new(&[tool("read", "Reads")]);
    let registry = db.serve("--crawl all --schedule '* * * * * *'");
    db.import(&[remote(
        "com.example/first",
        "1.0.0",
        &format!("{}/first", server.url),
    )]);
    registry.observed("com.example/first");

    // An import queues nothing itself, and the first sweep is over by now.
    db.import(&[remote(NAME, "1.0.0", &server.url)]);
    registry.observed(NAME);

    db.sql("UPDATE timers SET next_at = 1");
    until("both are crawled again", || {
        server.mock.calls("tools/list") >= 4
    });

    // Only a sweep would notice that these two have no timer.
    until("both are stored", || {
        db.count("timers WHERE kind = 'crawl' AND next_at > 1") == 2
    });
    db.sql("DELETE FROM timers WHERE kind = 'crawl'");
    let third = "com.example/third";
    db.import(&[remote(third, "1.0.0", &format!("{}/third", server.url))]);
    registry.observed(third);
    let queued = db.count("jobs WHERE kind = 'crawl'");
    assert_eq!(queued + db.count("timers WHERE kind = 'crawl'"), 1);
}

fn a_list_keeps_odd_versions_and_messages(db: Db) {
    let status = json!({OFFICIAL: {"status": "deprecated", "statusMessage": "é\u{1f}-"}});
    db.import(&[
        json!({"server": entry(NAME, "1\u{1f}é"), "_meta": status}),
        entry(NAME, "2"),
    ]);
    let registry = db.serve("--no-worker");

    let listed = registry.get("/v0.1/servers").ok();
    assert_eq!(
        each(&listed["servers"], "/server/version"),
        ["1\u{1f}é", "2"]
    );
    assert_eq!(
        listed["servers"][0]["_meta"][OFFICIAL]["statusMessage"],
        "é\u{1f}-"
    );
    assert_eq!(listed["servers"][1], registry.latest(NAME));
}

/// The trigger keeps the first node inside its transaction until it has been frozen.
#[test]
fn a_frozen_node_does_not_stop_the_others() {
    let db = need!(Db::postgres());
    let frozen = db.serve("--no-worker");
    let healthy = db.serve("--no-worker");
    let token = frozen.admin().to_owned();
    db.sql(
        "CREATE FUNCTION dawdle() RETURNS trigger AS $$ BEGIN PERFORM pg_sleep(2); RETURN NEW; END $$ LANGUAGE plpgsql;
         CREATE TRIGGER dawdle BEFORE INSERT ON versions FOR EACH ROW
             WHEN (NEW.name = 'com.example/frozen') EXECUTE FUNCTION dawdle()",
    );
    let signal = |name: &str| {
        let script = format!("kill -{name} {}", frozen.process.0.id());
        run(Command::new("sh").args(["-c", &script])).ok();
    };

    std::thread::scope(|scope| {
        let stuck =
            scope.spawn(|| frozen.try_publish(&token, &entry("com.example/frozen", "1.0.0")));
        let sleeping =
            "pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
        until("it holds the lock", || db.count(sleeping) == 1);
        signal("STOP");

        let status = healthy.try_publish(&token, &entry(NAME, "1.0.0")).status;
        signal("CONT");
        assert_eq!(status, 200);
        assert_eq!(stuck.join().unwrap().status, 503);
    });

    assert_eq!(frozen.rows("/v0.1/servers", ""), [format!("{NAME}@1.0.0")]);
    frozen.publish(&entry("com.example/thawed", "1.0.0"));
}

#[test]
fn a_claim_does_not_wait_for_the_log() {
    let db = need!(Db::postgres());
    let server = Mcp::new(&[tool("read", "Reads")]);
    db.import(&[remote(NAME, "1.0.0", &server.url)]);
    let registry = db.serve("--crawl published");
    // After this the worker has started, which does take the lock.
    registry.recrawl(NAME);
    until("the queue is empty", || db.count("jobs") == 0);

    let script = "BEGIN; SELECT 1 FROM head FOR UPDATE;
        DO $$ BEGIN
            FOR tick IN 1..300 LOOP
                EXIT WHEN EXISTS (SELECT 1 FROM jobs WHERE kind = 'crawl' AND lease IS NOT NULL);
                PERFORM pg_sleep(0.1);
            END LOOP;
            ASSERT EXISTS (SELECT 1 FROM jobs WHERE kind = 'crawl' AND lease IS NOT NULL);
        END $$; COMMIT";
    std::thread::scope(|scope| {
        scope.spawn(|| db.sql(script));
        let sleeping =
            "pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
        until("the lock is taken", || db.count(sleeping) == 1);
        db.sql("INSERT INTO jobs (kind, target, host, asked, due_at) SELECT 'crawl', subject, host, TRUE, 0 FROM subjects");
    });
    registry.observed(NAME);
}

#[test]
fn one_name_with_many_versions_does_not_mislead_postgres() {
    let db = need!(Db::postgres());
    let versions = (0..1000).map(|number| remote(NAME, &format!("1.{number}.0"), URL));
    db.import(&versions.collect::<Vec<_>>());

    // The import has renewed the statistics, and they do not say that there is one name and one URL.
    assert_eq!(
        db.count("pg_class WHERE relname = 'versions' AND reltuples = 1000"),
        1
    );
    let columns =
        "pg_stats WHERE tablename IN ('versions', 'subjects') AND attname IN ('name', 'subject')";
    assert_eq!(db.count(&format!("{columns} AND n_distinct < 0")), 3);
}
