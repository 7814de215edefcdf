//! The flags that `serve` and `worker` share, and what is built from them.

use std::sync::Arc;

use anyhow::Result;
use mcpdex_catalog::Catalog;
use mcpdex_crawler::{Worker, WorkerSettings};
use mcpdex_net::{Net, NetSettings};
use mcpdex_service::Site;
use mcpdex_verify::{LoginSettings, PackageSettings, Verifier};
use url::Url;

use crate::settings;

#[derive(clap::Args)]
pub struct Common {
    /// Where users reach this registry, with any path prefix [default: http:// and the --listen
    /// address]
    #[arg(long, env = "MCPDEX_PUBLIC_URL", value_name = "URL", value_parser = parse_public_url)]
    pub public_url: Option<Url>,

    #[command(flatten)]
    pub net: NetSettings,

    #[command(flatten)]
    pub worker: WorkerSettings,

    #[command(flatten)]
    logins: LoginSettings,

    #[command(flatten)]
    packages: PackageSettings,
}

impl Common {
    pub fn public_url_or(&self, default: &str) -> Result<Url> {
        match &self.public_url {
            Some(url) => Ok(url.clone()),
            None => Ok(Url::parse(default)?),
        }
    }

    pub fn build_net(&self, public_url: &Url) -> Result<Net> {
        let crawler_page = format!("{}/crawler", Site::new(public_url).base);
        settings::net(self.net.clone(), Some(&crawler_page))
    }

    pub fn build_verifier(&self, net: &Net, public_url: &Url) -> Verifier {
        let logins = self.logins.clone();
        let packages = self.packages.clone();
        Verifier::new(net.clone(), logins, packages, public_url)
    }

    pub async fn build_worker(
        &self,
        catalog: &Catalog,
        net: &Net,
        public_url: &Url,
    ) -> Result<Arc<Worker>> {
        let verifier = self.build_verifier(net, public_url);
        let settings = self.worker.clone();
        let site = Site::new(public_url).base;

        let worker = Worker::new(catalog.clone(), net.clone(), verifier, settings, site).await?;
        Ok(Arc::new(worker))
    }
}

fn parse_public_url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if is_base_url(&url) => Ok(url),
        _ => Err("expected a URL such as https://registry.example".into()),
    }
}

fn is_base_url(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.query().is_none()
        && url.fragment().is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_url_is_an_origin_and_at_most_a_path() {
        let cases = [
            ("https://registry.example", true),
            ("http://registry.example:8080/mcp/", true),
            ("registry.example", false),
            ("ftp://registry.example", false),
            ("https://user@registry.example", false),
            ("https://registry.example?a=b", false),
            ("https://registry.example#top", false),
        ];

        for (text, expected) in cases {
            assert_eq!(parse_public_url(text).is_ok(), expected, "{text}");
        }
    }
}
