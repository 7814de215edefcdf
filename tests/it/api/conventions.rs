//! What all routes have in common: prefixes, errors, redirects, CORS and caching.

use super::{NAME, PATH, PROVIDED};
use crate::support::*;

/// A registry with one entry. Its version needs escaping, and it is long enough to be compressed.
fn start_registry() -> Registry {
    let registry = Registry::start("--no-worker");
    let padding = json!({"_meta": {PROVIDED: {"padding": "x".repeat(2000)}}});
    registry.publish(&with(entry(NAME, "1.0.0+a"), padding));
    registry
}

#[test]
fn both_prefixes_answer() {
    let registry = start_registry();

    for prefix in ["/v0", "/v0.1"] {
        let get = |path: &str| registry.get(&format!("{prefix}/{path}")).ok();
        assert_eq!(get("ping"), json!({"pong": true}));
        assert_eq!(get("health")["status"], "ok");

        let version = get("version");
        for key in ["version", "git_commit", "build_time"] {
            assert!(version[key].is_string(), "{key} in {version}");
        }

        // A name may be escaped twice, or be in another case.
        for path in [
            "servers/com.example%2Fweather/versions/1.0.0+a",
            "servers/com.example%252Fweather/versions/1.0.0%2Ba",
            "servers/COM.example%2Fweather/versions/latest",
        ] {
            assert_eq!(get(path)["server"]["name"], NAME);
        }
    }
}

#[test]
fn a_read_ignores_a_bad_token_and_unknown_or_empty_parameters() {
    let registry = start_registry();

    let route = "GET /v0.1/servers?source=cli&search=";
    registry.send(route, "expired", &Value::Null).is(200, NAME);
}

#[test]
fn errors_are_problem_documents() {
    let registry = start_registry();

    let too_many_slashes = "/v0.1/servers/com.example/weather/more/versions";
    for path in [too_many_slashes, PATH, "/v0/nothing"] {
        let answer = registry.get(path);
        answer.is(404, "");
        assert_eq!(answer.header("content-type"), "application/problem+json");
    }
    assert_eq!(
        registry.get(&format!("{PATH}/versions/9")).json,
        json!({"title": "Not Found", "status": 404, "detail": "Server not found"})
    );

    // The refusal of a NUL character is the one that is plain JSON.
    let nul = registry.get("/v0.1/servers?search=%00");
    nul.is(400, "NUL");
    assert_eq!(nul.header("content-type"), "application/json");
    registry.get("/v0.1/servers/a%2500/versions").is(404, "");
}

#[test]
fn head_works_and_a_wrong_method_is_told_the_right_ones() {
    let registry = start_registry();

    let head = registry.raw("HEAD /v0.1/servers", &[], "");
    head.is(200, "");
    assert_eq!(head.text, "");

    let delete = registry.raw(&format!("DELETE {PATH}/versions/1.0.0+a"), &[], "");
    delete.is(405, "");
    assert_eq!(delete.header("allow"), "GET, HEAD, PUT, OPTIONS");
}

#[test]
fn a_trailing_slash_redirects_but_never_to_another_host() {
    let registry = start_registry();

    for (path, location) in [
        ("/v0.1/servers/?limit=1", "/v0.1/servers?limit=1"),
        ("//elsewhere.example/", "/elsewhere.example"),
    ] {
        let answer = registry.get(path);
        answer.is(308, "");
        assert_eq!(answer.header("location"), location);
    }
}

#[test]
fn any_origin_may_call() {
    let registry = start_registry();

    let own_header = [("access-control-request-headers", "x-own")];
    let preflight = registry.raw("OPTIONS /v0.1/servers", &own_header, "");
    assert_eq!(preflight.status, 204);
    assert_eq!(preflight.header("access-control-max-age"), "86400");
    assert_eq!(
        preflight.header("access-control-allow-headers"),
        "Authorization, Content-Type, x-own"
    );
    has(preflight.header("access-control-allow-methods"), "PATCH");

    let error = registry.get("/v0/nothing");
    assert_eq!(error.header("access-control-allow-origin"), "*");
}

#[test]
fn a_list_is_cached_and_compressed() {
    const COUNT_OF_304: &str = "mcp_registry_http_requests_total\
        {method=\"GET\",path=\"/v0.1/servers\",status_code=\"304\"} 1";
    let registry = start_registry();
    let list_with = |name, value| registry.raw("GET /v0.1/servers", &[(name, value)], "");

    let first = registry.get("/v0.1/servers");
    let etag = first.header("etag");
    list_with("if-none-match", etag).is(304, "");

    for (accepted, expected) in [("br, gzip", "gzip"), ("gzip;q=0", "")] {
        let answer = list_with("accept-encoding", accepted);
        assert_eq!(answer.header("content-encoding"), expected);
    }

    registry.publish(&entry(NAME, "2.0.0"));
    list_with("if-none-match", etag).is(200, "2.0.0");
    registry.get("/metrics").is(200, COUNT_OF_304);
}
