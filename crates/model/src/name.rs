//! Server names, and patterns over them.

use std::{fmt, ops::Deref, str::FromStr};

/// `namespace/short-name`, in the alphabet that every registry accepts.
///
/// Publishing asks for more (see [`crate::validate`]); imported names need only this.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ServerName(String);

pub const MAX_LENGTH: usize = 200;

impl FromStr for ServerName {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let made_of = |half: &str, marks: &str| {
            !half.is_empty()
                && half
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        if name.chars().count() > MAX_LENGTH {
            Err(format!("expected length <= {MAX_LENGTH}"))
        } else if name
            .split_once('/')
            .is_some_and(|(namespace, short)| made_of(namespace, ".-") && made_of(short, "._-"))
        {
            Ok(Self(name.to_owned()))
        } else {
            Err(format!(
                "{name:?} is not a server name such as com.example/weather: \
                 use letters, digits, dots and hyphens, one slash, and underscores only after it"
            ))
        }
    }
}

impl Deref for ServerName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ServerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub fn namespace(name: &str) -> &str {
    name.split_once('/')
        .map_or(name, |(namespace, _)| namespace)
}

pub fn short(name: &str) -> &str {
    name.split_once('/').map_or(name, |(_, short)| short)
}

/// A name or a version as one segment of a URL's path.
pub fn url_segment(text: &str) -> String {
    const UNRESERVED: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    percent_encoding::utf8_percent_encode(text, UNRESERVED).to_string()
}

/// Turns a domain into its namespace, or a namespace into its domain.
pub fn reverse_labels(dotted: &str) -> String {
    dotted.rsplit('.').collect::<Vec<_>>().join(".")
}

/// A pattern is a whole name, or a prefix followed by `*`. Case is ignored.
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
    let sample = match pattern.strip_suffix('*') {
        Some(prefix) if prefix.contains('/') => format!("{prefix}x"),
        Some(prefix) => format!("{prefix}x/x"),
        None => pattern.clone(),
    };
    match sample.parse::<ServerName>() {
        Ok(_) => Ok(pattern),
        Err(_) => Err(format!(
            "{typed:?} is not a name or a pattern such as com.example/*; a * may only come last"
        )),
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
    fn typed_patterns_are_completed_or_refused() {
        assert_eq!(parse_pattern("com.example").unwrap(), "com.example/*");
        assert_eq!(parse_pattern("com.example.*").unwrap(), "com.example.*");
        for bad in ["", "com.*/x", "a/b/c", "com example"] {
            assert!(parse_pattern(bad).is_err(), "{bad}");
        }
    }
}
