//! Lists of changes. Each is bounded in number and in size.

use std::cmp::Reverse;

use mcpdex_model::{
    Namespace, ServerName,
    change::{Change, ChangeKind},
    diff::sort_gravest_first,
};

use super::rows::{ChangeRow, NOT_REDACTED, Reader, not_unlisted, select};
use crate::{Catalog, Result, owned::names_matching};

/// A list is full after the change with which its details reach this size.
pub(super) const PAGE_BYTES: usize = 1 << 20;

pub struct HistoryPage {
    /// Newest first.
    pub changes: Vec<Change>,
    /// The `before` of the next page, if there is one.
    pub next_before: Option<i64>,
}

impl Catalog {
    /// Oldest first. It stops short of `limit` if the changes are large, so only an empty list
    /// means that there are no more.
    pub async fn changes_after(&self, seq: i64, limit: usize) -> Result<Vec<Change>> {
        let changes = self.whole_changes_after(seq, limit).await?;
        Ok(changes
            .into_iter()
            .map(Change::concealed_if_unlisted)
            .collect())
    }

    /// Like [`Catalog::changes_after`], with the changes of unlisted servers as their collection's
    /// readers may see them. The caller has to keep those to their collection.
    pub async fn unconcealed_changes_after(&self, seq: i64, limit: usize) -> Result<Vec<Change>> {
        let mut changes = self.whole_changes_after(seq, limit).await?;
        for change in &mut changes {
            self.redact_if_only_requested(change).await?;
        }
        Ok(changes)
    }

    async fn whole_changes_after(&self, seq: i64, limit: usize) -> Result<Vec<Change>> {
        let query = select().bind(" WHERE seq > ", seq).push(" ORDER BY seq");
        let rows = query.limit(limit).all(self).await?;
        self.read_until_full(rows).await
    }

    /// What happened to a server and to the namespaces that it was published under. The page stops
    /// short of `limit` if the changes are large.
    pub async fn history_page(
        &self,
        name: &ServerName,
        before: Option<i64>,
        limit: usize,
    ) -> Result<HistoryPage> {
        // One more than fits tells whether there is a next page.
        let mut rows = self.history_rows(name, before, limit + 1).await?;
        let found = rows.len();
        rows.truncate(limit);

        let changes = self.read_until_full(rows).await?;
        let next_before = match changes.last() {
            Some(last) if changes.len() < found => Some(last.seq),
            _ => None,
        };
        Ok(HistoryPage {
            changes,
            next_before,
        })
    }

    /// The newest of a server's history, as [`Catalog::history_overview`] gives it.
    pub async fn recent_history(&self, name: &ServerName, limit: usize) -> Result<Vec<Change>> {
        Ok(self.history_overview(name, None, limit).await?.changes)
    }

    /// A full page of a server's history, with the gravest differences of each change first. If
    /// many changes are large, the older of those come without their differences.
    pub async fn history_overview(
        &self,
        name: &ServerName,
        before: Option<i64>,
        limit: usize,
    ) -> Result<HistoryPage> {
        let rows = self.history_rows(name, before, limit + 1).await?;
        self.read_overview(rows, limit).await
    }

    /// Like [`Catalog::history_overview`], for the changes of these kinds to any listed server.
    pub async fn changes_overview(
        &self,
        kinds: &[ChangeKind],
        before: Option<i64>,
        limit: usize,
    ) -> Result<HistoryPage> {
        // With one query for each kind, an index gives the order, and the log is never sorted.
        let mut rows: Vec<ChangeRow> = Vec::new();
        for kind in kinds {
            let query = select()
                .bind(" WHERE kind = ", kind.as_str())
                .bind(" AND seq < ", before.unwrap_or(i64::MAX))
                .push(NOT_REDACTED)
                .append(not_unlisted())
                .push(" ORDER BY seq DESC");
            rows.extend(query.limit(limit + 1).all(self).await?);
        }

        rows.sort_by_key(|row| Reverse(row.seq));
        self.read_overview(rows, limit).await
    }

    /// Like [`Catalog::history_overview`], for the changes of these kinds to a namespace, to its
    /// servers, and to the namespaces that those were published under.
    pub async fn namespace_overview(
        &self,
        namespace: &Namespace,
        kinds: &[ChangeKind],
        before: Option<i64>,
        limit: usize,
    ) -> Result<HistoryPage> {
        let patterns = [format!("{namespace}/*")];

        // Only numbers are sorted, and they are found by name, however long the log is.
        let numbers = sql!("WITH names (name) AS (")
            .append(names_matching(&patterns))
            .push(
                ") SELECT seq FROM changes LEFT JOIN details ON id = detail
                   WHERE name IN (SELECT name FROM names
                                  UNION SELECT proof FROM versions
                                        WHERE name IN (SELECT name FROM names)",
            )
            .bind(" UNION SELECT ", namespace.to_lower_case())
            .bind_list(
                ") AND kind || '' IN ",
                kinds.iter().map(|kind| kind.as_str()),
            )
            .bind(" AND seq + 0 < ", before.unwrap_or(i64::MAX))
            .push(NOT_REDACTED)
            .push(" ORDER BY seq + 0 DESC");
        let numbers: Vec<i64> = numbers.limit(limit + 1).column(self).await?;

        let query = select().bind_list(" WHERE seq IN ", numbers);
        let rows = query.push(" ORDER BY seq DESC").all(self).await?;
        self.read_overview(rows, limit).await
    }

    /// One change that is not of an unlisted server, with its gravest differences first.
    pub async fn change(&self, seq: i64) -> Result<Option<Change>> {
        let query = select().bind(" WHERE seq = ", seq).push(NOT_REDACTED);
        let rows = query.append(not_unlisted()).all(self).await?;
        Ok(self.read_overview(rows, 1).await?.changes.pop())
    }

    async fn history_rows(
        &self,
        name: &ServerName,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<ChangeRow>> {
        let namespaces = sql!(
            "SELECT DISTINCT proof FROM versions WHERE name = ? AND proof IS NOT NULL",
            name
        );
        let mut names: Vec<String> = namespaces.column(self).await?;
        names.push(name.to_string());

        let query = select()
            .bind_list(" WHERE kind <> 'refreshed' AND name IN ", names)
            .bind(" AND seq < ", before.unwrap_or(i64::MAX))
            .push(NOT_REDACTED)
            .push(" ORDER BY seq DESC");
        query.limit(limit).all(self).await
    }

    async fn read_until_full(&self, rows: Vec<ChangeRow>) -> Result<Vec<Change>> {
        let mut reader = Reader::new(self, PAGE_BYTES);
        let mut changes = Vec::new();
        for row in rows {
            changes.push(reader.read(row).await?);
            if reader.is_full() {
                break;
            }
        }
        Ok(changes)
    }

    /// A row beyond `limit` tells that there is a next page.
    async fn read_overview(&self, rows: Vec<ChangeRow>, limit: usize) -> Result<HistoryPage> {
        let has_more = rows.len() > limit;
        let mut reader = Reader::new(self, PAGE_BYTES);

        let mut changes = Vec::new();
        for row in rows.into_iter().take(limit) {
            let mut change = reader.read(row).await?;
            sort_gravest_first(&mut change.detail.differences);
            changes.push(change);
        }
        let next_before = match changes.last() {
            Some(last) if has_more => Some(last.seq),
            _ => None,
        };
        Ok(HistoryPage {
            changes,
            next_before,
        })
    }
}
