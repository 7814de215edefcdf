//! Reads the README of a NuGet package.

use mcpdex_model::json::Lenient;
use serde_json::Value;

use super::{
    PackageError, PackageRegistry,
    registry::{fetch_json, parse_link, read_text},
};
use crate::url_under;

/// The types of the resources that we use in a service index.
const README_TEMPLATE: &str = "ReadmeUriTemplate/6.13.0";
const PACKAGE_BASE: &str = "PackageBaseAddress/3.0.0";

impl PackageRegistry {
    /// The text is empty if the version exists but has no README.
    pub(super) async fn nuget_readme(
        &self,
        id: &str,
        version: &str,
    ) -> Result<String, PackageError> {
        // NuGet's URLs are in lower case.
        let id = id.to_lowercase();
        let version = normalise_version(version);

        let index = self.service_index().await?;
        let link = resource_url(&index, README_TEMPLATE)
            .replace("{lower_id}", &id)
            .replace("{lower_version}", &version);
        let response = self.download(parse_link(&link)?).send().await?;

        match read_text(response).await {
            Err(PackageError::NoPackage) => {
                self.check_nuget_version(&index, &id, &version).await?;
                Ok(String::new())
            }
            result => result,
        }
    }

    async fn service_index(&self) -> Result<Value, PackageError> {
        match fetch_json(self.download(self.base.clone())).await {
            Err(PackageError::NoPackage) => {
                Err(PackageError::outage("it has no service index at that URL"))
            }
            result => result,
        }
    }

    async fn check_nuget_version(
        &self,
        index: &Value,
        id: &str,
        version: &str,
    ) -> Result<(), PackageError> {
        let base = parse_link(resource_url(index, PACKAGE_BASE))?;
        let url = url_under(&base, &[id, "index.json"]);
        let package = fetch_json(self.download(url)).await?;

        let versions = package.list("versions");
        if versions.iter().any(|listed| listed == version) {
            Ok(())
        } else {
            Err(PackageError::NoVersion)
        }
    }
}

/// A version as NuGet writes it in URLs and lists: in lower case, without build metadata or leading
/// zeros, and with three numbers, or four if the fourth is not zero.
fn normalise_version(version: &str) -> String {
    let version = version.split('+').next().unwrap_or_default().to_lowercase();
    let (release, prerelease) = version.split_at(version.find('-').unwrap_or(version.len()));

    let numbers: Result<Vec<u64>, _> = release.split('.').map(str::parse).collect();
    match numbers.as_deref() {
        Ok([major]) => format!("{major}.0.0{prerelease}"),
        Ok([major, minor]) => format!("{major}.{minor}.0{prerelease}"),
        Ok([major, minor, patch] | [major, minor, patch, 0]) => {
            format!("{major}.{minor}.{patch}{prerelease}")
        }
        Ok([major, minor, patch, revision]) => {
            format!("{major}.{minor}.{patch}.{revision}{prerelease}")
        }
        _ => version,
    }
}

/// Empty if the index has no resource of this type.
fn resource_url<'a>(index: &'a Value, resource_type: &str) -> &'a str {
    index
        .list("resources")
        .iter()
        .find(|resource| resource.text("@type") == resource_type)
        .map_or("", |resource| resource.text("@id"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_normalised_as_nuget_does() {
        for (version, expected) in [
            ("1.2.3", "1.2.3"),
            ("1", "1.0.0"),
            ("1.00", "1.0.0"),
            ("1.01.1", "1.1.1"),
            ("1.0.01.0", "1.0.1"),
            ("1.00.0.1", "1.0.0.1"),
            ("1.0.7+r3456", "1.0.7"),
            ("1.0-Beta.1-x+a-b", "1.0.0-beta.1-x"),
            ("1.0.0.0.0", "1.0.0.0.0"),
            ("Next", "next"),
        ] {
            assert_eq!(normalise_version(version), expected, "{version}");
        }
    }
}
