//! The order of versions, whose maximum is the latest version.

use std::cmp::Ordering;

use super::is_digits;
use crate::Timestamp;

/// Compares two versions, each with the time when it was published. The order is total.
///
/// - A SemVer version is greater than any other.
/// - Of two SemVer versions with equal precedence, the one published first is greater.
/// - Of two other versions, the one published last is greater.
pub fn compare(
    (a, a_published): (&str, Timestamp),
    (b, b_published): (&str, Timestamp),
) -> Ordering {
    let by_date = a_published.cmp(&b_published);

    let order = match (SemVer::parse(a), SemVer::parse(b)) {
        (Some(a), Some(b)) => a.cmp(&b).then(by_date.reverse()),
        (Some(_), None) => Ordering::Greater,
        (None, Some(_)) => Ordering::Less,
        (None, None) => by_date,
    };

    // The text settles a tie, so that two different versions are never equal.
    order.then(a.cmp(b))
}

/// The fields are in SemVer's order of precedence, so the derived `Ord` is that precedence.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct SemVer<'a> {
    major: Number<'a>,
    minor: Number<'a>,
    patch: Number<'a>,
    /// A release is greater than its pre-releases.
    is_release: bool,
    prerelease: Vec<Identifier<'a>>,
}

impl<'a> SemVer<'a> {
    /// Reads `major.minor.patch[-prerelease][+build]`, with or without a leading `v`.
    fn parse(version: &'a str) -> Option<Self> {
        let mut rest = version.strip_prefix('v').unwrap_or(version);

        // The build has to be well formed, but it has no part in the order.
        if let Some((before, build)) = rest.split_once('+') {
            if !build.split('.').all(is_word) {
                return None;
            }
            rest = before;
        }

        let mut prerelease = Vec::new();
        if let Some((before, identifiers)) = rest.split_once('-') {
            for identifier in identifiers.split('.') {
                prerelease.push(Identifier::parse(identifier)?);
            }
            rest = before;
        }

        let (major, rest) = rest.split_once('.')?;
        let (minor, patch) = rest.split_once('.')?;
        Some(Self {
            major: Number::parse(major)?,
            minor: Number::parse(minor)?,
            patch: Number::parse(patch)?,
            is_release: prerelease.is_empty(),
            prerelease,
        })
    }
}

/// A number of any size. It has no leading zeros, so the longer of two numbers is the greater.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Number<'a> {
    length: usize,
    digits: &'a str,
}

impl<'a> Number<'a> {
    fn parse(digits: &'a str) -> Option<Self> {
        let has_leading_zero = digits.len() > 1 && digits.starts_with('0');
        if !is_digits(digits) || has_leading_zero {
            return None;
        }

        Some(Self {
            length: digits.len(),
            digits,
        })
    }
}

/// One dotted part of a pre-release. A number is less than any word.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Identifier<'a> {
    Numeric(Number<'a>),
    Word(&'a str),
}

impl<'a> Identifier<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        if is_digits(text) {
            Number::parse(text).map(Self::Numeric)
        } else if is_word(text) {
            Some(Self::Word(text))
        } else {
            None
        }
    }
}

fn is_word(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    !text.is_empty() && text.bytes().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    const EARLIER: Timestamp = Timestamp(1);
    const LATER: Timestamp = Timestamp(2);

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

        for pair in ascending.windows(2) {
            let order = compare((pair[0], EARLIER), (pair[1], LATER));
            assert_eq!(order, Ordering::Less, "{pair:?}");
        }
    }

    #[test]
    fn semver_beats_a_later_version_that_is_not_semver() {
        for other in ["nightly", "01.0.0", "2.0.0-01", "2.0.0+", "2.0.0.0"] {
            let order = compare(("1.0.0", EARLIER), (other, LATER));
            assert_eq!(order, Ordering::Greater, "{other}");
        }
    }

    #[test]
    fn of_equal_semvers_the_first_published_wins() {
        for equal in ["v1.0.0", "1.0.0+a"] {
            let order = compare(("1.0.0", EARLIER), (equal, LATER));
            assert_eq!(order, Ordering::Greater, "{equal}");
        }
    }

    #[test]
    fn the_order_is_total() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut versions = Vec::new();
        for index in 0..200 {
            let prefix = rng.choice(["", "v"]).unwrap();
            let core = rng.choice(["1.0.0", "1.10.0", "1.9", "01.0.0"]).unwrap();
            let suffix = rng.choice(["", "-1", "-a.2", "+b"]).unwrap();
            versions.push((format!("{prefix}{core}{suffix}"), Timestamp(index % 5)));
        }

        let order = |(a, a_published): &(String, Timestamp),
                     (b, b_published): &(String, Timestamp)| {
            compare((a, *a_published), (b, *b_published))
        };
        versions.sort_by(order);

        for (index, lower) in versions.iter().enumerate() {
            for higher in &versions[index..] {
                assert!(order(lower, higher).is_le(), "{lower:?} {higher:?}");
            }
        }
    }
}
