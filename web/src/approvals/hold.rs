//! Everything that approving one member of a collection would accept, and the form that decides.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::{Approved, Collection, Member, MemberState};
use mcpdex_model::{
    ServerName,
    audit::{AuditRecord, Caller, MAX_REASON_CHARS},
    request::Request,
};
use mcpdex_service::{Answer, Form, Path, Problem, Query, Registry, RequestedCollection, SignedIn};

use super::{
    CollectionLink, decided_before,
    dossier::Dossier,
    form::{Decision, FACTS_HAVE_MOVED, Refusal, TypedReason, form_page, go_to},
    removal::RemovalPage,
    review_part::{ReviewParams, ReviewPart},
};
use crate::{
    budget::PageBudget,
    differences::DifferenceList,
    member::ShownMember,
    page::{Layout, html},
    server::ServerPath,
};

/// Comparing takes about 40 ms for each megabyte, which a stranger must not be able to ask for.
const MAX_LIST_BYTES_FOR_A_VISITOR: usize = 3 << 20;

#[derive(Template)]
#[template(path = "approvals/hold.html")]
struct HoldPage {
    layout: Layout,
    collection: CollectionLink,
    item: ShownMember,
    last_decision: Option<AuditRecord>,
    decides: bool,
    /// The newest request for the server. Only an approver is shown it.
    request: Option<Request>,
    dossier: Dossier,
    undone: Option<DifferenceList>,
    part: ReviewPart,
    is_excerpt: bool,
    reason: TypedReason,
    refusal: Option<Refusal>,
}

pub async fn show(
    registry: Data<Registry>,
    layout: Layout,
    RequestedCollection(collection): RequestedCollection,
    Query(params): Query<ReviewParams>,
    Path(path): Path<ServerPath>,
) -> Answer {
    let caller = layout.caller.as_ref();
    let decides = caller.is_some_and(|caller| caller.may_decide(&collection.spec));
    if decides && params.is_from_elsewhere(&layout) {
        return Ok(go_to(&layout, &layout.path));
    }

    let page = HoldPage::load(&registry, layout, &collection, &path.name()?, params).await?;
    html(&page)
}

pub async fn decide(
    registry: Data<Registry>,
    SignedIn(grant): SignedIn,
    RequestedCollection(collection): RequestedCollection,
    layout: Layout,
    Path(path): Path<ServerPath>,
    Form(decision): Form<Decision>,
) -> Answer {
    let caller = Caller::of(&grant);
    collection.check_approver(&caller)?;
    let name = path.name()?;

    let Err(problem) = store(&registry, &collection, &name, &caller, &decision).await else {
        return Ok(go_to(&layout, &layout.path));
    };
    let refusal = Refusal::of(problem)?;

    // A server that has been removed meanwhile has no review.
    if collection.spec.selector_for(&name).is_none() {
        let page = RemovalPage::load(&registry, layout, &collection, name).await?;
        return page.refused(refusal, decision.reason);
    }

    let params = ReviewParams::keeping(&decision.reason);
    let mut page = HoldPage::load(&registry, layout, &collection, &name, params).await?;
    page.refusal = Some(page.overtaken(&decision).unwrap_or(refusal));
    form_page(&page, page.refusal.as_ref())
}

async fn store(
    registry: &Registry,
    collection: &Collection,
    name: &ServerName,
    caller: &Caller,
    decision: &Decision,
) -> Answer<Approved> {
    let reason = decision.reason.checked()?;
    let ruling = decision.ruling(caller, &reason);
    let slug = &collection.spec.slug;
    Ok(registry.catalog.decide_hold(slug, name, &ruling).await?)
}

impl HoldPage {
    async fn load(
        registry: &Registry,
        layout: Layout,
        collection: &Collection,
        name: &ServerName,
        params: ReviewParams,
    ) -> Answer<Self> {
        let catalog = &registry.catalog;
        let spec = &collection.spec;
        let caller = layout.caller.as_ref();
        let approver = caller.filter(|caller| caller.may_decide(spec));

        let mut range = params.range();
        if approver.is_none() {
            range.max_list_bytes = Some(MAX_LIST_BYTES_FOR_A_VISITOR);
        }
        let review = catalog.review(spec, name, &range).await?;
        let review = review.ok_or_else(Problem::server_not_found)?;
        let digest = &review.member.digest;
        let part = params.part(&layout, digest, &review.differences, review.total)?;

        let request = catalog.placement(collection, name, approver).await?.request;

        let label = spec.subject_of(name).unwrap_or(name);
        Ok(Self {
            collection: CollectionLink::new(collection),
            decides: approver.is_some(),
            layout: layout.titled(format!("Review of {label}")),
            undone: undone_differences(&review.member),
            item: ShownMember::new(&spec.slug, review.member),
            last_decision: catalog.last_decision(&spec.slug, name).await?,
            request,
            dossier: Dossier::new(review.background),
            part,
            is_excerpt: review.is_excerpt,
            reason: params.reason,
            refusal: None,
        })
    }

    fn history_path(&self) -> String {
        format!("/servers/{}/history", self.item.member.name)
    }

    fn is_held(&self) -> bool {
        self.item.member.state == MemberState::Held
    }

    /// Anybody but an approver may have come straight to the last part.
    fn has_shown_everything(&self) -> bool {
        !self.is_excerpt && (self.part.is_whole() || (self.decides && self.part.next.is_none()))
    }

    fn is_waiting(&self) -> bool {
        self.is_held() && self.item.member.rejection.is_none()
    }

    /// What has happened while the approver was reading, if anything has.
    fn overtaken(&self, decision: &Decision) -> Option<Refusal> {
        if self.is_held() && decision.is_about(&self.part.digest) {
            return None;
        }
        if self.is_waiting() {
            return Some(Refusal::conflict(FACTS_HAVE_MOVED));
        }
        let earlier = self.last_decision.as_ref()?;
        Some(Refusal::conflict(decided_before(earlier)))
    }
}

/// If the server has undone the change that it is held for, no difference is pending.
fn undone_differences(member: &Member) -> Option<DifferenceList> {
    let hold = member.hold.as_ref()?;
    if member.pending.is_some() || hold.differences.is_empty() {
        return None;
    }
    let all = &hold.differences;
    let mut list = DifferenceList::first_that_fit(all, all.len(), &mut PageBudget::new());
    list.omitted += hold.omitted.unwrap_or(0);
    Some(list)
}
