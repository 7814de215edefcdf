//! An approver takes a server out of a collection.

use actix_web::web::Data;
use askama::Template;
use mcpdex_catalog::Collection;
use mcpdex_model::{
    ServerName,
    audit::{AuditAction, AuditRecord, Caller, MAX_REASON_CHARS},
};
use mcpdex_service::{Answer, Form, Path, Problem, Registry, RequestedCollection, SignedIn};

use super::{
    CollectionLink, decided_before,
    form::{Refusal, TypedReason, form_page, go_to},
};
use crate::{
    page::{Layout, html},
    server::ServerPath,
};

#[derive(Template)]
#[template(path = "approvals/removal.html")]
pub struct RemovalPage {
    layout: Layout,
    collection: CollectionLink,
    /// Set once the server has been removed. Until then, the page has the form.
    removal: Option<AuditRecord>,
    reason: TypedReason,
    refusal: Option<Refusal>,
}

pub async fn show(
    registry: Data<Registry>,
    SignedIn(grant): SignedIn,
    RequestedCollection(collection): RequestedCollection,
    layout: Layout,
    Path(path): Path<ServerPath>,
) -> Answer {
    collection.check_approver(&Caller::of(&grant))?;
    html(&RemovalPage::load(&registry, layout, &collection, path.name()?).await?)
}

pub async fn submit(
    registry: Data<Registry>,
    SignedIn(grant): SignedIn,
    RequestedCollection(collection): RequestedCollection,
    layout: Layout,
    Path(path): Path<ServerPath>,
    Form(reason): Form<TypedReason>,
) -> Answer {
    let caller = Caller::of(&grant);
    collection.check_approver(&caller)?;
    let name = path.name()?;

    let Err(problem) = store(&registry, &collection, &name, &caller, &reason).await else {
        return Ok(go_to(&layout, &layout.path));
    };
    let refusal = Refusal::of(problem)?;

    let page = RemovalPage::load(&registry, layout, &collection, name).await?;
    page.refused(refusal, reason)
}

async fn store(
    registry: &Registry,
    collection: &Collection,
    name: &ServerName,
    caller: &Caller,
    reason: &TypedReason,
) -> Answer<()> {
    let reason = reason.checked()?;
    let slug = &collection.spec.slug;
    let catalog = &registry.catalog;
    Ok(catalog.remove_member(slug, name, caller, &reason).await?)
}

impl RemovalPage {
    pub(super) async fn load(
        registry: &Registry,
        layout: Layout,
        collection: &Collection,
        name: ServerName,
    ) -> Answer<Self> {
        let catalog = &registry.catalog;
        let spec = &collection.spec;
        let placement = catalog.placement(collection, &name, None).await?.placement;

        let mut removal = None;
        if !placement.is_selected() {
            let last = catalog.last_decision(&spec.slug, &name).await?;
            removal = last.filter(|record| record.action == AuditAction::Removed);
            if removal.is_none() {
                return Err(Problem::new(404, "That server is not in this collection"));
            }
        }

        let recorded = removal
            .as_ref()
            .and_then(|record| record.subject.as_deref());
        let label = recorded.or(spec.subject_of(&name)).unwrap_or(&name);
        Ok(Self {
            collection: CollectionLink::new(collection),
            layout: layout.titled(format!("Removal of {label}")),
            removal,
            reason: TypedReason::default(),
            refusal: None,
        })
    }

    pub(super) fn refused(mut self, refusal: Refusal, reason: TypedReason) -> Answer {
        let earlier = self.removal.as_ref().map(decided_before);
        self.refusal = Some(earlier.map_or(refusal, Refusal::conflict));
        self.reason = reason;
        form_page(&self, self.refusal.as_ref())
    }
}
