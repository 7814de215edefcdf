//! What a `WWW-Authenticate` header asks for.

use std::sync::LazyLock;

use mcpdex_model::text::regex;
use mcpdex_net::header::HeaderMap;
use regex::Regex;

const RENAMED_BY_AWS: &str = "x-amzn-remapped-www-authenticate";

#[derive(Debug, Default)]
pub struct Challenge {
    pub is_bearer: bool,
    pub metadata_urls: Vec<String>,
    pub scopes: Vec<String>,
    /// It came only under the name that AWS API Gateway gives it.
    pub renamed: bool,
}

impl Challenge {
    /// Looser than the RFC's grammar, since deployed servers leave URLs unquoted and commas out.
    pub fn read(headers: &HeaderMap) -> Self {
        static PART: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"([^\s,="]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?"#));
        static ESCAPE: LazyLock<Regex> = LazyLock::new(|| regex(r"\\(.)"));
        let renamed =
            !headers.contains_key("www-authenticate") && headers.contains_key(RENAMED_BY_AWS);
        let mut challenge = Self {
            renamed,
            ..Self::default()
        };
        for line in headers
            .get_all("www-authenticate")
            .iter()
            .chain(headers.get_all(RENAMED_BY_AWS))
        {
            let mut in_bearer = false;
            for part in PART.captures_iter(&String::from_utf8_lossy(line.as_bytes())) {
                let quoted = part
                    .get(2)
                    .map(|value| ESCAPE.replace_all(value.as_str(), "$1"));
                match (
                    part[1].to_ascii_lowercase().as_str(),
                    quoted.or(part.get(3).map(|value| value.as_str().into())),
                ) {
                    (scheme, None) => {
                        in_bearer = scheme == "bearer";
                        challenge.is_bearer |= in_bearer;
                    }
                    ("resource_metadata", Some(url)) if in_bearer => {
                        challenge.metadata_urls.push(url.into_owned())
                    }
                    ("scope", Some(scopes)) if in_bearer => challenge
                        .scopes
                        .extend(scopes.split_whitespace().map(str::to_owned)),
                    _ => {}
                }
            }
        }
        challenge
    }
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
}
