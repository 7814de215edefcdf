//! Who has signed in to the website. The gate has looked at the cookie, and at where a form is from.
//!
//! A bearer token never counts here. So a page may depend on these and still be marked as cached:
//! only a browser without a session shares its answers.

use std::{
    future::{Ready, ready},
    ops::Deref,
};

use actix_web::{FromRequest, HttpMessage, HttpRequest, dev::Payload, http::Method};
use mcpdex_catalog::SessionInfo;
use mcpdex_model::{grant::Grant, name::url_segment};

use super::{header_text, registry_of};
use crate::{Answer, Problem, Registry, gate::target};

/// Whoever has signed in, if anybody has.
pub struct Viewer(pub Option<Grant>);

impl Viewer {
    pub fn of(request: &HttpRequest) -> Self {
        let extensions = request.extensions();
        let session = extensions.get::<SessionInfo>();
        Self(session.map(|session| session.grant.clone()))
    }
}

impl FromRequest for Viewer {
    type Error = Problem;
    type Future = Ready<Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Ok(Self::of(request)))
    }
}

/// Whoever has signed in. Anybody else is sent to do that, and then comes back.
pub struct SignedIn(pub Grant);

impl SignedIn {
    pub fn of(request: &HttpRequest) -> Answer<Self> {
        if let Viewer(Some(grant)) = Viewer::of(request) {
            return Ok(Self(grant));
        }
        let location = sign_in_location(registry_of(request)?, request);
        Err(Problem::see_other(location, "Sign in first"))
    }
}

impl Deref for SignedIn {
    type Target = Grant;

    fn deref(&self) -> &Grant {
        &self.0
    }
}

impl FromRequest for SignedIn {
    type Error = Problem;
    type Future = Ready<Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request))
    }
}

/// The id of the request's session, if it has one that works.
pub fn session_id(request: &HttpRequest) -> Option<String> {
    let extensions = request.extensions();
    let session = extensions.get::<SessionInfo>();
    session.map(|session| session.id.clone())
}

/// The sign-in page, with the way back to the page of this request.
pub fn sign_in_location(registry: &Registry, request: &HttpRequest) -> String {
    let next = url_segment(page_of(registry, request));
    format!("{}/sign-in?next={next}", registry.site.prefix)
}

/// A form may be posted to a path that has no page. Its page is then the one that it came from.
fn page_of<'a>(registry: &Registry, request: &'a HttpRequest) -> &'a str {
    if request.method().is_safe() {
        return target(request);
    }

    let referrer = header_text(request, "referer");
    if let Some(page) = referrer.and_then(|url| url.strip_prefix(&registry.site.base)) {
        return page;
    }

    let pattern = request.match_pattern().unwrap_or_default();
    match registry.router.find(&pattern, &Method::GET) {
        Some(_) => target(request),
        None => "/",
    }
}
