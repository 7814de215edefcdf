//! Writing versions, with the subjects that they list.

use std::collections::{BTreeSet, HashSet};

use mcpdex_model::{
    Official, Server, ServerJson, ServerName, Subject, SubjectKey, Timestamp, VersionId, json,
    trust::{Trust, host_of},
};

use super::IdRow;
use crate::{
    Catalog, Result,
    lookup::LookupColumns,
    sql::{Argument, ROWS_AT_ONCE},
    tx::Tx,
};

/// The longest name that DNS allows.
const MAX_HOST_LENGTH: usize = 253;

/// A version as it is about to be stored.
pub(crate) struct Draft<'a> {
    pub document: &'a ServerJson,
    /// Its `is_latest` is ignored, because [`Tx::elect_latest`] decides that.
    pub official: Official,
    pub trust: Trust,
    /// No such version is stored yet.
    pub is_new: bool,
}

/// A row of `subjects`.
struct ListedSubject<'a> {
    id: &'a VersionId,
    position: usize,
    key: SubjectKey,
    host: Option<String>,
    lookup: LookupColumns,
}

/// A subject that a version of the name listed before it was replaced.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct DroppedSubject {
    name: ServerName,
    key: SubjectKey,
}

#[derive(sqlx::FromRow)]
struct DeletedRow {
    #[sqlx(flatten, try_from = "IdRow")]
    id: VersionId,
    #[sqlx(try_from = "String")]
    subject: SubjectKey,
}

impl Catalog {
    /// The remotes and packages of a version that can have observations: the first few of each.
    pub fn watched_subjects(&self, server: &Server) -> Vec<Subject> {
        let subjects = server.subjects();
        let limit = self.limits.subjects_per_entry;

        let remotes = subjects
            .iter()
            .filter(|subject| matches!(subject, Subject::Url(_)))
            .take(limit);
        let packages = subjects
            .iter()
            .filter(|subject| matches!(subject, Subject::Package(_)))
            .take(limit);
        remotes.chain(packages).cloned().collect()
    }

    fn listed_subjects<'a>(&self, drafts: &[Draft<'a>]) -> Vec<ListedSubject<'a>> {
        let mut listed = Vec::new();
        for draft in drafts {
            let subjects = self.watched_subjects(draft.document.server());
            for (position, subject) in subjects.iter().enumerate() {
                listed.push(ListedSubject {
                    id: draft.document.id(),
                    position,
                    key: subject.key(),
                    host: host_column(subject),
                    lookup: LookupColumns::of(subject, draft.document.server(), &draft.trust),
                });
            }
        }
        listed
    }
}

impl Tx {
    /// Stores versions, none of which may come twice. [`Tx::elect_latest`] has to follow.
    pub async fn put_versions(&mut self, drafts: &[Draft<'_>]) -> Result<()> {
        let replaced: Vec<&VersionId> = drafts
            .iter()
            .filter(|draft| !draft.is_new)
            .map(|draft| draft.document.id())
            .collect();
        let subjects = self.catalog.listed_subjects(drafts);

        self.upsert_versions(drafts).await?;
        self.replace_subjects(&replaced, &subjects).await?;
        if self.has_advisories {
            let mut to_count = self.versions_with_flaws(&subjects).await?;
            to_count.extend(&replaced);
            self.recount_advisories(&Vec::from_iter(to_count)).await?;
        }

        // A new version needs a summary only if somebody has observed one of its subjects.
        let mut to_summarise = self.versions_with_observations(&subjects).await?;
        to_summarise.extend(replaced);
        self.refresh_observed(&Vec::from_iter(to_summarise)).await
    }

    async fn upsert_versions(&mut self, drafts: &[Draft<'_>]) -> Result<()> {
        let rows = drafts
            .iter()
            .map(|draft| version_row(draft, self.now))
            .collect();

        self.insert_rows(
            "INSERT INTO versions (
                 name, version, is_latest, taken_down, status, status_message, status_changed_at,
                 published_at, updated_at, written_at, origin, proof, trust, document
             )",
            rows,
            " ON CONFLICT (name, version) DO UPDATE SET
                 status = excluded.status,
                 status_message = excluded.status_message,
                 status_changed_at = excluded.status_changed_at,
                 published_at = excluded.published_at,
                 updated_at = excluded.updated_at,
                 written_at = excluded.written_at,
                 origin = excluded.origin,
                 proof = excluded.proof,
                 trust = excluded.trust,
                 document = excluded.document",
        )
        .await
    }

    /// `replaced` are the versions that were stored before, and so may have other subjects.
    async fn replace_subjects(
        &mut self,
        replaced: &[&VersionId],
        subjects: &[ListedSubject<'_>],
    ) -> Result<()> {
        let listed_now: HashSet<_> = subjects.iter().map(|new| (new.id, &new.key)).collect();
        let mut dropped = BTreeSet::new();
        for ids in replaced.chunks(ROWS_AT_ONCE) {
            for DeletedRow { id, subject } in self.delete_subjects(ids).await? {
                if !listed_now.contains(&(&id, &subject)) {
                    dropped.insert(DroppedSubject {
                        name: id.name,
                        key: subject,
                    });
                }
            }
        }

        self.insert_subjects(subjects).await?;

        for subject in dropped {
            self.log_another_version_with(subject).await?;
        }
        Ok(())
    }

    /// Returns what the versions listed.
    async fn delete_subjects(&mut self, ids: &[&VersionId]) -> Result<Vec<DeletedRow>> {
        let rows = ids.iter().map(|id| row![&id.name, &id.version]);
        let delete = sql!("WITH replaced (name, version) AS (")
            .values(rows)
            .push(
            ") DELETE FROM subjects WHERE (name, version) IN (SELECT name, version FROM replaced)
             RETURNING name, version, subject",
        );
        delete.all(self).await
    }

    /// An observation is logged under only one version of a name. If that version has dropped the
    /// subject by the time a follower fetches it, the follower needs one that still lists it.
    async fn log_another_version_with(&mut self, subject: DroppedSubject) -> Result<()> {
        // `|| ''` makes it search by subject, and not walk all the versions of the name.
        let query = sql!(
            "SELECT name, version FROM subjects
             WHERE subject = ? AND name || '' = ?
               AND EXISTS (SELECT 1 FROM observations o WHERE o.subject = ? AND o.owner IN ('', ?))
             LIMIT 1",
            &subject.key,
            &subject.name,
            &subject.key,
            &subject.name,
        );

        if let Some(other) = query.optional::<IdRow>(&mut *self).await? {
            self.log_side_effect(other.into());
        }
        Ok(())
    }

    async fn insert_subjects(&mut self, subjects: &[ListedSubject<'_>]) -> Result<()> {
        let mut rows = Vec::new();
        for subject in subjects {
            let mut row = row![
                &subject.id.name,
                &subject.id.version,
                subject.position,
                &subject.key,
                subject.host.as_ref(),
            ];
            row.extend(subject.lookup.arguments());
            rows.push(row);
        }

        let insert = "INSERT INTO subjects (
            name, version, position, subject, host, lookup_key, package_version, owner_rank
        )";
        self.insert_rows(insert, rows, "").await
    }

    async fn versions_with_flaws<'a>(
        &mut self,
        subjects: &[ListedSubject<'a>],
    ) -> Result<HashSet<&'a VersionId>> {
        let mut packages = Vec::new();
        for subject in subjects.iter().filter(|subject| subject.host.is_none()) {
            packages.extend(subject.lookup.key.as_ref().map(|key| (key, subject.id)));
        }

        let keys: Vec<_> = packages.iter().map(|(key, _)| *key).collect();
        let flawed = self.flawed_among(&keys).await?;
        packages.retain(|(key, _)| flawed.contains(*key));
        Ok(packages.into_iter().map(|(_, id)| id).collect())
    }

    async fn versions_with_observations<'a>(
        &mut self,
        subjects: &[ListedSubject<'a>],
    ) -> Result<HashSet<&'a VersionId>> {
        let mut versions = HashSet::new();
        for subjects in subjects.chunks(ROWS_AT_ONCE) {
            let keys = subjects.iter().map(|subject| &subject.key);
            let query =
                sql!("SELECT subject FROM observations").bind_list(" WHERE subject IN ", keys);
            let observed: HashSet<SubjectKey> =
                HashSet::from_iter(query.parsed_column(&mut *self).await?);

            for subject in subjects {
                if observed.contains(&subject.key) {
                    versions.insert(subject.id);
                }
            }
        }
        Ok(versions)
    }
}

fn version_row(draft: &Draft<'_>, written_at: Timestamp) -> Vec<Argument> {
    let official = &draft.official;
    let trust = &draft.trust;
    // A new row starts with neither flag, and a stored one keeps both as they are.
    let is_latest = false;
    let taken_down = false;

    row![
        draft.document.name(),
        draft.document.version(),
        is_latest,
        taken_down,
        official.status.as_str(),
        official.status_message.as_ref(),
        official.status_changed_at,
        official.published_at,
        official.updated_at,
        written_at,
        trust.origin.as_str(),
        trust.namespace.as_ref().map(|namespace| &namespace.name),
        json::to_string(trust),
        json::to_string(draft.document.value()),
    ]
}

/// Null for a package, and empty for a URL without a usable host.
fn host_column(subject: &Subject) -> Option<String> {
    let Subject::Url(url) = subject else {
        return None;
    };

    let usable_host = host_of(url).filter(|host| host.len() <= MAX_HOST_LENGTH);
    Some(usable_host.unwrap_or_default())
}
