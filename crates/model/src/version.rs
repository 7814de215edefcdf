//! Versions, their order, and which of them is the latest.

use std::{cmp::Ordering, sync::LazyLock};

use regex::Regex;
use utoipa::ToSchema;

use crate::{Timestamp, entry::MAX_VERSION_LENGTH, text::regex, text_type::text_type};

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
