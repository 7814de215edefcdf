//! Reads the README of a crate.

use mcpdex_model::json::Lenient;
use url::Url;

use super::{
    PackageError, PackageRegistry,
    registry::{fetch_json, parse_link, read_text},
};

impl PackageRegistry {
    /// The text is empty if the version exists but has no README.
    pub(super) async fn crate_readme(
        &self,
        id: &str,
        version: &str,
    ) -> Result<String, PackageError> {
        if let Some(link) = self.readme_link(id, version).await?
            && let Some(readme) = self.download_readme(link).await?
        {
            return Ok(readme);
        }

        let version_path = ["api", "v1", "crates", id, version];
        let package_path = ["api", "v1", "crates", id];
        self.version_metadata(&version_path, &package_path).await?;
        Ok(String::new())
    }

    async fn readme_link(&self, id: &str, version: &str) -> Result<Option<Url>, PackageError> {
        let path = ["api", "v1", "crates", id, version, "readme"];
        match fetch_json(self.get(&path)).await {
            Ok(answer) => Ok(Some(parse_link(answer.text("url"))?)),
            Err(PackageError::NoPackage) => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn download_readme(&self, link: Url) -> Result<Option<String>, PackageError> {
        check_readme_host(&link, &self.base)?;
        let response = self.download(link).send().await?;
        check_readme_host(response.url(), &self.base)?;

        // The file store answers 403 for what it does not have.
        if matches!(response.status().as_u16(), 403 | 404) {
            return Ok(None);
        }
        Ok(Some(read_text(response).await?))
    }
}

/// A README counts only if it comes from the registry itself, or from its `static.` subdomain.
fn check_readme_host(url: &Url, base: &Url) -> Result<(), PackageError> {
    let file_store = format!("https://static.{}/", base.host_str().unwrap_or_default());
    if url.origin() == base.origin() || url.as_str().starts_with(&file_store) {
        Ok(())
    } else {
        Err(PackageError::outage("it keeps the README on another host"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_readme_must_come_from_the_registry() {
        let base = "https://crates.example".parse().unwrap();
        for (url, is_accepted) in [
            ("https://crates.example/readme", true),
            ("https://static.crates.example/readme", true),
            ("http://static.crates.example/readme", false),
            ("https://static.crates.example.other.example/", false),
            ("https://other.example/readme", false),
        ] {
            let result = check_readme_host(&url.parse().unwrap(), &base);
            assert_eq!(result.is_ok(), is_accepted, "{url}");
        }
    }
}
