//! The hold rules. An approved version is held as soon as its facts break any of them.
//! The `[rules]` of a collection's file are something else, and are in `exclusion.rs`.
//!
//! To add a rule: give it a [`HoldCause`], write its function, and list it in [`RULES`]. If it needs
//! a new fact, see "Add a hold rule" in docs/architecture.md.

use mcpdex_model::{
    diff::{self, Difference, DifferenceKind},
    json::canonical,
};

use crate::{
    Approval, Departure, Facts, HiddenBecause, HoldCause, ItemKind, ListChange, Offer,
    baseline::{self, Verdict},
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
    crawling_must_not_stop,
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

/// Tools, prompts, skills and instructions, whoever saw them and on whichever remote or package.
fn lists_must_not_change(approval: &Approval, facts: &Facts, departure: &mut Departure) {
    for offer in &facts.offers {
        for list in offer.lists_to_compare() {
            let Verdict::Changed { approved } = baseline::judge_list(approval, facts, offer, list)
            else {
                continue;
            };

            departure.add_list_change(ListChange {
                before: approved.cloned(),
                after: list.clone(),
            });
            // A list that is newly cut short may only be shorter. The rule on hiding holds it.
            if !list.is_cut_short || !is_newly_hidden(approval, offer, list.kind) {
                departure.add_cause(offer_changed(offer));
            }
        }
    }
}

/// The issuer and the scopes.
fn sign_in_must_not_change(approval: &Approval, facts: &Facts, departure: &mut Departure) {
    for offer in &facts.offers {
        let approved = baseline::expected_sign_in(approval, facts, offer);
        let (Some(approved), Some(current)) = (approved, &offer.sign_in) else {
            continue;
        };

        let differences = diff::between_sign_ins(&approved, current);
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
        for kind in ItemKind::ALL {
            if is_newly_hidden(approval, offer, kind)
                && let Some(reason) = offer.list(kind).hidden_because()
            {
                departure.add_cause(HoldCause::Hidden(reason));
            }
        }
    }
}

fn is_newly_hidden(approval: &Approval, offer: &Offer, kind: ItemKind) -> bool {
    let approved = approval
        .counterpart(offer)
        .map(|approved| approved.list(kind));
    let was_hidden_when_approved = approved.is_some_and(|approved| approved.may_stay_hidden);
    // A list can be approved before any tools are known. The first look does not excuse hiding it.
    let was_shown = approved.is_some_and(|approved| approved.list.is_some());
    let is_first_look = approval.awaits_first_look(&offer.subject) && !was_shown;

    offer.list(kind).hidden_because().is_some()
        && !was_hidden_when_approved
        && !approval.awaits(offer, kind)
        && !is_first_look
}

/// Even where a crawl lists no tools, it watches the sign-in and the redirects.
fn crawling_must_not_stop(approval: &Approval, facts: &Facts, departure: &mut Departure) {
    for subject in &facts.opted_out {
        if !approval.opted_out.contains(subject) && !approval.awaits_first_look(subject) {
            departure.add_cause(HoldCause::Hidden(HiddenBecause::OptedOut));
        }
    }
}

fn offer_changed(offer: &Offer) -> HoldCause {
    HoldCause::OfferChanged {
        subject: offer.subject.to_string(),
        source: offer.source,
    }
}
