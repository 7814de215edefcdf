//! A package that the command line fetches from an index of its own choosing.
//!
//! The same name can mean other code there. So it has an identity only if the registry's entry for
//! the package names that very index.

use mcpdex_model::{
    Server,
    lookup::{PackageIdentity, normal_url},
};

use super::{Endpoint, Package};

#[derive(Debug)]
pub struct Indexed(Package);

impl Indexed {
    pub fn new(mut package: Package, index: &str) -> Option<Self> {
        let index = Endpoint::parse(index).ok()?.shown;
        package.index = Some(without_simple(&index).to_owned());
        Some(Self(package))
    }

    pub fn package(&self) -> &Package {
        &self.0
    }

    pub fn into_package(self) -> Package {
        self.0
    }

    pub fn is_listed_by(&self, entry: &Server) -> bool {
        let own = PackageIdentity::new(self.0.kind.as_str(), &self.0.identifier, None);
        entry.packages.iter().any(|listed| {
            let index = listed.registry_base_url.as_deref().and_then(normal_url);
            PackageIdentity::from(&listed.reference()).key == own.key
                && index.as_deref().map(without_simple) == self.0.index.as_deref()
        })
    }
}

/// Python's installers are given `/simple` below an index's base URL.
fn without_simple(index: &str) -> &str {
    index.trim_end_matches("/simple")
}
