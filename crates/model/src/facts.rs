//! What others say about a server: its code host, its package registry and its icon.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Server, Timestamp, name,
    trust::{Trust, host_of, is_within_domain},
};

/// What the registry fetched from the places that an entry links to.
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

/// What GitHub says about a server's repository.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RepositoryFacts {
    /// The URL, as the entry declares it.
    pub url: String,
    /// Whether the repository is known to be the publisher's. An entry can name any repository, so
    /// search uses the README and the stars only if this is true.
    pub is_publishers: bool,
    /// How many stars it has.
    pub stars: u64,
    /// The id of its licence, such as `MIT`.
    pub license: Option<String>,
    /// When somebody last pushed to it.
    pub pushed_at: Option<Timestamp>,
    /// Whether its owner has archived it.
    pub archived: bool,
    /// The account that owns it now. After a transfer, this differs from the one in the URL.
    pub owner: String,
    /// The home page that it links to.
    pub homepage: Option<String>,
    /// Its README, in Markdown.
    pub readme: Option<String>,
    /// The ETag of GitHub's last answer about the repository.
    pub etag: Option<String>,
    /// The ETag of GitHub's last answer with the README.
    pub readme_etag: Option<String>,
}

/// What a package registry says about one of a server's packages.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PackageFacts {
    /// Such as `npm` or `pypi`.
    pub registry_type: String,
    /// The package's name in that registry.
    pub identifier: String,
    /// Whether the package names this server as its own.
    pub is_publishers: bool,
    /// The package's newest version, which may not be the one that the entry lists.
    pub newest_version: Option<String>,
    /// Why the listed version is deprecated or yanked, if it is.
    pub withdrawn: Option<String>,
    /// The package's README.
    pub readme: Option<String>,
}

/// A copy of a server's icon, kept so that pages never load a stranger's URL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Icon {
    /// Such as `image/png`.
    pub media_type: String,
    /// The bytes of the image.
    pub base64: String,
}

impl Facts {
    /// The README that search may use: the repository's, or else that of a package.
    pub fn publishers_readme(&self) -> Option<&str> {
        if let Some(repository) = &self.repository
            && repository.is_publishers
            && let Some(readme) = &repository.readme
        {
            return Some(readme);
        }

        self.packages
            .iter()
            .filter(|package| package.is_publishers)
            .find_map(|package| package.readme.as_deref())
    }
}

impl RepositoryFacts {
    /// Whether the repository points back at the publisher, by its owner or by its home page.
    pub fn belongs_to(&self, server: &Server, trust: &Trust) -> bool {
        let owners_namespace = format!("io.github.{}", self.owner);
        let is_owned_by_publisher =
            name::namespace(&server.name).eq_ignore_ascii_case(&owners_namespace);

        is_owned_by_publisher || self.has_homepage_in_proved_domain(trust)
    }

    fn has_homepage_in_proved_domain(&self, trust: &Trust) -> bool {
        let Some(domain) = trust.proved_domain() else {
            return false;
        };

        let host = self.homepage.as_deref().and_then(host_of);
        host.is_some_and(|host| is_within_domain(&host, domain))
    }
}
