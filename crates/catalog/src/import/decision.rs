//! What an import or a mirror does with one entry.

use mcpdex_model::{
    Entry, Official, ServerName, Status, Timestamp,
    collection::is_unlisted,
    trust::{Origin, SuccessorSource, Trust},
};

use crate::{Result, StoredVersion, blocks::Blocks, versions::Draft};

pub(super) enum Decision<'a> {
    Add(Draft<'a>),
    Update(Draft<'a>),
    /// The same mirrored version, from a source with another URL.
    Relabel(Draft<'a>),
    /// The stored version says the same.
    Unchanged,
    /// What is here wins over the entry.
    Keep,
}

impl<'a> Decision<'a> {
    pub fn into_draft(self) -> Option<Draft<'a>> {
        match self {
            Self::Add(draft) | Self::Update(draft) | Self::Relabel(draft) => Some(draft),
            Self::Unchanged | Self::Keep => None,
        }
    }
}

/// What is the same for every entry of one write.
pub(super) struct Rules<'a> {
    pub blocks: Blocks,
    /// What the entries get. Its origin tells an import from a mirror.
    pub trust: &'a Trust,
    pub now: Timestamp,
}

impl Rules<'_> {
    pub fn decide<'e>(
        &self,
        entry: &'e Entry,
        stored: Option<&StoredVersion>,
    ) -> Result<Decision<'e>> {
        match stored {
            Some(stored) => self.decide_on_stored(entry, stored),
            None => Ok(self.decide_on_new(entry)),
        }
    }

    fn decide_on_new<'e>(&self, entry: &'e Entry) -> Decision<'e> {
        if self.blocks.is_blocked(entry.name(), entry.version()) {
            return Decision::Keep;
        }

        Decision::Add(Draft {
            document: &entry.document,
            official: official_of_new(entry, self.now),
            trust: self.trust_of(entry),
            is_new: true,
        })
    }

    fn decide_on_stored<'e>(
        &self,
        entry: &'e Entry,
        stored: &StoredVersion,
    ) -> Result<Decision<'e>> {
        if self.blocks.is_taken_down(entry.name(), entry.version()) {
            return Ok(Decision::Keep);
        }

        let stored_trust = stored.trust()?;
        let mut draft = self.replacement(entry, stored, &stored_trust);
        let is_mirror = self.trust.origin == Origin::Mirror;

        // A mirror takes a version over from an import or another source, even if it is the same.
        let changes_source = is_mirror && stored_trust != draft.trust;
        let says_the_same = stored.official == draft.official
            && stored_trust.successor == draft.trust.successor
            && stored.document_value() == *entry.document.value();
        if says_the_same && !changes_source {
            return Ok(Decision::Unchanged);
        }
        if says_the_same && stored_trust.origin == Origin::Mirror && !stored.taken_down {
            return Ok(Decision::Relabel(draft));
        }

        // A mirror's source has the last word, whatever the dates say.
        let is_outdated = !is_mirror && draft.official.updated_at < stored.official.updated_at;
        if is_outdated || stored.taken_down || stored_trust.origin == Origin::Published {
            return Ok(Decision::Keep);
        }

        draft.official.updated_at = entry.updated_at.unwrap_or(self.now);
        Ok(Decision::Update(draft))
    }

    /// The stored version as it would be if the entry replaced it.
    fn replacement<'e>(
        &self,
        entry: &'e Entry,
        stored: &StoredVersion,
        stored_trust: &Trust,
    ) -> Draft<'e> {
        let mut official = official_of_stored(entry, &stored.official);

        // Naming a successor deprecated the version here, and the entry must not undo that.
        let is_imposed = stored_trust.imposed_successor().is_some();
        if is_imposed && official.status == Status::Active {
            official = stored.official.clone();
        }

        // An entry without a status says nothing of a successor either.
        let mut trust = self.trust_of(entry);
        if is_imposed || entry.status.is_none() || trust.successor == stored_trust.successor {
            trust.successor.clone_from(&stored_trust.successor);
            trust.successor_source = stored_trust.successor_source;
        }

        Draft {
            document: &entry.document,
            official,
            trust,
            is_new: false,
        }
    }

    fn trust_of(&self, entry: &Entry) -> Trust {
        let successor = successor_of(entry);
        Trust {
            successor: successor.cloned(),
            successor_source: successor.map(|_| SuccessorSource::Import),
            ..self.trust.clone()
        }
    }
}

/// It need not be listed yet, because it may come later in the file.
fn successor_of(entry: &Entry) -> Option<&ServerName> {
    let successor = entry.successor.as_ref()?;
    let counts = entry.status == Some(Status::Deprecated)
        && !successor.eq_ignore_ascii_case(entry.name())
        && !is_unlisted(successor);
    counts.then_some(successor)
}

/// Guesses the dates that the entry leaves out.
fn official_of_new(entry: &Entry, now: Timestamp) -> Official {
    let published_at = entry.published_at.unwrap_or(now);
    let updated_at = entry.updated_at.unwrap_or(published_at);
    let status = entry.status.unwrap_or(Status::Active);
    let likely_changed_at = match status {
        Status::Active => published_at,
        Status::Deprecated | Status::Deleted => updated_at,
    };

    Official {
        status,
        status_changed_at: entry.status_changed_at.unwrap_or(likely_changed_at),
        // A message counts only with the status that it explains.
        status_message: match entry.status {
            Some(_) => entry.status_message.clone(),
            None => None,
        },
        published_at,
        updated_at,
        is_latest: false,
    }
}

/// What the entry leaves out stays as it is stored, so that importing it again changes nothing.
fn official_of_stored(entry: &Entry, stored: &Official) -> Official {
    let updated_at = entry.updated_at.unwrap_or(stored.updated_at);
    let status = entry.status.unwrap_or(stored.status);
    let likely_changed_at = if status == stored.status {
        stored.status_changed_at
    } else {
        updated_at
    };

    Official {
        status,
        status_changed_at: entry.status_changed_at.unwrap_or(likely_changed_at),
        status_message: match entry.status {
            Some(_) => entry.status_message.clone(),
            None => stored.status_message.clone(),
        },
        published_at: entry.published_at.unwrap_or(stored.published_at),
        updated_at,
        is_latest: stored.is_latest,
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::{
        Status::{Active, Deleted, Deprecated},
        json,
        trust::Origin::{Import, Mirror, Published},
    };

    use super::*;
    use crate::testing::{NAME, STORED_AT, document, stored, taken_down};

    const EARLIER: Timestamp = Timestamp(STORED_AT.0 - 1);
    const LATER: Timestamp = Timestamp(STORED_AT.0 + 1);
    const NOW: Timestamp = Timestamp(STORED_AT.0 + 2);

    /// A server.json alone, equal to the stored one.
    fn bare() -> Entry {
        Entry::read(document("1")).unwrap()
    }

    fn dated(status: Status, updated_at: Timestamp) -> Entry {
        Entry {
            status: Some(status),
            updated_at: Some(updated_at),
            ..bare()
        }
    }

    fn reworded() -> Entry {
        let mut document = document("1");
        document["description"] = "New".into();
        Entry::read(document).unwrap()
    }

    fn from(origin: Origin) -> StoredVersion {
        StoredVersion {
            trust: json::to_string(&Trust::unverified(origin)),
            ..stored("1", Active)
        }
    }

    fn with_successor() -> StoredVersion {
        let trust = Trust {
            successor: Some("com.example/next".parse().unwrap()),
            ..Trust::unverified(Mirror)
        };
        StoredVersion {
            trust: json::to_string(&trust),
            ..stored("1", Deprecated)
        }
    }

    fn decide<'e>(
        origin: Origin,
        blocks: Blocks,
        entry: &'e Entry,
        stored: Option<&StoredVersion>,
    ) -> Decision<'e> {
        let rules = Rules {
            blocks,
            trust: &Trust::unverified(origin),
            now: NOW,
        };
        rules.decide(entry, stored).unwrap()
    }

    fn word(decision: &Decision<'_>) -> &'static str {
        match decision {
            Decision::Add(_) => "add",
            Decision::Update(_) => "update",
            Decision::Relabel(_) => "relabel",
            Decision::Unchanged => "unchanged",
            Decision::Keep => "keep",
        }
    }

    #[test]
    fn who_has_the_last_word() {
        let cases = [
            (Import, bare(), from(Import), "unchanged"),
            (Import, bare(), from(Published), "unchanged"),
            (Import, bare(), stored("1", Deleted), "unchanged"),
            (Import, reworded(), from(Import), "update"),
            (Import, reworded(), from(Published), "keep"),
            (Import, dated(Deleted, LATER), from(Mirror), "update"),
            (Import, dated(Deleted, EARLIER), from(Import), "keep"),
            (Import, dated(Active, LATER), taken_down("1"), "keep"),
            (Mirror, bare(), from(Mirror), "unchanged"),
            (Mirror, bare(), from(Import), "update"),
            (Mirror, bare(), from(Published), "keep"),
            (Mirror, dated(Deleted, EARLIER), from(Mirror), "update"),
            (Mirror, dated(Active, LATER), taken_down("1"), "keep"),
            (Mirror, dated(Active, LATER), with_successor(), "unchanged"),
            (Mirror, dated(Deleted, LATER), with_successor(), "update"),
        ];
        for (row, (origin, entry, stored, expected)) in cases.into_iter().enumerate() {
            let decision = decide(origin, Blocks::default(), &entry, Some(&stored));
            assert_eq!(word(&decision), expected, "row {row}");
        }
    }

    #[test]
    fn a_block_stops_new_versions_and_a_takedown_stops_all() {
        let entry = reworded();
        let stored = from(Import);

        let cases = [
            (Blocks::default(), None, "add"),
            (Blocks::block(NAME, "1"), None, "keep"),
            (Blocks::block(NAME, "1"), Some(&stored), "update"),
            (Blocks::takedown(NAME, "1"), None, "keep"),
            (Blocks::takedown(NAME, "1"), Some(&stored), "keep"),
        ];
        for (row, (blocks, stored, expected)) in cases.into_iter().enumerate() {
            let decision = decide(Import, blocks, &entry, stored);
            assert_eq!(word(&decision), expected, "row {row}");
        }
    }

    #[test]
    fn the_dates_that_an_entry_leaves_out() {
        let stored = from(Import);
        let published_earlier = |status| Entry {
            published_at: Some(EARLIER),
            ..dated(status, LATER)
        };

        // Published, status changed, updated.
        let cases = [
            (bare(), None, [NOW, NOW, NOW]),
            (published_earlier(Active), None, [EARLIER, EARLIER, LATER]),
            (published_earlier(Deleted), None, [EARLIER, LATER, LATER]),
            (reworded(), Some(&stored), [STORED_AT, STORED_AT, NOW]),
            (
                dated(Deleted, LATER),
                Some(&stored),
                [STORED_AT, LATER, LATER],
            ),
        ];
        for (row, (entry, stored, expected)) in cases.into_iter().enumerate() {
            let decision = decide(Import, Blocks::default(), &entry, stored);
            let official = decision.into_draft().unwrap().official;

            let dates = [
                official.published_at,
                official.status_changed_at,
                official.updated_at,
            ];
            assert_eq!(dates, expected, "row {row}");
        }
    }
}
