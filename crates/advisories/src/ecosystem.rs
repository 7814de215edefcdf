//! The package registries that have advisories, and the order of their versions.

use std::cmp::Ordering;

use mcpdex_model::{lookup::LookupKey, string_enum};

string_enum! {
    /// A type of package that OSV has advisories for, by its `registryType`.
    Ecosystem {
        Npm = "npm",
        Pypi = "pypi",
        Nuget = "nuget",
        Cargo = "cargo",
    }
}

/// A version that can be compared with the others of its ecosystem.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ordered {
    Semver(semver::Version),
    Python(pep440_rs::Version),
    /// NuGet allows four numbers, and ignores the case of a pre-release.
    Nuget([u64; 4], semver::Prerelease),
}

impl Ecosystem {
    /// `None` for a URL, an image or a bundle.
    pub fn of(key: &LookupKey) -> Option<Self> {
        key.registry_type().parse().ok()
    }

    /// By the name that OSV gives it, in a record or as a folder of its dumps.
    pub fn from_osv_name(name: &str) -> Option<Self> {
        match name {
            "npm" => Some(Self::Npm),
            "PyPI" => Some(Self::Pypi),
            "NuGet" => Some(Self::Nuget),
            _ => None,
        }
    }

    /// By a package URL, such as `pkg:cargo/name`.
    pub(crate) fn from_purl(purl: &str) -> Option<Self> {
        let (kind, _) = purl.strip_prefix("pkg:")?.split_once('/')?;
        kind.parse().ok()
    }

    /// `None` if either is not a version of this ecosystem.
    pub fn compare(self, a: &str, b: &str) -> Option<Ordering> {
        Some(self.parse(a)?.cmp(&self.parse(b)?))
    }

    pub(crate) fn parse(self, version: &str) -> Option<Ordered> {
        // Build metadata has no place in any of these orders.
        let version = version.trim().split('+').next().unwrap_or_default();
        match self {
            Self::Npm | Self::Cargo => {
                let version = version.strip_prefix('v').unwrap_or(version);
                version.parse().ok().map(Ordered::Semver)
            }
            Self::Pypi => version.parse().ok().map(Ordered::Python),
            Self::Nuget => parse_nuget(version),
        }
    }

    /// Some records end a range of npm versions at `2.0`, which no package can have as its version.
    pub(crate) fn parse_bound(self, bound: &str) -> Option<Ordered> {
        let padded = |zeros| self.parse(&format!("{bound}{zeros}"));
        self.parse(bound)
            .or_else(|| padded(".0"))
            .or_else(|| padded(".0.0"))
    }
}

fn parse_nuget(version: &str) -> Option<Ordered> {
    let (release, label) = version.split_once('-').unwrap_or((version, ""));

    let mut numbers = [0; 4];
    for (position, part) in release.split('.').enumerate() {
        *numbers.get_mut(position)? = part.parse().ok()?;
    }
    let label = semver::Prerelease::new(&label.to_ascii_lowercase()).ok()?;
    Some(Ordered::Nuget(numbers, label))
}
