//! Why a package did not pass its check.

use mcpdex_model::{server::Package, text::one_line};
use mcpdex_net::NetError;

#[derive(Debug, PartialEq)]
pub enum PackageError {
    /// The package does not name the server. The text says what to add.
    NoMarker(String),
    NoPackage,
    NoVersion,
    /// An image registry refused a pull with this status. It does so for a missing image and for a
    /// private one alike.
    NoAccess(u16),
    /// The package registry gave no usable answer. The text says why.
    Outage(String),
}

impl From<NetError> for PackageError {
    fn from(error: NetError) -> Self {
        Self::Outage(error.to_string())
    }
}

impl PackageError {
    pub fn outage(why: impl Into<String>) -> Self {
        Self::Outage(why.into())
    }

    /// Release pipelines retry on `not found` with `status: 404`, so an outage must say neither.
    pub fn explain(&self, package: &Package, host: &str) -> String {
        let kind = &package.registry_type;
        let version = one_line(package.version.as_deref().unwrap_or_default(), 100);

        match self {
            Self::NoMarker(advice) => {
                format!("{advice}, then release a new version of the package")
            }
            Self::NoPackage => format!(
                "{kind} package not found at {host} (status: 404); \
                 publish it there first, or wait until it is visible"
            ),
            Self::NoVersion => format!(
                "the package exists, but its version {version} was not found at {host} \
                 (status: 404); a new one can take a minute to become visible"
            ),
            Self::NoAccess(status) => format!(
                "the image was not found at {host}, or it is private (status: {status}); \
                 check its name, push it there first, and let this registry pull it"
            ),
            Self::Outage(why) => format!(
                "{host} could not be asked: {why}; \
                 this says nothing about the package, so try again later"
            ),
        }
    }
}
