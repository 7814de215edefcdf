//! Checks that each package of an entry names that entry as its server.

mod bundle;
mod cargo;
mod error;
mod markers;
mod nuget;
mod oci;
mod registry;
mod selection;

use futures_util::{StreamExt, TryStreamExt, stream};
use mcpdex_model::{
    Server,
    grant::Grant,
    package_rules,
    server::Package,
    text::one_line,
    trust::{PackageLevel, PackageTrust, host_of},
};
use url::Url;

use crate::Verifier;
use error::PackageError;
pub use markers::has_marker;
pub use registry::PackageRegistry;

/// More packages than this are refused: each costs requests to someone else's registry.
const MAX_PACKAGES: usize = 64;
const CONCURRENT_CHECKS: usize = 4;

/// How far a package is known to belong to the server that lists it.
enum Ownership {
    Verified,
    /// Only the publisher says so. `host` is where the package comes from.
    SelfAttested {
        host: String,
        reason: String,
    },
    Unchecked {
        reason: String,
    },
}

impl Ownership {
    fn self_attested(host: &str, reason: impl Into<String>) -> Self {
        Self::SelfAttested {
            host: host.to_owned(),
            reason: reason.into(),
        }
    }

    fn into_trust(self, package: &Package) -> PackageTrust {
        let trust = |ownership, host, reason| PackageTrust {
            package: package.reference(),
            ownership,
            host,
            reason,
        };
        match self {
            Self::Verified => trust(PackageLevel::Verified, None, None),
            Self::SelfAttested { host, reason } => {
                trust(PackageLevel::SelfAttested, Some(host), Some(reason))
            }
            Self::Unchecked { reason } => trust(PackageLevel::Unchecked, None, Some(reason)),
        }
    }
}

impl Verifier {
    /// Returns the trust in each package, in order, or why the first bad one is refused.
    pub async fn check_packages(
        &self,
        server: &Server,
        publisher: &Grant,
    ) -> Result<Vec<PackageTrust>, String> {
        if server.packages.len() > MAX_PACKAGES {
            return Err(format!("an entry may list at most {MAX_PACKAGES} packages"));
        }

        let check = async |(index, package): (usize, &Package)| match self
            .check_package(package, &server.name, publisher)
            .await
        {
            Ok(ownership) => Ok(ownership.into_trust(package)),
            Err(why) => Err(format!(
                "registry validation failed for package {index} ({}): {why}",
                one_line(&package.identifier, 200)
            )),
        };
        stream::iter(server.packages.iter().enumerate())
            .map(check)
            .buffered(CONCURRENT_CHECKS)
            .try_collect()
            .await
    }

    async fn check_package(
        &self,
        package: &Package,
        server_name: &str,
        publisher: &Grant,
    ) -> Result<Ownership, String> {
        if self.packages.no_package_check {
            return self.unchecked("this registry checks no packages".into());
        }
        package_rules::check(package)?;

        if package.registry_type == "mcpb" {
            self.check_bundle(package, server_name, publisher).await
        } else {
            self.check_in_registry(package, server_name).await
        }
    }

    async fn check_bundle(
        &self,
        package: &Package,
        server_name: &str,
        publisher: &Grant,
    ) -> Result<Ownership, String> {
        let url = Url::parse(&package.identifier).map_err(|error| error.to_string())?;
        let host = url.host_str().unwrap_or_default();

        match self.bundle_exists(&url).await {
            Ok(()) if bundle::is_publishers(&url, server_name, publisher) => {
                Ok(Ownership::Verified)
            }
            Ok(()) => {
                let reason = "a bundle carries no proof of its owner";
                Ok(Ownership::self_attested(host, reason))
            }
            Err(PackageError::Outage(_)) if self.net.settings().no_internet => {
                self.unchecked(format!("this registry cannot reach {host}"))
            }
            Err(error) => Err(error.explain(package, host)),
        }
    }

    async fn check_in_registry(
        &self,
        package: &Package,
        server_name: &str,
    ) -> Result<Ownership, String> {
        let Some(registry) = self.registry_of(package) else {
            return self.unchecked(format!(
                "this registry has no base URL for {} packages",
                package.registry_type
            ));
        };
        let host = registry.host();

        // A registry that the publisher chose may be private to them.
        let may_be_unreachable = !registry.is_configured && !self.packages.require_package_proof;
        match registry.check_marker(package, server_name).await {
            Ok(()) => Ok(marked_package_ownership(package, &registry)),
            Err(PackageError::Outage(_)) if may_be_unreachable => {
                let reason = "the publisher chose this package registry, and it could not be asked";
                Ok(Ownership::self_attested(host, reason))
            }
            Err(PackageError::NoAccess(_)) if may_be_unreachable => {
                let reason = "the publisher chose this package registry, \
                    where the image is private or missing";
                Ok(Ownership::self_attested(host, reason))
            }
            Err(error) => Err(error.explain(package, host)),
        }
    }

    /// Accepts a package that cannot be checked, unless the operator requires proof.
    fn unchecked(&self, reason: String) -> Result<Ownership, String> {
        if self.packages.require_package_proof {
            return Err(format!(
                "{reason}, and this registry takes only packages that it can check"
            ));
        }
        Ok(Ownership::Unchecked { reason })
    }
}

/// A marker proves ownership only if the operator chose the registry that holds it, and the
/// entry does not make the runner fetch something else.
fn marked_package_ownership(package: &Package, registry: &PackageRegistry) -> Ownership {
    if let Some(setting) = package.fetch_override() {
        let other_host = setting.split(' ').find_map(host_of);
        let host = other_host.as_deref().unwrap_or(registry.host());
        let setting = one_line(&setting, 200);
        let reason = format!("`{setting}` changes what the runner fetches");
        return Ownership::self_attested(host, reason);
    }

    if registry.is_configured {
        Ownership::Verified
    } else {
        let reason = "the publisher chose this package registry";
        Ownership::self_attested(registry.host(), reason)
    }
}
