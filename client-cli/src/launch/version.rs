//! Which versions a package's spec allows.

use std::cmp::Ordering;

use super::PackageType;

#[derive(Debug, Clone, PartialEq)]
pub enum Wanted {
    Exact(String),
    /// No version, or `latest`.
    Newest,
    Range(String),
    /// Such as npm's `beta`, or any tag of an image. Its owner can move it.
    Tag(String),
}

impl Wanted {
    /// `text` follows the name: `1.2.3` for npm, and `==1.2.3` or `@1.2.3` for Python.
    pub fn parse(kind: PackageType, text: &str) -> Self {
        let text = text.trim().trim_start_matches('@').trim();
        if matches!(text, "" | "latest" | "*") {
            return Self::Newest;
        }

        let version = text.trim_start_matches('=').trim().trim_start_matches('v');
        if is_version(kind, version) {
            Self::Exact(version.to_owned())
        } else if version.starts_with(|c: char| c.is_ascii_alphabetic()) {
            Self::Tag(text.to_owned())
        } else {
            Self::Range(text.to_owned())
        }
    }

    pub fn of_image(reference: &str) -> Self {
        match reference {
            "latest" => Self::Newest,
            digest if digest.starts_with("sha256:") => Self::Exact(digest.to_owned()),
            tag => Self::Tag(tag.to_owned()),
        }
    }

    /// Whether the spec could resolve to `version`. `None` if that cannot be told.
    pub fn admits(&self, kind: PackageType, version: &str) -> Option<bool> {
        match (self, kind) {
            (Self::Newest, _) => Some(true),
            (Self::Exact(own) | Self::Tag(own), PackageType::Oci) => Some(own == version),
            (Self::Exact(own), _) => {
                Some(kind.ecosystem()?.compare(own, version)? == Ordering::Equal)
            }
            (Self::Range(range), PackageType::Pypi) => {
                let range: pep440_rs::VersionSpecifiers = range.parse().ok()?;
                Some(range.contains(&version.parse().ok()?))
            }
            (Self::Range(range), PackageType::Npm) => npm_range_admits(range, version),
            (Self::Range(_) | Self::Tag(_), _) => None,
        }
    }
}

/// Whether it is one version, and safe to write into a command line.
fn is_version(kind: PackageType, text: &str) -> bool {
    let is_plain = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || ".+-_!".contains(c));
    let ecosystem = kind.ecosystem();
    is_plain && ecosystem.is_some_and(|ecosystem| ecosystem.compare(text, text).is_some())
}

fn npm_range_admits(range: &str, version: &str) -> Option<bool> {
    let version: semver::Version = version.parse().ok()?;

    let mut is_admitted = false;
    for alternative in range.split("||") {
        let requirement: semver::VersionReq = as_cargo_range(alternative).parse().ok()?;
        is_admitted |= requirement.matches(&version);
    }
    Some(is_admitted)
}

/// Cargo puts commas between bounds, and reads a bare `1.2` as `^1.2`. For npm that is `1.2.x`.
fn as_cargo_range(range: &str) -> String {
    if let Some((lowest, highest)) = range.split_once(" - ") {
        return format!(">={lowest}, <={highest}");
    }

    let mut bounds = Vec::new();
    let mut operator = None;
    for word in range.split_whitespace() {
        if word.chars().all(|c| "<>=~^".contains(c)) {
            operator = Some(word);
        } else if word.starts_with(|c: char| c.is_ascii_digit()) {
            bounds.push(format!("{}{word}", operator.take().unwrap_or("=")));
        } else {
            bounds.push(word.to_owned());
        }
    }
    bounds.join(", ")
}
