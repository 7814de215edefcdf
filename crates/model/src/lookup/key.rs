//! The one spelling of a URL or a package, under which it is looked up.

use url::Url;

use crate::{
    Digest,
    digest::{SHA256_HEX_DIGITS, is_lower_hex},
    entry::MAX_VERSION_LENGTH,
    image::Image,
    observation::PackageRef,
    text_type::text_type,
};

/// A longer key is replaced by its digest, so that it fits in an index.
const MAX_KEY_BYTES: usize = 300;

/// The digits of a URL's SHA-256, or `registryType:identifier`. Keys are stored, so a change to the
/// way they are made needs a migration.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LookupKey(String);

text_type!(LookupKey);

/// A package in any spelling, with its version if that is exact.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PackageIdentity {
    pub key: LookupKey,
    /// For an image, its digest or its tag.
    pub version: Option<String>,
}

impl LookupKey {
    /// `None` if it is not a URL.
    pub fn of_url(url: &str) -> Option<Self> {
        let digest = Digest::of(normal_url(url)?.as_bytes());
        Some(Self(digest.hex().to_owned()))
    }

    pub fn of_url_sha256(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let digits = text.strip_prefix("sha256:").unwrap_or(&text);
        is_lower_hex(digits, SHA256_HEX_DIGITS).then(|| Self(digits.to_owned()))
    }

    fn of_package(registry_type: &str, identifier: &str) -> Self {
        let key = format!("{registry_type}:{identifier}");
        if Self::check(&key).is_ok() {
            return Self(key);
        }
        Self(format!(":{}", Digest::of(key.as_bytes()).hex()))
    }

    /// Empty for a URL.
    pub fn registry_type(&self) -> &str {
        self.split_once(':').unwrap_or_default().0
    }

    /// Empty for a URL.
    pub fn identifier(&self) -> &str {
        self.split_once(':').unwrap_or_default().1
    }

    fn check(text: &str) -> Result<(), String> {
        if text.len() > MAX_KEY_BYTES || text.contains('\0') {
            return Err("this is not the key of a URL or a package".into());
        }
        Ok(())
    }
}

impl PackageIdentity {
    pub fn new(registry_type: &str, identifier: &str, version: Option<&str>) -> Self {
        let registry_type = registry_type.to_ascii_lowercase();
        let mut version = version.and_then(exact_version);

        let identifier = match registry_type.as_str() {
            "pypi" => python_name(identifier),
            "npm" => match identifier
                .rsplit_once('@')
                .filter(|(name, _)| !name.is_empty())
            {
                // `npx` would take this for the version, so it must not hide the package.
                Some((name, own_version)) => {
                    version = exact_version(own_version);
                    name.to_owned()
                }
                None => identifier.to_owned(),
            },
            "nuget" => identifier.to_ascii_lowercase(),
            "cargo" => identifier.to_ascii_lowercase().replace('_', "-"),
            "oci" => match Image::parse(identifier) {
                Some(image) => {
                    version = exact_version(&image.reference).or(version);
                    format!("{}/{}", image.host, image.repository)
                }
                None => identifier.to_owned(),
            },
            _ => identifier.to_owned(),
        };

        Self {
            key: LookupKey::of_package(&registry_type, &identifier),
            version,
        }
    }
}

impl From<&PackageRef> for PackageIdentity {
    fn from(package: &PackageRef) -> Self {
        let version = package.version.as_deref();
        Self::new(&package.registry_type, &package.identifier, version)
    }
}

/// In lower case up to its path, without credentials, query, fragment, default port or trailing
/// slash. Clients hash this form, so it must never change.
pub fn normal_url(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let host = url.host_str()?.to_ascii_lowercase();
    let port = url.port().map(|port| format!(":{port}"));
    let path = url.path().trim_end_matches('/');

    let scheme = url.scheme();
    Some(format!(
        "{scheme}://{host}{}{path}",
        port.unwrap_or_default()
    ))
}

fn exact_version(version: &str) -> Option<String> {
    let is_exact = !matches!(version, "" | "latest") && version.len() <= MAX_VERSION_LENGTH;
    is_exact.then(|| version.to_owned())
}

/// PEP 503 ignores case, and takes any run of `-`, `_` and `.` for one hyphen.
fn python_name(identifier: &str) -> String {
    // Extras or a version may follow the name.
    let mut name =
        identifier.split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '_' | '.'));
    let parts = name.next().unwrap_or_default().split(['-', '_', '.']);
    let parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
    parts.join("-").to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_one_form() {
        for (typed, normal) in [
            ("HTTPS://MCP.Example:443/Mcp/", "https://mcp.example/Mcp"),
            ("https://a:b@mcp.example/x?key=1#y", "https://mcp.example/x"),
            ("http://mcp.example:8080/", "http://mcp.example:8080"),
            ("https://mcp.example", "https://mcp.example"),
        ] {
            assert_eq!(normal_url(typed).as_deref(), Some(normal));
        }
        assert_eq!(normal_url("mcp.example/mcp"), None);
    }

    #[test]
    fn a_digest_is_the_key_of_its_url() {
        let digest = Digest::of(b"https://mcp.example/mcp");
        let key = LookupKey::of_url("https://mcp.example/mcp/");
        assert_eq!(LookupKey::of_url_sha256(&digest), key);
        assert_eq!(LookupKey::of_url_sha256(&digest.hex().to_uppercase()), key);
        assert_eq!(LookupKey::of_url_sha256("abc"), None);
    }

    #[test]
    fn each_registry_folds_names_in_its_own_way() {
        let key = |kind, name| PackageIdentity::new(kind, name, None).key;
        assert_eq!(key("pypi", "Mcp_Server.-Git[cli]"), "pypi:mcp-server-git");
        assert_eq!(key("nuget", "Example.Server"), "nuget:example.server");
        assert_eq!(key("npm", "@a/b_c"), "npm:@a/b_c");
        assert_eq!(key("npm", "@a/b@1.0.0"), "npm:@a/b");
        assert_eq!(key("pypi", "a==1.0"), "pypi:a");
        assert_eq!(key("oci", "a/b:1"), key("oci", "docker.io/a/b"));
        assert!(key("mcpb", &"x".repeat(9000)).len() < MAX_KEY_BYTES);
    }

    #[test]
    fn only_an_exact_version_is_kept() {
        let version = |kind, name, version| PackageIdentity::new(kind, name, version).version;
        assert_eq!(version("npm", "a", Some("latest")), None);
        assert_eq!(version("oci", "a/b:1.2", None).as_deref(), Some("1.2"));
        assert_eq!(version("oci", "a/b", Some("1.3")).as_deref(), Some("1.3"));
    }
}
