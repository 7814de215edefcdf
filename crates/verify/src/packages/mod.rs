//! Whether each package of an entry names that entry as its server.

mod markers;
mod oci;
mod registry;

use futures_util::{StreamExt, TryStreamExt};
pub use markers::has_marker;
use mcpdex_model::{
    Server,
    grant::{Grant, LoginMethod},
    name,
    server::Package,
    text::one_line,
    trust::{PackageLevel, PackageTrust, host_of, is_within_domain},
};
use mcpdex_net::{Method, NetError, Reach};
pub use registry::PackageRegistry;
use url::Url;

use crate::Verifier;

/// More packages than this are refused: each costs requests to someone else's registry.
const MAX_PACKAGES: usize = 64;

enum Miss {
    /// The package does not name the server. Holds what to add.
    Marker(String),
    NoPackage,
    NoVersion,
    Outage(String),
}

impl From<NetError> for Miss {
    fn from(error: NetError) -> Self {
        Self::Outage(error.to_string())
    }
}

impl Miss {
    /// Release pipelines retry on `not found` with `status: 404`, so an outage must say neither.
    fn explain(&self, package: &Package, host: &str) -> String {
        let (kind, version) = (
            &package.registry_type,
            one_line(package.version.as_deref().unwrap_or_default(), 100),
        );
        match self {
            Self::Marker(advice) => format!("{advice}, then release a new version of the package"),
            Self::NoPackage => format!(
                "{kind} package not found at {host} (status: 404); publish it there first, or wait until it is visible"
            ),
            Self::NoVersion => format!(
                "the package exists, but its version {version} was not found at {host} (status: 404); a new one can take a minute to become visible"
            ),
            Self::Outage(why) => {
                format!(
                    "{host} could not be asked: {why}; this says nothing about the package, so try again later"
                )
            }
        }
    }
}

impl Verifier {
    pub async fn check_packages(
        &self,
        server: &Server,
        by: &Grant,
    ) -> Result<Vec<PackageTrust>, String> {
        if server.packages.len() > MAX_PACKAGES {
            return Err(format!("an entry may list at most {MAX_PACKAGES} packages"));
        }
        let check = async |(at, package): (usize, &Package)| {
            let checked = self.check_package(package, &server.name, by).await;
            checked.map_err(|why| {
                format!(
                    "registry validation failed for package {at} ({}): {why}",
                    one_line(&package.identifier, 200)
                )
            })
        };
        futures_util::stream::iter(server.packages.iter().enumerate())
            .map(check)
            .buffered(4)
            .try_collect()
            .await
    }

    async fn check_package(
        &self,
        package: &Package,
        server_name: &str,
        by: &Grant,
    ) -> Result<PackageTrust, String> {
        let trust = |ownership, host: Option<&str>, reason: Option<String>| {
            Ok(PackageTrust {
                package: package.reference(),
                ownership,
                host: host.map(str::to_owned),
                reason,
            })
        };
        let unchecked = |reason: String| match self.packages.require_package_proof {
            true => Err(format!(
                "{reason}, and this registry takes only packages that it can check"
            )),
            false => trust(PackageLevel::Unchecked, None, Some(reason)),
        };
        if self.packages.no_package_check {
            return unchecked("this registry checks no packages".into());
        }
        mcpdex_model::package_rules::check(package)?;
        if package.registry_type == "mcpb" {
            let url = Url::parse(&package.identifier).map_err(|error| error.to_string())?;
            let host = url.host_str().unwrap_or_default();
            return match self.bundle_exists(&url).await {
                Ok(()) if is_publishers_bundle(&url, server_name, by) => {
                    trust(PackageLevel::Verified, None, None)
                }
                Ok(()) => trust(
                    PackageLevel::SelfAttested,
                    Some(host),
                    Some("a bundle carries no proof of its owner".into()),
                ),
                Err(Miss::Outage(_)) if self.net.settings().no_internet => {
                    unchecked(format!("this registry cannot reach {host}"))
                }
                Err(miss) => Err(miss.explain(package, host)),
            };
        }
        let Some(registry) = self.registry_of(package) else {
            return unchecked(format!(
                "this registry has no base URL for {} packages",
                package.registry_type
            ));
        };
        let host = registry.host();
        let reason = match (
            registry.check_marker(package, server_name).await,
            package.fetch_override(),
        ) {
            (Err(Miss::Outage(_)), _)
                if !registry.is_configured && !self.packages.require_package_proof =>
            {
                "the publisher chose this package registry, and it could not be asked".to_owned()
            }
            (Err(miss), _) => return Err(miss.explain(package, host)),
            (Ok(()), Some(culprit)) => {
                let elsewhere = culprit.split(' ').find_map(host_of);
                let reason = format!(
                    "`{}` changes what the runner fetches",
                    one_line(&culprit, 200)
                );
                return trust(
                    PackageLevel::SelfAttested,
                    elsewhere.as_deref().or(Some(host)),
                    Some(reason),
                );
            }
            (Ok(()), None) if registry.is_configured => {
                return trust(PackageLevel::Verified, None, None);
            }
            (Ok(()), None) => "the publisher chose this package registry".to_owned(),
        };
        trust(PackageLevel::SelfAttested, Some(host), Some(reason))
    }

    async fn bundle_exists(&self, url: &Url) -> Result<(), Miss> {
        let request = self
            .net
            .request(Method::HEAD, url.clone(), &Reach::stranger());
        let response = request
            .redirects(0)
            .timeout(self.logins.provider_timeout)
            .send()
            .await?;
        if response.status().is_redirection() && response.header("location").is_some() {
            return Ok(());
        }
        registry::expect_found(response).map(drop)
    }
}

/// A bundle is the publisher's when it lies where only the publisher can put it.
fn is_publishers_bundle(url: &Url, server_name: &str, by: &Grant) -> bool {
    let host = url.host_str().unwrap_or_default();
    let owner = url
        .path_segments()
        .and_then(|mut segments| segments.next())
        .unwrap_or_default();
    match by.method {
        LoginMethod::Dns | LoginMethod::Http => is_within_domain(host, &by.subject),
        LoginMethod::GithubToken | LoginMethod::GithubOidc => {
            host.trim_start_matches("www.") == "github.com"
                && name::matches(&format!("io.github.{owner}/*"), server_name)
        }
        _ => false,
    }
}
