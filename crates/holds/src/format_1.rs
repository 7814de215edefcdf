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

/// One version's approval, with what its conversion needs.
pub struct Unconverted {
    pub approval: CopiedApproval,
    /// For each of its observations, the lists, which are now stored by digest.
    pub lists: Vec<Vec<ListRef>>,
    /// The facts of its version today.
    pub facts: Facts,
    pub is_held: bool,
    /// Format 1 has no time of approval, so this only has to put the versions in order.
    pub at: Timestamp,
}

/// Converts the approvals of one name. What format 1 did not record is taken from the facts of
/// today, so that an upgrade by itself holds nothing.
pub fn convert(versions: &[Unconverted]) -> Vec<Approval> {
    let mut approvals: Vec<Approval> = versions.iter().map(Unconverted::convert).collect();

    // Format 1 forgot the approved tools when a version with unknown tools was approved.
    let with_tools = approvals.iter().filter(|approval| approval.has_any_tools());
    let last_with_tools = with_tools.max_by_key(|approval| approval.at).cloned();
    for (approval, version) in approvals.iter_mut().zip(versions) {
        let last = last_with_tools
            .as_ref()
            .filter(|_| !approval.has_any_tools());
        approval.carry_over(last, &version.facts);
        for offer in &mut approval.offers {
            offer.awaits_skills = offer.skills.list.is_none();
        }
    }
    approvals
}

impl Unconverted {
    fn convert(&self) -> Approval {
        let copied = &self.approval;
        let mut approval = Approval {
            at: self.at,
            packages: copied.packages.clone(),
            remotes: copied.remotes.clone(),
            owners: copied.owners.clone(),
            is_proof_lapsed: copied.lapsed,
            opted_out: Vec::new(),
            offers: Vec::new(),
            accepts_first_look: false,
        };

        for (observation, lists) in copied.observations.iter().zip(&self.lists) {
            let offer = approval.offer_mut(&self.subject_of(observation), observation.source);
            fill_if_unknown(&mut offer.sign_in, observation.auth.as_ref());
            for list in lists {
                fill_if_unknown(&mut offer.list_mut(list.kind).list, Some(list));
            }
        }

        if self.is_held {
            self.record_routes(&mut approval);
        } else {
            self.absorb_facts(&mut approval);
        }
        approval
    }

    /// A redirect that format 1 did not hold for must not appear as a change in a review.
    fn record_routes(&self, approval: &mut Approval) {
        for offer in &self.facts.offers {
            if approval.counterpart(offer).is_some() {
                let approved = approval.offer_mut(&offer.subject, offer.source);
                approved.route.clone_from(&offer.route);
            }
        }
    }

    fn absorb_facts(&self, approval: &mut Approval) {
        let copied = approval.clone();
        approval.absorb(&self.facts);
        if self.approval.may_hide {
            return;
        }

        // Approved tools that are hidden now went stale just before the upgrade. Their hold is due.
        for offer in copied
            .offers
            .iter()
            .filter(|offer| offer.tools.list.is_some())
        {
            let approved = approval.offer_mut(&offer.subject, offer.source);
            for kind in ItemKind::ALL {
                approved.list_mut(kind).may_stay_hidden = false;
            }
        }
    }

    /// An imported observation can name a subject that its entry does not list. It is then stored
    /// as one of the whole server.
    fn subject_of(&self, observation: &Observation) -> OfferSubject {
        let label = observation.subject_label();
        let mut offers = self.facts.offers.iter();
        let current =
            offers.find(|offer| offer.label == label && offer.source == observation.source);

        match current {
            Some(offer) => offer.subject.clone(),
            None => observation
                .subject()
                .map_or(OfferSubject::Server, OfferSubject::from),
        }
    }
}
