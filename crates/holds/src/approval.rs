//! What an approver accepted. It is stored as JSON, so its members may only be added to.
//!
//! A new member has to be an `Option`, because stored approvals lack it. See "Add a hold rule" in
//! docs/architecture.md.

use mcpdex_model::{Digest, Source, Timestamp, observation::Auth};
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
    pub(crate) opted_out: Vec<OfferSubject>,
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
    pub instructions: ApprovedList,
    #[serde(default)]
    pub skills: ApprovedList,
    /// It was approved by a release that did not list skills, and none have been seen since. The
    /// first that are seen count as approved, so that an upgrade holds nothing.
    #[serde(default = "is_from_before_skills")]
    pub awaits_skills: bool,
    pub sign_in: Option<Auth>,
    pub route: Option<Route>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ApprovedList {
    /// The whole list.
    pub list: Option<ListRef>,
    /// The comparison digest of a list that was approved although it was cut short.
    pub cut_list: Option<Digest>,
    /// This source hid this list when it was approved. It may go on hiding it until it shows it.
    pub may_stay_hidden: bool,
}

/// Every later release stores the member that this is the default of.
fn is_from_before_skills() -> bool {
    true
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
            opted_out: Vec::new(),
            offers: Vec::new(),
            accepts_first_look: false,
        };
        approval.absorb(facts);
        approval.carry_over(last, facts);
        if let Some(last) = last {
            approval.go_on_awaiting_skills(last, facts);
        }
        approval
    }

    fn go_on_awaiting_skills(&mut self, last: &Self, facts: &Facts) {
        for offer in &facts.offers {
            if offer.skills == ListState::Unknown && last.awaits(offer, ItemKind::Skills) {
                self.offer_mut(&offer.subject, offer.source).awaits_skills = true;
            }
        }
    }

    /// Whether the first list of this kind that the offer shows counts as approved.
    pub(crate) fn awaits(&self, offer: &Offer, kind: ItemKind) -> bool {
        let counterpart = self.counterpart(offer);
        kind == ItemKind::Skills && counterpart.is_some_and(|approved| approved.awaits_skills)
    }

    /// Approves the facts that are known, and no others.
    pub(crate) fn grant_exactly(facts: &Facts, now: Timestamp) -> Self {
        Self {
            accepts_first_look: false,
            ..Self::grant(facts, None, now)
        }
    }

    /// Keeps what was last approved for each subject whose own facts are not known, such as a new URL.
    pub(crate) fn carry_over(&mut self, last: Option<&Self>, facts: &Facts) {
        if let Some(last) = last {
            for kind in ItemKind::ALL {
                self.carry_lists_over(last, facts, kind);
            }
            for subject in &facts.subjects {
                self.carry_sign_in_over(last, facts, subject);
            }
        }

        let has_cut_tools = self
            .offers
            .iter()
            .any(|offer| offer.tools.cut_list.is_some());
        self.accepts_first_look = !self.has_any_tools() && !has_cut_tools;
    }

    /// Takes in, without an approver, what is known for the first time. It also notes a lapse, an
    /// opt-out or a hidden list that has ended, so that the next one holds.
    ///
    /// It runs when an approval is granted, and at each decision in which the facts break no hold
    /// rule. It must not be given facts that break one.
    pub(crate) fn absorb(&mut self, facts: &Facts) {
        self.is_proof_lapsed = facts.is_proof_lapsed;
        self.opted_out.clone_from(&facts.opted_out);
        for offer in &facts.offers {
            self.offer_mut(&offer.subject, offer.source).absorb(offer);
        }
    }

    /// A report on the whole server belongs to one version, and the others do not see it. They take
    /// it from that version's approval, or else each new version would get a first look of its own.
    pub(crate) fn take_first_look_from(&mut self, other: &Self) {
        if !self.awaits_first_look(&OfferSubject::Server) {
            return;
        }

        for theirs in &other.offers {
            if theirs.subject != OfferSubject::Server {
                continue;
            }
            for kind in ItemKind::ALL {
                let slot = self
                    .offer_mut(&theirs.subject, theirs.source)
                    .list_mut(kind);
                fill_if_unknown(&mut slot.list, theirs.list(kind).list.as_ref());
            }
        }
    }

    /// Whether all that is seen of this subject still counts as approved. That ends with its tools.
    pub(crate) fn awaits_first_look(&self, subject: &OfferSubject) -> bool {
        let has_tools = |subject| self.has_list(subject, ItemKind::Tools);
        let has_had_it = match subject {
            OfferSubject::Server => self.has_any_tools(),
            _ => has_tools(subject) || has_tools(&OfferSubject::Server),
        };
        self.accepts_first_look && !has_had_it
    }

    pub(crate) fn has_any_tools(&self) -> bool {
        self.first_offer_with(ItemKind::Tools).is_some()
    }

    fn has_list(&self, subject: &OfferSubject, kind: ItemKind) -> bool {
        self.offers
            .iter()
            .any(|offer| offer.subject == *subject && offer.list(kind).list.is_some())
    }

    /// The lists whose text has to be kept, so that a later change can be shown.
    pub fn lists(&self) -> impl Iterator<Item = &ListRef> {
        let slots = self
            .offers
            .iter()
            .flat_map(|offer| ItemKind::ALL.map(|kind| offer.list(kind)));
        slots.filter_map(|slot| slot.list.as_ref())
    }

    /// What was approved of the same subject from the same source.
    pub(crate) fn counterpart(&self, offer: &Offer) -> Option<&ApprovedOffer> {
        self.offers
            .iter()
            .find(|approved| approved.subject == offer.subject && approved.source == offer.source)
    }

    fn carry_lists_over(&mut self, last: &Self, facts: &Facts, kind: ItemKind) {
        // A report on the whole server stands for every subject.
        if self.has_list(&OfferSubject::Server, kind) {
            return;
        }

        let has_list = |offer: &ApprovedOffer| offer.list(kind).list.is_some();
        for subject in &facts.subjects {
            if !self.has_list(subject, kind)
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
            instructions: ApprovedList::default(),
            skills: ApprovedList::default(),
            awaits_skills: false,
            sign_in: None,
            route: None,
        }
    }

    pub fn list(&self, kind: ItemKind) -> &ApprovedList {
        match kind {
            ItemKind::Tools => &self.tools,
            ItemKind::Prompts => &self.prompts,
            ItemKind::Instructions => &self.instructions,
            ItemKind::Skills => &self.skills,
        }
    }

    pub fn list_mut(&mut self, kind: ItemKind) -> &mut ApprovedList {
        match kind {
            ItemKind::Tools => &mut self.tools,
            ItemKind::Prompts => &mut self.prompts,
            ItemKind::Instructions => &mut self.instructions,
            ItemKind::Skills => &mut self.skills,
        }
    }

    fn absorb(&mut self, offer: &Offer) {
        for kind in ItemKind::ALL {
            self.list_mut(kind).absorb(offer.list(kind));
        }
        self.awaits_skills &= offer.skills == ListState::Unknown;
        fill_if_unknown(&mut self.sign_in, offer.sign_in.as_ref());
        fill_if_unknown(&mut self.route, offer.route.as_ref());
    }
}

impl ApprovedList {
    pub fn has(&self, list: &ListRef) -> bool {
        let is_whole = self
            .list
            .as_ref()
            .is_some_and(|whole| whole.says_the_same_as(list));
        is_whole || self.cut_list.as_ref() == Some(&list.comparison_digest)
    }

    fn absorb(&mut self, state: &ListState) {
        if *state != ListState::Unknown {
            self.may_stay_hidden = state.hidden_because().is_some();
        }
        match state.last_seen() {
            Some(cut) if cut.is_cut_short => self.cut_list = Some(cut.comparison_digest.clone()),
            whole => fill_if_unknown(&mut self.list, whole),
        }
    }
}

pub(crate) fn fill_if_unknown<T: Clone>(slot: &mut Option<T>, value: Option<&T>) {
    if slot.is_none() {
        *slot = value.cloned();
    }
}
