//! Undoes what proxies and clients do to a path.
//!
//! Many proxies decode the `%2F` in a server's name. A client doubles a slash when its base URL ends
//! with one.

const NAME: &str = "{name}";
const VERSION: &str = "{version}";

/// The patterns of the routes that have a server's name in one segment.
pub struct NamePatterns(Vec<Vec<String>>);

impl NamePatterns {
    pub fn new<'a>(patterns: impl Iterator<Item = &'a str>) -> Self {
        let mut patterns: Vec<Vec<String>> = patterns
            .filter(|pattern| pattern.contains(NAME))
            .map(|pattern| segments(pattern).map(str::to_owned).collect())
            .collect();
        // The longest goes first, so that a final `/status` is not taken for part of a version.
        patterns.sort_by_key(|parts| std::cmp::Reverse(parts.len()));
        Self(patterns)
    }

    /// The path as the routes spell it. `None` if it is spelt so already, or is to be redirected.
    pub fn restore(&self, path: &str) -> Option<String> {
        if has_final_slash(path) {
            return None;
        }

        let segments: Vec<&str> = segments(path).collect();
        let encoded = self.0.iter().find_map(|parts| encode(parts, &segments));
        if encoded.is_none() && path.contains("//") {
            return Some(format!("/{}", segments.join("/")));
        }
        encoded
    }
}

/// The root has none, however many slashes it is written with.
pub fn has_final_slash(path: &str) -> bool {
    path.ends_with('/') && segments(path).next().is_some()
}

fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// Encodes the slashes of the name and the version, if the segments are this pattern's with those
/// slashes decoded.
fn encode(parts: &[String], mut segments: &[&str]) -> Option<String> {
    let slashes_in_version = segments.len().checked_sub(parts.len() + 1)?;

    let mut path = String::new();
    for part in parts {
        let first = *segments.first()?;
        let count = match part.as_str() {
            // No namespace has a percent sign, so this name is still encoded.
            NAME if first.contains('%') => return None,
            NAME => 2,
            VERSION => 1 + slashes_in_version,
            part if part == first || part.starts_with('{') => 1,
            _ => return None,
        };

        let (taken, rest) = segments.split_at_checked(count)?;
        path.push('/');
        path.push_str(&taken.join("%2F"));
        segments = rest;
    }
    segments.is_empty().then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns() -> NamePatterns {
        let patterns = [
            "/v0/{name}/versions",
            "/v0/{name}/versions/{version}",
            "/v0/{name}/versions/{version}/status",
            "/c/{slug}/review/{name}",
            "/servers/{namespace}/{short}",
        ];
        NamePatterns::new(patterns.into_iter())
    }

    #[test]
    fn a_path_is_restored_in_one_step() {
        for (path, expected) in [
            ("/v0/a.b/c/versions", "/v0/a.b%2Fc/versions"),
            ("/v0/a.b/c/versions/1", "/v0/a.b%2Fc/versions/1"),
            ("/v0/a.b/c/versions/1/2", "/v0/a.b%2Fc/versions/1%2F2"),
            ("/v0/a/c/versions/1/status", "/v0/a%2Fc/versions/1/status"),
            ("/v0/a.b/versions/versions", "/v0/a.b%2Fversions/versions"),
            ("/c/ok~key/review/a.b/c", "/c/ok~key/review/a.b%2Fc"),
            ("//v0/a.b//c/versions", "/v0/a.b%2Fc/versions"),
            ("/v0///a.b%2Fc/versions", "/v0/a.b%2Fc/versions"),
            ("/c/ok//v0.1/servers", "/c/ok/v0.1/servers"),
            ("//", "/"),
        ] {
            assert_eq!(patterns().restore(path).as_deref(), Some(expected));
            assert_eq!(patterns().restore(expected), None, "{expected}");
        }
    }

    #[test]
    fn other_paths_are_left_alone() {
        for path in [
            "*",
            "/servers/a.b/c",
            "/v0/a.b%2Fc/versions/versions",
            "/v0/a.b%252Fc/versions/1/2",
            "/v0/a.b/c/d/versions",
            "/c/ok/review/a.b/c/d",
            "//v0/a.b/c/versions/",
        ] {
            assert_eq!(patterns().restore(path), None, "{path}");
        }
    }
}
