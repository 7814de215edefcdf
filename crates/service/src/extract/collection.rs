//! The collection that a path names.

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use futures_util::future::LocalBoxFuture;
use mcpdex_catalog::Collection;

use super::{Audience, path_segment, registry_of};
use crate::{Answer, Problem};

/// The collection of the path's `{slug}`, if the caller may see it.
///
/// The segment is the slug alone, or `slug~secret` for a collection that is opened by its link.
pub struct RequestedCollection(pub Collection);

impl RequestedCollection {
    pub async fn of(request: &HttpRequest) -> Answer<Self> {
        let key = path_segment(request, "slug").unwrap_or_default();
        Self::with_key(request, &key).await
    }

    /// For a key that is not in the path.
    pub async fn with_key(request: &HttpRequest, key: &str) -> Answer<Self> {
        let audience = Audience::of(request);
        let slug = key.split('~').next().unwrap_or_default();

        let found = match slug.parse() {
            Ok(slug) => registry_of(request)?.catalog.collection(&slug).await?,
            Err(_) => None,
        };
        let Some(collection) = found else {
            return Err(not_found(audience));
        };

        let needs_no_secret = audience.is_reader() && key == slug;
        if collection.opens_to(key) || needs_no_secret {
            Ok(Self(collection))
        } else {
            Err(not_found(audience))
        }
    }
}

/// To a visitor, a collection that is closed looks the same as one that does not exist.
fn not_found(audience: Audience) -> Problem {
    match audience {
        Audience::Reader => Problem::new(404, "Collection not found"),
        Audience::Visitor => Problem::new(
            401,
            "This registry is private; send a token, or ask its operator for the collection's URL",
        ),
    }
}

impl FromRequest for RequestedCollection {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move { Self::of(&request).await })
    }
}
