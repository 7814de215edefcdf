//! Everything once, and then every change: what a marketplace follows.

use std::collections::BTreeMap;

use actix_web::{HttpResponse, web::Data};
use mcpdex_catalog::{
    Catalog, ExportForm, FilteredChanges, Position, StoredVersion, WebhookFilter,
};
use mcpdex_model::{
    NamePattern, Observation, ServerName, Slug, VersionSelector,
    change::{Change, ChangeKind},
    json,
};
use mcpdex_service::{Answer, FromQuery, Params, Problem, Query, Registry};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use crate::{
    entries::ExportedEntry,
    json_text::JsonText,
    observations::write_observations,
    streaming::{Output, streamed},
};

/// A page of changes ends early once its entries have made it this large.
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
    /// Only the changes of these kinds.
    #[param(required = false, value_type = Vec<String>)]
    kind: Vec<ChangeKind>,
    /// Only the changes in these collections, and those of the servers that they select.
    #[param(required = false)]
    collection: Vec<String>,
    /// Only the changes of these names or patterns, and of their namespaces.
    #[param(required = false, value_type = Vec<String>)]
    name: Vec<NamePattern>,
}

impl ChangesParams {
    fn filter(&self) -> Option<WebhookFilter> {
        if self.kind.is_empty() && self.collection.is_empty() && self.name.is_empty() {
            return None;
        }
        Some(WebhookFilter {
            kinds: self.kind.clone(),
            names: self.name.clone(),
            collections: self.collection.clone(),
        })
    }
}

impl FromQuery for ChangesParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let after = params.number("after", 0..=i64::MAX as usize).unwrap_or(0);
        Ok(Self {
            after: after as i64,
            limit: params.page_size(usize::MAX),
            epoch: params.text("epoch"),
            expand: params.flag("expand").unwrap_or(false),
            kind: params.list("kind", str::parse),
            collection: params.list("collection", |slug| slug.parse::<Slug>().map(String::from)),
            name: params.list("name", NamePattern::from_typed),
        })
    }
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
pub struct ChangePage {
    changes: Vec<ChangeWithEntry>,
    /// Send it as `after` to go on. It moves past what a filter skips, so a page can be empty
    /// although more follow. You have read everything when it no longer moves.
    next: i64,
    epoch: String,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct ChangeWithEntry {
    #[serde(flatten)]
    change: Change,
    /// Only with `expand=true`, and only for a change of a server.
    #[schema(nullable = false)]
    entry: Option<ExportedEntry>,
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
) -> Answer<JsonText<ChangePage>> {
    let head = registry.catalog.refresh_position().await?;
    check_position(&params, &head)?;

    JsonText::write(async move |output| {
        output.write(r#"{"changes":["#).await;
        let next = write_changes(output, &registry.catalog, &params, head.seq).await?;
        let epoch = json::to_string(&head.epoch);
        let end = format!(r#"],"next":{next},"epoch":{epoch}}}"#);
        output.write(&end).await;
        Ok(())
    })
    .await
}

/// Returns the position that the page has reached.
async fn write_changes(
    output: &mut Output,
    catalog: &Catalog,
    params: &ChangesParams,
    head: i64,
) -> Answer<i64> {
    let page = read_changes(catalog, params, head).await?;
    let mut count = 0;
    for change in page.changes {
        output.start_item(&mut count).await;
        if params.expand
            && let Some(version) = version_of(catalog, &change).await?
        {
            write_expanded(output, catalog, &change, &version).await?;
        } else {
            output.write_json(&change).await;
        }

        if output.written() > PAGE_BYTES {
            return Ok(change.seq);
        }
    }
    Ok(page.next)
}

async fn read_changes(
    catalog: &Catalog,
    params: &ChangesParams,
    head: i64,
) -> Answer<FilteredChanges> {
    let ChangesParams { after, limit, .. } = *params;
    if let Some(filter) = params.filter() {
        return Ok(catalog
            .filtered_changes(&filter, after, head, limit)
            .await?);
    }

    let changes = catalog.changes_after(after, limit).await?;
    let next = changes.last().map_or(after, |last| last.seq);
    Ok(FilteredChanges { changes, next })
}

/// Writes the change with `entry` as its last member.
async fn write_expanded(
    output: &mut Output,
    catalog: &Catalog,
    change: &Change,
    version: &StoredVersion,
) -> Answer<()> {
    let mut unclosed = json::to_string(change);
    unclosed.pop();

    output.write(&unclosed).await;
    output.write(r#","entry":"#).await;
    write_exported_entry(output, catalog, version).await?;
    output.write("}").await;
    Ok(())
}

async fn write_exported_entry(
    output: &mut Output,
    catalog: &Catalog,
    version: &StoredVersion,
) -> Answer<()> {
    let observations = catalog.list_observations(version).await?;
    if observations.is_empty() {
        output.write(&version.export_json(&[])).await;
        return Ok(());
    }

    output.write(&version.export_start()).await;
    write_observations(output, catalog, observations).await?;
    output.write(StoredVersion::EXPORT_END).await;
    Ok(())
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
        // An import can bring a version that is called `latest`.
        Some(Ok(version)) => VersionSelector::Exact(version),
        Some(Err(_)) => return Ok(None),
    };
    Ok(catalog.find(&name, &selector).await?)
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ExportParams {
    /// State each observation and each list of tools once, on a line that entries refer to.
    #[param(required = false)]
    compact: bool,
}

impl FromQuery for ExportParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            compact: params.flag("compact").unwrap_or(false),
        })
    }
}

/// One line of an export. The first is the position, and the others are entries. With
/// `compact=true`, observations and lists of tools have lines of their own.
#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum ExportLine {
    Position { epoch: String, seq: i64 },
    Entry(Box<ExportedEntry>),
    Observation(Box<ObservationLine>),
    ToolList(ToolListLine),
}

/// An observation, whose tools and instructions are in the list that it names.
#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct ObservationLine {
    observation_id: usize,
    #[schema(nullable = false)]
    tool_list_id: Option<String>,
    observation: Observation,
}

#[derive(ToSchema)]
#[schema(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct ToolListLine {
    tool_list_id: String,
    /// It has `instructions` and `tools`.
    tool_list: BTreeMap<String, Value>,
}

/// JSON Lines: {epoch, seq} to follow the log from, then every entry with its observations
#[utoipa::path(
    get,
    path = "/export",
    operation_id = "export",
    params(ExportParams),
    responses((status = 200, body = ExportLine, content_type = "application/x-ndjson"))
)]
pub async fn export(registry: Data<Registry>, Query(params): Query<ExportParams>) -> Answer {
    let form = if params.compact {
        ExportForm::Compact
    } else {
        ExportForm::Whole
    };

    // The position is taken first, so a write during the export is at worst seen twice.
    let position = registry.catalog.refresh_position().await?;

    let mut response = HttpResponse::Ok();
    response
        .content_type("application/x-ndjson")
        .insert_header(("mcpdex-epoch", position.epoch.as_str()))
        .insert_header(("mcpdex-seq", position.seq));
    Ok(response.body(streamed(async move |output| {
        write_export(output, &registry.catalog, &position, form).await
    })))
}

async fn write_export(
    output: &mut Output,
    catalog: &Catalog,
    position: &Position,
    form: ExportForm,
) -> Answer<()> {
    output.write_json(position).await;
    output.write("\n").await;

    let mut export = catalog.export(form);
    while let Some(piece) = export.next_piece().await? {
        output.write(&piece).await;
    }
    Ok(())
}
