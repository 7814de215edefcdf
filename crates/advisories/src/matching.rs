//! Whether a version is among those that an advisory affects.

use mcpdex_model::advisory::{AffectedRange, AffectedVersions};

use crate::{Ecosystem, ecosystem::Ordered};

/// From the best news to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Unaffected,
    Unknown,
    Affected,
}

/// No `version` stands for the newest, whichever that is.
pub fn verdict(
    ecosystem: Ecosystem,
    affected: &AffectedVersions,
    version: Option<&str>,
) -> Verdict {
    let mut verdicts = Vec::new();
    for range in &affected.ranges {
        verdicts.push(verdict_of_range(ecosystem, range, version));
    }
    if !affected.versions.is_empty() {
        verdicts.push(verdict_of_list(ecosystem, &affected.versions, version));
    }
    // A record can give its range in commits alone.
    verdicts.into_iter().max().unwrap_or(Verdict::Unknown)
}

pub(crate) fn verdict_of_range(
    ecosystem: Ecosystem,
    range: &AffectedRange,
    version: Option<&str>,
) -> Verdict {
    if *range == AffectedRange::default() {
        return Verdict::Affected;
    }
    let Some(version) = version else {
        return verdict_for_newest(range);
    };
    let Some(version) = ecosystem.parse(version) else {
        return Verdict::Unknown;
    };

    let within = |bound: &Option<String>, is_within: fn(&Ordered, &Ordered) -> bool| {
        let Some(bound) = bound else {
            return Verdict::Affected;
        };
        match ecosystem.parse_bound(bound) {
            Some(bound) if is_within(&version, &bound) => Verdict::Affected,
            Some(_) => Verdict::Unaffected,
            None => Verdict::Unknown,
        }
    };
    within(&range.introduced, Ordered::ge)
        .min(within(&range.fixed, Ordered::lt))
        .min(within(&range.last_affected, Ordered::le))
        .min(within(&range.limit, Ordered::lt))
}

/// Only a fix shows that a later version exists.
fn verdict_for_newest(range: &AffectedRange) -> Verdict {
    if range.fixed.is_some() {
        Verdict::Unaffected
    } else if range.last_affected.is_some() || range.limit.is_some() {
        Verdict::Unknown
    } else {
        Verdict::Affected
    }
}

fn verdict_of_list(ecosystem: Ecosystem, listed: &[String], version: Option<&str>) -> Verdict {
    let Some(version) = version else {
        return Verdict::Unknown;
    };
    if listed.iter().any(|other| other == version) {
        return Verdict::Affected;
    }

    // `1.0` and `1.0.0` are one version of a Python package.
    match ecosystem.parse(version) {
        None => Verdict::Unknown,
        parsed if listed.iter().any(|other| ecosystem.parse(other) == parsed) => Verdict::Affected,
        Some(_) => Verdict::Unaffected,
    }
}
