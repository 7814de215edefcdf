//! What an observation is about.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{SubjectKey, Version};

/// The thing that was observed.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Subject {
    /// The endpoint of a remote.
    Url(String),
    Package(PackageRef),
    /// This version of an entry, as a whole.
    Entry(Version),
}

impl Subject {
    /// Keys are stored, so the way they are made must never change.
    pub fn key(&self) -> SubjectKey {
        let identity = match self {
            Self::Url(url) => json!(["url", url]),
            Self::Package(package) => json!([
                "package",
                package.registry_type,
                package.identifier,
                package.version
            ]),
            Self::Entry(version) => json!(["entry", version]),
        };

        SubjectKey::of(&identity.to_string())
    }
}

/// One version of a package, as an entry names it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackageRef {
    /// Such as `npm`, `pypi` or `oci`.
    pub registry_type: String,
    /// The package's name, an image's reference, or a bundle's URL.
    pub identifier: String,
    /// The package's version. An image has its version in its `identifier`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl PackageRef {
    /// Whether both name the same package, in any version.
    pub fn is_same_package_as(&self, other: &Self) -> bool {
        self.registry_type == other.registry_type && self.identifier == other.identifier
    }
}

/// Prints `registryType:identifier@version`.
impl fmt::Display for PackageRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.registry_type, self.identifier)?;

        if let Some(version) = &self.version {
            write!(f, "@{version}")?;
        }
        Ok(())
    }
}
