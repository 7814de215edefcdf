//! Drafts a server.json from the project in the current folder.

use std::path::Path;

use anyhow::Context as _;
use mcpdex_model::json::{self, DEFAULT_MAX_DEPTH, Lenient};
use serde_json::{Value, json};

use super::{Draft, repository::Repository};
use crate::files::read_text;

pub fn draft() -> anyhow::Result<Draft> {
    let project = Project::read()?;
    let repository = Repository::find(project.repository_url());

    Ok(Draft {
        name: project.metadata.some_text("mcpName"),
        guessed_name: repository.as_ref().and_then(Repository::server_name),
        own_name: project.metadata.some_text("name"),
        version: project.member("version"),
        description: project.member("description"),
        website_url: project.homepage(),
        repository: repository.map(|repository| repository.to_json()),
        packages: Vec::from_iter(project.package()),
        ..Draft::default()
    })
}

/// What a manifest says about the project's package.
#[derive(Default)]
struct Project {
    /// `None` if no manifest names a package.
    registry_type: Option<&'static str>,
    /// The part of the manifest that has `name`, `version` and so on.
    metadata: Value,
    /// `[workspace.package]` of Cargo.toml, from which a crate inherits members.
    workspace_metadata: Value,
}

impl Project {
    fn read() -> anyhow::Result<Self> {
        let package_json = read_manifest("package.json")?;
        let pyproject = read_manifest("pyproject.toml")?;
        let cargo = read_manifest("Cargo.toml")?;

        let candidates = [
            Self::new("npm", &package_json),
            Self::new("pypi", &pyproject["project"]),
            Self::new("pypi", &pyproject["tool"]["poetry"]),
            Self::new("cargo", &cargo["package"]),
        ];
        // The first that has a name. A private package comes last, because it is never released.
        let chosen = candidates
            .into_iter()
            .filter(|project| project.metadata["name"].is_string())
            .min_by_key(|project| project.metadata.flag("private"));

        Ok(Self {
            workspace_metadata: cargo["workspace"]["package"].clone(),
            ..chosen.unwrap_or_default()
        })
    }

    fn new(registry_type: &'static str, metadata: &Value) -> Self {
        Self {
            registry_type: Some(registry_type),
            metadata: metadata.clone(),
            workspace_metadata: Value::Null,
        }
    }

    fn member(&self, key: &str) -> Option<String> {
        let own = self.metadata.some_text(key);
        own.or_else(|| self.workspace_metadata.some_text(key))
    }

    fn homepage(&self) -> Option<String> {
        self.member("homepage")
            .or_else(|| self.metadata["urls"].some_text("Homepage"))
    }

    fn repository_url(&self) -> Option<String> {
        self.member("repository")
            .or_else(|| self.metadata["repository"].some_text("url"))
            .or_else(|| self.metadata["urls"].some_text("Repository"))
            .or_else(|| self.metadata["urls"].some_text("repository"))
    }

    /// The item for `packages`. A Dockerfile does not name its image, so the user must.
    fn package(&self) -> Option<Value> {
        let transport = json!({"type": "stdio"});

        if let Some(registry_type) = self.registry_type {
            Some(json!({
                "registryType": registry_type,
                "identifier": self.metadata["name"],
                "version": self.member("version").unwrap_or_default(),
                "transport": transport,
            }))
        } else if Path::new("Dockerfile").exists() {
            Some(json!({"registryType": "oci", "identifier": "", "transport": transport}))
        } else {
            None
        }
    }
}

/// A JSON or TOML file as JSON, or `null` if there is no such file.
fn read_manifest(file: &str) -> anyhow::Result<Value> {
    let path = Path::new(file);
    if !path.exists() {
        return Ok(Value::Null);
    }

    let text = read_text(path)?;
    let advice = || format!("{file} cannot be read; correct it first");
    if file.ends_with(".json") {
        json::parse(text.as_bytes(), DEFAULT_MAX_DEPTH).with_context(advice)
    } else {
        toml::from_str(&text).with_context(advice)
    }
}
