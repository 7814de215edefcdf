//! Calls a handler with its arguments.
//!
//! actix-web runs a handler's extractors all at once, and answers with whichever fails first. A
//! request with no token and a bad body could then get either error. Here they run one after
//! another, so the order of the arguments is the order of the checks.

use std::sync::Arc;

use actix_web::{FromRequest, HttpRequest, Responder, dev::Payload};
use futures_util::future::LocalBoxFuture;

use crate::{Answer, Problem};

/// A handler whose types are hidden, so that handlers of every kind fit in one list.
pub(crate) type BoxedHandler =
    Arc<dyn Fn(HttpRequest, Payload) -> LocalBoxFuture<'static, Answer> + Send + Sync>;

/// An `async fn` that takes up to seven extractors, and returns an [`Answer`] of any response.
pub trait Handler<Args>: Send + Sync + 'static {
    fn into_boxed(self) -> BoxedHandler;
}

impl<F, Args, Response> Handler<Args> for F
where
    F: actix_web::Handler<Args, Output = Answer<Response>> + Send + Sync,
    Args: Arguments,
    Response: Responder,
{
    fn into_boxed(self) -> BoxedHandler {
        Arc::new(move |request, mut payload| {
            let handler = self.clone();
            Box::pin(async move {
                let arguments = Args::extract(&request, &mut payload).await?;
                let response = handler.call(arguments).await?;
                Ok(response.respond_to(&request).map_into_boxed_body())
            })
        })
    }
}

/// A tuple of extractors.
pub trait Arguments: Sized {
    fn extract(request: &HttpRequest, payload: &mut Payload) -> impl Future<Output = Answer<Self>>;
}

impl Arguments for () {
    async fn extract(_: &HttpRequest, _: &mut Payload) -> Answer<Self> {
        Ok(())
    }
}

macro_rules! extract_in_order {
    ($($extractor:ident),+) => {
        impl<$($extractor: FromRequest),+> Arguments for ($($extractor,)+) {
            async fn extract(request: &HttpRequest, payload: &mut Payload) -> Answer<Self> {
                Ok(($($extractor::from_request(request, payload).await.map_err(into_problem)?,)+))
            }
        }
    };
}

extract_in_order!(A);
extract_in_order!(A, B);
extract_in_order!(A, B, C);
extract_in_order!(A, B, C, D);
extract_in_order!(A, B, C, D, E);
extract_in_order!(A, B, C, D, E, F);
extract_in_order!(A, B, C, D, E, F, G);

/// Our own extractors fail with a problem. Those of actix-web have errors of their own.
fn into_problem(error: impl Into<actix_web::Error>) -> Problem {
    let error = error.into();
    match error.as_error::<Problem>() {
        Some(problem) => problem.clone(),
        None => {
            let status = error.as_response_error().status_code();
            Problem::new(status.as_u16(), error.to_string())
        }
    }
}

#[cfg(test)]
mod tests {
    use actix_web::{HttpResponse, test::TestRequest};

    use super::*;

    /// Fails with this status, after it has let others run this many times.
    struct Refuse<const STATUS: u16, const WAITS: usize>;

    impl<const STATUS: u16, const WAITS: usize> FromRequest for Refuse<STATUS, WAITS> {
        type Error = Problem;
        type Future = LocalBoxFuture<'static, Answer<Self>>;

        fn from_request(_: &HttpRequest, _: &mut Payload) -> Self::Future {
            Box::pin(async {
                for _ in 0..WAITS {
                    tokio::task::yield_now().await;
                }
                Err(Problem::new(STATUS, "refused"))
            })
        }
    }

    async fn status_of<Args>(handler: impl Handler<Args>) -> u16 {
        let request = TestRequest::default().to_http_request();
        let answer = handler.into_boxed()(request, Payload::None).await;
        answer.unwrap_err().status
    }

    #[actix_web::test]
    async fn the_first_argument_fails_first_however_slow_it_is() {
        async fn handler(_: Refuse<401, 3>, _: Refuse<422, 0>) -> Answer {
            Ok(HttpResponse::Ok().finish())
        }
        assert_eq!(status_of(handler).await, 401);
    }

    #[actix_web::test]
    async fn a_handler_can_put_off_a_failure() {
        async fn handler(_: Answer<Refuse<404, 0>>) -> Answer {
            Err(Problem::new(403, "its own check"))
        }
        assert_eq!(status_of(handler).await, 403);
    }
}
