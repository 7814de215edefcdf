//! Approvals as format 1 stored them, with a copy of every list. They are converted once.

use mcpdex_model::{Observation, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use crate::{Approval, Facts, ItemKind, ListRef, OfferSubject, approval::fill_if_unknown};

#[derive(Debug, Deserialize)]
pub struct CopiedApproval {
    packages: Value,
    remotes: Value,
    owners: Vec<String>,
    lapsed: bool,
    /// The approved part of each observation.
    #[serde(rename = "listings")]
    pub observations: Vec<Observation>,
    /// Some list was hidden when it was approved. Format 1 did not record which.
    #[serde(default)]
    may_hide: bool,
}

/// The lists of one of [`CopiedApproval::observations`], once they are stored by digest.
pub struct StoredLists {
    pub tools: Option<ListRef>,
    pub prompts: Option<ListRef>,
}

impl CopiedApproval {
    /// `lists` has an item for each observation. What format 1 did not record is taken from the
    /// facts of today, so that an upgrade by itself holds nothing.
    pub fn convert(self, lists: Vec<StoredLists>, facts: &Facts, at: Timestamp) -> Approval {
        let mut approval = Approval {
            at,
            packages: self.packages,
            remotes: self.remotes,
            owners: self.owners,
            is_proof_lapsed: self.lapsed,
            offers: Vec::new(),
            accepts_first_look: true,
        };

        for (observation, lists) in self.observations.into_iter().zip(lists) {
            let subject = subject_of(&observation, facts);
            let offer = approval.offer_mut(&subject, observation.source);
            fill_if_unknown(&mut offer.tools.list, lists.tools.as_ref());
            fill_if_unknown(&mut offer.prompts.list, lists.prompts.as_ref());
            fill_if_unknown(&mut offer.sign_in, observation.auth.as_ref());
        }

        for offer in &facts.offers {
            if approval.counterpart(offer).is_none() {
                continue;
            }
            let approved = approval.offer_mut(&offer.subject, offer.source);
            approved.route.clone_from(&offer.route);

            for kind in ItemKind::BOTH {
                let is_hidden = offer.list(kind).hidden_because().is_some();
                let slot = approved.list_mut(kind);
                slot.may_stay_hidden = is_hidden && (self.may_hide || slot.list.is_none());
            }
        }
        approval
    }
}

/// An imported observation can name a subject that its entry does not list. It is then stored as
/// one of the whole server.
fn subject_of(observation: &Observation, facts: &Facts) -> OfferSubject {
    let label = observation.subject_label();
    let mut offers = facts.offers.iter();
    let current = offers.find(|offer| offer.label == label && offer.source == observation.source);

    match current {
        Some(offer) => offer.subject.clone(),
        None => observation
            .subject()
            .map_or(OfferSubject::Server, OfferSubject::from),
    }
}
