//! Tells a range of versions from one exact version.

use std::sync::LazyLock;

use regex::Regex;

use super::is_digits;
use crate::text::regex;

/// Whether this is a range such as `^1.2`, `1.0 - 2.0`, `1 || 2` or `1.x`.
pub fn looks_like_range(version: &str) -> bool {
    let version = version.trim();
    has_wildcard(version) || has_operator(version)
}

/// As in `1.x` or `1.2.*`.
fn has_wildcard(version: &str) -> bool {
    let version = version.strip_prefix('v').unwrap_or(version);
    let core = match version.split_once('-') {
        Some((core, _prerelease)) => core,
        None => version,
    };

    let parts: Vec<_> = core.split('.').collect();
    let is_wildcard = |part: &str| matches!(part, "x" | "X" | "*");

    matches!(parts.len(), 2 | 3)
        && parts.iter().any(|part| is_wildcard(part))
        && parts
            .iter()
            .all(|part| is_wildcard(part) || is_digits(part))
}

/// As in `^1.2`, `1.0 - 2.0` or `1 || 2`.
fn has_operator(version: &str) -> bool {
    static RANGE: LazyLock<Regex> = LazyLock::new(|| {
        let version = r"v?[0-9]+(\.[0-9]+){0,3}(-[0-9A-Za-z.-]+)?";
        let comparison = format!(r"(\^|~|[<>]=?|=)\s*{version}");
        let interval = format!(r"{version}\s+-\s+{version}");
        let alternatives = format!(r"{version}(\s*\|\|\s*{version})+");

        regex(&format!("^({comparison}|{interval}|{alternatives})$"))
    });

    RANGE.is_match(version)
}

#[cfg(test)]
mod tests {
    use super::*;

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
