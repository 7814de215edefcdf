//! An owner deprecates a server in favour of another.

use mcpdex_model::name::url_segment;

use crate::support::*;

const OLD: &str = "com.example/old";
const NEW: &str = "com.example/new";
const PAGE: &str = "/servers/com.example/old";
const LINK: &str = "Go to its successor, com.example/new";

on_both!(
    a_successor_lasts_as_long_as_the_deprecation,
    a_successor_must_be_another_listed_server,
    a_successor_survives_export_and_import,
    an_administrators_successor_stays,
);

fn start(db: &Db) -> Registry {
    let registry = db.serve("--no-worker --rate-limit off");
    for (name, version) in [
        (OLD, "1.0.0"),
        (OLD, "2.0.0"),
        (NEW, "1"),
        ("org.b/cc", "1"),
    ] {
        registry.publish(&entry(name, version));
    }
    registry
}

fn deprecate(registry: &Registry, token: &str, successor: &str) -> Answer {
    let route = format!("POST {X}/servers/{}/deprecate", url_segment(OLD));
    registry.send(&route, token, &json!({"successor": successor}))
}

/// Of each version, the newest first.
fn successors(registry: &Registry) -> Vec<String> {
    let versions = registry.get(&versions_path(OLD)).ok();
    each(&versions["servers"], "/_meta/dev.mcpdex~1trust/successor")
}

/// What `describe_server` says of the deprecation.
fn described(registry: &Registry) -> Value {
    let params = json!({"name": "describe_server", "arguments": {"name": OLD}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    registry.send("POST /mcp", "", &call).ok()["result"]["structuredContent"]["deprecation"].clone()
}

fn a_successor_lasts_as_long_as_the_deprecation(db: Db) {
    let registry = start(&db);
    let admin = registry.admin();
    let owner = Owner::logged_in(&registry, "com.example");
    let status = "status --status deprecated --successor com.example/NEW";

    owner.run(&format!("{status} {OLD} 1.0.0")).ok();
    assert_eq!(successors(&registry), ["null", NEW]);
    let all = format!("{status} --message Moved --all-versions --yes {OLD}");
    has(&owner.run(&all).ok(), "2 versions");
    registry.get(PAGE).is(200, LINK).is(200, "Moved");
    assert_eq!(
        registry.about(OLD, "history")["changes"][0]["successor"],
        NEW
    );
    let feed = registry.get(&format!("{PAGE}/feed.atom"));
    feed.is(200, "deprecated, and succeeded by com.example/new");

    // The official route can reword the message, and still takes no successor.
    let route = format!("PATCH {}/2.0.0/status", versions_path(OLD));
    let reworded = json!({"status": "deprecated", "statusMessage": "Gone"});
    registry.send(&route, admin, &reworded).ok();
    assert_eq!(successors(&registry), [NEW, NEW]);
    let with_successor = with(reworded, json!({"successor": NEW}));
    registry.send(&route, admin, &with_successor).is(422, "");

    registry.set_status(admin, NEW, "1", "deleted").ok();
    lacks(&registry.get(PAGE).is(200, "is not listed here").text, LINK);
    assert_eq!(described(&registry).get("successor"), None);
    registry.set_status(admin, NEW, "1", "active").ok();
    assert_eq!(described(&registry)["successor"], NEW);
    registry.get(PAGE).is(200, LINK);

    owner
        .run(&format!("status --status active {OLD} 2.0.0"))
        .ok();
    assert_eq!(successors(&registry), ["null", NEW]);
    lacks(&registry.get(PAGE).text, LINK);
}

fn a_successor_must_be_another_listed_server(db: Db) {
    let registry = start(&db);
    let admin = registry.admin();
    let owner = registry.token("--namespace com.example");
    registry.set_status(admin, NEW, "1", "deleted").ok();

    for (successor, status, why) in [
        ("com.example/OLD", 400, "its own successor"),
        ("com.example/absent", 400, "is not listed here"),
        (NEW, 400, "is not listed here"),
        ("no name", 422, "body.successor"),
    ] {
        deprecate(&registry, &owner, successor).is(status, why);
    }
    let stranger = registry.token("--namespace org.b");
    deprecate(&registry, &stranger, "org.b/cc").is(403, "");
    deprecate(&registry, "", "org.b/cc").is(401, "");

    let done = deprecate(&registry, admin, "org.b/cc");
    done.is(200, "Replaced by org.b/cc");
    deprecate(&registry, admin, "org.b/cc").is(400, "No changes");
}

fn a_successor_survives_export_and_import(db: Db) {
    let registry = start(&db);
    let admin = registry.admin();
    let copy = db.another().serve("--no-worker");
    let transfer = || {
        let export = db.run("export").ok();
        copy.db.run_with_file("import FILE", &export).ok();
        copy.get("/readyz").ok();
        assert_eq!(
            copy.db.run("export").ok().lines().last(),
            export.lines().last()
        );
    };

    for successor in ["org.b/cc", NEW] {
        deprecate(&registry, admin, successor).ok();
        transfer();
        assert_eq!(successors(&copy), [successor, successor]);
    }
    copy.get(PAGE).is(200, LINK);
    let export = registry.get(&format!("{X}/export"));
    export.is(200, r#""dev.mcpdex/successor":"com.example/new""#);

    registry.set_status(admin, OLD, "2.0.0", "active").ok();
    transfer();
    assert_eq!(successors(&copy), ["null", NEW]);
    assert_eq!(copy.latest(OLD)["_meta"][OFFICIAL]["status"], "active");
}

fn an_administrators_successor_stays(db: Db) {
    let registry = start(&db);
    let owner = registry.token("--namespace com.example");
    deprecate(&registry, &owner, "org.b/cc").ok();

    db.run(&format!("moderate successor {OLD} {NEW}")).ok();
    deprecate(&registry, &owner, "org.b/cc").is(403, "only an administrator");
    registry.set_status(&owner, OLD, "2.0.0", "active").ok();
    assert_eq!(successors(&registry), [NEW, NEW]);
}
