//! The types of package that the worker can look up and install.

use std::fmt;

use mcpdex_model::server::Package;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PackageType {
    Npm,
    Pypi,
}

impl PackageType {
    pub const ALL: [Self; 2] = [Self::Npm, Self::Pypi];

    /// `None` for any other type, such as a container image.
    pub fn of(package: &Package) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|package_type| package_type.as_str() == package.registry_type)
    }

    /// The `registryType` in a server.json.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pypi => "pypi",
        }
    }
}

impl fmt::Display for PackageType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
