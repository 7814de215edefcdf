//! What npm and PyPI say about a server's packages. Only the package registries that the operator
//! configured are asked.

use mcpdex_model::{Server, facts::PackageFacts, json::Lenient, server::Package, text::one_line};
use mcpdex_net::StatusCode;
use mcpdex_verify::{PackageRegistry, has_marker};
use serde_json::Value;

use super::clean_readme;
use crate::{Worker, package_type::PackageType};

const MAX_PACKAGES: usize = 4;
const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_REASON_CHARS: usize = 300;

impl Worker {
    pub(super) async fn refresh_packages(
        &self,
        server: &Server,
        known: &[PackageFacts],
    ) -> Vec<PackageFacts> {
        let supported = server
            .packages
            .iter()
            .filter(|package| PackageType::of(package).is_some());

        let mut refreshed = Vec::new();
        for package in supported.take(MAX_PACKAGES) {
            if let Some(facts) = self.refresh_package(server, package, known).await {
                refreshed.push(facts);
            }
        }
        refreshed
    }

    async fn refresh_package(
        &self,
        server: &Server,
        package: &Package,
        known: &[PackageFacts],
    ) -> Option<PackageFacts> {
        let registry = self.verifier.registry_of(package)?;
        if !registry.is_configured {
            return None;
        }

        let fetched = match PackageType::of(package)? {
            PackageType::Npm => fetch_npm(&registry, package, server).await,
            PackageType::Pypi => fetch_pypi(&registry, package, server).await,
        };
        let facts = fetched.or_else(|| find_known(known, package).cloned())?;

        // Listing somebody else's private package must not be a way to read it.
        if registry.is_private() && !facts.is_publishers {
            return None;
        }
        Some(facts)
    }
}

fn find_known<'a>(known: &'a [PackageFacts], package: &Package) -> Option<&'a PackageFacts> {
    known.iter().find(|facts| {
        facts.registry_type == package.registry_type && facts.identifier == package.identifier
    })
}

async fn fetch_object(registry: &PackageRegistry, path: &[&str]) -> Option<Value> {
    let request = registry.get(path).header("accept", "application/json");
    let response = request.send().await.ok()?;
    if response.status() != StatusCode::OK {
        return None;
    }

    let answer = response.json(MAX_ANSWER_BYTES).await.ok()?;
    answer.is_object().then_some(answer)
}

async fn fetch_npm(
    registry: &PackageRegistry,
    package: &Package,
    server: &Server,
) -> Option<PackageFacts> {
    let packument = fetch_object(registry, &[&package.identifier]).await?;
    read_npm(&packument, package, server)
}

/// A packument is npm's document about all versions of a package.
fn read_npm(packument: &Value, package: &Package, server: &Server) -> Option<PackageFacts> {
    let newest_version = packument["dist-tags"].some_text("latest");
    let listed_version = package.version.as_ref().or(newest_version.as_ref())?;
    let manifest = &packument["versions"][listed_version];

    let withdrawn = manifest
        .some_text("deprecated")
        .map(|why| format!("deprecated: {}", one_line(&why, MAX_REASON_CHARS)));

    Some(PackageFacts {
        registry_type: package.registry_type.clone(),
        identifier: package.identifier.clone(),
        is_publishers: manifest.text("mcpName") == server.name,
        newest_version,
        withdrawn,
        readme: clean_readme(packument.text("readme")),
    })
}

async fn fetch_pypi(
    registry: &PackageRegistry,
    package: &Package,
    server: &Server,
) -> Option<PackageFacts> {
    // The project's own document describes its newest release.
    let mut release = fetch_object(registry, &["pypi", &package.identifier, "json"]).await?;
    let newest_version = release["info"].some_text("version");

    if let Some(version) = &package.version
        && package.version != newest_version
    {
        release = fetch_object(registry, &["pypi", &package.identifier, version, "json"]).await?;
    }

    let info = &release["info"];
    let description = info.text("description");
    Some(PackageFacts {
        registry_type: package.registry_type.clone(),
        identifier: package.identifier.clone(),
        is_publishers: has_marker(description, &server.name),
        newest_version,
        withdrawn: yank_notice(info),
        readme: clean_readme(description),
    })
}

fn yank_notice(info: &Value) -> Option<String> {
    if !info.flag("yanked") {
        return None;
    }

    match info.some_text("yanked_reason") {
        Some(why) => Some(format!("yanked: {}", one_line(&why, MAX_REASON_CHARS))),
        None => Some("yanked".into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn npm_facts_are_about_the_listed_version_or_else_the_newest() {
        let packument = json!({
            "dist-tags": {"latest": "2.0.0"},
            "versions": {
                "1.0.0": {"deprecated": "Use\n2"},
                "2.0.0": {"mcpName": "com.example/a"},
            },
        });
        let server = Server::read(&json!({"name": "com.example/a"}));
        let facts_of = |version: Option<&str>| {
            let package = Package {
                version: version.map(str::to_owned),
                ..Package::default()
            };
            read_npm(&packument, &package, &server).unwrap()
        };

        let old = facts_of(Some("1.0.0"));
        assert_eq!(old.newest_version.as_deref(), Some("2.0.0"));
        assert_eq!(old.withdrawn.as_deref(), Some("deprecated: Use 2"));
        assert!(!old.is_publishers);

        let newest = facts_of(None);
        assert_eq!(newest.withdrawn, None);
        assert!(newest.is_publishers);
    }

    #[test]
    fn a_yanked_release_gives_its_reason() {
        let cases = [
            (json!({"yanked": false, "yanked_reason": "Old"}), None),
            (json!({"yanked": true}), Some("yanked")),
            (
                json!({"yanked": true, "yanked_reason": "Old"}),
                Some("yanked: Old"),
            ),
        ];

        for (info, expected) in cases {
            assert_eq!(yank_notice(&info).as_deref(), expected, "{info}");
        }
    }
}
