//! A curated list of servers, as its operator writes it.

mod amendments;
mod approver;
mod export;
mod file;
mod unlisted;

pub use amendments::Amendments;
pub use approver::Approver;
pub use file::CollectionSpec as CollectionFile;
use serde::{Deserialize, Serialize};
pub use unlisted::{UNLISTED_PREFIX, Unlisted, collection_of, is_unlisted};
use utoipa::ToSchema;

use crate::{
    NamePattern, Outcome, Slug, advisory::AdvisorySeverity, grant::Grant, observation::AuthKind,
    string_enum,
};

string_enum! {
    /// Who may read a collection of a private registry: holders of a `token`, anyone (`public`), or
    /// those who have its secret `link`.
    CollectionAccess {
        Token = "token",
        Public = "public",
        Link = "link",
    }
}

/// The definition of a collection: a curated list of servers that works as a registry of its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CollectionSpec {
    /// What follows `/c/` in the collection's URL: lower-case letters, digits and hyphens.
    #[schema(value_type = String)]
    pub slug: Slug,
    /// The title of the collection's page. The default is the slug.
    #[serde(default)]
    pub title: String,
    /// The text of the collection's page.
    #[serde(default)]
    pub description: String,
    /// Whether a server that changes is held out of the collection until somebody approves it.
    /// Without this, every undeleted version of a selected name is served.
    #[serde(default)]
    pub hold_on_change: bool,
    #[serde(default = "default_access")]
    pub access: CollectionAccess,
    /// Who may decide, beside administrators: each is `group:NAME`, `user:ID` or `token:LABEL`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    pub approvers: Vec<Approver>,
    /// The servers that it selects.
    #[serde(default)]
    pub servers: Vec<Selector>,
    /// Names and patterns that stay out, even if `servers` selects them.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub exclude: Vec<NamePattern>,
    #[serde(default)]
    pub rules: Rules,
}

fn default_access() -> CollectionAccess {
    CollectionAccess::Token
}

/// Selects one server, or all whose names match a pattern. It has a `name`, a `url` or a `package`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Selector {
    /// An exact name, or a pattern that ends in `*`, such as `com.example/*`. The registry gives a
    /// `url` or a `package` its name.
    #[schema(value_type = String, required = false)]
    pub name: NamePattern,
    /// Pins an exact name to this version. Without it, the collection follows the latest.
    // Not a `Version`: a stored pin can be any text, which then matches nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The URL of a server that no registry lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// A package that no registry lists, such as `npm:@scope/server@1.2.3`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// What the package is started with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
}

/// What a selected server must satisfy to be served. It comes and goes with these rules, without
/// approval.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    /// The kinds of sign-in that are allowed. An empty list allows any, even an unknown one.
    pub auth: Vec<AuthKind>,
    /// The outcomes that are allowed. An empty list allows any, even an unknown one.
    pub outcome: Vec<Outcome>,
    /// Whether a finding about safety keeps a server out.
    pub no_safety_warning: bool,
    /// An advisory of this severity or a graver one keeps a version out, and so does one that is
    /// not rated. Malware is kept out whatever this says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_advisory_from: Option<AdvisorySeverity>,
}

impl Selector {
    pub fn of_name(name: NamePattern, version: Option<String>) -> Self {
        Self {
            name,
            version,
            url: None,
            package: None,
            args: Vec::new(),
        }
    }

    pub fn of_unlisted(slug: &Slug, unlisted: &Unlisted) -> Self {
        Self {
            name: unlisted.name_in(slug).into(),
            version: None,
            url: unlisted.url(),
            package: unlisted.package(),
            args: unlisted.args().to_vec(),
        }
    }

    /// Its URL or its package, if it has one.
    pub fn unlisted(&self) -> Result<Option<Unlisted>, String> {
        Unlisted::from_keys(self.url.as_deref(), self.package.as_deref(), &self.args)
    }

    pub fn url_or_package(&self) -> Option<&str> {
        self.url.as_deref().or(self.package.as_deref())
    }

    pub fn is_pattern(&self) -> bool {
        self.name.is_wildcard()
    }
}

impl CollectionSpec {
    /// The selector that brings a server into the collection, if any does.
    ///
    /// An exact name goes before a pattern. Unlike a pattern, it has to match in case too. An
    /// unlisted server is selected only by its own collection, and never by a pattern.
    pub fn selector_for(&self, server: &str) -> Option<&Selector> {
        let selector = match collection_of(server) {
            Some(slug) if self.slug == slug => self.exact_selector(server)?,
            Some(_) => return None,
            None => self
                .exact_selector(server)
                .or_else(|| self.pattern_selector(server))?,
        };

        (!self.excludes(server)).then_some(selector)
    }

    /// The URL or package that it lists under this name.
    pub fn subject_of(&self, server: &str) -> Option<&str> {
        // Most names are listed, and need no search.
        collection_of(server)?;
        self.exact_selector(server)?.url_or_package()
    }

    pub fn excludes(&self, server: &str) -> bool {
        self.exclude.iter().any(|pattern| pattern.matches(server))
    }

    /// Whether the holder may approve, reject and remove, and see who asked and why.
    pub fn may_decide(&self, grant: &Grant) -> bool {
        let mut approvers = self.approvers.iter();
        grant.admin || approvers.any(|approver| approver.matches(grant))
    }

    /// The selector with exactly this name, even if the name is excluded.
    pub fn exact_selector(&self, server: &str) -> Option<&Selector> {
        self.servers.iter().find(|selector| selector.name == server)
    }

    fn pattern_selector(&self, server: &str) -> Option<&Selector> {
        self.servers
            .iter()
            .find(|selector| selector.is_pattern() && selector.name.matches(server))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file: &str) -> Result<CollectionSpec, String> {
        CollectionFile::parse(file.as_bytes())?.checked()
    }

    #[test]
    fn an_exact_name_goes_before_a_pattern_and_an_exclusion_before_both() {
        let file = r#"
            slug = "approved"
            servers = [{name = "com.example"}, {name = "com.example/a"}, {name = "org.example/b"}]
            exclude = ["com.example/old"]
        "#;
        let spec = read(file).unwrap();

        let cases = [
            ("com.example/a", Some("com.example/a")),
            ("com.example/A", Some("com.example/*")),
            ("com.example/Old", None),
            ("org.example/B", None),
        ];
        for (server, expected) in cases {
            let selector = spec.selector_for(server);
            let name = selector.map(|selector| selector.name.as_str());
            assert_eq!(name, expected, "{server}");
        }
    }

    #[test]
    fn only_its_own_collection_selects_an_unlisted_server() {
        let own = read("slug = 'own'\nservers = [{url = 'https://a.example'}]").unwrap();
        let name = own.servers[0].name.as_str();
        assert!(own.selector_for(name).is_some());

        for slug in ["own", "other"] {
            let everything = read(&format!("slug = '{slug}'\nservers = [{{name = '*'}}]"));
            assert_eq!(everything.unwrap().selector_for(name), None);
        }
    }

    #[test]
    fn what_the_api_answers_can_be_applied_again() {
        let spec =
            read("slug = 'a'\nservers = [{package = 'npm:a@1.0.0', args = ['-v']}]").unwrap();
        let file: CollectionFile = serde_json::from_value(serde_json::json!(spec)).unwrap();
        assert_eq!(file.checked(), Ok(spec));
    }

    #[test]
    fn an_error_says_which_selector_is_wrong() {
        let cases = [
            (r#"{name = "a/*/b"}"#, "is not a name or a pattern"),
            (r#"{name = "a/first"}"#, "listed twice"),
            (r#"{name = "a/*", version = "1"}"#, "not for a pattern"),
            (r#"{name = "a/b", version = "^1"}"#, "pin an exact version"),
            ("{}", "give a `name`, a `url` or a `package`"),
            ("{name = 'a/b', url = 'https://a.example'}", "keep one"),
            (
                "{url = 'https://a.example', package = 'npm:a@1.0.0'}",
                "keep one",
            ),
            (
                "{url = 'https://a.example', args = ['-v']}",
                "go with a `package`",
            ),
            (
                "{url = 'https://a.example', version = '1'}",
                "goes with a `name`",
            ),
            (
                "{url = 'https://me:secret@a.example'}",
                "url: the URL holds",
            ),
            ("{package = 'npm:a'}", "package: the package could change"),
            ("{name = 'internal.unlisted.other/a'}", "another collection"),
        ];

        for (selector, expected) in cases {
            let file = format!("slug = 'a'\nservers = [{{name = 'a/first'}}, {selector}]");
            let error = read(&file).unwrap_err();

            assert!(error.starts_with("servers[1]: "), "{error}");
            assert!(error.contains(expected), "{error}");
        }
    }
}
