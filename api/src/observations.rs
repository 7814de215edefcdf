//! What was observed of a server, how that changed, and what its owner adds.

use actix_web::web::Data;
use mcpdex_catalog::{Catalog, ListedObservation, StoredVersion};
use mcpdex_model::{
    Observation, Source, VersionSelector, change::Change, grant::Grant, json::without_nul,
    observation::ListKind, text::one_line,
};
use mcpdex_service::{Answer, Body, FromQuery, Json, Params, Path, Problem, Query, Registry};
use serde::Serialize;
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::{Owner, Scope},
    cursor::{self, PageParams},
    json_text::JsonText,
    paths::ServerPath,
    streaming::Output,
};

/// As many as a crawl keeps by default.
const MAX_REPORTED_ITEMS: usize = 5000;
const MAX_DETAIL_CHARS: usize = 1000;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct VersionParams {
    /// The default is the latest.
    #[param(value_type = Option<String>)]
    version: VersionSelector,
}

impl FromQuery for VersionParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            version: params.version()?,
        })
    }
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
pub struct ObservationList {
    /// In the entry's order, and the more trusted source first.
    observations: Vec<Observation>,
}

/// The latest observation of each endpoint or package, by source
#[utoipa::path(
    get,
    path = "/servers/{name}/observations",
    operation_id = "observations",
    params(ServerPath, VersionParams),
    responses((status = 200, body = ObservationList))
)]
pub async fn list(
    registry: Data<Registry>,
    scope: Scope,
    Path(path): Path<ServerPath>,
    Query(params): Query<VersionParams>,
) -> Answer<JsonText<ObservationList>> {
    let version = match &scope.collection {
        Some(slug) => {
            registry
                .find_served(slug, &path.name, &params.version)
                .await?
        }
        None => registry.find_listed(&path.name, &params.version).await?,
    };
    let listed = registry.catalog.list_observations(&version).await?;
    if let Some(slug) = &scope.collection {
        registry.confirm_served(slug, &version).await?;
    }

    JsonText::write(async move |output| {
        output.write(r#"{"observations":["#).await;
        write_observations(output, &registry.catalog, listed).await?;
        output.write("]}").await;
        Ok(())
    })
    .await
}

/// Writes them with commas between them. Only one is in memory at a time.
pub async fn write_observations(
    output: &mut Output,
    catalog: &Catalog,
    observations: Vec<ListedObservation>,
) -> Answer<()> {
    let mut count = 0;
    for listed in observations {
        let Some(observation) = catalog.load_to_send(listed).await? else {
            continue;
        };
        output.start_item(&mut count).await;
        for piece in observation.json_pieces()? {
            output.write(&piece).await;
        }
    }
    Ok(())
}

/// An observation that somebody sends us, cut down to what we keep of one.
pub struct Report(Observation);

impl Body for Report {
    fn from_json(json: Value, _: &Registry) -> Answer<Self> {
        let mut observation: Observation =
            serde_json::from_value(without_nul(json)).map_err(Problem::unreadable_body)?;

        // A report cannot put words of its own into the registry's findings.
        observation.findings.clear();
        if let Some(detail) = &mut observation.detail {
            *detail = one_line(detail, MAX_DETAIL_CHARS);
        }
        limit_lists(&mut observation);
        Ok(Self(observation))
    }
}

/// Drops the items that have no name or URI, and those that are too many.
fn limit_lists(observation: &mut Observation) {
    for &kind in ListKind::ALL {
        let Some(items) = observation.list_mut(kind) else {
            continue;
        };
        items.retain(|item| item[kind.id_member()].is_string());
        if items.len() > MAX_REPORTED_ITEMS {
            items.truncate(MAX_REPORTED_ITEMS);
            observation.truncated.push(kind);
        }
    }
    observation.truncated.sort();
    observation.truncated.dedup();
}

/// Report an observation, as the owner or an administrator
#[utoipa::path(
    post,
    path = "/servers/{name}/observations",
    operation_id = "report",
    params(ServerPath, VersionParams),
    request_body = Observation,
    responses((status = 200, body = Observation)),
    security(("bearer" = []))
)]
pub async fn report(
    registry: Data<Registry>,
    Owner(owner): Owner,
    Json(Report(mut observation)): Json<Report>,
    Path(path): Path<ServerPath>,
    Query(params): Query<VersionParams>,
) -> Answer<Json<Observation>> {
    let version = find_owned(&registry, &owner, &path, &params).await?;

    observation.source = if owner.admin {
        Source::Operator
    } else {
        Source::Publisher
    };
    let stored = registry
        .catalog
        .report(&version, observation, &owner)
        .await?;
    Ok(Json(stored))
}

/// An unlisted server has no owner, so an administrator acts for it.
async fn find_owned(
    registry: &Registry,
    owner: &Grant,
    path: &ServerPath,
    params: &VersionParams,
) -> Answer<StoredVersion> {
    if owner.admin
        && let Some(unlisted) = registry.catalog.unlisted(&path.name).await?
        && !unlisted.is_deleted()
    {
        return Ok(unlisted);
    }
    registry.find_listed(&path.name, &params.version).await
}

pub struct HistoryParams {
    page: PageParams,
    /// The history is that of every version, but this one must exist.
    version: VersionSelector,
}

impl FromQuery for HistoryParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            page: PageParams::from_query(params)?,
            version: params.version()?,
        })
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct History {
    changes: Vec<Change>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

/// What happened to a server, newest first
#[utoipa::path(
    get,
    path = "/servers/{name}/history",
    operation_id = "history",
    params(ServerPath, PageParams),
    responses((status = 200, body = History))
)]
pub async fn history(
    registry: Data<Registry>,
    Query(params): Query<HistoryParams>,
    Path(path): Path<ServerPath>,
) -> Answer<Json<History>> {
    let name = registry
        .find_listed(&path.name, &params.version)
        .await?
        .name;
    let before = cursor::decode(params.page.cursor, &registry.settings)?;
    let limit = params.page.limit;

    let page = registry.catalog.history_page(&name, before, limit).await?;
    Ok(Json(History {
        changes: page.changes,
        next_cursor: page.next_before.map(|seq| cursor::encode(&seq)),
    }))
}

#[derive(Serialize, ToSchema)]
pub struct QueuedCrawls {
    /// How many endpoints will be crawled.
    queued: u64,
}

/// Ask for a crawl of the server's endpoints
#[utoipa::path(
    post,
    path = "/servers/{name}/crawl",
    operation_id = "crawl",
    params(ServerPath),
    responses((status = 200, body = QueuedCrawls)),
    security(("bearer" = []))
)]
pub async fn crawl(
    registry: Data<Registry>,
    Owner(owner): Owner,
    Path(path): Path<ServerPath>,
    Query(params): Query<VersionParams>,
) -> Answer<Json<QueuedCrawls>> {
    let name = find_owned(&registry, &owner, &path, &params).await?.name;
    registry.count_crawl(&name)?;

    let queued = registry.catalog.ask_for_crawl(&name).await?;
    Ok(Json(QueuedCrawls { queued }))
}
