//! Published versions: which is the latest, changing their status, and editing them.

use mcpdex_model::Timestamp;

use super::{NAME, PATH};
use crate::support::*;

on_both!(
    which_version_is_latest,
    changing_status,
    an_administrator_edits,
    an_anonymous_login_edits_its_own
);

/// If every version is deleted, the highest of those.
#[track_caller]
fn latest_version(registry: &Registry) -> Value {
    let path = format!("{PATH}/versions/latest?include_deleted=true");
    registry.get(&path).ok()["server"]["version"].take()
}

/// The status and the dates of an entry.
fn official(entry: &Value) -> Value {
    entry["_meta"][OFFICIAL].clone()
}

fn set_first_status(registry: &Registry, token: &str, body: Value) -> Answer {
    registry.send(&format!("PATCH {PATH}/versions/1.0.0/status"), token, &body)
}

fn set_every_status(registry: &Registry, token: &str, status: &str) -> Answer {
    let body = json!({"status": status});
    registry.send(&format!("PATCH {PATH}/status"), token, &body)
}

fn edit(registry: &Registry, token: &str, version: &str, document: &Value) -> Answer {
    registry.send(&format!("PUT {PATH}/versions/{version}"), token, document)
}

fn which_version_is_latest(db: Db) {
    let registry = db.serve("--no-worker");

    // A semantic version beats any other. Among the others, the newest wins.
    for (published, expected) in [
        ("2025.01.15", "2025.01.15"),
        ("1.2", "1.2"),
        ("1.9.0", "1.9.0"),
        ("9.9", "1.9.0"),
        ("v1.9.0", "1.9.0"),
        ("2.0.0-rc.1", "2.0.0-rc.1"),
    ] {
        registry.publish(&entry(NAME, published));
        assert_eq!(latest_version(&registry), expected);
    }

    let versions = registry.get(&format!("{PATH}/versions")).ok()["servers"].take();
    assert_eq!(
        each(&versions, "/server/version"),
        ["2.0.0-rc.1", "v1.9.0", "9.9", "1.9.0", "1.2", "2025.01.15"]
    );

    // A version counts as updated when it stops being the latest.
    let latest = official(&versions[0]);
    let latest_before = official(&versions[3]);
    assert_eq!(latest_before["updatedAt"], latest["publishedAt"]);

    check_the_latest_after_deletions(&registry);
}

fn check_the_latest_after_deletions(registry: &Registry) {
    let admin = registry.admin();

    for (status, expected) in [("deprecated", "2.0.0-rc.1"), ("deleted", "1.9.0")] {
        registry.set_status(admin, NAME, "2.0.0-rc.1", status).ok();
        assert_eq!(latest_version(registry), expected);
    }

    set_every_status(registry, admin, "deleted").ok();
    registry.get(&format!("{PATH}/versions/latest")).is(404, "");
    registry.get(&format!("{PATH}/versions")).is(404, "");
    assert_eq!(latest_version(registry), "2.0.0-rc.1");

    // A deleted version stays taken, and any new one beats it.
    registry
        .try_publish(admin, &entry(NAME, "1.2"))
        .is(400, "cannot publish duplicate version");
    registry.publish(&entry(NAME, "0.1.0"));
    assert_eq!(latest_version(registry), "0.1.0");
}

fn changing_status(db: Db) {
    let registry = db.serve("--no-worker");
    let owner = registry.token("--namespace com.example");
    let published = official(&registry.try_publish(&owner, &entry(NAME, "1.0.0")).ok());
    registry.try_publish(&owner, &entry(NAME, "2.0.0")).ok();
    assert_eq!(published["statusChangedAt"], published["publishedAt"]);

    check_refused_status_changes(&registry, &owner);
    let deprecated = check_status_messages(&registry, &owner, &published);

    // Setting every status leaves alone the version that has it already.
    let all = set_every_status(&registry, &owner, "deprecated").ok();
    assert_eq!(all["updatedCount"], 2);
    assert_eq!(official(&all["servers"][1]), deprecated);
    set_every_status(&registry, &owner, "deprecated").is(400, "No changes");

    // An owner can undo their own deletion, but not an administrator's.
    let set_status = |token, status| registry.set_status(token, NAME, "1.0.0", status);
    set_status(&owner, "deleted").ok();
    set_status(&owner, "active").ok();
    set_status(registry.admin(), "deleted").ok();
    set_status(&owner, "active").is(403, "only an administrator");
    set_status(registry.admin(), "active").ok();
}

/// The token is checked first, then the body, then that the version exists, then the permission.
fn check_refused_status_changes(registry: &Registry, owner: &str) {
    let stranger = registry.token("--namespace org.other");
    let set_status = |token, version, status| registry.set_status(token, NAME, version, status);

    set_status("", "1.0.0", "gone").is(401, "Bearer");
    set_status(owner, "1.0.0", "gone").is(422, "body.status");
    let long_message = json!({"status": "deleted", "statusMessage": "x".repeat(501)});
    set_first_status(registry, owner, long_message).is(422, "body.statusMessage");

    set_status(&stranger, "latest", "deleted").is(404, "");
    set_status(&stranger, "1.0.0", "deleted").is(403, "org.other/*");

    let active_with_message = json!({"status": "active", "statusMessage": ""});
    set_first_status(registry, owner, active_with_message).is(400, "statusMessage");
    set_status(owner, "1.0.0", "active").is(400, "No changes");
}

/// Leaves 1.0.0 deprecated with no message, and returns its status and dates.
fn check_status_messages(registry: &Registry, owner: &str, published: &Value) -> Value {
    let change = |body| official(&set_first_status(registry, owner, body).ok());

    let deprecated = change(json!({"status": "deprecated", "statusMessage": "Old"}));
    assert_ne!(deprecated["statusChangedAt"], published["statusChangedAt"]);

    // Another message is no change of status.
    let reworded = change(json!({"status": "deprecated", "statusMessage": "Older"}));
    assert_eq!(reworded["statusChangedAt"], deprecated["statusChangedAt"]);
    assert_eq!(reworded["statusMessage"], "Older");

    let cleared = change(json!({"status": "deprecated"}));
    assert_eq!(cleared.get("statusMessage"), None);
    assert_ne!(cleared["updatedAt"], reworded["updatedAt"]);
    cleared
}

fn an_administrator_edits(db: Db) {
    let registry = db.serve("--no-worker");
    let admin = registry.admin();
    let before = official(&registry.publish(&entry(NAME, "1.0.0")));
    let edited = with(entry(NAME, "1.0.0"), json!({"title": "Edited"}));

    check_refused_edits(&registry, &edited);

    // Of the status and the dates, an edit changes only `updatedAt`.
    let answer = edit(&registry, admin, "1.0.0", &edited).ok();
    assert_eq!(answer["server"]["title"], "Edited");
    let mut after = official(&answer);
    assert_ne!(after["updatedAt"], before["updatedAt"]);
    after["updatedAt"] = before["updatedAt"].clone();
    assert_eq!(after, before);

    registry.set_status(admin, NAME, "1.0.0", "deleted").ok();
    edit(&registry, admin, "1.0.0", &edited).is(404, "");
}

fn check_refused_edits(registry: &Registry, edited: &Value) {
    let admin = registry.admin();
    let owner = registry.token("--namespace com.example");
    edit(registry, "", "1.0.0", edited).is(401, "");
    edit(registry, admin, "latest", edited).is(404, "");
    edit(registry, &owner, "1.0.0", edited).is(403, "permission to edit");

    let edit_to = |document| edit(registry, admin, "1.0.0", &document);
    edit_to(entry("com.example/other", "1.0.0")).is(400, "rename");
    edit_to(entry(NAME, "2.0.0")).is(400, "must match");
    edit_to(with(edited.clone(), json!({"title": " "}))).is(422, "body.title");

    let unknown_kind = json!({
        "packages": [{"registryType": "gem", "identifier": "x", "transport": {"type": "stdio"}}],
    });
    edit_to(with(edited.clone(), unknown_kind)).is(400, "Failed to edit server");
}

fn an_anonymous_login_edits_its_own(db: Db) {
    let registry = db.serve("--no-worker --anonymous");

    let login = registry.raw("POST /v0/auth/none", &[], "").ok();
    let seconds_left = login["expires_at"].as_i64().unwrap() - Timestamp::now().seconds();
    assert!((3500..=3600).contains(&seconds_left), "{seconds_left}");

    let token = login["registry_token"].as_str().unwrap();
    let document = entry("io.modelcontextprotocol.anonymous/own", "1");
    registry.try_publish(token, &document).ok();
    let route = "PUT /v0/servers/io.modelcontextprotocol.anonymous%2Fown/versions/1";
    registry.send(route, token, &document).ok();
}
