//! Keeps a copy of a streamed body, in case it turns out short.

use std::{
    error::Error,
    pin::Pin,
    task::{Context, Poll, ready},
};

use actix_web::{
    body::{BodySize, BoxBody, MessageBody},
    web::Bytes,
};

const MAX_BYTES: usize = 1 << 20;

/// The same body. `on_end` gets all of it, unless it is long, fails or is not read to its end.
pub fn with_copy(body: BoxBody, on_end: impl FnOnce(Bytes) + 'static) -> BoxBody {
    BoxBody::new(CopiedBody {
        body,
        copy: Some(CopySoFar {
            bytes: Vec::new(),
            on_end: Box::new(on_end),
        }),
    })
}

struct CopiedBody {
    body: BoxBody,
    /// `None` once it is given up.
    copy: Option<CopySoFar>,
}

struct CopySoFar {
    bytes: Vec<u8>,
    on_end: Box<dyn FnOnce(Bytes)>,
}

impl MessageBody for CopiedBody {
    type Error = Box<dyn Error>;

    fn size(&self) -> BodySize {
        BodySize::Stream
    }

    fn poll_next(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Self::Error>>> {
        let next = ready!(Pin::new(&mut self.body).poll_next(context));

        match (self.copy.take(), &next) {
            (Some(mut copy), Some(Ok(chunk))) if copy.bytes.len() + chunk.len() < MAX_BYTES => {
                copy.bytes.extend_from_slice(chunk);
                self.copy = Some(copy);
            }
            (Some(copy), None) => (copy.on_end)(copy.bytes.into()),
            _ => {}
        }
        Poll::Ready(next)
    }
}

#[cfg(test)]
mod tests {
    use std::{io, sync::mpsc};

    use actix_web::body::{BodyStream, to_bytes};
    use futures_util::stream;

    use super::*;

    #[actix_web::test]
    async fn only_a_short_and_complete_body_is_copied() {
        let chunk = |bytes| Ok(Bytes::from("x".repeat(bytes)));
        let cases = [
            (vec![chunk(1), chunk(2)], Some(3)),
            (vec![chunk(MAX_BYTES), chunk(1)], None),
            (vec![chunk(1), Err(io::Error::other("lost"))], None),
        ];

        for (chunks, expected) in cases {
            let (sender, copies) = mpsc::channel();
            let body = BoxBody::new(BodyStream::new(stream::iter(chunks)));
            let body = with_copy(body, move |copy| sender.send(copy.len()).unwrap());

            let _ = to_bytes(body).await;
            assert_eq!(copies.try_recv().ok(), expected);
        }
    }
}
