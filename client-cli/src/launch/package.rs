//! A package, as a runner is asked for it.

use std::{fmt, sync::LazyLock};

use mcpdex_advisories::Ecosystem;
use mcpdex_model::{
    image::Image,
    lookup::{LookupSubject, PackageIdentity},
    string_enum,
    text::regex,
};
use regex::Regex;
use serde_json::{Value, json};

use super::{Endpoint, Wanted, Word};
use crate::secrets;

const MAX_SPEC_BYTES: usize = 300;
const ARCHIVE_ENDINGS: &[&str] = &[".tgz", ".tar.gz", ".tar", ".whl", ".zip", ".py"];

static NPM_SPEC: LazyLock<Regex> = LazyLock::new(|| {
    let name = "(?:@[A-Za-z0-9_.~-]+/[A-Za-z0-9_.~-]+|[A-Za-z0-9][A-Za-z0-9_.~-]*)";
    regex(&format!(
        "^(?<name>{name})(?:@(?<version>[A-Za-z0-9 .+*^~<>=|_-]*))?$"
    ))
});

static PYTHON_SPEC: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"[A-Za-z0-9][A-Za-z0-9_.-]*(?:\[[A-Za-z0-9_., -]*\])?";
    regex(&format!(
        "^(?<name>{name}) *(?<version>[@=<>~!][A-Za-z0-9 .,+*~<>=!_-]*)?$"
    ))
});

string_enum! {
    PackageType {
        Npm = "npm",
        Pypi = "pypi",
        Nuget = "nuget",
        Oci = "oci",
    }
}

#[derive(Debug)]
pub struct Package {
    pub kind: PackageType,
    /// An image has its tag or digest in it. A Python name is in its normal form.
    pub identifier: String,
    pub wanted: Wanted,
    /// The base URL of its index, if the command line chooses one.
    pub index: Option<Box<Endpoint>>,
    /// It does not come from the public index, so it may be another package of the same name.
    pub is_name_only: bool,
    /// The whole of it as it was written.
    pub spec: Word,
    /// As it was written, with any extras.
    written_name: String,
}

impl PackageType {
    pub fn ecosystem(self) -> Option<Ecosystem> {
        self.as_str().parse().ok()
    }
}

impl Package {
    /// The error says why it has no identity in a package registry.
    pub fn parse(kind: PackageType, spec: &Word) -> Result<Self, &'static str> {
        const NOT_A_NAME: &str = "it comes from a path, a URL, git or an alias";

        let text = spec.text.trim();
        if text.contains(['$', '%', '{']) {
            return Err("its package has a variable");
        }
        let is_archive = ARCHIVE_ENDINGS.iter().any(|ending| text.ends_with(ending));
        if text.len() > MAX_SPEC_BYTES || is_archive || secrets::has_marked_token(text) {
            return Err(NOT_A_NAME);
        }

        let (name, wanted) = match kind {
            PackageType::Oci => {
                let image = Image::parse(text).ok_or("its image has no valid name")?;
                (text, Wanted::of_image(&image.reference))
            }
            PackageType::Npm | PackageType::Nuget | PackageType::Pypi => {
                let pattern = if kind == PackageType::Pypi {
                    &PYTHON_SPEC
                } else {
                    &NPM_SPEC
                };
                let captures = pattern.captures(text).ok_or(NOT_A_NAME)?;
                let part = |name: &str| captures.name(name).map_or("", |part| part.as_str());
                (part("name"), Wanted::parse(kind, part("version")))
            }
        };

        let identifier = match kind {
            PackageType::Pypi => PackageIdentity::new("pypi", name, None)
                .key
                .identifier()
                .to_owned(),
            _ => name.to_owned(),
        };
        Ok(Self {
            kind,
            identifier,
            wanted,
            index: None,
            is_name_only: false,
            spec: spec.clone(),
            written_name: name.to_owned(),
        })
    }

    pub fn exact_version(&self) -> Option<&str> {
        match &self.wanted {
            Wanted::Exact(version) => Some(version),
            _ => None,
        }
    }

    /// Such as `cli,sql` for `name[cli,sql]`.
    pub(super) fn extras(&self) -> Option<&str> {
        let (_, extras) = self.written_name.split_once('[')?;
        Some(extras.trim_end_matches(']'))
    }

    pub(super) fn is_same_mention(&self, other: &Self) -> bool {
        (self.kind, self.is_name_only) == (other.kind, other.is_name_only)
            && (&self.spec.text, &self.spec.span) == (&other.spec.text, &other.spec.span)
    }

    /// The spec that asks for this version alone.
    pub fn pinned_to(&self, version: &str) -> String {
        let separator = if self.kind == PackageType::Pypi {
            "=="
        } else {
            "@"
        };
        format!("{}{separator}{version}", self.written_name)
    }

    pub fn subject(&self) -> LookupSubject {
        LookupSubject {
            registry_type: Some(self.kind.to_string()),
            identifier: Some(self.identifier.clone()),
            version: self.exact_version().map(str::to_owned),
            ..LookupSubject::default()
        }
    }

    pub fn identity(&self) -> Value {
        let mut identity = json!(self.subject());
        if let Some(index) = &self.index {
            identity["registryBaseUrl"] = json!(index.shown);
        }
        if self.is_name_only {
            identity["nameOnly"] = json!(true);
        }
        identity
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.wanted {
            Wanted::Exact(text) | Wanted::Range(text) | Wanted::Tag(text)
                if self.kind != PackageType::Oci =>
            {
                write!(f, "{} {text}", self.identifier)
            }
            _ => f.write_str(&self.identifier),
        }
    }
}
