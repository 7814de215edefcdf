//! What others say about a server: its code host, its package registry, its icon.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Server, Timestamp, trust::Trust};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Facts {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<RepositoryFacts>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<PackageFacts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub icon: Option<Icon>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RepositoryFacts {
    /// As the entry declares it.
    pub url: String,
    /// Anyone can name any repository; only the publisher's own lends its README and stars to search.
    pub is_publishers: bool,
    pub stars: u64,
    pub license: Option<String>,
    pub pushed_at: Option<Timestamp>,
    pub archived: bool,
    /// The account that owns it now, which differs from the URL's after a transfer.
    pub owner: String,
    pub homepage: Option<String>,
    pub readme: Option<String>,
    pub etag: Option<String>,
    pub readme_etag: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PackageFacts {
    pub registry_type: String,
    pub identifier: String,
    /// The package names this server as its own.
    pub is_publishers: bool,
    pub newest_version: Option<String>,
    /// Why the listed version is deprecated or yanked, if it is.
    pub withdrawn: Option<String>,
    pub readme: Option<String>,
}

/// A small raster image, kept so that pages never load a stranger's URL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Icon {
    pub media_type: String,
    pub base64: String,
}

impl Facts {
    /// The README that search may use.
    pub fn publishers_readme(&self) -> Option<&str> {
        let repository = self
            .repository
            .iter()
            .filter(|facts| facts.is_publishers)
            .map(|facts| &facts.readme);
        let packages = self
            .packages
            .iter()
            .filter(|facts| facts.is_publishers)
            .map(|facts| &facts.readme);
        repository.chain(packages).find_map(Option::as_deref)
    }
}

impl RepositoryFacts {
    /// The repository must point back at the publisher: by its owner, or by a home page in the proved domain.
    pub fn belongs_to(&self, server: &Server, trust: &Trust) -> bool {
        let namespace = crate::name::namespace(&server.name);
        let homepage = self.homepage.as_deref().and_then(crate::trust::host_of);
        namespace.eq_ignore_ascii_case(&format!("io.github.{}", self.owner))
            || homepage
                .zip(trust.proved_domain())
                .is_some_and(|(host, domain)| crate::trust::is_within_domain(&host, domain))
    }
}
