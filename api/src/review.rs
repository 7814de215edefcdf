//! Everything that approving a member of a collection would accept.

use actix_web::web::Data;
use mcpdex_catalog::{CatalogError, ExpectedDigest, Member, ReviewRange};
use mcpdex_model::{Digest, diff::Difference};
use mcpdex_service::{
    Answer, Approver, Json, Path, Problem, Query, Registry, RequestedCollection, ServiceSettings,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    cursor::{self, CursorState, PageParams},
    paths::{CollectionPath, ServerPath},
};

/// A page ends early once its differences are this large.
const PAGE_BYTES: usize = 1 << 20;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    member: Member,
    /// The gravest first, and each of them whole. Tools that were never approved count as added.
    differences: Vec<Difference>,
    /// How many differences there are on all pages together.
    total: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct ReviewCursor {
    offset: usize,
    /// All pages have to be of the same facts.
    digest: Digest,
}

impl CursorState for ReviewCursor {
    fn checked(self, _: &ServiceSettings) -> Answer<Self> {
        Ok(self)
    }
}

pub fn review_range(page: PageParams, settings: &ServiceSettings) -> Answer<ReviewRange> {
    let mut range = ReviewRange {
        max_length: page.limit,
        max_bytes: PAGE_BYTES,
        ..ReviewRange::ALL
    };
    if let Some(cursor) = cursor::decode::<ReviewCursor>(page.cursor, settings)? {
        range.offset = cursor.offset;
        range.digest = ExpectedDigest::Exactly(cursor.digest);
    }
    Ok(range)
}

pub fn next_review_cursor(next_offset: Option<usize>, digest: &Digest) -> Option<String> {
    Some(cursor::encode(&ReviewCursor {
        offset: next_offset?,
        digest: digest.clone(),
    }))
}

/// Every difference that approving a member would accept; 409 if its facts move between pages
#[utoipa::path(
    get,
    path = "/collections/{slug}/review/{name}",
    operation_id = "review",
    params(CollectionPath, ServerPath, PageParams),
    responses((status = 200, body = Review)),
    security(("bearer" = []))
)]
pub async fn review(
    registry: Data<Registry>,
    _: Approver,
    Query(page): Query<PageParams>,
    RequestedCollection(collection): RequestedCollection,
    Path(path): Path<ServerPath>,
) -> Answer<Json<Review>> {
    let range = review_range(page, &registry.settings)?;
    let spec = &collection.spec;
    let Some(review) = registry.catalog.review(spec, &path.name, &range).await? else {
        let no_such_member = CatalogError::no_such_member(&spec.slug, &path.name);
        return Err(Problem::new(404, no_such_member.to_string()));
    };

    let next_cursor = next_review_cursor(review.next_offset, &review.member.digest);
    Ok(Json(Review {
        member: review.member,
        differences: review.differences,
        total: review.total,
        next_cursor,
    }))
}
