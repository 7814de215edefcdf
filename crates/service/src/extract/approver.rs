//! Whoever may decide in the collection that a path names.

use actix_web::{FromRequest, HttpRequest, dev::Payload};
use futures_util::future::LocalBoxFuture;
use mcpdex_model::audit::Caller;

use super::{Principal, RequestedCollection};
use crate::{Answer, Problem};

/// A [`Principal`] who is an administrator, or an approver of the path's collection. Any other is
/// answered 403.
pub struct Approver(pub Caller);

impl FromRequest for Approver {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Answer<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let request = request.clone();
        Box::pin(async move {
            let Principal(grant) = Principal::of(&request).await?;
            let caller = Caller::of(&grant);
            if !caller.is_admin() {
                let RequestedCollection(collection) = RequestedCollection::of(&request).await?;
                collection.check_approver(&caller)?;
            }
            Ok(Self(caller))
        })
    }
}
