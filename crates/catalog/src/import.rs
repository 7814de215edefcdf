//! Storing versions that come from elsewhere, with the dates and statuses that they had there.

use mcpdex_model::{
    Entry, Official, Server, Status, Subject,
    change::ChangeKind,
    trust::{Origin, Trust},
};

use crate::{
    Catalog, Result, Version,
    tx::{Note, Tx},
    versions::fetch_one,
};

#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize)]
pub struct Imported {
    pub added: usize,
    pub updated: usize,
    pub unchanged: usize,
    /// The stored version differs and stays: it was published here, taken down here, or is newer.
    pub kept: usize,
}

impl Catalog {
    /// Stores the entries in one transaction, and adds what became of them to `tally`.
    pub async fn import(&self, entries: Vec<Entry>, tally: &mut Imported) -> Result<()> {
        let mut tx = self.begin().await?;
        tx.take_in(&entries.iter().collect::<Vec<_>>(), &Trust::unverified(Origin::Import), tally).await?;
        for entry in entries.into_iter().filter(|entry| !entry.observations.is_empty()) {
            tx.import_observations(entry).await?;
        }
        tx.commit().await
    }
}

impl Tx {
    pub async fn take_in(&mut self, entries: &[&Entry], trust: &Trust, tally: &mut Imported) -> Result<()> {
        let blocks = crate::moderation::blocks((&mut *self).into()).await?;
        let mut written = std::collections::BTreeSet::new();
        for entry in entries {
            if blocks.iter().any(|block| block.is_takedown && block.covers(&entry.name, &entry.version)) {
                tally.kept += 1;
            } else if self.import_version(entry, trust, tally).await? {
                written.insert(&*entry.name);
            }
        }
        for name in written {
            let upsert = "INSERT INTO servers (name, lower_name, since) SELECT $1, $2, MIN(published_at + 0) FROM versions WHERE name = $1
                ON CONFLICT (name) DO UPDATE SET since = excluded.since";
            sql!(upsert, name, name.to_ascii_lowercase()).run(&mut *self).await?;
            self.elect_latest(name, false).await?;
        }
        Ok(())
    }

    async fn import_version(&mut self, entry: &Entry, trust: &Trust, tally: &mut Imported) -> Result<bool> {
        let stored = fetch_one(&entry.name, &entry.version, &mut *self).await?;
        let known = stored.as_ref().map(Version::trust).transpose()?;
        let trust = Trust { successor: known.as_ref().and_then(|known| known.successor.clone()), ..trust.clone() };
        // A mirror's source has the last word, whatever the dates say.
        let is_mirror = trust.origin == Origin::Mirror;
        let mut official = self.official_block(entry, stored.as_ref());
        match &stored {
            None => tally.added += 1,
            Some(stored)
                if stored.official == official
                    && stored.document_value() == entry.document
                    && (!is_mirror || known.as_ref() == Some(&trust)) =>
            {
                tally.unchanged += 1;
                return Ok(false);
            }
            Some(stored)
                if stored.taken_down
                    || stored.trust()?.origin == Origin::Published
                    || (!is_mirror && stored.official.updated_at > official.updated_at) =>
            {
                tally.kept += 1;
                return Ok(false);
            }
            Some(_) => {
                official.updated_at = entry.updated_at.unwrap_or(self.now);
                tally.updated += 1;
            }
        }
        self.put_version(&entry.document, &official, &trust).await?;
        self.log(
            Note::new(
                if is_mirror { ChangeKind::Mirrored } else { ChangeKind::Imported },
                &entry.name,
                Some(&entry.version),
            ),
            None,
        )
        .await?;
        Ok(true)
    }

    /// What the entry leaves out stays as it is stored, so that importing it again changes nothing.
    fn official_block(&self, entry: &Entry, stored: Option<&Version>) -> Official {
        let stored = stored.map(|stored| &stored.official);
        let published_at = entry.published_at.or(stored.map(|stored| stored.published_at)).unwrap_or(self.now);
        let updated_at = entry.updated_at.or(stored.map(|stored| stored.updated_at)).unwrap_or(published_at);
        let status = entry.status.or(stored.map(|stored| stored.status)).unwrap_or(Status::Active);
        let unchanged_since = stored.filter(|stored| stored.status == status).map(|stored| stored.status_changed_at);
        let presumed = if status == Status::Active && stored.is_none() { published_at } else { updated_at };
        Official {
            status,
            status_changed_at: entry.status_changed_at.or(unchanged_since).unwrap_or(presumed),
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

    async fn import_observations(&mut self, entry: Entry) -> Result<()> {
        if fetch_one(&entry.name, &entry.version, &mut *self).await?.is_none_or(|stored| stored.taken_down) {
            return Ok(());
        }
        let listed = self.catalog.watched_subjects(&Server::read(&entry.document));
        for mut observation in entry.observations {
            let subject = observation.subject().filter(|subject| listed.contains(subject));
            // A date in the future would outrank every crawl until then.
            observation.checked_at = observation.checked_at.map(|at| at.min(self.now));
            let is_shared = subject.is_some() && observation.source == mcpdex_model::Source::Crawl;
            let subject = subject.unwrap_or_else(|| Subject::Entry(entry.version.clone()));
            self.record(&subject, (!is_shared).then_some(&entry.name), observation, false).await?;
        }
        Ok(())
    }
}
