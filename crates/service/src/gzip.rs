//! Compressing answers, whole or while they are sent.

use std::{
    error::Error,
    io::Write,
    pin::Pin,
    task::{Context, Poll, ready},
};

use actix_web::{
    HttpRequest, HttpResponse,
    body::{BodySize, BoxBody, MessageBody},
    http::header::{self, AcceptEncoding, Encoding, Header, HeaderValue},
    web::Bytes,
};
use flate2::{Compression, write::GzEncoder};

const LEVEL: u32 = 2;

pub fn is_accepted_by(request: &HttpRequest) -> bool {
    if !request.headers().contains_key(header::ACCEPT_ENCODING) {
        return false;
    }

    let offered = [Encoding::gzip(), Encoding::identity()];
    AcceptEncoding::parse(request)
        .is_ok_and(|accepted| accepted.negotiate(offered.iter()) == Some(Encoding::gzip()))
}

fn encoder() -> GzEncoder<Vec<u8>> {
    GzEncoder::new(Vec::new(), Compression::new(LEVEL))
}

pub fn compress(body: &[u8]) -> Option<Bytes> {
    let mut encoder = encoder();
    encoder.write_all(body).ok()?;
    encoder.finish().ok().map(Bytes::from)
}

/// Gives the response this body, compressed if the request accepts that.
pub fn stream(request: &HttpRequest, mut head: HttpResponse<()>, body: BoxBody) -> HttpResponse {
    let headers = head.headers_mut();
    headers.insert(header::VARY, HeaderValue::from_static("Accept-Encoding"));
    if !is_accepted_by(request) {
        return head.set_body(body);
    }

    headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    head.set_body(BoxBody::new(CompressedBody {
        plain: body,
        encoder: Some(encoder()),
    }))
}

struct CompressedBody {
    plain: BoxBody,
    /// `None` once the plain body has ended.
    encoder: Option<GzEncoder<Vec<u8>>>,
}

impl CompressedBody {
    /// The compressed bytes that are ready after this chunk. `None` is the end of the plain body.
    fn compress(&mut self, chunk: Option<Bytes>) -> std::io::Result<Bytes> {
        let Some(encoder) = &mut self.encoder else {
            return Ok(Bytes::new());
        };

        match &chunk {
            Some(chunk) => {
                encoder.write_all(chunk)?;
                // Only a write to the socket shows that the client has gone.
                encoder.flush()?;
            }
            None => encoder.try_finish()?,
        }
        let ready = std::mem::take(encoder.get_mut());
        if chunk.is_none() {
            self.encoder = None;
        }
        Ok(ready.into())
    }
}

impl MessageBody for CompressedBody {
    type Error = Box<dyn Error>;

    fn size(&self) -> BodySize {
        BodySize::Stream
    }

    fn poll_next(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Self::Error>>> {
        while self.encoder.is_some() {
            let chunk = ready!(Pin::new(&mut self.plain).poll_next(context)).transpose()?;
            let compressed = self.compress(chunk)?;
            // An empty chunk would end the answer.
            if !compressed.is_empty() {
                return Poll::Ready(Some(Ok(compressed)));
            }
        }
        Poll::Ready(None)
    }
}
