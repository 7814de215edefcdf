//! Reads what a `WWW-Authenticate` header asks for.

use std::{borrow::Cow, sync::LazyLock};

use mcpdex_model::text::regex;
use mcpdex_net::header::HeaderMap;
use regex::{Captures, Regex};

const HEADER: &str = "www-authenticate";
/// AWS API Gateway gives the header this name.
const RENAMED_HEADER: &str = "x-amzn-remapped-www-authenticate";

/// A scheme such as `Bearer`, or a parameter such as `scope="a b"`. This is looser than the RFC's
/// grammar, because real servers leave URLs unquoted and leave commas out.
static PART: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"(?<name>[^\s,="]+)(?:\s*=\s*(?:"(?<quoted>(?:[^"\\]|\\.)*)"|(?<bare>[^\s,]*)))?"#)
});
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"\\(.)"));

#[derive(Debug, Default)]
pub struct Challenge {
    pub is_bearer: bool,
    /// Where the protected resource metadata is.
    pub metadata_urls: Vec<String>,
    pub scopes: Vec<String>,
    /// It came only under the name that AWS API Gateway gives it.
    pub is_renamed: bool,
}

impl Challenge {
    pub fn read(headers: &HeaderMap) -> Self {
        let mut challenge = Self {
            is_renamed: !headers.contains_key(HEADER) && headers.contains_key(RENAMED_HEADER),
            ..Self::default()
        };
        for name in [HEADER, RENAMED_HEADER] {
            for line in headers.get_all(name) {
                challenge.read_line(&String::from_utf8_lossy(line.as_bytes()));
            }
        }
        challenge
    }

    /// A line may offer several schemes. Only the parameters that follow `Bearer` count.
    fn read_line(&mut self, line: &str) {
        let mut is_in_bearer = false;
        for part in PART.captures_iter(line) {
            let name = part["name"].to_ascii_lowercase();
            match parameter_value(&part) {
                None => {
                    is_in_bearer = name == "bearer";
                    self.is_bearer |= is_in_bearer;
                }
                Some(value) if is_in_bearer => self.read_parameter(&name, &value),
                Some(_) => {}
            }
        }
    }

    fn read_parameter(&mut self, name: &str, value: &str) {
        match name {
            "resource_metadata" => self.metadata_urls.push(value.to_owned()),
            "scope" => self
                .scopes
                .extend(value.split_whitespace().map(str::to_owned)),
            _ => {}
        }
    }
}

/// `None` if the part is a scheme and not a parameter.
fn parameter_value<'a>(part: &Captures<'a>) -> Option<Cow<'a, str>> {
    if let Some(quoted) = part.name("quoted") {
        return Some(ESCAPE.replace_all(quoted.as_str(), "$1"));
    }
    Some(part.name("bare")?.as_str().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_bearer_parameters_are_read_however_they_are_written() {
        let mut headers = HeaderMap::new();
        for line in [
            r#"Basic realm="a, Bearer scope=no", scope="no", bearer error = "x\"y", SCOPE = "a b", Resource_Metadata="https://h/1""#,
            "Bearer resource_metadata=https://h/2?x=1",
        ] {
            headers.append("www-authenticate", line.parse().unwrap());
        }
        let challenge = Challenge::read(&headers);
        assert_eq!(challenge.scopes, ["a", "b"]);
        assert_eq!(challenge.metadata_urls, ["https://h/1", "https://h/2?x=1"]);
    }

    #[test]
    fn a_renamed_header_is_read_and_noticed() {
        let mut headers = HeaderMap::new();
        headers.insert(RENAMED_HEADER, "Bearer".parse().unwrap());
        let challenge = Challenge::read(&headers);
        assert!(challenge.is_bearer);
        assert!(challenge.is_renamed);

        headers.insert(HEADER, "Bearer".parse().unwrap());
        assert!(!Challenge::read(&headers).is_renamed);
    }
}
