//! Atom feeds of changes.

use actix_web::web::Data;
use askama::Template;
use mcpdex_model::{Timestamp, change::Change};
use mcpdex_service::{Answer, Path, Registry};

use crate::{
    budget::PageBudget,
    events::{self, Event, NOTABLE_KINDS},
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
}

pub async fn of_registry(registry: Data<Registry>) -> Answer {
    let changes = registry
        .catalog
        .recent_changes(NOTABLE_KINDS, FEED_LENGTH)
        .await?;
    atom(&registry, "Changes to MCP servers", "", &changes)
}

pub async fn of_server(registry: Data<Registry>, Path(path): Path<ServerPath>) -> Answer {
    let name = path.latest_version(&registry).await?.name;
    let changes = registry.catalog.recent_history(&name, FEED_LENGTH).await?;

    let title = format!("Changes to {name}");
    atom(&registry, &title, &format!("/servers/{name}"), &changes)
}

/// `changes` is newest first.
fn atom(registry: &Registry, title: &str, path: &str, changes: &[Change]) -> Answer {
    let feed = Feed {
        base: &registry.site.base,
        title,
        path,
        epoch: registry.catalog.position().epoch,
        updated: changes
            .first()
            .map_or(registry.started_at, |newest| newest.at),
        events: events::summaries(changes, DIFFERENCES_PER_ENTRY, &mut PageBudget::new()),
    };
    render(&feed, "application/atom+xml")
}
