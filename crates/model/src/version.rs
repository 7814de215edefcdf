//! Versions, their order, and which of them is the latest.

use std::{cmp::Ordering, fmt, str::FromStr, sync::LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ServerName, Timestamp, entry::MAX_VERSION_LENGTH, text::regex, text_type::text_type};

/// The version of an entry, such as `1.2.0`. It need not be SemVer.
// It has no `Ord`, because the order of versions needs their dates: see `compare`.
#[derive(Clone, PartialEq, Eq, Hash, ToSchema)]
pub struct Version(String);

text_type!(Version);

impl Version {
    fn check(text: &str) -> Result<(), String> {
        if text.contains('\0') || text.chars().count() > MAX_VERSION_LENGTH {
            return Err(format!(
                "expected at most {MAX_VERSION_LENGTH} characters, none of them NUL"
            ));
        }
        Ok(())
    }
}

/// One version of one server. It prints as `name@version`.
// Cursors hold it as `[name, version]`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "(ServerName, Version)", into = "(ServerName, Version)")]
pub struct VersionId {
    pub name: ServerName,
    pub version: Version,
}

impl From<(ServerName, Version)> for VersionId {
    fn from((name, version): (ServerName, Version)) -> Self {
        Self { name, version }
    }
}

impl From<VersionId> for (ServerName, Version) {
    fn from(id: VersionId) -> Self {
        (id.name, id.version)
    }
}

impl fmt::Display for VersionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.version)
    }
}

/// The version that a reader asks for. As text, it is `latest` or the version itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum VersionSelector {
    Latest,
    Exact(Version),
}

const LATEST: &str = "latest";

impl TryFrom<String> for VersionSelector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl FromStr for VersionSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            LATEST => Ok(Self::Latest),
            exact => exact.parse().map(Self::Exact),
        }
    }
}

impl From<VersionSelector> for String {
    fn from(selector: VersionSelector) -> Self {
        match selector {
            VersionSelector::Latest => LATEST.to_owned(),
            VersionSelector::Exact(version) => version.into(),
        }
    }
}

/// A number of any size: without leading zeros, the longer one is the greater.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Number<'a>(usize, &'a str);

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Identifier<'a> {
    Numeric(Number<'a>),
    Word(&'a str),
}

/// Fields are in SemVer's order of precedence.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Semver<'a> {
    numbers: Vec<Number<'a>>,
    is_release: bool,
    prerelease: Vec<Identifier<'a>>,
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit())
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
}

fn number(text: &str) -> Option<Number<'_>> {
    (is_digits(text) && (text == "0" || !text.starts_with('0'))).then_some(Number(text.len(), text))
}

fn identifier(text: &str) -> Option<Identifier<'_>> {
    if is_digits(text) {
        number(text).map(Identifier::Numeric)
    } else {
        is_word(text).then_some(Identifier::Word(text))
    }
}

fn semver(version: &str) -> Option<Semver<'_>> {
    let version = version.strip_prefix('v').unwrap_or(version);
    let (version, build) = version.split_once('+').unwrap_or((version, "0"));
    let (core, prerelease) = match version.split_once('-') {
        Some((core, prerelease)) => (
            core,
            prerelease
                .split('.')
                .map(identifier)
                .collect::<Option<_>>()?,
        ),
        None => (version, Vec::new()),
    };
    let numbers: Vec<_> = core.split('.').map(number).collect::<Option<_>>()?;
    (numbers.len() == 3 && build.split('.').all(is_word)).then_some(Semver {
        numbers,
        is_release: prerelease.is_empty(),
        prerelease,
    })
}

/// A total order whose maximum is the latest version: semver before anything else, other versions
/// by their dates, and of equal semvers the one published first.
pub fn compare(
    (a, a_published): (&str, Timestamp),
    (b, b_published): (&str, Timestamp),
) -> Ordering {
    match (semver(a), semver(b)) {
        (None, None) => a_published.cmp(&b_published),
        (a, b) => a.cmp(&b).then(b_published.cmp(&a_published)),
    }
    .then(a.cmp(b))
}

pub fn looks_like_range(version: &str) -> bool {
    static RANGE: LazyLock<Regex> = LazyLock::new(|| {
        let v = r"v?[0-9]+(\.[0-9]+){0,3}(-[0-9A-Za-z.-]+)?";
        regex(&format!(
            r"^((\^|~|[<>]=?|=)\s*{v}|{v}\s+-\s+{v}|{v}(\s*\|\|\s*{v})+)$"
        ))
    });
    let version = version.trim();
    let core = version.strip_prefix('v').unwrap_or(version);
    let parts: Vec<_> = core
        .split_once('-')
        .map_or(core, |(core, _)| core)
        .split('.')
        .collect();
    let is_wildcard = |part: &&str| matches!(*part, "x" | "X" | "*");
    let has_wildcard = (2..=3).contains(&parts.len())
        && parts
            .iter()
            .all(|part| is_wildcard(part) || is_digits(part))
        && parts.iter().any(is_wildcard);
    has_wildcard || RANGE.is_match(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_selectors_keep_the_form_that_cursors_have() {
        let text = r#"[["a/b","1.0"],"latest","1.0"]"#;
        let read: (VersionId, VersionSelector, VersionSelector) =
            serde_json::from_str(text).unwrap();

        assert_eq!(read.1, VersionSelector::Latest);
        assert_eq!(read.2, VersionSelector::Exact(read.0.version.clone()));
        assert_eq!(crate::json::to_string(&read), text);
    }

    #[test]
    fn versions_ascend() {
        let ascending = [
            "2025.01.15",
            "1.2",
            "0.5.2rc4",
            "0.0.1",
            "1.0.0-2",
            "1.0.0-11",
            "1.0.0-alpha",
            "1.0.0-alpha.1",
            "1.0.0-beta",
            "v1.0.0",
            "1.9.0",
            "1.10.0",
            "2.0.0-rc.1",
            "99999999999999999999999.0.0",
        ];
        for (at, pair) in (0..).zip(ascending.windows(2)) {
            assert_eq!(
                compare((pair[0], Timestamp(at)), (pair[1], Timestamp(at + 1))),
                Ordering::Less,
                "{pair:?}"
            );
        }
    }

    #[test]
    fn semver_beats_a_later_other_and_a_tie_goes_to_the_first() {
        for later in [
            "nightly", "01.0.0", "2.0.0-01", "2.0.0+", "v1.0.0", "1.0.0+a",
        ] {
            assert_eq!(
                compare(("1.0.0", Timestamp(1)), (later, Timestamp(2))),
                Ordering::Greater,
                "{later}"
            );
        }
    }

    #[test]
    fn the_order_is_total() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut pick = |choices: &[&'static str]| choices[rng.usize(..choices.len())];
        let mut versions: Vec<_> = (0..200)
            .map(|at| {
                let parts = [
                    pick(&["", "v"]),
                    pick(&["1.0.0", "1.10.0", "1.9", "01.0.0"]),
                    pick(&["", "-1", "-a.2", "+b"]),
                ];
                (parts.concat(), Timestamp(at % 5))
            })
            .collect();
        versions.sort_by(|a, b| compare((&a.0, a.1), (&b.0, b.1)));
        for (at, a) in versions.iter().enumerate() {
            assert!(
                versions[at..]
                    .iter()
                    .all(|b| compare((&a.0, a.1), (&b.0, b.1)).is_le())
            );
        }
    }

    #[test]
    fn ranges_are_told_from_versions() {
        for range in [
            "^1.2.3",
            "~1",
            " >= v1.2",
            "=1.0.0",
            "1.0 - 2.0",
            "1 || 2 || 3",
            "1.x",
            "1.2.*",
            "v1.X.0-a",
        ] {
            assert!(looks_like_range(range), "{range}");
        }
        for version in [
            "1.0.0-next.1",
            "1.2.3-hotfix",
            "*",
            ">=1 <2",
            "1.0.0",
            "2025-01-15",
        ] {
            assert!(!looks_like_range(version), "{version}");
        }
    }
}
