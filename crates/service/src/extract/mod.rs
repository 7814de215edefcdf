//! What a handler can take as its arguments.
//!
//! They are actix-web extractors that fail with a [`Problem`], in the official registry's words.
//! A handler's arguments are extracted from left to right, and the first failure is the answer. To
//! make a check of its own before that, a handler takes `Answer<T>` in place of `T`.

mod approver;
mod audit_filter;
mod body;
mod collection;
mod path;
mod principal;
mod query;
mod session;
mod shape;

use actix_web::{HttpRequest, web::Data};
pub use approver::Approver;
pub use body::{Body, Form, Json, read_bytes, read_json};
pub use collection::RequestedCollection;
pub use path::{Path, VersionSegment, parse_or_not_found, path_segment};
pub(crate) use principal::bearer_token;
pub use principal::{Admin, Audience, Principal};
pub use query::{FromQuery, MAX_FILTERS, Params, Query, check_search_text};
pub use session::{SignedIn, Viewer, session_id, sign_in_location};

use crate::{Answer, Problem, Registry};

/// The registry that a request came to. It is for extractors: a handler takes `Data<Registry>`.
pub fn registry_of(request: &HttpRequest) -> Answer<&Data<Registry>> {
    request
        .app_data()
        .ok_or_else(|| Problem::new(500, "The registry is not set up"))
}

/// The first header of this name, if its value is plain text.
pub fn header_text<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}
