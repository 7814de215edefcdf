//! Asks a package index which version a spec resolves to.

use std::cmp::Ordering;

use anyhow::{Context as _, bail};
use mcpdex_cli::UrlParser;
use mcpdex_model::json::Lenient;
use mcpdex_net::Method;
use serde_json::Value;
use url::Url;

use crate::{
    launch::{Package, PackageType, Wanted},
    registry::{MAX_RESPONSE_BYTES, Registry},
};

/// npm's short form of a package's document.
const ACCEPT: &str = "application/vnd.npm.install-v1+json, application/json;q=0.9";

#[derive(clap::Args)]
pub struct Indexes {
    /// An npm registry that --pin asks for versions
    #[arg(long, env = "MCPDEX_NPM_URL", value_name = "URL", value_parser = UrlParser, hide_env_values = true)]
    npm_url: Option<Url>,

    /// The same for Python: the site that serves /pypi/NAME/json
    #[arg(long, env = "MCPDEX_PYPI_URL", value_name = "URL", value_parser = UrlParser, hide_env_values = true)]
    pypi_url: Option<Url>,
}

impl Indexes {
    /// `None` if no index was named for this type of package.
    pub fn url_of(&self, package: &Package) -> Option<String> {
        if package.index.is_some() {
            return None;
        }

        let name = &package.identifier;
        let (base, path) = match package.kind {
            PackageType::Npm => (self.npm_url.as_ref()?, name.replace('/', "%2f")),
            PackageType::Pypi => (self.pypi_url.as_ref()?, format!("pypi/{name}/json")),
            PackageType::Nuget | PackageType::Oci => return None,
        };
        Some(format!("{}/{path}", base.as_str().trim_end_matches('/')))
    }
}

/// `None` if the index has no such package, or no version that fits.
pub async fn resolve(
    registry: &Registry,
    url: &str,
    package: &Package,
) -> anyhow::Result<Option<String>> {
    let request = registry.request(Method::GET, url)?.header("accept", ACCEPT);
    let response = request
        .send()
        .await
        .context("the package index could not be reached")?;

    match response.status().as_u16() {
        200 => Ok(choose(package, &response.json(MAX_RESPONSE_BYTES).await?)),
        404 => Ok(None),
        status => bail!("the package index answered {status} for {package}"),
    }
}

fn choose(package: &Package, document: &Value) -> Option<String> {
    let (latest, releases) = match package.kind {
        PackageType::Npm => (
            document["dist-tags"].some_text("latest"),
            &document["versions"],
        ),
        _ => (document["info"].some_text("version"), &document["releases"]),
    };
    if let Wanted::Tag(tag) = &package.wanted {
        return document["dist-tags"].some_text(tag);
    }

    let admits = |version: &str| package.wanted.admits(package.kind, version) == Some(true);
    if latest.as_deref().is_some_and(admits) {
        return latest;
    }

    let ecosystem = package.kind.ecosystem()?;
    let releases = releases.as_object()?.iter();
    releases
        .filter(|(version, files)| admits(version) && is_offered(version, files))
        .map(|(version, _)| version.clone())
        .max_by(|a, b| ecosystem.compare(a, b).unwrap_or(Ordering::Equal))
}

/// Python's installers pass over pre-releases, and releases whose files were all yanked.
fn is_offered(version: &str, release: &Value) -> bool {
    let Some(files) = release.as_array() else {
        return true;
    };
    let is_final = version
        .parse()
        .is_ok_and(|version: pep440_rs::Version| !version.any_prerelease());
    is_final && files.iter().any(|file| !file.flag("yanked"))
}
