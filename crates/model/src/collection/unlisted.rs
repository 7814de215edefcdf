//! A server that no registry lists: a URL or a package that one collection adds for itself.
//!
//! Its name says whose it is: `internal.unlisted.approved/vendor-0123456789ab` belongs to the
//! collection `approved`. Nobody can own a domain under `.internal`.

use std::fmt;

use serde_json::{Value, json};
use url::{Host, Url};

use crate::{
    Digest, Server, ServerJson, ServerName, Slug,
    image::Image,
    json, name, package_rules,
    server::{Package, SCHEMA_URL},
    text::clip,
};

/// How each such name starts. The collection's slug follows.
pub const UNLISTED_PREFIX: &str = "internal.unlisted.";

const MAX_URL_BYTES: usize = 2000;
const MAX_PACKAGE_BYTES: usize = 300;
const MAX_ARGUMENTS: usize = 50;
const MAX_ARGUMENT_BYTES: usize = 1000;
const MAX_LABEL_CHARS: usize = 40;
/// The limit of server.json.
const MAX_TITLE_CHARS: usize = 100;
const DIGITS_IN_NAME: usize = 12;
/// An entry needs a version, and a URL or an image has none.
const ONLY_VERSION: &str = "1.0.0";

/// A query parameter whose name ends in one of these carries a credential.
const SECRET_ENDINGS: &[&str] = &["key", "token", "secret", "password", "signature", "auth"];

/// Whether a name, a namespace or a pattern is reserved for unlisted servers. Case is ignored.
pub fn is_unlisted(name: &str) -> bool {
    let start = name.get(..UNLISTED_PREFIX.len());
    start.is_some_and(|start| start.eq_ignore_ascii_case(UNLISTED_PREFIX))
}

/// The slug of the collection that an unlisted server belongs to. `None` for any other name.
pub fn collection_of(name: &str) -> Option<&str> {
    name::namespace(name).strip_prefix(UNLISTED_PREFIX)
}

/// A checked URL, or a checked package with its arguments.
#[derive(Debug, Clone, PartialEq)]
pub struct Unlisted(Target);

#[derive(Debug, Clone, PartialEq)]
enum Target {
    Url(Url),
    Package(PinnedPackage),
}

#[derive(Debug, Clone, PartialEq)]
struct PinnedPackage {
    registry_type: String,
    identifier: String,
    /// An image has its tag or digest in the identifier instead.
    version: Option<String>,
    args: Vec<String>,
}

impl Unlisted {
    /// Reads the keys `url`, `package` and `args` of a file or a request. `None` if all are absent.
    pub fn from_keys(
        url: Option<&str>,
        package: Option<&str>,
        args: &[String],
    ) -> Result<Option<Self>, String> {
        match (url, package) {
            (Some(_), Some(_)) => Err("it has both `url` and `package`; keep one".into()),
            (_, None) if !args.is_empty() => Err("`args` go with a `package`".into()),
            (None, None) => Ok(None),
            (Some(url), None) => match Self::from_url(url) {
                Ok(unlisted) => Ok(Some(unlisted)),
                Err(why) => Err(format!("url: {why}")),
            },
            (None, Some(package)) => match Self::from_package(package, args.to_vec()) {
                Ok(unlisted) => Ok(Some(unlisted)),
                Err(why) => Err(format!("package: {why}")),
            },
        }
    }

    /// An error never quotes the URL, which may hold a secret.
    pub fn from_url(typed: &str) -> Result<Self, String> {
        parse_url(typed.trim()).map(|url| Self(Target::Url(url)))
    }

    /// `typed` is such as `npm:@scope/server@1.2.3`.
    pub fn from_package(typed: &str, args: Vec<String>) -> Result<Self, String> {
        check_arguments(&args)?;
        let package = parse_package(typed.trim())?;
        Ok(Self(Target::Package(PinnedPackage {
            registry_type: package.registry_type,
            identifier: package.identifier,
            version: package.version,
            args,
        })))
    }

    /// Reads back what [`Self::document`] wrote. `None` if the entry was erased.
    pub fn of_entry(server: &Server) -> Option<Self> {
        if let Some(remote) = server.remotes.first() {
            return Url::parse(&remote.url).ok().map(Target::Url).map(Self);
        }

        let package = server.packages.first()?;
        let arguments = package.package_arguments.iter();
        Some(Self(Target::Package(PinnedPackage {
            registry_type: package.registry_type.clone(),
            identifier: package.identifier.clone(),
            version: package.version.clone(),
            args: arguments.filter_map(|input| input.value.clone()).collect(),
        })))
    }

    pub fn url(&self) -> Option<String> {
        matches!(self.0, Target::Url(_)).then(|| self.to_string())
    }

    pub fn package(&self) -> Option<String> {
        matches!(self.0, Target::Package(_)).then(|| self.to_string())
    }

    pub fn args(&self) -> &[String] {
        match &self.0 {
            Target::Url(_) => &[],
            Target::Package(package) => &package.args,
        }
    }

    /// Another version or other arguments make another name, so an entry never changes.
    pub fn name_in(&self, slug: &Slug) -> ServerName {
        let identity = json::to_string(&(self.to_string(), self.args()));
        let digest = Digest::of(identity.as_bytes());
        let digits = &digest.hex()[..DIGITS_IN_NAME];

        let name = format!("{UNLISTED_PREFIX}{slug}/{}-{digits}", self.label());
        ServerName::try_from(name)
            .expect("a slug and a label are short, and made of a name's characters")
    }

    /// The server.json of its entry.
    pub fn document(&self, slug: &Slug) -> Result<ServerJson, String> {
        let mut document = json!({
            "$schema": SCHEMA_URL,
            "name": self.name_in(slug),
            "description": "Added to this collection by its operator.",
            "title": clip(&self.title(), MAX_TITLE_CHARS),
            "version": ONLY_VERSION,
        });

        match &self.0 {
            Target::Url(url) => document["remotes"] = json!([remote_json(url)]),
            Target::Package(package) => {
                if let Some(version) = &package.version {
                    document["version"] = version.as_str().into();
                }
                document["packages"] = json!([package.to_json()]);
            }
        }
        ServerJson::read(document)
    }

    fn title(&self) -> String {
        match &self.0 {
            Target::Url(url) => {
                let title = &url[url::Position::BeforeHost..url::Position::AfterPath];
                title.trim_end_matches('/').to_owned()
            }
            Target::Package(package) => package.identifier.clone(),
        }
    }

    /// The part of the name that a person recognises.
    fn label(&self) -> String {
        let text = match &self.0 {
            Target::Url(url) => match url.host() {
                Some(Host::Domain(domain)) => domain.trim_start_matches("mcp.").to_owned(),
                _ => String::new(),
            },
            Target::Package(package) => match Image::parse(&package.identifier) {
                Some(image) if package.registry_type == "oci" => image.repository,
                _ => package.identifier.clone(),
            },
        };

        let words = text.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        if words.is_empty() {
            return "server".to_owned();
        }
        let mut label = words.join("-").to_ascii_lowercase();
        label.truncate(MAX_LABEL_CHARS);
        label.trim_end_matches('-').to_owned()
    }
}

/// As a collection's file has it, without the arguments.
impl fmt::Display for Unlisted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Target::Url(url) => write!(f, "{url}"),
            Target::Package(package) => {
                write!(f, "{}:{}", package.registry_type, package.identifier)?;
                match &package.version {
                    Some(version) => write!(f, "@{version}"),
                    None => Ok(()),
                }
            }
        }
    }
}

impl PinnedPackage {
    fn to_json(&self) -> Value {
        let mut package = json!({
            "registryType": self.registry_type,
            "identifier": self.identifier,
        });
        if let Some(version) = &self.version {
            package["version"] = version.as_str().into();
        }
        package["transport"] = json!({"type": "stdio"});

        if !self.args.is_empty() {
            let positional =
                |value| json!({"type": "positional", "value": value, "isRequired": true});
            package["packageArguments"] = self.args.iter().map(positional).collect();
        }
        package
    }
}

/// By convention, only the old transport has a path that ends in `/sse`.
fn remote_json(url: &Url) -> Value {
    let is_sse = url.path().trim_end_matches('/').ends_with("/sse");
    let kind = if is_sse { "sse" } else { "streamable-http" };
    json!({"type": kind, "url": url.as_str()})
}

fn parse_url(typed: &str) -> Result<Url, String> {
    const NOT_A_URL: &str = "expected a URL such as https://mcp.vendor.example/mcp";
    const SHOWN: &str = "which every reader of the collection would see; \
        take it out, and let each user sign in";

    if typed.len() > MAX_URL_BYTES {
        return Err(format!("a URL may have at most {MAX_URL_BYTES} characters"));
    }
    if typed.contains(['{', '}', '*']) {
        return Err("give one exact URL, without a {variable} or a *".into());
    }
    // The parser would silently drop or mend these.
    if typed.contains(|c: char| c.is_whitespace() || c.is_control() || c == '\\') {
        return Err(format!("{NOT_A_URL}, without spaces or backslashes"));
    }

    let url = Url::parse(typed).map_err(|_| NOT_A_URL)?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(NOT_A_URL.into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(format!("the URL holds a user name or a password, {SHOWN}"));
    }
    if url.query_pairs().any(|(name, _)| names_a_secret(&name)) {
        return Err(format!("the URL's query holds a key or a token, {SHOWN}"));
    }
    if url.fragment().is_some() {
        return Err("no client sends the part after #; take it out".into());
    }
    Ok(url)
}

fn names_a_secret(parameter: &str) -> bool {
    let parameter = parameter.to_ascii_lowercase();
    SECRET_ENDINGS
        .iter()
        .any(|ending| parameter.ends_with(ending))
}

fn parse_package(typed: &str) -> Result<Package, String> {
    if typed.len() > MAX_PACKAGE_BYTES {
        return Err(format!(
            "a package may have at most {MAX_PACKAGE_BYTES} characters"
        ));
    }

    let (registry_type, reference) = typed.split_once(':').unwrap_or_default();
    let mut package = Package {
        registry_type: registry_type.to_owned(),
        identifier: reference.to_owned(),
        ..Package::default()
    };
    match registry_type {
        "npm" | "pypi" | "nuget" => pin_version(&mut package)?,
        "oci" => check_image_is_pinned(reference)?,
        _ => {
            return Err("a package starts with npm:, pypi:, nuget: or oci:, \
                as in npm:@scope/server@1.2.3"
                .into());
        }
    }
    package_rules::check(&package)?;
    Ok(package)
}

/// Moves the version out of the identifier.
fn pin_version(package: &mut Package) -> Result<(), String> {
    let reference = package.identifier.clone();
    let parts = reference.split_once("==").or(reference.rsplit_once('@'));
    if let Some((identifier, version)) = parts.filter(|(identifier, _)| !identifier.is_empty()) {
        package.identifier = identifier.to_owned();
        package.version = Some(version.to_owned());
    }

    // To npm, `1.2` is a range.
    let version = package.version.as_deref().unwrap_or_default();
    let is_partial = package.registry_type == "npm" && version.split('.').count() < 3;
    if package.is_mutable() || is_partial {
        return Err(format!(
            "the package could change unseen; give one exact version, as in {}:NAME@1.2.3",
            package.registry_type
        ));
    }
    Ok(())
}

fn check_image_is_pinned(reference: &str) -> Result<(), String> {
    if Image::parse(reference).is_some_and(|image| image.reference == "latest") {
        return Err("the image could change unseen; give its digest, \
            as in oci:NAME@sha256:…, or a tag other than latest"
            .into());
    }
    Ok(())
}

fn check_arguments(args: &[String]) -> Result<(), String> {
    if args.len() > MAX_ARGUMENTS {
        return Err(format!("a package may have at most {MAX_ARGUMENTS} args"));
    }
    for (index, argument) in args.iter().enumerate() {
        let has_usable_length = (1..=MAX_ARGUMENT_BYTES).contains(&argument.len());
        if !has_usable_length || argument.contains(char::is_control) {
            return Err(format!(
                "args[{index}] must be one line of 1 to {MAX_ARGUMENT_BYTES} characters"
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::validate::{Policy, validate};

    fn read(typed: &str) -> Result<Unlisted, String> {
        if typed.contains("://") {
            Unlisted::from_url(typed)
        } else {
            Unlisted::from_package(typed, vec!["--read-only".into()])
        }
    }

    #[test]
    fn each_kind_makes_a_valid_entry_that_reads_back() {
        let slug = "approved".parse().unwrap();
        let cases = [
            ("https://MCP.Vendor.example:443/mcp", "vendor-example"),
            ("https://192.0.2.1/sse?team=a", "server"),
            ("npm:@scope/server@1.2.3", "scope-server"),
            (&format!("npm:{}@1.2.3", "a".repeat(214)), &"a".repeat(40)),
            ("pypi:mcp_git==2025.7.1", "mcp-git"),
            ("nuget:Acme.Mcp@1.0.0", "acme-mcp"),
            ("oci:images.example/acme/mcp:1.0", "acme-mcp"),
        ];

        for (typed, label) in cases {
            let unlisted = read(typed).unwrap();
            let document = unlisted.document(&slug).unwrap();
            let name = document.name();

            assert_eq!(name.short().rsplit_once('-').unwrap().0, label);
            assert_eq!(collection_of(name), Some("approved"));
            assert_eq!(validate(document.value(), Policy::default()).issues, []);
            assert_eq!(
                Unlisted::of_entry(document.server()).as_ref(),
                Some(&unlisted)
            );
            assert_eq!(read(&unlisted.to_string()), Ok(unlisted));
        }
    }

    /// Names are stored, with their approvals and holds.
    #[test]
    fn a_name_never_changes() {
        let unlisted = read("https://mcp.vendor.example/mcp").unwrap();
        assert_eq!(
            unlisted.name_in(&"approved".parse().unwrap()),
            "internal.unlisted.approved/vendor-example-f415ba64443c"
        );
    }

    #[test]
    fn an_error_names_the_cause_and_quotes_no_secret() {
        let cases = [
            (
                "https://me:hunter2@a.example/mcp",
                "a user name or a password",
            ),
            ("https://hunter2@a.example/mcp", "a user name or a password"),
            ("https://a.example/mcp?API_Key=hunter2", "a key or a token"),
            ("https://a.example/mcp#hunter2", "after #"),
            ("https://{tenant}.example/mcp", "one exact URL"),
            ("https://a.example/m\ncp", "without spaces"),
            ("ftp://a.example/mcp", "expected a URL"),
            ("server@1.2.3", "starts with npm:"),
            ("npm:@scope/server", "one exact version"),
            ("npm:server@latest", "one exact version"),
            ("npm:server@^1.2.3", "one exact version"),
            ("npm:server@1.2", "one exact version"),
            ("npm:--call=x@1.2.3", "plain name"),
            ("oci:acme/mcp", "give its digest"),
            ("oci:--privileged", "[host/]repository"),
        ];
        for (typed, expected) in cases {
            let error = read(typed).unwrap_err();
            assert!(error.contains(expected), "{typed}: {error}");
            assert!(!error.contains("hunter2"), "{error}");
        }
    }
}
