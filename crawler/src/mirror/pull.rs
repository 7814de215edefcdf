//! One pull from one source, from its first page to its end.

use std::collections::HashSet;

use anyhow::Result;
use mcpdex_catalog::{ImportCounts, MirrorState, Pull};
use mcpdex_model::{Entry, Timestamp, VersionId};

use super::{
    Batch, Source, Walk, rules,
    upstream::{Lookup, refused_with},
};
use crate::Worker;

/// After this many look-ups in a row have failed, the source is asked for no more in this pull.
const MAX_FAILED_LOOKUPS: usize = 10;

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
        unreadable: HashSet::new(),
    };
    puller.pull_pages(&mut pull).await?;
    if rules::is_full(&pull) {
        puller.reconcile(&pull).await?;
    }
    puller.displace_other_sources().await?;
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
    /// The source lists these, but their entries were skipped.
    unreadable: HashSet<VersionId>,
}

/// The versions that the source did not give when it was asked for them by name.
#[derive(Default)]
struct NotGiven {
    gone: Vec<VersionId>,
    /// It gave no clear answer.
    unknown: Vec<VersionId>,
}

impl Puller<'_> {
    async fn pull_pages(&mut self, pull: &mut Pull) -> Result<()> {
        let settings = &self.worker.settings.mirror;
        let source = self.source;
        let mut walk = Walk::new(&source.upstream, pull.cursor.clone(), pull.since);

        loop {
            let mut batch = self.fetch_batch(&mut walk, pull).await?;
            for skipped in &batch.skipped {
                let why = skipped.to_string();
                tracing::warn!(source = source.name(), why, "An entry was skipped.");
                self.unreadable.extend(skipped.id.clone());
            }

            if let Some(end) = &batch.end {
                rules::advance(pull, end);
            }
            self.state.pull = Some(pull.clone());
            batch
                .entries
                .retain(|entry| settings.includes(entry.name()));
            self.store(&batch.entries).await?;

            if batch.is_last() {
                return Ok(());
            }
        }
    }

    async fn fetch_batch(&mut self, walk: &mut Walk<'_>, pull: &Pull) -> Result<Batch> {
        let error = match walk.next_batch().await {
            Ok(batch) => return Ok(batch),
            Err(error) => error,
        };

        let refused_cursor =
            pull.cursor.is_some() && matches!(refused_with(&error), Some(400 | 410 | 422));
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
        let (mut missing, excluded): (Vec<_>, Vec<_>) = not_pulled
            .into_iter()
            .partition(|id| settings.includes(&id.name));
        catalog
            .retire_mirrored(&excluded, "This name is no longer mirrored")
            .await?;

        missing.retain(|id| !self.unreadable.contains(id));
        if rules::has_lost_most_entries(pull, missing.len()) {
            tracing::warn!(
                source = self.source.name(),
                missing = missing.len(),
                "The source has lost most of its entries, so they are kept here."
            );
            return Ok(());
        }

        let not_given = self.ask_by_name(missing).await?;
        if !not_given.unknown.is_empty() {
            tracing::warn!(
                source = self.source.name(),
                versions = not_given.unknown.len(),
                "Some versions that the source no longer lists are kept until the next full pull."
            );
        }
        catalog
            .retire_mirrored(&not_given.gone, "The source no longer has this version")
            .await?;
        Ok(())
    }

    /// A name has one source. What another brought of this one's names goes only when the pull has
    /// ended, since the other may be this same registry under an earlier URL.
    async fn displace_other_sources(&mut self) -> Result<()> {
        let catalog = &self.worker.catalog;
        let source = self.source.for_catalog();

        let displaced = catalog.displaced_by(&source).await?;
        let NotGiven { gone, unknown } = self.ask_by_name(displaced).await?;
        let versions = [gone, unknown].concat();
        catalog
            .retire_mirrored(&versions, "This name now comes from another source")
            .await?;
        Ok(())
    }

    /// A list that changes between pages can skip a version. Those that the source has are stored.
    async fn ask_by_name(&mut self, versions: Vec<VersionId>) -> Result<NotGiven> {
        let source = self.source;
        let mut not_given = NotGiven::default();
        let mut failures = 0;

        for id in versions {
            if failures == MAX_FAILED_LOOKUPS {
                not_given.unknown.push(id);
                continue;
            }

            let lookup = source.upstream.version(&id).await;
            failures = if lookup.is_ok() { 0 } else { failures + 1 };
            let why = match lookup {
                Ok(Lookup::Found(entry)) => {
                    self.store(&[*entry]).await?;
                    continue;
                }
                Ok(Lookup::Gone(status)) => {
                    tracing::info!(source = source.name(), %id, status, "A version is gone.");
                    not_given.gone.push(id);
                    continue;
                }
                Ok(Lookup::Unusable) => "the answer is not that version".to_owned(),
                Err(error) => format!("{error:#}"),
            };
            tracing::warn!(source = source.name(), %id, why, "A version could not be looked up.");
            not_given.unknown.push(id);
        }
        Ok(not_given)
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
