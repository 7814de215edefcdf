//! A reference to a container image, with Docker's defaults filled in.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::regex;

#[derive(Debug, PartialEq)]
pub struct Image {
    pub host: String,
    pub repository: String,
    /// The digest if there is one, or else the tag.
    pub reference: String,
}

impl Image {
    pub fn parse(identifier: &str) -> Option<Self> {
        static IMAGE: LazyLock<Regex> = LazyLock::new(|| {
            let (host, part) = (
                r"[A-Za-z0-9][A-Za-z0-9-]*(?:(?:\.[A-Za-z0-9-]+)+(?::[0-9]+)?|:[0-9]+)|localhost",
                "[a-z0-9][a-z0-9._-]*",
            );
            regex(&format!(
                r"^(?:({host})/)?({part}(?:/{part})*)(?::([A-Za-z0-9_][A-Za-z0-9._-]*))?(?:@(sha256:[0-9a-f]{{64}}))?$"
            ))
        });
        let parts = IMAGE.captures(identifier)?;
        let host = parts
            .get(1)
            .map_or("docker.io", |host| host.as_str())
            .to_ascii_lowercase();
        let on_hub = matches!(
            host.as_str(),
            "docker.io" | "index.docker.io" | "registry-1.docker.io"
        );
        Some(Self {
            host: if on_hub {
                "registry-1.docker.io".to_owned()
            } else {
                host
            },
            repository: format!(
                "{}{}",
                if on_hub && !parts[2].contains('/') {
                    "library/"
                } else {
                    ""
                },
                &parts[2]
            ),
            reference: parts
                .get(4)
                .or(parts.get(3))
                .map_or("latest", |reference| reference.as_str())
                .to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_take_dockers_defaults() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for (identifier, expected) in [
            (
                "redis",
                "registry-1.docker.io library/redis latest".to_owned(),
            ),
            (
                "acme/mcp:1.0",
                "registry-1.docker.io acme/mcp 1.0".to_owned(),
            ),
            ("127.0.0.1:5000/a/b:v1", "127.0.0.1:5000 a/b v1".to_owned()),
            (
                &format!("ghcr.io/a/b:v1@{digest}"),
                format!("ghcr.io a/b {digest}"),
            ),
        ] {
            let image = Image::parse(identifier).unwrap();
            assert_eq!(
                format!("{} {} {}", image.host, image.repository, image.reference),
                expected
            );
        }
        for bad in ["https://ghcr.io/a", "a/../b", "--privileged", "Acme/Image"] {
            assert_eq!(Image::parse(bad), None, "{bad}");
        }
    }
}
