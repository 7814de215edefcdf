//! Following a part of the log.

use mcpdex_model::{
    change::{Change, ChangeKind},
    collection::CollectionSpec,
};

use super::{
    pages::PAGE_BYTES,
    rows::{ChangeRow, Reader, select},
};
use crate::{Catalog, Result, WebhookFilter};

/// One page looks at no more of the log than this, however few changes pass.
const MAX_SCANNED: i64 = 20_000;
const ROWS_IN_A_BATCH: usize = 500;

pub struct FilteredChanges {
    /// Oldest first.
    pub changes: Vec<Change>,
    /// The last change that was given or passed over.
    pub next: i64,
}

impl Catalog {
    /// The changes in `(after, through]` that pass the filter. The page can be empty although more
    /// follow, but `next` always moves on until it reaches `through`.
    ///
    /// The changes of an unlisted server are concealed, unless the filter names its collection.
    pub async fn filtered_changes(
        &self,
        filter: &WebhookFilter,
        after: i64,
        through: i64,
        limit: usize,
    ) -> Result<FilteredChanges> {
        let collections = self.collections().await?.into_iter();
        let specs: Vec<CollectionSpec> = collections.map(|found| found.spec).collect();
        let end = through.min(after.saturating_add(MAX_SCANNED));

        let mut reader = Reader::new(self, PAGE_BYTES);
        let mut page = FilteredChanges {
            changes: Vec::new(),
            next: after,
        };
        while page.next < end {
            let rows = self.rows_of_kinds(&filter.kinds, page.next, end).await?;
            if rows.is_empty() {
                page.next = end;
            }

            for row in rows {
                page.next = row.seq;
                if !filter.takes_name(&row.name) {
                    continue;
                }
                let mut change = reader.read(row).await?;
                self.redact_if_only_requested(&mut change).await?;
                page.changes.extend(passed(change, filter, &specs));
                if page.changes.len() >= limit || reader.is_full() {
                    return Ok(page);
                }
            }
        }
        Ok(page)
    }

    async fn rows_of_kinds(
        &self,
        kinds: &[ChangeKind],
        after: i64,
        through: i64,
    ) -> Result<Vec<ChangeRow>> {
        let mut query = select()
            .bind(" WHERE seq > ", after)
            .bind(" AND seq <= ", through);
        // No row has the kind `redacted`: a change gets it when it is read.
        if !kinds.is_empty() && !kinds.contains(&ChangeKind::Redacted) {
            query = query.bind_list(" AND kind IN ", kinds.iter().map(|kind| kind.as_str()));
        }
        let query = query.push(" ORDER BY seq").limit(ROWS_IN_A_BATCH);
        query.all(self).await
    }
}

/// Unlike a webhook, it keeps side effects, because a follower needs every write.
fn passed(mut change: Change, filter: &WebhookFilter, specs: &[CollectionSpec]) -> Option<Change> {
    if filter.collections.is_empty() {
        change = change.concealed_if_unlisted();
    }

    let has_kind = filter.kinds.is_empty() || filter.kinds.contains(&change.kind);
    let passes =
        has_kind && filter.takes_name(&change.name) && filter.takes_collection(&change, specs);
    passes.then_some(change)
}
