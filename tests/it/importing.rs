use std::io::Write;

use crate::support::*;

on_both!(import_is_lenient_and_keeps_what_it_is_given);

fn import_is_lenient_and_keeps_what_it_is_given(db: Db) {
    let official = json!({"status": "deprecated", "statusChangedAt": "2025-10-02T00:00:00Z", "statusMessage": "Old", "publishedAt": "2025-10-01T00:00:00.5Z", "updatedAt": "2025-10-03T00:00:00Z", "isLatest": true});
    let odd = with(
        entry("com.example/odd", "{{VERSION}}"),
        json!({"description": "long\u{0} ".repeat(99), "repository": {}, "packages": "none", "own": [1.5]}),
    );
    let claimed = json!({"outcome": "ok", "fingerprint": "sha256:wrong", "tools": [tool("dig", "Digs")]});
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
    db.run("import FILE").fails("0 added, 0 updated, 2 unchanged");

    let registry = db.serve("--no-worker");
    let stored = registry.latest("com.example/odd");
    assert_eq!(
        (&stored["server"], &stored["_meta"][OFFICIAL], &stored["_meta"]["dev.mcpdex/trust"]),
        (&odd, &official, &json!({"origin": "import"}))
    );
    let seen = registry.observed("com.example/odd");
    assert_eq!(
        (&seen["source"], &seen["fingerprint"]),
        (&json!("import"), &json!(mcpdex_model::observation::fingerprint(None, &[tool("dig", "Digs")])))
    );
    assert_eq!(registry.changes().as_array().unwrap().len(), 3);

    registry.publish(&entry("com.example/ours", "1"));
    has(
        &db.run_with_file("import FILE", with(entry("com.example/ours", "1"), json!({"title": "Theirs"})).to_string())
            .ok(),
        "1 were left as they are",
    );
    let (export, copy) = (db.run("export").ok(), db.another());
    copy.run_with_file("import FILE", &export).ok();
    assert_eq!(copy.run("export").ok(), export);

    let reader = db.another();
    has(&reader.run(&format!("import {}/v0.1/servers", registry.url)).ok(), "3 added");
    lacks(&reader.run("export").ok(), "dev.mcpdex");
}

#[test]
fn every_form_of_file_gives_the_same() {
    let entries = ["a", "b"].map(|name| json!({"server": entry(&format!("com.example/{name}"), "1"), "_meta": {OFFICIAL: {"publishedAt": "2025-10-01T00:00:00Z"}}}));
    let lines = format!("{}\n{}\n", entries[0], entries[1]);
    let mut gzipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzipped.write_all(lines.as_bytes()).unwrap();
    let (gzipped, page) = (gzipped.finish().unwrap(), json!({"servers": entries, "metadata": {"count": 2}}));
    let import = |file: &[u8]| {
        let db = Db::sqlite();
        db.run_with_file("import FILE", file).ok();
        db.run("export").ok()
    };
    let expected = import(lines.as_bytes());
    assert_eq!((expected.lines().count(), &import(&gzipped)), (2, &expected));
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
    db.run("import nowhere.jsonl").fails("nowhere.jsonl cannot be read");
    db.run_with_file("import FILE", lines.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .fails("UTF-16");
    db.run_with_file("import FILE", &gzipped[..gzipped.len() - 9]).fails("cut short");
    db.run_with_file("import FILE", "{\n// Mine\n\"name\": 1}").fails("no comments");
}
