//! Curating collections. Only an administrator may, but approvers can list the members.

use actix_web::{FromRequest, HttpMessage, HttpRequest, dev::Payload, web::Data};
use futures_util::future::LocalBoxFuture;
use mcpdex_catalog::{Act, Applied, ApplyMode, CatalogError, Collection, Member, MemberFilter};
use mcpdex_model::{
    Slug,
    audit::{Caller, Reason},
    collection::{CollectionFile, CollectionSpec},
};
use mcpdex_service::{
    Admin, Answer, Approver, FromQuery, Json, Params, Path, Problem, Query, Registry,
    RequestedCollection, Site, read_bytes, read_json,
};
use serde::Serialize;
use utoipa::{IntoParams, ToSchema};

use crate::{
    cursor::{self, PageParams},
    paths::CollectionPath,
};

#[derive(Serialize, ToSchema)]
#[schema(as = Collection)]
struct CollectionInfo {
    /// The base URL to give to clients. That of a `link` collection is a secret.
    url: String,
    spec: CollectionSpec,
}

impl CollectionInfo {
    fn new(collection: Collection, site: &Site) -> Self {
        Self {
            url: format!("{}/c/{}", site.base, collection.key()),
            spec: collection.spec,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct CollectionList {
    collections: Vec<CollectionInfo>,
}

/// List the collections
#[utoipa::path(
    get,
    path = "/collections",
    operation_id = "collections",
    responses((status = 200, body = CollectionList)),
    security(("bearer" = []))
)]
pub async fn list(registry: Data<Registry>, _: Admin) -> Answer<Json<CollectionList>> {
    let mut collections = Vec::new();
    for collection in registry.catalog.collections().await? {
        collections.push(CollectionInfo::new(collection, &registry.site));
    }
    Ok(Json(CollectionList { collections }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberPage {
    collection: CollectionInfo,
    members: Vec<Member>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

/// A collection's members, those that are held first
#[utoipa::path(
    get,
    path = "/collections/{slug}",
    operation_id = "members",
    params(CollectionPath, PageParams),
    responses((status = 200, body = MemberPage)),
    security(("bearer" = []))
)]
pub async fn members(
    registry: Data<Registry>,
    _: Approver,
    Query(page): Query<PageParams>,
    RequestedCollection(collection): RequestedCollection,
) -> Answer<Json<MemberPage>> {
    let offset: Option<u32> = cursor::decode(page.cursor, &registry.settings)?;
    let offset = offset.unwrap_or(0) as usize;

    // One more than fits tells whether there is a next page.
    let mut members = registry
        .catalog
        .members(&collection.spec, MemberFilter::All, offset, page.limit + 1)
        .await?;
    let has_more = members.len() > page.limit;
    members.truncate(page.limit);

    Ok(Json(MemberPage {
        collection: CollectionInfo::new(collection, &registry.site),
        members,
        next_cursor: has_more.then(|| cursor::encode(&(offset + page.limit))),
    }))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ApplyParams {
    /// Only say what would change.
    dry_run: Option<bool>,
}

impl FromQuery for ApplyParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            dry_run: params.flag("dry_run"),
        })
    }
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReasonParams {
    /// Why, for the audit records and the change log.
    #[param(value_type = Option<String>)]
    reason: Option<Reason>,
}

impl FromQuery for ReasonParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            reason: params.word("reason"),
        })
    }
}

/// A collection's file as a body, in TOML or in JSON.
pub struct FileBody(CollectionFile);

impl FromRequest for FileBody {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Answer<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        Box::pin(Self::read(request.clone(), payload.take()))
    }
}

impl FileBody {
    async fn read(request: HttpRequest, payload: Payload) -> Answer<Self> {
        let file = if request.content_type().ends_with("toml") {
            CollectionFile::parse(&read_bytes(&request, payload).await?)
        } else {
            let json = read_json(&request, payload).await?;
            serde_json::from_value(json).map_err(|error| error.to_string())
        };
        file.map(Self)
            .map_err(|why| Problem::new(422, "The body is not a collection").because(why))
    }
}

/// Apply a collection's file, sent as JSON or as application/toml
#[utoipa::path(
    put,
    path = "/collections/{slug}",
    operation_id = "apply",
    params(CollectionPath, ApplyParams, ReasonParams),
    request_body = CollectionSpec,
    responses((status = 200, body = Applied)),
    security(("bearer" = []))
)]
pub async fn apply(
    registry: Data<Registry>,
    admin: Admin,
    Query(params): Query<ApplyParams>,
    Query(ReasonParams { reason }): Query<ReasonParams>,
    FileBody(file): FileBody,
    Path(path): Path<CollectionPath>,
) -> Answer<Json<Applied>> {
    if file.slug != path.slug {
        return Err(Problem::new(400, "The body's slug must be the path's"));
    }
    let spec = file.checked().map_err(CatalogError::Rejected)?;

    let mode = if params.dry_run == Some(true) {
        ApplyMode::DryRun
    } else {
        ApplyMode::Commit
    };
    let act = Act {
        caller: &Caller::of(&admin),
        reason: reason.as_ref(),
    };
    let applied = registry.catalog.apply_collection(spec, act, mode).await?;
    Ok(Json(applied))
}

#[derive(Serialize, ToSchema)]
pub struct Removal {
    removed: Slug,
}

/// Remove a collection
#[utoipa::path(
    delete,
    path = "/collections/{slug}",
    operation_id = "remove",
    params(CollectionPath, ReasonParams),
    responses((status = 200, body = Removal)),
    security(("bearer" = []))
)]
pub async fn remove(
    registry: Data<Registry>,
    admin: Admin,
    Query(ReasonParams { reason }): Query<ReasonParams>,
    RequestedCollection(collection): RequestedCollection,
) -> Answer<Json<Removal>> {
    let slug = collection.spec.slug;
    let act = Act {
        caller: &Caller::of(&admin),
        reason: reason.as_ref(),
    };
    registry.catalog.remove_collection(&slug, act).await?;
    Ok(Json(Removal { removed: slug }))
}
