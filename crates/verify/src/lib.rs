//! Who owns a namespace, an endpoint or a package. Every refusal says what was looked up, what was
//! found there, and what to change.

mod domain;
mod github;
mod jwt;
mod oidc;
mod packages;
mod settings;

pub use domain::{DomainLogin, Findings};
use mcpdex_model::trust::HostRecords;
use mcpdex_net::{Net, NetError};
pub use packages::{PackageRegistry, has_marker};
pub use settings::{LoginSettings, PackageSettings};
use url::Url;

pub struct Verifier {
    net: Net,
    pub logins: LoginSettings,
    pub packages: PackageSettings,
    /// The registry's own origin, which proofs must be addressed to.
    audience: String,
    keys: jwt::KeyCache,
}

impl Verifier {
    pub fn new(
        net: Net,
        logins: LoginSettings,
        packages: PackageSettings,
        public_url: &Url,
    ) -> Self {
        Self {
            net,
            logins,
            packages,
            audience: public_url.origin().ascii_serialization(),
            keys: jwt::KeyCache::default(),
        }
    }

    /// What the TXT records at `_mcpdex.<host>` say. An address has none.
    pub async fn host_records(&self, host: &str) -> Result<HostRecords, NetError> {
        match url::Host::parse(host) {
            Ok(url::Host::Domain(name)) => Ok(HostRecords::read(
                &self.net.txt(&format!("_mcpdex.{name}")).await?,
            )),
            _ => Ok(HostRecords::default()),
        }
    }

    /// On one machine, `localhost` and `127.0.0.1` are the same registry.
    fn is_our_audience(&self, audience: &str) -> bool {
        let plain = |origin: &str| {
            origin
                .trim_end_matches('/')
                .to_ascii_lowercase()
                .replace("//localhost:", "//127.0.0.1:")
        };
        plain(audience) == plain(&self.audience)
    }
}

/// `base` with more path segments, each escaped.
pub fn url_under(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
