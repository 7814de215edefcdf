//! Versions, their order, and which of them is the latest.

mod order;
mod range;

use std::{fmt, str::FromStr};

pub use order::compare;
pub use range::looks_like_range;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ServerName, entry::MAX_VERSION_LENGTH, text_type::text_type};

/// The version of an entry, such as `1.2.0`. It need not be SemVer.
// It has no `Ord`, because the order of versions needs their dates: see `compare`.
#[derive(Clone, PartialEq, Eq, Hash, ToSchema)]
pub struct Version(String);

text_type!(Version);

impl Version {
    fn check(text: &str) -> Result<(), String> {
        if text.contains('\0') || text.chars().count() > MAX_VERSION_LENGTH {
            return Err(format!(
                "expected at most {MAX_VERSION_LENGTH} characters, none of them NUL"
            ));
        }
        Ok(())
    }
}

/// One version of one server. It prints as `name@version`.
// Cursors hold it as `[name, version]`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "(ServerName, Version)", into = "(ServerName, Version)")]
pub struct VersionId {
    pub name: ServerName,
    pub version: Version,
}

impl From<(ServerName, Version)> for VersionId {
    fn from((name, version): (ServerName, Version)) -> Self {
        Self { name, version }
    }
}

impl From<VersionId> for (ServerName, Version) {
    fn from(id: VersionId) -> Self {
        (id.name, id.version)
    }
}

impl fmt::Display for VersionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.version)
    }
}

/// The version that a reader asks for. As text, it is `latest` or the version itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum VersionSelector {
    Latest,
    Exact(Version),
}

const LATEST: &str = "latest";

impl TryFrom<String> for VersionSelector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl FromStr for VersionSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            LATEST => Ok(Self::Latest),
            exact => exact.parse().map(Self::Exact),
        }
    }
}

impl From<VersionSelector> for String {
    fn from(selector: VersionSelector) -> Self {
        match selector {
            VersionSelector::Latest => LATEST.to_owned(),
            VersionSelector::Exact(version) => version.into(),
        }
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_and_selectors_keep_the_form_that_cursors_have() {
        let text = r#"[["a/b","1.0"],"latest","1.0"]"#;
        let cursor: (VersionId, VersionSelector, VersionSelector) =
            serde_json::from_str(text).unwrap();
        assert_eq!(crate::json::to_string(&cursor), text);

        let (id, latest, exact) = cursor;
        assert_eq!(latest, VersionSelector::Latest);
        assert_eq!(exact, VersionSelector::Exact(id.version));
    }
}
