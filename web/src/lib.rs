//! The website. Pages are complete without script, and load nothing from another host.

// Pages, feeds and files.
mod account;
mod api_reference;
mod approvals;
mod assets;
mod audit;
mod badge;
mod browse;
mod change;
mod collection;
mod errors;
mod feeds;
mod guides;
mod history;
mod own_webhooks;
mod owned_servers;
mod results;
mod server;
mod sign_in;
mod sitemap;
mod stats;
mod verify;

// What they are made of.
mod budget;
mod chips;
mod definitions;
mod differences;
mod events;
mod links;
mod markdown;
mod member;
mod namespace;
mod page;
mod paging;
mod parameters;
mod search_filters;
mod server_list;
mod tools;
mod wording;

use std::sync::Arc;

use mcpdex_service::{Handler, Route};

use crate::{
    approvals::{ask, hold, own_requests, queue, removal, request},
    page::Layout,
};

/// Every route of the website. On a private registry, a route is closed unless it is marked open.
pub fn routes(openapi: serde_json::Value) -> Vec<Route> {
    let openapi = Arc::new(openapi);
    let show_api = move |layout: Layout| api_reference::show(layout, openapi.clone());
    let of_server = |rest: &str| format!("/servers/{{namespace}}/{{short}}{rest}");
    let in_collection = |rest: &str| format!("/c/{{slug}}{}", of_server(rest));

    vec![
        page("/", browse::home).cached(),
        page("/search", results::search).cached(),
        page("/search/{facet}", browse::filter_values).cached(),
        page("/categories", browse::categories).cached(),
        page("/categories/{category}", results::category).cached(),
        page("/namespaces", browse::namespaces).cached(),
        page("/namespaces/{namespace}", results::namespace).cached(),
        page("/namespaces/{namespace}/history", history::of_namespace).cached(),
        page("/namespaces/{namespace}/feed.atom", feeds::of_namespace).cached(),
        page("/servers/{namespace}", results::namespace).cached(),
        page(of_server(""), server::show).cached(),
        page(of_server("/item"), server::show_item).cached(),
        page(of_server("/versions"), server::show_versions).cached(),
        page(of_server("/history"), history::of_server).cached(),
        page(of_server("/feed.atom"), feeds::of_server).cached(),
        Route::get(of_server("/badge.svg"), badge::show).cached_by_name(),
        Route::get(of_server("/icon"), server::icon).cached(),
        page("/changes", history::of_registry).cached(),
        page("/changes/{seq}", change::show).cached(),
        page("/feed.atom", feeds::of_registry).cached(),
        page("/sitemap.xml", sitemap::sitemap).cached(),
        Route::get("/robots.txt", sitemap::robots).cached(),
        page("/stats", stats::show).cached(),
        page("/verify", verify::show).no_store(),
        form("/verify", verify::submit).counts_as_read(),
        page("/publish", guides::publish).cached(),
        page("/docs", show_api).cached(),
        page("/crawler", guides::crawler).cached(),
        page("/findings", guides::findings).cached(),
        page("/audit", audit::show).no_store(),
        page("/audit.csv", audit::csv).no_store(),
        page("/collections", collection::list).cached(),
        page("/c/{slug}", collection::show).open().cached(),
        page("/c/{slug}/review/{namespace}/{short}", hold::show).cached(),
        form("/c/{slug}/review/{namespace}/{short}", hold::decide),
        page("/c/{slug}/remove/{namespace}/{short}", removal::show),
        form("/c/{slug}/remove/{namespace}/{short}", removal::submit),
        page("/c/{slug}/request", ask::show),
        form("/c/{slug}/request", ask::submit),
        page("/c/{slug}/requests/{id}", request::show),
        form("/c/{slug}/requests/{id}", request::decide),
        page("/requests", own_requests::show),
        page("/queue", queue::show),
        page(in_collection(""), server::show_served).open().cached(),
        page(in_collection("/item"), server::show_served_item)
            .open()
            .cached(),
        page("/sign-in", sign_in::show).open().cached(),
        form("/sign-in", sign_in::submit).open(),
        page("/sign-in/{provider}", sign_in::provider::begin).open(),
        page("/sign-in/{provider}/callback", sign_in::provider::finish).open(),
        page("/account", account::show).open(),
        page("/account/servers", owned_servers::show).open(),
        form(
            "/account/servers/{namespace}/{short}/crawl",
            owned_servers::crawl,
        )
        .open(),
        form("/account/webhooks", own_webhooks::add).no_store(),
        form("/account/webhooks/{id}/test", own_webhooks::send_test),
        form("/account/webhooks/{id}/remove", own_webhooks::remove),
        form("/sign-out", sign_in::sign_out).open().counts_as_read(),
        Route::get("/assets/{file}", assets::file).open().cached(),
    ]
}

/// Answers every path that has no route.
pub fn fallback() -> Route {
    Route::get("", errors::not_found)
}

/// A `GET` route whose errors are shown as pages, and not as JSON.
fn page<Args>(path: impl Into<String>, handler: impl Handler<Args>) -> Route {
    Route::get(path, handler).on_error(errors::show)
}

/// A `POST` route whose errors are shown as pages.
fn form<Args>(path: &str, handler: impl Handler<Args>) -> Route {
    Route::post(path, handler).on_error(errors::show)
}
