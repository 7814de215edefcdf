//! Asking a collection for a server, and deciding on requests and holds.
//!
//! A form that works leads to a page that shows the result. One that is refused comes back with the
//! cause, and with what was typed.

pub mod ask;
pub mod hold;
pub mod own_requests;
pub mod placements;
pub mod queue;
pub mod removal;
pub mod request;

mod dossier;
mod form;
mod review_part;

use mcpdex_catalog::Collection;
use mcpdex_model::{
    audit::AuditRecord,
    request::{Request, RequestState},
};

use crate::chips::{Chip, Tone};

/// A collection, as these pages name it and link to it.
pub struct CollectionLink {
    pub title: String,
    /// What the paths of its pages start with.
    pub path: String,
}

impl CollectionLink {
    fn new(collection: &Collection) -> Self {
        Self {
            title: collection.spec.title.clone(),
            path: format!("/c/{}", collection.spec.slug),
        }
    }

    fn request_page(&self, id: &str) -> String {
        format!("{}/requests/{id}", self.path)
    }

    fn review_page(&self, name: &str) -> String {
        format!("{}/review/{name}", self.path)
    }

    fn removal_page(&self, name: &str) -> String {
        format!("{}/remove/{name}", self.path)
    }
}

fn state_chip(request: &Request) -> Chip {
    match request.state {
        RequestState::Open => Chip::new("Waiting", Tone::Accent),
        RequestState::Approved => Chip::new("Approved", Tone::Good),
        RequestState::Rejected => Chip::new("Rejected", Tone::Bad),
    }
}

/// For the second of two approvers.
fn decided_before(decision: &AuditRecord) -> String {
    let who = decision.actor.label();
    format!("{who} has {} this server already", decision.action)
}
