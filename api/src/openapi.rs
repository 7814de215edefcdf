//! The OpenAPI document, put together from the operations.

use mcpdex_model::{
    Observation, Official,
    change::Change,
    entry::{OBSERVED_META, OFFICIAL_META, TRUST_META},
    observation::Observed,
    trust::Trust,
    validate::Issue,
};
use mcpdex_service::Problem;
use serde_json::{Map, Value, json};

use crate::operation::{Operation, collect, list_of, object, of_type, reference};

// ToolHive mirrors only a registry whose description holds this URL and whose version is 1.0.0.
const DESCRIPTION: &str = "The API of https://github.com/modelcontextprotocol/registry, which is served under /v0 too, \
    and mcpdex's own routes beside it.";

pub fn document(base_url: &str, operations: Vec<Operation>) -> Value {
    let mut schemas = Map::new();
    let problem = json!({"schema": collect::<Problem>(&mut schemas)});
    let failure = json!({"description": "An error", "content": {"application/problem+json": problem, "application/json": problem}});
    let mut paths = json!({});
    for Operation {
        endpoint,
        mut description,
        schemas: own,
    } in operations
    {
        description["responses"]["default"] = json!({"$ref": "#/components/responses/Failure"});
        paths[endpoint.path()][endpoint.method().as_str().to_lowercase()] = description;
        schemas.extend(own);
    }
    let meta = object(&[
        (OFFICIAL_META, collect::<Official>(&mut schemas)),
        (&format!("{TRUST_META}?"), collect::<Trust>(&mut schemas)),
        (
            &format!("{OBSERVED_META}?"),
            collect::<Observed>(&mut schemas),
        ),
    ]);
    let mut server = object(&[("name", of_type("string")), ("version", of_type("string"))]);
    server["description"] =
        "A ServerJson. One that was imported or mirrored is served as it came, and may be looser."
            .into();
    let metadata = object(&[
        ("nextCursor?", of_type("string")),
        ("count", of_type("integer")),
    ]);
    schemas.insert(
        "Entry".into(),
        object(&[("server", server), ("_meta", meta)]),
    );
    schemas.insert(
        "List".into(),
        object(&[("servers", list_of("Entry")), ("metadata", metadata)]),
    );
    collect::<Observation>(&mut schemas);
    collect::<Change>(&mut schemas);
    collect::<Issue>(&mut schemas);
    collect::<mcpdex_search::Hit>(&mut schemas);
    collect::<mcpdex_catalog::Member>(&mut schemas);
    schemas.insert(
        "Collection".into(),
        object(&[
            ("url", of_type("string")),
            ("spec", reference("CollectionSpec")),
        ]),
    );
    schemas.sort_keys();
    json!({
        "openapi": "3.1.0",
        "info": {"title": "mcpdex", "version": "1.0.0", "description": DESCRIPTION},
        "servers": [{"url": base_url}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": {"Failure": failure},
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    })
}
