//! What an operator can do about a bad entry: take it down, block it, replace it or erase it.

use std::{fs, path::Path};

use crate::{importing::observed_entry, support::*};

const NAME: &str = "com.example/app";

on_both!(takedowns_blocks_and_successors, erased_text_is_nowhere);

/// Runs `mcpdex moderate`, and returns the latest versions that are then listed.
fn moderate(registry: &Registry, arguments: &str) -> String {
    let mut command = registry.db.command(&format!("moderate {arguments}"));
    run(command.env("USER", "operator1")).ok();

    // This makes the server notice at once what the command has written.
    registry.get("/readyz").ok();
    registry.rows("/v0.1/servers", "version=latest").join(" ")
}

fn moderate_over_http(registry: &Registry, token: &str, action: &Value) -> Answer {
    registry.send(&format!("POST {X}/moderation"), token, action)
}

/// Each act of moderation in the change log, as its kind and who did it.
fn audit_trail(registry: &Registry) -> Vec<String> {
    let changes = registry.changes();
    let kinds = each(&changes, "/kind");
    let actors = each(&changes, "/actor");

    std::iter::zip(kinds, actors)
        .filter(|(kind, _)| !matches!(kind.as_str(), "status" | "published" | "refreshed"))
        .map(|(kind, actor)| format!("{kind} {}", without_token_id(&actor)))
        .collect()
}

/// A token's id differs from run to run.
fn without_token_id(actor: &str) -> &str {
    if actor.starts_with("token") {
        actor.trim_end_matches(|character| character != ':')
    } else {
        actor
    }
}

fn takedowns_blocks_and_successors(db: Db) {
    let registry = db.serve("--no-worker");
    let admin = registry.admin();
    let owner = registry.token("--namespace com.example");
    registry.publish(&entry(NAME, "1.0.0"));
    registry.publish(&entry(NAME, "2.0.0"));
    registry.publish(&entry("com.example/next", "1"));
    registry.publish(&entry("com.examples/other", "1"));

    // Only an administrator may moderate, and only with a reason.
    let block = json!({"action": "block", "target": "com.example"});
    moderate_over_http(&registry, &owner, &block).is(403, "");
    let takedown = json!({"action": "takedown", "target": NAME});
    moderate_over_http(&registry, admin, &takedown).is(400, "needs a reason");

    // One version is taken down, and its owner cannot bring it back.
    let without_version_2 = "com.example/app@1.0.0 com.example/next@1 com.examples/other@1";
    let listed = moderate(
        &registry,
        "takedown COM.example/app --version 2.0.0 --reason Malware",
    );
    assert_eq!(listed, without_version_2);
    registry
        .set_status(&owner, NAME, "2.0.0", "active")
        .is(403, "only an administrator");

    // The namespace is taken down. That also covers a version that its owner had deleted.
    registry.publish(&entry("com.example/next", "2"));
    registry
        .set_status(&owner, "com.example/next", "2", "deleted")
        .ok();
    let listed = moderate(&registry, "takedown com.example --reason Spam");
    assert_eq!(listed, "com.examples/other@1");
    registry
        .get(&format!("/servers/{NAME}"))
        .is(404, "taken down by an administrator")
        .is(404, "Malware");
    registry
        .set_status(&owner, "com.example/next", "2", "active")
        .is(403, "only an administrator");
    registry
        .try_publish(&owner, &entry("com.example/again", "1"))
        .is(403, "Spam");

    // Restoring it brings back only what that takedown removed.
    let listed = moderate(&registry, "restore com.example");
    assert_eq!(listed, without_version_2);

    let block = with(block, json!({"reason": "Under review"}));
    moderate_over_http(&registry, admin, &block).ok();
    registry
        .try_publish(&owner, &entry(NAME, "3.0.0"))
        .is(403, "Under review");

    moderate(&registry, "successor com.example/app com.example/next");
    registry
        .get(&format!("/servers/{NAME}"))
        .is(200, "Go to its successor, com.example/next");
    let replaced = registry.latest(NAME);
    assert_eq!(replaced["_meta"][OFFICIAL]["status"], "deprecated");

    assert_eq!(
        audit_trail(&registry),
        [
            "taken_down cli:operator1",
            "taken_down cli:operator1",
            "restored cli:operator1",
            "blocked token:",
            "successor cli:operator1"
        ]
    );
}

/// How many files in the folder and below it contain the text.
fn files_containing(folder: &Path, text: &str) -> usize {
    // The running server may remove a file or a folder at any time.
    let Ok(children) = fs::read_dir(folder) else {
        return 0;
    };

    let mut count = 0;
    for child in children.flatten() {
        let path = child.path();
        if path.is_dir() {
            count += files_containing(&path, text);
        } else if let Ok(bytes) = fs::read(&path)
            && String::from_utf8_lossy(&bytes).contains(text)
        {
            count += 1;
        }
    }
    count
}

fn erased_text_is_nowhere(db: Db) {
    const UNLAWFUL: &str = "qzunlawfulqz";
    const HOLDING: &str = "\
        slug = 'all'\n\
        hold_on_change = true\n\
        servers = [{name = 'com.example'}]";
    let registry = db.serve("");

    // The text gets into a document and a tool.
    let server = Mcp::new(&[tool("say", UNLAWFUL)]);
    let description = json!({"description": UNLAWFUL});
    let document = with(remote(NAME, "1", &server.url), description);
    registry.publish(&document);
    registry.publish(&entry("com.example/innocent", "1"));
    registry.observed(NAME);

    // Then into an approval, a hold and the history.
    db.run_with_file("collection apply FILE", HOLDING).ok();
    server.offer(&[tool("say", &format!("{UNLAWFUL} again"))]);
    registry.recrawl(NAME);

    // Then into a status message and the search index.
    let route = format!("PATCH {}/1/status", versions_path(NAME));
    let status = json!({"status": "deprecated", "statusMessage": UNLAWFUL});
    registry.send(&route, registry.admin(), &status).ok();
    registry.finds(UNLAWFUL, NAME);
    assert!(files_containing(&db.path("data/index"), UNLAWFUL) > 0);

    db.run(&format!("moderate erase {NAME} --reason 'Court order'"))
        .ok();
    // An import must not bring it back.
    let observation = json!({"outcome": "ok", "instructions": UNLAWFUL});
    db.import(&[observed_entry(document, observation)]);

    until("the index is rebuilt", || {
        registry.search(UNLAWFUL)["total"] == 0 && registry.search("innocent")["total"] == 1
    });
    let export = db.run("export").ok();
    let changes = registry.changes().to_string();
    let collection = registry.get("/c/all/v0.1/servers?include_deleted=true");
    let feed = registry.get("/feed.atom");
    let everything = [export, changes, collection.text, feed.text].concat();
    lacks(&everything, UNLAWFUL);
    has(&everything, "Court order");
    assert_eq!(files_containing(&db.path("data"), UNLAWFUL), 0);
}
