//! What the lock and the waivers know a server by.

use std::fmt;

use mcpdex_model::Digest;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Launch, Package, PackageType, Target, Wanted};

const NAME_DIGITS: usize = 32;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    #[serde(flatten)]
    server: Kind,
    /// The other packages that run with it, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    with: Vec<NamedPackage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spec_sha256: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
enum Kind {
    Package(NamedPackage),
    Remote {
        /// For the reader alone. What is hidden in it may change from one release to the next.
        url: String,
        #[serde(rename = "urlSha256")]
        url_sha256: String,
    },
    Local,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct NamedPackage {
    registry_type: String,
    identifier: String,
    /// An exact version, a range or a tag.
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    index_sha256: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    name_only: bool,
}

impl Identity {
    pub fn of(launch: &Launch) -> Self {
        let server = match &launch.target {
            Target::Package(package) => Kind::Package(NamedPackage::of(package)),
            Target::Url(endpoint) => Kind::Remote {
                url: endpoint.shown.clone(),
                url_sha256: endpoint.sha256().to_owned(),
            },
            Target::Local => Kind::Local,
            Target::Unknown(_) => Kind::Unknown,
        };

        let companions = launch.companions.iter();
        let mut with: Vec<NamedPackage> = companions
            .map(|companion| NamedPackage::of(&companion.package))
            .collect();
        with.sort();
        with.dedup();

        Self {
            server,
            with,
            spec_sha256: launch.spec.digest(launch.target.subject().is_some()),
        }
    }

    pub fn has_same_server(&self, other: &Self) -> bool {
        self.server.compared() == other.server.compared()
    }

    pub fn has_same_companions(&self, other: &Self) -> bool {
        self.with == other.with
    }

    /// As a waiver gives it: `npm:notes@1.2.0` where that says it all, and otherwise a digest.
    pub fn name(&self) -> String {
        if let Kind::Package(package) = &self.server
            && package.index_sha256.is_none()
            && self.with.is_empty()
            && self.spec_sha256.is_none()
        {
            let name = format!("{}:{}", package.registry_type, package.identifier);
            return match &package.version {
                Some(version) => format!("{name}@{version}"),
                None => name,
            };
        }

        let all = json!([self.server.compared(), self.with, self.spec_sha256]);
        Digest::of(all.to_string().as_bytes()).hex()[..NAME_DIGITS].to_owned()
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.has_same_server(other)
            && self.has_same_companions(other)
            && self.spec_sha256 == other.spec_sha256
    }
}

/// The server alone, for a sentence.
impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.server {
            Kind::Package(package) => match &package.version {
                Some(version) => write!(f, "{} {version}", package.identifier),
                None => f.write_str(&package.identifier),
            },
            Kind::Remote { url, .. } => f.write_str(url),
            Kind::Local => f.write_str("local code"),
            Kind::Unknown => f.write_str("a server that cannot be identified"),
        }
    }
}

impl Kind {
    fn compared(&self) -> Self {
        let mut kind = self.clone();
        if let Self::Remote { url, .. } = &mut kind {
            url.clear();
        }
        kind
    }
}

impl NamedPackage {
    fn of(package: &Package) -> Self {
        let version = match &package.wanted {
            // An image's tag or digest is in its identifier.
            _ if package.kind == PackageType::Oci => None,
            Wanted::Newest => None,
            Wanted::Exact(text) | Wanted::Range(text) | Wanted::Tag(text) => Some(text.clone()),
        };
        Self {
            registry_type: package.kind.to_string(),
            identifier: package.identifier.clone(),
            version,
            index_sha256: package
                .index
                .as_ref()
                .map(|index| index.sha256().to_owned()),
            name_only: package.is_name_only,
        }
    }
}
