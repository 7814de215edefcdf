//! Asking a collection for a server, and deciding on that.

use actix_web::{HttpResponse, web::Data};
use mcpdex_catalog::{CatalogError, ExpectedDigest, RequestedServer, Ruling};
use mcpdex_model::{
    ServerName,
    audit::{Caller, Reason},
    diff::Difference,
    request::{Request, RequestState, Verdict, Wanted},
};
use mcpdex_service::{
    Answer, Approver, FromQuery, Json, Params, Path, Principal, Query, Registry,
    RequestedCollection, ServiceSettings,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    cursor::{self, CursorState, PageParams},
    paths::CollectionPath,
    review::{next_review_cursor, review_range},
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct RequestPath {
    /// The request's id.
    #[param(min_length = 1)]
    id: String,
}

/// It has exactly one of `name`, `url` and `package`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewRequest {
    /// A server that this registry lists.
    name: Option<ServerName>,
    /// The URL of a server that no registry lists.
    url: Option<String>,
    /// A package that no registry lists, such as `npm:@scope/server@1.2.3`.
    package: Option<String>,
    /// What the package is started with.
    #[serde(default)]
    args: Vec<String>,
    /// Why you need it. Only the collection's approvers see this, and who you are.
    reason: Reason,
}

/// Ask for a server, or join its open request; 409 if it is in already, or is excluded
#[utoipa::path(
    post,
    path = "/collections/{slug}/requests",
    operation_id = "ask",
    params(CollectionPath),
    responses((status = 201, description = "Created", body = Request)),
    security(("bearer" = []))
)]
pub async fn ask(
    registry: Data<Registry>,
    principal: Principal,
    RequestedCollection(collection): RequestedCollection,
    Json(body): Json<NewRequest>,
) -> Answer {
    let url = body.url.as_deref();
    let package = body.package.as_deref();
    let wanted =
        Wanted::from_keys(body.name, url, package, &body.args).map_err(CatalogError::Rejected)?;

    let slug = &collection.spec.slug;
    let caller = Caller::of(&principal);
    let catalog = &registry.catalog;
    let request = catalog.ask(slug, &wanted, &caller, &body.reason).await?;
    Ok(HttpResponse::Created().json(request))
}

#[derive(IntoParams)]
#[into_params(parameter_in = Query)]
pub struct StateParams {
    /// Only the requests in this state.
    #[param(inline)]
    state: Option<RequestState>,
}

impl FromQuery for StateParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            state: params.word("state"),
        })
    }
}

#[derive(Serialize, Deserialize)]
struct RequestCursor {
    offset: u32,
    state: Option<RequestState>,
}

impl CursorState for RequestCursor {
    fn checked(self, _: &ServiceSettings) -> Answer<Self> {
        Ok(self)
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequestPage {
    requests: Vec<Request>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

/// A collection's requests, the open ones first; approvers see all, and others their own
#[utoipa::path(
    get,
    path = "/collections/{slug}/requests",
    operation_id = "requests",
    params(CollectionPath, StateParams, PageParams),
    responses((status = 200, body = RequestPage)),
    security(("bearer" = []))
)]
pub async fn list(
    registry: Data<Registry>,
    principal: Principal,
    Query(params): Query<StateParams>,
    Query(page): Query<PageParams>,
    RequestedCollection(collection): RequestedCollection,
) -> Answer<Json<RequestPage>> {
    let start = RequestCursor {
        offset: 0,
        state: params.state,
    };
    let RequestCursor { offset, state } =
        cursor::decode(page.cursor, &registry.settings)?.unwrap_or(start);

    // One more than fits tells whether there is a next page.
    let caller = Caller::of(&principal);
    let mut requests = registry
        .catalog
        .requests(&collection, &caller, state, offset as usize, page.limit + 1)
        .await?;
    let has_more = requests.len() > page.limit;
    requests.truncate(page.limit);

    let next = RequestCursor {
        offset: offset.saturating_add(page.limit as u32),
        state,
    };
    Ok(Json(RequestPage {
        requests,
        next_cursor: has_more.then(|| cursor::encode(&next)),
    }))
}

/// One request, for those who asked and for approvers
#[utoipa::path(
    get,
    path = "/collections/{slug}/requests/{id}",
    operation_id = "request",
    params(CollectionPath, RequestPath),
    responses((status = 200, body = Request)),
    security(("bearer" = []))
)]
pub async fn show(
    registry: Data<Registry>,
    principal: Principal,
    RequestedCollection(collection): RequestedCollection,
    Path(path): Path<RequestPath>,
) -> Answer<Json<Request>> {
    let caller = Caller::of(&principal);
    let catalog = &registry.catalog;
    Ok(Json(catalog.request(&collection, &path.id, &caller).await?))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequestReview {
    request: Request,
    /// Absent once the request is decided, or if the server has no version left.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    server: Option<RequestedServer>,
    /// Every tool, prompt and skill, and the instructions, as added. Each is whole.
    differences: Vec<Difference>,
    /// How many differences there are on all pages together.
    total: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

/// All that approving a request would let in; 409 if its facts move between pages
#[utoipa::path(
    get,
    path = "/collections/{slug}/requests/{id}/review",
    operation_id = "review-request",
    params(CollectionPath, RequestPath, PageParams),
    responses((status = 200, body = RequestReview)),
    security(("bearer" = []))
)]
pub async fn review(
    registry: Data<Registry>,
    Approver(caller): Approver,
    Query(page): Query<PageParams>,
    RequestedCollection(collection): RequestedCollection,
    Path(path): Path<RequestPath>,
) -> Answer<Json<RequestReview>> {
    let range = review_range(page, &registry.settings)?;
    let review = registry
        .catalog
        .review_request(&collection, &path.id, &caller, &range)
        .await?;

    let digest = review.request.digest.as_ref();
    Ok(Json(RequestReview {
        next_cursor: digest.and_then(|digest| next_review_cursor(review.next_offset, digest)),
        request: review.request,
        server: review.server,
        differences: review.differences,
        total: review.total,
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    decision: Verdict,
    /// Why. Those who asked see it, and so does every reader of the change log.
    reason: Reason,
    /// The digest of the review. Only a rejection can do without.
    #[schema(min_length = 1)]
    digest: Option<String>,
}

/// Approve or reject a request; 409 if it is decided, or its facts no longer have this digest
#[utoipa::path(
    post,
    path = "/collections/{slug}/requests/{id}/decision",
    operation_id = "decide",
    params(CollectionPath, RequestPath),
    responses((status = 200, body = Request)),
    security(("bearer" = []))
)]
pub async fn decide(
    registry: Data<Registry>,
    Approver(caller): Approver,
    Json(body): Json<Decision>,
    RequestedCollection(collection): RequestedCollection,
    Path(path): Path<RequestPath>,
) -> Answer<Json<Request>> {
    let ruling = Ruling {
        verdict: body.decision,
        digest: ExpectedDigest::from_typed(body.digest.as_deref()),
        caller: &caller,
        reason: &body.reason,
    };
    let slug = &collection.spec.slug;
    let catalog = &registry.catalog;
    Ok(Json(catalog.decide_request(slug, &path.id, &ruling).await?))
}
