//! Reading entries, from the whole catalogue or from one collection.

use actix_web::web::Data;
use mcpdex_catalog::{Catalog, ListFilter, StoredVersion, VersionWalk};
use mcpdex_model::{ServerName, Timestamp, VersionSelector};
use mcpdex_search::Facet;
use mcpdex_service::{Answer, FromQuery, Params, Path, Problem, Query, Registry};
use utoipa::{
    IntoParams,
    openapi::path::{Parameter, ParameterIn},
};

use crate::{
    access::Scope,
    cursor::{self, PageParams},
    entries::{Entry, List},
    json_text::JsonText,
    list_page,
    list_query::ListQuery,
    paths::{ServerPath, VersionPath},
    search::filter_parameters,
    streaming::Output,
};

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListParams {
    #[param(ignore)]
    page: PageParams,
    /// Part of a name, or any text. The best matches come first. `q` is an alias.
    search: Option<String>,
    /// `latest`, or an exact version.
    version: Option<String>,
    /// An RFC 3339 time. Only what was written here since, deletions included.
    #[param(value_type = Option<String>)]
    updated_since: Option<Timestamp>,
    /// Show deleted versions too.
    include_deleted: Option<bool>,
    #[param(ignore)]
    filters: Filters,
}

/// They are sorted, so that they equal a cursor's in whatever order they were sent.
struct Filters(Vec<(Facet, String)>);

impl IntoParams for Filters {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        filter_parameters(
            "Only servers that the search finds with this filter; repeat it for alternatives.",
        )
    }
}

impl FromQuery for ListParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        let page = PageParams::from_query(params)?;
        let include_deleted = params.flag("include_deleted");
        let search = params.search_text().filter(|text| !text.trim().is_empty());
        let updated_since = params.text("updated_since").map(parse_time).transpose()?;
        let mut filters = params.filters();
        filters.sort();

        check_sync(updated_since, include_deleted)?;

        Ok(Self {
            page,
            search,
            version: params.text("version"),
            updated_since,
            include_deleted,
            filters: Filters(filters),
        })
    }
}

impl ListParams {
    /// A cursor's position means nothing in the results of another search.
    fn contradict(&self, carried: &ListQuery) -> bool {
        let has_other_text = self.search.is_some() && self.search != carried.search;
        let has_other_filters = !self.filters.0.is_empty() && self.filters.0 != carried.filters;
        has_other_text || has_other_filters
    }
}

fn check_sync(updated_since: Option<Timestamp>, include_deleted: Option<bool>) -> Answer<()> {
    if updated_since.is_some() && include_deleted == Some(false) {
        return Err(Problem::new(
            400,
            "Cannot set include_deleted=false when using updated_since: a sync must see deletions",
        ));
    }
    Ok(())
}

fn parse_time(text: String) -> Answer<Timestamp> {
    // The plus of an offset arrives as a space if the client did not escape it.
    text.replace(' ', "+").parse().map_err(|why: String| {
        let detail = "Invalid updated_since format: expected an RFC3339 timestamp";
        Problem::new(400, detail).because(why)
    })
}

/// List versions, by name and then version
#[utoipa::path(
    get,
    path = "/servers",
    operation_id = "list-servers",
    params(PageParams, ListParams, Filters),
    responses((status = 200, body = List))
)]
pub async fn list(
    registry: Data<Registry>,
    scope: Scope,
    Query(mut params): Query<ListParams>,
) -> Answer<JsonText<List>> {
    let carried: Option<ListQuery> = cursor::decode(params.page.cursor.take(), &registry.settings)?;
    if let Some(carried) = &carried
        && params.contradict(carried)
    {
        let detail = "The cursor belongs to another search; leave it out to start again";
        return Err(Problem::new(400, detail));
    }
    let Ok(version) = params.version.map(VersionSelector::try_from).transpose() else {
        // No entry has an ill-formed version.
        return Ok(List::of(&[], None));
    };

    // A parameter that is sent again takes the place of the cursor's.
    let carried = carried.unwrap_or_else(|| ListQuery {
        filters: params.filters.0,
        ..ListQuery::default()
    });
    let updated_since = params.updated_since.or(carried.updated_since);
    check_sync(updated_since, params.include_deleted)?;
    let asks_for_deleted = params.include_deleted.unwrap_or(carried.include_deleted);
    let query = ListQuery {
        search: params.search.or(carried.search),
        version: version.or(carried.version),
        updated_since,
        include_deleted: asks_for_deleted || updated_since.is_some(),
        ..carried
    };

    list_page::answer(query, &registry, scope, params.page.limit).await
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LookUpParams {
    /// Show deleted versions too.
    #[param(required = false)]
    include_deleted: bool,
}

impl FromQuery for LookUpParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            include_deleted: params.flag("include_deleted").unwrap_or(false),
        })
    }
}

/// List a server's versions, newest first
#[utoipa::path(
    get,
    path = "/servers/{name}/versions",
    operation_id = "list-versions",
    params(ServerPath, LookUpParams),
    responses((status = 200, body = List))
)]
pub async fn versions(
    registry: Data<Registry>,
    scope: Scope,
    Query(params): Query<LookUpParams>,
    Path(path): Path<ServerPath>,
) -> Answer<JsonText<List>> {
    let catalog = &registry.catalog;
    // In a collection the name has to be exact. Elsewhere its case may be off.
    let name = match scope.collection {
        Some(_) => Some(path.name),
        None => catalog.resolve(&path.name).await?,
    };
    let name = name.ok_or_else(Problem::server_not_found)?;
    let filter = ListFilter {
        include_deleted: params.include_deleted,
        collection: scope.collection,
        ..ListFilter::default()
    };

    let versions = catalog.walk_newest_first(name, filter).await?;
    JsonText::write(async |output| write_versions(output, versions).await).await
}

/// This list has no pages, and can be tens of megabytes long.
async fn write_versions(output: &mut Output, mut versions: VersionWalk) -> Answer<()> {
    output.write(List::START).await;
    let mut count = 0;
    while let Some(version) = versions.next().await? {
        output.start_item(&mut count).await;
        output.write(&version.entry_json()).await;
    }

    if count == 0 {
        return Err(Problem::server_not_found());
    }
    output.write(&List::end(count, None)).await;
    Ok(())
}

/// Get one version
#[utoipa::path(
    get,
    path = "/servers/{name}/versions/{version}",
    operation_id = "get-version",
    params(VersionPath, LookUpParams),
    responses((status = 200, body = Entry))
)]
pub async fn version(
    registry: Data<Registry>,
    scope: Scope,
    Query(params): Query<LookUpParams>,
    Path(path): Path<VersionPath>,
) -> Answer<JsonText<Entry>> {
    for selector in path.version.spellings() {
        let is_of_catalogue = scope.collection.is_none();
        if is_of_catalogue && let Some(entry) = registry.entry_cache.get(&path.name, &selector) {
            return Ok(JsonText::new(entry.to_json()));
        }

        let read_at = registry.catalog.freshness().now();
        let Some(found) = find(&registry.catalog, &scope, &path.name, selector).await? else {
            continue;
        };
        if is_of_catalogue {
            registry.entry_cache.offer(&found, read_at);
        }
        if found.is_deleted() && !params.include_deleted {
            break;
        }
        return Ok(Entry::of(&found));
    }
    Err(Problem::server_not_found())
}

/// Finds a deleted version too.
async fn find(
    catalog: &Catalog,
    scope: &Scope,
    name: &ServerName,
    selector: VersionSelector,
) -> Answer<Option<StoredVersion>> {
    let Some(slug) = &scope.collection else {
        return Ok(catalog.find(name, &selector).await?);
    };

    let filter = ListFilter {
        collection: Some(slug.clone()),
        names: Some(vec![name.clone()]),
        version: Some(selector),
        include_deleted: true,
        ..ListFilter::default()
    };
    Ok(catalog.list(&filter, None, 1).await?.pop())
}
