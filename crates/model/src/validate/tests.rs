use serde_json::{Value, json};

use super::*;
use crate::server::SCHEMA_URL;

fn with(members: Value) -> Value {
    let mut document = json!({"$schema": SCHEMA_URL, "name": "com.example/weather", "description": "Forecasts", "version": "1.0.0"});
    document
        .as_object_mut()
        .unwrap()
        .extend(members.as_object().unwrap().clone());
    document
}

fn package(members: Value) -> Value {
    let mut package =
        json!({"registryType": "npm", "identifier": "weather", "transport": {"type": "stdio"}});
    package
        .as_object_mut()
        .unwrap()
        .extend(members.as_object().unwrap().clone());
    json!({"packages": [package]})
}

fn argument(argument: Value) -> Value {
    package(json!({"packageArguments": [argument]}))
}

fn remote(url: &str) -> Value {
    json!({"remotes": [{"type": "sse", "url": url, "variables": {"tenant": {}, "base": {}}}]})
}

fn issues(members: Value) -> String {
    let issues = validate(&with(members), Policy::default()).issues;
    issues
        .iter()
        .map(|issue| format!("{} {}", issue.reference, issue.path))
        .collect::<Vec<_>>()
        .join("; ")
}

#[test]
fn each_rule_reports_its_id_and_path() {
    let repository = |url: &str, subfolder: &str| json!({"repository": {"url": url, "source": "x", "subfolder": subfolder}});
    let icon = |src: &str| json!({"icons": [{"src": src}]});
    let cases = [
        (json!({"$schema": ""}), "shape-value $schema"),
        (
            json!({"$schema": "https://example.com/s.json"}),
            "schema-version-extraction-error schema",
        ),
        (
            json!({"$schema": SCHEMA_URL.replace("12-11", "09-29")}),
            "schema-version-deprecated schema",
        ),
        (
            json!({"$schema": SCHEMA_URL.replace("2025-12-11", "draft")}),
            "schema-version-deprecated schema; schema-version-not-available schema",
        ),
        (json!({"name": "no-slash"}), "shape-value name"),
        (json!({"name": "com.example/x"}), "invalid-server-name name"),
        (
            json!({"name": "com.example./xy"}),
            "invalid-server-name name",
        ),
        (
            json!({"description": "é".repeat(101)}),
            "shape-value description",
        ),
        (json!({"version": 1}), "shape-type version"),
        (json!({"version": "1\u{0}"}), "shape-value version"),
        (
            json!({"version": "latest"}),
            "reserved-version-string version",
        ),
        (
            json!({"version": "^1.0.0"}),
            "version-looks-like-range version",
        ),
        (
            json!({"repository": {}}),
            "repository-url-required repository.url; repository-source-required repository.source",
        ),
        (
            repository("git@example.com:a/b", ""),
            "invalid-repository-url repository.url",
        ),
        (
            repository("https://example.com/a", "a/../b"),
            "invalid-subfolder-path repository.subfolder",
        ),
        (
            json!({"websiteUrl": "https://[x"}),
            "invalid-website-url websiteUrl",
        ),
        (
            json!({"websiteUrl": "example.com"}),
            "website-url-must-be-absolute websiteUrl",
        ),
        (
            json!({"websiteUrl": "http://example.com"}),
            "website-url-invalid-scheme websiteUrl",
        ),
        (
            json!({"websiteUrl": "https://example.com/\"x"}),
            "website-url-invalid-characters websiteUrl",
        ),
        (json!({"title": "  "}), "title-whitespace-only title"),
        (icon("https://[x"), "icon-src-invalid-url icons[0].src"),
        (icon("/icon.png"), "icon-src-not-absolute icons[0].src"),
        (
            icon("data:image/png;base64,AA"),
            "icon-src-invalid-scheme icons[0].src",
        ),
        (
            json!({"icons": [{"src": "https://example.com", "sizes": ["big"], "theme": "x"}]}),
            "shape-value icons[0].theme; invalid-icon-size icons[0].sizes[0]",
        ),
        (
            json!({"_meta": {"com.example/x": {}}}),
            "shape-unknown _meta.com.example/x",
        ),
        (
            package(json!({"identifier": "a b"})),
            "package-name-has-spaces packages[0].identifier",
        ),
        (
            package(json!({"version": "1.x"})),
            "version-looks-like-range packages[0].version",
        ),
        (
            package(json!({"fileSha256": "AB"})),
            "shape-value packages[0].fileSha256",
        ),
        (
            package(json!({"registryBaseUrl": "npm"})),
            "invalid-registry-base-url packages[0].registryBaseUrl",
        ),
        (
            package(json!({"transport": {"type": "ws"}})),
            "unsupported-transport-type packages[0].transport.type",
        ),
        (
            package(json!({"transport": {"type": "stdio", "url": "x"}})),
            "stdio-transport-url-not-empty packages[0].transport.url",
        ),
        (
            package(json!({"transport": {"type": "sse"}})),
            "streamable-transport-url-required packages[0].transport.url",
        ),
        (
            package(json!({"transport": {"type": "sse", "url": "http://localhost:{p}"}})),
            "invalid-templated-url packages[0].transport.url",
        ),
        (
            argument(json!({"type": ""})),
            "invalid-argument-type packages[0].packageArguments[0].type",
        ),
        (
            argument(json!({"type": "positional"})),
            "positional-argument-value-or-hint-required packages[0].packageArguments[0]",
        ),
        (
            argument(json!({"type": "named"})),
            "named-argument-name-required packages[0].packageArguments[0].name",
        ),
        (
            argument(json!({"type": "named", "name": "-p <n>"})),
            "invalid-named-argument-name packages[0].packageArguments[0].name",
        ),
        (
            argument(json!({"type": "named", "name": "-p", "value": "-p 1"})),
            "argument-value-starts-with-name packages[0].packageArguments[0].value",
        ),
        (
            argument(json!({"type": "named", "name": "-p", "default": "-p 1"})),
            "argument-default-starts-with-name packages[0].packageArguments[0].default",
        ),
        (
            json!({"remotes": [{"type": "stdio"}]}),
            "unsupported-remote-transport-type remotes[0].type; remote-transport-url-required remotes[0].url",
        ),
        (remote("{base}/mcp"), "invalid-templated-url remotes[0].url"),
        (
            remote("https://{other}.example.com"),
            "invalid-templated-url remotes[0].url",
        ),
        (
            remote("http://example.com"),
            "invalid-remote-url remotes[0].url",
        ),
        (
            remote("https://a.localhost"),
            "invalid-remote-url remotes[0].url",
        ),
        (
            remote("https://127.0.0.1"),
            "invalid-remote-url remotes[0].url",
        ),
    ];
    for (members, expected) in cases {
        assert_eq!(issues(members.clone()), expected, "{members}");
    }
}

#[test]
fn lawful_oddities_pass() {
    let listening = json!({
        "transport": {"type": "sse", "url": "http://localhost:{--port}/{P}"},
        "packageArguments": [{"type": "named", "name": "--port"}],
        "environmentVariables": [{"name": "P"}]
    });
    for members in [
        json!({"description": "é".repeat(100), "version": "1.0.0-next.1", "title": null}),
        json!({"repository": {"url": "https://git.example.com/a/b/c", "source": "forgejo"}}),
        argument(json!({"type": "positional", "value": ""})),
        package(listening),
        remote("https://{tenant}.example.com:{base}/mcp"),
        remote("https://10.0.0.1/mcp"),
    ] {
        assert_eq!(issues(members.clone()), "", "{members}");
    }
    assert!(
        validate(
            &with(remote("http://localhost:1")),
            Policy {
                allow_local_remotes: true
            }
        )
        .is_valid()
    );
}

#[test]
fn the_stored_document_is_tidy() {
    let given = json!({
        "_meta": {"io.modelcontextprotocol.registry/publisher-provided": {"b": 1, "a": {"d": false, "c": ""}}},
        "remotes": [{"headers": [{"name": "K", "isSecret": false, "choices": []}], "url": "https://example.com", "type": "sse"}],
        "Version": "1", "packages": [], "websiteUrl": "", "description": "d", "name": "ab/cd", "$schema": "s"
    });
    assert_eq!(
        validate(&given, Policy::default()).document.to_string(),
        concat!(
            r#"{"$schema":"s","name":"ab/cd","description":"d","version":"1","#,
            r#""remotes":[{"type":"sse","url":"https://example.com","headers":[{"name":"K"}]}],"#,
            r#""_meta":{"io.modelcontextprotocol.registry/publisher-provided":{"a":{"c":"","d":false},"b":1}}}"#
        )
    );
}

#[test]
fn unknown_members_get_a_suggestion() {
    let report = validate(
        &with(json!({"website_url": "x", "remotse": [], "colour": 1})),
        Policy::default(),
    );
    let messages: Vec<_> = report
        .issues
        .iter()
        .map(|issue| issue.message.as_str())
        .collect();
    assert_eq!(
        messages,
        [
            "unexpected property; did you mean \"websiteUrl\"? Members are spelt in camelCase",
            "unexpected property; did you mean \"remotes\"?",
            "unexpected property"
        ]
    );
}
