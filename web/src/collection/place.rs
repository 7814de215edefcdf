//! The collection that a page is in, and the links that the viewer can follow from it.

use std::pin::Pin;

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use mcpdex_catalog::Collection;
use mcpdex_service::{Answer, Audience, Problem, RequestedCollection, Viewer, path_segment};

use crate::links::Href;

/// A handler takes it as an argument. It checks that the viewer may see the collection.
pub struct InCollection {
    pub collection: Collection,
    /// As the viewer wrote it. It has the secret of a link only if they came by that link.
    pub path: String,
    pub audience: Audience,
    /// Whether the viewer is an approver.
    pub decides: bool,
}

impl InCollection {
    async fn of(request: &HttpRequest) -> Answer<Self> {
        let RequestedCollection(collection) = RequestedCollection::of(request).await?;
        let key = path_segment(request, "slug").unwrap_or_default();
        let audience = Audience::of(request);
        let Viewer(grant) = Viewer::of(request);
        let is_approver = grant.is_some_and(|grant| collection.spec.may_decide(&grant));
        Ok(Self {
            collection,
            path: format!("/c/{key}"),
            audience,
            decides: is_approver && audience.is_reader(),
        })
    }

    pub fn title(&self) -> &str {
        &self.collection.spec.title
    }

    pub fn server_page(&self, name: &str) -> String {
        format!("{}/servers/{name}", self.path)
    }

    /// An empty name leaves the form empty.
    pub fn request_page(&self, name: &str) -> String {
        let form = self.for_readers("request");
        Href::to(&form).param("server", name).into()
    }

    pub fn review_page(&self, name: &str) -> String {
        self.for_readers(&format!("review/{name}"))
    }

    pub fn removal_page(&self, name: &str) -> String {
        self.for_readers(&format!("remove/{name}"))
    }

    /// A link's secret does not open these pages, so it stays out of their addresses.
    fn for_readers(&self, rest: &str) -> String {
        format!("/c/{}/{rest}", self.collection.spec.slug)
    }
}

impl FromRequest for InCollection {
    type Error = Problem;
    type Future = Pin<Box<dyn Future<Output = Answer<Self>>>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move { Self::of(&request).await })
    }
}
