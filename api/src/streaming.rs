//! Writes a long answer piece by piece, so that little of it is in memory at once.
//!
//! A handler gives an `async` function that writes to an [`Output`]. Whenever the output is full,
//! that function waits until the client has taken what is there.

use std::{
    cell::RefCell,
    future::poll_fn,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll},
};

use actix_web::{
    body::{BodyStream, BoxBody},
    web::Bytes,
};
use futures_util::{Stream, StreamExt, future::LocalBoxFuture, stream};
use mcpdex_model::json;
use mcpdex_service::Answer;
use serde::Serialize;

/// A shorter answer is sent whole. Only such an answer has an ETag and is cached.
const WHOLE_ANSWER_BYTES: usize = 1 << 20;
const CHUNK_BYTES: usize = 64 << 10;

struct Buffer {
    bytes: Vec<u8>,
    /// The size at which it is full.
    limit: usize,
}

impl Buffer {
    fn room(&self) -> usize {
        self.limit - self.bytes.len()
    }

    /// Makes it count as full.
    fn close(&mut self) {
        self.limit = self.bytes.len();
    }

    fn take(&mut self) -> Bytes {
        std::mem::take(&mut self.bytes).into()
    }

    /// Like [`Self::take`], when more is to come.
    fn take_and_go_on(&mut self) -> Bytes {
        self.limit = CHUNK_BYTES;
        std::mem::replace(&mut self.bytes, Vec::with_capacity(CHUNK_BYTES)).into()
    }
}

pub struct Output {
    buffer: Rc<RefCell<Buffer>>,
    written: usize,
}

impl Output {
    pub async fn write(&mut self, text: &str) {
        self.written += text.len();

        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            let room = self.wait_for_room().await;
            let (now, later) = rest.split_at(room.min(rest.len()));
            self.buffer.borrow_mut().bytes.extend_from_slice(now);
            rest = later;
        }
    }

    /// Sends what there is, so the answer is streamed even if it is short.
    pub async fn flush(&mut self) {
        self.buffer.borrow_mut().close();
        self.wait_for_room().await;
    }

    /// No waker is needed: `Chunks` empties a full buffer, and then polls again.
    async fn wait_for_room(&self) -> usize {
        poll_fn(|_| match self.buffer.borrow().room() {
            0 => Poll::Pending,
            room => Poll::Ready(room),
        })
        .await
    }

    pub async fn write_json(&mut self, value: &impl Serialize) {
        self.write(&json::to_string(value)).await;
    }

    /// Call it before each item of a JSON array. `items` counts them.
    pub async fn start_item(&mut self, items: &mut usize) {
        if *items > 0 {
            self.write(",").await;
        }
        *items += 1;
    }

    /// All the bytes so far, those that were sent included.
    pub fn written(&self) -> usize {
        self.written
    }
}

/// Runs the writing function, and gives what it writes.
struct Chunks {
    buffer: Rc<RefCell<Buffer>>,
    /// `None` once it has ended.
    writing: Option<LocalBoxFuture<'static, Answer<()>>>,
}

impl Chunks {
    fn new(
        first_chunk_bytes: usize,
        write: impl AsyncFnOnce(&mut Output) -> Answer<()> + 'static,
    ) -> Self {
        let buffer = Rc::new(RefCell::new(Buffer {
            bytes: Vec::new(),
            limit: first_chunk_bytes,
        }));
        let mut output = Output {
            buffer: buffer.clone(),
            written: 0,
        };
        Self {
            buffer,
            writing: Some(Box::pin(async move { write(&mut output).await })),
        }
    }
}

impl Stream for Chunks {
    type Item = Answer<Bytes>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Some(writing) = &mut self.writing else {
            return Poll::Ready(None);
        };

        if let Poll::Ready(result) = writing.as_mut().poll(cx) {
            self.writing = None;
            return Poll::Ready(Some(result.map(|()| self.buffer.borrow_mut().take())));
        }

        let mut buffer = self.buffer.borrow_mut();
        if buffer.room() > 0 {
            // It waits for something else, such as the database.
            return Poll::Pending;
        }
        Poll::Ready(Some(Ok(buffer.take_and_go_on())))
    }
}

/// A body that is sent while it is written. A failure cuts the connection, so that the client
/// cannot take a part for the whole.
pub fn streamed(write: impl AsyncFnOnce(&mut Output) -> Answer<()> + 'static) -> BoxBody {
    BoxBody::new(BodyStream::new(Chunks::new(CHUNK_BYTES, write)))
}

/// A whole body if it turns out short, and else a [`streamed`] one. A failure in its first
/// megabyte is an ordinary error.
pub async fn whole_or_streamed(
    write: impl AsyncFnOnce(&mut Output) -> Answer<()> + 'static,
) -> Answer<BoxBody> {
    let mut chunks = Chunks::new(WHOLE_ANSWER_BYTES, write);
    let first = chunks.next().await.transpose()?.unwrap_or_default();
    if chunks.writing.is_none() {
        return Ok(BoxBody::new(first));
    }

    let all = stream::iter([Ok(first)]).chain(chunks);
    Ok(BoxBody::new(BodyStream::new(all)))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use actix_web::{
        body::{BodySize, MessageBody, to_bytes},
        rt::task::yield_now,
    };
    use mcpdex_service::Problem;

    use super::*;

    async fn body_of(text: String, ending: Answer<()>) -> Answer<BoxBody> {
        whole_or_streamed(async move |output| {
            yield_now().await;
            output.write(&text).await;
            yield_now().await;
            ending
        })
        .await
    }

    #[actix_web::test]
    async fn only_a_long_answer_is_streamed_and_both_are_complete() {
        for (chars, is_streamed) in [(0, false), (1000, false), (WHOLE_ANSWER_BYTES, true)] {
            let text = "日".repeat(chars);
            let body = body_of(text.clone(), Ok(())).await.unwrap();

            assert_eq!(body.size() == BodySize::Stream, is_streamed);
            assert_eq!(to_bytes(body).await.unwrap(), text);
        }
    }

    #[actix_web::test]
    async fn a_flushed_answer_is_streamed_and_complete() {
        let body = whole_or_streamed(async |output| {
            output.write("[").await;
            output.flush().await;
            output.flush().await;
            output.write("]").await;
            Ok(())
        });
        let body = body.await.unwrap();

        assert_eq!(body.size(), BodySize::Stream);
        assert_eq!(to_bytes(body).await.unwrap(), "[]");
    }

    #[actix_web::test]
    async fn a_failure_is_never_taken_for_the_end() {
        let failure = || Err(Problem::new(503, "lost"));
        assert!(body_of("x".into(), failure()).await.is_err());

        let long = "x".repeat(2 * WHOLE_ANSWER_BYTES);
        let body = body_of(long, failure()).await.unwrap();
        assert!(to_bytes(body).await.is_err());
    }

    #[actix_web::test]
    async fn the_writer_waits_for_the_client() {
        let lines = Rc::new(Cell::new(0));
        let counter = lines.clone();
        let mut chunks = Chunks::new(CHUNK_BYTES, async move |output| {
            for _ in 0..1000 {
                output.write(&"x".repeat(1024)).await;
                counter.set(counter.get() + 1);
            }
            Ok(())
        });

        assert_eq!(chunks.next().await.unwrap().unwrap().len(), CHUNK_BYTES);
        assert_eq!(lines.get(), CHUNK_BYTES / 1024);
    }
}
