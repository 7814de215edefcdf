//! Reads another registry's list from page to page, with little of it in memory at once.

use std::collections::HashSet;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use futures_util::{StreamExt, stream::BoxStream};
use mcpdex_model::Timestamp;
use mcpdex_net::NetError;

use super::{
    page::{Batch, PageEnd},
    splitter::Splitter,
    upstream::{Failure, Upstream, add_advice, refused_with},
};

const PAGE_SIZE: usize = 100;
/// After each failure, the size that is asked for is divided by this.
const SHRINK_FACTOR: usize = 4;
/// A batch ends early once it has this many entries, or their text is this long.
const BATCH_ENTRIES: usize = 1000;
const BATCH_BYTES: usize = 4 << 20;

pub struct Walk<'a> {
    upstream: &'a Upstream,
    /// Of the page that is being read.
    cursor: Option<String>,
    since: Option<Timestamp>,
    visited: VisitedCursors,
    /// What each page is first asked for with. It shrinks only if the source refuses it.
    usual_size: usize,
    size: usize,
    /// At the page that is being read. The first is 1.
    attempt: u32,
    open: Option<OpenPage>,
}

struct OpenPage {
    body: BoxStream<'static, Result<Bytes, NetError>>,
    splitter: Splitter,
    served_at: Option<Timestamp>,
    entries: usize,
}

impl<'a> Walk<'a> {
    /// Through all versions, or with `since` through those that changed after that time.
    pub fn new(upstream: &'a Upstream, cursor: Option<String>, since: Option<Timestamp>) -> Self {
        Self {
            upstream,
            cursor,
            since,
            visited: VisitedCursors::default(),
            usual_size: PAGE_SIZE,
            size: PAGE_SIZE,
            attempt: 1,
            open: None,
        }
    }

    /// Call it until [`Batch::is_last`]. If a large page breaks off, its first entries come again.
    pub async fn next_batch(&mut self) -> Result<Batch> {
        loop {
            match self.read_batch().await {
                Ok(batch) => return Ok(batch),
                Err(failure) => self.prepare_to_retry(failure).await.map_err(add_advice)?,
            }
        }
    }

    /// The source may fail because the page is too much for it, so the next attempt asks for less.
    async fn prepare_to_retry(&mut self, failure: Failure) -> Result<()> {
        let smaller = (self.size / SHRINK_FACTOR).max(1);

        if smaller < self.size && may_refuse_size(&failure) {
            self.usual_size = smaller;
        } else {
            failure.wait_to_retry(self.attempt).await?;
            self.attempt += 1;
        }
        self.size = smaller;
        Ok(())
    }

    async fn read_batch(&mut self) -> Result<Batch, Failure> {
        let mut page = match self.open.take() {
            Some(page) => page,
            None => self.open_page().await?,
        };
        let mut batch = Batch::default();
        let mut bytes = 0;

        while let Some(chunk) = page.body.next().await {
            let chunk = chunk.map_err(Failure::from_net_error)?;
            for text in page.splitter.push(&chunk).map_err(Failure::Permanent)? {
                bytes += text.len();
                batch.add(&text);
            }

            if bytes >= BATCH_BYTES || batch.entries.len() + batch.skipped.len() >= BATCH_ENTRIES {
                page.entries += batch.entries.len();
                self.open = Some(page);
                return Ok(batch);
            }
        }

        page.entries += batch.entries.len();
        batch.end = Some(self.end_page(page)?);
        Ok(batch)
    }

    async fn open_page(&mut self) -> Result<OpenPage, Failure> {
        let upstream = self.upstream;
        let url = upstream.page_url(self.size, self.cursor.as_deref(), self.since);
        let response = upstream.send(&url.map_err(Failure::Permanent)?).await?;

        Ok(OpenPage {
            served_at: response.header("date").and_then(Timestamp::from_http_date),
            body: response.stream().boxed(),
            splitter: Splitter::default(),
            entries: 0,
        })
    }

    fn end_page(&mut self, page: OpenPage) -> Result<PageEnd, Failure> {
        if page.splitter.is_in_list() {
            return Err(Failure::Temporary {
                why: "its list of servers is cut short or damaged".into(),
                retry_after: None,
            });
        }

        let next_cursor = page.splitter.next_cursor().map_err(Failure::Permanent)?;
        if next_cursor.is_some() && next_cursor == self.cursor {
            return Err(Failure::Permanent(anyhow!("it gave the same cursor again")));
        }

        self.cursor = self.visited.unless_visited(next_cursor);
        self.size = self.usual_size;
        self.attempt = 1;
        Ok(PageEnd {
            entries: page.entries,
            next_cursor: self.cursor.clone(),
            served_at: page.served_at,
        })
    }
}

fn may_refuse_size(failure: &Failure) -> bool {
    let Failure::Permanent(error) = failure else {
        return false;
    };
    matches!(refused_with(error), Some(400 | 413 | 422))
}

/// The cursors that one walk has followed.
#[derive(Default)]
struct VisitedCursors(HashSet<String>);

impl VisitedCursors {
    /// Cursors that go in a circle end the walk.
    fn unless_visited(&mut self, cursor: Option<String>) -> Option<String> {
        cursor.filter(|cursor| self.0.insert(cursor.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cursors_that_go_in_a_circle_end_the_walk() {
        let mut visited = VisitedCursors::default();

        for (next, expected) in [("a", Some("a")), ("b", Some("b")), ("a", None)] {
            let followed = visited.unless_visited(Some(next.into()));
            assert_eq!(followed.as_deref(), expected);
        }
    }
}
