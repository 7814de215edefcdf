//! Requests of the wrong shape, and the route that validates a document.

use mcpdex_model::server::SCHEMA_URL;

use super::NAME;
use crate::support::*;

/// Sends no `Content-Type`.
fn validate(registry: &Registry, document: &Value) -> Answer {
    registry.raw("POST /v0/validate", &[], document.to_string())
}

/// Where in the request each error is.
fn error_locations(answer: &Answer) -> Vec<String> {
    each(&answer.json["errors"], "/location")
}

#[test]
fn every_bad_parameter_is_named() {
    let registry = Registry::start("--no-worker");

    let refused = registry.get("/v0.1/servers?limit=101&include_deleted=maybe");
    refused.is(422, "validation failed");
    assert_eq!(
        error_locations(&refused),
        ["query.limit", "query.include_deleted"]
    );

    for (query, status) in [
        ("limit=0", 422),
        ("limit=x", 422),
        ("include_deleted=T", 200),
        ("include_deleted=0", 200),
        ("limit=", 200),
    ] {
        let path = format!("/v0.1/servers?{query}");
        registry.get(&path).is(status, "");
    }
}

#[test]
fn a_body_has_to_be_json() {
    let registry = Registry::start("--no-worker");
    let validate_as = |media_type: &str, body: &str| {
        let headers = [("content-type", media_type)];
        registry.raw("POST /v0/validate", &headers, body.to_owned())
    };
    let document = entry(NAME, "1.0.0-next.1");
    let text = document.to_string();

    validate_as("application/json", "").is(400, "body is required");
    validate_as("application/json", "{").is(400, "not usable JSON");
    validate_as("text/plain", &text).is(415, "application/json");

    let valid = json!({"valid": true, "issues": []});
    assert_eq!(validate(&registry, &document).ok(), valid);
    for media_type in ["application/ld+json", "application/json; charset=utf-8"] {
        assert_eq!(validate_as(media_type, &text).ok(), valid);
    }
}

#[test]
fn every_member_of_the_wrong_shape_is_named() {
    let registry = Registry::start("--no-worker");
    let mistakes = json!({
        "description": "é".repeat(101),
        "status": "active",
        "packages": [{"identifier": "x", "transport": {"type": "stdio"}}],
        "_meta": {"own": 1},
    });

    let refused = validate(&registry, &with(entry(NAME, "^1.0.0"), mistakes));

    refused.is(422, "unexpected property");
    assert_eq!(
        error_locations(&refused),
        [
            "body.description",
            "body.packages[0].registryType",
            "body._meta.own",
            "body.status",
            "body.version",
        ]
    );
}

#[test]
fn a_document_of_the_right_shape_can_break_rules() {
    let registry = Registry::start("--no-worker");
    // Of these, only the website is a mistake. The length of a text is counted in characters.
    let members = json!({
        "websiteUrl": "http://example.com",
        "Title": "é".repeat(100),
        "icons": null,
    });
    let document = with(entry(NAME, "latest"), members);

    let verdict = validate(&registry, &document).ok();
    assert_eq!(verdict["valid"], false);
    assert_eq!(
        each(&verdict["issues"], "/reference"),
        ["reserved-version-string", "website-url-invalid-scheme"]
    );

    let refused = registry.try_publish(registry.admin(), &document);
    refused.is(422, "");
    assert_eq!(
        error_locations(&refused),
        ["body.version", "body.websiteUrl"]
    );
}

#[test]
fn an_older_schema_is_only_a_warning() {
    let registry = Registry::start("--no-worker");
    let members = json!({
        "$schema": SCHEMA_URL.replace("12-11", "10-17"),
        "repository": {"url": "https://code.example/a/b", "source": "forgejo"},
    });

    let verdict = validate(&registry, &with(entry(NAME, "1"), members)).ok();

    assert_eq!(verdict["valid"], true);
    assert_eq!(each(&verdict["issues"], "/severity"), ["warning"]);
}

#[test]
fn a_url_with_a_password_is_refused() {
    let registry = Registry::start("--no-worker");
    let document = remote(NAME, "2", "https://user:sesame@weather.example/mcp");

    let refused = registry.try_publish(registry.admin(), &document);

    refused.is(422, "holds a password");
}
