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
        Self {
            base: format!("{}{prefix}", public_url.origin().ascii_serialization()),
            prefix,
        }
    }

    pub fn origin(&self) -> &str {
        &self.base[..self.base.len() - self.prefix.len()]
    }

    pub fn server_page(&self, name: &ServerName) -> String {
        format!("{}/servers/{name}", self.base)
    }
}
