//! Chooses which package registry to ask about a package, and with what credentials.

use base64::{Engine, prelude::BASE64_STANDARD};
use mcpdex_model::{image::Image, name, server::Package};
use mcpdex_net::Reach;
use url::Url;

use super::PackageRegistry;
use crate::Verifier;

const PUBLIC_NUGET: &str = "https://api.nuget.org/v3/index.json";
const PUBLIC_IMAGE_HOSTS: [&str; 4] = [
    "registry-1.docker.io",
    "ghcr.io",
    "quay.io",
    "mcr.microsoft.com",
];
const PUBLIC_IMAGE_DOMAINS: [&str; 2] = [".pkg.dev", ".azurecr.io"];

impl Verifier {
    /// The operator's registry for a type other than `oci`.
    pub fn configured_registry(&self, registry_type: &str) -> Option<PackageRegistry> {
        let settings = &self.packages;
        let base = match registry_type {
            "npm" => self.base_or_public(&settings.npm_url, deno_npmrc::NPM_DEFAULT_REGISTRY),
            "nuget" => self.base_or_public(&settings.nuget_url, PUBLIC_NUGET),
            "pypi" => settings.pypi_url.clone(),
            "cargo" => settings.cargo_url.clone(),
            _ => None,
        };
        Some(self.operators_registry(base?, registry_type))
    }

    /// The types whose packages stay unchecked, each with the flag that would change that.
    pub fn types_without_base(&self) -> Vec<String> {
        let mut types = vec!["npm", "pypi", "nuget", "cargo"];
        types.retain(|kind| self.configured_registry(kind).is_none());
        if !self.checks_images() {
            types.push("oci");
        }

        types
            .iter()
            .map(|kind| format!("{kind} (--{kind}-url)"))
            .collect()
    }

    /// The registry that the package says it is in. `None` if the operator has set no base URL for
    /// its type.
    pub fn registry_of(&self, package: &Package) -> Option<PackageRegistry> {
        if package.registry_type == "oci" {
            let image = Image::parse(&package.identifier)?;
            return self.image_registry(&image.host);
        }

        let configured = self.configured_registry(&package.registry_type)?;
        let Some(declared) = &package.registry_base_url else {
            return Some(configured);
        };

        let declared = Url::parse(declared).ok()?;
        if is_same_registry(&declared, &configured.base) {
            Some(configured)
        } else {
            Some(self.publishers_registry(declared))
        }
    }

    fn is_online(&self) -> bool {
        !self.net.settings().no_internet
    }

    fn checks_images(&self) -> bool {
        self.is_online() || !self.packages.oci_url.is_empty()
    }

    fn base_or_public(&self, configured: &Option<Url>, public: &str) -> Option<Url> {
        match configured {
            Some(base) => Some(base.clone()),
            None if self.is_online() => Url::parse(public).ok(),
            None => None,
        }
    }

    fn image_registry(&self, host: &str) -> Option<PackageRegistry> {
        let is_at_host = |base: &&Url| name::matches(host, base.authority());
        if let Some(base) = self.packages.oci_url.iter().find(is_at_host) {
            return Some(self.operators_registry(base.clone(), host));
        }
        if !self.checks_images() {
            return None;
        }

        let base = Url::parse(&format!("https://{host}")).ok()?;
        Some(PackageRegistry {
            is_configured: self.is_online() && is_public_image_host(host),
            ..self.publishers_registry(base)
        })
    }

    /// `token_key` is the part of a `--package-token` before its equals sign.
    fn operators_registry(&self, base: Url, token_key: &str) -> PackageRegistry {
        let tokens = &self.packages.package_token;
        let token = tokens.iter().find(|token| token.key == token_key);

        PackageRegistry {
            is_configured: true,
            authorization: token.map(|token| authorization(&token.value)),
            reach: Reach::operator(&base),
            ..self.publishers_registry(base)
        }
    }

    fn publishers_registry(&self, base: Url) -> PackageRegistry {
        PackageRegistry {
            net: self.net.clone(),
            base,
            is_configured: false,
            authorization: None,
            reach: Reach::stranger(),
            timeout: self.logins.provider_timeout,
        }
    }
}

/// A final slash makes no difference, and nor does `/simple`, the index of a Python registry.
fn is_same_registry(first: &Url, second: &Url) -> bool {
    let normalise = |url: &Url| {
        let path = url.path().trim_end_matches('/').trim_end_matches("/simple");
        format!("{}{path}", url.origin().ascii_serialization())
    };
    normalise(first) == normalise(second)
}

fn is_public_image_host(host: &str) -> bool {
    let is_under = |domain: &&str| host.ends_with(domain);
    PUBLIC_IMAGE_HOSTS.contains(&host) || PUBLIC_IMAGE_DOMAINS.iter().any(is_under)
}

/// The `Authorization` header for a secret, which is a token or `USER:PASSWORD`.
fn authorization(secret: &str) -> String {
    if secret.contains(':') {
        format!("Basic {}", BASE64_STANDARD.encode(secret))
    } else {
        format!("Bearer {secret}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registry_may_be_spelled_in_several_ways() {
        let configured = "https://pypi.example/team".parse().unwrap();
        for (declared, expected) in [
            ("https://PYPI.example:443/team/", true),
            ("https://pypi.example/team/simple/", true),
            ("https://pypi.example/other", false),
            ("https://pypi.example:8443/team", false),
            ("http://pypi.example/team", false),
        ] {
            let is_same = is_same_registry(&declared.parse().unwrap(), &configured);
            assert_eq!(is_same, expected, "{declared}");
        }
    }

    #[test]
    fn a_secret_with_a_colon_is_a_user_and_a_password() {
        assert_eq!(authorization("token"), "Bearer token");
        assert_eq!(authorization("u:p"), "Basic dTpw");
    }
}
