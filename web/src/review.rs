//! Everything that approving one member of a collection would accept, page by page.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::{ExpectedDigest, ReviewPage, ReviewRange};
use mcpdex_model::collection::CollectionSpec;
use mcpdex_service::{
    Answer, FromQuery, Params, Path, Problem, Query, Registry, RequestedCollection,
};

use crate::{
    budget::PageBudget,
    differences::DifferenceList,
    links::Href,
    member::ShownMember,
    page::{Layout, html},
    server::ServerPath,
};

const PAGE_LENGTH: usize = 200;
const PAGE_BYTES: usize = 512 << 10;

#[derive(Template)]
#[template(path = "review.html")]
struct Page {
    layout: Layout,
    spec: CollectionSpec,
    item: ShownMember,
    differences: DifferenceList,
    /// The numbers of the first and the last difference on this page, counted from 1.
    first: usize,
    last: usize,
    total: usize,
    next: Option<String>,
}

pub struct ReviewParams {
    /// How many differences the pages before have shown.
    after: usize,
    /// The digest on the pages before.
    digest: Option<String>,
}

impl FromQuery for ReviewParams {
    fn from_query(params: &mut Params) -> Answer<Self> {
        Ok(Self {
            after: params.number("after", 0..=u32::MAX as usize).unwrap_or(0),
            digest: params.text("digest"),
        })
    }
}

pub async fn show(
    registry: Data<Registry>,
    layout: Layout,
    RequestedCollection(collection): RequestedCollection,
    Query(params): Query<ReviewParams>,
    Path(path): Path<ServerPath>,
) -> Answer {
    let spec = collection.spec;
    let name = path.name()?;
    let range = ReviewRange {
        offset: params.after,
        max_length: PAGE_LENGTH,
        max_bytes: PAGE_BYTES,
        digest: ExpectedDigest::from_typed(params.digest.as_deref()),
    };
    let review = registry.catalog.review(&spec, &name, &range).await?;
    let review = review.ok_or_else(Problem::server_not_found)?;

    if params.after > 0 && review.differences.is_empty() {
        return Err(Problem::new(
            404,
            "This review has fewer differences; start at its first page",
        ));
    }
    let differences =
        DifferenceList::first(&review.differences, PAGE_LENGTH, &mut PageBudget::new());
    html(&Page {
        next: next_page(&layout.path, &review),
        layout: layout.titled(format!("Review of {name}")),
        first: params.after + 1,
        last: params.after + differences.shown.len(),
        total: review.total,
        differences,
        item: ShownMember::new(&spec.slug, review.member),
        spec,
    })
}

fn next_page(path: &str, review: &ReviewPage) -> Option<String> {
    let href = Href::to(path)
        .param("after", &review.next_offset?.to_string())
        .param("digest", &review.member.digest);
    Some(href.into())
}
