//! What programs other than browsers read: Atom feeds, badges and the sitemap.

use actix_web::HttpResponse;
use askama::Template;
use mcpdex_model::{ServerName, Status, Timestamp, change::Change, text::count};
use mcpdex_search::Query;
use mcpdex_service::{Answer, Call};
use shields::{BadgeStyle, builder::Badge};

use crate::{
    history::{Event, NEWS},
    page::render,
    server::latest_view,
    wording,
};

const FEED_LENGTH: usize = 50;
const SITEMAP_LENGTH: usize = 10_000;

#[derive(Template)]
#[template(path = "feed.xml")]
struct Feed {
    base: String,
    title: String,
    /// Of the page that it is the feed of.
    path: String,
    epoch: String,
    updated: Timestamp,
    events: Vec<Event>,
}

fn feed(call: &Call, title: String, path: String, changes: &[Change]) -> Answer {
    let registry = &call.registry;
    let (base, epoch) = (
        registry.site.base.clone(),
        registry.catalog.position().epoch,
    );
    let updated = changes
        .first()
        .map_or(registry.started_at, |newest| newest.at);
    render(
        &Feed {
            base,
            title,
            path,
            epoch,
            updated,
            events: changes
                .iter()
                .map(|change| Event::new(change, 10))
                .collect(),
        },
        "application/atom+xml",
    )
}

pub async fn of_all(call: Call) -> Answer {
    feed(
        &call,
        "Changes to MCP servers".into(),
        String::new(),
        &call
            .registry
            .catalog
            .recent_changes(NEWS, FEED_LENGTH)
            .await?,
    )
}

pub async fn of_server(call: Call) -> Answer {
    let name = latest_view(&call).await?.version.name;
    feed(
        &call,
        format!("Changes to {name}"),
        format!("/servers/{name}"),
        &call
            .registry
            .catalog
            .history(&name, None, FEED_LENGTH)
            .await?,
    )
}

/// It holds none of the publisher's words.
pub async fn badge(call: Call) -> Answer {
    let view = latest_view(&call).await?;
    let (message, colour) = match view.version.observed() {
        _ if view.version.official.status == Status::Deprecated => ("deprecated".into(), "#8a5a00"),
        Some(observed) if observed.outcome.is_down() => (
            wording::outcome(observed.outcome).text.to_lowercase(),
            "#b3261e",
        ),
        Some(observed) if let Some(tools) = observed.tool_count => {
            (count(tools, "tool"), "#0b6b62")
        }
        Some(observed) if observed.outcome.is_alive() => (
            wording::outcome(observed.outcome).text.to_lowercase(),
            "#0b6b62",
        ),
        _ => ("listed".into(), "#5b6470"),
    };
    let svg = Badge::style(BadgeStyle::Flat)
        .label("mcpdex")
        .message(&message)
        .message_color(colour)
        .build();
    Ok(HttpResponse::Ok()
        .content_type("image/svg+xml")
        .insert_header(("content-security-policy", "default-src 'none'"))
        .body(svg))
}

#[derive(Template)]
#[template(path = "sitemap.xml")]
struct Sitemap {
    base: String,
    /// More than one makes it an index.
    parts: usize,
    names: Vec<ServerName>,
}

pub async fn sitemap(call: Call) -> Answer {
    let mut params = call.params();
    let part = params.number("part", 1..=1_000_000);
    params.finish()?;
    let parts = if part.is_some() {
        1
    } else {
        call.registry
            .search
            .run(Query::new("", 0))
            .await?
            .total
            .div_ceil(SITEMAP_LENGTH)
    };
    let names = call
        .registry
        .catalog
        .names((part.unwrap_or(1) - 1) * SITEMAP_LENGTH, SITEMAP_LENGTH)
        .await?;
    render(
        &Sitemap {
            base: call.registry.site.base.clone(),
            parts,
            names,
        },
        "application/xml",
    )
}

pub fn robots(call: &Call) -> Answer {
    let (root, base) = (&call.registry.site.prefix, &call.registry.site.base);
    let text = format!(
        "User-agent: *\nDisallow: {root}/search\nDisallow: {root}/verify?\nSitemap: {base}/sitemap.xml\n"
    );
    Ok(HttpResponse::Ok()
        .content_type("text/plain; charset=utf-8")
        .body(text))
}
