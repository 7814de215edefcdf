//! The registry's public URL.

use mcpdex_model::ServerName;
use url::Url;

/// Where users reach this registry. It never depends on a request's `Host`.
#[derive(Debug, Clone)]
pub struct Site {
    /// Origin and prefix, without a final slash.
    pub base: String,
    /// Empty, or a path such as `/registry`.
    pub prefix: String,
}

impl Site {
    pub fn new(public_url: &Url) -> Self {
        let prefix = public_url.path().trim_end_matches('/').to_owned();
        let origin = public_url.origin().ascii_serialization();
        Self {
            base: format!("{origin}{prefix}"),
            prefix,
        }
    }

    pub fn origin(&self) -> &str {
        &self.base[..self.base.len() - self.prefix.len()]
    }

    pub fn is_https(&self) -> bool {
        self.base.starts_with("https:")
    }

    pub fn server_page(&self, name: &ServerName) -> String {
        format!("{}/servers/{name}", self.base)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_url_is_split_into_origin_and_prefix() {
        for (url, origin, prefix) in [
            ("https://a.example", "https://a.example", ""),
            ("https://a.example:443/b/", "https://a.example", "/b"),
            ("http://a.example:81/b/c", "http://a.example:81", "/b/c"),
        ] {
            let site = Site::new(&url.parse().unwrap());
            assert_eq!(site.origin(), origin);
            assert_eq!(site.prefix, prefix);
            assert_eq!(site.base, format!("{origin}{prefix}"));
        }
    }
}
