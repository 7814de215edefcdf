//! Writing a collection as a file that can be applied again.

use serde::Serialize;

use super::{Approver, CollectionAccess, CollectionSpec, Rules, Selector};
use crate::NamePattern;

/// Empty lists are left out, so that a person can add `[[servers]]` at the end.
#[derive(Serialize)]
struct File<'a> {
    slug: &'a str,
    title: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    description: &'a str,
    hold_on_change: bool,
    access: CollectionAccess,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    approvers: &'a [Approver],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    exclude: &'a [NamePattern],
    rules: Option<&'a Rules>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    servers: Vec<Server<'a>>,
}

#[derive(Serialize)]
struct Server<'a> {
    name: Option<&'a str>,
    version: Option<&'a str>,
    url: Option<&'a str>,
    package: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    args: &'a [String],
}

impl<'a> From<&'a Selector> for Server<'a> {
    /// The registry makes up the name of a URL or a package, so a file does not have it.
    fn from(selector: &'a Selector) -> Self {
        let is_listed = selector.url_or_package().is_none();
        Self {
            name: is_listed.then_some(selector.name.as_str()),
            version: selector.version.as_deref(),
            url: selector.url.as_deref(),
            package: selector.package.as_deref(),
            args: &selector.args,
        }
    }
}

impl CollectionSpec {
    pub fn to_toml(&self) -> Result<String, String> {
        let file = File {
            slug: &self.slug,
            title: &self.title,
            description: &self.description,
            hold_on_change: self.hold_on_change,
            access: self.access,
            approvers: &self.approvers,
            exclude: &self.exclude,
            rules: Some(&self.rules).filter(|rules| **rules != Rules::default()),
            servers: self.servers.iter().map(Server::from).collect(),
        };
        toml::to_string(&file).map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use crate::collection::CollectionFile;

    #[test]
    fn every_key_reads_back() {
        let written = r#"
            slug = "approved"
            title = "A \"list\"\u202e"
            description = "Two\nlines"
            hold_on_change = true
            access = "link"
            approvers = ["group:platform"]
            exclude = ["com.example/old"]
            rules = {auth = ["oauth"], outcome = ["ok"], no_safety_warning = true}
            servers = [
                {name = "com.example"},
                {name = "org.example/a", version = "1.0.0"},
                {url = "https://mcp.vendor.example/mcp"},
                {package = "npm:server@1.2.3", args = ["'''", "--read-only"]},
            ]
        "#;
        let read = |text: &str| CollectionFile::parse(text.as_bytes())?.checked();

        let spec = read(written).unwrap();
        let exported = spec.to_toml().unwrap();
        assert!(!exported.contains("internal.unlisted"), "{exported}");
        assert_eq!(read(&exported), Ok(spec));
    }
}
