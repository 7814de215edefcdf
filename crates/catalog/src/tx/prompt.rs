//! Keeps a write from holding the lock while it waits for a thread.
//!
//! Jobs run at a low priority, in a queue with hundreds of others, and requests share their threads
//! too. A write that went to the back of a queue after each statement would keep all others waiting.

use futures_util::future::BoxFuture;

use super::Tx;
use crate::{Catalog, Result};

impl Catalog {
    /// Runs a write on the runtime that opened the catalogue, which has little else to do.
    /// The write goes on even if its caller is dropped.
    pub(crate) async fn promptly<T, F>(&self, write: impl FnOnce(Catalog) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let task = self.foreground.spawn(write(self.clone()));
        task.await?
    }

    /// Like [`Catalog::promptly`], and commits. What follows a commit can be slow, and runs on
    /// the caller's thread.
    pub(crate) async fn commit_promptly<T: Send + 'static>(
        &self,
        write: impl for<'a> FnOnce(&'a mut Tx) -> BoxFuture<'a, Result<T>> + Send + 'static,
    ) -> Result<T> {
        let writing = self.promptly(|catalog| async move {
            let mut tx = catalog.begin().await?;
            let written = write(&mut tx).await?;
            Ok((written, tx.commit_only().await?))
        });

        let (written, committed) = writing.await?;
        committed.follow_up().await;
        Ok(written)
    }
}
