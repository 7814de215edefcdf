//! A typed view of a server.json. Stored documents are looser than the schema, so reading one
//! never fails: a member of the wrong type reads as absent.

use serde_json::Value;

use crate::{Subject, json::Lenient, observation::PackageRef};

pub const SCHEMA_URL: &str =
    "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json";
pub const PUBLISHER_META: &str = "io.modelcontextprotocol.registry/publisher-provided";
/// Our own options, inside the publisher-provided `_meta`.
pub const OPTIONS_KEY: &str = "dev.mcpdex";

#[derive(Debug, Clone, Default)]
pub struct Server {
    pub name: String,
    pub version: String,
    pub title: Option<String>,
    pub description: String,
    pub website_url: Option<String>,
    pub repository_url: Option<String>,
    pub repository_subfolder: Option<String>,
    pub icons: Vec<String>,
    pub packages: Vec<Package>,
    pub remotes: Vec<Transport>,
    /// The publisher asked that the remotes be left alone.
    pub crawl_opt_out: bool,
    /// Categories that the publisher chose.
    pub categories: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Package {
    pub registry_type: String,
    pub registry_base_url: Option<String>,
    pub identifier: String,
    pub version: Option<String>,
    pub file_sha256: Option<String>,
    pub runtime_hint: Option<String>,
    pub transport: Transport,
    pub runtime_arguments: Vec<Input>,
    pub package_arguments: Vec<Input>,
    pub environment_variables: Vec<Input>,
}

#[derive(Debug, Clone, Default)]
pub struct Transport {
    pub kind: String,
    pub url: String,
    pub headers: Vec<Input>,
    pub variables: Vec<Input>,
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

fn read_all<T>(parent: &Value, key: &str, read: fn(&Value) -> T) -> Vec<T> {
    parent.list(key).iter().map(read).collect()
}

fn read_variables(parent: &Value) -> Vec<Input> {
    let variables = parent["variables"].as_object().into_iter().flatten();
    variables
        .map(|(name, input)| Input {
            name: name.clone(),
            ..Input::read(input)
        })
        .collect()
}

impl Server {
    pub fn read(document: &Value) -> Self {
        let options = &document["_meta"][PUBLISHER_META][OPTIONS_KEY];
        Self {
            name: document.text("name").to_owned(),
            version: document.text("version").to_owned(),
            title: document.some_text("title"),
            description: document.text("description").to_owned(),
            website_url: document.some_text("websiteUrl"),
            repository_url: document["repository"].some_text("url"),
            repository_subfolder: document["repository"].some_text("subfolder"),
            icons: document
                .list("icons")
                .iter()
                .filter_map(|icon| icon.some_text("src"))
                .collect(),
            packages: read_all(document, "packages", Package::read),
            remotes: read_all(document, "remotes", Transport::read),
            crawl_opt_out: options["crawl"] == false,
            categories: options.texts("categories"),
        }
    }

    pub fn display_title(&self) -> &str {
        self.title
            .as_deref()
            .filter(|title| !title.trim().is_empty())
            .unwrap_or(crate::name::short(&self.name))
    }

    /// What can be observed of this version, each once: remotes, then packages.
    pub fn subjects(&self) -> Vec<Subject> {
        let remotes = self
            .remotes
            .iter()
            .map(|remote| Subject::Url(remote.endpoint()));
        let packages = self
            .packages
            .iter()
            .map(|package| Subject::Package(package.reference()));
        let mut seen = std::collections::HashSet::new();
        remotes
            .chain(packages)
            .filter(|subject| seen.insert(subject.clone()))
            .collect()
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
            runtime_arguments: read_all(package, "runtimeArguments", Input::read),
            package_arguments: read_all(package, "packageArguments", Input::read),
            environment_variables: read_all(package, "environmentVariables", Input::read),
        }
    }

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
            headers: read_all(transport, "headers", Input::read),
            variables: read_variables(transport),
        }
    }

    /// The URL with every variable that has a default filled in. Secrets are never filled in.
    pub fn endpoint(&self) -> String {
        let defaults: std::collections::HashMap<_, _> = (self.variables.iter())
            .filter(|variable| !variable.is_secret)
            .filter_map(|variable| {
                Some((
                    variable.name.as_str(),
                    variable.value.as_ref().or(variable.default.as_ref())?,
                ))
            })
            // A long default, used many times over, would multiply the size of the document.
            .filter(|(_, default)| default.len() <= 255)
            .collect();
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
}

/// Replaces each `{name}` with what `fill` gives for the name and the text before it, if anything.
pub fn fill_template(template: &str, mut fill: impl FnMut(&str, &str) -> Option<String>) -> String {
    let mut filled = String::new();
    for piece in template.split_inclusive('}') {
        match piece
            .strip_suffix('}')
            .and_then(|piece| piece.rsplit_once('{'))
        {
            Some((before, name)) if !name.is_empty() => {
                filled += before;
                let value = fill(name, &filled);
                filled += value.as_deref().unwrap_or(&piece[before.len()..]);
            }
            _ => filled += piece,
        }
    }
    filled
}

pub fn template_variables(template: &str) -> Vec<String> {
    let mut names = Vec::new();
    fill_template(template, |name, _| {
        names.push(name.to_owned());
        None
    });
    names
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_endpoint_takes_defaults_but_no_secrets() {
        let remote = Transport::read(&json!({
            "url": "https://{region}.example.com/{tenant}?key={key}",
            "variables": {"region": {"default": "eu"}, "tenant": {}, "key": {"default": "k", "isSecret": true}}
        }));
        assert_eq!(
            remote.endpoint(),
            "https://eu.example.com/{tenant}?key={key}"
        );
        assert_eq!(template_variables(&remote.endpoint()), ["tenant", "key"]);
    }
}
