//! One tool, prompt or resource on a page of its own, which has room for a long one.

use actix_web::web::Data;
use askama::Template;
use mcpdex_model::{Timestamp, observation::ListKind};
use mcpdex_service::{Answer, FromQuery, Params, Path, Problem, Query, Registry, ServerView};

use super::{ServerParams, ServerPath, find_view, observations_href};
use crate::{
    links::version_page,
    page::{Layout, html},
    parameters::Limits,
    tools::Item,
    wording,
};

#[derive(Template)]
#[template(path = "server/item.html")]
struct ItemPage {
    layout: Layout,
    server_name: String,
    server_href: String,
    api_href: String,
    source: &'static str,
    listed_at: Option<Timestamp>,
    /// The version is not the latest, and the item is from an endpoint that versions share.
    may_be_newer: bool,
    item: Item,
}

pub struct ItemParams {
    /// The position of the observation among those of the version, from 0.
    observation: usize,
    list: ListKind,
    /// The position of the item in that list, from 0.
    position: usize,
    pub(super) server: ServerParams,
}

impl FromQuery for ItemParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            observation: params.number("observation", 0..=usize::MAX).unwrap_or(0),
            list: params.word("list").unwrap_or(ListKind::Tools),
            position: params.number("position", 0..=usize::MAX).unwrap_or(0),
            server: ServerParams::from_query(params)?,
        })
    }
}

pub async fn show_item(
    registry: Data<Registry>,
    layout: Layout,
    Path(path): Path<ServerPath>,
    Query(params): Query<ItemParams>,
) -> Answer {
    let view = find_view(&registry, &path, &params.server).await?;
    let server_href = version_page(&view.version.name, &view.version.version);
    item_page(layout, &view, &params, server_href, "")
}

/// `api_prefix` is the path of a collection, or empty for the whole registry.
pub(super) fn item_page(
    layout: Layout,
    view: &ServerView,
    params: &ItemParams,
    server_href: String,
    api_prefix: &str,
) -> Answer {
    let not_listed = || Problem::new(404, "The server does not list that now");
    let stored = view.stored_observations.get(params.observation);
    let observation = &stored.ok_or_else(not_listed)?.observation;
    let list = observation.list(params.list).ok_or_else(not_listed)?;
    let listed = list.get(params.position).ok_or_else(not_listed)?;

    let version = &view.version;
    let item = Item::new(listed, params.list, &Limits::ALONE);
    html(&ItemPage {
        server_name: version.name.to_string(),
        server_href,
        api_href: observations_href(&format!("{}{api_prefix}", layout.root), version),
        source: wording::source(observation.source),
        listed_at: observation.tools_checked_at.or(observation.checked_at),
        may_be_newer: observation.url.is_some() && !version.official.is_latest,
        layout: layout.titled(&item.name),
        item,
    })
}
