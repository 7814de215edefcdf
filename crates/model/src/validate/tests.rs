use serde_json::{Value, json};

use super::*;
use crate::server::{PUBLISHER_META, SCHEMA_URL};

fn merge(mut object: Value, members: Value) -> Value {
    for (key, value) in members.as_object().unwrap() {
        object[key] = value.clone();
    }
    object
}

/// A valid document, with these members added or replaced.
fn server(members: Value) -> Value {
    let valid = json!({
        "$schema": SCHEMA_URL,
        "name": "com.example/weather",
        "description": "Forecasts",
        "version": "1.0.0",
    });
    merge(valid, members)
}

fn with_package(members: Value) -> Value {
    let valid = json!({
        "registryType": "npm",
        "identifier": "weather",
        "transport": {"type": "stdio"},
    });
    server(json!({"packages": [merge(valid, members)]}))
}

fn with_argument(argument: Value) -> Value {
    with_package(json!({"packageArguments": [argument]}))
}

fn with_remote(url: &str) -> Value {
    let remote = json!({"type": "sse", "url": url, "variables": {"tenant": {}, "base": {}}});
    server(json!({"remotes": [remote]}))
}

fn with_repository(url: &str, subfolder: &str) -> Value {
    server(json!({"repository": {"url": url, "source": "x", "subfolder": subfolder}}))
}

fn with_icon(src: &str) -> Value {
    server(json!({"icons": [{"src": src}]}))
}

/// `expected` gives the id and the path of each issue, with `; ` between two issues.
#[track_caller]
fn assert_issues(document: Value, expected: &str) {
    let issues: Vec<_> = validate(&document, Policy::default())
        .issues
        .iter()
        .map(|issue| format!("{} {}", issue.reference, issue.path))
        .collect();

    assert_eq!(issues.join("; "), expected, "{document}");
}

#[test]
fn the_schema_must_be_a_known_one() {
    assert_issues(server(json!({"$schema": ""})), "shape-value $schema");
    assert_issues(
        server(json!({"$schema": "https://example.com/s.json"})),
        "schema-version-extraction-error schema",
    );
    assert_issues(
        server(json!({"$schema": SCHEMA_URL.replace("12-11", "09-29")})),
        "schema-version-deprecated schema",
    );
    assert_issues(
        server(json!({"$schema": SCHEMA_URL.replace("2025-12-11", "draft")})),
        "schema-version-deprecated schema; schema-version-not-available schema",
    );
}

#[test]
fn names_and_texts_are_checked() {
    assert_issues(server(json!({"name": "no-slash"})), "shape-value name");
    assert_issues(
        server(json!({"name": "com.example/x"})),
        "invalid-server-name name",
    );
    assert_issues(
        server(json!({"name": "com.example./xy"})),
        "invalid-server-name name",
    );
    assert_issues(
        server(json!({"description": "é".repeat(101)})),
        "shape-value description",
    );
    assert_issues(
        server(json!({"title": "  "})),
        "title-whitespace-only title",
    );
    assert_issues(
        server(json!({"title": "a", "Title": "b"})),
        "shape-unknown Title",
    );
    assert_issues(
        server(json!({"_meta": {"com.example/x": {}}})),
        "shape-unknown _meta.com.example/x",
    );
}

#[test]
fn a_version_must_be_exact_and_usable() {
    assert_issues(server(json!({"version": 1})), "shape-type version");
    assert_issues(server(json!({"version": "1\u{0}"})), "shape-value version");
    assert_issues(
        server(json!({"version": "latest"})),
        "reserved-version-string version",
    );
    assert_issues(
        server(json!({"version": ".."})),
        "reserved-version-string version",
    );
    assert_issues(
        server(json!({"version": "^1.0.0"})),
        "version-looks-like-range version",
    );
    assert_issues(
        server(json!({"version": "1.0.0\n"})),
        "version-has-whitespace version",
    );
}

#[test]
fn the_repository_is_checked() {
    assert_issues(
        server(json!({"repository": {}})),
        "repository-url-required repository.url; repository-source-required repository.source",
    );
    assert_issues(
        with_repository("git@example.com:a/b", ""),
        "invalid-repository-url repository.url",
    );
    assert_issues(
        with_repository("https://example.com/a", "a/../b"),
        "invalid-subfolder-path repository.subfolder",
    );
}

#[test]
fn the_website_is_checked() {
    assert_issues(
        server(json!({"websiteUrl": "https://[x"})),
        "invalid-website-url websiteUrl",
    );
    assert_issues(
        server(json!({"websiteUrl": "example.com"})),
        "website-url-must-be-absolute websiteUrl",
    );
    assert_issues(
        server(json!({"websiteUrl": "http://example.com"})),
        "website-url-invalid-scheme websiteUrl",
    );
    assert_issues(
        server(json!({"websiteUrl": "https://example.com/\"x"})),
        "website-url-invalid-characters websiteUrl",
    );
}

#[test]
fn icons_are_checked() {
    assert_issues(with_icon("https://[x"), "icon-src-invalid-url icons[0].src");
    assert_issues(with_icon("/icon.png"), "icon-src-not-absolute icons[0].src");
    assert_issues(
        with_icon("data:image/png;base64,AA"),
        "icon-src-invalid-scheme icons[0].src",
    );
    assert_issues(
        server(json!({"icons": [{"src": "https://example.com", "sizes": ["big"], "theme": "x"}]})),
        "shape-value icons[0].theme; invalid-icon-size icons[0].sizes[0]",
    );
}

#[test]
fn no_url_may_hold_a_password() {
    assert_issues(
        server(json!({"websiteUrl": "https://me:secret@example.com"})),
        "url-has-password websiteUrl",
    );
    assert_issues(
        with_repository("https://me:secret@example.com/a", ""),
        "url-has-password repository.url",
    );
    assert_issues(
        with_package(json!({"registryBaseUrl": "https://me:secret@npm.example"})),
        "url-has-password packages[0].registryBaseUrl",
    );
    assert_issues(
        with_remote("https://me:secret@example.com"),
        "url-has-password remotes[0].url",
    );
}

#[test]
fn packages_are_checked() {
    assert_issues(
        with_package(json!({"identifier": "a b"})),
        "package-name-has-spaces packages[0].identifier",
    );
    assert_issues(
        with_package(json!({"version": "1.x"})),
        "version-looks-like-range packages[0].version",
    );
    assert_issues(
        with_package(json!({"fileSha256": "AB"})),
        "shape-value packages[0].fileSha256",
    );
    assert_issues(
        with_package(json!({"registryBaseUrl": "npm"})),
        "invalid-registry-base-url packages[0].registryBaseUrl",
    );
}

#[test]
fn a_packages_transport_is_checked() {
    assert_issues(
        with_package(json!({"transport": {"type": "ws"}})),
        "unsupported-transport-type packages[0].transport.type",
    );
    assert_issues(
        with_package(json!({"transport": {"type": "stdio", "url": "x"}})),
        "stdio-transport-url-not-empty packages[0].transport.url",
    );
    assert_issues(
        with_package(json!({"transport": {"type": "sse"}})),
        "streamable-transport-url-required packages[0].transport.url",
    );
    assert_issues(
        with_package(json!({"transport": {"type": "sse", "url": "http://localhost:{p}"}})),
        "invalid-templated-url packages[0].transport.url",
    );
}

#[test]
fn arguments_are_checked() {
    assert_issues(
        with_argument(json!({"type": ""})),
        "invalid-argument-type packages[0].packageArguments[0].type",
    );
    assert_issues(
        with_argument(json!({"type": "positional"})),
        "positional-argument-value-or-hint-required packages[0].packageArguments[0]",
    );
    assert_issues(
        with_argument(json!({"type": "named"})),
        "named-argument-name-required packages[0].packageArguments[0].name",
    );
    assert_issues(
        with_argument(json!({"type": "named", "name": "-p <n>"})),
        "invalid-named-argument-name packages[0].packageArguments[0].name",
    );
    assert_issues(
        with_argument(json!({"type": "named", "name": "-p", "value": "-p 1"})),
        "argument-value-starts-with-name packages[0].packageArguments[0].value",
    );
    assert_issues(
        with_argument(json!({"type": "named", "name": "-p", "default": "-p 1"})),
        "argument-default-starts-with-name packages[0].packageArguments[0].default",
    );
}

#[test]
fn remotes_are_checked() {
    assert_issues(
        server(json!({"remotes": [{"type": "stdio"}]})),
        "unsupported-remote-transport-type remotes[0].type; remote-transport-url-required remotes[0].url",
    );
    assert_issues(
        with_remote("{base}/mcp"),
        "invalid-templated-url remotes[0].url",
    );
    assert_issues(
        with_remote("https://{other}.example.com"),
        "invalid-templated-url remotes[0].url",
    );
    assert_issues(
        with_remote("http://example.com"),
        "invalid-remote-url remotes[0].url",
    );
    assert_issues(
        with_remote("https://a.localhost"),
        "invalid-remote-url remotes[0].url",
    );
    assert_issues(
        with_remote("https://127.0.0.1"),
        "invalid-remote-url remotes[0].url",
    );
}

#[test]
fn unusual_but_valid_documents_pass() {
    let listening = json!({
        "transport": {"type": "sse", "url": "http://localhost:{--port}/{P}"},
        "packageArguments": [{"type": "named", "name": "--port"}],
        "environmentVariables": [{"name": "P"}],
    });
    let documents = [
        server(json!({"description": "é".repeat(100), "version": "1.0.0-next.1", "title": null})),
        with_repository("https://git.example.com/a/b/c", ""),
        with_argument(json!({"type": "positional", "value": ""})),
        with_package(listening),
        with_remote("https://{tenant}.example.com:{base}/mcp"),
        with_remote("https://me:{tenant}@example.com/mcp"),
        with_remote("https://10.0.0.1/mcp"),
    ];

    for document in documents {
        assert_issues(document, "");
    }
}

#[test]
fn a_policy_can_allow_local_remotes() {
    let policy = Policy {
        allow_local_remotes: true,
    };

    assert!(validate(&with_remote("http://localhost:1"), policy).is_valid());
}

#[test]
fn the_stored_document_is_tidy() {
    let given = json!({
        "_meta": {PUBLISHER_META: {"b": 1, "a": {"d": false, "c": ""}}},
        "remotes": [{
            "headers": [{"name": "K", "isSecret": false, "choices": []}],
            "url": "https://example.com",
            "type": "sse",
        }],
        "Version": "1",
        "packages": [],
        "websiteUrl": "",
        "description": "d",
        "name": "ab/cd",
        "$schema": "s",
    });
    let tidy = json!({
        "$schema": "s",
        "name": "ab/cd",
        "description": "d",
        "version": "1",
        "remotes": [{"type": "sse", "url": "https://example.com", "headers": [{"name": "K"}]}],
        "_meta": {PUBLISHER_META: {"a": {"c": "", "d": false}, "b": 1}},
    });

    // Compared as text, so that the order of members counts.
    let stored = validate(&given, Policy::default()).document;
    assert_eq!(stored.to_string(), tidy.to_string());
}

#[test]
fn unknown_members_get_a_suggestion() {
    let document = server(json!({"website_url": "x", "remotse": [], "colour": 1}));
    let report = validate(&document, Policy::default());

    let messages: Vec<_> = report.issues.iter().map(|issue| &issue.message).collect();
    assert_eq!(
        messages,
        [
            "unexpected property; did you mean \"websiteUrl\"? Members are spelt in camelCase",
            "unexpected property; did you mean \"remotes\"?",
            "unexpected property"
        ]
    );
}

#[test]
fn a_submission_has_the_tidy_document_and_the_rules_issues() {
    let document = server(json!({"version": "latest", "packages": []}));
    let report = validate(&document, Policy::default());
    let submission = Submission::read(&document, Policy::default()).unwrap();

    assert_eq!(submission.document.name(), "com.example/weather");
    assert_eq!(submission.document.value(), &report.document);
    assert_eq!(submission.issues, report.issues);
    assert_eq!(submission.issues.len(), 1);
}

#[test]
fn a_misshapen_submission_fails_with_every_error_and_no_warning() {
    let document = server(json!({"colour": 1, "title": " ", "version": "1 "}));
    let errors = Submission::read(&document, Policy::default()).unwrap_err();

    let ids: Vec<_> = errors.iter().map(|issue| &issue.reference).collect();
    assert_eq!(ids, ["shape-unknown", "title-whitespace-only"]);
}
