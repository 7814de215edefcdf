//! Who is calling.

use std::{
    future::{Ready, ready},
    ops::Deref,
};

use actix_web::{FromRequest, HttpMessage, HttpRequest, dev::Payload};
use futures_util::future::LocalBoxFuture;
use mcpdex_model::grant::Grant;

use super::{header_text, registry_of};
use crate::{Answer, Problem};

/// The holder of the request's bearer token. Without a valid token, the answer is 401.
///
/// A cookie never counts here, so that no other site can write in a visitor's name.
pub struct Principal(pub Grant);

impl Principal {
    pub async fn of(request: &HttpRequest) -> Answer<Self> {
        let Some(token) = bearer_token(request) else {
            let detail = "Invalid Authorization header format. Expected 'Bearer <token>'";
            return Err(Problem::new(401, detail));
        };

        match registry_of(request)?.catalog.authenticate(token).await? {
            Some(grant) => Ok(Self(grant)),
            None => Err(Problem::new(401, "Invalid or expired Registry JWT token")
                .because("the token is unknown, expired or revoked; log in again")),
        }
    }
}

impl Deref for Principal {
    type Target = Grant;

    fn deref(&self) -> &Grant {
        &self.0
    }
}

impl FromRequest for Principal {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move { Self::of(&request).await })
    }
}

/// A [`Principal`] who is an administrator. Any other is answered 403.
pub struct Admin(Principal);

impl Deref for Admin {
    type Target = Grant;

    fn deref(&self) -> &Grant {
        &self.0
    }
}

impl FromRequest for Admin {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Answer<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let principal = Principal::from_request(request, payload);
        Box::pin(async move {
            let principal = principal.await?;
            if !principal.admin {
                let detail =
                    "This needs an administrator's token, from `mcpdex token create --admin`";
                return Err(Problem::new(403, detail));
            }
            Ok(Self(principal))
        })
    }
}

/// Whether the caller may read the whole catalogue. Only an open route ever sees a `Visitor`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Audience {
    /// Anyone on a public registry. On a private one, whoever has a token or session for it.
    Reader,
    Visitor,
}

impl Audience {
    pub fn of(request: &HttpRequest) -> Self {
        let is_public = registry_of(request).is_ok_and(|registry| !registry.settings.private);
        if is_public {
            return Self::Reader;
        }

        // The gate has looked at the token.
        let admitted_as = request.extensions().get().copied();
        admitted_as.unwrap_or(Self::Visitor)
    }

    pub fn is_reader(self) -> bool {
        self == Self::Reader
    }
}

impl FromRequest for Audience {
    type Error = Problem;
    type Future = Ready<Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Ok(Self::of(request)))
    }
}

pub(crate) fn bearer_token(request: &HttpRequest) -> Option<&str> {
    let (scheme, token) = header_text(request, "authorization")?.split_once(' ')?;
    let is_bearer = scheme.eq_ignore_ascii_case("bearer");
    is_bearer.then_some(token.trim())
}

#[cfg(test)]
mod tests {
    use actix_web::test::TestRequest;

    use super::*;

    fn request_with(name: &str, value: &str) -> HttpRequest {
        TestRequest::default()
            .insert_header((name, value))
            .to_http_request()
    }

    #[test]
    fn only_the_bearer_scheme_carries_a_token() {
        for (value, expected) in [
            ("Bearer abc", Some("abc")),
            ("bearer  abc ", Some("abc")),
            ("Basic abc", None),
            ("abc", None),
        ] {
            let request = request_with("authorization", value);
            assert_eq!(bearer_token(&request), expected, "{value}");
        }
    }
}
