//! The compact export, and what an export carries of moderation.

use crate::{importing::observed_entry, support::*};

on_both!(
    a_compact_export_states_each_list_once,
    takedowns_survive_an_export,
    an_import_of_large_entries_is_stored_in_parts,
);

/// Two names with three versions each on one URL, and a report with the same tools on a third.
fn entries_that_share_tools() -> Vec<Value> {
    const URL: &str = "https://shared.example/mcp";
    let report = json!({
        "outcome": "ok",
        "instructions": "Dig with care",
        "tools": [tool("dig", "Digs trenches")],
        "prompts": [{"name": "survey"}],
    });
    let crawl = with(report.clone(), json!({"source": "crawl", "url": URL}));

    let mut entries = Vec::new();
    for name in ["com.example/a", "com.example/b"] {
        for version in ["1", "2", "3"] {
            entries.push(observed_entry(remote(name, version, URL), crawl.clone()));
        }
    }
    entries.push(observed_entry(entry("com.example/c", "1"), report));
    let without_tools = json!({"outcome": "auth_required"});
    entries.push(observed_entry(entry("com.example/d", "1"), without_tools));
    entries.push(entry("com.example/e", "1"));
    entries
}

fn a_compact_export_states_each_list_once(db: Db) {
    db.import(&entries_that_share_tools());
    let whole = db.run("export").ok();
    let compact = db.run("export --compact").ok();
    assert_eq!(whole.matches("Digs trenches").count(), 7);
    assert_eq!(compact.matches("Digs trenches").count(), 1);
    assert_eq!(compact.matches("\"observationId\"").count(), 3);

    let registry = db.serve("--no-worker");
    let served = registry.get(&format!("{X}/export?compact=true")).text;
    assert_eq!(served.split_once('\n').unwrap().1, compact);

    let copy = db.another();
    has(&copy.run_with_file("import FILE", &served).ok(), "9 added");
    assert_eq!(copy.run("export").ok(), whole);

    // Only what refers to a missing line is lost, and each such line is named.
    let (_list, without_list) = compact.split_once('\n').unwrap();
    db.another()
        .run_with_file("import FILE", without_list)
        .fails("line 1: no earlier line states the tool list")
        .fails("line 2: no earlier line states the observation 1")
        .fails("2 added");
}

fn takedowns_survive_an_export(db: Db) {
    let names = ["com.example/bad", "com.example/ours"];
    db.import(&names.map(|name| entry(name, "1")));
    db.run("moderate takedown com.example --reason Malware")
        .ok();
    let export = db.run("export");
    has(&export.err, "blocked or taken down here: com.example/*");
    let export = export.ok();

    let copy = db.another().serve("--no-worker");
    copy.publish(&entry("com.example/ours", "1"));
    let import = copy.db.run_with_file("import FILE --log warn", &export);
    has(&import.err, "ours stays");
    has(&import.err, "com.example/ours");
    let said = import.ok();
    has(&said, "1 were taken down");
    has(&said, "1 were left as they are");

    let owner = copy.token("--namespace com.example");
    copy.set_status(&owner, "com.example/bad", "1", "active")
        .is(403, "only an administrator");
    copy.catch_up();
    assert_eq!(copy.rows("/v0.1/servers", ""), ["com.example/ours@1"]);

    copy.db.run("moderate restore com.example/bad").ok();
    copy.catch_up();
    assert_eq!(copy.rows("/v0.1/servers", "").len(), 2);
}

fn an_import_of_large_entries_is_stored_in_parts(db: Db) {
    let padding = json!({"padding": "x".repeat(1 << 20)});
    let large = |number| {
        with(
            entry(&format!("com.example/s{number}"), "1"),
            padding.clone(),
        )
    };

    db.import(&Vec::from_iter((0..10).map(large)));

    assert_eq!(db.count("versions"), 10);
    assert_eq!(db.count("(SELECT DISTINCT at FROM changes) AS writes"), 3);
}
