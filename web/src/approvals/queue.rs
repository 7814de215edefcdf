//! The requests and holds that wait for an approver, the gravest first.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::{Gravity, QueueItem};
use mcpdex_model::audit::Caller;
use mcpdex_service::{Answer, Problem, Query, Registry, SignedIn};

use super::CollectionLink;
use crate::{
    chips::{Chip, Tone},
    links::Href,
    page::{Layout, html},
    paging::{PageNumber, Pager, offset_of},
};

const PAGE_SIZE: usize = 50;

#[derive(Template)]
#[template(path = "approvals/queue.html")]
struct QueuePage {
    layout: Layout,
    total: usize,
    rows: Vec<Row>,
    pager: Pager,
}

struct Row {
    item: QueueItem,
    collection: CollectionLink,
    href: String,
    chips: Vec<Chip>,
}

impl Row {
    fn new(item: QueueItem, collection: CollectionLink) -> Self {
        let (href, kind) = match &item.request {
            Some(id) => (
                collection.request_page(id),
                Chip::new("Request", Tone::Accent),
            ),
            None => (collection.review_page(&item.name), Chip::warning("Held")),
        };
        let mut chips = vec![kind];
        chips.extend(gravity_chip(item.gravity));
        Self {
            item,
            collection,
            href,
            chips,
        }
    }

    fn label(&self) -> &str {
        self.item.subject.as_deref().unwrap_or(&self.item.name)
    }
}

fn gravity_chip(gravity: Gravity) -> Option<Chip> {
    match gravity {
        Gravity::SafetyWarning => Some(Chip::new("Safety warning", Tone::Bad)),
        Gravity::OtherHands => Some(Chip::new("Other owner, endpoint or sign-in", Tone::Bad)),
        Gravity::Changed | Gravity::Requested | Gravity::New | Gravity::Rejected => None,
    }
}

pub async fn show(
    registry: Data<Registry>,
    SignedIn(grant): SignedIn,
    layout: Layout,
    Query(PageNumber(page)): Query<PageNumber>,
) -> Answer {
    let catalog = &registry.catalog;
    let caller = Caller::of(&grant);
    let collections = catalog.collections_decided_by(&caller).await?;
    if collections.is_empty() && !caller.is_admin() {
        let why = "Only administrators and the approvers of a collection have a queue";
        return Err(Problem::new(403, caller.refusal(why)));
    }

    let load = |page| catalog.approval_queue(&caller, offset_of(page, PAGE_SIZE), PAGE_SIZE);
    let mut queue = load(page).await?;
    let href = |page| Href::to("/queue").page(page).into();
    let pager = Pager::new(page, PAGE_SIZE, queue.total, href);
    // The queue gets shorter as it is worked through.
    if pager.page != page {
        queue = load(pager.page).await?;
    }

    let mut rows = Vec::new();
    for item in queue.items {
        let mut all = collections.iter();
        if let Some(collection) = all.find(|known| known.spec.slug == item.collection) {
            rows.push(Row::new(item, CollectionLink::new(collection)));
        }
    }

    html(&QueuePage {
        layout: layout.titled("Queue"),
        total: queue.total,
        rows,
        pager,
    })
}
