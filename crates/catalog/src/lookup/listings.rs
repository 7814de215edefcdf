//! Reading the versions that list a subject. Only a fixed number of them leave the database.
//!
//! Anybody can list any URL in thousands of versions. So when one name fills a page, the rest of its
//! rows are skipped, and only those that could be chosen are fetched.

use mcpdex_model::{SubjectKey, VersionId, lookup::Wanted};

use super::{LookupScope, keys::OwnerRank};
use crate::{Catalog, Result, sql::Sql, versions::IdRow};

const ROWS_PER_PAGE: usize = 30;
const MAX_PAGES: usize = 3;
/// Beyond the first of each subject, for all subjects of one request.
const MAX_FURTHER_PAGES: usize = 30;

/// How many more pages a request may read, beside the first of each subject.
pub(super) struct PageAllowance(usize);

impl PageAllowance {
    pub fn new() -> Self {
        Self(MAX_FURTHER_PAGES)
    }

    fn try_spend(&mut self) -> bool {
        let has_one = self.0 > 0;
        self.0 = self.0.saturating_sub(1);
        has_one
    }
}

/// One version that lists the subject. Outside a collection, the last three are false.
#[derive(Debug, Clone, sqlx::FromRow)]
pub(super) struct Listing {
    #[sqlx(flatten, try_from = "IdRow")]
    pub id: VersionId,
    #[sqlx(try_from = "String")]
    pub subject: SubjectKey,
    pub package_version: Option<String>,
    pub owner_rank: i64,
    pub published_at: i64,
    pub is_latest: bool,
    pub is_deleted: bool,
    pub taken_down: bool,
    pub is_served: bool,
    pub is_candidate: bool,
    pub has_hold: bool,
}

pub(super) struct Listings {
    pub rows: Vec<Listing>,
    /// More names may list it.
    pub is_cut_short: bool,
}

impl Listing {
    pub fn is_by_owner(&self) -> bool {
        self.owner_rank == OwnerRank::Verified as i64
    }
}

/// `CROSS JOIN` makes SQLite start from the subject.
fn select(wanted: &Wanted, scope: LookupScope<'_>) -> Sql {
    let columns = sql!(
        "SELECT s.name, s.version, s.subject, s.package_version, s.owner_rank,
                v.published_at, v.is_latest, v.status = 'deleted' AS is_deleted, v.taken_down, "
    );
    let from = match scope.collection() {
        None => sql!(
            "FALSE AS is_served, FALSE AS is_candidate, FALSE AS has_hold
             FROM subjects s CROSS JOIN versions v
             WHERE v.origin <> 'operator'"
        ),
        Some(spec) => sql!(
            "m.served AS is_served, m.is_candidate, m.hold IS NOT NULL AS has_hold
             FROM subjects s CROSS JOIN members m CROSS JOIN versions v
             WHERE m.slug = ? AND m.name = s.name AND m.version = s.version
               AND (m.served OR m.is_candidate AND ?)",
            &spec.slug,
            matches!(scope, LookupScope::Members(_)),
        ),
    };
    columns.append(from).bind(
        " AND v.name = s.name AND v.version = s.version AND s.lookup_key = ",
        wanted.key(),
    )
}

impl Catalog {
    pub(super) async fn listings(
        &self,
        wanted: &Wanted,
        scope: LookupScope<'_>,
        allowance: &mut PageAllowance,
    ) -> Result<Listings> {
        let mut rows: Vec<Listing> = Vec::new();
        let mut after = (-1, String::new());

        for number in 0..MAX_PAGES {
            if number > 0 && !allowance.try_spend() {
                break;
            }
            let query = select(wanted, scope).append(sql!(
                " AND (s.owner_rank, s.name) > (?, ?) ORDER BY s.owner_rank, s.name",
                after.0,
                after.1,
            ));
            let mut page: Vec<Listing> = query.limit(ROWS_PER_PAGE + 1).all(self).await?;
            let first_beyond = page.get(ROWS_PER_PAGE).cloned();
            page.truncate(ROWS_PER_PAGE);
            let last = page.last().cloned();
            rows.extend(page);

            let (Some(last), Some(first_beyond)) = (last, first_beyond) else {
                return Ok(Listings {
                    rows,
                    is_cut_short: false,
                });
            };
            if first_beyond.id.name == last.id.name {
                rows.extend(self.likely_listings(&last, wanted, scope).await?);
            }
            after = (last.owner_rank, last.id.name.into());
        }
        Ok(Listings {
            rows,
            is_cut_short: true,
        })
    }

    /// Of the same name as `skipped`: its latest version, and those with the wanted package version.
    async fn likely_listings(
        &self,
        skipped: &Listing,
        wanted: &Wanted,
        scope: LookupScope<'_>,
    ) -> Result<Vec<Listing>> {
        let name = &skipped.id.name;
        let latest = match scope.collection() {
            None => sql!(
                "SELECT version FROM versions WHERE is_latest AND name = ?",
                name
            ),
            Some(spec) => sql!(
                "SELECT version FROM members
                 WHERE slug = ? AND name = ? AND (is_latest OR is_candidate)",
                &spec.slug,
                name,
            ),
        };
        let of_name = || select(wanted, scope).bind(" AND s.name = ", name);

        let query = of_name().push(" AND s.version IN (").append(latest);
        let mut rows: Vec<Listing> = query.push(")").all(self).await?;

        if let Some(version) = wanted.package_version() {
            let query = of_name()
                .bind(" AND s.owner_rank = ", skipped.owner_rank)
                .bind(" AND s.package_version = ", version);
            rows.extend(query.limit(ROWS_PER_PAGE).all::<Listing>(self).await?);
        }
        Ok(rows)
    }
}
