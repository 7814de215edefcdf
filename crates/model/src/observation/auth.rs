//! How a user signs in to a server.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::string_enum;

string_enum! {
    /// How a user signs in to a server: not at all (`none`), with `oauth`, or with an `api_key`.
    AuthKind {
        None = "none",
        OAuth = "oauth",
        ApiKey = "api_key",
    }
}

/// How a user signs in to a server, by its challenge and its OAuth metadata.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Auth {
    pub kind: AuthKind,
    /// Whether the server wants sign-in even to list its tools.
    #[serde(default)]
    pub required: bool,
    /// The URL of the server's protected resource metadata (RFC 9728).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_metadata_url: Option<String>,
    /// The resource that this metadata names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// The authorization server that issues tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    /// The scopes that the metadata lists.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// The scopes that the `WWW-Authenticate` challenge asks for.
    #[serde(default)]
    pub challenge_scopes: Vec<String>,
    /// How a client can register: by a client ID metadata document (`cimd`), or dynamically
    /// (`dcr`). With neither, it has to be registered by hand.
    #[serde(default)]
    pub registration: Vec<String>,
    /// The PKCE methods that the authorization server supports, such as `S256`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pkce_methods: Vec<String>,
    /// The grant types that the authorization server supports.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grant_types: Vec<String>,
}

impl Auth {
    pub fn new(kind: AuthKind, required: bool) -> Self {
        Self {
            kind,
            required,
            resource_metadata_url: None,
            resource: None,
            issuer: None,
            scopes: Vec::new(),
            challenge_scopes: Vec::new(),
            registration: Vec::new(),
            pkce_methods: Vec::new(),
            grant_types: Vec::new(),
        }
    }
}
