//! How a request is read: its path, its cursor, and the rate limit that it counts against.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use mcpdex_model::{json::sha256, name::url_segment};

use crate::support::*;

const NAME: &str = "com.example/weather";

fn cursor_of(state: &Value) -> String {
    let text = state.to_string();
    let checksum = &sha256(text.as_bytes())["sha256:".len()..][..6];
    format!("{checksum}{}", BASE64_URL_SAFE_NO_PAD.encode(text))
}

#[test]
fn a_hand_made_cursor_meets_the_checks_of_plain_parameters() {
    let registry = Registry::start("--no-worker --max-query-chars 10");
    registry.publish(&remote(NAME, "1", "https://weather.example/mcp"));
    registry.finds("weather", NAME);
    let list = |state: Value| registry.get(&format!("/v0.1/servers?cursor={}", cursor_of(&state)));
    let search = |text: &str, filters: Value| {
        let state =
            json!({"text": text, "filters": filters, "sort": "name", "offset": 0, "limit": 9999});
        registry.get(&format!("{X}/search?cursor={}", cursor_of(&state)))
    };

    list(json!({"q": "weather"})).is(200, NAME);
    search("weather", json!([])).is(200, NAME);

    list(json!({"q": "weather map"})).is(422, "expected length <= 10");
    search("weather map", json!([])).is(422, "expected length <= 10");

    list(json!({"q": "a\0"})).is(400, "damaged");
    list(json!({"v": "a\0"})).is(400, "damaged");
    search("a\0", json!([])).is(400, "damaged");
    search("", json!([["kind", "a\0"]])).is(400, "damaged");

    // Only the first hundred filters count, and the last of these would match.
    let mut filters = vec![json!(["kind", "local"]); 100];
    filters.push(json!(["kind", "remote"]));
    assert_eq!(search("", json!(filters)).ok()["total"], 0);

    // A sync sees deletions.
    registry
        .set_status(registry.admin(), NAME, "1", "deleted")
        .ok();
    let sync = json!({"t": "2020-01-01T00:00:00Z"});
    list(sync.clone()).is(200, NAME);
    let path = format!(
        "/v0.1/servers?include_deleted=false&cursor={}",
        cursor_of(&sync)
    );
    registry.get(&path).is(400, "a sync must see deletions");
}

#[test]
fn a_version_may_hold_a_percent_sign() {
    let registry = Registry::start("--no-worker");
    let versions = ["a%20b", "a b", "100%", "a%2Fb", "1+2"];
    for version in versions {
        registry.publish(&entry(NAME, version));
    }

    let check_routes = |version: &str, segment: &str| {
        let collection = json!({"slug": "team", "servers": [{"name": NAME, "version": version}]});
        let route = format!("PUT {X}/collections/team");
        registry.send(&route, registry.admin(), &collection).ok();

        let path = format!("{}/{segment}", versions_path(NAME));
        let edited = with(entry(NAME, version), json!({"title": "Edited"}));
        for answer in [
            registry.get(&path),
            registry.get(&format!("/c/team{path}")),
            registry.send(&format!("PUT {path}"), registry.admin(), &edited),
            registry.set_status(registry.admin(), NAME, segment, "deprecated"),
        ] {
            assert_eq!(answer.ok()["server"]["version"], version, "{segment}");
        }
    };
    for version in ["a%20b", "a b", "100%"] {
        check_routes(version, &url_segment(version));
        let route = format!("install?version={}", url_segment(version));
        assert_eq!(registry.about(NAME, &route)["version"], version);
    }
    // As it arrives through a proxy that encodes again.
    for version in ["a%2Fb", "1+2"] {
        check_routes(version, &url_segment(&url_segment(version)));
    }

    // Once it is deleted, its path does not come to mean another version.
    registry
        .set_status(registry.admin(), NAME, "a%2520b", "deleted")
        .ok();
    let path = format!("{}/a%2520b", versions_path(NAME));
    registry.get(&path).is(404, "Server not found");
}

#[test]
fn the_route_decides_what_counts_as_a_read() {
    let registry = Registry::start("--no-worker --writes-per-minute 1");
    let server = entry(NAME, "validate");
    registry.publish(&server);

    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    registry.send("POST /mcp", "", &ping).ok();
    registry.send("POST /v0.1/validate", "", &server).ok();
    registry.send("POST /v0/validate", "", &server).ok();

    // The allowance comes back after a minute, so one of two writes in a row may pass.
    for route in [
        format!("PUT {}/validate", versions_path(NAME)),
        format!("DELETE {X}/collections/validate"),
        "POST /nowhere/validate".to_owned(),
    ] {
        let statuses = [(); 2].map(|()| registry.send(&route, "", &server).status);
        assert!(statuses.contains(&429), "{route}: {statuses:?}");
    }
}
