//! A server's packages on npm and PyPI, at the operator's own base URLs alone.

use mcpdex_model::{Server, facts::PackageFacts, json::Lenient, server::Package, text::one_line};
use mcpdex_verify::{PackageRegistry, has_marker};
use serde_json::Value;

use crate::Worker;

const MAX_ANSWER_BYTES: usize = 16 << 20;

impl Worker {
    pub(super) async fn package_facts(
        &self,
        server: &Server,
        known: &[PackageFacts],
    ) -> Vec<PackageFacts> {
        let mut found = Vec::new();
        for package in server
            .packages
            .iter()
            .filter(|package| matches!(package.registry_type.as_str(), "npm" | "pypi"))
            .take(4)
        {
            let Some(registry) = self
                .verifier
                .registry_of(package)
                .filter(|registry| registry.is_configured)
            else {
                continue;
            };
            let read = if package.registry_type == "npm" {
                npm(&registry, package, &server.name).await
            } else {
                pypi(&registry, package, &server.name).await
            };
            let is_same = |known: &&PackageFacts| {
                (&known.registry_type, &known.identifier)
                    == (&package.registry_type, &package.identifier)
            };
            let facts = read.map(|facts| PackageFacts {
                registry_type: package.registry_type.clone(),
                identifier: package.identifier.clone(),
                ..facts
            });
            // Naming a private package must not be a way to read it.
            found.extend(
                facts
                    .or_else(|| known.iter().find(is_same).cloned())
                    .filter(|facts| facts.is_publishers || !registry.is_private()),
            );
        }
        found
    }
}

async fn fetch(registry: &PackageRegistry, path: &[&str]) -> Option<Value> {
    let response = registry
        .get(path)
        .header("accept", "application/json")
        .send()
        .await
        .ok()
        .filter(|response| response.status() == 200)?;
    response
        .json(MAX_ANSWER_BYTES)
        .await
        .ok()
        .filter(Value::is_object)
}

async fn npm(
    registry: &PackageRegistry,
    package: &Package,
    server_name: &str,
) -> Option<PackageFacts> {
    let about = fetch(registry, &[&package.identifier]).await?;
    let newest = about["dist-tags"].some_text("latest");
    let listed = &about["versions"][package.version.as_ref().or(newest.as_ref())?];
    Some(PackageFacts {
        is_publishers: listed.text("mcpName") == server_name,
        withdrawn: listed
            .some_text("deprecated")
            .map(|why| format!("deprecated: {}", one_line(&why, 300))),
        readme: super::readme(about.text("readme")),
        newest_version: newest,
        ..PackageFacts::default()
    })
}

async fn pypi(
    registry: &PackageRegistry,
    package: &Package,
    server_name: &str,
) -> Option<PackageFacts> {
    let project = fetch(registry, &["pypi", &package.identifier, "json"]).await?;
    let newest = project["info"].some_text("version");
    let listed = match package
        .version
        .as_ref()
        .filter(|version| Some(*version) != newest.as_ref())
    {
        Some(version) => fetch(registry, &["pypi", &package.identifier, version, "json"]).await?,
        None => project,
    };
    let info = &listed["info"];
    let reason = info
        .some_text("yanked_reason")
        .map(|why| format!(": {}", one_line(&why, 300)));
    Some(PackageFacts {
        is_publishers: has_marker(info.text("description"), server_name),
        withdrawn: info
            .flag("yanked")
            .then(|| format!("yanked{}", reason.unwrap_or_default())),
        readme: super::readme(info.text("description")),
        newest_version: newest,
        ..PackageFacts::default()
    })
}
