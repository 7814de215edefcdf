//! Storing versions that come from elsewhere, with the dates and statuses that they had there.

use std::collections::{HashMap, HashSet};

use mcpdex_model::{
    Entry, Observation, Official, ServerName, Source, Status, Subject,
    change::ChangeKind,
    trust::{Origin, Trust},
};

use crate::{
    Catalog, Result, StoredVersion,
    recording::Confirmation,
    recording::NewObservation,
    sql::ROWS_AT_ONCE,
    tx::{NewChange, Tx},
    versions::{Draft, fetch, select},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize)]
pub struct ImportCounts {
    pub added: usize,
    pub updated: usize,
    pub unchanged: usize,
    /// The stored version differs and stays: it was published here, taken down here, or is newer.
    pub kept: usize,
}

impl Catalog {
    /// For a process that does nothing but import: each batch rewrites pages all over SQLite's indexes, and this keeps
    /// 128 MB of them in memory and lets the write-ahead log grow to 200 MB.
    pub async fn prepare_for_long_import(&self) -> Result<()> {
        self.db.spend_more_on_writes().await
    }

    /// Stores the entries in one transaction, and adds what became of them to `tally`.
    pub async fn import(&self, entries: Vec<Entry>, tally: &mut ImportCounts) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.take_in(
            &entries.iter().collect::<Vec<_>>(),
            &Trust::unverified(Origin::Import),
            tally,
        )
        .await?;
        let blocks = crate::moderation::blocks((&mut tx).into()).await?;
        let is_blocked = |entry: &Entry| {
            blocks
                .iter()
                .any(|block| block.covers(entry.name(), entry.version()))
        };
        let entries = entries
            .into_iter()
            .filter(|entry| !entry.observations.is_empty() && !is_blocked(entry));
        for round in in_rounds(entries.flat_map(|entry| tx.new_observations(entry))) {
            tx.record_together(round, Confirmation::NotRequired).await?;
        }
        tx.commit().await
    }
}

impl Tx {
    pub async fn take_in(
        &mut self,
        mut entries: &[&Entry],
        trust: &Trust,
        tally: &mut ImportCounts,
    ) -> Result<()> {
        let blocks = crate::moderation::blocks((&mut *self).into()).await?;
        let kind = if trust.origin == Origin::Mirror {
            ChangeKind::Mirrored
        } else {
            ChangeKind::Imported
        };
        while !entries.is_empty() {
            // A version that comes twice has to meet its first copy in the database.
            let mut seen = HashSet::new();
            let length = entries
                .iter()
                .take(ROWS_AT_ONCE)
                .take_while(|entry| seen.insert((entry.name(), entry.version())))
                .count();
            let batch = entries.split_off(..length).unwrap_or_default();
            let same =
                select().bind_list(" WHERE name IN ", batch.iter().map(|entry| entry.name()));
            let stored = fetch(
                same.bind_list(
                    " AND version || '' IN ",
                    batch.iter().map(|entry| entry.version()),
                ),
                &mut *self,
            )
            .await?;
            let (mut drafts, mut names) = (Vec::new(), Vec::new());
            for entry in batch {
                let stored = stored.iter().find(|stored| {
                    stored.name == *entry.name() && stored.version == *entry.version()
                });
                if blocks.iter().any(|block| {
                    (block.is_takedown || stored.is_none())
                        && block.covers(entry.name(), entry.version())
                }) {
                    tally.kept += 1;
                } else if let Some(draft) = self.draft(entry, stored, trust, tally)? {
                    drafts.push(draft);
                    names.push(entry.name());
                    self.log(
                        NewChange::new(kind, entry.name(), Some(entry.version())),
                        None,
                    );
                }
            }
            if !drafts.is_empty() {
                names.dedup();
                self.put_versions(&drafts).await?;
                let register = sql!(
                    "INSERT INTO servers (name, lower_name, since) SELECT name, LOWER(name), MIN(published_at) FROM versions"
                );
                let register = register.bind_list(" WHERE name IN ", names.iter().copied());
                register
                    .push(" GROUP BY name ON CONFLICT (name) DO UPDATE SET since = excluded.since")
                    .run(&mut *self)
                    .await?;
                self.elect_latest(&names, false).await?;
            }
        }
        Ok(())
    }

    /// What to store for the entry, if anything.
    fn draft<'a>(
        &self,
        entry: &'a Entry,
        stored: Option<&StoredVersion>,
        trust: &Trust,
        tally: &mut ImportCounts,
    ) -> Result<Option<Draft<'a>>> {
        let mut draft = Draft {
            document: &entry.document,
            official: self.official_block(entry, stored),
            trust: trust.clone(),
            is_new: stored.is_none(),
        };
        let Some(stored) = stored else {
            tally.added += 1;
            return Ok(Some(draft));
        };
        // A mirror's source has the last word, whatever the dates say.
        let (known, is_mirror) = (stored.trust()?, trust.origin == Origin::Mirror);
        draft.trust.successor.clone_from(&known.successor);
        if known.successor.is_some() && draft.official.status == Status::Active {
            draft.official = stored.official.clone();
        }
        if stored.official == draft.official
            && stored.document_value() == *entry.document.value()
            && (!is_mirror || known == draft.trust)
        {
            tally.unchanged += 1;
            return Ok(None);
        }
        if stored.taken_down
            || known.origin == Origin::Published
            || (!is_mirror && stored.official.updated_at > draft.official.updated_at)
        {
            tally.kept += 1;
            return Ok(None);
        }
        draft.official.updated_at = entry.updated_at.unwrap_or(self.now);
        tally.updated += 1;
        Ok(Some(draft))
    }

    /// What the entry leaves out stays as it is stored, so that importing it again changes nothing.
    fn official_block(&self, entry: &Entry, stored: Option<&StoredVersion>) -> Official {
        let stored = stored.map(|stored| &stored.official);
        let published_at = entry
            .published_at
            .or(stored.map(|stored| stored.published_at))
            .unwrap_or(self.now);
        let updated_at = entry
            .updated_at
            .or(stored.map(|stored| stored.updated_at))
            .unwrap_or(published_at);
        let status = entry
            .status
            .or(stored.map(|stored| stored.status))
            .unwrap_or(Status::Active);
        let unchanged_since = stored
            .filter(|stored| stored.status == status)
            .map(|stored| stored.status_changed_at);
        let presumed = if status == Status::Active && stored.is_none() {
            published_at
        } else {
            updated_at
        };
        Official {
            status,
            status_changed_at: entry
                .status_changed_at
                .or(unchanged_since)
                .unwrap_or(presumed),
            status_message: if entry.status.is_some() {
                entry.status_message.clone()
            } else {
                stored.and_then(|stored| stored.status_message.clone())
            },
            published_at,
            updated_at,
            is_latest: stored.is_some_and(|stored| stored.is_latest),
        }
    }

    /// The entry's observations, each with its name.
    fn new_observations(&self, entry: Entry) -> Vec<(ServerName, NewObservation)> {
        let document = &entry.document;
        let listed = self.catalog.watched_subjects(document.server());
        let new_observation = |mut seen: Observation| {
            let subject = seen.subject().filter(|subject| listed.contains(subject));
            // A date in the future would outrank every crawl until then.
            seen.checked_at = seen.checked_at.map(|at| at.min(self.now));
            let is_shared = subject.is_some() && seen.source == Source::Crawl;
            let subject = subject.unwrap_or_else(|| Subject::Entry(document.version().clone()));
            (
                document.name().clone(),
                NewObservation {
                    subject,
                    owner: (!is_shared).then(|| document.name().clone()),
                    observation: seen,
                },
            )
        };
        entry
            .observations
            .into_iter()
            .map(new_observation)
            .collect()
    }
}

/// Groups that can be recorded together. Those of one server, or of one shared endpoint, stay in order.
fn in_rounds(
    new_observations: impl Iterator<Item = (ServerName, NewObservation)>,
) -> Vec<Vec<NewObservation>> {
    let (mut rounds, mut free_from) = (Vec::<Vec<NewObservation>>::new(), HashMap::new());
    let mut first_with_room = 0;
    for (name, new_observation) in new_observations {
        let turns = [
            Some(String::from(name)),
            new_observation
                .owner
                .is_none()
                .then(|| String::from(new_observation.subject.key())),
        ];
        let earliest = turns
            .iter()
            .flatten()
            .filter_map(|turn| free_from.get(turn).copied())
            .fold(first_with_room, Ord::max);
        if earliest == rounds.len() {
            rounds.push(Vec::new());
        }
        rounds[earliest].push(new_observation);
        if rounds[earliest].len() == ROWS_AT_ONCE {
            first_with_room = earliest + 1;
        }
        free_from.extend(turns.into_iter().flatten().map(|turn| (turn, earliest + 1)));
    }
    rounds
}
