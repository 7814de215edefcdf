//! The members that each type of package must and must not have.

use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use crate::{
    image::Image,
    server::Package,
    text::{one_line, regex},
};

/// An error quotes this much of an unknown type.
const MAX_QUOTED_LENGTH: usize = 40;

/// Returns the first thing that is wrong with the package.
pub fn check(package: &Package) -> Result<(), String> {
    match package.registry_type.as_str() {
        "npm" | "pypi" | "nuget" | "cargo" => check_named_package(package),
        "oci" => check_image(package),
        "mcpb" => check_bundle(package),
        other => Err(format!(
            "unsupported registry type {}; use npm, pypi, nuget, cargo, oci or mcpb",
            one_line(other, MAX_QUOTED_LENGTH)
        )),
    }
}

/// The name and the version become parts of a URL and of a command line, so they must be plain.
fn check_named_package(package: &Package) -> Result<(), String> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^(@[A-Za-z0-9][A-Za-z0-9._~-]*/)?[A-Za-z0-9_][A-Za-z0-9._~-]*$"));
    static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z0-9][A-Za-z0-9._+!-]*$"));

    let Some(version) = &package.version else {
        return Err(missing_member(package, "version"));
    };
    if package.file_sha256.is_some() {
        return Err(forbidden_member(package, "fileSha256"));
    }

    if !NAME.is_match(&package.identifier) {
        return Err(
            "the identifier must be the package's plain name, with no version, URL or option in it"
                .into(),
        );
    }
    if !VERSION.is_match(version) {
        return Err("the version must be one exact version of the package".into());
    }
    Ok(())
}

fn check_image(package: &Package) -> Result<(), String> {
    let forbidden = |member: &str| {
        let problem = forbidden_member(package, member);
        format!("{problem}; the identifier holds all of it, as in ghcr.io/owner/image:1.0.0")
    };

    if package.registry_base_url.is_some() {
        return Err(forbidden("registryBaseUrl"));
    }
    if package.version.is_some() {
        return Err(forbidden("version"));
    }
    if package.file_sha256.is_some() {
        return Err(forbidden("fileSha256"));
    }

    if Image::parse(&package.identifier).is_none() {
        return Err("the identifier must read [host/]repository[:tag][@sha256:digest]".into());
    }
    Ok(())
}

fn check_bundle(package: &Package) -> Result<(), String> {
    if package.file_sha256.is_none() {
        return Err(missing_member(package, "fileSha256"));
    }
    if package.registry_base_url.is_some() {
        return Err(forbidden_member(package, "registryBaseUrl"));
    }

    let url = match Url::parse(&package.identifier) {
        Ok(url) if url.scheme() == "https" => url,
        _ => return Err("the identifier must be the bundle's https URL".into()),
    };
    if !package.identifier.to_ascii_lowercase().contains("mcp") {
        return Err("the bundle's URL must contain \"mcp\", as its .mcpb ending does".into());
    }

    check_release_asset(&url)
}

/// On GitHub and GitLab, a bundle must be an asset of a release. Other hosts have no such rule.
fn check_release_asset(url: &Url) -> Result<(), String> {
    static GITHUB_ASSET: LazyLock<Regex> =
        LazyLock::new(|| regex(r"^/[^/]+/[^/]+/releases/download/[^/]+/[^/]+$"));
    static GITLAB_ASSET: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"^/.+/-/(releases/[^/]+/downloads/[^/]+|package_files/[0-9]+/download)$")
    });

    let host = url.host_str().unwrap_or_default();
    match host.trim_start_matches("www.") {
        "github.com" if !GITHUB_ASSET.is_match(url.path()) => {
            Err("on GitHub, use a release asset: /owner/repo/releases/download/tag/file".into())
        }
        "gitlab.com" if !GITLAB_ASSET.is_match(url.path()) => {
            Err("on GitLab, use a release asset: /project/-/releases/tag/downloads/file".into())
        }
        _ => Ok(()),
    }
}

fn missing_member(package: &Package, member: &str) -> String {
    let kind = &package.registry_type;
    format!("a package of type {kind} needs \"{member}\"")
}

fn forbidden_member(package: &Package, member: &str) -> String {
    let kind = &package.registry_type;
    format!("a package of type {kind} must not have \"{member}\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `members` names the optional members that the package has.
    fn package(registry_type: &str, identifier: &str, members: &str) -> Package {
        let if_named = |member: &str| members.contains(member).then(|| "1".to_owned());

        Package {
            registry_type: registry_type.into(),
            identifier: identifier.into(),
            version: if_named("version"),
            file_sha256: if_named("hash"),
            registry_base_url: if_named("base"),
            ..Package::default()
        }
    }

    #[test]
    fn each_type_has_a_valid_form() {
        let release_asset = "https://github.com/a/b/releases/download/v1/b.mcpb";
        let packages = [
            package("npm", "@acme/weather", "version base"),
            package("oci", "ghcr.io/acme/weather:1", ""),
            package("mcpb", release_asset, "hash version"),
        ];

        for package in packages {
            assert_eq!(check(&package), Ok(()), "{package:?}");
        }
    }

    #[test]
    fn an_error_names_what_is_wrong() {
        let cases = [
            ("gem", "a", "version", "unsupported registry type gem"),
            ("npm", "a", "", "needs \"version\""),
            ("npm", "a", "version hash", "must not have \"fileSha256\""),
            ("pypi", "a==1", "version", "plain name"),
            ("oci", "a", "version", "the identifier holds all of it"),
            ("oci", "--rm", "", "[host/]repository"),
            (
                "mcpb",
                "https://a.example/a.mcpb",
                "",
                "needs \"fileSha256\"",
            ),
            ("mcpb", "http://a.example/a.mcpb", "hash", "https URL"),
            ("mcpb", "https://a.example/a.zip", "hash", "contain \"mcp\""),
            ("mcpb", "https://github.com/a.mcpb", "hash", "on GitHub"),
            ("mcpb", "https://gitlab.com/a.mcpb", "hash", "on GitLab"),
        ];

        for (registry_type, identifier, members, expected) in cases {
            let error = check(&package(registry_type, identifier, members)).unwrap_err();
            assert!(error.contains(expected), "{identifier}: {error}");
        }
    }
}
