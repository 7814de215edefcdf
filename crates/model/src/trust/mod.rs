//! Who verified what about a version: the `dev.mcpdex/trust` block.

mod host;

pub use host::{HostRecords, host_of, is_within_domain};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Namespace, ServerName, Timestamp, grant::LoginMethod, observation::PackageRef, string_enum,
};

string_enum! {
    /// How a version came to this registry: it was `published` here, read from a file (`import`),
    /// copied from another registry (`mirror`), or added to one collection by its `operator`.
    Origin {
        Published = "published",
        Import = "import",
        Mirror = "mirror",
        Operator = "operator",
    }
}

string_enum! {
    /// A namespace is `verified` once its owner proves it. It has `lapsed` if the proof record has
    /// since disappeared.
    NamespaceStatus {
        Verified = "verified",
        Lapsed = "lapsed",
    }
}

string_enum! {
    /// Whether a package is known to be the publisher's.
    ///
    /// - `verified`: the registry checked that it is.
    /// - `self-attested`: there is only the publisher's word, or that of a host which they chose.
    /// - `unchecked`: the registry did not check it.
    PackageLevel {
        Verified = "verified",
        SelfAttested = "self-attested",
        Unchecked = "unchecked",
    }
}

string_enum! {
    /// Whether an endpoint is known to be the publisher's.
    ///
    /// - `domain`: its host is in the domain that the publisher proved.
    /// - `record`: a TXT record of its host names this server.
    /// - `unproved`: neither is true.
    EndpointOwnership {
        Domain = "domain",
        Record = "record",
        Unproved = "unproved",
    }
}

string_enum! {
    /// A successor was named by the server's `owner`, or came with an `import`.
    SuccessorSource {
        Owner = "owner",
        Import = "import",
    }
}

/// Where a version came from, and what was verified about it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trust {
    pub origin: Origin,
    /// The registry that a mirrored version comes from. That registry made the checks shown here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The server that was named as this one's replacement. It may no longer be listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub successor: Option<ServerName>,
    /// Who named the successor. Absent if an administrator did, by moderating.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor_source: Option<SuccessorSource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publisher: Option<Publisher>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<NamespaceTrust>,
    /// Whether each remote is the publisher's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub endpoints: Vec<EndpointTrust>,
    /// Whether each package is the publisher's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<PackageTrust>,
}

/// The login that published a version.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Publisher {
    pub method: LoginMethod,
    /// Who logged in: a domain, an account, or the id of a token.
    pub subject: String,
    /// The proof record of the key that signed the login.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// When this key first appeared. Present only if the namespace was first proved with another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_key_since: Option<Timestamp>,
}

/// The namespace that the publisher proved, and whether the proof still holds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceTrust {
    /// Such as `com.example`.
    #[schema(value_type = String)]
    pub name: Namespace,
    pub status: NamespaceStatus,
    /// When it got this status.
    pub since: Timestamp,
}

/// Whether one remote is the publisher's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EndpointTrust {
    /// The URL of the remote.
    pub url: String,
    pub ownership: EndpointOwnership,
}

/// Whether one package is the publisher's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PackageTrust {
    #[serde(flatten)]
    pub package: PackageRef,
    pub ownership: PackageLevel,
    /// The host that a self-attested package comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Why the package is not verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Trust {
    pub fn unverified(origin: Origin) -> Self {
        Self {
            origin,
            source: None,
            successor: None,
            successor_source: None,
            publisher: None,
            namespace: None,
            endpoints: Vec::new(),
            packages: Vec::new(),
        }
    }

    /// The successor that is part of a deprecation. It is exported, and ends with that status.
    pub fn declared_successor(&self) -> Option<&ServerName> {
        self.successor_source.and(self.successor.as_ref())
    }

    /// The successor that an administrator named by moderating. It stays, whatever the status.
    pub fn imposed_successor(&self) -> Option<&ServerName> {
        let is_imposed = self.successor_source.is_none();
        self.successor.as_ref().filter(|_| is_imposed)
    }

    /// Whether the namespace was proved, and has not lapsed.
    pub fn is_verified(&self) -> bool {
        self.namespace
            .as_ref()
            .is_some_and(|namespace| namespace.status == NamespaceStatus::Verified)
    }

    /// The domain that the publisher proved, unless the proof has lapsed.
    pub fn proved_domain(&self) -> Option<&str> {
        let publisher = self.publisher.as_ref()?;
        let logged_in_by_domain = matches!(publisher.method, LoginMethod::Dns | LoginMethod::Http);

        if logged_in_by_domain && self.is_verified() {
            Some(&publisher.subject)
        } else {
            None
        }
    }
}
