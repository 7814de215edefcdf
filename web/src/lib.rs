//! The website. Pages are complete without script, and load nothing from another host.

mod assets;
mod browse;
mod collection;
mod feeds;
mod guides;
mod history;
mod markdown;
mod page;
mod server;
mod sign_in;
mod stats;
mod tools;
mod verify;
mod wording;

use std::sync::Arc;

use actix_web::http::Method;
use mcpdex_service::{Answer, Call, Endpoint, Problem};

/// A route whose errors are shown as pages.
fn page<F: Future<Output = Answer> + 'static>(
    path: &str,
    handler: impl Fn(Call) -> F + Send + Sync + 'static,
) -> Endpoint {
    Endpoint::new(Method::GET, path, move |call: Call| {
        let (again, answer) = (call.without_body(), handler(call));
        async move {
            match answer.await {
                Err(problem) => page::error(&again, problem).await,
                found => found,
            }
        }
    })
}

pub fn endpoints(openapi: serde_json::Value) -> Vec<Endpoint> {
    let (openapi, server) = (Arc::new(openapi), "/servers/{namespace}/{short}");
    let get = |path: &str, handler: fn(&Call) -> Answer| {
        Endpoint::new(Method::GET, path, move |call| async move { handler(&call) })
    };
    vec![
        page("/", browse::home),
        page("/search", browse::search),
        page("/categories", browse::categories),
        page("/categories/{category}", browse::category),
        page("/namespaces", browse::namespaces),
        page("/namespaces/{namespace}", browse::namespace),
        page("/servers/{namespace}", browse::namespace),
        page(server, server::show),
        page(&format!("{server}/history"), history::of_server),
        page(&format!("{server}/feed.atom"), feeds::of_server),
        Endpoint::new(Method::GET, format!("{server}/badge.svg"), feeds::badge),
        Endpoint::new(Method::GET, format!("{server}/icon"), server::icon),
        page("/changes", history::of_all),
        page("/feed.atom", feeds::of_all),
        page("/sitemap.xml", feeds::sitemap),
        get("/robots.txt", feeds::robots),
        page("/stats", stats::show),
        page("/verify", verify::show),
        Endpoint::new(Method::POST, "/verify", verify::show),
        page("/publish", guides::publish),
        page("/docs", move |call| guides::api(call, openapi.clone())),
        page("/crawler", guides::crawler),
        page("/findings", guides::findings),
        page("/collections", collection::list),
        page("/c/{slug}", collection::show).open(),
        page("/sign-in", sign_in::form).open(),
        Endpoint::new(Method::POST, "/sign-in", sign_in::submit).open(),
        Endpoint::new(Method::POST, "/sign-out", sign_in::sign_out).open(),
        get("/assets/{file}", assets::file).open(),
    ]
}

/// A program gets JSON, and a person a page.
pub fn fallback() -> Endpoint {
    Endpoint::new(Method::GET, "", async |call: Call| {
        let is_api = call
            .request
            .path()
            .split('/')
            .any(|segment| matches!(segment, "v0" | "v0.1" | ".well-known"));
        if is_api || !call.request.method().is_safe() {
            return Err(Problem::new(
                404,
                "Endpoint not found. /docs lists the routes; a server is at /v0.1/servers/com.example%2Fname/versions/latest",
            ));
        }
        page::error(&call, Problem::new(404, "There is no page here")).await
    })
}
