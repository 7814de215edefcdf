//! Finds the server's name among the labels of a container image.

use mcpdex_model::{image::Image, json::Lenient, text::one_line};
use mcpdex_net::{Method, Response, StatusCode};
use serde_json::Value;
use url::Url;

use super::{
    PackageError, PackageRegistry,
    registry::{check_status, read_json},
};
use crate::url_under;

const LABEL: &str = "io.modelcontextprotocol.server.name";
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json";
const MAX_DOCUMENT_BYTES: usize = 4 << 20;

impl PackageRegistry {
    pub(super) async fn check_image(
        &self,
        identifier: &str,
        server_name: &str,
    ) -> Result<(), PackageError> {
        let image = Image::parse(identifier).ok_or(PackageError::NoPackage)?;
        let mut repository = Repository {
            registry: self,
            name: &image.repository,
            token: None,
        };

        let config = repository.image_config(&image.reference).await?;
        check_label(config["config"]["Labels"].text(LABEL), server_name)
    }
}

/// One repository of an image registry, with the token for pulling from it once we have one.
struct Repository<'a> {
    registry: &'a PackageRegistry,
    name: &'a str,
    token: Option<String>,
}

impl Repository<'_> {
    /// `reference` is a tag or a digest.
    async fn image_config(&mut self, reference: &str) -> Result<Value, PackageError> {
        let mut manifest = self.fetch("manifests", reference).await?;
        if let Some(platform) = choose_platform(&manifest) {
            manifest = self.fetch("manifests", platform.text("digest")).await?;
        }
        self.fetch("blobs", manifest["config"].text("digest")).await
    }

    /// `kind` is `manifests` or `blobs`.
    async fn fetch(&mut self, kind: &str, reference: &str) -> Result<Value, PackageError> {
        let mut segments = vec!["v2"];
        segments.extend(self.name.split('/'));
        segments.extend([kind, reference]);
        let url = url_under(&self.registry.base, &segments);

        let mut response = self.get(&url).await?;
        if response.status() == StatusCode::UNAUTHORIZED && self.token.is_none() {
            let challenge = response.header("www-authenticate").unwrap_or_default();
            self.token = self.fetch_token(challenge).await?;
            response = self.get(&url).await?;
        }

        if kind == "manifests" {
            self.check_access(response.status())?;
        }
        check_status(response.status())?;
        Ok(response.json(MAX_DOCUMENT_BYTES).await?)
    }

    /// A 401 to the operator's credentials themselves says nothing about the image.
    fn check_access(&self, status: StatusCode) -> Result<(), PackageError> {
        let sent_credentials = self.registry.is_private() && self.token.is_none();
        match status {
            StatusCode::UNAUTHORIZED if sent_credentials => Ok(()),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Err(PackageError::NoAccess(status.as_u16()))
            }
            _ => Ok(()),
        }
    }

    async fn get(&self, url: &Url) -> Result<Response, PackageError> {
        let request = self
            .registry
            .download(url.clone())
            .header("accept", MANIFEST_TYPES)
            .bearer(self.token.as_deref());
        Ok(request.send().await?)
    }

    async fn fetch_token(&self, challenge: &str) -> Result<Option<String>, PackageError> {
        let Some(url) = token_url(challenge, self.name) else {
            return Ok(None);
        };

        // The operator's registry names its own token service, which is often on another host.
        let request = self.registry.request_with_credentials(Method::GET, url);
        let response = request.header("accept", "application/json").send().await?;
        self.check_access(response.status())?;

        let answer = read_json(response).await?;
        let token = answer.some_text("token");
        Ok(token.or(answer.some_text("access_token")))
    }
}

/// In an index of images for several platforms, the one for linux/amd64, or else the first.
/// `None` for the manifest of a single image.
fn choose_platform(manifest: &Value) -> Option<&Value> {
    let is_linux_amd64 = |image: &&Value| {
        let platform = &image["platform"];
        platform.text("os") == "linux" && platform.text("architecture") == "amd64"
    };
    let images = manifest.list("manifests");
    images.iter().find(is_linux_amd64).or(images.first())
}

/// Where a `WWW-Authenticate` challenge says to get a token for pulling from `repository`.
fn token_url(challenge: &str, repository: &str) -> Option<Url> {
    let mut url = Url::parse(challenge_parameter(challenge, "realm")?).ok()?;
    let service = challenge_parameter(challenge, "service").unwrap_or_default();
    url.query_pairs_mut()
        .append_pair("service", service)
        .append_pair("scope", &format!("repository:{repository}:pull"));
    Some(url)
}

fn challenge_parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = challenge.split_once(&format!("{name}=\""))?;
    rest.split('"').next()
}

fn check_label(label: &str, server_name: &str) -> Result<(), PackageError> {
    if label == server_name {
        return Ok(());
    }

    let found = if label.is_empty() {
        "has no label that names a server".to_owned()
    } else {
        format!("is labelled as {}", one_line(label, 200))
    };
    Err(PackageError::NoMarker(format!(
        "the image {found}; add the line `LABEL {LABEL}=\"{server_name}\"` to its Dockerfile"
    )))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn linux_amd64_is_preferred_to_the_first_platform() {
        let arm = json!({"platform": {"os": "linux", "architecture": "arm64"}});
        let amd = json!({"platform": {"os": "linux", "architecture": "amd64"}});
        let windows = json!({"platform": {"os": "windows", "architecture": "amd64"}});
        for (manifest, expected) in [
            (json!({"manifests": [arm, windows, amd]}), Some(&amd)),
            (json!({"manifests": [arm, windows]}), Some(&arm)),
            (json!({"config": {}}), None),
        ] {
            assert_eq!(choose_platform(&manifest), expected);
        }
    }

    #[test]
    fn a_challenge_leads_to_a_token_for_pulling_only() {
        let challenge = r#"Bearer realm="https://id.example/t",service="s",scope="all""#;
        assert_eq!(
            token_url(challenge, "a/b").unwrap().as_str(),
            "https://id.example/t?service=s&scope=repository%3Aa%2Fb%3Apull"
        );
        assert_eq!(token_url(r#"Basic realm="Images""#, "a/b"), None);
        assert_eq!(token_url("", "a/b"), None);
    }
}
