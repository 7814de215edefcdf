//! The JSON routes: the official registry's API, our own beside it, and the `/mcp` endpoint.

mod auth;
mod collections;
mod cursor;
mod feed;
mod listing;
mod mcp;
mod observations;
mod openapi;
mod operation;
mod publishing;
mod search;
mod servers;
mod status;

use actix_web::{HttpResponse, http::Method};
use mcpdex_service::{Answer, Call, Endpoint};
use operation::Operation;
use serde::Serialize;

/// The prefix of our own routes.
const X: &str = "/v0.1/x/dev.mcpdex";

fn official_operations() -> Vec<Operation> {
    [
        servers::operations(),
        publishing::operations(),
        auth::operations(),
        status::official_operations(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Each once, at the path that is documented.
fn operations() -> Vec<Operation> {
    let own = [
        search::operations(),
        observations::operations(),
        feed::operations(),
        publishing::own_operations(),
        collections::admin_operations(),
    ];
    let in_collections = servers::operations()
        .into_iter()
        .map(|operation| operation.under("/v0.1").in_collection())
        .chain(collections::exports());
    (official_operations()
        .into_iter()
        .map(|operation| operation.under("/v0.1")))
    .chain(
        own.into_iter()
            .flatten()
            .map(|operation| operation.under(X)),
    )
    .chain(in_collections)
    .chain(status::operations())
    .collect()
}

pub fn endpoints() -> Vec<Endpoint> {
    let mut endpoints: Vec<_> = operations()
        .into_iter()
        .map(|operation| operation.endpoint)
        .collect();
    endpoints.extend(
        official_operations()
            .iter()
            .map(|operation| operation.endpoint.under("/v0")),
    );
    // Some releases of Copilot CLI leave the version out.
    for prefix in ["/c/{slug}/v0", "/c/{slug}"] {
        endpoints.extend(
            servers::operations()
                .iter()
                .map(|operation| operation.endpoint.under(prefix).open()),
        );
    }
    endpoints.extend([
        Endpoint::new(Method::GET, "/openapi.json", async |call: Call| {
            ok(&openapi(&call.registry.site.base))
        }),
        Endpoint::new(Method::GET, "/openapi.yaml", async |call: Call| {
            yaml(&call.registry.site.base)
        }),
        // ToolHive reads this from any registry that it mirrors.
        Endpoint::new(Method::GET, "/c/{slug}/openapi.yaml", async |call: Call| {
            call.collection()
                .await
                .and_then(|_| yaml(&call.registry.site.base))
        })
        .open(),
    ]);
    endpoints.extend(mcp::endpoints());
    endpoints
}

pub fn openapi(base_url: &str) -> serde_json::Value {
    openapi::document(base_url, operations())
}

fn yaml(base_url: &str) -> Answer {
    let text = serde_norway::to_string(&openapi(base_url))
        .map_err(|error| mcpdex_service::Problem::new(500, error.to_string()))?;
    Ok(HttpResponse::Ok()
        .content_type("application/yaml")
        .body(text))
}

fn ok(value: &impl Serialize) -> Answer {
    Ok(HttpResponse::Ok().json(value))
}

/// For an answer that holds what changes outside the log.
fn fresh(value: &impl Serialize) -> Answer {
    Ok(HttpResponse::Ok()
        .insert_header(("cache-control", "no-store"))
        .json(value))
}

fn json_text(text: String) -> Answer {
    Ok(HttpResponse::Ok()
        .content_type("application/json")
        .body(text))
}
