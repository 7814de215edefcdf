//! The cookies of the website.

use std::time::Duration;

use actix_web::{HttpRequest, http::header};

use crate::Site;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cookie {
    /// The secret of a session.
    Session,
    /// A sign-in that is under way at an identity provider.
    Attempt,
    /// Release 0.1.0 kept a token itself in this. It opens a private registry for reading, signs
    /// nobody in, and is never set.
    OldToken,
}

impl Cookie {
    fn base_name(self) -> &'static str {
        match self {
            Self::Session => "mcpdex_session",
            Self::Attempt => "mcpdex_sign_in",
            Self::OldToken => "mcpdex_token",
        }
    }

    /// A browser lets no other host set a `__Host-` cookie, but allows it only for the path `/`.
    fn name_prefix(self, site: &Site) -> &'static str {
        if self == Self::OldToken || !site.is_https() {
            ""
        } else if site.prefix.is_empty() {
            "__Host-"
        } else {
            "__Secure-"
        }
    }

    /// The header is read as bytes, because another application's cookie may hold any.
    pub fn read<'a>(self, request: &'a HttpRequest, site: &Site) -> Option<&'a str> {
        let headers = request.headers().get_all(header::COOKIE);
        let mut pairs = headers.flat_map(|header| header.as_bytes().split(|byte| *byte == b';'));
        pairs.find_map(|pair| {
            let pair = str::from_utf8(pair).ok()?.trim();
            let rest = pair.strip_prefix(self.name_prefix(site))?;
            rest.strip_prefix(self.base_name())?.strip_prefix('=')
        })
    }

    /// The value of a `Set-Cookie` header. It is `Lax`, because a browser does not send a `Strict`
    /// cookie when it comes back from an identity provider, or follows a link in a chat message.
    pub fn set(self, site: &Site, value: &str, lifetime: Duration) -> String {
        let prefix = self.name_prefix(site);
        let name = self.base_name();
        let path = if site.prefix.is_empty() {
            "/"
        } else {
            &site.prefix
        };
        let seconds = lifetime.as_secs();
        let secure = if site.is_https() { "; Secure" } else { "" };

        format!(
            "{prefix}{name}={value}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}"
        )
    }

    /// The value of a `Set-Cookie` header that deletes it.
    pub fn clear(self, site: &Site) -> String {
        self.set(site, "", Duration::ZERO)
    }
}

#[cfg(test)]
mod tests {
    use actix_web::test::TestRequest;

    use super::*;

    fn site(public_url: &str) -> Site {
        Site::new(&public_url.parse().unwrap())
    }

    #[test]
    fn a_cookie_is_sent_only_to_this_site() {
        for (public_url, expected) in [
            (
                "http://localhost",
                "mcpdex_session=s; Path=/; Max-Age=9; HttpOnly; SameSite=Lax",
            ),
            (
                "https://e.example",
                "__Host-mcpdex_session=s; Path=/; Max-Age=9; HttpOnly; SameSite=Lax; Secure",
            ),
            (
                "https://e.example/mcp/",
                "__Secure-mcpdex_session=s; Path=/mcp; Max-Age=9; HttpOnly; SameSite=Lax; Secure",
            ),
        ] {
            let header = Cookie::Session.set(&site(public_url), "s", Duration::from_secs(9));
            assert_eq!(header, expected);
        }
    }

    #[test]
    fn a_cookie_is_found_by_its_whole_name() {
        for (header, expected) in [
            ("__Host-mcpdex_session=abc", Some("abc")),
            ("town=Köln; __Host-mcpdex_session=abc; a=b", Some("abc")),
            ("mcpdex_session=abc", None),
            ("__Host-mcpdex_session_old=abc", None),
            ("not__Host-mcpdex_session=abc", None),
        ] {
            let request = TestRequest::default().insert_header(("cookie", header));
            let request = request.to_http_request();
            let found = Cookie::Session.read(&request, &site("https://e.example"));
            assert_eq!(found, expected, "{header}");
        }
    }
}
