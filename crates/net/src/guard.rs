//! Decides, from who chose a URL, which addresses it may lead to.

use std::net::IpAddr;

use url::Url;

use crate::{NetError, NetSettings, address::is_public};

/// How far a request, and every redirect after it, may go.
#[derive(Debug, Clone)]
pub struct Reach {
    /// This one host may be private, or plain HTTP.
    own_host: Option<String>,
    allowed_networks: bool,
}

impl Reach {
    /// For a URL that a stranger chose: public addresses over HTTPS, and the allowed networks.
    pub fn stranger() -> Self {
        Self {
            own_host: None,
            allowed_networks: true,
        }
    }

    /// For a URL that the operator configured or typed.
    pub fn operator(url: &Url) -> Self {
        Self {
            own_host: url.host_str().map(str::to_owned),
            allowed_networks: true,
        }
    }

    pub fn without_allowed_networks(self) -> Self {
        Self {
            allowed_networks: false,
            ..self
        }
    }

    /// The addresses that `url` may have, or why it may have none.
    pub(crate) fn zone(&self, url: &Url) -> Result<Zone, NetError> {
        let refuse = |why: &str| Err(NetError::Refused(why.to_owned()));
        match url.scheme() {
            "http" | "https" if self.own_host.as_deref() == url.host_str() => Ok(Zone::Anywhere),
            _ if !url.username().is_empty() || url.password().is_some() => {
                refuse("the URL holds a user name or password")
            }
            "https" if self.allowed_networks => Ok(Zone::PublicOrAllowed),
            "https" => Ok(Zone::Public),
            "http" if self.allowed_networks => Ok(Zone::Allowed),
            _ => refuse("the URL is not https"),
        }
    }
}

/// Each zone has a connection pool of its own, so that no connection outlives the check that let it be made.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Zone {
    Public,
    PublicOrAllowed,
    Allowed,
    Anywhere,
}

impl Zone {
    pub fn permits(self, address: IpAddr, settings: &NetSettings) -> bool {
        let allowed = settings
            .allow_network
            .iter()
            .any(|network| network.contains(&address.to_canonical()));
        let in_zone = match self {
            Self::Public => is_public(address),
            Self::PublicOrAllowed => allowed || is_public(address),
            Self::Allowed => allowed,
            Self::Anywhere => true,
        };
        in_zone && (allowed || !settings.no_internet)
    }

    /// Keeps the addresses that may be used. The refusal names no address, since it may be published.
    pub fn filter(
        self,
        host: &str,
        mut addresses: Vec<IpAddr>,
        settings: &NetSettings,
    ) -> Result<Vec<IpAddr>, NetError> {
        let any_public = addresses.iter().copied().any(is_public);
        addresses.retain(|address| self.permits(*address, settings));
        if !addresses.is_empty() {
            return Ok(addresses);
        }
        Err(NetError::Refused(match self {
            Self::Allowed if any_public => "the URL is not https".to_owned(),
            _ if any_public || self == Self::Anywhere => {
                format!("{host} is outside the allowed networks, and --no-internet is set")
            }
            Self::Public => format!("{host} is not a public address"),
            _ => format!(
                "{host} is neither a public address nor in a network allowed with --allow-network"
            ),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permitted(reach: &Reach, url: &str, address: &str, no_internet: bool) -> bool {
        let settings = NetSettings {
            allow_network: vec!["10.1.0.0/16".parse().unwrap()],
            no_internet,
            ..Default::default()
        };
        reach
            .zone(&url.parse().unwrap())
            .is_ok_and(|zone| zone.permits(address.parse().unwrap(), &settings))
    }

    #[test]
    fn who_chose_a_url_decides_where_it_may_lead() {
        let stranger = Reach::stranger();
        let public = Reach::stranger().without_allowed_networks();
        let operator = Reach::operator(&"http://own.example".parse().unwrap());
        // The last two columns: permitted as is, and permitted with --no-internet.
        for (reach, url, address, usually, offline) in [
            (&stranger, "https://a.example", "1.1.1.1", true, false),
            (&stranger, "http://a.example", "1.1.1.1", false, false),
            (&stranger, "https://u:p@a.example", "1.1.1.1", false, false),
            (&stranger, "ftp://a.example", "10.1.0.1", false, false),
            (&stranger, "http://a.example", "10.1.0.1", true, true),
            (
                &stranger,
                "https://a.example",
                "::ffff:10.1.0.1",
                true,
                true,
            ),
            (&stranger, "https://a.example", "10.2.0.1", false, false),
            (&public, "https://a.example", "1.1.1.1", true, false),
            (&public, "https://a.example", "10.1.0.1", false, false),
            (&public, "http://a.example", "10.1.0.1", false, false),
            (
                &operator,
                "http://own.example:8080",
                "10.2.0.1",
                true,
                false,
            ),
            (&operator, "http://other.example", "10.2.0.1", false, false),
        ] {
            assert_eq!(
                permitted(reach, url, address, false),
                usually,
                "{reach:?} {url} {address}"
            );
            assert_eq!(
                permitted(reach, url, address, true),
                offline,
                "{reach:?} {url} {address}"
            );
        }
    }
}
