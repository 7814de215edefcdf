//! The digest that binds an approval to what the approver was shown.
//!
//! People keep digests in scripts and tickets, so the same facts must give the same digest in every
//! release. `base_form` is therefore fixed. Any other fact is added after it, and only while it
//! differs from the last approval, so a member that is in order keeps the digest of its base form.
//! A fact of the whole version is added in `digest`, and a fact of one offer in `additions`.

use mcpdex_model::{Digest, json::canonical};
use serde_json::{Value, json};

use crate::{
    Approval, Facts, HiddenBecause, ItemKind, ListRef, Offer, Route, approval::ApprovedOffer,
};

pub(crate) fn digest(facts: &Facts, last: Option<&Approval>) -> Digest {
    let mut form = base_form(facts);
    for offer in &facts.offers {
        form.extend(additions(offer, last));
    }
    for subject in &facts.opted_out {
        if last.is_none_or(|approval| !approval.opted_out.contains(subject)) {
            form.push(json!(["opted out", subject]));
        }
    }
    Digest::of(&canonical(&form))
}

pub(crate) fn base_digest(facts: &Facts) -> Digest {
    Digest::of(&canonical(&base_form(facts)))
}

fn base_form(facts: &Facts) -> Vec<Value> {
    let offers: Vec<Value> = facts
        .offers
        .iter()
        .filter(|offer| is_in_base_form(offer))
        .map(base_form_of_offer)
        .collect();

    vec![
        facts.packages.clone(),
        facts.remotes.clone(),
        json!(facts.owners),
        json!(facts.is_proof_lapsed),
        json!(offers),
    ]
}

fn is_in_base_form(offer: &Offer) -> bool {
    base_list(offer, ItemKind::Tools).is_some() || offer.sign_in.is_some()
}

fn base_form_of_offer(offer: &Offer) -> Value {
    let fingerprint = |kind| base_list(offer, kind).map(|list| &list.fingerprint);
    json!([
        offer.label,
        offer.source,
        fingerprint(ItemKind::Tools),
        fingerprint(ItemKind::Prompts),
        offer.sign_in,
    ])
}

/// The base form has only tools and prompts, and neither of an offer that has one of them cut.
fn base_list(offer: &Offer, kind: ItemKind) -> Option<&ListRef> {
    let is_cut_short = |kind| offer.list(kind).hidden_because() == Some(HiddenBecause::CutShort);
    let kinds = [ItemKind::Tools, ItemKind::Prompts];
    if !kinds.contains(&kind) || kinds.into_iter().any(is_cut_short) {
        return None;
    }
    offer.list(kind).known()
}

/// What approving would newly accept of this offer, and the base form does not cover.
fn additions(offer: &Offer, last: Option<&Approval>) -> Vec<Value> {
    let approved = last.and_then(|approval| approval.counterpart(offer));
    let mut additions = Vec::new();

    let approved_route = approved.and_then(|approved| approved.route.as_ref());
    if let Some(route) = &offer.route
        && route != approved_route.unwrap_or(&Route::Direct)
    {
        additions.push(json!(["route", offer.label, route]));
    }

    for list in offer.lists_to_compare() {
        let is_covered = is_in_base_form(offer) && base_list(offer, list.kind).is_some();
        let is_approved = approved.is_some_and(|approved| approved.list(list.kind).has(list));
        if !is_covered && !is_approved && !is_still_without_skills(list, approved) {
            additions.push(json!([
                list.kind,
                offer.label,
                offer.source,
                list.fingerprint
            ]));
        }
    }

    for kind in ItemKind::ALL {
        let may_hide = approved.is_some_and(|approved| approved.list(kind).may_stay_hidden);
        let is_hidden = offer.list(kind).hidden_because();
        // Whatever hides all lists is covered by the entry for the tools.
        let is_covered = kind == ItemKind::Skills && is_hidden == offer.tools.hidden_because();
        if is_hidden.is_some() && !may_hide && !is_covered {
            additions.push(json!(["hidden", kind, offer.label, offer.source]));
        }
    }
    additions
}

/// A server that has no skills keeps the digest that it had before skills were listed.
fn is_still_without_skills(list: &ListRef, approved: Option<&ApprovedOffer>) -> bool {
    let approved = approved.and_then(|approved| approved.skills.list.as_ref());
    list.kind == ItemKind::Skills
        && list.length == 0
        && approved.is_none_or(|approved| approved.length == 0)
}
