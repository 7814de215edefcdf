//! The file in git, and the decisions that were made without it.

use super::*;

on_both!(
    only_exclude_drops_what_was_approved_by_request,
    the_export_round_trips,
    applying_the_file_again_does_not_undo_a_removal,
    the_export_does_not_exclude_what_only_a_request_brought,
);

fn only_exclude_drops_what_was_approved_by_request(db: Db) {
    let office = Office::with_notes(db);
    office.admit(notes());

    let printed = office.apply(HOLDING);
    has(&printed, "kept: com.example/notes was approved by request");
    has(&printed, "Nothing to change");
    assert_eq!(office.served(), ["com.example/notes@1.0.0"]);

    // Neither the old file nor the export approves a change.
    office.report(NAME, &[tool("wipe", "Wipes")]);
    office.apply(&office.db.run("collection export approved").ok());
    office.apply(HOLDING);
    assert_eq!(office.member()["state"], "held");

    office.apply(&format!("{HOLDING}\nexclude = ['{NAME}']"));
    office.apply(HOLDING);
    assert_eq!(office.member(), Value::Null);
}

fn the_export_round_trips(db: Db) {
    let office = Office::with_notes(db);
    office.admit(notes());
    office.admit(json!({"url": "https://mcp.vendor.example/mcp"}));

    let add = "request add approved npm:server@1.2.3 --reason Why --json -- --read-only";
    let request = office.db.run(add).json();
    let id = request["id"].as_str().unwrap();
    let digest = request["digest"].as_str().unwrap();
    let approve = format!("request approve approved {id} --digest {digest} --reason Fine");
    has(
        &office.db.run(&approve).ok(),
        "approved by cli:operator: Fine",
    );
    let selecting =
        format!("{HOLDING}\ntitle = \"Ours \\u200d\"\nservers = [{{name = 'org.old/*'}}]");
    office.list("org.old/maps", "1.0.0");
    office.apply(&selecting);
    let removal = json!({"name": "org.old/maps", "reason": "Unused"});
    office.post(&office.ada, "remove", removal).ok();
    let served = office.served();
    assert_eq!(served.len(), 3);

    let exported = office.db.run("collection export approved").ok();
    has(
        &exported,
        "package = \"npm:server@1.2.3\"\nargs = [\"--read-only\"]",
    );
    assert_eq!(
        office.apply(&exported),
        "Nothing to change in /c/approved\n"
    );
    assert_eq!(office.db.run("collection export approved").ok(), exported);

    let elsewhere = Office::with_notes(office.db.another());
    elsewhere.apply(&exported);
    assert_eq!(elsewhere.served(), served);

    // The export excludes what was removed. The file from before it does not let that back in.
    has(&exported, r#"exclude = ["org.old/maps"]"#);
    let maps = json!({"name": "org.old/maps", "reason": "Why"});
    office
        .post(&office.bob, "requests", maps.clone())
        .is(409, "excludes it");
    has(
        &office.apply(&selecting),
        "kept out: an approver removed org.old/maps",
    );
    assert_eq!(office.served(), served);

    office.admit(maps);
    assert_eq!(office.served().len(), 4);
}

fn applying_the_file_again_does_not_undo_a_removal(db: Db) {
    let office = Office::with_notes(db);
    let file = format!("{HOLDING}\nservers = [{{name = 'com.example/*'}}]");
    office.apply(&file);

    let remove = |name| {
        office.post(
            &office.ada,
            "remove",
            json!({"name": name, "reason": "Unused"}),
        )
    };
    remove("com.example/absent").is(400, "selects no server");
    remove(NAME).ok();
    remove(NAME).is(409, "already");
    assert_eq!(office.logged("kind=removed")[0]["reason"], "Unused");

    has(
        &office.apply(&file),
        "kept out: an approver removed com.example/notes",
    );
    office.list(NAME, "1.1.0");
    assert_eq!(office.served(), [""; 0]);
    let exported = office.db.run("collection export approved").ok();
    has(&exported, r#"exclude = ["com.example/notes"]"#);

    office.admit(notes());
    assert_eq!(office.served(), ["com.example/notes@1.1.0"]);
    let remove = format!("collection remove-server approved {NAME} --reason Again");
    office.db.run(&remove).ok();
    assert_eq!(office.served(), [""; 0]);
}

fn the_export_does_not_exclude_what_only_a_request_brought(db: Db) {
    let office = Office::with_notes(db);
    office.admit(notes());
    let listing = office.db.run("collection export approved").ok();
    let removal = json!({"name": NAME, "reason": "Unused"});
    office.post(&office.ada, "remove", removal).ok();

    let exported = office.db.run("collection export approved").ok();
    lacks(&exported, NAME);
    office.apply(&exported);
    office.ask(&office.bob, notes());

    has(&office.apply(&listing), "kept out");
    assert_eq!(office.served(), [""; 0]);
}
