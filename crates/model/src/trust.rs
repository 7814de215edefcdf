//! Who verified what about a version: the `dev.mcpdex/trust` block.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Namespace, ServerName, Timestamp, grant::LoginMethod, observation::PackageRef, string_enum,
};

string_enum!(
    /// How a version came to be in this registry.
    Origin { Published = "published", Import = "import", Mirror = "mirror" }
);
string_enum!(NamespaceStatus { Verified = "verified", Lapsed = "lapsed" });
string_enum!(PackageLevel { Verified = "verified", SelfAttested = "self-attested", Unchecked = "unchecked" });
string_enum!(
    /// Why an endpoint counts as the publisher's: its host is in the proved `domain`, or a TXT `record` names the server.
    EndpointOwnership { Domain = "domain", Record = "record", Unproved = "unproved" }
);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trust {
    pub origin: Origin,
    /// The registry that a mirrored version comes from. Whatever was verified, it verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The server that an administrator named as this one's replacement.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub successor: Option<ServerName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub publisher: Option<Publisher>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<NamespaceTrust>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub endpoints: Vec<EndpointTrust>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<PackageTrust>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Publisher {
    pub method: LoginMethod,
    pub subject: String,
    /// The proof record that signed the login.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The namespace was first proved with another key; this one appeared at this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_key_since: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NamespaceTrust {
    #[schema(value_type = String)]
    pub name: Namespace,
    pub status: NamespaceStatus,
    /// When it took this status.
    pub since: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct EndpointTrust {
    pub url: String,
    pub ownership: EndpointOwnership,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PackageTrust {
    #[serde(flatten)]
    pub package: PackageRef,
    pub ownership: PackageLevel,
    /// Where a self-attested package comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Why it is not verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Trust {
    pub fn unverified(origin: Origin) -> Self {
        Self {
            origin,
            source: None,
            successor: None,
            publisher: None,
            namespace: None,
            endpoints: Vec::new(),
            packages: Vec::new(),
        }
    }

    pub fn is_verified(&self) -> bool {
        self.namespace
            .as_ref()
            .is_some_and(|namespace| namespace.status == NamespaceStatus::Verified)
    }

    /// The domain that the publisher proved, for as long as the proof stands.
    pub fn proved_domain(&self) -> Option<&str> {
        let publisher = self.publisher.as_ref().filter(|_| self.is_verified())?;
        matches!(publisher.method, LoginMethod::Dns | LoginMethod::Http)
            .then_some(&publisher.subject)
    }
}

/// What the TXT records at `_mcpdex.<host>` say.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HostRecords {
    /// The servers that may count this host as theirs, in lower case.
    pub names: Vec<String>,
    pub no_crawl: bool,
}

impl HostRecords {
    pub fn read(records: &[String]) -> Self {
        let words = records
            .iter()
            .flat_map(|record| record.split([' ', ';', '"']))
            .map(str::to_ascii_lowercase);
        let words: std::collections::BTreeSet<_> = words.collect();
        Self {
            names: words
                .iter()
                .filter_map(|word| word.strip_prefix("name="))
                .map(str::to_owned)
                .collect(),
            no_crawl: words.contains("crawl=no"),
        }
    }

    pub fn vouches_for(&self, server: &str) -> bool {
        self.names
            .iter()
            .any(|name| name.eq_ignore_ascii_case(server))
    }
}

/// The host of a URL, in lower case and without a final dot.
pub fn host_of(url: &str) -> Option<String> {
    Some(
        url::Url::parse(url)
            .ok()?
            .host_str()?
            .trim_end_matches('.')
            .to_owned(),
    )
}

pub fn is_within_domain(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain)
        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}
