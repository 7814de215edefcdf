//! How a command line names a package, and the registry that it comes from.

use std::sync::LazyLock;

use mcpdex_model::{domain::registrable, server::Package, text::regex, trust::host_of};
use regex::Regex;

/// `name`, npm's `@scope/name`, or Python's `name[extras]`.
static PACKAGE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^(@[A-Za-z0-9][A-Za-z0-9_.-]*/)?[A-Za-z0-9][A-Za-z0-9_.-]*(\[[A-Za-z0-9_,.-]+\])?$")
});
static IMAGE_NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z0-9][A-Za-z0-9_./:@-]*$"));
static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"^[A-Za-z0-9][A-Za-z0-9_.+!-]*$"));

/// Fails if a runner could read the identifier or the version as an option, a path or a URL.
pub fn check_reference(package: &Package) -> Result<(), String> {
    let has_plain_name = if package.registry_type == "oci" {
        IMAGE_NAME.is_match(&package.identifier)
    } else {
        PACKAGE_NAME.is_match(&package.identifier)
    };
    let version = package.version.as_deref();
    let has_plain_version = version.is_none_or(|version| VERSION.is_match(version));

    if has_plain_name && has_plain_version {
        Ok(())
    } else {
        Err(
            "The package's identifier or version is not a plain one, so no command is offered for it."
                .to_owned(),
        )
    }
}

/// The identifier, and then `separator` and the version if there is one: `weather@1.0.0`.
pub fn pinned(package: &Package, separator: &str) -> String {
    match &package.version {
        Some(version) => format!("{}{separator}{version}", package.identifier),
        None => package.identifier.clone(),
    }
}

/// The image's full name. The entry's registry and version are added unless the identifier already
/// has its own.
pub fn image(package: &Package) -> String {
    let identifier = &docker_spelling(&package.identifier);

    let last_part = identifier.rsplit('/').next().unwrap_or_default();
    let has_tag_or_digest = last_part.contains([':', '@']);
    let image = match &package.version {
        Some(version) if !has_tag_or_digest => format!("{identifier}:{version}"),
        _ => identifier.clone(),
    };

    let has_host = identifier
        .split_once('/')
        .is_some_and(|(first_part, _)| first_part.contains(['.', ':']));
    match custom_image_host(package) {
        Some(host) if !has_host => format!("{host}/{image}"),
        _ => image,
    }
}

/// Docker refuses capitals in a repository's name, and a digest that is written like a tag.
fn docker_spelling(identifier: &str) -> String {
    let identifier = identifier.replace(":sha256:", "@sha256:");
    let last_part = identifier.rfind('/').unwrap_or(0);
    let tag = identifier[last_part..].find([':', '@']);

    let (name, tag) = identifier.split_at(tag.map_or(identifier.len(), |tag| last_part + tag));
    format!("{}{tag}", name.to_ascii_lowercase())
}

fn custom_image_host(package: &Package) -> Option<&str> {
    let (_scheme, host) = custom_registry(package)?.split_once("://")?;

    // Docker would read a host that starts with a hyphen as an option.
    host.starts_with(char::is_alphanumeric).then_some(host)
}

/// The registry's base URL, unless it is the ecosystem's default or is not an HTTP URL.
pub fn custom_registry(package: &Package) -> Option<&str> {
    let base_url = package.registry_base_url.as_deref()?.trim_end_matches('/');
    let is_http = base_url.starts_with("https://") || base_url.starts_with("http://");
    if !is_http {
        return None;
    }

    let host = host_of(base_url)?;
    if is_default_registry(&package.registry_type, &host) {
        None
    } else {
        Some(base_url)
    }
}

fn is_default_registry(registry_type: &str, host: &str) -> bool {
    let domain = registrable(host);
    let Some((name, suffix)) = domain.rsplit_once('.') else {
        return false;
    };

    match registry_type {
        "npm" => name == "npmjs" && matches!(suffix, "org" | "com"),
        "oci" => name == "docker" && matches!(suffix, "io" | "com"),
        // The domains of PyPI and NuGet are named like their registry types.
        _ => name == registry_type && suffix == "org",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::read_package;

    #[test]
    fn only_a_plain_name_and_version_pass() {
        for (registry_type, identifier, version, is_plain) in [
            ("npm", "@scope/pkg", "1.0.0-rc.1+build", true),
            ("pypi", "pkg[mcp,cli]", "1!2.0", true),
            ("oci", "images.example:5000/a/b@sha256:00", "1", true),
            ("npm", "--call=evil", "1", false),
            ("npm", "../pkg", "1", false),
            ("npm", "user/repo", "1", false),
            ("npm", "https://files.example/pkg.tgz", "1", false),
            ("npm", "pkg", "npm:evil@1", false),
            ("npm", "pkg", "^1.0.0", false),
            ("oci", "--privileged", "1", false),
        ] {
            let members = json!({"identifier": identifier, "version": version});

            let verdict = check_reference(&read_package(registry_type, members));

            assert_eq!(verdict.is_ok(), is_plain, "{identifier} {version}");
        }
    }

    #[test]
    fn an_image_takes_the_host_and_the_tag_that_it_lacks() {
        let custom = "https://images.example/";

        for (identifier, base_url, expected) in [
            ("a/b", "", "a/b:1.0.0"),
            ("a/b:2", "", "a/b:2"),
            ("a/b@sha256:00", "", "a/b@sha256:00"),
            ("a/b", custom, "images.example/a/b:1.0.0"),
            ("own.example:5000/b", custom, "own.example:5000/b:1.0.0"),
            ("a/b", "https://docker.io", "a/b:1.0.0"),
            ("a/b", "ftp://images.example", "a/b:1.0.0"),
            ("a/b", "https://-v.example", "a/b:1.0.0"),
        ] {
            let members = json!({"identifier": identifier, "registryBaseUrl": base_url});

            assert_eq!(image(&read_package("oci", members)), expected);
        }
    }

    #[test]
    fn an_image_is_spelled_as_docker_wants_it() {
        for (identifier, expected) in [
            ("images.example:1/Me/App:RC1", "images.example:1/me/app:RC1"),
            ("a/b:sha256:00", "a/b@sha256:00"),
            ("App", "app"),
        ] {
            assert_eq!(docker_spelling(identifier), expected);
        }
    }
}
