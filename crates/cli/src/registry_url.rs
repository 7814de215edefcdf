//! The value of `--registry`.

use std::ffi::OsStr;

use clap::builder::TypedValueParser;
use url::Url;

pub const DEFAULT_REGISTRY: &str = "http://127.0.0.1:8080";

/// Reads `--registry`. clap quotes a value that is refused, so it is given one without secrets.
#[derive(Clone)]
pub struct UrlParser;

impl TypedValueParser for UrlParser {
    type Value = Url;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Url, clap::Error> {
        let text = value.to_string_lossy();
        parse_url(&text).or_else(|why| {
            let refuse = move |_: &str| Err::<Url, String>(why.clone());
            refuse.parse_ref(command, flag, OsStr::new(shown(&text)))
        })
    }
}

/// Credentials, a path or a query may hold a password or a collection's key.
fn shown(text: &str) -> &str {
    let after_scheme = text.split_once("://").map_or(text, |(_, rest)| rest);
    if after_scheme.contains(['@', '/', '?', '#']) {
        return "***";
    }
    text
}

/// The API's version at its end is dropped, because each path adds its own.
fn parse_url(text: &str) -> Result<Url, String> {
    const EXPECTED: &str =
        "expected a URL such as https://registry.example, with no credentials in it";

    let mut url = Url::parse(text).map_err(|_| EXPECTED)?;
    let is_http = matches!(url.scheme(), "http" | "https");
    let has_credentials = !url.username().is_empty() || url.password().is_some();
    if !is_http || url.query().is_some() || has_credentials {
        return Err(EXPECTED.to_owned());
    }

    let base_path = url
        .path()
        .trim_end_matches('/')
        .trim_end_matches("/v0.1")
        .trim_end_matches("/v0")
        .to_owned();
    url.set_path(&base_path);
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registrys_url_loses_the_version_of_the_api() {
        for (typed, expected) in [
            ("https://r.example", "https://r.example/"),
            ("https://r.example/v0.1/", "https://r.example/"),
            ("http://r.example/c/team/v0", "http://r.example/c/team"),
        ] {
            assert_eq!(parse_url(typed).unwrap().as_str(), expected);
        }
    }

    #[test]
    fn a_registrys_url_is_plain_http_or_https() {
        for typed in [
            "r.example",
            "ftp://r.example",
            "https://r.example/?a=1",
            "https://user:secret@r.example",
            "https://:secret@r.example",
        ] {
            assert!(parse_url(typed).is_err(), "{typed}");
        }
    }
}
