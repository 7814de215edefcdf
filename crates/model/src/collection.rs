//! A curated list of servers, as its operator writes it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Observation, Outcome, name, observation::AuthKind, string_enum};

string_enum!(
    /// Who may read a collection of a private registry: holders of a `token`, anyone, or those who have its `link`.
    CollectionAccess { Token = "token", Public = "public", Link = "link" }
);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CollectionSpec {
    pub slug: String,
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
    pub exclude: Vec<String>,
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
    pub name: String,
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
        self.name.ends_with('*')
    }
}

impl CollectionSpec {
    /// Reads the file as TOML. The error shows the line.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(bytes)
            .map_err(|_| "the file is not UTF-8; save it as UTF-8, not as UTF-16 or \"Unicode\"")?;
        toml::from_str(text).map_err(|error| error.to_string())
    }

    /// Checks what the types cannot, and spells a bare namespace out as a pattern.
    pub fn checked(mut self) -> Result<Self, String> {
        let is_slug_byte = |b: u8| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-';
        if !(1..=64).contains(&self.slug.len()) || !self.slug.bytes().all(is_slug_byte) {
            return Err(format!(
                "slug: {:?} must be 1 to 64 lower-case letters, digits and hyphens",
                self.slug
            ));
        }
        if self.title.is_empty() {
            self.title.clone_from(&self.slug);
        }
        let mut listed = std::collections::HashSet::new();
        for (at, selector) in self.servers.iter_mut().enumerate() {
            let place = format!("servers[{at}]");
            selector.name = name::parse_pattern(selector.name.trim())
                .map_err(|problem| format!("{place}: {problem}"))?;
            if selector.version.is_some() && selector.is_pattern() {
                return Err(format!(
                    "{place}: a version can be pinned for one name, not for a pattern"
                ));
            }
            if selector
                .version
                .as_deref()
                .is_some_and(|pin| pin == "latest" || crate::version::looks_like_range(pin))
            {
                return Err(format!(
                    "{place}: pin an exact version, or leave `version` out to follow the latest"
                ));
            }
            if !listed.insert(selector.name.clone()) {
                return Err(format!(
                    "{place}: {} is listed twice; keep one",
                    selector.name
                ));
            }
        }
        for pattern in &mut self.exclude {
            *pattern = name::parse_pattern(pattern.trim())
                .map_err(|problem| format!("exclude: {problem}"))?;
        }
        Ok(self)
    }

    /// An exact name goes before a pattern, and has to be spelt exactly.
    pub fn selector_for(&self, server: &str) -> Option<&Selector> {
        let by_pattern = || {
            self.servers
                .iter()
                .find(|selector| selector.is_pattern() && name::matches(&selector.name, server))
        };
        let selector = self
            .servers
            .iter()
            .find(|selector| selector.name == server)
            .or_else(by_pattern);
        selector.filter(|_| {
            !self
                .exclude
                .iter()
                .any(|pattern| name::matches(pattern, server))
        })
    }
}

impl Rules {
    /// The rule that keeps a version out. What is not known satisfies no list of values.
    /// It takes each observation with its settled outcome, the more trusted of a subject first.
    pub fn objection(&self, sightings: &[(&Observation, Outcome)]) -> Option<String> {
        let of_subjects = sightings.chunk_by(|(a, _), (b, _)| a.subject() == b.subject());
        // A publisher's word can keep a server out, and never let it in.
        let believed: Vec<_> = of_subjects
            .map(|of_subject| of_subject[0])
            .filter(|(seen, _)| seen.source != crate::Source::Publisher)
            .collect();
        let outcome = believed
            .iter()
            .find(|(seen, _)| seen.tools.is_some())
            .or(believed.first())
            .map(|(_, outcome)| *outcome);
        fn outside<T: PartialEq + ToString>(
            what: &str,
            value: Option<T>,
            allowed: &[T],
        ) -> Option<String> {
            let passes =
                allowed.is_empty() || value.as_ref().is_some_and(|value| allowed.contains(value));
            let value = value.map_or("not known yet".into(), |value| value.to_string());
            (!passes).then(|| format!("its {what} is {value}"))
        }
        let kinds = believed
            .iter()
            .filter_map(|(seen, _)| seen.auth.as_ref().map(|auth| auth.kind));
        let auth = kinds
            .clone()
            .find(|kind| !self.auth.contains(kind))
            .or(kinds.clone().next());
        let mut rules = sightings
            .iter()
            .flat_map(|(seen, _)| &seen.findings)
            .filter_map(|finding| finding.rule());
        let warning = rules.find(|rule| self.no_safety_warning && rule.is_safety());
        outside("sign-in", auth, &self.auth)
            .or_else(|| outside("outcome", outcome, &self.outcome))
            .or_else(|| warning.map(|rule| format!("it has the safety warning {rule}")))
    }
}
