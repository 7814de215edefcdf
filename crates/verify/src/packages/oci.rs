//! Finding the server's name among the labels of an image.

use mcpdex_model::{image::Image, json::Lenient, text::one_line};
use mcpdex_net::{Method, Response};
use serde_json::Value;
use url::Url;

use super::{Miss, PackageRegistry, markers::json, registry::expect_found};
use crate::url_under;

const LABEL: &str = "io.modelcontextprotocol.server.name";
const MANIFEST_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

struct Pull<'a> {
    registry: &'a PackageRegistry,
    repository: &'a str,
    token: Option<String>,
}

impl PackageRegistry {
    pub(super) async fn check_image(
        &self,
        identifier: &str,
        server_name: &str,
    ) -> Result<(), Miss> {
        let image = Image::parse(identifier).ok_or(Miss::NoPackage)?;
        let mut pull = Pull {
            registry: self,
            repository: &image.repository,
            token: None,
        };
        let mut manifest = pull.fetch("manifests", &image.reference).await?;
        let choices = manifest.list("manifests");
        let is_usual = |choice: &&Value| {
            choice["platform"].text("os") == "linux"
                && choice["platform"].text("architecture") == "amd64"
        };
        if let Some(choice) = choices.iter().find(is_usual).or(choices.first()) {
            manifest = pull.fetch("manifests", choice.text("digest")).await?;
        }
        let found = match pull
            .fetch("blobs", manifest["config"].text("digest"))
            .await?["config"]["Labels"]
            .text(LABEL)
        {
            name if name == server_name => return Ok(()),
            "" => "has no label that names a server".to_owned(),
            other => format!("is labelled as {}", one_line(other, 200)),
        };
        Err(Miss::Marker(format!(
            "the image {found}; add the line `LABEL {LABEL}=\"{server_name}\"` to its Dockerfile"
        )))
    }
}

impl Pull<'_> {
    async fn fetch(&mut self, kind: &str, reference: &str) -> Result<Value, Miss> {
        let segments: Vec<_> = ["v2"]
            .into_iter()
            .chain(self.repository.split('/'))
            .chain([kind, reference])
            .collect();
        let url = url_under(&self.registry.base, &segments);
        let mut response = self.get(&url).await?;
        if response.status() == 401 && self.token.is_none() {
            self.token = self
                .pull_token(response.header("www-authenticate").unwrap_or_default())
                .await?;
            response = self.get(&url).await?;
        }
        Ok(expect_found(response)?.json(4 << 20).await?)
    }

    async fn get(&self, url: &Url) -> Result<Response, Miss> {
        let request = self
            .registry
            .request(Method::GET, url.clone())
            .header("accept", MANIFEST_TYPES);
        Ok(request.bearer(self.token.as_deref()).send().await?)
    }

    async fn pull_token(&self, challenge: &str) -> Result<Option<String>, Miss> {
        let parameter = |name: &str| {
            challenge
                .split_once(&format!("{name}=\""))?
                .1
                .split('"')
                .next()
        };
        let Some(mut realm) = parameter("realm").and_then(|realm| Url::parse(realm).ok()) else {
            return Ok(None);
        };
        let scope = format!("repository:{}:pull", self.repository);
        realm
            .query_pairs_mut()
            .append_pair("service", parameter("service").unwrap_or_default())
            .append_pair("scope", &scope);
        // The operator's registry names its own token service, which is often on another host.
        let request = self.registry.anonymous(Method::GET, realm);
        let answer = json(
            self.registry
                .credential
                .iter()
                .fold(request, |request, value| {
                    request.credential("authorization", value)
                }),
        )
        .await?;
        Ok(answer
            .some_text("token")
            .or(answer.some_text("access_token")))
    }
}
