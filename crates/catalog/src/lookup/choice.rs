//! Which of the versions that list a subject stands for it. There is no SQL here.

use std::{cmp::Reverse, collections::HashSet};

use mcpdex_model::{
    ServerName,
    collection::CollectionSpec,
    lookup::{SubjectPlacement, Wanted},
};

use super::{LookupScope, listings::Listing};

fn has_other_version(listing: &Listing, wanted: &Wanted) -> bool {
    let version = wanted.package_version();
    version.is_some() && listing.package_version.as_deref() != version
}

pub(super) fn best<'a>(
    rows: &'a [Listing],
    wanted: &Wanted,
    scope: LookupScope<'_>,
) -> Option<&'a Listing> {
    match scope.collection() {
        None => best_in_catalogue(rows, wanted),
        Some(_) => best_in_collection(rows, wanted),
    }
}

/// The name is chosen first. A stranger's entry that was taken down says nothing against the
/// subject, so it counts only if no better name lists that.
fn best_in_catalogue<'a>(rows: &'a [Listing], wanted: &Wanted) -> Option<&'a Listing> {
    let rows = || rows.iter().filter(|row| !row.is_deleted || row.taken_down);

    let of_best_name = rows().min_by_key(|row| {
        let has_other_version = has_other_version(row, wanted);
        (
            row.owner_rank,
            row.taken_down,
            has_other_version,
            &row.id.name,
        )
    })?;
    rows()
        .filter(|row| row.id.name == of_best_name.id.name)
        .min_by_key(|row| (has_other_version(row, wanted), row.taken_down, age(row)))
}

/// A package without a version will resolve to the newest, so it is judged by a candidate.
fn best_in_collection<'a>(rows: &'a [Listing], wanted: &Wanted) -> Option<&'a Listing> {
    let is_unpinned = wanted.package().is_some() && wanted.package_version().is_none();
    rows.iter().min_by_key(|row| {
        (
            has_other_version(row, wanted),
            is_unpinned && !row.is_candidate,
            !row.is_served,
            row.owner_rank,
            &row.id.name,
            age(row),
        )
    })
}

fn age(row: &Listing) -> impl Ord + use<> {
    (!row.is_latest, Reverse(row.published_at))
}

/// Each once, and that of the best listing first.
pub(super) fn names(
    rows: &[Listing],
    best: Option<&Listing>,
    scope: LookupScope<'_>,
) -> Vec<ServerName> {
    let mut rows: Vec<&Listing> = rows.iter().collect();
    rows.retain(|row| match scope.collection() {
        None => !row.is_deleted,
        Some(_) => row.is_served,
    });

    let best_name = best.map(|best| &best.id.name);
    rows.sort_by_key(|row| (row.owner_rank, Some(&row.id.name) != best_name));

    let mut seen = HashSet::new();
    rows.retain(|row| seen.insert(&row.id.name));
    rows.iter().map(|row| row.id.name.clone()).collect()
}

pub(super) fn placement(
    best: Option<&Listing>,
    wanted: &Wanted,
    spec: &CollectionSpec,
) -> SubjectPlacement {
    match best.filter(|best| !has_other_version(best, wanted)) {
        None => SubjectPlacement::Absent,
        Some(best) if best.is_served => SubjectPlacement::Served,
        Some(best) if best.has_hold && spec.hold_on_change => SubjectPlacement::Held,
        Some(_) => SubjectPlacement::BreaksRule,
    }
}
