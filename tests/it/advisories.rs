//! Advisories: loading them, keeping them current, and every place that shows them.

use std::{collections::BTreeMap, fs, io::Write, sync::Arc};

use flate2::{Compression, write::DeflateEncoder};
use parking_lot::Mutex;
use rawzip::{CompressionMethod, ZipArchiveWriter};

use crate::{
    lookup::{local, wanted},
    story::call_tool,
    support::*,
};

const NAME: &str = "com.example/notes";

on_both!(
    real_records_apply_to_the_right_versions,
    an_advisory_shows_everywhere_until_it_is_withdrawn,
    malware_has_no_steps_and_leaves_every_collection,
    the_worker_updates_in_steps_and_survives_a_failure,
);

/// About the npm package `notes`, before version 2.
fn record(id: &str, day: u32, more: Value) -> Value {
    let events = json!([{"introduced": "0"}, {"fixed": "2.0.0"}]);
    let record = json!({
        "id": id,
        "modified": format!("2026-01-{day:02}T00:00:00Z"),
        "summary": "It runs <b>any</b> command",
        "database_specific": {"severity": "HIGH"},
        "affected": [{
            "package": {"ecosystem": "npm", "name": "notes"},
            "ranges": [{"type": "SEMVER", "events": events}],
        }],
    });
    with(record, more)
}

fn zip(files: &BTreeMap<String, String>) -> Vec<u8> {
    let mut archive = ZipArchiveWriter::new(Vec::new());
    for (name, text) in files {
        let file = archive.new_file(name.as_str());
        let (mut entry, config) = file
            .compression_method(CompressionMethod::DEFLATE)
            .start()
            .unwrap();
        let mut writer = config.wrap(DeflateEncoder::new(&mut entry, Compression::fast()));
        writer.write_all(text.as_bytes()).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    archive.finish().unwrap()
}

fn files(records: &[Value]) -> BTreeMap<String, String> {
    let file = |record: &Value| {
        (
            format!("{}.json", record["id"].as_str().unwrap()),
            record.to_string(),
        )
    };
    records.iter().map(file).collect()
}

fn load(registry: &Registry, records: &[Value]) {
    registry
        .db
        .run_with_file("advisories import FILE", zip(&files(records)))
        .ok();
    registry.catch_up();
}

fn ids(registry: &Registry, version: &str) -> Vec<String> {
    each(
        &registry.look_up(wanted("npm", "notes", Some(version)))["advisories"],
        "/id",
    )
}

fn real_records_apply_to_the_right_versions(db: Db) {
    let folder = need!(shared("data/advisories"));
    let import = format!("advisories import --json {}", folder.display());
    assert_eq!(db.run(&import).json()["changed"], 5);
    assert_eq!(db.run(&import).json()["changed"], 0);
    let registry = db.serve("--no-worker");

    let filesystem = "@modelcontextprotocol/server-filesystem";
    for (kind, identifier, version, expected) in [
        (
            "pypi",
            "MCP_server.git",
            "2025.7.1",
            "GHSA-5cgr-j3jf-jw3v GHSA-9xwc-hfwc-8w59",
        ),
        (
            "pypi",
            "mcp-server-git",
            "2025.11.25",
            "GHSA-9xwc-hfwc-8w59",
        ),
        ("pypi", "mcp-server-git", "2025.12.18", ""),
        ("npm", filesystem, "0.6.3", ""),
        (
            "npm",
            filesystem,
            "2025.3.28",
            "GHSA-hc55-p739-j48w GHSA-q66q-fx2p-7w4m",
        ),
        ("npm", "postmark-mcp", "1.0.15", ""),
        ("npm", "postmark-mcp", "1.0.16", "MAL-2025-47604"),
    ] {
        let found = registry.look_up(wanted(kind, identifier, Some(version)));
        assert_eq!(
            each(&found["advisories"], "/id").join(" "),
            expected,
            "{identifier} {version}"
        );
        assert_eq!(found["advisoriesAsOf"], "2025-12-17T22:50:29Z");
    }

    let unpinned = registry.look_up(wanted("npm", filesystem, None));
    let advisory = &unpinned["advisories"][0];
    assert_eq!(advisory["aliases"], json!(["CVE-2025-53110"]));
    assert_eq!(advisory["fixed"], "2025.7.1");
    assert_eq!(
        advisory["affected"]["ranges"][0],
        json!({"lastAffected": "0.6.2"})
    );

    // Nothing was loaded for these, which must not look clean.
    for kind in ["nuget", "oci"] {
        assert_eq!(
            registry
                .look_up(wanted(kind, "a", None))
                .get("advisoriesAsOf"),
            None
        );
    }
}

fn an_advisory_shows_everywhere_until_it_is_withdrawn(db: Db) {
    let registry = db.serve("--no-worker --no-package-check");
    registry.publish(&local(NAME, "1.0.0", "npm", "notes"));
    let page = |query: &str| registry.get(&format!("/servers/{NAME}{query}"));
    page("").is(200, "is not checked");

    let file = "slug = 'strict'\nhold_on_change = true\nservers = [{name = 'com.example/*'}]
        rules = {no_advisory_from = 'high'}";
    has(
        &db.run_with_file("collection apply FILE", file).ok(),
        "no advisories are loaded",
    );
    load(&registry, &[record("GHSA-1", 2, json!({}))]);

    page("").is(200, "Fixed in 2.0.0").is(200, "2026-01-02");
    lacks(&page("").text, "<b>any</b>");
    let steps = registry.about(NAME, "install?client=cursor");
    has(
        steps["options"][0]["notes"][0].as_str().unwrap(),
        "GHSA-1 (high, fixed in 2.0.0)",
    );
    until("the hit has it", || {
        registry.finds("notes", NAME)["advisories"] == json!({"high": 1})
    });
    has(
        &call_tool(&registry, "describe_server", json!({"name": NAME})).to_string(),
        "GHSA-1",
    );
    has(
        &db.run(&format!("collection review strict {NAME}")).ok(),
        "has the advisory GHSA-1",
    );
    registry
        .get(&format!("/c/strict/review/{NAME}"))
        .is(200, "GHSA-1");
    assert!(registry.rows("/c/strict/v0.1/servers", "").is_empty());

    let history = registry.about(NAME, "history");
    assert_eq!(
        each(&history["changes"], "/kind")[..2],
        ["left", "advisory_appeared"]
    );
    assert_eq!(history["changes"][1]["advisories"][0]["id"], "GHSA-1");

    // A version that is published later is counted at once.
    registry.publish(&local(NAME, "1.5.0", "npm", "notes"));
    registry.publish(&local(NAME, "2.0.0", "npm", "notes"));
    page("")
        .is(200, "has no known advisory")
        .is(200, "1 advisory");
    page("?version=1.5.0").is(200, "Fixed in 2.0.0");

    // An older revision changes nothing.
    let withdrawn = json!({"withdrawn": "2026-01-03T00:00:00Z"});
    load(&registry, &[record("GHSA-1", 1, withdrawn.clone())]);
    assert_eq!(ids(&registry, "1.0.0"), ["GHSA-1"]);

    load(&registry, &[record("GHSA-1", 3, withdrawn)]);
    assert!(ids(&registry, "1.0.0").is_empty());
    assert_eq!(
        registry.rows("/c/strict/v0.1/servers", ""),
        [format!("{NAME}@1.0.0")]
    );
    assert_eq!(
        db.count("changes WHERE kind = 'advisory_cleared' AND version = '1.5.0'"),
        1
    );
    assert_eq!(db.count("versions WHERE advisories IS NOT NULL"), 0);
}

fn malware_has_no_steps_and_leaves_every_collection(db: Db) {
    let registry = db.serve("--no-worker --no-package-check");
    let remotes =
        json!({"remotes": [{"type": "streamable-http", "url": "https://mcp.example.com"}]});
    registry.publish(&with(local(NAME, "1.0.0", "npm", "notes"), remotes));
    for (slug, holds) in [("plain", false), ("holding", true)] {
        let file = format!(
            "slug = '{slug}'\nhold_on_change = {holds}
            servers = [{{name = '{NAME}'}}, {{package = 'npm:notes@1.2.0'}}]"
        );
        db.run_with_file("collection apply FILE", file).ok();
    }

    load(&registry, &[record("MAL-1", 2, json!({}))]);
    for slug in ["plain", "holding"] {
        assert!(
            registry
                .rows(&format!("/c/{slug}/v0.1/servers"), "")
                .is_empty()
        );
        lacks(
            &registry
                .get(&format!("/c/{slug}/managed-settings.json"))
                .text,
            "notes",
        );
    }

    let steps = registry.about(NAME, "install").to_string();
    let by_agent = call_tool(&registry, "get_install_steps", json!({"name": NAME})).to_string();
    let page = registry.get(&format!("/servers/{NAME}")).text;
    for text in [steps, by_agent, page] {
        has(&text, "reported as malware");
        lacks(&text, "npx");
        lacks(&text, "mcpServers");
    }
    until("the hit says so", || {
        registry.finds("notes", NAME)["installable"] == false
    });
}

#[test]
fn a_bad_file_costs_only_itself_and_is_named() {
    let db = Db::sqlite();
    let mut all = files(&[record("GHSA-1", 1, json!({}))]);
    all.insert("GHSA-2.json".into(), "{\"id\": ".into());
    all.insert(
        "GHSA-3.json".into(),
        format!("\u{feff}{}", record("GHSA-3", 1, json!({}))),
    );
    all.insert("__MACOSX/._GHSA-1.json".into(), "\0".into());
    let archive = zip(&all);

    let ran = db.run_with_file("advisories import FILE", &archive);
    ran.fails("skipped GHSA-2.json")
        .fails("2 new or changed, 1 skipped");

    let cut = &archive[..archive.len() / 2];
    db.run_with_file("advisories import FILE", cut)
        .fails("not a whole ZIP file");
    fs::create_dir(db.path("empty")).unwrap();
    db.run("advisories import empty").fails("no .json files");
    assert_eq!(db.count("advisories"), 2);
}

/// The folder `npm` of OSV's dumps. While it has no records, it fails.
fn osv(records: Arc<Mutex<Vec<Value>>>) -> Mock {
    Mock::new(move |request| {
        let records = records.lock();
        let files = files(&records);
        let line =
            |record: &Value| format!("{},{}\n", record["modified"], record["id"]).replace('"', "");

        match request.path.strip_prefix("/dumps/npm/").unwrap() {
            _ if records.is_empty() => Reply::empty(500),
            "all.zip" => Reply::bytes("application/zip", zip(&files)),
            "modified_id.csv" => Reply::bytes(
                "text/csv",
                records.iter().rev().map(line).collect::<String>(),
            ),
            name => Reply::bytes("application/json", files[name].clone()),
        }
    })
}

fn the_worker_updates_in_steps_and_survives_a_failure(db: Db) {
    let records = Arc::new(Mutex::new(vec![record("GHSA-1", 1, json!({}))]));
    let osv = osv(records.clone());
    let registry = db.serve("--no-worker");
    let flags = format!("--advisories {}/dumps --advisories-ecosystems npm", osv.url);
    let work = || db.run(&format!("worker --once {flags}"));
    let as_of = || registry.look_up(wanted("npm", "other", None))["advisoriesAsOf"].take();

    work().ok();
    assert_eq!(ids(&registry, "1.0.0"), ["GHSA-1"]);

    records.lock().push(record("GHSA-2", 2, json!({})));
    work().ok();
    assert_eq!(ids(&registry, "1.0.0"), ["GHSA-1", "GHSA-2"]);
    let requests = osv.requests().into_iter();
    let asked: Vec<String> = requests
        .map(|request| request.path.replace("/dumps/npm/", ""))
        .collect();
    assert_eq!(asked, ["all.zip", "modified_id.csv", "GHSA-2.json"]);

    let last_good = as_of();
    records.lock().clear();
    work().fails("it answered 500");
    has(
        &db.run("advisories status").ok(),
        "The last update of npm failed",
    );
    assert_eq!(ids(&registry, "1.0.0"), ["GHSA-1", "GHSA-2"]);
    assert_eq!(as_of(), last_good);

    // Nor does a dump of another ecosystem replace it.
    let reload = r#"UPDATE advisory_dumps SET state = '{"loadedAt": "2026-01-01T00:00:00Z"}'"#;
    db.sql(reload);
    records
        .lock()
        .push(record("GHSA-9", 1, json!({"affected": []})));
    work().fails("no record about npm");
    assert_eq!(ids(&registry, "1.0.0"), ["GHSA-1", "GHSA-2"]);

    // A day later, the whole dump shows that the first has vanished.
    records.lock().push(record("GHSA-2", 2, json!({})));
    work().ok();
    assert_eq!(ids(&registry, "1.0.0"), ["GHSA-2"]);
    assert_ne!(as_of(), last_good);
}
