//! A reference to a container image, with Docker's defaults filled in.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::regex;

/// The host that serves Docker Hub's API.
const DOCKER_HUB: &str = "registry-1.docker.io";

/// The hosts that mean Docker Hub in a reference.
const DOCKER_HUB_ALIASES: &[&str] = &["docker.io", "index.docker.io", DOCKER_HUB];

/// `[host/]repository[:tag][@sha256:digest]`.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    // The first part is a host only if it has a dot or a port, or is `localhost`.
    let host = r"[A-Za-z0-9][A-Za-z0-9-]*(?:(?:\.[A-Za-z0-9-]+)+(?::[0-9]+)?|:[0-9]+)|localhost";
    let part = "[a-z0-9][a-z0-9._-]*";

    let host = format!("(?<host>{host})");
    let repository = format!("(?<repository>{part}(?:/{part})*)");
    let tag = "(?<tag>[A-Za-z0-9_][A-Za-z0-9._-]*)";
    let digest = "(?<digest>sha256:[0-9a-f]{64})";

    regex(&format!(
        "^(?:{host}/)?{repository}(?::{tag})?(?:@{digest})?$"
    ))
});

/// Where a container image is fetched from.
#[derive(Debug, PartialEq)]
pub struct Image {
    /// In lower case, with the port if there is one.
    pub host: String,
    pub repository: String,
    /// The digest if there is one, or else the tag.
    pub reference: String,
}

impl Image {
    pub fn parse(identifier: &str) -> Option<Self> {
        let captures = REFERENCE.captures(identifier)?;
        let part = |name: &str| captures.name(name).map(|found| found.as_str());

        let mut host = part("host").unwrap_or(DOCKER_HUB).to_ascii_lowercase();
        let mut repository = part("repository")?.to_owned();
        let reference = part("digest").or(part("tag")).unwrap_or("latest");

        if DOCKER_HUB_ALIASES.contains(&host.as_str()) {
            host = DOCKER_HUB.to_owned();

            // Docker Hub keeps its official images, such as `redis`, under `library`.
            if !repository.contains('/') {
                repository = format!("library/{repository}");
            }
        }

        Some(Self {
            host,
            repository,
            reference: reference.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(identifier: &str) -> [String; 3] {
        let image = Image::parse(identifier).unwrap();
        [image.host, image.repository, image.reference]
    }

    #[test]
    fn references_take_dockers_defaults() {
        let hub = "registry-1.docker.io";

        assert_eq!(parts("redis"), [hub, "library/redis", "latest"]);
        assert_eq!(parts("acme/mcp:1.0"), [hub, "acme/mcp", "1.0"]);
        assert_eq!(
            parts("127.0.0.1:5000/a/b:v1"),
            ["127.0.0.1:5000", "a/b", "v1"]
        );
    }

    #[test]
    fn a_digest_goes_before_a_tag() {
        let digest = format!("sha256:{}", "a".repeat(64));
        let identifier = format!("ghcr.io/a/b:v1@{digest}");

        assert_eq!(parts(&identifier), ["ghcr.io", "a/b", &digest]);
    }

    #[test]
    fn other_text_is_refused() {
        for bad in ["https://ghcr.io/a", "a/../b", "--privileged", "Acme/Image"] {
            assert_eq!(Image::parse(bad), None, "{bad}");
        }
    }
}
