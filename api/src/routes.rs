//! Every JSON route, and how the gate treats it.
//!
//! To add a route, write its handler with `#[utoipa::path]`, and add a line here. See
//! [`Route`] for the marks, and for what holds without them.

use mcpdex_service::Route;

use crate::{
    audit, auth, collections, decisions, deprecation, editing, exports, feed, install, lookup, mcp,
    moderation, observations, openapi, owners, publishing, requests, review, search, servers,
    status, webhooks,
};

/// The prefix of our own routes.
const OWN: &str = "/v0.1/x/dev.mcpdex";
/// The prefix under which a collection is a registry of its own.
pub const COLLECTION: &str = "/c/{slug}";

/// The route of a handler. Its method, path and description come from its `#[utoipa::path]`.
macro_rules! route {
    ($module:ident::$handler:ident) => {{
        #[derive(utoipa::OpenApi)]
        #[openapi(paths($module::$handler))]
        struct Description;

        Route::described::<Description, _>($module::$handler)
    }};
}

/// Reading entries, from the whole catalogue or from one collection.
fn entry_routes() -> Vec<Route> {
    vec![
        route!(servers::list).cached(),
        // On a private registry, a publisher may read the names that it may publish.
        route!(servers::versions).open().cached_by_name(),
        route!(servers::version).open().cached_by_name(),
    ]
}

/// The official registry's API. Publishing is open, because a publisher need not be a reader.
fn official_routes() -> Vec<Route> {
    let mut routes = entry_routes();
    routes.extend([
        route!(publishing::publish).open(),
        route!(editing::edit).open(),
        route!(editing::set_status).open(),
        route!(editing::set_all_statuses).open(),
        route!(publishing::validate).counts_as_read(),
        route!(auth::dns).open().no_store(),
        route!(auth::http).open().no_store(),
        route!(auth::github_token).open().no_store(),
        route!(auth::github_actions).open().no_store(),
        route!(auth::oidc).open().no_store(),
        route!(auth::anonymous).open().no_store(),
        route!(status::health).open().cached(),
        route!(status::ping).cached(),
        route!(status::version).cached(),
    ]);
    routes
}

fn own_routes() -> Vec<Route> {
    vec![
        route!(search::search).cached(),
        route!(install::install).cached(),
        route!(lookup::lookup).counts_as_read(),
        route!(observations::list).no_store(),
        route!(observations::report).open(),
        route!(observations::history).cached(),
        route!(observations::crawl).open(),
        route!(deprecation::deprecate).open(),
        route!(owners::checks).open().no_store(),
        route!(owners::whoami).open().no_store(),
        // These are not open, because a webhook tells what only a reader may read.
        route!(webhooks::add).no_store(),
        route!(webhooks::list).no_store(),
        route!(webhooks::send_test).no_store(),
        route!(webhooks::remove).no_store(),
        route!(feed::changes).no_store(),
        route!(feed::export),
        route!(publishing::check).open(),
        route!(collections::list).no_store(),
        route!(collections::members).no_store(),
        route!(review::review).no_store(),
        route!(collections::apply),
        route!(collections::remove),
        route!(decisions::approve),
        route!(decisions::reject),
        route!(decisions::remove),
        route!(decisions::queue).no_store(),
        route!(requests::ask).no_store(),
        route!(requests::list).no_store(),
        route!(requests::show).no_store(),
        route!(requests::review).no_store(),
        route!(requests::decide).no_store(),
        route!(audit::list).no_store(),
        route!(moderation::moderate),
    ]
}

/// These are all opened below, so each handler must take a `RequestedCollection` or a `Scope`:
/// they check that the caller may see the collection.
fn collection_routes() -> Vec<Route> {
    let mut routes = under("/v0.1", entry_routes());
    routes.extend([
        route!(exports::managed_settings).cached(),
        route!(exports::kiro).cached(),
        route!(exports::left_out).cached(),
        route!(install::install).cached().under(OWN),
        route!(lookup::lookup).counts_as_read().under(OWN),
        route!(observations::list).no_store().under(OWN),
        Route::post("/mcp", mcp::exchange).counts_as_read(),
        // ToolHive reads this from any registry that it mirrors.
        Route::get("/openapi.yaml", openapi::yaml_in_collection).cached(),
    ]);
    routes.extend(aliases_under("/v0", entry_routes()));
    // Some releases of Copilot CLI leave the API's version out.
    routes.extend(aliases_under("", entry_routes()));

    routes.into_iter().map(Route::open).collect()
}

fn root_routes() -> Vec<Route> {
    vec![
        route!(status::live).open().no_store(),
        route!(status::ready).open().no_store(),
        route!(status::metrics).no_store(),
        Route::get("/openapi.json", openapi::json).cached(),
        Route::get("/openapi.yaml", openapi::yaml).cached(),
        Route::post("/mcp", mcp::exchange).counts_as_read(),
        Route::get("/mcp/server-card", mcp::card).cached(),
    ]
}

pub fn routes() -> Vec<Route> {
    let official = official_routes();
    [
        under("/v0.1", official.clone()),
        aliases_under("/v0", official),
        under(OWN, own_routes()),
        under(COLLECTION, collection_routes()),
        root_routes(),
    ]
    .concat()
}

fn under(prefix: &str, routes: Vec<Route>) -> Vec<Route> {
    routes.iter().map(|route| route.under(prefix)).collect()
}

/// Further paths to the same handlers, which the OpenAPI document leaves out.
fn aliases_under(prefix: &str, routes: Vec<Route>) -> Vec<Route> {
    let routes = under(prefix, routes);
    routes.into_iter().map(Route::undocumented).collect()
}
