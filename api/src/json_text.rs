//! Answers that are put together as text.

use std::marker::PhantomData;

use actix_web::{
    HttpRequest, HttpResponse, Responder,
    body::{BoxBody, MessageBody},
    http::header::ContentType,
};
use mcpdex_service::Answer;

use crate::streaming::{Output, whole_or_streamed};

/// JSON that has the schema of `T`, but is not made by serialising a `T`.
pub struct JsonText<T> {
    body: BoxBody,
    schema: PhantomData<T>,
}

impl<T> JsonText<T> {
    pub fn new(text: impl MessageBody + 'static) -> Self {
        Self {
            body: BoxBody::new(text),
            schema: PhantomData,
        }
    }

    /// For an answer that can be of any length. A long one is sent while it is written.
    pub async fn write(
        write: impl AsyncFnOnce(&mut Output) -> Answer<()> + 'static,
    ) -> Answer<Self> {
        Ok(Self {
            body: whole_or_streamed(write).await?,
            schema: PhantomData,
        })
    }
}

impl<T> Responder for JsonText<T> {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        HttpResponse::Ok()
            .insert_header(ContentType::json())
            .body(self.body)
    }
}
