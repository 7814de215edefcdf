//! What an approver has to be shown of a version: all that approving it would accept.

use std::{collections::BTreeSet, fmt};

use mcpdex_model::{Digest, findings::Finding, text::count};

use crate::{
    Approval, Departure, Facts, HiddenBecause, ItemKind, ListChange, ListRef, Offer, OfferSubject,
    Route,
    baseline::{self, Verdict},
    digest::{base_digest, digest},
    rules,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Review {
    pub digest: Digest,
    /// The digest without its additions, which is the one that format 1 showed.
    pub base_digest: Digest,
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
    /// When they arrive, they hold the server, if the collection holds at all.
    ToolsUnknownInRequest {
        subject: OfferSubject,
        hold_on_change: bool,
    },
    /// The collection does not hold on change.
    NeverHeld {
        is_pinned: bool,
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
    NewSignIn {
        subject: OfferSubject,
        issuer: Option<String>,
        scopes: BTreeSet<String>,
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
            base_digest: base_digest(facts),
            safety_findings: distinct_safety_findings(facts),
            departure: last.and_then(|approval| rules::departure(approval, facts)),
            new_lists: Vec::new(),
            caveats: Vec::new(),
        };

        for offer in &facts.offers {
            review.note_lists(offer, facts, last);
            review.note_sign_in(offer, facts, last);
            review.note_redirect(offer);
        }
        for subject in &facts.opted_out {
            review.add_caveat(Caveat::Hidden {
                subject: subject.clone(),
                reason: HiddenBecause::OptedOut,
            });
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
        for kind in ItemKind::ALL {
            if let Some(reason) = offer.list(kind).hidden_because() {
                self.add_caveat(Caveat::Hidden {
                    subject: offer.subject.clone(),
                    reason,
                });
            }
        }

        for list in offer.lists_to_compare() {
            let is_first_look = last.is_none_or(|approval| {
                baseline::judge_list(approval, facts, offer, list) == Verdict::FirstLook
            });
            if is_first_look {
                self.note_new_list(offer, list);
            }
        }
    }

    /// A sign-in that has something approved to be compared with appears among the differences.
    fn note_sign_in(&mut self, offer: &Offer, facts: &Facts, last: Option<&Approval>) {
        let Some(sign_in) = &offer.sign_in else {
            return;
        };
        let is_compared = last
            .is_some_and(|approval| baseline::expected_sign_in(approval, facts, offer).is_some());
        let scopes = [&sign_in.scopes[..], &sign_in.challenge_scopes[..]].concat();

        if !is_compared && (sign_in.issuer.is_some() || !scopes.is_empty()) {
            self.add_caveat(Caveat::NewSignIn {
                subject: offer.subject.clone(),
                issuer: sign_in.issuer.clone(),
                scopes: scopes.into_iter().collect(),
            });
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
        if facts.knows_tools_of(&OfferSubject::Server) {
            return;
        }

        let accepts_first_look =
            Approval::grant(facts, last, Default::default()).accepts_first_look;
        for subject in &facts.subjects {
            // A hidden list that we have seen has a caveat of its own.
            let mut offers = facts
                .offers
                .iter()
                .filter(|offer| offer.subject == *subject);
            if offers.any(|offer| offer.tools.last_seen().is_some()) {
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
            Self::ToolsUnknownInRequest {
                subject,
                hold_on_change,
            } => {
                write!(f, "The tools of {subject} are not known.")?;
                if *hold_on_change {
                    f.write_str(" If any arrive that are not shown here, the server is held.")?;
                }
                Ok(())
            }
            Self::NeverHeld { is_pinned } => {
                f.write_str(
                    "This collection does not hold on change, so the server stays in even if its \
                     entry is edited or its tools change. ",
                )?;
                f.write_str(if *is_pinned {
                    "Only this version is approved."
                } else {
                    "The collection's file lets in every version of it."
                })
            }
            Self::Hidden { subject, reason } => {
                write!(f, "A change to {subject} could go unnoticed: {reason}.")
            }
            Self::NewList {
                subject,
                kind,
                length,
            } => {
                let items = match kind {
                    ItemKind::Tools => count(*length, "tool"),
                    ItemKind::Prompts => count(*length, "prompt"),
                    ItemKind::Instructions => "instructions".into(),
                    ItemKind::Skills => count(*length, "skill"),
                };
                write!(f, "Nobody has approved the {items} of {subject} before.")
            }
            Self::NewSignIn {
                subject,
                issuer,
                scopes,
            } => {
                let issuer = issuer.as_deref().unwrap_or("an unknown issuer");
                write!(f, "Users of {subject} sign in at {issuer}")?;
                if !scopes.is_empty() {
                    let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
                    write!(f, ", with the scopes {}", scopes.join(", "))?;
                }
                f.write_str(". Nobody has approved that before.")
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
