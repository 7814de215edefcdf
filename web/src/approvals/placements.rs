//! Where a server stands in each collection, for the server's page.

use mcpdex_catalog::{Placement, ServerPlacement};
use mcpdex_model::{
    ServerName, Version,
    audit::Caller,
    request::{Request, RequestState},
};
use mcpdex_service::{Answer, Registry};

use super::CollectionLink;
use crate::{
    chips::{Chip, Tone},
    links::Href,
    page::Layout,
};

/// Further collections are folded away.
pub const UNFOLDED: usize = 3;

pub struct ShownPlacement {
    pub collection: CollectionLink,
    pub state: Chip,
    /// The newest request that the viewer may see.
    pub request: Option<Link>,
    /// These three are there only if they would work.
    pub review_href: Option<String>,
    pub ask_href: Option<String>,
    pub removal_href: Option<String>,
    /// What a request would be for, if an earlier one has pinned another version.
    pub newer_version: Option<Version>,
}

pub struct Link {
    pub text: &'static str,
    pub href: String,
}

/// The collections that know the server come first.
pub async fn load(
    registry: &Registry,
    layout: &Layout,
    name: &ServerName,
) -> Answer<Vec<ShownPlacement>> {
    // Whoever has only one collection's link learns nothing of the others.
    if !layout.is_reader {
        return Ok(Vec::new());
    }

    let catalog = &registry.catalog;
    let mut all = catalog.placements(name, layout.caller.as_ref()).await?;
    all.sort_by_key(|found| found.placement == Placement::Absent && found.request.is_none());

    let shown = all
        .iter()
        .map(|found| ShownPlacement::new(found, name, layout));
    Ok(shown.collect())
}

impl ShownPlacement {
    fn new(found: &ServerPlacement, name: &ServerName, layout: &Layout) -> Self {
        let collection = CollectionLink::new(&found.collection);
        let caller = layout.caller.as_ref();
        let decides = caller.is_some_and(|caller| caller.may_decide(&found.collection.spec));

        let request = found.request.as_ref();
        let is_waiting = request.zip(caller).is_some_and(waits_for_it);
        // An approver need not ask for what they can approve at once.
        let can_review = decides && found.placement == Placement::Held;
        let can_ask = found.can_be_requested() && !is_waiting && !can_review;
        let form = Href::to(&format!("{}/request", collection.path)).param("server", name);
        let can_remove = decides && found.placement.is_selected();

        Self {
            state: state_of(found),
            request: request.map(|request| Link {
                text: request_in_words(request.state),
                href: collection.request_page(&request.id),
            }),
            review_href: can_review.then(|| collection.review_page(name)),
            ask_href: can_ask.then(|| form.into()),
            removal_href: can_remove.then(|| collection.removal_page(name)),
            newer_version: found.newer_version.clone(),
            collection,
        }
    }
}

fn waits_for_it((request, caller): (&Request, &Caller)) -> bool {
    let has_asked = request.asks.iter().any(|ask| ask.by.id == caller.actor.id);
    request.state == RequestState::Open && has_asked
}

fn state_of(found: &ServerPlacement) -> Chip {
    match found.placement {
        Placement::Served => {
            let version = found.served_version.as_deref().unwrap_or_default();
            Chip::new(format!("Approved {version}"), Tone::Good)
        }
        Placement::Held => Chip::warning("Held"),
        Placement::BreaksRule => Chip::warning("Kept out by a rule"),
        Placement::Excluded => Chip::new("Excluded", Tone::Bad),
        Placement::Removed => Chip::new("Removed by an approver", Tone::Bad),
        Placement::Absent => Chip::plain("Not approved"),
    }
}

fn request_in_words(state: RequestState) -> &'static str {
    match state {
        RequestState::Open => "See the open request",
        RequestState::Approved => "See the approved request",
        RequestState::Rejected => "See why it was rejected",
    }
}
