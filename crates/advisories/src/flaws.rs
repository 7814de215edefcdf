//! What the records say about one package, and merging that into advisories.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashSet},
};

use mcpdex_model::{
    Timestamp,
    advisory::{Advisory, AdvisorySeverity, AffectedVersions},
};
use serde::{Deserialize, Serialize};

use crate::{
    Ecosystem, Verdict,
    matching::{verdict, verdict_of_range},
};

/// An advisory's page is this, and then its id.
const PAGES: &str = "https://osv.dev/vulnerability/";

/// What one record says about one package. It is stored as JSON, so members may only be added.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Flaw {
    pub id: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    pub modified: Timestamp,
    pub severity: AdvisorySeverity,
    pub summary: String,
    pub affected: AffectedVersions,
}

/// All that is known against one package.
#[derive(Debug, Clone)]
pub struct PackageFlaws {
    ecosystem: Ecosystem,
    /// The records of one group describe the same flaw. The one that is shown comes first.
    groups: Vec<Vec<Flaw>>,
}

impl Flaw {
    fn ids(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.id).chain(&self.aliases)
    }
}

impl PackageFlaws {
    pub fn new(ecosystem: Ecosystem, flaws: Vec<Flaw>) -> Self {
        let mut groups = group_by_shared_ids(flaws);
        for group in &mut groups {
            group.sort_by_key(|flaw| (!flaw.id.starts_with("GHSA-"), flaw.id.clone()));
        }
        Self { ecosystem, groups }
    }

    /// Those that apply to the version, or may, the gravest first. No `version` stands for the newest.
    pub fn applying_to(&self, version: Option<&str>) -> Vec<Advisory> {
        let mut advisories = Vec::new();
        for group in &self.groups {
            if self.verdict_of(group, version) != Verdict::Unaffected {
                advisories.push(self.merge(group, version));
            }
        }
        gravest_first(advisories)
    }

    /// Those of every version, each with the versions that it affects.
    pub fn of_all_versions(&self) -> Vec<Advisory> {
        let mut advisories = Vec::new();
        for group in &self.groups {
            let mut affected = AffectedVersions::default();
            for flaw in group {
                affected.ranges.extend_from_slice(&flaw.affected.ranges);
                affected.versions.extend_from_slice(&flaw.affected.versions);
            }
            advisories.push(Advisory {
                affected: Some(affected),
                ..self.merge(group, None)
            });
        }
        gravest_first(advisories)
    }

    fn verdict_of(&self, group: &[Flaw], version: Option<&str>) -> Verdict {
        let verdicts = group
            .iter()
            .map(|flaw| verdict(self.ecosystem, &flaw.affected, version));
        verdicts.max().unwrap_or(Verdict::Unaffected)
    }

    fn merge(&self, group: &[Flaw], version: Option<&str>) -> Advisory {
        let shown = &group[0];
        let mut aliases: BTreeSet<&String> = group.iter().flat_map(Flaw::ids).collect();
        aliases.remove(&shown.id);
        let severity = group.iter().map(|flaw| flaw.severity).max();

        Advisory {
            id: shown.id.clone(),
            aliases: aliases.into_iter().cloned().collect(),
            severity: severity.unwrap_or(shown.severity),
            summary: shown.summary.clone(),
            fixed: self.fix_for(group, version),
            url: format!("{PAGES}{}", shown.id),
            uncertain: self.verdict_of(group, version) != Verdict::Affected,
            affected: None,
        }
    }

    /// The highest fix of the ranges that the version is in. A fix that some record of the group
    /// still counts as affected is none.
    fn fix_for(&self, group: &[Flaw], version: Option<&str>) -> Option<String> {
        if version.is_none() && self.verdict_of(group, None) == Verdict::Affected {
            return None;
        }

        let ranges = group.iter().flat_map(|flaw| &flaw.affected.ranges);
        let fixes = ranges
            .filter(|range| {
                version.is_none()
                    || verdict_of_range(self.ecosystem, range, version) != Verdict::Unaffected
            })
            .filter_map(|range| range.fixed.as_ref());
        let highest = fixes.max_by_key(|fixed| self.ecosystem.parse_bound(fixed))?;
        (self.verdict_of(group, Some(highest)) != Verdict::Affected).then(|| highest.clone())
    }
}

/// Aliases are transitive, so one record can join two groups.
fn group_by_shared_ids(flaws: Vec<Flaw>) -> Vec<Vec<Flaw>> {
    let mut groups: Vec<Vec<Flaw>> = Vec::new();
    let mut seen: HashSet<String> = HashSet::new();

    for flaw in flaws {
        let mut joined = Vec::new();
        if flaw.ids().any(|id| seen.contains(id)) {
            let shares_an_id = |group: &mut Vec<Flaw>| {
                let mut ids = group.iter().flat_map(Flaw::ids);
                ids.any(|id| flaw.ids().any(|own| own == id))
            };
            joined.extend(groups.extract_if(.., shares_an_id).flatten());
        }
        seen.extend(flaw.ids().cloned());
        joined.push(flaw);
        groups.push(joined);
    }
    groups
}

fn gravest_first(mut advisories: Vec<Advisory>) -> Vec<Advisory> {
    advisories.sort_by_cached_key(|advisory| (Reverse(advisory.severity), advisory.id.clone()));
    advisories
}
