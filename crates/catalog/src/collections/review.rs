//! Every difference that approving a member would accept, page by page.

use mcpdex_holds::ListChange;
use mcpdex_model::{
    ServerName, Timestamp,
    collection::CollectionSpec,
    diff::{self, Difference},
};

use super::{
    Background, ExpectedDigest, Member,
    approve::nothing_to_approve,
    facts::FactsLoader,
    members::{Candidate, facts_keep_moving},
};
use crate::{
    Catalog, CatalogError, ExcerptBudget, Result, comparisons::fitting,
    recent_comparisons::Compared,
};

#[derive(Debug)]
pub struct ReviewPage {
    pub member: Member,
    pub background: Background,
    /// The gravest first, and each of them whole. A list that was never approved counts as added.
    pub differences: Vec<Difference>,
    /// On all pages together.
    pub total: usize,
    /// Where the next page starts, unless this is the last.
    pub next_offset: Option<usize>,
    /// Its lists are longer than the range allows, so there may be more than `total` differences.
    pub is_excerpt: bool,
}

/// Which differences of a review are wanted.
#[derive(Debug, Clone)]
pub struct ReviewRange {
    pub offset: usize,
    pub max_length: usize,
    /// A page has at least one difference, however long that is.
    pub max_bytes: usize,
    /// The digest of the pages before. If the facts have moved, the reader has to start again.
    pub digest: ExpectedDigest,
    /// Longer lists are not compared. The page then has only the gravest differences, which are stored.
    pub max_list_bytes: Option<usize>,
}

impl ReviewRange {
    pub const ALL: Self = Self {
        offset: 0,
        max_length: usize::MAX,
        max_bytes: usize::MAX,
        digest: ExpectedDigest::Any,
        max_list_bytes: None,
    };
}

impl Catalog {
    /// `None` if the collection selects no such server.
    pub async fn review(
        &self,
        spec: &CollectionSpec,
        name: &ServerName,
        range: &ReviewRange,
    ) -> Result<Option<ReviewPage>> {
        if !spec.hold_on_change {
            return Err(nothing_to_approve(&spec.slug));
        }
        let mut facts = FactsLoader::new(Timestamp::now());
        let Some(candidate) = Candidate::load(spec, name, &mut facts, self.into()).await? else {
            return Ok(None);
        };
        if !range.digest.accepts(&candidate.digest) {
            return Err(pages_have_moved(name));
        }

        let mut budget = ExcerptBudget::WHOLE;
        let member = self.describe(spec, &candidate, &mut budget).await?;
        let member = member.ok_or_else(|| facts_keep_moving(name))?;

        let background = self
            .background(&candidate.version, &candidate.facts, &facts)
            .await?;

        let departure = candidate.review.departure.unwrap_or_default();
        let lists = [departure.list_changes, candidate.review.new_lists].concat();
        let is_excerpt = match range.max_list_bytes {
            Some(limit) => self.bytes_of_lists(&lists).await? > limit,
            None => false,
        };

        let mut parts = Vec::new();
        if is_excerpt {
            let gravest = member
                .pending
                .iter()
                .map(|pending| pending.differences.as_slice());
            parts.extend(gravest.map(Compared::from));
        } else {
            let of_lists = self.all_differences(lists).await?;
            parts.push(Compared::from(departure.differences));
            parts.extend(of_lists.ok_or_else(|| facts_keep_moving(name))?);
        }

        let page = DifferencePage::cut(&parts, range);
        Ok(Some(ReviewPage {
            member,
            background,
            differences: page.differences,
            total: page.total,
            next_offset: page.next_offset,
            is_excerpt,
        }))
    }

    /// What comparing them would read.
    async fn bytes_of_lists(&self, changes: &[ListChange]) -> Result<usize> {
        let mut bytes = 0;
        for list in changes
            .iter()
            .flat_map(|change| change.before.iter().chain([&change.after]))
        {
            let query = sql!(
                "SELECT CAST(octet_length(body) AS BIGINT) FROM tool_lists WHERE digest = ?",
                &list.stored_as
            );
            bytes += query.value::<i64>(self).await?.unwrap_or(0) as usize;
        }
        Ok(bytes)
    }
}

pub(super) fn pages_have_moved(name: &ServerName) -> CatalogError {
    CatalogError::Conflict(format!(
        "the facts of {name} have moved since the page before; \
         start the review again from its first page"
    ))
}

pub(super) struct DifferencePage {
    pub differences: Vec<Difference>,
    pub total: usize,
    pub next_offset: Option<usize>,
}

impl DifferencePage {
    /// Only the differences of the page are copied.
    pub fn cut(parts: &[Compared], range: &ReviewRange) -> Self {
        let mut all: Vec<&Difference> = parts.iter().flat_map(|part| part.iter()).collect();
        diff::sort_gravest_first(&mut all);

        let total = all.len();
        let start = range.offset.min(total);
        let wanted = all.into_iter().skip(start).take(range.max_length.max(1));
        let mut differences: Vec<Difference> = wanted.cloned().collect();
        differences.truncate(fitting(&differences, range.max_length, range.max_bytes).max(1));

        let end = start + differences.len();
        Self {
            differences,
            total,
            next_offset: (end < total).then_some(end),
        }
    }
}
