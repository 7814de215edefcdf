//! Who may publish what, how it is stored, and many publishes at once.

use std::{sync::Barrier, thread};

use mcpdex_model::server::SCHEMA_URL;

use super::{NAME, PATH, PROVIDED};
use crate::support::*;

/// How many publishes are sent at the same moment.
const RACERS: usize = 20;

on_both!(the_rules_of_publishing, publishing_at_once);

fn the_rules_of_publishing(db: Db) {
    let registry = db.serve("--no-worker --max-versions 3 --new-names-per-day 2");
    let token = registry.token("--namespace COM.example/*");

    check_who_may_publish(&registry, &token);
    check_an_untidy_document(&registry, &token);
    check_the_limits(&registry, &token);
    check_a_revoked_token(&registry, &token);

    // A login that is turned off names the flag that turns it on.
    registry
        .send("POST /v0/auth/none", "", &Value::Null)
        .is(404, "--anonymous");
    registry
        .send("POST /v0/auth/oidc", "", &json!({"oidc_token": "x"}))
        .is(404, "--oidc-issuer");
}

fn check_who_may_publish(registry: &Registry, token: &str) {
    let anonymous = registry.try_publish("", &json!({}));
    anonymous.is(401, "");
    assert_eq!(
        anonymous.header("www-authenticate"),
        "Bearer realm=\"mcpdex\""
    );
    registry
        .try_publish("wrong", &json!({}))
        .is(401, "Invalid or expired Registry JWT token");

    // The permission is checked before the version, which is not allowed either.
    registry
        .try_publish(token, &entry("org.other/name", "latest"))
        .is(403, "org.other/name");
    registry
        .try_publish(&registry.token("--read"), &entry(NAME, "1"))
        .is(403, "publish: nothing");
}

/// Publishes version 1 of the server.
fn check_an_untidy_document(registry: &Registry, token: &str) {
    const TIDIED: &str = concat!(
        r#""name":"com.example/weather","description":"d","version":"1","#,
        r#""remotes":[{"type":"sse","url":"https://shared.example/mcp"}]}"#,
    );
    let untidy = json!({
        "version": "1",
        "remotes": [{"url": "https://shared.example/mcp", "type": "sse", "headers": []}],
        "Name": NAME,
        "title": null,
        "description": "d",
        "$schema": SCHEMA_URL,
    });
    let dry_run = || registry.send(&format!("POST {X}/publish-check"), token, &untidy);

    assert_eq!(dry_run().ok()["valid"], true);
    registry.get(&format!("{PATH}/versions")).is(404, "");

    let bearer = format!("bEARER {token}");
    let headers = [("authorization", bearer.as_str())];
    let published = registry.raw("POST /v0/publish", &headers, untidy.to_string());
    has(&published.ok()["server"].to_string(), TIDIED);

    let duplicate = json!({
        "title": "Bad Request",
        "status": 400,
        "detail": "Failed to publish server",
        "errors": [{"message": "invalid version: cannot publish duplicate version"}],
    });
    assert_eq!(registry.try_publish(token, &untidy).json, duplicate);
    assert_eq!(dry_run().json, duplicate);
}

fn check_the_limits(registry: &Registry, token: &str) {
    let publish = |document| registry.try_publish(token, &document);

    // Each `<` counts as six bytes, as it does in the official registry.
    let large_meta = json!({"_meta": {PROVIDED: {"a": "<".repeat(700)}}});
    publish(with(entry(NAME, "2"), large_meta)).is(400, "exceeds 4KB");

    // Two names may share a URL, but may not differ only in case.
    publish(entry("com.example/Weather", "2")).is(400, "already registered as com.example/weather");
    let shared_url = "https://shared.example/mcp";
    publish(remote("com.example/second", "1", shared_url)).ok();

    let third_name = publish(entry("com.example/third", "1"));
    third_name.is(429, "new names");
    assert_ne!(third_name.header("retry-after"), "");

    for (version, status) in [("2", 200), ("3", 200), ("4", 400)] {
        publish(entry(NAME, version)).is(status, "");
    }
}

/// The token is the first that was created.
fn check_a_revoked_token(registry: &Registry, token: &str) {
    let tokens = registry.db.run("token list --json").json()["tokens"].take();
    lacks(&tokens.to_string(), token);

    let id = tokens[0]["id"].as_str().unwrap();
    registry.db.run(&format!("token revoke {id}")).ok();

    registry
        .try_publish(token, &entry("com.example/second", "2"))
        .is(401, "revoked");
}

fn publishing_at_once(db: Db) {
    let first = db.serve("--no-worker");
    let second = db.serve("--no-worker");

    let same_version = vec![entry("com.example/same", "1.0.0"); RACERS];
    let statuses = race(&first, &second, &same_version);
    assert_eq!(statuses[0], 200);
    assert_eq!(statuses[1..], [400; RACERS - 1]);

    let many_versions: Vec<Value> = (0..RACERS)
        .map(|minor| entry(NAME, &format!("1.{minor}.0")))
        .collect();
    assert_eq!(race(&first, &second, &many_versions), [200; RACERS]);

    assert_eq!(
        second.rows("/v0.1/servers", "version=latest"),
        ["com.example/same@1.0.0", "com.example/weather@1.19.0"]
    );
    check_the_log_of_the_races(&first);

    // One process takes the other's cursor, and indexes what the other wrote.
    let page = first.get("/v0.1/servers?limit=20").ok();
    let cursor = page["metadata"]["nextCursor"].as_str().unwrap();
    second
        .get(&format!("/v0.1/servers?cursor={cursor}"))
        .is(200, "\"count\":1");
    second.finds("same", "com.example/same");
}

/// Publishes all documents at once, half of them to each registry. Returns the statuses, sorted.
fn race(first: &Registry, second: &Registry, documents: &[Value]) -> Vec<u16> {
    let token = first.admin();
    let start = &Barrier::new(documents.len());
    let registries = [first, second].into_iter().cycle();

    let mut statuses: Vec<u16> = thread::scope(|scope| {
        let mut racers = Vec::new();
        for (document, registry) in documents.iter().zip(registries) {
            racers.push(scope.spawn(move || {
                start.wait();
                registry.try_publish(token, document).status
            }));
        }
        let racers = racers.into_iter();
        racers.map(|racer| racer.join().unwrap()).collect()
    });
    statuses.sort();
    statuses
}

fn check_the_log_of_the_races(registry: &Registry) {
    let log = registry.changes();
    let mut kinds = each(&log, "/kind");

    let without_gaps: Vec<String> = (1..=kinds.len()).map(|seq| seq.to_string()).collect();
    assert_eq!(each(&log, "/seq"), without_gaps);

    // How often the latest version changed, and so logged `refreshed`, depends on who won the race.
    kinds.retain(|kind| kind != "refreshed");
    assert_eq!(kinds, ["published"; 1 + RACERS]);
}
