//! Storing versions that come from elsewhere, with the dates and statuses that they had there.

mod decision;
mod observations;
mod takedowns;

use std::collections::HashSet;

use decision::{Decision, Rules};
use mcpdex_model::{
    Entry, ServerName,
    change::ChangeKind,
    collection::is_unlisted,
    trust::{Origin, Trust},
};

use crate::{
    Catalog, Result, StoredVersion,
    blocks::Blocks,
    sql::ROWS_AT_ONCE,
    tx::{NewChange, Tx},
    versions::{Dates, Draft, fetch, select},
};

/// After this many new entries, the database's statistics are out of date.
const MANY_ENTRIES: usize = 1000;

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize)]
pub struct ImportCounts {
    pub added: usize,
    pub updated: usize,
    pub unchanged: usize,
    /// The stored version differs and stays: it was published here, taken down here, or is newer.
    /// A name that is blocked or reserved counts here too.
    pub kept: usize,
    /// Of all those, how many the file marks as taken down, and are now taken down here.
    #[serde(rename = "takenDown")]
    pub taken_down: usize,
}

impl ImportCounts {
    fn count(&mut self, decision: &Decision<'_>) {
        match decision {
            Decision::Add(_) => self.added += 1,
            Decision::Update(_) => self.updated += 1,
            Decision::Unchanged | Decision::Relabel(_) => self.unchanged += 1,
            Decision::Keep => self.kept += 1,
        }
    }
}

impl Catalog {
    /// For a process that does nothing but import. Each batch rewrites pages all over SQLite's
    /// indexes, so it is worth keeping more of them in memory.
    pub async fn prepare_for_long_import(&self) -> Result<()> {
        self.db.enlarge_write_cache().await
    }

    /// Follows an import or a copy, so that the first queries on the new entries are well planned.
    pub async fn settle_after_loading(&self, new_entries: usize) {
        if new_entries >= MANY_ENTRIES
            && let Err(error) = self.db.vacuum_and_analyze_entries().await
        {
            tracing::warn!(%error, "The statistics of the entries could not be renewed.");
        }
    }

    /// Stores the entries in one transaction, and adds what became of them to `counts`.
    pub async fn import(&self, mut entries: Vec<Entry>, counts: &mut ImportCounts) -> Result<()> {
        let given = entries.len();
        entries.retain(|entry| !is_unlisted(entry.name()));
        counts.kept += given - entries.len();

        let mut tx = self.begin().await?;

        let trust = Trust::unverified(Origin::Import);
        tx.import_versions(&Vec::from_iter(&entries), &trust, counts)
            .await?;
        counts.taken_down += tx.import_takedowns(&entries).await?;
        tx.import_observations(entries).await?;

        tx.commit().await
    }
}

impl Tx {
    /// Stores the entries of an import or a mirror, without their observations. Each gets `trust`.
    pub async fn import_versions(
        &mut self,
        entries: &[&Entry],
        trust: &Trust,
        counts: &mut ImportCounts,
    ) -> Result<()> {
        let rules = Rules {
            blocks: Blocks::load(&mut *self).await?,
            trust,
            now: self.now,
        };

        for batch in batches(entries) {
            let all_stored = self.stored_versions_of(batch).await?;

            let mut drafts = Vec::new();
            for entry in batch {
                let stored = all_stored.iter().find(|stored| {
                    stored.name == *entry.name() && stored.version == *entry.version()
                });
                let decision = rules.decide(entry, stored)?;
                counts.count(&decision);

                let kind = change_kind(&decision, trust);
                if let Some(draft) = decision.into_draft() {
                    let change = NewChange::new(kind, entry.name(), Some(entry.version()));
                    self.log(change, None);
                    drafts.push(draft);
                }
            }
            self.store_imported(&drafts).await?;
        }
        Ok(())
    }

    /// It may find a few more, since it pairs any of the names with any of the versions.
    async fn stored_versions_of(&mut self, entries: &[&Entry]) -> Result<Vec<StoredVersion>> {
        let names = entries.iter().map(|entry| entry.name());
        let versions = entries.iter().map(|entry| entry.version());

        // Without `|| ''`, SQLite would look up every pair of a name and a version.
        let query = select()
            .bind_list(" WHERE name IN ", names)
            .bind_list(" AND version || '' IN ", versions);
        fetch(query, self).await
    }

    async fn store_imported(&mut self, drafts: &[Draft<'_>]) -> Result<()> {
        if drafts.is_empty() {
            return Ok(());
        }

        let mut names: Vec<_> = drafts.iter().map(|draft| draft.document.name()).collect();
        names.dedup();

        self.put_versions(drafts).await?;
        self.register_names(&names).await?;
        self.elect_latest(&names, Dates::Keep).await
    }

    /// Each name dates from its earliest version, wherever that was published.
    async fn register_names(&mut self, names: &[&ServerName]) -> Result<()> {
        let upsert = sql!(
            "INSERT INTO servers (name, lower_name, since)
             SELECT name, LOWER(name), MIN(published_at) FROM versions"
        )
        .bind_list(" WHERE name IN ", names.iter().copied())
        .push(" GROUP BY name ON CONFLICT (name) DO UPDATE SET since = excluded.since");

        upsert.run(self).await?;
        Ok(())
    }
}

fn change_kind(decision: &Decision<'_>, trust: &Trust) -> ChangeKind {
    match (decision, trust.origin) {
        (Decision::Relabel(_), _) => ChangeKind::Refreshed,
        (_, Origin::Mirror) => ChangeKind::Mirrored,
        (_, Origin::Import | Origin::Published | Origin::Operator) => ChangeKind::Imported,
    }
}

/// Splits the entries so that no batch has a version twice. The second copy has to be compared with
/// the first, which is in the database only once its batch is stored.
fn batches<'a>(entries: &'a [&'a Entry]) -> Vec<&'a [&'a Entry]> {
    let mut batches = Vec::new();
    let mut rest = entries;

    while !rest.is_empty() {
        let mut ids = HashSet::new();
        let length = rest
            .iter()
            .take(ROWS_AT_ONCE)
            .take_while(|entry| ids.insert(entry.document.id()))
            .count();

        batches.push(&rest[..length]);
        rest = &rest[length..];
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::document;

    #[test]
    fn a_batch_ends_when_it_is_full_or_a_version_comes_again() {
        let cases = [
            (vec![], vec![]),
            (vec![1, 2, 3], vec![3]),
            (vec![1, 2, 1, 2, 2], vec![2, 2, 1]),
            (Vec::from_iter(0..=ROWS_AT_ONCE), vec![ROWS_AT_ONCE, 1]),
        ];
        for (versions, expected) in cases {
            let entries: Vec<_> = versions
                .iter()
                .map(|version| Entry::read(document(&version.to_string())).unwrap())
                .collect();
            let entries = Vec::from_iter(&entries);

            let lengths: Vec<_> = batches(&entries).iter().map(|batch| batch.len()).collect();
            assert_eq!(lengths, expected);
        }
    }
}
