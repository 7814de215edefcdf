//! One request. Whoever asked sees how it stands, and an approver sees all that it would let in.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::{Background, Collection, Placement, RequestedServer};
use mcpdex_model::{
    audit::{AuditRecord, Caller, MAX_REASON_CHARS},
    collection::is_unlisted,
    findings::{Finding, Rule},
    request::{Request, RequestState},
};
use mcpdex_service::{Answer, Form, Path, Query, Registry, RequestedCollection, SignedIn};
use serde::Deserialize;

use super::{
    CollectionLink,
    dossier::Dossier,
    form::{Decision, FACTS_HAVE_MOVED, Refusal, TypedReason, form_page, go_to},
    review_part::{ReviewParams, ReviewPart},
    state_chip,
};
use crate::{
    budget::PageBudget,
    chips::Chip,
    events::{self, Event},
    links::version_page,
    page::{Layout, html},
};

const DIFFERENCES_PER_EVENT: usize = 20;

#[derive(Template)]
#[template(path = "approvals/request.html")]
struct RequestPage {
    layout: Layout,
    collection: CollectionLink,
    request: Request,
    state: Chip,
    /// Where the server stands now, which can differ from what was decided.
    placement: Placement,
    decides: bool,
    /// For an approver, while the request is open and the server has a version.
    review: Option<Review>,
    reason: TypedReason,
    refusal: Option<Refusal>,
}

struct Review {
    safety_findings: Vec<Finding>,
    /// Why it cannot be approved now.
    obstacle: Option<String>,
    caveats: Vec<String>,
    last_decision: Option<AuditRecord>,
    /// What has happened to the server since it was asked for.
    events: Vec<Event>,
    dossier: Dossier,
    part: ReviewPart,
}

#[derive(Deserialize)]
pub struct RequestPath {
    id: String,
}

pub async fn show(
    registry: Data<Registry>,
    SignedIn(grant): SignedIn,
    RequestedCollection(collection): RequestedCollection,
    layout: Layout,
    Path(RequestPath { id }): Path<RequestPath>,
    Query(params): Query<ReviewParams>,
) -> Answer {
    let caller = Caller::of(&grant);
    if caller.may_decide(&collection.spec) && params.is_from_elsewhere(&layout) {
        return Ok(go_to(&layout, &layout.path));
    }
    html(&RequestPage::load(&registry, layout, &collection, &id, &caller, params).await?)
}

pub async fn decide(
    registry: Data<Registry>,
    SignedIn(grant): SignedIn,
    RequestedCollection(collection): RequestedCollection,
    layout: Layout,
    Path(RequestPath { id }): Path<RequestPath>,
    Form(decision): Form<Decision>,
) -> Answer {
    let caller = Caller::of(&grant);
    collection.check_approver(&caller)?;

    let Err(problem) = store(&registry, &collection, &id, &caller, &decision).await else {
        return Ok(go_to(&layout, &layout.path));
    };
    let refusal = Refusal::of(problem)?;

    let params = ReviewParams::keeping(&decision.reason);
    let mut page = RequestPage::load(&registry, layout, &collection, &id, &caller, params).await?;
    page.refusal = Some(overtaken(&page.request, &decision).unwrap_or(refusal));
    form_page(&page, page.refusal.as_ref())
}

async fn store(
    registry: &Registry,
    collection: &Collection,
    id: &str,
    caller: &Caller,
    decision: &Decision,
) -> Answer<Request> {
    let reason = decision.reason.checked()?;
    let ruling = decision.ruling(caller, &reason);
    let slug = &collection.spec.slug;
    Ok(registry.catalog.decide_request(slug, id, &ruling).await?)
}

/// What has happened while the approver was reading, if anything has.
fn overtaken(request: &Request, decision: &Decision) -> Option<Refusal> {
    if let Some(earlier) = &request.decision {
        let who = earlier.by.as_ref().map_or("The registry", |by| by.label());
        let why = format!("{who} has {} this request already", request.state);
        return Some(Refusal::conflict(why));
    }
    let digest = request.digest.as_ref()?;
    (!decision.is_about(digest)).then(|| Refusal::conflict(FACTS_HAVE_MOVED))
}

impl RequestPage {
    async fn load(
        registry: &Registry,
        layout: Layout,
        collection: &Collection,
        id: &str,
        caller: &Caller,
        params: ReviewParams,
    ) -> Answer<Self> {
        let catalog = &registry.catalog;
        let decides = caller.may_decide(&collection.spec);

        let mut review = None;
        let request = if decides {
            let range = params.range();
            let found = catalog
                .review_request(collection, id, caller, &range)
                .await?;
            if let Some(server) = found.server
                && let Some(background) = found.background
                && let Some(digest) = &found.request.digest
            {
                let part = params.part(&layout, digest, &found.differences, found.total)?;
                review = Some(Review::new(server, background, part));
            }
            found.request
        } else {
            catalog.request(collection, id, caller).await?
        };

        let now = catalog.placement(collection, &request.name, None).await?;
        Ok(Self {
            collection: CollectionLink::new(collection),
            layout: layout.titled(format!("Request for {}", request.label())),
            state: state_chip(&request),
            placement: now.placement,
            request,
            decides,
            review,
            reason: params.reason,
            refusal: None,
        })
    }

    fn is_open(&self) -> bool {
        self.request.state == RequestState::Open
    }

    fn is_approved(&self) -> bool {
        self.request.state == RequestState::Approved
    }

    fn is_served(&self) -> bool {
        self.placement == Placement::Served
    }

    fn is_held(&self) -> bool {
        self.placement == Placement::Held
    }

    /// The server's page in the whole registry, if it has one.
    fn server_href(&self) -> Option<String> {
        let name = &self.request.name;
        let version = self.request.version.as_ref()?;
        (!is_unlisted(name)).then(|| version_page(name, version))
    }

    /// A request for a server that is gone has no digest, and can only be rejected.
    fn digest(&self) -> &str {
        self.request.digest.as_deref().unwrap_or("none")
    }

    fn offers_approval(&self) -> bool {
        let review = self.review.as_ref();
        review.is_some_and(|review| review.obstacle.is_none() && review.part.next.is_none())
    }
}

impl Review {
    fn new(server: RequestedServer, background: Background, part: ReviewPart) -> Self {
        let mut safety_findings = server.findings;
        safety_findings.retain(|finding| finding.rule().is_some_and(Rule::is_safety));

        let mut caveats = server.caveats;
        if let Some(rule) = &server.objection {
            caveats.push(format!(
                "Even if you approve it, a rule of this collection keeps it out: {rule}."
            ));
        }
        for package in &server.mutable_packages {
            caveats.push(format!(
                "{package} has no exact version or digest, so it can change without any sign."
            ));
        }

        let mut budget = PageBudget::new();
        Self {
            safety_findings,
            obstacle: server.obstacle,
            caveats,
            last_decision: server.last_decision,
            events: events::summaries(&server.recent_changes, DIFFERENCES_PER_EVENT, &mut budget),
            dossier: Dossier::new(background),
            part,
        }
    }
}
