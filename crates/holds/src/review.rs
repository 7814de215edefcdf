//! What an approver has to be shown of a version: all that approving it would accept.

use std::fmt;

use mcpdex_model::{Digest, findings::Finding, text::count};

use crate::{
    Approval, Departure, Facts, HiddenBecause, ItemKind, ListChange, ListRef, Offer, OfferSubject,
    Route,
    baseline::{self, Expected},
    digest::digest,
    rules,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Review {
    pub digest: Digest,
    pub safety_findings: Vec<Finding>,
    /// How the facts differ from the last approval. `None` if they don't, or if there is none.
    pub departure: Option<Departure>,
    /// Lists that have nothing approved to be compared with, so that all their items are new.
    pub new_lists: Vec<ListChange>,
    pub caveats: Vec<Caveat>,
}

/// Something that an approver should know, and that no difference shows.
#[derive(Debug, Clone, PartialEq)]
pub enum Caveat {
    /// When they arrive, they are compared with approved tools.
    ToolsUnknown {
        subject: OfferSubject,
    },
    /// When they arrive, they count as approved.
    ToolsUnknownAndAccepted {
        subject: OfferSubject,
    },
    Hidden {
        subject: OfferSubject,
        reason: HiddenBecause,
    },
    NewList {
        subject: OfferSubject,
        kind: ItemKind,
        length: usize,
    },
    Redirects {
        subject: OfferSubject,
        origin: String,
    },
    PastLimit {
        subjects: usize,
    },
}

impl Review {
    pub fn new(facts: &Facts, last: Option<&Approval>) -> Self {
        let mut review = Self {
            digest: digest(facts, last),
            safety_findings: distinct_safety_findings(facts),
            departure: last.and_then(|approval| rules::departure(approval, facts)),
            new_lists: Vec::new(),
            caveats: Vec::new(),
        };

        for offer in &facts.offers {
            review.note_lists(offer, facts, last);
            review.note_redirect(offer);
        }
        review.note_unknown_tools(facts, last);
        if facts.subjects_past_limit > 0 {
            review.add_caveat(Caveat::PastLimit {
                subjects: facts.subjects_past_limit,
            });
        }
        review
    }

    fn note_lists(&mut self, offer: &Offer, facts: &Facts, last: Option<&Approval>) {
        for kind in ItemKind::BOTH {
            if let Some(reason) = offer.list(kind).hidden_because() {
                self.add_caveat(Caveat::Hidden {
                    subject: offer.subject.clone(),
                    reason,
                });
            }

            let is_first_look = last.is_none_or(|approval| {
                baseline::expected_list(approval, facts, offer, kind) == Expected::Anything
            });
            if is_first_look && let Some(list) = offer.list(kind).known() {
                self.note_new_list(offer, list);
            }
        }
    }

    fn note_new_list(&mut self, offer: &Offer, list: &ListRef) {
        let change = ListChange {
            before: None,
            after: list.clone(),
        };
        if !self
            .new_lists
            .iter()
            .any(|other| other.key() == change.key())
        {
            self.new_lists.push(change);
        }

        if list.length > 0 {
            self.add_caveat(Caveat::NewList {
                subject: offer.subject.clone(),
                kind: list.kind,
                length: list.length,
            });
        }
    }

    fn note_redirect(&mut self, offer: &Offer) {
        if let Some(Route::RedirectedTo(origin)) = &offer.route {
            self.add_caveat(Caveat::Redirects {
                subject: offer.subject.clone(),
                origin: origin.clone(),
            });
        }
    }

    fn note_unknown_tools(&mut self, facts: &Facts, last: Option<&Approval>) {
        if facts.knows(&OfferSubject::Server, ItemKind::Tools) {
            return;
        }

        let accepts_first_look =
            Approval::grant(facts, last, Default::default()).accepts_first_look;
        for subject in &facts.subjects {
            if facts.knows(subject, ItemKind::Tools) {
                continue;
            }
            let subject = subject.clone();
            self.add_caveat(if accepts_first_look {
                Caveat::ToolsUnknownAndAccepted { subject }
            } else {
                Caveat::ToolsUnknown { subject }
            });
        }
    }

    fn add_caveat(&mut self, caveat: Caveat) {
        if !self.caveats.contains(&caveat) {
            self.caveats.push(caveat);
        }
    }
}

fn distinct_safety_findings(facts: &Facts) -> Vec<Finding> {
    let of_offers = facts.offers.iter().flat_map(|offer| &offer.safety_findings);
    let mut findings: Vec<Finding> = of_offers.cloned().collect();
    findings.sort();
    findings.dedup();
    findings
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ToolsUnknown { subject } => write!(
                f,
                "The tools of {subject} are not known yet. When they arrive, they are compared \
                 with the tools that were last approved."
            ),
            Self::ToolsUnknownAndAccepted { subject } => write!(
                f,
                "The tools of {subject} are not known yet. No tools were approved before, so the \
                 first that arrive will count as approved."
            ),
            Self::Hidden { subject, reason } => {
                write!(f, "A change to {subject} could go unnoticed: {reason}.")
            }
            Self::NewList {
                subject,
                kind,
                length,
            } => {
                let noun = match kind {
                    ItemKind::Tools => "tool",
                    ItemKind::Prompts => "prompt",
                };
                let items = count(*length, noun);
                write!(f, "Nobody has approved the {items} of {subject} before.")
            }
            Self::Redirects { subject, origin } => {
                write!(f, "Requests to {subject} are redirected to {origin}.")
            }
            Self::PastLimit { subjects } => write!(
                f,
                "The entry lists more remotes or packages than this registry watches. \
                 Those past the limit ({subjects}) are left out of the collection's allow-lists."
            ),
        }
    }
}
