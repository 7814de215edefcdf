//! Asking which servers list a URL or a package: the request and the answer of `POST X/lookup`.

mod key;
mod look_alike;

pub use key::{LookupKey, PackageIdentity, normal_url};
pub use look_alike::Skeleton;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Outcome, ServerName, Status, Timestamp, Version, advisory::Advisory, observation::Observed,
    string_enum,
};

/// The most subjects in one request.
pub const MAX_SUBJECTS: usize = 200;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LookupRequest {
    /// At most 200.
    pub subjects: Vec<LookupSubject>,
    /// A collection's slug. Only its members are then found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collection: Option<String>,
}

/// It has a `url`, a `urlSha256`, or a `registryType` with an `identifier`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LookupSubject {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The SHA-256 of the URL, in hexadecimal. The URL is in lower case up to its path, and has no
    /// credentials, query, fragment, default port or trailing slash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url_sha256: Option<String>,
    /// Such as `npm`, `pypi` or `oci`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identifier: Option<String>,
    /// The package's exact version. Without it, the answer has the advisories of every version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// A [`LookupSubject`] that has been checked.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Wanted {
    Url(LookupKey),
    Package(PackageIdentity),
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LookupResults {
    /// One for each subject, in the same order.
    pub results: Vec<LookupResult>,
    /// The date of the oldest part of the registry's copy of the advisories. Absent if it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advisories_as_of: Option<Timestamp>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LookupResult {
    /// The servers that list the subject in any version, its verified owner first. In a collection,
    /// only those that it serves.
    #[schema(value_type = Vec<String>)]
    pub names: Vec<ServerName>,
    /// More servers may list it than `names` has.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub more_names: bool,
    /// The gravest first, whether or not anybody lists the package.
    pub advisories: Vec<Advisory>,
    /// How many milder advisories there are beyond those.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted_advisories: Option<usize>,
    /// The date of the advisories for this type of package. Absent if the registry has none, so
    /// that an empty list says nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advisories_as_of: Option<Timestamp>,
    /// The entry that stands best for the subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<ListingServer>,
    /// Only for a look-up in a collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<SubjectPlacement>,
    /// Only for a package that nobody lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub looks_like: Option<LookAlike>,
}

/// One version of a server that lists a subject.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListingServer {
    #[schema(value_type = String)]
    pub name: ServerName,
    #[schema(value_type = String)]
    pub version: Version,
    pub is_latest: bool,
    /// The registry has verified that the URL or the package is this publisher's.
    pub is_owner: bool,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_message: Option<String>,
    /// An administrator has deleted this version.
    pub taken_down: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub successor: Option<ServerName>,
    /// The version of the package that this entry lists. It may not be the one that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package_version: Option<String>,
    /// The settled outcome of the registry's own crawl of the URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// The most trusted observation of the subject that has tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observed>,
    /// Some observation of the subject has a finding about safety.
    pub safety_warning: bool,
}

string_enum! {
    /// Where a URL or a package stands in a collection.
    ///
    /// - `served`: a version that the collection serves lists it.
    /// - `held`: the version that lists it waits for an approval.
    /// - `breaks_rule`: a rule of the collection, or malware, keeps that version out.
    /// - `absent`: no member lists it, or none lists this version of the package.
    SubjectPlacement {
        Served = "served",
        Held = "held",
        BreaksRule = "breaks_rule",
        Absent = "absent",
    }
}

/// A listed package whose name is nearly the same.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LookAlike {
    pub identifier: String,
    /// The server that lists it.
    #[schema(value_type = String)]
    pub name: ServerName,
}

impl LookupSubject {
    pub fn checked(&self) -> Result<Wanted, String> {
        let package = (&self.registry_type, &self.identifier);
        let version = self.version.as_deref();

        match (&self.url, &self.url_sha256, package) {
            (Some(url), None, (None, None)) => match LookupKey::of_url(url) {
                Some(key) => Ok(Wanted::Url(key)),
                None => Err("`url` is not a URL such as https://mcp.example/mcp".into()),
            },
            (None, Some(digest), (None, None)) => match LookupKey::of_url_sha256(digest) {
                Some(key) => Ok(Wanted::Url(key)),
                None => Err("`urlSha256` must have 64 hexadecimal digits".into()),
            },
            (None, None, (Some(registry_type), Some(identifier))) => Ok(Wanted::Package(
                PackageIdentity::new(registry_type, identifier, version),
            )),
            _ => {
                Err("give a `url`, a `urlSha256`, or a `registryType` with an `identifier`".into())
            }
        }
    }
}

impl Wanted {
    pub fn key(&self) -> &LookupKey {
        match self {
            Self::Url(key) => key,
            Self::Package(package) => &package.key,
        }
    }

    pub fn package(&self) -> Option<&PackageIdentity> {
        match self {
            Self::Url(_) => None,
            Self::Package(package) => Some(package),
        }
    }

    pub fn package_version(&self) -> Option<&str> {
        self.package()?.version.as_deref()
    }
}
