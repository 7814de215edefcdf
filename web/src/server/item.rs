//! One tool, prompt or resource on a page of its own, which has room for a long one.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::{ListedItem, StoredVersion};
use mcpdex_model::{Observation, Timestamp, observation::ListKind};
use mcpdex_service::{Answer, FromQuery, Params, Path, Problem, Query, Registry};

use super::{ServerParams, ServerPath, find_version, observations_href};
use crate::{
    links::version_page,
    page::{Layout, html},
    parameters::Limits,
    tools::Item,
    wording,
};

const MAX_ITEM_BYTES: usize = 4 << 20;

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
    let version = find_version(&registry, &path, &params.server).await?;
    let found = load_item(&registry, &version, &params).await?;
    let server_href = version_page(&version.name, &version.version);
    item_page(layout, &version, found, server_href, "")
}

/// An item, with the observation that has it.
pub(super) struct FoundItem {
    item: Item,
    observation: Observation,
}

pub(super) async fn load_item(
    registry: &Registry,
    version: &StoredVersion,
    params: &ItemParams,
) -> Answer<FoundItem> {
    let not_listed = || Problem::new(404, "The server does not list that now");
    let catalog = &registry.catalog;
    let listed = catalog.list_observations(version).await?;
    let listed = listed
        .into_iter()
        .nth(params.observation)
        .ok_or_else(not_listed)?;
    let text = catalog
        .load_observation(listed)
        .await?
        .ok_or_else(not_listed)?;

    match text.item(params.list, params.position, MAX_ITEM_BYTES)? {
        ListedItem::Found(item) => Ok(FoundItem {
            item: Item::new(&item, params.list, &Limits::ALONE),
            observation: text.outline()?,
        }),
        ListedItem::TooLong => Err(Problem::new(
            404,
            "It is too long for a page. The API has it, among the server's observations",
        )),
        ListedItem::Absent => Err(not_listed()),
    }
}

/// `api_prefix` is the path of a collection, or empty for the whole registry.
pub(super) fn item_page(
    layout: Layout,
    version: &StoredVersion,
    found: FoundItem,
    server_href: String,
    api_prefix: &str,
) -> Answer {
    let FoundItem { item, observation } = found;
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
