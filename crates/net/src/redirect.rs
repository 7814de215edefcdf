//! Works out where a redirect leads.

use url::Url;

use crate::NetError;

pub(crate) struct Redirect {
    pub url: Url,
    /// It pointed at plain HTTP, and `url` is the same place over HTTPS.
    pub upgraded: bool,
}

impl Redirect {
    /// `location` is the `Location` header of the answer from `from`.
    pub fn resolve(from: &Url, location: &str) -> Result<Self, NetError> {
        let mut url = from
            .join(location)
            .map_err(|_| NetError::Redirect("a redirect leads to no URL".into()))?;

        // A server behind a TLS proxy often believes that it speaks plain HTTP. So on the same host
        // we stay with HTTPS, and do not refuse.
        let leaves_https = from.scheme() == "https" && url.scheme() == "http";
        if leaves_https {
            let refusal = || NetError::Refused("a redirect leads from https to plain http".into());
            if url.host() != from.host() {
                return Err(refusal());
            }
            url.set_scheme("https").map_err(|()| refusal())?;
        }

        Ok(Self {
            url,
            upgraded: leaves_https,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(location: &str) -> Result<Redirect, NetError> {
        Redirect::resolve(&"https://a.example/x/y".parse().unwrap(), location)
    }

    #[test]
    fn a_redirect_from_https_stays_on_https() {
        for (location, expected, upgraded) in [
            ("z", "https://a.example/x/z", false),
            ("//b.example/", "https://b.example/", false),
            ("http://a.example/z", "https://a.example/z", true),
        ] {
            let redirect = resolve(location).unwrap();
            assert_eq!(redirect.url.as_str(), expected);
            assert_eq!(redirect.upgraded, upgraded, "{location}");
        }
    }

    #[test]
    fn plain_http_on_another_host_and_broken_urls_are_errors() {
        assert!(matches!(
            resolve("http://b.example/"),
            Err(NetError::Refused(_))
        ));
        assert!(matches!(resolve("https://["), Err(NetError::Redirect(_))));
    }
}
