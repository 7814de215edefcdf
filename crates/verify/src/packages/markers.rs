//! Finding the server's name in npm's metadata, or in the README of a PyPI, NuGet or Cargo package.

use mcpdex_model::{json::Lenient, server::Package, text::one_line};
use mcpdex_net::{Method, Request};
use serde_json::Value;
use url::Url;

use super::{Miss, PackageRegistry, registry::expect_found};
use crate::url_under;

const MAX_BYTES: usize = 5 << 20;

/// The name must end there: `mcp-name: a/b` is no marker for `a/bc`, nor the other way round.
pub fn has_marker(readme: &str, server_name: &str) -> bool {
    let marker = format!("mcp-name: {server_name}");
    readme
        .match_indices(&marker)
        .map(|(at, _)| &readme[at + marker.len()..])
        .any(|rest| {
            rest.starts_with("-->")
                || rest.starts_with("--!>")
                || !rest.starts_with(|c: char| c.is_ascii_alphanumeric() || "._/-".contains(c))
        })
}

pub(super) async fn json(request: Request) -> Result<Value, Miss> {
    let body = expect_found(request.header("accept", "application/json").send().await?)?
        .json(MAX_BYTES)
        .await?;
    if body.is_object() {
        Ok(body)
    } else {
        Err(Miss::Outage("its answer was not JSON".into()))
    }
}

async fn text(request: Request) -> Result<String, Miss> {
    Ok(String::from_utf8_lossy(
        &expect_found(request.send().await?)?
            .bytes(MAX_BYTES)
            .await?,
    )
    .into_owned())
}

fn parse_link(link: &str) -> Result<Url, Miss> {
    Url::parse(link)
        .map_err(|_| Miss::Outage("its answer lacked a link that the protocol requires".into()))
}

impl PackageRegistry {
    pub(super) async fn check_marker(
        &self,
        package: &Package,
        server_name: &str,
    ) -> Result<(), Miss> {
        let (id, version) = (
            package.identifier.as_str(),
            package.version.as_deref().unwrap_or_default(),
        );
        let readme = match package.registry_type.as_str() {
            "oci" => return self.check_image(id, server_name).await,
            "npm" => return self.check_npm(id, version, server_name).await,
            "pypi" => self
                .metadata(&["pypi", id, version, "json"], &["pypi", id, "json"])
                .await?["info"]
                .text("description")
                .to_owned(),
            "nuget" => self.nuget_readme(id, version).await?,
            _ => self.crate_readme(id, version).await?,
        };
        if has_marker(&readme, server_name) {
            return Ok(());
        }
        let other = readme
            .split_once("mcp-name:")
            .and_then(|(_, rest)| rest.split_whitespace().next());
        let found = other.map_or("has no marker".to_owned(), |other| {
            format!("has the marker of {}", one_line(other, 200))
        });
        let visibly = if package.registry_type == "cargo" {
            " as visible text"
        } else {
            ""
        };
        Err(Miss::Marker(format!(
            "the package's README {found}; add the line `mcp-name: {server_name}` to it{visibly}"
        )))
    }

    /// The version's metadata. If it is missing, the package's own address tells which of the two is.
    async fn metadata(&self, version: &[&str], package: &[&str]) -> Result<Value, Miss> {
        match json(self.get(version)).await {
            Err(Miss::NoPackage) => {
                let answer = self
                    .request(Method::HEAD, url_under(&self.base, package))
                    .send()
                    .await;
                Err(if answer.is_ok_and(|response| response.status() == 200) {
                    Miss::NoVersion
                } else {
                    Miss::NoPackage
                })
            }
            other => other,
        }
    }

    async fn check_npm(&self, id: &str, version: &str, server_name: &str) -> Result<(), Miss> {
        let found = match self.metadata(&[id, version], &[id]).await?.text("mcpName") {
            name if name == server_name => return Ok(()),
            "" => "has no mcpName".to_owned(),
            other => format!("has the mcpName {}", one_line(other, 200)),
        };
        Err(Miss::Marker(format!(
            "its package.json {found}; add the line `\"mcpName\": \"{server_name}\"` to it"
        )))
    }

    async fn nuget_readme(&self, id: &str, version: &str) -> Result<String, Miss> {
        let (id, version) = (
            id.to_lowercase(),
            version.split('+').next().unwrap_or_default().to_lowercase(),
        );
        let index = json(self.request(Method::GET, self.base.clone()))
            .await
            .map_err(|miss| match miss {
                Miss::NoPackage => Miss::Outage("it has no service index at that URL".into()),
                other => other,
            })?;
        let resource = |kind: &str| {
            index
                .list("resources")
                .iter()
                .find(|item| item.text("@type") == kind)
                .map_or("", |item| item.text("@id"))
        };
        let readme = resource("ReadmeUriTemplate/6.13.0")
            .replace("{lower_id}", &id)
            .replace("{lower_version}", &version);
        match text(self.request(Method::GET, parse_link(&readme)?)).await {
            Err(Miss::NoPackage) => {
                let listing = url_under(
                    &parse_link(resource("PackageBaseAddress/3.0.0"))?,
                    &[&id, "index.json"],
                );
                let exists = json(self.request(Method::GET, listing))
                    .await?
                    .texts("versions")
                    .contains(&version);
                if exists {
                    Ok(String::new())
                } else {
                    Err(Miss::NoVersion)
                }
            }
            other => other,
        }
    }

    async fn crate_readme(&self, id: &str, version: &str) -> Result<String, Miss> {
        let link = match json(self.get(&["api", "v1", "crates", id, version, "readme"])).await {
            Err(Miss::NoPackage) => None,
            answer => Some(parse_link(answer?.text("url"))?),
        };
        if let Some(link) = link {
            let is_own = |url: &Url| {
                url.origin() == self.base.origin()
                    || url
                        .as_str()
                        .starts_with(&format!("https://static.{}/", self.host()))
            };
            let elsewhere = || Miss::Outage("it keeps the README on another host".into());
            let response = self
                .request(
                    Method::GET,
                    Some(link).filter(is_own).ok_or_else(elsewhere)?,
                )
                .send()
                .await?;
            if !is_own(response.url()) {
                return Err(elsewhere());
            }
            // The file store answers 403 for what it does not have.
            if !matches!(response.status().as_u16(), 403 | 404) {
                return Ok(String::from_utf8_lossy(
                    &expect_found(response)?.bytes(MAX_BYTES).await?,
                )
                .into_owned());
            }
        }
        self.metadata(
            &["api", "v1", "crates", id, version],
            &["api", "v1", "crates", id],
        )
        .await
        .map(|_| String::new())
    }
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
}
