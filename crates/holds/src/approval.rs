//! What an approver accepted. It is stored as JSON, so its members may only be added to.

use mcpdex_model::{Source, Timestamp, observation::Auth};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Facts, ItemKind, ListRef, ListState, Offer, OfferSubject, Route, baseline};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub(crate) at: Timestamp,
    pub(crate) packages: Value,
    pub(crate) remotes: Value,
    pub(crate) owners: Vec<String>,
    pub(crate) is_proof_lapsed: bool,
    pub(crate) offers: Vec<ApprovedOffer>,
    /// No tools were known or had ever been approved, and the approver accepted that. What each
    /// remote or package shows at the first look then counts as approved.
    pub(crate) accepts_first_look: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ApprovedOffer {
    pub subject: OfferSubject,
    pub source: Source,
    pub tools: ApprovedList,
    pub prompts: ApprovedList,
    pub sign_in: Option<Auth>,
    pub route: Option<Route>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ApprovedList {
    pub list: Option<ListRef>,
    /// This source hid this list when it was approved. It may go on hiding it until it shows it.
    pub may_stay_hidden: bool,
}

impl Approval {
    /// Approves the facts as they are. Where they are unknown, what was last approved still counts.
    pub(crate) fn grant(facts: &Facts, last: Option<&Self>, now: Timestamp) -> Self {
        let mut approval = Self {
            at: now,
            packages: facts.packages.clone(),
            remotes: facts.remotes.clone(),
            owners: facts.owners.clone(),
            is_proof_lapsed: facts.is_proof_lapsed,
            offers: Vec::new(),
            accepts_first_look: false,
        };
        approval.absorb(facts);

        if let Some(last) = last {
            for kind in ItemKind::BOTH {
                approval.carry_lists_over(last, facts, kind);
            }
            for subject in &facts.subjects {
                approval.carry_sign_in_over(last, facts, subject);
            }
        }

        approval.accepts_first_look = approval.first_offer_with(ItemKind::Tools).is_none();
        approval
    }

    /// Adds what the approval does not have yet. The facts must break none of the hold rules.
    pub(crate) fn absorb(&mut self, facts: &Facts) {
        self.is_proof_lapsed = facts.is_proof_lapsed;
        for offer in &facts.offers {
            self.offer_mut(&offer.subject, offer.source).absorb(offer);
        }
    }

    /// Takes over what another version's approval knows of a list that this one cannot see.
    ///
    /// Otherwise an old version that hides its tools would be a way round the rules: each new version
    /// would be compared with its approval, and get another first look or go back to an old list.
    pub(crate) fn learn_from(&mut self, other: &Self) {
        for kind in ItemKind::BOTH {
            for theirs in &other.offers {
                let their_list = theirs.list(kind);
                if their_list.list.is_none() {
                    continue;
                }

                let is_first_look =
                    self.accepts_first_look && self.waits_for(&theirs.subject, kind);
                let is_newer =
                    other.at > self.at && !their_list.may_stay_hidden && self.hides(theirs, kind);
                if is_first_look || is_newer {
                    self.take_list(&theirs.subject, theirs, kind);
                }
            }
        }
    }

    fn hides(&self, like: &ApprovedOffer, kind: ItemKind) -> bool {
        self.offers.iter().any(|offer| {
            let is_counterpart = offer.subject == like.subject && offer.source == like.source;
            is_counterpart && offer.list(kind).may_stay_hidden
        })
    }

    fn waits_for(&self, subject: &OfferSubject, kind: ItemKind) -> bool {
        if *subject == OfferSubject::Server {
            return self.first_offer_with(kind).is_none();
        }

        let of_subject = || self.offers.iter().filter(|offer| offer.subject == *subject);
        of_subject().next().is_some() && of_subject().all(|offer| offer.list(kind).list.is_none())
    }

    /// The lists whose text has to be kept, so that a later change can be shown.
    pub fn lists(&self) -> impl Iterator<Item = &ListRef> {
        let slots = self
            .offers
            .iter()
            .flat_map(|offer| [&offer.tools, &offer.prompts]);
        slots.filter_map(|slot| slot.list.as_ref())
    }

    /// What was approved of the same subject from the same source.
    pub(crate) fn counterpart(&self, offer: &Offer) -> Option<&ApprovedOffer> {
        self.offers
            .iter()
            .find(|approved| approved.subject == offer.subject && approved.source == offer.source)
    }

    /// Keeps the last approved list for each subject whose own is not known, such as a new URL.
    fn carry_lists_over(&mut self, last: &Self, facts: &Facts, kind: ItemKind) {
        // A report on the whole server stands for every subject.
        if facts.knows(&OfferSubject::Server, kind) {
            return;
        }

        let has_list = |offer: &ApprovedOffer| offer.list(kind).list.is_some();
        for subject in &facts.subjects {
            if !facts.knows(subject, kind)
                && let Some(earlier) = baseline::predecessor(last, facts, subject, has_list)
            {
                self.take_list(subject, earlier, kind);
            }
        }

        // However the entry was rearranged, what was approved is not forgotten.
        if self.first_offer_with(kind).is_none()
            && let Some(earlier) = last.first_offer_with(kind)
        {
            self.take_list(&OfferSubject::Server, earlier, kind);
        }
    }

    fn take_list(&mut self, subject: &OfferSubject, earlier: &ApprovedOffer, kind: ItemKind) {
        let slot = self.offer_mut(subject, earlier.source).list_mut(kind);
        slot.list.clone_from(&earlier.list(kind).list);
    }

    fn first_offer_with(&self, kind: ItemKind) -> Option<&ApprovedOffer> {
        self.offers
            .iter()
            .find(|offer| offer.list(kind).list.is_some())
    }

    fn carry_sign_in_over(&mut self, last: &Self, facts: &Facts, subject: &OfferSubject) {
        let has_crawled_sign_in =
            |offer: &ApprovedOffer| offer.source == Source::Crawl && offer.sign_in.is_some();
        let is_url = matches!(subject, OfferSubject::Url(_));

        if is_url
            && let Some(earlier) = baseline::predecessor(last, facts, subject, has_crawled_sign_in)
        {
            let offer = self.offer_mut(subject, Source::Crawl);
            fill_if_unknown(&mut offer.sign_in, earlier.sign_in.as_ref());
        }
    }

    pub(crate) fn offer_mut(
        &mut self,
        subject: &OfferSubject,
        source: Source,
    ) -> &mut ApprovedOffer {
        let is_wanted = |offer: &ApprovedOffer| offer.subject == *subject && offer.source == source;
        let position = self.offers.iter().position(is_wanted).unwrap_or_else(|| {
            self.offers
                .push(ApprovedOffer::empty(subject.clone(), source));
            self.offers.len() - 1
        });
        &mut self.offers[position]
    }
}

impl ApprovedOffer {
    fn empty(subject: OfferSubject, source: Source) -> Self {
        Self {
            subject,
            source,
            tools: ApprovedList::default(),
            prompts: ApprovedList::default(),
            sign_in: None,
            route: None,
        }
    }

    pub fn list(&self, kind: ItemKind) -> &ApprovedList {
        match kind {
            ItemKind::Tools => &self.tools,
            ItemKind::Prompts => &self.prompts,
        }
    }

    pub fn list_mut(&mut self, kind: ItemKind) -> &mut ApprovedList {
        match kind {
            ItemKind::Tools => &mut self.tools,
            ItemKind::Prompts => &mut self.prompts,
        }
    }

    fn absorb(&mut self, offer: &Offer) {
        for kind in ItemKind::BOTH {
            let slot = self.list_mut(kind);
            match offer.list(kind) {
                ListState::Unknown => {}
                ListState::Hidden(_) => slot.may_stay_hidden = true,
                ListState::Known(list) => {
                    slot.may_stay_hidden = false;
                    fill_if_unknown(&mut slot.list, Some(list));
                }
            }
        }
        fill_if_unknown(&mut self.sign_in, offer.sign_in.as_ref());
        fill_if_unknown(&mut self.route, offer.route.as_ref());
    }
}

pub(crate) fn fill_if_unknown<T: Clone>(slot: &mut Option<T>, value: Option<&T>) {
    if slot.is_none() {
        *slot = value.cloned();
    }
}
