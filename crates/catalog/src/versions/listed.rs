//! Lists of versions that take little memory, however large the versions are.
//!
//! A document can be a megabyte long, and a name can have thousands of versions. So the query of a
//! list leaves long texts out, and each such version is loaded when its turn comes. Nearly all
//! versions are short, and need no second query.

use std::{cmp::Reverse, collections::VecDeque};

use mcpdex_model::{ServerName, Version, VersionId};

use super::{
    packed::{fetch_packed, fetch_packed_ids},
    query::{fetch, fetch_first, select_from},
};
use crate::{Catalog, ListFilter, Result, StoredVersion};

/// A text that is left out reads as empty, which no stored JSON is.
const SHORT_COLUMNS: &str = "
    CASE WHEN octet_length(trust) > 4096 THEN '' ELSE trust END AS trust,
    CASE WHEN octet_length(observed) > 4096 THEN '' ELSE observed END AS observed,
    CASE WHEN octet_length(document) > 16384 THEN '' ELSE document END AS document";

const NO_TEXTS: &str = "NULL AS document";

/// The rows that a walk holds at once. With the limits above, they take under 3 MB.
const PAGE_ROWS: usize = 100;

/// A row of a list. [`Catalog::load_version`] gives the whole version.
pub struct ListedVersion(StoredVersion);

impl ListedVersion {
    pub fn name(&self) -> &ServerName {
        &self.0.name
    }

    pub fn version(&self) -> &Version {
        &self.0.version
    }

    pub fn id(&self) -> VersionId {
        self.0.id()
    }

    /// `None` if a long text was left out.
    pub fn if_whole(&self) -> Option<&StoredVersion> {
        self.is_whole().then_some(&self.0)
    }

    fn is_whole(&self) -> bool {
        let row = &self.0;
        !row.document.is_empty() && !row.trust.is_empty() && row.observed.as_deref() != Some("")
    }
}

impl Catalog {
    /// Like [`Catalog::list`], without the long texts.
    pub async fn list_briefly(
        &self,
        filter: &ListFilter,
        after: Option<&VersionId>,
        limit: usize,
    ) -> Result<Vec<ListedVersion>> {
        let query = self.list_query(SHORT_COLUMNS, filter, after, limit).await?;
        let rows = fetch_packed(query, self).await?;
        Ok(rows.into_iter().map(ListedVersion).collect())
    }

    /// Like [`Catalog::list`], with only the names and versions. When it returns,
    /// [`Catalog::freshness`] knows of every change up to then, those of other processes too.
    pub async fn list_ids(
        &self,
        filter: &ListFilter,
        after: Option<&VersionId>,
        limit: usize,
    ) -> Result<Vec<VersionId>> {
        let query = self.list_query(NO_TEXTS, filter, after, limit).await?;
        let found = fetch_packed_ids(query, self).await?;
        self.catch_up_with(found.position).await;
        Ok(found.ids)
    }

    /// The whole version of a row. `None` if it has stopped passing the filter since it was listed.
    pub async fn load_version(
        &self,
        listed: ListedVersion,
        filter: &ListFilter,
    ) -> Result<Option<StoredVersion>> {
        if listed.is_whole() {
            return Ok(Some(listed.0));
        }

        // The row is read again as a whole, so a collection never shows a document that it has
        // begun to hold meanwhile.
        let query = select_from(super::WHOLE_COLUMNS, filter.collection.as_ref())
            .bind(" WHERE name = ", listed.name())
            .bind(" AND version = ", listed.version());
        let found = fetch_first(query, self).await?;
        Ok(found.filter(|found| filter.include_deleted || !found.is_deleted()))
    }

    /// Walks through the versions that pass the filter, in order of name and then version.
    pub fn walk_by_name(&self, filter: ListFilter) -> VersionWalk {
        VersionWalk {
            catalog: self.clone(),
            filter,
            page: VecDeque::new(),
            rest: Rest::After(None),
        }
    }

    /// Walks through the versions of one name that pass the filter, the newest first.
    pub async fn walk_newest_first(
        &self,
        name: ServerName,
        mut filter: ListFilter,
    ) -> Result<VersionWalk> {
        filter.names = Some(vec![name.clone()]);
        let mut page = self.list_briefly(&filter, None, PAGE_ROWS + 1).await?;

        let rest = if page.len() <= PAGE_ROWS {
            // These are all. Among equal dates, the greater version comes first.
            page.reverse();
            page.sort_by_key(|listed| Reverse(listed.0.official.published_at));
            Rest::Versions(VecDeque::new())
        } else {
            page.clear();
            // No index has this order, so it is worked out once and not for each page.
            let query = sql!(
                "SELECT version FROM versions WHERE name = ?
                 ORDER BY published_at DESC, version DESC",
                &name,
            );
            Rest::Versions(query.parsed_column(self).await?.into())
        };

        Ok(VersionWalk {
            catalog: self.clone(),
            filter,
            page: page.into(),
            rest,
        })
    }

    /// The rows of these versions, in the same order. The filter names one server.
    async fn list_these(
        &self,
        filter: &ListFilter,
        versions: &[Version],
    ) -> Result<Vec<ListedVersion>> {
        let query = filter
            .query(SHORT_COLUMNS, None)
            .bind_list(" AND version IN ", versions);

        let mut rows = fetch(query, self).await?;
        rows.sort_by_cached_key(|row| versions.iter().position(|version| *version == row.version));
        Ok(rows.into_iter().map(ListedVersion).collect())
    }
}

/// Gives versions one at a time, and reads them a page at a time.
///
/// It holds no transaction, so each page shows the catalogue as it is when that page is read.
pub struct VersionWalk {
    catalog: Catalog,
    filter: ListFilter,
    page: VecDeque<ListedVersion>,
    rest: Rest,
}

/// What follows the page that a walk holds.
enum Rest {
    /// All that comes after this version by name, or from the start.
    After(Option<VersionId>),
    /// These versions of one name.
    Versions(VecDeque<Version>),
}

impl VersionWalk {
    pub async fn next(&mut self) -> Result<Option<StoredVersion>> {
        loop {
            while let Some(listed) = self.page.pop_front() {
                if let Some(version) = self.catalog.load_version(listed, &self.filter).await? {
                    return Ok(Some(version));
                }
            }
            if matches!(&self.rest, Rest::Versions(versions) if versions.is_empty()) {
                return Ok(None);
            }
            self.page = self.read_page().await?.into();
        }
    }

    async fn read_page(&mut self) -> Result<Vec<ListedVersion>> {
        let catalog = &self.catalog;
        match &mut self.rest {
            Rest::Versions(versions) => {
                let wanted: Vec<_> = versions.drain(..versions.len().min(PAGE_ROWS)).collect();
                catalog.list_these(&self.filter, &wanted).await
            }
            Rest::After(after) => {
                let page = catalog
                    .list_briefly(&self.filter, after.as_ref(), PAGE_ROWS)
                    .await?;
                self.rest = match page.last() {
                    Some(last) if page.len() == PAGE_ROWS => Rest::After(Some(last.id())),
                    _ => Rest::Versions(VecDeque::new()),
                };
                Ok(page)
            }
        }
    }
}
