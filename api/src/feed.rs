//! Everything once, and then every change: what a marketplace follows.

use actix_web::{
    HttpResponse,
    web::{Bytes, Data},
};
use futures_util::{StreamExt, stream};
use mcpdex_catalog::{Catalog, Position, StoredVersion};
use mcpdex_model::{ServerName, VersionSelector, change::Change, json};
use mcpdex_service::{Answer, FromQuery, Json, Params, Problem, Query, Registry};
use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use crate::entries::ExportedEntry;

/// A page of changes ends early once it is this large.
const PAGE_BYTES: usize = 4 << 20;

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ChangesParams {
    /// The `next` of the last answer, or the `seq` of an export.
    #[param(required = false, minimum = 0)]
    after: i64,
    /// The epoch that came with that number.
    epoch: Option<String>,
    /// Add `entry` to each change of a server: the version as an export has it now.
    #[param(required = false)]
    expand: bool,
    /// The size of a page.
    #[param(required = false, minimum = 1, maximum = 100, default = 100)]
    limit: usize,
}

impl FromQuery for ChangesParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let after = params.number("after", 0..=i64::MAX as usize).unwrap_or(0);
        Ok(Self {
            after: after as i64,
            limit: params.page_size(usize::MAX),
            epoch: params.text("epoch"),
            expand: params.flag("expand").unwrap_or(false),
        })
    }
}

#[derive(Serialize, ToSchema)]
pub struct ChangePage {
    changes: Vec<ChangeWithEntry>,
    /// Send it as `after` to go on.
    next: i64,
    epoch: String,
}

#[derive(Serialize, ToSchema)]
struct ChangeWithEntry {
    #[serde(flatten)]
    change: Change,
    /// Only with `expand=true`, and only for a change of a server.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<ExportedEntry>, nullable = false)]
    entry: Option<Box<RawValue>>,
}

/// The change log, oldest first; 410 for another epoch
#[utoipa::path(
    get,
    path = "/changes",
    operation_id = "changes",
    params(ChangesParams),
    responses((status = 200, body = ChangePage))
)]
pub async fn changes(
    registry: Data<Registry>,
    Query(params): Query<ChangesParams>,
) -> Answer<Json<ChangePage>> {
    let catalog = &registry.catalog;
    let head = catalog.refresh_position().await?;
    check_position(&params, &head)?;

    let mut page = ChangePage {
        changes: Vec::new(),
        next: params.after,
        epoch: head.epoch,
    };
    let mut bytes = 0;
    for change in catalog.changes_after(params.after, params.limit).await? {
        let mut entry = None;
        if params.expand
            && let Some(version) = version_of(catalog, &change).await?
        {
            let text = version.export_json(&catalog.observations(&version).await?);
            bytes += text.len();
            entry = RawValue::from_string(text).ok();
        }
        page.next = change.seq;
        page.changes.push(ChangeWithEntry { change, entry });
        if bytes > PAGE_BYTES {
            break;
        }
    }
    Ok(Json(page))
}

fn check_position(params: &ChangesParams, head: &Position) -> Answer<()> {
    let is_other_epoch = params
        .epoch
        .as_ref()
        .is_some_and(|epoch| *epoch != head.epoch);
    if is_other_epoch || params.after > head.seq {
        return Err(Problem::new(
            410,
            "That position is not in this log, which may have been restored since; start again from the export",
        ));
    }
    Ok(())
}

/// The version that a change is about, as it is now.
async fn version_of(catalog: &Catalog, change: &Change) -> Answer<Option<StoredVersion>> {
    // Some changes are about a namespace, a pattern or a collection.
    let Ok(name) = change.name.parse::<ServerName>() else {
        return Ok(None);
    };
    let selector = match change.version.as_deref().map(str::parse) {
        None => VersionSelector::Latest,
        Some(Ok(selector)) => selector,
        Some(Err(_)) => return Ok(None),
    };
    Ok(catalog.find(&name, &selector).await?)
}

/// One line of an export. The first is the position, and all others are entries.
#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum ExportLine {
    Position { epoch: String, seq: i64 },
    Entry(Box<ExportedEntry>),
}

/// JSON Lines: {epoch, seq} to follow the log from, then every entry with its observations
#[utoipa::path(
    get,
    path = "/export",
    operation_id = "export",
    responses((status = 200, body = ExportLine, content_type = "application/x-ndjson"))
)]
pub async fn export(registry: Data<Registry>) -> Answer {
    // The position is taken first, so a write during the export is at worst seen twice.
    let position = registry.catalog.refresh_position().await?;
    let pages = stream::try_unfold(
        (registry.catalog.clone(), None),
        async |(catalog, mut after)| {
            let lines = catalog.export_page(&mut after).await?;
            Ok::<_, Problem>((!lines.is_empty()).then(|| (Bytes::from(lines), (catalog, after))))
        },
    );
    let first_line = Bytes::from(json::to_string(&position) + "\n");
    Ok(HttpResponse::Ok()
        .content_type("application/x-ndjson")
        .insert_header(("mcpdex-epoch", position.epoch))
        .insert_header(("mcpdex-seq", position.seq))
        .streaming(stream::iter([Ok(first_line)]).chain(pages)))
}
