//! A typed view of a server.json.
//!
//! Stored documents can be looser than the schema, so reading one never fails. A member of the
//! wrong type reads as absent, and so does an empty string unless its field says otherwise.

mod template;

use std::collections::{HashMap, HashSet};

use serde_json::Value;
pub use template::{fill_template, template_variables};

use crate::{Subject, advisory::Advisory, json::Lenient, name, observation::PackageRef};

/// The current schema of server.json.
pub const SCHEMA_URL: &str =
    "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";
/// The one key of `_meta` that a publisher may write.
pub const PUBLISHER_META: &str = "io.modelcontextprotocol.registry/publisher-provided";
/// The key of this registry's options, inside [`PUBLISHER_META`].
pub const OPTIONS_KEY: &str = "dev.mcpdex";

/// A longer value is not filled into a URL. Used many times over, it would make the URL huge.
const MAX_URL_VARIABLE_BYTES: usize = 255;

/// The members of a server.json that the registry understands.
#[derive(Debug, Clone, Default)]
pub struct Server {
    pub name: String,
    pub version: String,
    pub title: Option<String>,
    pub description: String,
    pub website_url: Option<String>,
    pub repository_url: Option<String>,
    pub repository_subfolder: Option<String>,
    /// The URL of each icon.
    pub icons: Vec<String>,
    pub packages: Vec<Package>,
    pub remotes: Vec<Transport>,
    /// The publisher asked us not to crawl the remotes.
    pub crawl_opt_out: bool,
    /// Categories that the publisher chose.
    pub categories: Vec<String>,
}

/// A way to run the server on the user's machine.
#[derive(Debug, Clone, Default)]
pub struct Package {
    /// Such as `npm`, `pypi` or `oci`.
    pub registry_type: String,
    pub registry_base_url: Option<String>,
    pub identifier: String,
    pub version: Option<String>,
    pub file_sha256: Option<String>,
    /// The runner that the publisher suggests, such as `npx`.
    pub runtime_hint: Option<String>,
    pub transport: Transport,
    /// Arguments for the runner.
    pub runtime_arguments: Vec<Input>,
    /// Arguments for the server itself.
    pub package_arguments: Vec<Input>,
    pub environment_variables: Vec<Input>,
    /// No entry can set this. The registry fills it in, for the install steps alone.
    pub advisories: Vec<Advisory>,
}

/// How a client connects, to a remote or to a running package.
#[derive(Debug, Clone, Default)]
pub struct Transport {
    /// `stdio`, `streamable-http` or `sse`.
    pub kind: String,
    /// It may have `{variables}`. It is empty for `stdio`.
    pub url: String,
    pub headers: Vec<Input>,
    pub variables: Vec<Input>,
    /// No entry can set this. It is filled in from observations, for the install steps alone.
    pub observed: EndpointState,
}

/// What was observed of an endpoint, as far as it matters to someone who installs it.
#[derive(Debug, Clone, Copy, Default)]
pub struct EndpointState {
    pub is_down: bool,
    pub needs_key: bool,
}

/// An argument, a header, an environment variable, or a `{variable}` (whose key is its `name`).
#[derive(Debug, Clone, Default)]
pub struct Input {
    /// `positional` or `named`, for an argument.
    pub kind: String,
    pub name: String,
    pub description: Option<String>,
    /// May be present and empty.
    pub value: Option<String>,
    /// May be present and empty.
    pub value_hint: Option<String>,
    pub default: Option<String>,
    pub placeholder: Option<String>,
    pub format: Option<String>,
    pub choices: Vec<String>,
    pub is_required: bool,
    pub is_secret: bool,
    pub is_repeated: bool,
    pub variables: Vec<Input>,
}

impl Server {
    pub fn read(document: &Value) -> Self {
        let options = &document["_meta"][PUBLISHER_META][OPTIONS_KEY];
        let repository = &document["repository"];
        let icons = document.list("icons");

        Self {
            name: document.text("name").to_owned(),
            version: document.text("version").to_owned(),
            title: document.some_text("title"),
            description: document.text("description").to_owned(),
            website_url: document.some_text("websiteUrl"),
            repository_url: repository.some_text("url"),
            repository_subfolder: repository.some_text("subfolder"),
            icons: icons
                .iter()
                .filter_map(|icon| icon.some_text("src"))
                .collect(),
            packages: read_list(document, "packages", Package::read),
            remotes: read_list(document, "remotes", Transport::read),
            crawl_opt_out: options["crawl"] == false,
            categories: options.texts("categories"),
        }
    }

    /// The title, or else the part of the name after the slash.
    pub fn display_title(&self) -> &str {
        match &self.title {
            Some(title) if !title.trim().is_empty() => title,
            _ => name::short(&self.name),
        }
    }

    /// What can be observed of this version: the remotes, then the packages, without repeats.
    pub fn subjects(&self) -> Vec<Subject> {
        let mut subjects = Vec::new();
        for remote in &self.remotes {
            subjects.push(Subject::Url(remote.endpoint()));
        }
        for package in &self.packages {
            subjects.push(Subject::Package(package.reference()));
        }

        let mut distinct = HashSet::new();
        subjects.retain(|subject| distinct.insert(subject.clone()));
        subjects
    }
}

impl Package {
    fn read(package: &Value) -> Self {
        Self {
            registry_type: package.text("registryType").to_owned(),
            registry_base_url: package.some_text("registryBaseUrl"),
            identifier: package.text("identifier").to_owned(),
            version: package.some_text("version"),
            file_sha256: package.some_text("fileSha256"),
            runtime_hint: package.some_text("runtimeHint"),
            transport: Transport::read(&package["transport"]),
            runtime_arguments: read_list(package, "runtimeArguments", Input::read),
            package_arguments: read_list(package, "packageArguments", Input::read),
            environment_variables: read_list(package, "environmentVariables", Input::read),
            advisories: Vec::new(),
        }
    }

    /// What identifies this package in an observation.
    pub fn reference(&self) -> PackageRef {
        PackageRef {
            registry_type: self.registry_type.clone(),
            identifier: self.identifier.clone(),
            version: self.version.clone(),
        }
    }
}

impl Transport {
    fn read(transport: &Value) -> Self {
        Self {
            kind: transport.text("type").to_owned(),
            url: transport.text("url").to_owned(),
            headers: read_list(transport, "headers", Input::read),
            variables: read_variables(transport),
            observed: EndpointState::default(),
        }
    }

    /// The URL with every variable that has a default filled in. Secrets are never filled in.
    pub fn endpoint(&self) -> String {
        let mut defaults = HashMap::new();
        for variable in &self.variables {
            if let Some(default) = variable.value_or_default()
                && !variable.is_secret
                && default.len() <= MAX_URL_VARIABLE_BYTES
            {
                defaults.insert(variable.name.as_str(), default);
            }
        }

        fill_template(&self.url, |name, _| {
            defaults.get(name).map(|default| default.to_string())
        })
    }
}

impl Input {
    fn read(input: &Value) -> Self {
        Self {
            kind: input.text("type").to_owned(),
            name: input.text("name").to_owned(),
            description: input.some_text("description"),
            value: input["value"].as_str().map(str::to_owned),
            value_hint: input["valueHint"].as_str().map(str::to_owned),
            default: input.some_text("default"),
            placeholder: input.some_text("placeholder"),
            format: input.some_text("format"),
            choices: input.texts("choices"),
            is_required: input.flag("isRequired"),
            is_secret: input.flag("isSecret"),
            is_repeated: input.flag("isRepeated"),
            variables: read_variables(input),
        }
    }

    /// What is used if the user fills nothing in.
    pub fn value_or_default(&self) -> Option<&str> {
        self.value.as_deref().or(self.default.as_deref())
    }
}

fn read_list<T>(parent: &Value, key: &str, read_item: fn(&Value) -> T) -> Vec<T> {
    parent.list(key).iter().map(read_item).collect()
}

fn read_variables(parent: &Value) -> Vec<Input> {
    let Some(variables) = parent["variables"].as_object() else {
        return Vec::new();
    };

    variables
        .iter()
        .map(|(name, input)| Input {
            name: name.clone(),
            ..Input::read(input)
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_endpoint_takes_defaults_but_no_secrets() {
        let remote = Transport::read(&json!({
            "url": "https://{region}.example.com/{tenant}?key={key}",
            "variables": {
                "region": {"default": "eu"},
                "tenant": {},
                "key": {"default": "k", "isSecret": true},
            },
        }));
        let endpoint = remote.endpoint();

        assert_eq!(endpoint, "https://eu.example.com/{tenant}?key={key}");
        assert_eq!(template_variables(&endpoint), ["tenant", "key"]);
    }

    #[test]
    fn subjects_are_the_distinct_remotes_and_then_the_packages() {
        let server = Server::read(&json!({
            "packages": [{"registryType": "npm", "identifier": "a"}],
            "remotes": [{"url": "https://example.com"}, {"url": "https://example.com"}],
        }));

        let expected = [
            Subject::Url("https://example.com".into()),
            Subject::Package(server.packages[0].reference()),
        ];
        assert_eq!(server.subjects(), expected);
    }
}
