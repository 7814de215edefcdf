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
        package.index = Some(Box::new(base_of(index)?));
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
            let index = listed.registry_base_url.as_deref().and_then(base_of);
            PackageIdentity::from(&listed.reference()).key == own.key
                && index.as_ref().map(Endpoint::sha256)
                    == self.0.index.as_deref().map(Endpoint::sha256)
        })
    }
}

/// Python's installers are given `/simple` below an index's base URL.
fn base_of(index: &str) -> Option<Endpoint> {
    let address = Endpoint::parse(index).ok()?.address;
    Endpoint::parse(normal_url(address.as_str())?.trim_end_matches("/simple")).ok()
}
