//! The members that each type of package must and must not have.

use std::sync::LazyLock;

use crate::{
    image::Image,
    server::Package,
    text::{one_line, regex},
};
use regex::Regex;
use url::Url;

pub fn check(package: &Package) -> Result<(), String> {
    let kind = package.registry_type.as_str();
    let version = ("version", package.version.is_some());
    let base = ("registryBaseUrl", package.registry_base_url.is_some());
    let hash = ("fileSha256", package.file_sha256.is_some());
    let (required, refused) = match kind {
        "npm" | "pypi" | "nuget" | "cargo" => (Some(version), vec![hash]),
        "oci" => (None, vec![base, version, hash]),
        "mcpb" => (Some(hash), vec![base]),
        _ => {
            return Err(format!(
                "unsupported registry type {}; use npm, pypi, nuget, cargo, oci or mcpb",
                one_line(kind, 40)
            ));
        }
    };
    if let Some((member, false)) = required {
        return Err(format!("a package of type {kind} needs \"{member}\""));
    }
    if let Some((member, _)) = refused.iter().find(|(_, is_present)| *is_present) {
        let advice = if kind == "oci" {
            "; the identifier holds all of it, as in ghcr.io/owner/image:1.0.0"
        } else {
            ""
        };
        return Err(format!(
            "a package of type {kind} must not have \"{member}\"{advice}"
        ));
    }
    match kind {
        "oci" => Image::parse(&package.identifier)
            .map(drop)
            .ok_or("the identifier must read [host/]repository[:tag][@sha256:digest]".into()),
        "mcpb" => check_bundle_url(&package.identifier),
        _ => check_name(package),
    }
}

/// These become segments of a URL, and words of a command line.
fn check_name(package: &Package) -> Result<(), String> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^(@[A-Za-z0-9][A-Za-z0-9._~-]*/)?[A-Za-z0-9_][A-Za-z0-9._~-]*$"));
    static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z0-9][A-Za-z0-9._+!-]*$"));
    if !NAME.is_match(&package.identifier) {
        Err(
            "the identifier must be the package's plain name, with no version, URL or option in it"
                .into(),
        )
    } else if !VERSION.is_match(package.version.as_deref().unwrap_or_default()) {
        Err("the version must be one exact version of the package".into())
    } else {
        Ok(())
    }
}

fn check_bundle_url(identifier: &str) -> Result<(), String> {
    static GITHUB: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^/[^/]+/[^/]+/releases/download/[^/]+/[^/]+$"));
    static GITLAB: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"^/.+/-/(releases/[^/]+/downloads/[^/]+|package_files/[0-9]+/download)$")
    });
    let url = Url::parse(identifier)
        .ok()
        .filter(|url| url.scheme() == "https")
        .ok_or("the identifier must be the bundle's https URL")?;
    match url
        .host_str()
        .unwrap_or_default()
        .trim_start_matches("www.")
    {
        _ if !identifier.to_ascii_lowercase().contains("mcp") => {
            Err("the bundle's URL must contain \"mcp\", as its .mcpb ending does".into())
        }
        "github.com" if !GITHUB.is_match(url.path()) => {
            Err("on GitHub, use a release asset: /owner/repo/releases/download/tag/file".into())
        }
        "gitlab.com" if !GITLAB.is_match(url.path()) => {
            Err("on GitLab, use a release asset: /project/-/releases/tag/downloads/file".into())
        }
        _ => Ok(()),
    }
}
