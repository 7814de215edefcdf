//! A curated list of servers, as its operator writes it.

mod file;

pub use file::CollectionSpec as CollectionFile;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{NamePattern, Outcome, Slug, observation::AuthKind, string_enum};

string_enum!(
    /// Who may read a collection of a private registry: holders of a `token`, anyone, or those who have its `link`.
    CollectionAccess { Token = "token", Public = "public", Link = "link" }
);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CollectionSpec {
    #[schema(value_type = String)]
    pub slug: Slug,
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub hold_on_change: bool,
    #[serde(default = "with_token")]
    pub access: CollectionAccess,
    #[serde(default)]
    pub servers: Vec<Selector>,
    /// Names and patterns that stay out, whatever `servers` says.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub exclude: Vec<NamePattern>,
    #[serde(default)]
    pub rules: Rules,
}

fn with_token() -> CollectionAccess {
    CollectionAccess::Token
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Selector {
    /// An exact name, or a pattern that ends in `*`.
    #[schema(value_type = String)]
    pub name: NamePattern,
    // Not a `Version`: a stored pin can be any text, which then matches nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub auth: Vec<AuthKind>,
    pub outcome: Vec<Outcome>,
    pub no_safety_warning: bool,
}

impl Selector {
    pub fn is_pattern(&self) -> bool {
        self.name.is_wildcard()
    }
}

impl CollectionSpec {
    /// An exact name goes before a pattern, and has to be spelt exactly.
    pub fn selector_for(&self, server: &str) -> Option<&Selector> {
        let by_pattern = || {
            self.servers
                .iter()
                .find(|selector| selector.is_pattern() && selector.name.matches(server))
        };
        let selector = self
            .servers
            .iter()
            .find(|selector| selector.name == server)
            .or_else(by_pattern);
        selector.filter(|_| !self.exclude.iter().any(|pattern| pattern.matches(server)))
    }
}
