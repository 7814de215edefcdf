//! Decides which addresses a URL may lead to, from who chose that URL.

use std::net::IpAddr;

use url::Url;

use crate::{NetError, NetSettings, address::is_public};

const NOT_HTTPS: &str = "the URL is not https";

/// How far a request, and every redirect after it, may go.
#[derive(Debug, Clone)]
pub struct Reach {
    /// This one host may have any address, and may use plain HTTP.
    trusted_host: Option<String>,
    /// Whether the networks of `--allow-network` may be reached.
    allowed_networks: bool,
}

impl Reach {
    /// For a URL that a stranger chose: public addresses over HTTPS, and the allowed networks.
    pub fn stranger() -> Self {
        Self {
            trusted_host: None,
            allowed_networks: true,
        }
    }

    /// For a URL that the operator configured or typed. Its host is trusted, and any other host is
    /// treated as a stranger's.
    pub fn operator(url: &Url) -> Self {
        Self {
            trusted_host: url.host_str().map(str::to_owned),
            allowed_networks: true,
        }
    }

    pub fn without_allowed_networks(self) -> Self {
        Self {
            allowed_networks: false,
            ..self
        }
    }

    /// The addresses that `url` may have, or why it may not be requested at all.
    pub(crate) fn zone(&self, url: &Url) -> Result<Zone, NetError> {
        let is_web_url = matches!(url.scheme(), "http" | "https");
        if is_web_url && self.trusted_host.as_deref() == url.host_str() {
            return Ok(Zone::Anywhere);
        }

        if !url.username().is_empty() || url.password().is_some() {
            let why = "the URL holds a user name or password";
            return Err(NetError::Refused(why.into()));
        }

        match url.scheme() {
            "https" if self.allowed_networks => Ok(Zone::PublicOrAllowed),
            "https" => Ok(Zone::Public),
            "http" if self.allowed_networks => Ok(Zone::Allowed),
            _ => Err(NetError::Refused(NOT_HTTPS.into())),
        }
    }
}

/// A set of addresses that a request may connect to.
///
/// Each zone has a connection pool of its own, so that a connection made for a trusted request is
/// never reused for a less trusted one.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Zone {
    Public,
    PublicOrAllowed,
    /// Only the networks of `--allow-network`.
    Allowed,
    Anywhere,
}

impl Zone {
    pub const COUNT: usize = 4;

    /// Whether any address is out of bounds.
    pub fn is_restricted(self, settings: &NetSettings) -> bool {
        self != Self::Anywhere || settings.no_internet
    }

    /// Keeps the addresses of `host` that may be used, and fails if there are none.
    pub fn filter(
        self,
        host: &str,
        mut addresses: Vec<IpAddr>,
        settings: &NetSettings,
    ) -> Result<Vec<IpAddr>, NetError> {
        let has_public_address = addresses.iter().copied().any(is_public);
        addresses.retain(|address| self.permits(*address, settings));
        if !addresses.is_empty() {
            return Ok(addresses);
        }

        // The refusal names no address, since it may be published.
        let offline =
            || format!("{host} is outside the allowed networks, and --no-internet is set");
        let why = match self {
            Self::Allowed if has_public_address => NOT_HTTPS.to_owned(),
            Self::Public | Self::PublicOrAllowed if has_public_address => offline(),
            Self::Anywhere => offline(),
            Self::Public => format!("{host} is not a public address"),
            Self::PublicOrAllowed | Self::Allowed => format!(
                "{host} is neither a public address nor in a network allowed with --allow-network"
            ),
        };
        Err(NetError::Refused(why))
    }

    fn permits(self, address: IpAddr, settings: &NetSettings) -> bool {
        let is_allowed = settings
            .allow_network
            .iter()
            .any(|network| network.contains(&address.to_canonical()));
        if settings.no_internet && !is_allowed {
            return false;
        }

        match self {
            Self::Public => is_public(address),
            Self::PublicOrAllowed => is_allowed || is_public(address),
            Self::Allowed => is_allowed,
            Self::Anywhere => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUBLIC: &str = "1.1.1.1";
    const ALLOWED: &str = "10.1.0.1";
    const PRIVATE: &str = "10.2.0.1";

    #[derive(PartialEq)]
    enum Permitted {
        Always,
        /// Unless `--no-internet` is set.
        Online,
        Never,
    }

    fn online() -> NetSettings {
        NetSettings {
            allow_network: vec!["10.1.0.0/16".parse().unwrap()],
            ..Default::default()
        }
    }

    fn offline() -> NetSettings {
        NetSettings {
            no_internet: true,
            ..online()
        }
    }

    fn permits(reach: &Reach, url: &str, address: &str, settings: &NetSettings) -> bool {
        let zone = reach.zone(&url.parse().unwrap());
        zone.is_ok_and(|zone| zone.permits(address.parse().unwrap(), settings))
    }

    #[test]
    fn who_chose_a_url_decides_where_it_may_lead() {
        use Permitted::*;

        let stranger = Reach::stranger();
        let public = Reach::stranger().without_allowed_networks();
        let operator = Reach::operator(&"http://own.example".parse().unwrap());
        for (reach, url, address, expected) in [
            (&stranger, "https://a.example", PUBLIC, Online),
            (&stranger, "http://a.example", PUBLIC, Never),
            (&stranger, "https://u:p@a.example", PUBLIC, Never),
            (&stranger, "ftp://a.example", ALLOWED, Never),
            (&stranger, "http://a.example", ALLOWED, Always),
            (&stranger, "https://a.example", "::ffff:10.1.0.1", Always),
            (&stranger, "https://a.example", PRIVATE, Never),
            (&public, "https://a.example", PUBLIC, Online),
            (&public, "https://a.example", ALLOWED, Never),
            (&public, "http://a.example", ALLOWED, Never),
            (&operator, "http://own.example:8080", PRIVATE, Online),
            (&operator, "http://other.example", PRIVATE, Never),
        ] {
            let case = format!("{reach:?} {url} {address}");
            let permitted_online = permits(reach, url, address, &online());
            let permitted_offline = permits(reach, url, address, &offline());
            assert_eq!(permitted_online, expected != Never, "{case}");
            assert_eq!(permitted_offline, expected == Always, "{case}");
        }
    }

    #[test]
    fn a_refusal_gives_the_reason_but_not_the_address() {
        for (zone, address, settings, reason) in [
            (Zone::Allowed, PUBLIC, online(), "not https"),
            (Zone::Allowed, PRIVATE, online(), "--allow-network"),
            (Zone::PublicOrAllowed, PRIVATE, online(), "--allow-network"),
            (Zone::PublicOrAllowed, PUBLIC, offline(), "--no-internet"),
            (Zone::Public, ALLOWED, online(), "not a public address"),
            (Zone::Public, PUBLIC, offline(), "--no-internet"),
            (Zone::Anywhere, PRIVATE, offline(), "--no-internet"),
        ] {
            let result = zone.filter("a.example", vec![address.parse().unwrap()], &settings);
            let message = result.unwrap_err().to_string();
            assert!(message.contains(reason), "{message}");
            assert!(!message.contains(address), "{message}");
        }
    }

    #[test]
    fn a_host_keeps_only_its_permitted_addresses() {
        let public: IpAddr = PUBLIC.parse().unwrap();
        let addresses = vec![PRIVATE.parse().unwrap(), public];
        let kept = Zone::PublicOrAllowed.filter("a.example", addresses, &online());
        assert_eq!(kept, Ok(vec![public]));
    }
}
