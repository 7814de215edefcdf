//! One pull from one source, from its first page to its end.

use anyhow::Result;
use mcpdex_catalog::{ImportCounts, MirrorState, Pull};
use mcpdex_model::{Entry, Timestamp, VersionId};

use super::{
    Page, Source, VisitedCursors, rules,
    upstream::{Lookup, refused_with},
};
use crate::Worker;

pub async fn run(worker: &Worker, source: &Source) -> Result<()> {
    let settings = &worker.settings.mirror;
    let now = Timestamp::now();
    let state = stored_state(worker, source).await?;
    let filter = rules::filter_key(settings, &source.outranked_by);
    let mut pull = rules::start_or_resume(&state, filter, settings.mirror_reconcile, now);

    let mut puller = Puller {
        worker,
        source,
        state,
        counts: ImportCounts::default(),
    };
    puller.pull_pages(&mut pull).await?;
    if rules::is_full(&pull) {
        puller.reconcile(&pull).await?;
    }
    puller.finish(&pull).await
}

async fn stored_state(worker: &Worker, source: &Source) -> Result<MirrorState> {
    let mirrors = worker.catalog.mirrors().await?;
    let mirror = mirrors
        .into_iter()
        .find(|mirror| mirror.source == source.name());

    Ok(mirror.map(|mirror| mirror.state).unwrap_or_default())
}

struct Puller<'a> {
    worker: &'a Worker,
    source: &'a Source,
    /// Stored with each page, so that a crash costs at most one page.
    state: MirrorState,
    counts: ImportCounts,
}

impl Puller<'_> {
    async fn pull_pages(&mut self, pull: &mut Pull) -> Result<()> {
        let settings = &self.worker.settings.mirror;
        let mut visited = VisitedCursors::default();

        loop {
            let mut page = self.fetch_page(pull).await?;
            for why in &page.errors {
                tracing::warn!(source = self.source.name(), why, "An entry was skipped.");
            }

            rules::advance(pull, &page, &mut visited);
            self.state.pull = Some(pull.clone());
            page.entries.retain(|entry| settings.includes(entry.name()));
            self.store(&page.entries).await?;

            if pull.cursor.is_none() {
                return Ok(());
            }
        }
    }

    async fn fetch_page(&mut self, pull: &Pull) -> Result<Page> {
        let cursor = pull.cursor.as_deref();
        let error = match self.source.upstream.page(cursor, pull.since).await {
            Ok(page) => return Ok(page),
            Err(error) => error,
        };

        let refused_cursor =
            cursor.is_some() && matches!(refused_with(&error), Some(400 | 410 | 422));
        if !refused_cursor {
            return Err(error);
        }

        self.state.pull = None;
        self.store(&[]).await?;
        Err(error.context("the source refused its own cursor, so the next pull starts over"))
    }

    /// Deals with the versions that we have and that a full pull did not bring.
    async fn reconcile(&mut self, pull: &Pull) -> Result<()> {
        let catalog = &self.worker.catalog;
        let settings = &self.worker.settings.mirror;

        let not_pulled = catalog
            .not_mirrored_since(self.source.name(), pull.started_at)
            .await?;
        let (missing, excluded): (Vec<_>, Vec<_>) = not_pulled
            .into_iter()
            .partition(|id| settings.includes(&id.name));
        catalog
            .retire_mirrored(&excluded, "This name is no longer mirrored")
            .await?;

        if rules::has_lost_most_entries(pull, missing.len()) {
            tracing::warn!(
                source = self.source.name(),
                missing = missing.len(),
                "The source has lost most of its entries, so they are kept here."
            );
            return Ok(());
        }

        for id in missing {
            self.recheck(id).await?;
        }
        Ok(())
    }

    /// A list that changes between pages can skip a version, so the source is asked for it by name.
    async fn recheck(&mut self, id: VersionId) -> Result<()> {
        match self.source.upstream.version(&id).await? {
            Lookup::Found(entry) => self.store(&[*entry]).await?,
            Lookup::NotFound => {
                self.worker
                    .catalog
                    .retire_mirrored(&[id], "The source no longer has this version")
                    .await?;
            }
            Lookup::Unusable => {}
        }
        Ok(())
    }

    async fn finish(mut self, pull: &Pull) -> Result<()> {
        rules::complete(&mut self.state, pull, Timestamp::now());
        self.store(&[]).await?;

        let ImportCounts { added, updated, .. } = self.counts;
        if rules::is_full(pull) || added + updated > 0 {
            tracing::info!(
                source = self.source.name(),
                added,
                updated,
                "A pull has ended."
            );
            self.worker.log_crawl_extent().await;
        }
        Ok(())
    }

    /// Stores the entries and the state in one transaction.
    async fn store(&mut self, entries: &[Entry]) -> Result<()> {
        let source = self.source.for_catalog();
        self.worker
            .catalog
            .store_mirrored(&source, entries, &self.state, &mut self.counts)
            .await?;
        Ok(())
    }
}
