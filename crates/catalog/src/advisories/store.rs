//! Storing records, and passing what is new in them on to the versions that list their packages.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use mcpdex_advisories::{Ecosystem, Flaw, PackageFlaws, Record};
use mcpdex_model::{
    ServerName, Timestamp, VersionId,
    advisory::Advisory,
    change::{ChangeKind, Detail},
    json,
    lookup::LookupKey,
};

use super::fetch_flaws;
use crate::{
    Catalog, Result,
    sql::{On, ROWS_AT_ONCE},
    tx::{NewChange, Tx},
    versions::IdRow,
};

const IDS_PER_PAGE: usize = 5000;

#[derive(sqlx::FromRow)]
struct StoredRow {
    id: String,
    #[sqlx(try_from = "String")]
    package: LookupKey,
    body: String,
}

/// A version that lists a package whose flaws have changed.
#[derive(sqlx::FromRow)]
struct ListingRow {
    #[sqlx(flatten, try_from = "IdRow")]
    id: VersionId,
    package_version: Option<String>,
    is_deleted: bool,
}

/// What is new for one version of a package.
#[derive(Default)]
struct News {
    /// Those whose severity or certainty has changed are among them.
    appeared: Vec<Advisory>,
    cleared: Vec<Advisory>,
}

/// The advisories of one kind of change to one name, with the newest version that they concern.
struct NameNews<'a> {
    newest: &'a VersionId,
    advisories: BTreeMap<&'a str, &'a Advisory>,
}

impl News {
    fn between(before: Vec<Advisory>, after: Vec<Advisory>) -> Self {
        let was_known = |new: &Advisory| {
            before.iter().any(|old| {
                old.id == new.id && old.severity == new.severity && old.uncertain == new.uncertain
            })
        };
        let is_gone = |old: &&Advisory| !after.iter().any(|new| new.is_same_flaw_as(old));

        Self {
            cleared: before.iter().filter(is_gone).cloned().collect(),
            appeared: after
                .iter()
                .filter(|new| !was_known(new))
                .cloned()
                .collect(),
        }
    }

    fn is_empty(&self) -> bool {
        self.appeared.is_empty() && self.cleared.is_empty()
    }
}

impl Catalog {
    /// Stores the records that are new or newer, and drops those that are withdrawn. Returns how
    /// many made a difference.
    pub async fn store_advisories(&self, records: Vec<Record>) -> Result<usize> {
        // Most of a dump is known already, and that part needs no lock.
        let changed = changed_records(newest_of_each(records), self.into()).await?;
        if changed.is_empty() {
            return Ok(0);
        }

        let ids: Vec<&str> = changed.iter().map(|record| record.id.as_str()).collect();
        let mut tx = self.begin().await?;
        tx.replace_advisories(&ids, &changed).await?;
        tx.commit().await?;
        Ok(changed.len())
    }

    /// Follows a whole dump, whose records have these ids. Returns how many others were dropped.
    pub async fn drop_other_advisories(
        &self,
        ecosystem: Ecosystem,
        kept: &HashSet<Box<str>>,
    ) -> Result<usize> {
        let mut dropped = 0;
        let mut after = (format!("{ecosystem}:"), String::new());
        loop {
            // `;` is the character after `:`, so the range holds exactly the ecosystem's packages.
            let query = sql!(
                "SELECT package, id FROM advisories WHERE (package, id) > (?, ?) AND package < ?
                 ORDER BY package, id",
                &after.0,
                &after.1,
                format!("{ecosystem};"),
            );
            let page: Vec<(String, String)> = query.limit(IDS_PER_PAGE).all(self).await?;
            let Some(last) = page.last() else {
                return Ok(dropped);
            };
            after = last.clone();

            let ids = page.iter().map(|(_, id)| id.as_str());
            let vanished: Vec<&str> = ids.filter(|id| !kept.contains(*id)).collect();
            if !vanished.is_empty() {
                let mut tx = self.begin().await?;
                tx.replace_advisories(&vanished, &[]).await?;
                tx.commit().await?;
                dropped += vanished.len();
            }
        }
    }

    /// Says that the copy was current at that time. A date never goes back.
    pub async fn date_advisories(&self, ecosystem: Ecosystem, as_of: Timestamp) -> Result<()> {
        let upsert = sql!(
            "INSERT INTO advisory_dates (ecosystem, as_of) VALUES (?, ?)
             ON CONFLICT (ecosystem) DO UPDATE SET as_of = excluded.as_of
             WHERE excluded.as_of > advisory_dates.as_of",
            ecosystem.as_str(),
            as_of,
        );
        upsert.run(self).await?;
        Ok(())
    }
}

fn newest_of_each(mut records: Vec<Record>) -> Vec<Record> {
    records.sort_by(|a, b| a.id.cmp(&b.id).then(b.modified.cmp(&a.modified)));
    records.dedup_by(|later, first| later.id == first.id);
    records
}

async fn fetch_stored(ids: &[&str], mut on: On<'_>) -> Result<Vec<StoredRow>> {
    let mut rows = Vec::new();
    for ids in ids.chunks(ROWS_AT_ONCE) {
        let query = sql!("SELECT id, package, body FROM advisories")
            .bind_list(" WHERE id IN ", ids.iter().copied());
        rows.extend(query.all::<StoredRow>(on.again()).await?);
    }
    Ok(rows)
}

/// Leaves out the records that are stored as they are, or in a later revision.
async fn changed_records(mut records: Vec<Record>, on: On<'_>) -> Result<Vec<Record>> {
    let ids: Vec<&str> = records.iter().map(|record| record.id.as_str()).collect();
    let mut stored: HashMap<String, BTreeMap<LookupKey, Flaw>> = HashMap::new();
    for row in fetch_stored(&ids, on).await? {
        let flaw = serde_json::from_str(&row.body)?;
        stored.entry(row.id).or_default().insert(row.package, flaw);
    }

    records.retain(|record| {
        let stored = stored.remove(&record.id).unwrap_or_default();
        let is_outdated = stored.values().any(|flaw| flaw.modified > record.modified);
        !is_outdated && stored != record.flaws
    });
    Ok(records)
}

impl Tx {
    /// Deletes the records with these ids, and stores `records` in their place.
    async fn replace_advisories(&mut self, ids: &[&str], records: &[Record]) -> Result<()> {
        let stored = fetch_stored(ids, self.into()).await?;
        let mut packages: BTreeSet<&LookupKey> = stored.iter().map(|row| &row.package).collect();
        packages.extend(records.iter().flat_map(|record| record.flaws.keys()));

        let listed = self.listed_among(&Vec::from_iter(packages)).await?;
        let before = fetch_flaws(&listed, self.into()).await?;

        for rows in stored.chunks(ROWS_AT_ONCE) {
            let ids = rows.iter().map(|row| &row.id);
            let delete = sql!("DELETE FROM advisories").bind_list(" WHERE id IN ", ids);
            delete.run(&mut *self).await?;
        }
        let mut rows = Vec::new();
        for (package, flaw) in records.iter().flat_map(|record| &record.flaws) {
            rows.push(row![package, &flaw.id, json::to_string(flaw)]);
        }
        let insert = "INSERT INTO advisories (package, id, body)";
        self.insert_rows(insert, rows, "").await?;

        let after = fetch_flaws(&listed, self.into()).await?;
        for package in &listed {
            self.announce_advisories(package, before.get(package), after.get(package))
                .await?;
        }
        Ok(())
    }

    async fn listed_among(&mut self, packages: &[&LookupKey]) -> Result<Vec<LookupKey>> {
        let mut listed = Vec::new();
        for packages in packages.chunks(ROWS_AT_ONCE) {
            let query = sql!("SELECT DISTINCT lookup_key FROM subjects")
                .bind_list(" WHERE lookup_key IN ", packages.iter().copied())
                .push(" ORDER BY lookup_key");
            listed.extend(query.parsed_column::<LookupKey>(&mut *self).await?);
        }
        Ok(listed)
    }

    async fn announce_advisories(
        &mut self,
        package: &LookupKey,
        before: Option<&PackageFlaws>,
        after: Option<&PackageFlaws>,
    ) -> Result<()> {
        // `CROSS JOIN` makes SQLite start from the package.
        let query = sql!(
            "SELECT s.name, s.version, s.package_version, v.status = 'deleted' AS is_deleted
             FROM subjects s CROSS JOIN versions v
             WHERE s.lookup_key = ? AND v.name = s.name AND v.version = s.version
             ORDER BY v.is_latest, v.published_at",
            package,
        );
        let mut listings: Vec<ListingRow> = query.all(&mut *self).await?;

        let mut news: HashMap<Option<String>, News> = HashMap::new();
        for listing in &listings {
            let version = &listing.package_version;
            let applying = |flaws: Option<&PackageFlaws>| {
                let advisories = flaws.map(|flaws| flaws.applying_to(version.as_deref()));
                advisories.unwrap_or_default()
            };
            news.entry(version.clone())
                .or_insert_with(|| News::between(applying(before), applying(after)));
        }
        listings.retain(|listing| !news[&listing.package_version].is_empty());

        let ids: HashSet<&VersionId> = listings.iter().map(|listing| &listing.id).collect();
        self.recount_advisories(&Vec::from_iter(ids)).await?;

        listings.retain(|listing| !listing.is_deleted);
        let news_of = |listing: &ListingRow| &news[&listing.package_version];
        let cleared = by_name(&listings, |listing| &news_of(listing).cleared);
        let appeared = by_name(&listings, |listing| &news_of(listing).appeared);
        self.log_advisories(ChangeKind::AdvisoryCleared, package, cleared);
        self.log_advisories(ChangeKind::AdvisoryAppeared, package, appeared);
        Ok(())
    }

    fn log_advisories(&mut self, kind: ChangeKind, package: &LookupKey, all: Vec<NameNews<'_>>) {
        for NameNews { newest, advisories } in all {
            let detail = Detail {
                subject: Some(package.to_string()),
                ..Detail::with_advisories(advisories.into_values().cloned().collect())
            };
            let change = NewChange::new(kind, &newest.name, Some(&newest.version));
            self.log(change, Some(&detail));
        }
    }
}

/// `listings` are oldest first.
fn by_name<'a>(
    listings: &'a [ListingRow],
    advisories_of: impl Fn(&ListingRow) -> &'a Vec<Advisory>,
) -> Vec<NameNews<'a>> {
    let mut names: BTreeMap<&ServerName, NameNews<'a>> = BTreeMap::new();
    for listing in listings {
        for advisory in advisories_of(listing) {
            let news = names.entry(&listing.id.name).or_insert_with(|| NameNews {
                newest: &listing.id,
                advisories: BTreeMap::new(),
            });
            news.newest = &listing.id;
            news.advisories.insert(&advisory.id, advisory);
        }
    }
    names.into_values().collect()
}
