//! Which part of an approval a new observation is compared with.
//!
//! Usually it is what the same source said of the same subject. But a new version can have another
//! URL or package, and a report can come from another source, and neither may escape comparison.

use mcpdex_model::observation::Auth;

use crate::{
    Approval, Facts, ItemKind, ListRef, Offer, OfferSubject, Route, approval::ApprovedOffer,
};

/// What a list has to be, if the server is not to be held.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Expected<'a> {
    /// Anything, because the approval accepts the first look.
    Anything,
    List(&'a ListRef),
    /// No list of this kind was approved, so it has to be empty.
    Empty,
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

pub(crate) fn expected_list<'a>(
    approval: &'a Approval,
    facts: &Facts,
    offer: &Offer,
    kind: ItemKind,
) -> Expected<'a> {
    let current = offer.list(kind).known();
    let candidates = approval.offers.iter().filter_map(|approved| {
        let list = approved.list(kind).list.as_ref()?;
        let relation = relation(&approved.subject, &offer.subject, facts);
        let closeness = Closeness {
            relation,
            is_counterpart: relation == Relation::Same && approved.source == offer.source,
            says_the_same: current.is_some_and(|current| current.says_the_same_as(list)),
        };
        Some((closeness, list))
    });
    // Reversed, because the last of equals wins, and the first offer is the most trusted.
    let closest = candidates.rev().max_by(|(a, _), (b, _)| a.cmp(b));

    match closest {
        Some((closeness, list)) if closeness.relation > Relation::Sibling => Expected::List(list),
        _ if approval.accepts_first_look => Expected::Anything,
        Some((_, list)) => Expected::List(list),
        None => Expected::Empty,
    }
}

/// A probe that is signed in meets other challenges than our crawler does, so sign-in is compared
/// only within one source.
pub(crate) fn expected_sign_in<'a>(
    approval: &'a Approval,
    facts: &Facts,
    offer: &Offer,
) -> Option<&'a Auth> {
    let has_sign_in =
        |approved: &ApprovedOffer| approved.source == offer.source && approved.sign_in.is_some();
    let approved = predecessor(approval, facts, &offer.subject, has_sign_in)?;
    approved.sign_in.as_ref()
}

/// `None` if any route will do.
pub(crate) fn expected_route<'a>(approval: &'a Approval, offer: &Offer) -> Option<&'a Route> {
    let approved = approval
        .counterpart(offer)
        .and_then(|approved| approved.route.as_ref());
    match approved {
        Some(route) => Some(route),
        None if approval.accepts_first_look => None,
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
