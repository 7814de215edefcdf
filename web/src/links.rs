//! The targets of links.

use mcpdex_model::{ServerName, Version, name::url_segment};
use url::{Url, form_urlencoded};

/// The URL in its normal form, if a page may link to it. Only HTTP and HTTPS are allowed.
pub fn web_url(text: &str) -> Option<String> {
    let url = Url::parse(text).ok()?;
    match url.scheme() {
        "http" | "https" => Some(url.into()),
        _ => None,
    }
}

/// The path of one version's page.
pub fn version_page(name: &ServerName, version: &Version) -> String {
    format!("/servers/{name}?version={}", url_segment(version))
}

/// A path with a query string. A parameter that has its default value is left out.
pub struct Href(String);

impl Href {
    pub fn to(path: &str) -> Self {
        Self(path.to_owned())
    }

    /// Adds the parameter, unless its value is empty.
    pub fn param(mut self, name: &str, value: &str) -> Self {
        if value.is_empty() {
            return self;
        }
        let separator = if self.0.contains('?') { '&' } else { '?' };
        self.0.push(separator);
        self.0.push_str(name);
        self.0.push('=');
        self.0
            .extend(form_urlencoded::byte_serialize(value.as_bytes()));
        self
    }

    /// Adds `page`, unless it is the first.
    pub fn page(self, number: usize) -> Self {
        if number > 1 {
            self.param("page", &number.to_string())
        } else {
            self
        }
    }
}

impl From<Href> for String {
    fn from(href: Href) -> Self {
        href.0
    }
}

/// One of a row of links, of which one is the current choice.
pub struct Tab {
    pub text: &'static str,
    pub href: String,
    pub is_current: bool,
}

/// A link to a list of servers, with their number.
pub struct Tile {
    pub text: String,
    pub href: String,
    pub count: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_web_urls_can_be_linked_to() {
        for (text, expected) in [
            ("https://Example.com", Some("https://example.com/")),
            ("http://example.com/a b", Some("http://example.com/a%20b")),
            ("javascript:alert(1)", None),
            (" JavaScript:alert(1)", None),
            ("data:text/html,x", None),
            ("//example.com", None),
        ] {
            assert_eq!(web_url(text).as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn values_are_encoded_and_defaults_are_left_out() {
        for (href, expected) in [
            (Href::to("/a").param("q", "").page(1), "/a"),
            (Href::to("/a").param("q", "").page(2), "/a?page=2"),
            (
                Href::to("/a").param("q", "b&c?").page(2),
                "/a?q=b%26c%3F&page=2",
            ),
            (
                Href::to("/a").param("version", "a%20b"),
                "/a?version=a%2520b",
            ),
            (
                Href::to("/a").param("version", "1+a b"),
                "/a?version=1%2Ba+b",
            ),
        ] {
            assert_eq!(String::from(href), expected);
        }
    }
}
