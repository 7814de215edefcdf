//! Somebody asks for a server to be let into a collection.

use std::fmt;

use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    Digest, ServerName, Slug, Timestamp, Version, audit::Actor, collection::Unlisted, string_enum,
};

string_enum! {
    /// A request is `open` until it is `approved` or `rejected`.
    RequestState {
        Open = "open",
        Approved = "approved",
        Rejected = "rejected",
    }
}

string_enum! {
    /// What an approver decides.
    Verdict {
        Approve = "approve",
        Reject = "reject",
    }
}

impl From<Verdict> for RequestState {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Approve => Self::Approved,
            Verdict::Reject => Self::Rejected,
        }
    }
}

/// What somebody asks for.
#[derive(Debug, Clone, PartialEq)]
pub enum Wanted {
    Name(ServerName),
    Unlisted(Unlisted),
}

impl Wanted {
    /// Exactly one of the first three has to be given.
    pub fn from_keys(
        name: Option<ServerName>,
        url: Option<&str>,
        package: Option<&str>,
        args: &[String],
    ) -> Result<Self, String> {
        match (name, Unlisted::from_keys(url, package, args)?) {
            (Some(name), None) => Ok(Self::Name(name)),
            (None, Some(unlisted)) => Ok(Self::Unlisted(unlisted)),
            _ => Err("give exactly one of `name`, `url` and `package`".into()),
        }
    }

    /// Tells the three apart in one field. A name has no colon, and a package no `://`.
    pub fn from_typed(typed: &str, args: &[String]) -> Result<Self, String> {
        let typed = typed.trim();
        if typed.contains("://") {
            Self::from_keys(None, Some(typed), None, args)
        } else if typed.contains(':') {
            Self::from_keys(None, None, Some(typed), args)
        } else {
            Self::from_keys(Some(typed.parse()?), None, None, args)
        }
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Unlisted(unlisted) => unlisted.fmt(f),
        }
    }
}

/// A request, as one caller may see it. Approvers see every ask, and others only their own.
#[derive(Debug, Clone, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub id: String,
    #[schema(value_type = String)]
    pub collection: Slug,
    pub state: RequestState,
    /// The server. One that no registry lists has a name that this registry made up.
    #[schema(value_type = String)]
    pub name: ServerName,
    /// The URL that was asked for, if it was not asked for by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The package that was asked for, if it was not asked for by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// The package's arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// The version that an approval would be for, or that was decided on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub version: Option<Version>,
    /// Give it with the decision. It is absent if the server has no version left.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub digest: Option<Digest>,
    /// The reason of the first of `asks`.
    pub reason: String,
    /// Who made the first of `asks`: a person's name, or a token's label.
    pub requested_by: String,
    /// When the first of `asks` was made.
    pub requested_at: Timestamp,
    /// The oldest first. A list of requests has only the first few, and a review has all.
    pub asks: Vec<Ask>,
    /// How many asks the caller may see in all.
    pub ask_count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decision: Option<RequestDecision>,
}

impl Request {
    /// What was asked for, as a person knows it: the URL, the package or the name.
    pub fn label(&self) -> &str {
        let unlisted = self.url.as_deref().or(self.package.as_deref());
        unlisted.unwrap_or(&self.name)
    }
}

/// One person's part in a request.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Ask {
    pub at: Timestamp,
    pub by: Actor,
    pub reason: String,
}

/// How a request ended.
#[derive(Debug, Clone, Serialize, serde::Deserialize, ToSchema)]
pub struct RequestDecision {
    pub at: Timestamp,
    /// Absent if the server came in by itself, such as with a new version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Actor>,
    pub reason: String,
}
