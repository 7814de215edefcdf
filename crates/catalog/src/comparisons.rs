//! The differences between an approved list and a new one.
//!
//! The write that holds a server only notes which two lists differ. They are compared after its
//! commit, outside the write lock, and once for all the names that share them.

use std::sync::Arc;

use mcpdex_holds::{Departure, ListChange};
use mcpdex_model::{
    Digest,
    change::Detail,
    diff::{self, Difference},
    json,
    observation::ListKind,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::{sync::Mutex, task::spawn_blocking};

use crate::{
    Catalog, Result,
    recent_comparisons::Compared,
    tool_lists::{self, ItemList},
    tx::Tx,
};

/// A summary shows at most this many differences. A review pages through all of them.
const EXCERPT_LENGTH: usize = 200;
const EXCERPT_BYTES: usize = 256 << 10;

/// Two lists in memory can take a hundred megabytes, so each kind of work runs one at a time.
#[derive(Default)]
pub(crate) struct Turns {
    /// For comparing what is being stored, or has just been.
    pub storing: Mutex<()>,
    reviewing: Arc<Mutex<()>>,
}

/// The gravest of some differences.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Excerpt {
    pub differences: Vec<Difference>,
    pub omitted: usize,
}

/// How much of the stored differences a reader wants. Those beyond it are only counted.
#[derive(Debug, Clone, Copy)]
pub struct ExcerptBudget {
    /// Of one comparison.
    pub max_length: usize,
    /// Of all that are read with this budget.
    pub bytes_left: usize,
}

impl ExcerptBudget {
    pub const WHOLE: Self = Self {
        max_length: EXCERPT_LENGTH,
        bytes_left: usize::MAX,
    };

    /// Parses the first differences of a JSON array.
    fn take(&mut self, text: &str) -> Result<Vec<Difference>> {
        let mut differences = Vec::new();
        for json in serde_json::from_str::<Vec<&RawValue>>(text)?
            .into_iter()
            .take(self.max_length)
        {
            let Some(bytes_left) = self.bytes_left.checked_sub(json.get().len()) else {
                self.bytes_left = 0;
                break;
            };
            self.bytes_left = bytes_left;
            differences.push(serde_json::from_str(json.get())?);
        }
        Ok(differences)
    }
}

/// The detail of a `held` change as it is stored.
#[derive(Serialize, Deserialize)]
pub(crate) struct HeldDetail {
    /// Its differences are those outside the lists.
    #[serde(flatten)]
    pub detail: Detail,
    #[serde(default)]
    pub comparisons: Vec<Digest>,
}

#[derive(sqlx::FromRow)]
struct UnfinishedRow {
    #[sqlx(try_from = "String")]
    digest: Digest,
    list_before: Option<String>,
    list_after: String,
    is_after_cut_short: bool,
}

/// Two stored lists, by their keys.
#[derive(Clone, Copy)]
struct ListPair<'a> {
    /// `None` stands for an empty list.
    before: Option<&'a str>,
    after: &'a str,
    is_after_cut_short: bool,
}

impl<'a> From<&'a ListChange> for ListPair<'a> {
    fn from(change: &'a ListChange) -> Self {
        Self {
            before: change.before.as_ref().map(|list| list.stored_as.as_str()),
            after: &change.after.stored_as,
            is_after_cut_short: change.after.is_cut_short,
        }
    }
}

#[derive(sqlx::FromRow)]
struct ResultRow {
    total: Option<i64>,
    gravest: Option<String>,
}

impl Excerpt {
    /// No difference is ever cut: one that does not fit is omitted, with all that are less grave.
    fn of(mut differences: Vec<Difference>) -> Self {
        diff::sort_gravest_first(&mut differences);

        let length = fitting(&differences, EXCERPT_LENGTH, EXCERPT_BYTES);
        let omitted = differences.len() - length;
        differences.truncate(length);
        Self {
            differences,
            omitted,
        }
    }

    fn merged(parts: Vec<Self>) -> Self {
        let omitted_before: usize = parts.iter().map(|part| part.omitted).sum();
        let all = parts.into_iter().flat_map(|part| part.differences);

        let mut excerpt = Self::of(all.collect());
        excerpt.omitted += omitted_before;
        excerpt
    }
}

/// How many differences, from the first on, stay within both limits.
pub(crate) fn fitting(differences: &[Difference], max_length: usize, max_bytes: usize) -> usize {
    let mut bytes = 0;
    for (length, difference) in differences.iter().take(max_length).enumerate() {
        bytes += json::to_string(difference).len();
        if bytes > max_bytes {
            return length;
        }
    }
    differences.len().min(max_length)
}

impl Tx {
    /// Both lists have to be stored.
    pub async fn request_comparison(&mut self, change: &ListChange) -> Result<()> {
        let insert = sql!(
            "INSERT INTO comparisons (digest, list_before, list_after, is_after_cut_short)
             VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING",
            change.key(),
            change.before.as_ref().map(|list| &list.stored_as),
            &change.after.stored_as,
            change.after.is_cut_short,
        );
        self.has_new_comparisons |= insert.run(&mut *self).await? > 0;
        Ok(())
    }
}

impl Catalog {
    /// Follows a commit. If it fails or the process ends first, the first reader does the work.
    pub(crate) async fn finish_comparisons(&self) {
        if let Err(error) = self.try_to_finish_comparisons().await {
            tracing::warn!(%error, "Lists could not be compared now, and will be when they are read.");
        }
    }

    async fn try_to_finish_comparisons(&self) -> Result<()> {
        let _turn = self.comparison_turns.storing.lock().await;
        let unfinished = sql!(
            "SELECT digest, list_before, list_after, is_after_cut_short
             FROM comparisons WHERE list_after IS NOT NULL"
        );
        for row in unfinished.all(self).await? {
            self.finish_comparison(row).await?;
        }
        Ok(())
    }

    async fn finish_comparison(&self, row: UnfinishedRow) -> Result<()> {
        let pair = ListPair {
            before: row.list_before.as_deref(),
            after: &row.list_after,
            is_after_cut_short: row.is_after_cut_short,
        };
        let compared = self.compare(pair).await?;
        // The lists are gone only if another process has finished it, or has erased it.
        let Some(differences) = compared else {
            return Ok(());
        };
        let total = differences.len();
        let (gravest, differences) = spawn_blocking(move || sort_and_cut(differences)).await?;
        // Its review is likely to be read next.
        self.recent_comparisons
            .keep(row.digest.clone(), differences.into());
        let lists = row.list_before.iter().chain([&row.list_after]);
        let lists: Vec<Digest> = lists.filter_map(|digest| digest.parse().ok()).collect();

        let mut tx = self.begin().await?;
        let update = sql!(
            "UPDATE comparisons SET total = ?, gravest = ?, list_before = NULL, list_after = NULL
             WHERE digest = ?",
            total,
            gravest,
            row.digest,
        );
        update.run(&mut tx).await?;
        tx.delete_lists_if_unused(&lists).await?;
        tx.commit().await
    }

    /// `None` if either list is no longer stored.
    async fn compare(&self, pair: ListPair<'_>) -> Result<Option<Vec<Difference>>> {
        let before = match pair.before {
            Some(digest) => tool_lists::fetch_text(digest, self.into()).await?,
            None => Some(json::to_string(&ItemList::default())),
        };
        let after = tool_lists::fetch_text(pair.after, self.into()).await?;
        let (Some(before), Some(after)) = (before, after) else {
            return Ok(None);
        };

        let cut_lists = if pair.is_after_cut_short {
            ListKind::ALL
        } else {
            &[]
        };
        let compared = spawn_blocking(move || compare_texts(before, after, cut_lists)).await;
        Ok(Some(compared??))
    }

    /// Every difference of these lists. `None` if one of them has been replaced meanwhile.
    pub(crate) async fn all_differences(
        &self,
        changes: Vec<ListChange>,
    ) -> Result<Option<Vec<Compared>>> {
        let mut all = Vec::new();
        for change in changes {
            let compared = match self.recent_comparisons.get(&change.key()) {
                Some(recent) => Some(recent),
                None => self.compare_in_turn(change).await?,
            };
            match compared {
                Some(differences) => all.push(differences),
                None => return Ok(None),
            }
        }
        Ok(Some(all))
    }

    async fn compare_in_turn(&self, change: ListChange) -> Result<Option<Compared>> {
        let turn = self.comparison_turns.reviewing.clone().lock_owned().await;
        let catalog = self.clone();

        // A task of its own keeps the turn until the work ends, even if the request is dropped.
        let task = tokio::spawn(async move {
            let compared = catalog.compare_and_keep(&change).await;
            drop(turn);
            compared
        });
        task.await?
    }

    async fn compare_and_keep(&self, change: &ListChange) -> Result<Option<Compared>> {
        // Whoever had the turn before may have compared the same lists.
        let key = change.key();
        if let Some(recent) = self.recent_comparisons.get(&key) {
            return Ok(Some(recent));
        }

        let Some(differences) = self.compare(change.into()).await? else {
            return Ok(None);
        };
        let compared = Compared::from(differences);
        self.recent_comparisons.keep(key, compared.clone());
        Ok(Some(compared))
    }

    /// `None` if a list of the departure has been replaced meanwhile.
    pub(crate) async fn excerpt(
        &self,
        departure: &Departure,
        budget: &mut ExcerptBudget,
    ) -> Result<Option<Excerpt>> {
        let differences = departure.differences.clone();
        let keys: Vec<Digest> = departure.list_changes.iter().map(ListChange::key).collect();
        self.excerpt_with(differences, &keys, budget).await
    }

    async fn excerpt_with(
        &self,
        differences: Vec<Difference>,
        comparisons: &[Digest],
        budget: &mut ExcerptBudget,
    ) -> Result<Option<Excerpt>> {
        let own = Excerpt {
            differences,
            omitted: 0,
        };
        // They are few, or else they are from format 1, whose holds are shown as they were written.
        if comparisons.is_empty() {
            return Ok(Some(own));
        }

        let mut parts = vec![own];
        for digest in comparisons {
            match self.comparison(digest, budget).await? {
                Some(part) => parts.push(part),
                None => return Ok(None),
            }
        }
        Ok(Some(Excerpt::merged(parts)))
    }

    async fn comparison(
        &self,
        digest: &Digest,
        budget: &mut ExcerptBudget,
    ) -> Result<Option<Excerpt>> {
        // Once the budget is spent, only the total is read.
        let query = || {
            sql!(
                "SELECT total, CASE WHEN ? THEN gravest WHEN total IS NOT NULL THEN '[]' END AS gravest
                 FROM comparisons WHERE digest = ?",
                budget.bytes_left > 0,
                digest
            )
        };
        let mut row: Option<ResultRow> = query().optional(self).await?;
        if row.as_ref().is_some_and(|row| row.gravest.is_none()) {
            self.try_to_finish_comparisons().await?;
            row = query().optional(self).await?;
        }

        let Some(ResultRow {
            total: Some(total),
            gravest: Some(gravest),
        }) = row
        else {
            return Ok(None);
        };
        let differences = budget.take(&gravest)?;
        let omitted = usize::try_from(total)
            .unwrap_or(0)
            .saturating_sub(differences.len());
        Ok(Some(Excerpt {
            differences,
            omitted,
        }))
    }

    /// The detail of a `held` change, with the gravest differences of its lists.
    pub(crate) async fn read_held_detail(
        &self,
        body: &str,
        mut budget: ExcerptBudget,
    ) -> Result<Detail> {
        let HeldDetail {
            mut detail,
            comparisons,
        } = serde_json::from_str(body)?;

        // A comparison is missing only while the change is being erased.
        let own = std::mem::take(&mut detail.differences);
        let excerpt = self
            .excerpt_with(own, &comparisons, &mut budget)
            .await?
            .unwrap_or_default();

        let omitted = detail.omitted.unwrap_or(0) + excerpt.omitted;
        detail.omitted = (omitted > 0).then_some(omitted);
        detail.differences = excerpt.differences;
        Ok(detail)
    }
}

/// The JSON of the gravest, and all of them with the gravest first.
fn sort_and_cut(mut differences: Vec<Difference>) -> (String, Vec<Difference>) {
    diff::sort_gravest_first(&mut differences);
    let length = fitting(&differences, EXCERPT_LENGTH, EXCERPT_BYTES);
    (json::to_string(&&differences[..length]), differences)
}

fn compare_texts(before: String, after: String, cut_lists: &[ListKind]) -> Result<Vec<Difference>> {
    // Each text is freed as soon as it is parsed.
    let parse = |text: String| serde_json::from_str(&text).map(ItemList::into_observation);
    let before = parse(before)?;
    let mut after = parse(after)?;
    after.truncated = cut_lists.to_vec();
    Ok(diff::between(&before, &after))
}

#[cfg(test)]
mod tests {
    use mcpdex_model::diff::DifferenceKind;

    use super::*;

    fn difference(kind: DifferenceKind, bytes: usize) -> Difference {
        Difference::new(kind, "".into(), "x".repeat(bytes).into())
    }

    #[test]
    fn an_excerpt_keeps_the_gravest_and_counts_the_rest() {
        let mut tools = vec![difference(DifferenceKind::Description, 1); 210];
        tools.push(difference(DifferenceKind::ToolAdded, 1));
        let remotes = vec![difference(DifferenceKind::Remotes, 1)];

        let excerpt = Excerpt::merged(vec![Excerpt::of(tools), Excerpt::of(remotes)]);
        assert_eq!(excerpt.differences[0].kind, DifferenceKind::Remotes);
        assert_eq!(excerpt.differences[1].kind, DifferenceKind::ToolAdded);
        assert_eq!(excerpt.differences.len(), 200);
        assert_eq!(excerpt.omitted, 12);
    }

    #[test]
    fn a_lesser_difference_does_not_stand_in_for_one_that_is_too_long() {
        let excerpt = Excerpt::of(vec![
            difference(DifferenceKind::Description, 1),
            difference(DifferenceKind::ToolAdded, EXCERPT_BYTES),
        ]);
        assert_eq!(
            excerpt,
            Excerpt {
                differences: Vec::new(),
                omitted: 2
            }
        );
    }
}
