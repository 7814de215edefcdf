//! What one person has asked for, and what came of it.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::Placement;
use mcpdex_model::{
    audit::Caller,
    request::{Request, RequestState},
};
use mcpdex_service::{Answer, Query, Registry, SignedIn};

use super::{CollectionLink, state_chip};
use crate::{
    chips::Chip,
    links::Href,
    page::{Layout, html},
    paging::{PageNumber, Pager, offset_of},
};

const PAGE_SIZE: usize = 25;

#[derive(Template)]
#[template(path = "approvals/own_requests.html")]
struct OwnRequestsPage {
    layout: Layout,
    /// Those in which the person can ask.
    collections: Vec<CollectionLink>,
    rows: Vec<Row>,
    pager: Pager,
}

struct Row {
    request: Request,
    collection: CollectionLink,
    state: Chip,
    /// It was approved, and has been held or removed since.
    has_left: bool,
}

pub async fn show(
    registry: Data<Registry>,
    SignedIn(grant): SignedIn,
    layout: Layout,
    Query(PageNumber(page)): Query<PageNumber>,
) -> Answer {
    let catalog = &registry.catalog;
    let caller = Caller::of(&grant);
    let collections = catalog.collections().await?;

    let total = catalog.count_own_requests(&caller).await?;
    let href = |page| Href::to("/requests").page(page).into();
    let pager = Pager::new(page, PAGE_SIZE, total, href);

    let offset = offset_of(pager.page, PAGE_SIZE);
    let requests = catalog.own_requests(&collections, &caller, offset, PAGE_SIZE);

    let mut rows = Vec::new();
    for request in requests.await? {
        let mut all = collections.iter();
        if let Some(collection) = all.find(|known| known.spec.slug == request.collection) {
            let now = catalog.placement(collection, &request.name, None).await?;
            let is_served = now.placement == Placement::Served;
            rows.push(Row {
                has_left: request.state == RequestState::Approved && !is_served,
                collection: CollectionLink::new(collection),
                state: state_chip(&request),
                request,
            });
        }
    }

    html(&OwnRequestsPage {
        collections: collections.iter().map(CollectionLink::new).collect(),
        layout: layout.titled("Your requests"),
        rows,
        pager,
    })
}
