//! `kiro.json`, a registry in one file.
//!
//! Kiro's schema is narrower than `server.json`, and one entry that breaks it voids the whole file.

use mcpdex_model::{Server, server::Transport, text::clip};
use serde::Serialize;
use utoipa::ToSchema;

use super::{kiro_command::KiroCommand, left_out::Refusal};
use crate::{RemoteTransport, inputs::InputReader, launch::NamedValue};

const MAX_TEXT_LENGTH: usize = 100;

/// A registry in the one file that Kiro reads.
#[derive(Debug, Serialize, ToSchema)]
pub struct KiroRegistry {
    /// The servers that Kiro can run. The others are left out.
    pub servers: Vec<KiroEntry>,
}

/// One item of Kiro's registry.
#[derive(Debug, Serialize, ToSchema)]
pub struct KiroEntry {
    pub server: KiroServer,
}

/// A server as Kiro describes it. It has either one remote or one package.
#[derive(Debug, Serialize, ToSchema)]
pub struct KiroServer {
    /// The server's full name, with an underscore for its slash.
    pub name: String,
    /// The name to show, in at most 100 characters.
    pub title: String,
    /// What the server does, in at most 100 characters.
    pub description: String,
    /// With a package, this is the package's version, because Kiro runs the package at it.
    pub version: String,
    /// The first remote whose URL needs nothing from the user.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remotes: Vec<KiroRemote>,
    /// The first package that Kiro can run, if there is no such remote.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<KiroPackage>,
}

/// A URL that Kiro connects to.
#[derive(Debug, Serialize, ToSchema)]
pub struct KiroRemote {
    #[serde(rename = "type")]
    pub transport: RemoteTransport,
    /// The URL, with its variables filled in.
    pub url: String,
    /// The headers that are required or have a fixed value. Absent if there are none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<KiroNamedValue>,
}

/// A package that Kiro runs.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct KiroPackage {
    /// `npm`, `pypi` or `oci`.
    pub registry_type: String,
    /// The name of the package or the image.
    pub identifier: String,
    pub transport: KiroTransport,
    /// The runner's arguments, without those that Kiro adds.
    pub runtime_arguments: Vec<KiroArgument>,
    /// The package's own arguments.
    pub package_arguments: Vec<KiroArgument>,
    /// The variables that are required or have a fixed value.
    pub environment_variables: Vec<KiroNamedValue>,
    /// The npm registry or the Python index, unless it is the default. An image names its own host.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub registry_base_url: Option<String>,
}

/// How Kiro talks to a package. It knows only stdio.
#[derive(Debug, Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum KiroTransport {
    Stdio,
}

/// One word of a command line. Kiro knows only positional arguments.
#[derive(Debug, Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum KiroArgument {
    Positional {
        /// The word.
        value: String,
    },
}

/// A header or an environment variable.
#[derive(Debug, Serialize, ToSchema)]
pub struct KiroNamedValue {
    /// Its name.
    pub name: String,
    /// Its value. A placeholder such as `<KEY>` stands for what the user must give.
    pub value: String,
}

impl KiroEntry {
    /// `None` if Kiro can use none of the server's remotes and packages.
    pub fn new(server: &Server) -> Option<Self> {
        Self::choose(server).ok()
    }

    /// Takes the first remote that Kiro can use, or else the first package.
    pub(super) fn choose(server: &Server) -> Result<Self, Vec<Refusal>> {
        let mut listed = KiroServer::without_launch(server);
        let mut refusals = Vec::new();

        for remote in &server.remotes {
            match KiroRemote::new(remote) {
                Ok(usable) => {
                    listed.remotes.push(usable);
                    return Ok(Self { server: listed });
                }
                Err(reason) => refusals.push(Refusal::of_remote(remote, reason)),
            }
        }

        for package in &server.packages {
            match KiroCommand::new(package, &server.name) {
                Ok(command) => {
                    listed
                        .packages
                        .push(KiroPackage::new(&package.registry_type, command));
                    if let Some(version) = &package.version {
                        listed.version = version.clone();
                    }
                    return Ok(Self { server: listed });
                }
                Err(reason) => refusals.push(Refusal::of_package(package, reason)),
            }
        }

        Err(refusals)
    }
}

impl KiroServer {
    fn without_launch(server: &Server) -> Self {
        let description = if server.description.is_empty() {
            &server.name
        } else {
            &server.description
        };

        Self {
            // Kiro allows no slash. No namespace holds an underscore, so the names stay distinct.
            name: server.name.replace('/', "_"),
            title: clip(server.display_title(), MAX_TEXT_LENGTH).into_owned(),
            description: clip(description, MAX_TEXT_LENGTH).into_owned(),
            version: server.version.clone(),
            remotes: Vec::new(),
            packages: Vec::new(),
        }
    }
}

impl KiroRemote {
    fn new(remote: &Transport) -> Result<Self, String> {
        let mut reader = InputReader::default();
        let mut launch = reader.remote(remote, &remote.variables)?;
        if let Some(open) = launch.url.placeholders().next() {
            return Err(format!(
                "Each user must fill in {open} in its URL, and the file takes only a fixed one."
            ));
        }

        // Kiro would send a header that has no value.
        launch
            .headers
            .retain(|header| !header.value.to_string().trim().is_empty());

        Ok(Self {
            transport: launch.transport,
            url: launch.url.to_string(),
            headers: named_values(launch.headers),
        })
    }
}

impl KiroPackage {
    fn new(registry_type: &str, command: KiroCommand) -> Self {
        Self {
            registry_type: registry_type.to_owned(),
            identifier: command.identifier,
            transport: KiroTransport::Stdio,
            runtime_arguments: arguments(command.before),
            package_arguments: arguments(command.after),
            environment_variables: named_values(command.env),
            registry_base_url: command.registry,
        }
    }
}

fn arguments(words: Vec<String>) -> Vec<KiroArgument> {
    words
        .into_iter()
        .map(|value| KiroArgument::Positional { value })
        .collect()
}

fn named_values(values: Vec<NamedValue>) -> Vec<KiroNamedValue> {
    values
        .into_iter()
        .map(|named| KiroNamedValue {
            name: named.name,
            value: named.value.to_string(),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{package, positionals, remote, server};

    #[test]
    fn the_first_remote_with_a_whole_url_is_chosen() {
        let server = server(json!({
            "description": "a".repeat(200),
            "packages": [package("npm", json!({}))],
            "remotes": [
                remote(json!({"url": "https://{tenant}.example/mcp"})),
                remote(json!({"headers": [
                    {"name": "X-Region", "value": "eu"},
                    {"name": "X-Empty", "value": ""},
                    {"name": "X-Optional"},
                ]})),
            ],
        }));

        let expected = json!({"servers": [{"server": {
            "name": "com.example_weather",
            "title": "weather",
            "description": format!("{}…", "a".repeat(99)),
            "version": "7",
            "remotes": [{
                "type": "streamable-http",
                "url": "https://w.example/mcp",
                "headers": [{"name": "X-Region", "value": "eu"}],
            }],
        }}]});
        assert_eq!(json!({"servers": [KiroEntry::new(&server)]}), expected);
    }

    #[test]
    fn a_remote_without_headers_has_no_empty_list() {
        let server = server(json!({"remotes": [remote(json!({}))]}));

        let listed = KiroEntry::new(&server).unwrap().server;

        let expected = json!([{"type": "streamable-http", "url": "https://w.example/mcp"}]);
        assert_eq!(json!(listed.remotes), expected);
    }

    #[test]
    fn a_package_gives_its_version_and_only_positional_arguments() {
        let members = json!({
            "runtimeArguments": positionals("--quiet"),
            "packageArguments": [{"type": "named", "name": "--port", "value": "80"}],
            "environmentVariables": [{"name": "MODE", "value": "fast"}],
        });
        let server = server(json!({"packages": [package("npm", members)]}));

        let listed = KiroEntry::new(&server).unwrap().server;

        assert_eq!(listed.version, "1.0.0");
        let expected = json!([{
            "registryType": "npm",
            "identifier": "pkg",
            "transport": {"type": "stdio"},
            "runtimeArguments": positionals("--quiet"),
            "packageArguments": positionals("--port 80"),
            "environmentVariables": [{"name": "MODE", "value": "fast"}],
        }]);
        assert_eq!(json!(listed.packages), expected);
    }

    #[test]
    fn a_server_that_kiro_cannot_run_is_left_out() {
        let http = json!({"type": "streamable-http", "url": "http://localhost:80/mcp"});

        for package in [
            package("nuget", json!({})),
            package("npm", json!({"transport": http})),
            package("npm", json!({"identifier": "--call=evil"})),
        ] {
            let server = server(json!({"packages": [package]}));

            assert!(KiroEntry::new(&server).is_none(), "{package}");
        }
    }
}
