//! Atom feeds of changes.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::HistoryPage;
use mcpdex_model::Timestamp;
use mcpdex_service::{Answer, Path, Query, Registry};

use crate::{
    budget::PageBudget,
    events::{self, Event, NOTABLE_KINDS},
    history::HistoryParams,
    namespace::{self, NamespacePath},
    page::render,
    server::ServerPath,
};

const FEED_LENGTH: usize = 50;
const DIFFERENCES_PER_ENTRY: usize = 10;

#[derive(Template)]
#[template(path = "feed.xml")]
struct Feed<'a> {
    base: &'a str,
    title: &'a str,
    /// The path of the page that this is the feed of.
    path: &'a str,
    /// Part of each entry's ID, since another database gives the same numbers to other changes.
    epoch: String,
    updated: Timestamp,
    events: Vec<Event>,
    /// The `before` of the feed of earlier changes, if there are any.
    next_before: Option<i64>,
}

pub async fn of_registry(registry: Data<Registry>, Query(params): Query<HistoryParams>) -> Answer {
    let changes = registry
        .catalog
        .changes_overview(NOTABLE_KINDS, params.before, FEED_LENGTH)
        .await?;
    atom(&registry, "Changes to MCP servers", "", &changes)
}

pub async fn of_server(
    registry: Data<Registry>,
    Query(params): Query<HistoryParams>,
    Path(path): Path<ServerPath>,
) -> Answer {
    let name = path.latest_version(&registry).await?.name;
    let changes = registry
        .catalog
        .history_overview(&name, params.before, FEED_LENGTH)
        .await?;

    let title = format!("Changes to {name}");
    atom(&registry, &title, &format!("/servers/{name}"), &changes)
}

pub async fn of_namespace(
    registry: Data<Registry>,
    Query(params): Query<HistoryParams>,
    Path(path): Path<NamespacePath>,
) -> Answer {
    let name = path.listed(&registry).await?;
    let changes = namespace::changes(&registry, &name, params.before, FEED_LENGTH).await?;

    let title = format!("Changes in {name}");
    atom(&registry, &title, &format!("/namespaces/{name}"), &changes)
}

fn atom(registry: &Registry, title: &str, path: &str, page: &HistoryPage) -> Answer {
    let changes = &page.changes;
    let feed = Feed {
        base: &registry.site.base,
        title,
        path,
        epoch: registry.catalog.position().epoch,
        updated: changes
            .first()
            .map_or(registry.started_at, |newest| newest.at),
        events: events::summaries(changes, DIFFERENCES_PER_ENTRY, &mut PageBudget::new()),
        next_before: page.next_before,
    };
    render(&feed, "application/atom+xml")
}
