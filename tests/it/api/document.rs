//! The OpenAPI document as it is served. `openapi.rs` checks every operation against it.

use std::{env, fs};

use super::NAME;
use crate::support::*;

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/api/openapi.json");

fn start_registry() -> Registry {
    Registry::start("--no-worker --public-url https://registry.example")
}

#[test]
fn the_openapi_document_is_the_snapshot() {
    let document = start_registry().get("/openapi.json").ok();
    let text = format!("{document:#}\n");

    if env::var_os("MCPDEX_UPDATE_SNAPSHOTS").is_some() {
        fs::write(SNAPSHOT, &text).unwrap();
    }

    // `assert_eq!` would print both documents whole.
    assert!(
        fs::read_to_string(SNAPSHOT).unwrap() == text,
        "the API changed; review it with MCPDEX_UPDATE_SNAPSHOTS=1"
    );
}

#[test]
fn the_document_is_whole_and_comes_in_three_forms() {
    let registry = start_registry();
    let document = registry.get("/openapi.json").ok();

    assert_eq!(document["info"]["version"], "1.0.0");
    has(
        document["info"]["description"].as_str().unwrap(),
        "https://github.com/modelcontextprotocol/registry",
    );
    for rest in document.to_string().split("\"$ref\":\"#").skip(1) {
        let (pointer, _) = rest.split_once('"').unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer} is missing");
    }

    let yaml: Value = serde_norway::from_str(&registry.get("/openapi.yaml").text).unwrap();
    assert_eq!(yaml, document);
    registry
        .get("/docs")
        .is(200, "/v0.1/servers/{name}/versions");
}

#[test]
fn answers_about_a_reported_server_fit_the_document() {
    let registry = start_registry();
    let document = registry.get("/openapi.json").ok();
    let fill = |template: &str| template.replace("{name}", "com.example%2Fweather");
    let observations = format!("{X}/servers/{{name}}/observations");

    registry.publish(&remote(NAME, "1", "https://weather.example/mcp"));
    let report = json!({
        "outcome": "ok",
        "era": "legacy",
        "auth": {"kind": "api_key"},
        "tools": [tool("a b", "")],
    });
    let route = format!("POST {}", fill(&observations));
    registry.send(&route, registry.admin(), &report).ok();

    for template in [
        "/v0.1/servers".to_owned(),
        format!("{X}/changes"),
        observations,
        format!("{X}/servers/{{name}}/install"),
    ] {
        let answer = registry.get(&fill(&template)).ok();
        let schema = schema_of_answer(&document, &template);
        jsonschema::validate(&schema, &answer).unwrap();
    }
}

/// The schema of a successful `GET`, with the components that it refers to.
fn schema_of_answer(document: &Value, path: &str) -> Value {
    let success = &document["paths"][path]["get"]["responses"]["200"];
    let schema = success["content"]["application/json"]["schema"].clone();
    with(schema, json!({"components": document["components"]}))
}
