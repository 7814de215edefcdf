//! `mcpdex import` and `mcpdex export`.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use mcpdex_model::observation::fingerprint;

use crate::support::*;

on_both!(
    import_is_lenient_and_keeps_what_it_is_given,
    observations_in_bulk_stay_with_their_servers
);

/// An entry to import, which brings an observation with it.
pub fn observed_entry(server: Value, observation: Value) -> Value {
    json!({"server": server, "_meta": {"dev.mcpdex/observations": [observation]}})
}

/// A document that a publish would refuse for several reasons.
fn odd_document() -> Value {
    let odd_members = json!({
        "description": "long\u{0} ".repeat(99),
        "repository": {},
        "packages": "none",
        "own": [1.5],
    });
    with(entry("com.example/odd", "{{VERSION}}"), odd_members)
}

fn import_is_lenient_and_keeps_what_it_is_given(db: Db) {
    let official = json!({
        "status": "deprecated",
        "statusChangedAt": "2025-10-02T00:00:00Z",
        "statusMessage": "Old",
        "publishedAt": "2025-10-01T00:00:00.5Z",
        "updatedAt": "2025-10-03T00:00:00Z",
        "isLatest": true,
    });
    let tools = [tool("dig", "Digs")];
    let claimed = json!({"outcome": "ok", "fingerprint": "sha256:wrong", "tools": tools});
    let odd = json!({
        "server": odd_document(),
        "_meta": {
            OFFICIAL: official,
            "dev.mcpdex/observations": [claimed],
            "dev.mcpdex/trust": {"origin": "published"},
        },
    });
    let not_json = "{\"server\": ";
    let bad_name = json!({"name": "no slash", "version": "1"});
    let bare = entry("com.example/bare", "1");
    let file = format!("{not_json}\n{odd}\n\n{bad_name}\n{bare}\n");

    // A bad line does not stop the others, and a second import changes nothing.
    db.run_with_file("import FILE", &file)
        .fails("line 1: this is not JSON")
        .fails("line 4: name:")
        .fails("2 added, 0 updated, 0 unchanged, 2 failed");
    db.run("import FILE")
        .fails("0 added, 0 updated, 2 unchanged");

    // The document, its status and its dates are kept.
    let registry = db.serve("--no-worker");
    let stored = registry.latest("com.example/odd");
    assert_eq!(stored["server"], odd_document());
    assert_eq!(stored["_meta"][OFFICIAL], official);

    // The origin and the fingerprint that it claimed are not.
    let trust = &stored["_meta"]["dev.mcpdex/trust"];
    assert_eq!(*trust, json!({"origin": "import"}));
    let observation = registry.observed("com.example/odd");
    assert_eq!(observation["source"], "import");
    assert_eq!(observation["fingerprint"], json!(fingerprint(None, &tools)));
    assert_eq!(registry.changes().as_array().unwrap().len(), 3);

    // An import does not replace what was published here.
    registry.publish(&entry("com.example/ours", "1"));
    let theirs = with(entry("com.example/ours", "1"), json!({"title": "Theirs"}));
    let summary = db.run_with_file("import FILE", theirs.to_string()).ok();
    has(&summary, "1 were left as they are");

    assert_export_imports_unchanged(&db);

    // An import from a registry's URL leaves out that registry's own keys.
    let reader = db.another();
    let from_url = format!("import {}/v0.1/servers", registry.url);
    has(&reader.run(&from_url).ok(), "3 added");
    lacks(&reader.run("export").ok(), "dev.mcpdex");
}

fn assert_export_imports_unchanged(db: &Db) {
    let export = db.run("export").ok();
    let copy = db.another();
    copy.run_with_file("import FILE", &export).ok();
    assert_eq!(copy.run("export").ok(), export);
}

fn observations_in_bulk_stay_with_their_servers(db: Db) {
    let entries = [
        servers_with_like_tools(),
        servers_on_one_url(),
        servers_without_instructions(),
    ]
    .concat();
    db.import(&entries);
    let registry = db.serve("--no-worker");
    let history = |name: &str| each(&registry.about(name, "history")["changes"], "/kind");

    let mute = registry.observed("com.example/mute");
    let blank = registry.observed("com.example/blank");
    assert_eq!(mute["instructions"], Value::Null);
    assert_eq!(blank["instructions"], "");

    for number in [0, 199, 200, 249] {
        let name = format!("com.example/s{number}");
        let tool = &registry.observed(&name)["tools"][0];
        assert_eq!(tool["description"], "Digs deeper");
        assert_eq!(tool["_meta"]["of"], name);
        assert_eq!(
            history(&name),
            ["changed", "observed", "imported", "imported"]
        );
    }

    // The crawl of the shared URL shows once in the history of each name.
    assert_eq!(
        history("com.example/a"),
        ["observed", "imported", "imported"]
    );
    assert_eq!(history("com.example/b"), ["observed", "imported"]);

    let listed = registry.walk("/v0.1/servers", 100, "");
    let outcomes = each(&listed, "/_meta/dev.mcpdex~1observed/outcome");
    assert_eq!(outcomes, ["ok"; 505]);

    // The same import again logs nothing.
    let logged = registry.changes();
    db.import(&entries);
    assert_eq!(registry.changes(), logged);

    check_that_an_imported_history_is_bounded(&registry);
}

/// More servers than one SQL statement holds.
/// Each one's tools differ from the others' only in `_meta`, and change with its second version.
fn servers_with_like_tools() -> Vec<Value> {
    let mut entries = Vec::new();
    for number in 0..250 {
        let name = format!("com.example/s{number}");
        for (version, description) in [("1", "Digs"), ("2", "Digs deeper")] {
            let dig = with(tool("dig", description), json!({"_meta": {"of": name}}));
            let observation = json!({"outcome": "ok", "tools": [dig]});
            entries.push(observed_entry(entry(&name, version), observation));
        }
    }
    entries
}

fn servers_on_one_url() -> Vec<Value> {
    const URL: &str = "https://shared.example/mcp";
    let crawl = json!({
        "outcome": "ok",
        "source": "crawl",
        "url": URL,
        "tools": [tool("fill", "Fills")],
    });
    vec![
        observed_entry(remote("com.example/a", "1", URL), crawl.clone()),
        observed_entry(remote("com.example/a", "2", URL), crawl.clone()),
        observed_entry(remote("com.example/b", "1", URL), crawl),
    ]
}

/// One has no instructions and the other has empty ones, which gives the same fingerprint.
fn servers_without_instructions() -> Vec<Value> {
    let instructed = |name: &str, instructions: Value| {
        let observation = json!({"outcome": "ok", "tools": [], "instructions": instructions});
        observed_entry(entry(name, "1"), observation)
    };
    vec![
        instructed("com.example/mute", Value::Null),
        instructed("com.example/blank", json!("")),
    ]
}

fn check_that_an_imported_history_is_bounded(registry: &Registry) {
    let observations: Vec<_> = (0..60)
        .map(|hour| json!({"outcome": "ok", "tools": [tool("clock", &hour.to_string())]}))
        .collect();

    registry.db.import(&[json!({
        "server": entry("com.example/clock", "1"),
        "_meta": {"dev.mcpdex/observations": observations},
    })]);

    let history = registry.about("com.example/clock", "history?limit=100");
    let kinds = each(&history["changes"], "/kind");
    let changed = kinds.iter().filter(|kind| *kind == "changed");
    assert_eq!(changed.count(), 50);
}

/// They have a date, so that each import of them gives the same export.
fn dated_entries() -> [Value; 2] {
    ["a", "b"].map(|name| {
        json!({
            "server": entry(&format!("com.example/{name}"), "1"),
            "_meta": {OFFICIAL: {"publishedAt": "2025-10-01T00:00:00Z"}},
        })
    })
}

fn json_lines(entries: &[Value]) -> String {
    entries.iter().map(|entry| format!("{entry}\n")).collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// Imports the file into a new catalogue, and exports that.
fn import_and_export(file: impl AsRef<[u8]>) -> String {
    let db = Db::sqlite();
    db.run_with_file("import FILE", file).ok();
    db.run("export").ok()
}

#[test]
fn every_form_of_file_gives_the_same() {
    let entries = dated_entries();
    let lines = json_lines(&entries);
    let page = json!({"servers": entries, "metadata": {"count": 2}});

    let expected = import_and_export(&lines);
    assert_eq!(expected.lines().count(), 2);

    assert_eq!(import_and_export(gzip(&lines)), expected);
    for file in [
        format!("\u{feff}{}", lines.replace('\n', "\r\n")),
        lines.replace('\n', "\r"),
        page.to_string(),
        format!("\u{feff}\n{page:#}"),
        format!("{:#}", json!(entries)),
    ] {
        assert_eq!(import_and_export(&file), expected, "{file}");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_explained() {
    let db = Db::sqlite();
    let lines = json_lines(&dated_entries());

    db.run("export").fails("no catalogue in ./data");
    db.run("import nowhere.jsonl")
        .fails("nowhere.jsonl cannot be read");

    let utf16: Vec<u8> = lines.encode_utf16().flat_map(u16::to_le_bytes).collect();
    db.run_with_file("import FILE", utf16).fails("UTF-16");

    let gzipped = gzip(&lines);
    let truncated = &gzipped[..gzipped.len() - 9];
    db.run_with_file("import FILE", truncated)
        .fails("cut short");

    db.run_with_file("import FILE", "{\n// Mine\n\"name\": 1}")
        .fails("no comments");
}
