//! Which package registry is asked, and with what credentials.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use mcpdex_model::{image::Image, name, server::Package};
use mcpdex_net::{Method, Net, Reach, Request, Response};
use url::Url;

use super::Miss;
use crate::{Verifier, url_under};

const PUBLIC_NUGET: &str = "https://api.nuget.org/v3/index.json";
const PUBLIC_IMAGE_HOSTS: [&str; 4] = [
    "registry-1.docker.io",
    "ghcr.io",
    "quay.io",
    "mcr.microsoft.com",
];
const PUBLIC_IMAGE_DOMAINS: [&str; 2] = [".pkg.dev", ".azurecr.io"];

pub struct PackageRegistry {
    net: Net,
    pub base: Url,
    /// The operator chose it, as opposed to the publisher.
    pub is_configured: bool,
    /// The value of `Authorization`, for the base's origin alone.
    pub(super) credential: Option<String>,
    reach: Reach,
    timeout: Duration,
}

impl Verifier {
    /// The operator's registry for a type other than `oci`.
    pub fn configured_registry(&self, registry_type: &str) -> Option<PackageRegistry> {
        let public = |url: &str| {
            Url::parse(url)
                .ok()
                .filter(|_| !self.net.settings().no_internet)
        };
        let base = match registry_type {
            "npm" => self
                .packages
                .npm_url
                .clone()
                .or_else(|| public(deno_npmrc::NPM_DEFAULT_REGISTRY)),
            "pypi" => self.packages.pypi_url.clone(),
            "nuget" => self
                .packages
                .nuget_url
                .clone()
                .or_else(|| public(PUBLIC_NUGET)),
            "cargo" => self.packages.cargo_url.clone(),
            _ => None,
        };
        Some(self.operators_registry(base?, registry_type))
    }

    /// The types whose packages stay unchecked, each with the flag that would change that.
    pub fn types_without_base(&self) -> Vec<String> {
        let no_images = self.packages.oci_url.is_empty() && self.net.settings().no_internet;
        let types = ["npm", "pypi", "nuget", "cargo"]
            .into_iter()
            .filter(|kind| self.configured_registry(kind).is_none());
        types
            .chain(no_images.then_some("oci"))
            .map(|kind| format!("{kind} (--{kind}-url)"))
            .collect()
    }

    /// Where the package says that it is. `None` if the operator has no base for its type.
    pub fn registry_of(&self, package: &Package) -> Option<PackageRegistry> {
        if package.registry_type == "oci" {
            return self.image_registry(&Image::parse(&package.identifier)?.host);
        }
        let configured = self.configured_registry(&package.registry_type)?;
        let plain = |url: &Url| {
            format!(
                "{}{}",
                url.origin().ascii_serialization(),
                url.path().trim_end_matches('/').trim_end_matches("/simple")
            )
        };
        match package.registry_base_url.as_deref().map(Url::parse) {
            Some(Ok(declared)) if plain(&declared) != plain(&configured.base) => {
                Some(self.publishers_registry(declared))
            }
            Some(Err(_)) => None,
            _ => Some(configured),
        }
    }

    fn image_registry(&self, host: &str) -> Option<PackageRegistry> {
        if let Some(base) = self
            .packages
            .oci_url
            .iter()
            .find(|base| name::matches(host, base.authority()))
        {
            return Some(self.operators_registry(base.clone(), host));
        }
        let online = !self.net.settings().no_internet;
        let is_public = PUBLIC_IMAGE_HOSTS.contains(&host)
            || PUBLIC_IMAGE_DOMAINS
                .iter()
                .any(|domain| host.ends_with(domain));
        let registry = self.publishers_registry(Url::parse(&format!("https://{host}")).ok()?);
        (online || !self.packages.oci_url.is_empty()).then_some(PackageRegistry {
            is_configured: online && is_public,
            ..registry
        })
    }

    fn operators_registry(&self, base: Url, credential_key: &str) -> PackageRegistry {
        let secret = self
            .packages
            .package_token
            .iter()
            .find(|token| token.key == credential_key)
            .map(|token| &token.value);
        let credential = secret.map(|secret| match secret.contains(':') {
            true => format!("Basic {}", BASE64_STANDARD.encode(secret)),
            false => format!("Bearer {secret}"),
        });
        PackageRegistry {
            is_configured: true,
            credential,
            reach: Reach::operator(&base),
            ..self.publishers_registry(base)
        }
    }

    fn publishers_registry(&self, base: Url) -> PackageRegistry {
        let (net, timeout) = (self.net.clone(), self.logins.provider_timeout);
        PackageRegistry {
            net,
            base,
            is_configured: false,
            credential: None,
            reach: Reach::stranger(),
            timeout,
        }
    }
}

impl PackageRegistry {
    pub fn host(&self) -> &str {
        self.base.host_str().unwrap_or_default()
    }

    pub fn is_private(&self) -> bool {
        self.credential.is_some() || !self.base.username().is_empty()
    }

    pub fn get(&self, segments: &[&str]) -> Request {
        self.request(Method::GET, url_under(&self.base, segments))
    }

    /// For a URL that this registry named. Credentials go along only if it is the registry's own.
    pub fn download(&self, url: Url) -> Request {
        self.request(Method::GET, url)
    }

    pub(super) fn request(&self, method: Method, url: Url) -> Request {
        let credential = self
            .credential
            .as_ref()
            .filter(|_| url.origin() == self.base.origin());
        credential
            .into_iter()
            .fold(self.anonymous(method, url), |request, value| {
                request.credential("authorization", value)
            })
    }

    pub(super) fn anonymous(&self, method: Method, url: Url) -> Request {
        self.net
            .request(method, url, &self.reach)
            .timeout(self.timeout)
    }
}

pub(super) fn expect_found(response: Response) -> Result<Response, Miss> {
    match response.status().as_u16() {
        200 => Ok(response),
        404 | 410 => Err(Miss::NoPackage),
        status @ (401 | 403) => Err(Miss::Outage(format!(
            "it answered {status}, so the package is private or our credentials are wrong"
        ))),
        status => Err(Miss::Outage(format!("it answered {status}"))),
    }
}
