//! Rules for what identifies an entry: its schema, name, version and title.

use std::sync::LazyLock;

use regex::Regex;

use super::Issues;
use crate::{server::SCHEMA_URL, text::regex, version::looks_like_range};

/// Every published schema of server.json.
const SCHEMA_VERSIONS: &[&str] = &[
    "2025-07-09",
    "2025-09-16",
    "2025-09-29",
    "2025-10-11",
    "2025-10-17",
    "2025-12-11",
];

pub fn check_schema(issues: &mut Issues, url: &str) {
    static SCHEMA_PATH: LazyLock<Regex> =
        LazyLock::new(|| regex(r"/schemas/([A-Za-z0-9_~.-]+)/server\.schema\.json"));

    if url == SCHEMA_URL {
        return;
    }
    let advice = format!("set \"$schema\" to {SCHEMA_URL}");

    let Some(captures) = SCHEMA_PATH.captures(url) else {
        let message = format!("this names no schema of server.json; {advice}");
        issues.error("schema-version-extraction-error", "schema", &message);
        return;
    };

    let message = format!("this is not the current schema; {advice}");
    issues.warning("schema-version-deprecated", "schema", &message);

    let version = &captures[1];
    if !SCHEMA_VERSIONS.contains(&version) {
        let message = format!("there is no schema {version}; {advice}");
        issues.error("schema-version-not-available", "schema", &message);
    }
}

/// Publishing asks more of a name than [`crate::ServerName`] does.
pub fn check_name(issues: &mut Issues, name: &str) {
    if !name.split('/').all(is_valid_name_half) {
        issues.error(
            "invalid-server-name",
            "name",
            "each half of the name needs two characters or more, \
             and must start and end with a letter or digit",
        );
    }
}

fn is_valid_name_half(half: &str) -> bool {
    let is_letter_or_digit = |c: char| c.is_ascii_alphanumeric();
    half.len() >= 2 && half.starts_with(is_letter_or_digit) && half.ends_with(is_letter_or_digit)
}

/// For the version of the entry, and for that of each package.
pub fn check_exact_version(issues: &mut Issues, path: &str, version: &str) {
    if version == "latest" {
        issues.error(
            "reserved-version-string",
            path,
            "\"latest\" is reserved; give one exact version, such as 1.2.3",
        );
    } else if looks_like_range(version) {
        issues.error(
            "version-looks-like-range",
            path,
            "this is a range; give one exact version, such as 1.2.3",
        );
    }
}

/// Readers must be able to type the entry's version, and to put it in a URL.
pub fn check_version_is_usable(issues: &mut Issues, version: &str) {
    if version.trim() != version {
        issues.warning(
            "version-has-whitespace",
            "version",
            "the version starts or ends with a space or a line break",
        );
    }

    if matches!(version, "." | "..") {
        issues.error(
            "reserved-version-string",
            "version",
            "a version of dots cannot be part of a URL",
        );
    }
}

pub fn check_title(issues: &mut Issues, title: &str) {
    if title.trim().is_empty() {
        issues.error(
            "title-whitespace-only",
            "title",
            "the title is blank; write one or leave it out",
        );
    }
}
