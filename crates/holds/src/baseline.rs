//! Which part of an approval a new observation is compared with.
//!
//! Usually it is what the same source said of the same subject. But a new version can have another
//! URL or package, and a report can come from another source, and neither may escape comparison.

use mcpdex_model::{
    Source,
    observation::{Auth, AuthKind},
};

use crate::{Approval, Facts, ListRef, Offer, OfferSubject, Route, approval::ApprovedOffer};

/// How a list of today stands to an approval.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Verdict<'a> {
    Approved,
    /// Nobody was shown it, but the approval accepts the first look.
    FirstLook,
    /// `approved` is `None` if no list of its kind was approved.
    Changed {
        approved: Option<&'a ListRef>,
    },
}

/// How an approved subject relates to a subject of today, from the loosest tie to the closest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Relation {
    /// Another remote or package, which the entry still lists.
    Sibling,
    /// One of the two is the server as a whole.
    WholeServer,
    /// The entry no longer lists it. A remote may have become a package, or the reverse.
    Dropped,
    /// The entry no longer lists it, and both are remotes or both are packages.
    DroppedOfSameKind,
    /// Another version of the same package.
    SamePackage,
    Same,
}

fn relation(approved: &OfferSubject, subject: &OfferSubject, facts: &Facts) -> Relation {
    use OfferSubject::{Package, Server, Url};

    if approved == subject {
        return Relation::Same;
    }
    if *approved == Server || *subject == Server {
        return Relation::WholeServer;
    }
    if facts.subjects.contains(approved) {
        return Relation::Sibling;
    }
    match (approved, subject) {
        (Package(old), Package(new)) if old.is_same_package_as(new) => Relation::SamePackage,
        (Package(_), Package(_)) | (Url(_), Url(_)) => Relation::DroppedOfSameKind,
        _ => Relation::Dropped,
    }
}

/// Compared member by member, so an earlier one outweighs all that follow.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Closeness {
    relation: Relation,
    is_counterpart: bool,
    says_the_same: bool,
}

pub(crate) fn judge_list<'a>(
    approval: &'a Approval,
    facts: &Facts,
    offer: &Offer,
    list: &ListRef,
) -> Verdict<'a> {
    if approval.awaits(offer, list.kind) {
        return Verdict::FirstLook;
    }

    let counterpart = approval
        .counterpart(offer)
        .map(|approved| approved.list(list.kind));
    let cut_list = counterpart.and_then(|approved| approved.cut_list.as_ref());
    let cut_list = cut_list.filter(|_| list.is_cut_short);
    if cut_list == Some(&list.comparison_digest) {
        return Verdict::Approved;
    }

    let closest = closest_list(approval, facts, offer, list);
    let is_related = closest
        .as_ref()
        .is_some_and(|closest| closest.relation > Relation::Sibling);
    if !is_related && cut_list.is_none() && approval.awaits_first_look(&offer.subject) {
        return Verdict::FirstLook;
    }

    match closest.map(|closest| closest.list) {
        Some(approved) if approved.says_the_same_as(list) => Verdict::Approved,
        None if list.length == 0 => Verdict::Approved,
        approved => Verdict::Changed { approved },
    }
}

struct RelatedList<'a> {
    list: &'a ListRef,
    relation: Relation,
    source: Source,
}

fn closest_list<'a>(
    approval: &'a Approval,
    facts: &Facts,
    offer: &Offer,
    list: &ListRef,
) -> Option<RelatedList<'a>> {
    let candidates = approval.offers.iter().filter_map(|approved| {
        Some(RelatedList {
            list: approved.list(list.kind).list.as_ref()?,
            relation: relation(&approved.subject, &offer.subject, facts),
            source: approved.source,
        })
    });

    // Reversed, because the last of equals wins, and the first offer is the most trusted.
    candidates.rev().max_by_key(|candidate| Closeness {
        relation: candidate.relation,
        is_counterpart: candidate.relation == Relation::Same && candidate.source == offer.source,
        says_the_same: candidate.list.says_the_same_as(list),
    })
}

/// `None` if any sign-in will do.
///
/// A probe that is signed in meets other challenges than our crawler does. So a report's sign-in is
/// compared only with earlier reports from the same source.
pub(crate) fn expected_sign_in(approval: &Approval, facts: &Facts, offer: &Offer) -> Option<Auth> {
    let has_sign_in =
        |approved: &ApprovedOffer| approved.source == offer.source && approved.sign_in.is_some();
    if let Some(approved) = predecessor(approval, facts, &offer.subject, has_sign_in) {
        return approved.sign_in.clone();
    }
    if offer.source != Source::Crawl || approval.awaits_first_look(&offer.subject) {
        return None;
    }

    // An endpoint that is crawled for the first time may use any sign-in that was approved, or none.
    // A publisher's report does not count, because its sign-in can be taken in without a review.
    let is_same = |approved: &ApprovedOffer| {
        approved.source != Source::Publisher && approved.sign_in == offer.sign_in
    };
    if approval.offers.iter().any(is_same) {
        offer.sign_in.clone()
    } else {
        Some(Auth::new(AuthKind::None, false))
    }
}

/// `None` if any route will do.
pub(crate) fn expected_route<'a>(approval: &'a Approval, offer: &Offer) -> Option<&'a Route> {
    let approved = approval
        .counterpart(offer)
        .and_then(|approved| approved.route.as_ref());
    match approved {
        Some(route) => Some(route),
        None if approval.awaits_first_look(&offer.subject) => None,
        None => Some(&Route::Direct),
    }
}

/// The approved offer of this subject, or of the one that it took the place of.
pub(crate) fn predecessor<'a>(
    approval: &'a Approval,
    facts: &Facts,
    subject: &OfferSubject,
    is_usable: impl Fn(&ApprovedOffer) -> bool,
) -> Option<&'a ApprovedOffer> {
    let relation_to = |approved: &ApprovedOffer| relation(&approved.subject, subject, facts);
    approval
        .offers
        .iter()
        .filter(|approved| is_usable(approved) && relation_to(approved) >= Relation::Dropped)
        .rev()
        .max_by_key(|approved| relation_to(approved))
}
