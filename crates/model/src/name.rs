//! Server names, and patterns over them.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use utoipa::ToSchema;

use crate::text_type::text_type;

/// The most characters in a server name.
pub const MAX_LENGTH: usize = 200;

/// The name of a server: a namespace, a slash and a short name, such as `com.example/weather`.
// Publishing asks for more (see `validate`); imported names need only this.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
pub struct ServerName(String);

text_type!(ServerName);

impl ServerName {
    /// The part before the slash, in lower case: namespaces that differ in case have one owner.
    pub fn namespace(&self) -> Namespace {
        Namespace(namespace(&self.0).to_ascii_lowercase())
    }

    /// The part after the slash.
    pub fn short(&self) -> &str {
        short(&self.0)
    }

    pub(crate) fn check(name: &str) -> Result<(), String> {
        if name.chars().count() > MAX_LENGTH {
            return Err(format!("expected length <= {MAX_LENGTH}"));
        }

        match name.split_once('/') {
            Some((namespace, short)) if is_namespace(namespace) && is_short_name(short) => Ok(()),
            _ => Err(format!(
                "{name:?} is not a server name such as com.example/weather: \
                 use letters, digits, dots and hyphens, one slash, and underscores only after it"
            )),
        }
    }
}

/// What a publisher proves: a reversed domain such as `com.example`, or `io.github.account`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, ToSchema)]
pub struct Namespace(String);

text_type!(Namespace);

impl Namespace {
    /// The spelling under which its owner is stored.
    pub fn to_lower_case(&self) -> Self {
        Self(self.0.to_ascii_lowercase())
    }

    fn check(text: &str) -> Result<(), String> {
        if is_namespace(text) {
            Ok(())
        } else {
            Err(format!(
                "{text:?} is not a namespace such as com.example: use letters, digits, dots and hyphens"
            ))
        }
    }
}

/// A whole name, or the start of names followed by `*`, such as `com.example/*`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct NamePattern(String);

text_type!(NamePattern);

impl NamePattern {
    /// Reads a pattern as an operator types it. A bare namespace means every name in it.
    pub fn from_typed(typed: &str) -> Result<Self, String> {
        parse_pattern(typed).map(Self)
    }

    /// Case is ignored.
    pub fn matches(&self, name: &str) -> bool {
        matches(&self.0, name)
    }

    /// Whether it ends in `*`, and so can match many names.
    pub fn is_wildcard(&self) -> bool {
        self.0.ends_with('*')
    }

    pub fn to_lower_case(&self) -> Self {
        Self(self.0.to_ascii_lowercase())
    }

    fn check(text: &str) -> Result<(), String> {
        let complete = parse_pattern(text)?;

        if complete == text {
            Ok(())
        } else {
            Err(format!(
                "{text:?} is a namespace; its pattern is {complete}"
            ))
        }
    }
}

impl From<ServerName> for NamePattern {
    fn from(name: ServerName) -> Self {
        Self(name.0)
    }
}

fn is_namespace(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-');
    !text.is_empty() && text.chars().all(is_allowed)
}

fn is_short_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
    !text.is_empty() && text.chars().all(is_allowed)
}

/// The part of a name before the slash, in its own case.
pub fn namespace(name: &str) -> &str {
    match name.split_once('/') {
        Some((namespace, _)) => namespace,
        None => name,
    }
}

/// The part of a name after the slash.
pub fn short(name: &str) -> &str {
    match name.split_once('/') {
        Some((_, short)) => short,
        None => name,
    }
}

/// A name or a version as one segment of a URL's path.
pub fn url_segment(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');

    utf8_percent_encode(text, ESCAPED).to_string()
}

/// Turns a domain into its namespace, or a namespace into its domain.
pub fn reverse_labels(dotted: &str) -> String {
    let labels: Vec<_> = dotted.rsplit('.').collect();
    labels.join(".")
}

/// Whether a name matches a pattern: a whole name, or a prefix followed by `*`. Case is ignored.
pub fn matches(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => name
            .get(..prefix.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(prefix)),
        None => name.eq_ignore_ascii_case(pattern),
    }
}

/// Reads a pattern as an operator types it. A bare namespace means every name in it.
pub fn parse_pattern(typed: &str) -> Result<String, String> {
    let pattern = if typed.contains(['/', '*']) {
        typed.to_owned()
    } else {
        format!("{typed}/*")
    };

    // A pattern is valid if it can match a valid name.
    if ServerName::check(&example_match(&pattern)).is_err() {
        return Err(format!(
            "{typed:?} is not a name or a pattern such as com.example/*; a * may only come last"
        ));
    }
    Ok(pattern)
}

/// A short text that the pattern matches, in the form of a name if it can be.
fn example_match(pattern: &str) -> String {
    match pattern.strip_suffix('*') {
        Some(prefix) if prefix.contains('/') => format!("{prefix}x"),
        Some(prefix) => format!("{prefix}x/x"),
        None => pattern.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_stops_at_its_namespace() {
        assert!(matches("com.example/*", "com.Example/x"));
        assert!(matches("com.example.*", "com.example.api/x"));
        assert!(matches("*", "a/b"));
        assert!(!matches("com.example/*", "com.examplefoo/x"));
        assert!(!matches("com.example.*", "com.examplefoo/x"));
        assert!(!matches("com.example/x", "com.example/xy"));
    }

    #[test]
    fn a_pattern_reads_back_from_what_is_stored() {
        for typed in ["com.example", "com.example.*", "com.example/x", "a/b*", "*"] {
            let pattern = NamePattern::from_typed(typed).unwrap();
            assert_eq!(pattern.parse::<NamePattern>().unwrap(), pattern);
        }
        assert!("com.example".parse::<NamePattern>().is_err());
    }

    #[test]
    fn typed_patterns_are_completed_or_refused() {
        assert_eq!(parse_pattern("com.example").unwrap(), "com.example/*");
        assert_eq!(parse_pattern("com.example.*").unwrap(), "com.example.*");
        for bad in ["", "com.*/x", "a/b/c", "com example"] {
            assert!(parse_pattern(bad).is_err(), "{bad}");
        }
    }
}
