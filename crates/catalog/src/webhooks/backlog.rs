//! The changes that a webhook has yet to get.

use mcpdex_model::{
    change::{Change, ChangeKind},
    collection::UNLISTED_PREFIX,
};

use crate::{Catalog, Result, WebhookFilter, error::parse_text};

/// The kinds whose older texts are pruned.
const PRUNED_KINDS: [ChangeKind; 4] = [
    ChangeKind::Changed,
    ChangeKind::Outcome,
    ChangeKind::FindingAppeared,
    ChangeKind::FindingCleared,
];
const PRUNED_MESSAGE: &str = "The text of this change is no longer kept";

#[derive(sqlx::FromRow)]
struct PrunedRow {
    seq: i64,
    kind: String,
}

impl Catalog {
    /// Like [`Catalog::unconcealed_changes_after`]. But a change whose text is gone keeps its kind
    /// if the filter takes that, so that a receiver which fell behind still hears of it.
    pub async fn backlog(
        &self,
        filter: &WebhookFilter,
        after: i64,
        limit: usize,
    ) -> Result<Vec<Change>> {
        let mut changes = self.unconcealed_changes_after(after, limit).await?;
        let last_redacted = changes
            .iter()
            .rfind(|change| change.kind == ChangeKind::Redacted);
        let Some(through) = last_redacted.map(|change| change.seq) else {
            return Ok(changes);
        };

        for row in self.pruned_between(after, through).await? {
            let kind: ChangeKind = parse_text(&row.kind)?;
            let is_wanted = filter.kinds.is_empty() || filter.kinds.contains(&kind);
            if is_wanted
                && let Ok(index) = changes.binary_search_by_key(&row.seq, |change| change.seq)
                && changes[index].kind == ChangeKind::Redacted
            {
                changes[index].kind = kind;
                changes[index].detail.message = Some(PRUNED_MESSAGE.to_owned());
            }
        }
        Ok(changes)
    }

    /// It leaves out the servers that are only asked for, of which the log tells nothing.
    async fn pruned_between(&self, after: i64, through: i64) -> Result<Vec<PrunedRow>> {
        let query = sql!(
            "SELECT seq, kind FROM changes c
             WHERE seq > ? AND seq <= ?
               AND NOT EXISTS (SELECT 1 FROM details WHERE id = c.detail)
               AND (LOWER(name) NOT LIKE ? OR EXISTS (SELECT 1 FROM members m WHERE m.name = c.name))",
            after,
            through,
            format!("{UNLISTED_PREFIX}%"),
        )
        .bind_list(" AND kind IN ", PRUNED_KINDS.map(|kind| kind.as_str()));
        query.all(self).await
    }
}
