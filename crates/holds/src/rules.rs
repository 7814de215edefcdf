//! The hold rules. An approved version is held as soon as its facts break any of them.
//!
//! To add a rule: give it a [`HoldCause`], write its function, and list it in [`RULES`]. If it needs
//! a new fact, see "Add a hold rule" in docs/architecture.md.

use mcpdex_model::{
    diff::{self, Difference, DifferenceKind},
    json::canonical,
};

use crate::{
    Approval, Departure, Facts, HoldCause, ItemKind, ListChange, Offer,
    baseline::{self, Expected},
};

/// Compares the facts with the approval, and adds what it finds to the departure.
type Rule = fn(&Approval, &Facts, &mut Departure);

/// In the order in which their causes are shown.
const RULES: &[Rule] = &[
    packages_must_not_change,
    remotes_must_not_change,
    proof_must_not_lapse,
    owners_must_not_be_new,
    lists_must_not_change,
    sign_in_must_not_change,
    redirects_must_not_change,
    lists_must_not_be_hidden,
];

/// `None` while everything that was approved is still true.
pub(crate) fn departure(approval: &Approval, facts: &Facts) -> Option<Departure> {
    let mut departure = Departure::default();
    for rule in RULES {
        rule(approval, facts, &mut departure);
    }

    if departure.causes.is_empty() {
        None
    } else {
        Some(departure)
    }
}

fn packages_must_not_change(approval: &Approval, facts: &Facts, departure: &mut Departure) {
    if canonical(&approval.packages) != canonical(&facts.packages) {
        departure.add_cause(HoldCause::PackagesChanged);
        departure.differences.push(Difference::new(
            DifferenceKind::Packages,
            approval.packages.clone(),
            facts.packages.clone(),
        ));
    }
}

fn remotes_must_not_change(approval: &Approval, facts: &Facts, departure: &mut Departure) {
    if canonical(&approval.remotes) != canonical(&facts.remotes) {
        departure.add_cause(HoldCause::RemotesChanged);
        departure.differences.push(Difference::new(
            DifferenceKind::Remotes,
            approval.remotes.clone(),
            facts.remotes.clone(),
        ));
    }
}

fn proof_must_not_lapse(approval: &Approval, facts: &Facts, departure: &mut Departure) {
    if facts.is_proof_lapsed && !approval.is_proof_lapsed {
        departure.add_cause(HoldCause::ProofLapsed);
    }
}

fn owners_must_not_be_new(approval: &Approval, facts: &Facts, departure: &mut Departure) {
    for owner in &facts.owners {
        if !approval.owners.contains(owner) {
            departure.add_cause(HoldCause::NewOwner(owner.clone()));
        }
    }
}

/// Tools with their instructions, and prompts, whoever saw them and on whichever remote or package.
fn lists_must_not_change(approval: &Approval, facts: &Facts, departure: &mut Departure) {
    for offer in &facts.offers {
        for kind in ItemKind::BOTH {
            if let Some(change) = list_change(approval, facts, offer, kind) {
                departure.add_cause(offer_changed(offer));
                departure.add_list_change(change);
            }
        }
    }
}

fn list_change(
    approval: &Approval,
    facts: &Facts,
    offer: &Offer,
    kind: ItemKind,
) -> Option<ListChange> {
    let list = offer.list(kind).known()?;
    let before = match baseline::expected_list(approval, facts, offer, kind) {
        Expected::Anything => return None,
        Expected::List(approved) if approved.says_the_same_as(list) => return None,
        Expected::Empty if list.length == 0 => return None,
        Expected::List(approved) => Some(approved.clone()),
        Expected::Empty => None,
    };
    Some(ListChange {
        before,
        after: list.clone(),
    })
}

/// The issuer and the scopes.
fn sign_in_must_not_change(approval: &Approval, facts: &Facts, departure: &mut Departure) {
    for offer in &facts.offers {
        let approved = baseline::expected_sign_in(approval, facts, offer);
        let (Some(approved), Some(current)) = (approved, &offer.sign_in) else {
            continue;
        };

        let differences = diff::between_sign_ins(approved, current);
        if !differences.is_empty() {
            departure.add_cause(offer_changed(offer));
            departure.differences.extend(differences);
        }
    }
}

/// Clients follow a redirect, so another origin is another server, even with the same tools.
fn redirects_must_not_change(approval: &Approval, facts: &Facts, departure: &mut Departure) {
    for offer in &facts.offers {
        let approved = baseline::expected_route(approval, offer);
        let (Some(approved), Some(current)) = (approved, &offer.route) else {
            continue;
        };

        if approved != current {
            let url = offer.subject.to_string();
            departure.add_cause(HoldCause::RedirectChanged { url });
            departure.differences.push(Difference::new(
                DifferenceKind::Redirect,
                approved.to_json(),
                current.to_json(),
            ));
        }
    }
}

/// Otherwise a server could stop showing its tools, and then change them.
fn lists_must_not_be_hidden(approval: &Approval, facts: &Facts, departure: &mut Departure) {
    for offer in &facts.offers {
        for kind in ItemKind::BOTH {
            let Some(reason) = offer.list(kind).hidden_because() else {
                continue;
            };

            let was_hidden_when_approved = approval
                .counterpart(offer)
                .is_some_and(|approved| approved.list(kind).may_stay_hidden);
            let is_first_look =
                baseline::expected_list(approval, facts, offer, kind) == Expected::Anything;
            if !was_hidden_when_approved && !is_first_look {
                departure.add_cause(HoldCause::Hidden(reason));
            }
        }
    }
}

fn offer_changed(offer: &Offer) -> HoldCause {
    HoldCause::OfferChanged {
        subject: offer.subject.to_string(),
        source: offer.source,
    }
}
