//! Finds the marker by which a package names its server: `mcpName` in npm's metadata, or an
//! `mcp-name:` line in the README of a PyPI, NuGet or Cargo package.

use mcpdex_model::{json::Lenient, server::Package, text::one_line};

use super::{PackageError, PackageRegistry};

/// Whether a README holds the marker of this server. The whole name must match, so
/// `mcp-name: a/b` is no marker for `a/bc`, nor the other way round.
pub fn has_marker(readme: &str, server_name: &str) -> bool {
    let marker = format!("mcp-name: {server_name}");
    readme
        .match_indices(&marker)
        .any(|(start, _)| ends_a_name(&readme[start + marker.len()..]))
}

/// Whether `rest`, the text after a name, is not more of that name.
fn ends_a_name(rest: &str) -> bool {
    let is_name_character = |c: char| c.is_ascii_alphanumeric() || "._/-".contains(c);
    let closes_a_comment = rest.starts_with("-->") || rest.starts_with("--!>");
    closes_a_comment || !rest.starts_with(is_name_character)
}

impl PackageRegistry {
    pub(super) async fn check_marker(
        &self,
        package: &Package,
        server_name: &str,
    ) -> Result<(), PackageError> {
        let id = package.identifier.as_str();
        let version = package.version.as_deref().unwrap_or_default();
        let kind = package.registry_type.as_str();

        let readme = match kind {
            "oci" => return self.check_image(id, server_name).await,
            "npm" => {
                let metadata = self.version_metadata(&[id, version], &[id]).await?;
                return check_mcp_name(metadata.text("mcpName"), server_name);
            }
            "pypi" => self.pypi_readme(id, version).await?,
            "nuget" => self.nuget_readme(id, version).await?,
            _ => self.crate_readme(id, version).await?,
        };
        check_readme(&readme, kind, server_name)
    }

    async fn pypi_readme(&self, id: &str, version: &str) -> Result<String, PackageError> {
        let version_path = ["pypi", id, version, "json"];
        let package_path = ["pypi", id, "json"];
        let metadata = self.version_metadata(&version_path, &package_path).await?;
        Ok(metadata["info"].text("description").to_owned())
    }
}

fn check_mcp_name(mcp_name: &str, server_name: &str) -> Result<(), PackageError> {
    if mcp_name == server_name {
        return Ok(());
    }

    let found = if mcp_name.is_empty() {
        "has no mcpName".to_owned()
    } else {
        format!("has the mcpName {}", one_line(mcp_name, 200))
    };
    Err(PackageError::NoMarker(format!(
        "its package.json {found}; add the line `\"mcpName\": \"{server_name}\"` to it"
    )))
}

fn check_readme(readme: &str, registry_type: &str, server_name: &str) -> Result<(), PackageError> {
    if has_marker(readme, server_name) {
        return Ok(());
    }

    let found = match first_marked_name(readme) {
        Some(other) => format!("has the marker of {}", one_line(other, 200)),
        None => "has no marker".to_owned(),
    };
    // A crate's README is served as HTML, with its comments removed.
    let how = if registry_type == "cargo" {
        " as visible text"
    } else {
        ""
    };
    Err(PackageError::NoMarker(format!(
        "the package's README {found}; add the line `mcp-name: {server_name}` to it{how}"
    )))
}

fn first_marked_name(readme: &str) -> Option<&str> {
    let (_, rest) = readme.split_once("mcp-name:")?;
    rest.split_whitespace().next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_ends_where_the_name_does() {
        for readme in [
            "mcp-name: a/b",
            "<!-- mcp-name: a/b-->",
            "mcp-name: a/b--!>",
            "mcp-name: a/bc, mcp-name: a/b\r\n",
            "<p>mcp-name: a/b</p>",
        ] {
            assert!(has_marker(readme, "a/b"), "{readme}");
        }
        for readme in [
            "mcp-name: a/bc",
            "mcp-name: a/b.",
            "mcp-name: a/b-c",
            "mcp-name:  a/b",
            "mcp-name: A/b",
        ] {
            assert!(!has_marker(readme, "a/b"), "{readme}");
        }
    }

    #[test]
    fn a_refusal_says_what_was_found() {
        for (result, found) in [
            (check_readme("Hello", "pypi", "a/b"), "has no marker"),
            (check_readme("mcp-name: c/d", "pypi", "a/b"), "of c/d;"),
            (check_readme("", "cargo", "a/b"), "as visible text"),
            (check_mcp_name("", "a/b"), "has no mcpName"),
            (check_mcp_name("A/b", "a/b"), "has the mcpName A/b"),
        ] {
            let Err(PackageError::NoMarker(advice)) = result else {
                panic!("expected {found:?}, got {result:?}");
            };
            assert!(advice.contains(found), "{advice}");
        }
    }
}
