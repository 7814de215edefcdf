//! Security advisories about packages. `mcpdex-advisories` decides which of them apply.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Timestamp, observation::PackageRef, string_enum};

string_enum! {
    /// How grave an advisory is. It is `unknown` if its source gives no rating. With `malware`, the
    /// package itself is an attack.
    AdvisorySeverity {
        Unknown = "unknown",
        Low = "low",
        Moderate = "moderate",
        High = "high",
        Critical = "critical",
        Malware = "malware",
    }
}

/// One flaw of one package. The records that describe the same flaw are merged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Advisory {
    /// Its id in GitHub's database, if it has one.
    pub id: String,
    /// Its other ids, such as a CVE's.
    pub aliases: Vec<String>,
    pub severity: AdvisorySeverity,
    pub summary: String,
    /// The version that fixes it. Absent if none is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed: Option<String>,
    /// Its page, which names its source.
    pub url: String,
    /// It may not apply, because the version is not exact or cannot be compared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
    /// Every version that it applies to. Only a look-up without a version has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub affected: Option<AffectedVersions>,
}

/// A version is affected if it is in any of the ranges, or is one of the versions.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct AffectedVersions {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranges: Vec<AffectedRange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<String>,
}

/// A range of versions. With no bound at all, it holds every version.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AffectedRange {
    /// The first version in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub introduced: Option<String>,
    /// The first version after it, which has the fix.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fixed: Option<String>,
    /// The last version in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_affected: Option<String>,
    /// It holds no version from this one on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<String>,
}

/// The advisories of one package of an entry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackageAdvisories {
    #[serde(flatten)]
    pub package: PackageRef,
    /// The gravest first. They are about the package itself, and not about its dependencies.
    pub advisories: Vec<Advisory>,
    /// The date of the registry's copy of the advisories. Absent if it has none for this type of
    /// package, so that an empty list says nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advisories_as_of: Option<Timestamp>,
    /// What else the entry would run, which the advisories do not cover.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_checked: Vec<String>,
}

/// How many advisories of each severity apply to the packages of a version.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(value_type = BTreeMap<String, usize>)]
pub struct AdvisoryCounts(BTreeMap<AdvisorySeverity, usize>);

impl Advisory {
    pub fn is_malware(&self) -> bool {
        self.severity == AdvisorySeverity::Malware
    }

    pub fn ids(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.id).chain(&self.aliases)
    }

    pub fn is_same_flaw_as(&self, other: &Self) -> bool {
        self.ids().any(|id| other.ids().any(|theirs| id == theirs))
    }
}

/// One line, such as `GHSA-5cgr-j3jf-jw3v (moderate, fixed in 2025.9.25): Its summary`.
impl fmt::Display for Advisory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}", self.id, self.severity.in_words())?;
        if let Some(fixed) = &self.fixed {
            write!(f, ", fixed in {fixed}")?;
        }
        if self.uncertain {
            f.write_str(", may not apply to this version")?;
        }
        write!(f, "): {}", self.summary)
    }
}

impl AdvisorySeverity {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Unknown => "not rated",
            rated => rated.as_str(),
        }
    }

    /// An advisory that nobody has rated could be of any severity, short of malware.
    pub fn may_reach(self, threshold: Self) -> bool {
        self >= threshold || (self == Self::Unknown && threshold != Self::Malware)
    }
}

impl AdvisoryCounts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn total(&self) -> usize {
        self.0.values().sum()
    }

    /// The gravest first.
    pub fn severities(&self) -> impl Iterator<Item = AdvisorySeverity> {
        self.0.keys().rev().copied()
    }

    pub fn has_malware(&self) -> bool {
        self.0.contains_key(&AdvisorySeverity::Malware)
    }
}

impl FromIterator<AdvisorySeverity> for AdvisoryCounts {
    fn from_iter<I: IntoIterator<Item = AdvisorySeverity>>(severities: I) -> Self {
        let mut counts = BTreeMap::new();
        for severity in severities {
            *counts.entry(severity).or_default() += 1;
        }
        Self(counts)
    }
}
