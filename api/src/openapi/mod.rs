//! The OpenAPI document, put together from the descriptions of the routes.

mod server_json;

use actix_web::{HttpResponse, web::Data};
use mcpdex_service::{Answer, Json, Problem, Registry, RequestedCollection, Route};
use serde_json::{Map, Value, json};
pub use server_json::StoredServerJson;
use utoipa::{IntoParams, OpenApi};

use crate::{
    paths::CollectionPath,
    routes::{COLLECTION, routes},
};

// ToolHive mirrors only a registry whose description holds this URL and whose version is 1.0.0.
const DESCRIPTION: &str = "The API of https://github.com/modelcontextprotocol/registry, \
    which is served under /v0 too, and mcpdex's own routes beside it.";
const VERSION: &str = "1.0.0";

const FAILURE: &str = "#/components/responses/Failure";
/// What every route that needs a token can answer.
const REFUSALS: [(&str, &str); 4] = [
    ("400", "A rule is broken"),
    ("401", "No valid token"),
    ("403", "The token may not do this"),
    ("422", "The request has the wrong form"),
];

/// The schemas that no single route names.
#[derive(OpenApi)]
#[openapi(components(schemas(Problem)))]
struct Common;

pub async fn json(registry: Data<Registry>) -> Answer<Json<Value>> {
    Ok(Json(document(&registry.site.base)))
}

pub async fn yaml(registry: Data<Registry>) -> Answer {
    let text = serde_norway::to_string(&document(&registry.site.base))
        .map_err(|error| Problem::new(500, error.to_string()))?;
    Ok(HttpResponse::Ok()
        .content_type("application/yaml")
        .body(text))
}

pub async fn yaml_in_collection(registry: Data<Registry>, _: RequestedCollection) -> Answer {
    yaml(registry).await
}

pub fn document(base_url: &str) -> Value {
    let mut paths = Map::new();
    let mut components = Common::openapi().components.unwrap_or_default();
    for route in routes() {
        let Some(description) = route.description() else {
            continue;
        };
        let method = route.method().as_str().to_lowercase();
        let item = paths.entry(route.path()).or_insert(json!({}));
        item[method] = operation(&route, json!(description.operation));
        components.schemas.extend(description.schemas);
    }

    let problem = json!({"schema": {"$ref": "#/components/schemas/Problem"}});
    let failure = json!({
        "description": "An error",
        "content": {"application/problem+json": problem, "application/json": problem},
    });
    json!({
        "openapi": "3.1.0",
        "info": {"title": "mcpdex", "version": VERSION, "description": DESCRIPTION},
        "servers": [{"url": base_url}],
        "paths": paths,
        "components": {
            "schemas": components.schemas,
            "responses": {"Failure": failure},
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    })
}

/// Adds to a handler's own description what all routes share, and what follows from its place.
fn operation(route: &Route, mut operation: Value) -> Value {
    let needs_token = operation.get("security").is_some();
    let responses = &mut operation["responses"];
    if let Some(success) = responses.get_mut("200") {
        success["description"] = "OK".into();
    }
    if needs_token {
        for (status, meaning) in REFUSALS {
            responses[status] = json!({"$ref": FAILURE, "description": meaning});
        }
    }
    responses["default"] = json!({"$ref": FAILURE});

    if route.path().starts_with(COLLECTION) {
        move_into_collection(&mut operation);
    }
    operation
}

/// The same handler serves the whole catalogue too, so here it needs another id, and the slug.
fn move_into_collection(operation: &mut Value) {
    let id = operation["operationId"].as_str().unwrap_or_default();
    operation["operationId"] = format!("collection-{id}").into();

    let mut parameters = operation["parameters"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    for slug in CollectionPath::into_params(|| None) {
        parameters.push(json!(slug));
    }
    operation["parameters"] = parameters.into();
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeSet, HashMap};

    use mcpdex_model::{json::Lenient, server::template_variables};

    use super::*;

    #[test]
    fn no_two_schemas_share_a_name() {
        let mut known = HashMap::new();
        for description in routes().iter().filter_map(Route::description) {
            for (name, schema) in description.schemas {
                let first = known.entry(name.clone()).or_insert(json!(schema));
                assert_eq!(*first, json!(schema), "{name}");
            }
        }
        assert!(known.contains_key("Entry"));
    }

    #[test]
    fn each_operation_has_its_own_id_and_describes_the_variables_of_its_path() {
        let document = document("https://registry.example");
        let mut ids = BTreeSet::new();

        for (path, item) in document["paths"].as_object().unwrap() {
            for operation in item.as_object().unwrap().values() {
                assert!(ids.insert(operation.text("operationId")), "{path}");

                let parameters = operation.list("parameters").iter();
                let described: BTreeSet<_> = parameters
                    .filter(|parameter| parameter["in"] == "path")
                    .map(|parameter| parameter.text("name").to_owned())
                    .collect();
                let variables = template_variables(path).into_iter().collect();
                assert_eq!(described, variables, "{path}");
            }
        }
    }
}
