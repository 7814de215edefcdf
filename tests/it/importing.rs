use std::io::Write;

use crate::support::*;

on_both!(import_is_lenient_and_keeps_what_it_is_given);

fn import_is_lenient_and_keeps_what_it_is_given(db: Db) {
    let official = json!({"status": "deprecated", "statusChangedAt": "2025-10-02T00:00:00Z", "statusMessage": "Old", "publishedAt": "2025-10-01T00:00:00.5Z", "updatedAt": "2025-10-03T00:00:00Z", "isLatest": true});
    let odd = with(
        entry("com.example/odd", "{{VERSION}}"),
        json!({"description": "long\u{0} ".repeat(99), "repository": {}, "packages": "none", "own": [1.5]}),
    );
    let claimed =
        json!({"outcome": "ok", "fingerprint": "sha256:wrong", "tools": [tool("dig", "Digs")]});
    let good = json!({"server": odd, "_meta": {OFFICIAL: official, "dev.mcpdex/observations": [claimed], "dev.mcpdex/trust": {"origin": "published"}}});
    let file = format!(
        "{{\"server\": \n{good}\n\n{}\n{}\n",
        json!({"name": "no slash", "version": "1"}),
        entry("com.example/bare", "1")
    );
    db.run_with_file("import FILE", &file)
        .fails("line 1: this is not JSON")
        .fails("line 4: name:")
        .fails("2 added, 0 updated, 0 unchanged, 2 failed");
    db.run("import FILE")
        .fails("0 added, 0 updated, 2 unchanged");

    let registry = db.serve("--no-worker");
    let stored = registry.latest("com.example/odd");
    assert_eq!(
        (
            &stored["server"],
            &stored["_meta"][OFFICIAL],
            &stored["_meta"]["dev.mcpdex/trust"]
        ),
        (&odd, &official, &json!({"origin": "import"}))
    );
    let seen = registry.observed("com.example/odd");
    assert_eq!(
        (&seen["source"], &seen["fingerprint"]),
        (
            &json!("import"),
            &json!(mcpdex_model::observation::fingerprint(
                None,
                &[tool("dig", "Digs")]
            ))
        )
    );
    assert_eq!(registry.changes().as_array().unwrap().len(), 3);

    registry.publish(&entry("com.example/ours", "1"));
    has(
        &db.run_with_file(
            "import FILE",
            with(entry("com.example/ours", "1"), json!({"title": "Theirs"})).to_string(),
        )
        .ok(),
        "1 were left as they are",
    );
    let (export, copy) = (db.run("export").ok(), db.another());
    copy.run_with_file("import FILE", &export).ok();
    assert_eq!(copy.run("export").ok(), export);

    let reader = db.another();
    has(
        &reader
            .run(&format!("import {}/v0.1/servers", registry.url))
            .ok(),
        "3 added",
    );
    lacks(&reader.run("export").ok(), "dev.mcpdex");
}

on_both!(observations_in_bulk_stay_with_their_servers);

fn observations_in_bulk_stay_with_their_servers(db: Db) {
    const SHARED: &str = "https://shared.example/mcp";
    let observed = |server: Value, seen: Value| json!({"server": server, "_meta": {"dev.mcpdex/observations": [seen]}});
    let mut entries = Vec::new();
    // More than one statement holds. Each server's tools differ from the others' in `_meta` alone, and then change.
    for number in 0..250 {
        let name = format!("com.example/s{number}");
        for (version, description) in [("1", "Digs"), ("2", "Digs deeper")] {
            let tools = [with(
                tool("dig", description),
                json!({"_meta": {"of": name}}),
            )];
            entries.push(observed(
                entry(&name, version),
                json!({"outcome": "ok", "tools": tools}),
            ));
        }
    }
    let crawl = json!({"outcome": "ok", "source": "crawl", "url": SHARED, "tools": [tool("fill", "Fills")]});
    for (name, version) in [
        ("com.example/a", "1"),
        ("com.example/a", "2"),
        ("com.example/b", "1"),
    ] {
        entries.push(observed(remote(name, version, SHARED), crawl.clone()));
    }
    // The fingerprints of these are the same too.
    for (name, instructions) in [
        ("com.example/mute", Value::Null),
        ("com.example/blank", json!("")),
    ] {
        entries.push(observed(
            entry(name, "1"),
            json!({"outcome": "ok", "tools": [], "instructions": instructions}),
        ));
    }
    db.import(&entries);

    let registry = db.serve("--no-worker");
    let instructions = ["mute", "blank"]
        .map(|name| registry.observed(&format!("com.example/{name}"))["instructions"].clone());
    assert_eq!(instructions, [Value::Null, json!("")]);
    let history = |name: &str| each(&registry.about(name, "history")["changes"], "/kind");
    for name in [0, 199, 200, 249].map(|number| format!("com.example/s{number}")) {
        let tool = &registry.observed(&name)["tools"][0];
        assert_eq!(
            (&tool["description"], &tool["_meta"]["of"]),
            (&json!("Digs deeper"), &json!(name))
        );
        assert_eq!(
            history(&name),
            ["changed", "observed", "imported", "imported"]
        );
    }
    assert_eq!(
        history("com.example/a"),
        ["observed", "imported", "imported"]
    );
    assert_eq!(history("com.example/b"), ["observed", "imported"]);
    let listed = registry.walk("/v0.1/servers", 100, "");
    assert_eq!(
        each(&listed, "/_meta/dev.mcpdex~1observed/outcome"),
        ["ok"; 505]
    );

    let logged = registry.changes();
    db.import(&entries);
    assert_eq!(registry.changes(), logged);

    let clock: Vec<_> = (0..60)
        .map(|hour| json!({"outcome": "ok", "tools": [tool("clock", &hour.to_string())]}))
        .collect();
    db.import(&[json!({"server": entry("com.example/clock", "1"), "_meta": {"dev.mcpdex/observations": clock}})]);
    let changes = &registry.about("com.example/clock", "history?limit=100")["changes"];
    assert_eq!(
        each(changes, "/kind")
            .iter()
            .filter(|kind| *kind == "changed")
            .count(),
        50
    );
}

#[test]
fn every_form_of_file_gives_the_same() {
    let entries = ["a", "b"].map(|name| json!({"server": entry(&format!("com.example/{name}"), "1"), "_meta": {OFFICIAL: {"publishedAt": "2025-10-01T00:00:00Z"}}}));
    let lines = format!("{}\n{}\n", entries[0], entries[1]);
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzipped.write_all(lines.as_bytes()).unwrap();
    let (gzipped, page) = (
        gzipped.finish().unwrap(),
        json!({"servers": entries, "metadata": {"count": 2}}),
    );
    let import = |file: &[u8]| {
        let db = Db::sqlite();
        db.run_with_file("import FILE", file).ok();
        db.run("export").ok()
    };
    let expected = import(lines.as_bytes());
    assert_eq!(
        (expected.lines().count(), &import(&gzipped)),
        (2, &expected)
    );
    for file in [
        format!("\u{feff}{}", lines.replace('\n', "\r\n")),
        lines.replace('\n', "\r"),
        page.to_string(),
        format!("\u{feff}\n{page:#}"),
        format!("{:#}", json!(entries)),
    ] {
        assert_eq!(import(file.as_bytes()), expected, "{file}");
    }
    let db = Db::sqlite();
    db.run("export").fails("no catalogue in ./data");
    db.run("import nowhere.jsonl")
        .fails("nowhere.jsonl cannot be read");
    db.run_with_file(
        "import FILE",
        lines
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    )
    .fails("UTF-16");
    db.run_with_file("import FILE", &gzipped[..gzipped.len() - 9])
        .fails("cut short");
    db.run_with_file("import FILE", "{\n// Mine\n\"name\": 1}")
        .fails("no comments");
}
