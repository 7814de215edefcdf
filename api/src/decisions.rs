//! What waits for an approver, and deciding on a collection's members.

use actix_web::web::Data;
use mcpdex_catalog::{Act, Approved, ExpectedDigest, QueueItem, Ruling};
use mcpdex_model::{
    Digest, ServerName, Version,
    audit::{Caller, Reason},
    request::Verdict,
};
use mcpdex_service::{Answer, Approver, Json, Principal, Query, Registry, RequestedCollection};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    cursor::{self, PageParams},
    paths::CollectionPath,
};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Queue {
    items: Vec<QueueItem>,
    /// How many items there are on all pages together.
    total: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

/// The requests and holds that wait for the caller's decision, the gravest first
#[utoipa::path(
    get,
    path = "/queue",
    operation_id = "queue",
    params(PageParams),
    responses((status = 200, body = Queue)),
    security(("bearer" = []))
)]
pub async fn queue(
    registry: Data<Registry>,
    principal: Principal,
    Query(page): Query<PageParams>,
) -> Answer<Json<Queue>> {
    let offset: Option<u32> = cursor::decode(page.cursor, &registry.settings)?;
    let offset = offset.unwrap_or(0) as usize;

    let caller = Caller::of(&principal);
    let catalog = &registry.catalog;
    let queue = catalog.approval_queue(&caller, offset, page.limit).await?;

    let end = offset + page.limit;
    Ok(Json(Queue {
        items: queue.items,
        total: queue.total,
        next_cursor: (end < queue.total).then(|| cursor::encode(&end)),
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    name: ServerName,
    /// The digest of the facts that were reviewed. Only an administrator may leave it out, which
    /// approves them as they are now.
    #[schema(min_length = 1)]
    digest: Option<String>,
    /// Why. Every reader of the change log sees it.
    reason: Option<Reason>,
}

/// The version that was decided on, and the digest of its facts.
#[derive(Serialize, ToSchema)]
pub struct ApprovedServer {
    name: ServerName,
    version: Version,
    digest: Digest,
}

impl ApprovedServer {
    fn new(name: ServerName, decided: Approved) -> Self {
        Self {
            name,
            version: decided.version,
            digest: decided.digest,
        }
    }
}

/// Approve a server; 409 if its facts no longer have this digest
#[utoipa::path(
    post,
    path = "/collections/{slug}/approve",
    operation_id = "approve",
    params(CollectionPath),
    responses((status = 200, body = ApprovedServer)),
    security(("bearer" = []))
)]
pub async fn approve(
    registry: Data<Registry>,
    Approver(caller): Approver,
    Json(approval): Json<Approval>,
    RequestedCollection(collection): RequestedCollection,
) -> Answer<Json<ApprovedServer>> {
    let expected = ExpectedDigest::from_typed(approval.digest.as_deref());
    let act = Act {
        caller: &caller,
        reason: approval.reason.as_ref(),
    };
    let approved = registry
        .catalog
        .approve(&collection.spec.slug, &approval.name, &expected, act)
        .await?;
    Ok(Json(ApprovedServer::new(approval.name, approved)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct HoldRejection {
    name: ServerName,
    /// The digest of the facts that were reviewed.
    #[schema(min_length = 1)]
    digest: Option<String>,
    /// Why. Every reader of the change log sees it.
    reason: Reason,
}

/// Leave a server held, and out of the queue until it changes; 409 if it is decided or has changed
#[utoipa::path(
    post,
    path = "/collections/{slug}/reject",
    operation_id = "reject",
    params(CollectionPath),
    responses((status = 200, body = ApprovedServer)),
    security(("bearer" = []))
)]
pub async fn reject(
    registry: Data<Registry>,
    Approver(caller): Approver,
    Json(rejection): Json<HoldRejection>,
    RequestedCollection(collection): RequestedCollection,
) -> Answer<Json<ApprovedServer>> {
    let ruling = Ruling {
        verdict: Verdict::Reject,
        digest: ExpectedDigest::from_typed(rejection.digest.as_deref()),
        caller: &caller,
        reason: &rejection.reason,
    };
    let rejected = registry
        .catalog
        .decide_hold(&collection.spec.slug, &rejection.name, &ruling)
        .await?;
    Ok(Json(ApprovedServer::new(rejection.name, rejected)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MemberRemoval {
    name: ServerName,
    /// Why. Every reader of the change log sees it.
    reason: Reason,
}

#[derive(Serialize, ToSchema)]
pub struct RemovedServer {
    removed: ServerName,
}

/// Take a server out of a collection, even if its file selects it
#[utoipa::path(
    post,
    path = "/collections/{slug}/remove",
    operation_id = "remove-server",
    params(CollectionPath),
    responses((status = 200, body = RemovedServer)),
    security(("bearer" = []))
)]
pub async fn remove(
    registry: Data<Registry>,
    Approver(caller): Approver,
    Json(removal): Json<MemberRemoval>,
    RequestedCollection(collection): RequestedCollection,
) -> Answer<Json<RemovedServer>> {
    let slug = &collection.spec.slug;
    registry
        .catalog
        .remove_member(slug, &removal.name, &caller, &removal.reason)
        .await?;
    Ok(Json(RemovedServer {
        removed: removal.name,
    }))
}
