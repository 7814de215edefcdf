//! Checks who owns a namespace, an endpoint or a package.
//!
//! Every refusal says what was looked up, what was found there, and what to change.

mod browser;
mod domain;
mod domain_advice;
mod domain_keys;
mod error;
mod github;
mod identity;
mod issuer;
mod jwt;
mod login;
mod oidc;
mod packages;
mod settings;

use mcpdex_model::trust::HostRecords;
use mcpdex_net::{Net, NetError};
use url::{Host, Url};

pub use browser::{Attempt, Callback, Provider};
pub use domain::DomainLogin;
pub use domain_advice::KeyRecord;
pub use domain_keys::Findings;
pub use error::LoginError;
pub use github::is_secondary_rate_limit;
pub use login::Credential;
pub use packages::{PackageRegistry, has_marker};
pub use settings::{LoginSettings, PackageSettings, Pair};

pub struct Verifier {
    net: Net,
    pub logins: LoginSettings,
    pub packages: PackageSettings,
    /// The registry's own origin, which proofs must be addressed to.
    audience: String,
    issuer_keys: issuer::KeyCache,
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
            issuer_keys: issuer::KeyCache::default(),
        }
    }

    /// Reads the TXT records at `_mcpdex.<host>`. A host that is an IP address has none.
    pub async fn host_records(&self, host: &str) -> Result<HostRecords, NetError> {
        let Ok(Host::Domain(name)) = Host::parse(host) else {
            return Ok(HostRecords::default());
        };

        let texts = self.net.txt(&format!("_mcpdex.{name}")).await?;
        Ok(HostRecords::read(&texts))
    }
}

/// Returns `base` with more path segments. Each segment is escaped.
pub fn url_under(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segment_cannot_leave_its_place_in_the_url() {
        for (base, segment, expected) in [
            ("https://npm.example", "a", "https://npm.example/a"),
            ("https://npm.example/x/", "a", "https://npm.example/x/a"),
            ("https://npm.example", "@s/a", "https://npm.example/@s%2Fa"),
            ("https://npm.example", "a?b", "https://npm.example/a%3Fb"),
        ] {
            let url = url_under(&base.parse().unwrap(), &[segment]);
            assert_eq!(url.as_str(), expected);
        }
    }
}
