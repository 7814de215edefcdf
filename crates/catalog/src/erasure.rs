//! Removing a server's text from every table. Its name, its versions and their dates stay.
//!
//! The search index rebuilds itself on the `erased` change that follows.

use std::collections::{BTreeSet, HashSet};

use mcpdex_model::{
    Digest, Official, ServerJson, ServerName, SubjectKey, VersionId, change::ChangeKind,
    server::SCHEMA_URL, trust::Trust,
};
use serde_json::{Value, json};

use crate::{
    CatalogError, Result, StoredVersion, announce,
    error::parse_text,
    observations::whole_version_key,
    sql::ROWS_AT_ONCE,
    tx::{NewChange, Tx},
    versions::{Draft, fetch_ids},
};

pub(crate) fn erased_document(stored: &StoredVersion) -> Value {
    json!({
        "$schema": SCHEMA_URL,
        "name": stored.name,
        "description": "Erased by an administrator.",
        "version": stored.version,
    })
}

impl Tx {
    /// `versions` are grouped by name.
    pub async fn erase(&mut self, versions: &[StoredVersion]) -> Result<()> {
        for of_name in versions.chunk_by(|a, b| a.name == b.name) {
            self.erase_of_one_name(&of_name[0].name, of_name).await?;
        }
        self.delete_all_unused().await
    }

    async fn erase_of_one_name(
        &mut self,
        name: &ServerName,
        versions: &[StoredVersion],
    ) -> Result<()> {
        let subjects = self.subjects_of(versions).await?;
        let affected = self.versions_that_show(name, versions, &subjects).await?;

        for versions in versions.chunks(ROWS_AT_ONCE) {
            self.blank_documents(versions).await?;
        }
        let erased_lists = self.delete_observations(name, &subjects).await?;
        self.delete_history(name).await?;
        self.erase_from_audit(name).await?;
        self.delete_history_of_crawls(&subjects).await?;

        let ids: Vec<&VersionId> = affected.iter().collect();
        self.refresh_observed(&ids).await?;
        for id in ids {
            self.log(
                NewChange::new(ChangeKind::Refreshed, &id.name, Some(&id.version)),
                None,
            );
        }

        let names: BTreeSet<&ServerName> = affected.iter().map(|id| &id.name).collect();
        let affected: HashSet<&VersionId> = affected.iter().collect();
        for name in names {
            self.delete_logged_holds(name).await?;
            self.erase_approvals(name, &affected, &erased_lists).await?;
        }
        self.erase_from_requests(name).await
    }

    /// Their remotes and packages, and each version as a whole.
    async fn subjects_of(&mut self, versions: &[StoredVersion]) -> Result<Vec<SubjectKey>> {
        let mut subjects = HashSet::new();
        for versions in versions.chunks(ROWS_AT_ONCE) {
            let listed = sql!(
                "SELECT subject FROM subjects WHERE name = ?",
                &versions[0].name
            )
            .bind_list(
                " AND version IN ",
                versions.iter().map(|stored| &stored.version),
            );
            subjects.extend(listed.parsed_column::<SubjectKey>(&mut *self).await?);
            subjects.extend(
                versions
                    .iter()
                    .map(|stored| whole_version_key(&stored.version)),
            );
        }
        Ok(subjects.into_iter().collect())
    }

    /// The versions that lose an observation: the erased ones, the name's others with the same
    /// subject, and anybody's with the same URL, because a crawl is shared.
    async fn versions_that_show(
        &mut self,
        name: &ServerName,
        erased: &[StoredVersion],
        subjects: &[SubjectKey],
    ) -> Result<Vec<VersionId>> {
        let mut affected: Vec<VersionId> = erased.iter().map(StoredVersion::id).collect();
        for subjects in subjects.chunks(ROWS_AT_ONCE) {
            let query = sql!(
                "SELECT DISTINCT name, version FROM subjects WHERE (name = ? OR host IS NOT NULL)",
                name
            );
            affected.extend(
                fetch_ids(query.bind_list(" AND subject IN ", subjects), &mut *self).await?,
            );
        }

        affected.sort_by(|a, b| (&a.name, a.version.as_str()).cmp(&(&b.name, b.version.as_str())));
        affected.dedup();
        Ok(affected)
    }

    async fn blank_documents(&mut self, versions: &[StoredVersion]) -> Result<()> {
        let mut documents = Vec::new();
        for stored in versions {
            documents
                .push(ServerJson::read(erased_document(stored)).map_err(CatalogError::Unreadable)?);
        }

        let mut drafts = Vec::new();
        for (stored, document) in versions.iter().zip(&documents) {
            drafts.push(Draft {
                document,
                official: Official {
                    status_message: None,
                    ..stored.official.clone()
                },
                trust: Trust {
                    endpoints: Vec::new(),
                    packages: Vec::new(),
                    ..stored.trust()?
                },
                is_new: false,
            });
        }
        self.put_versions(&drafts).await
    }

    /// Returns the digests of their tool lists.
    async fn delete_observations(
        &mut self,
        name: &ServerName,
        subjects: &[SubjectKey],
    ) -> Result<BTreeSet<Digest>> {
        let mut deleted: Vec<Option<String>> = Vec::new();
        for subjects in subjects.chunks(ROWS_AT_ONCE) {
            let delete = sql!("DELETE FROM observations WHERE owner IN ('', ?)", name)
                .bind_list(" AND subject IN ", subjects)
                .push(" RETURNING tool_list");
            deleted.extend(delete.column(&mut *self).await?);
        }

        // An edit can take a URL or a package out of a version, and its observations stay behind.
        for subjects in self.abandoned_subjects(name).await?.chunks(ROWS_AT_ONCE) {
            let delete = sql!("DELETE FROM observations WHERE owner = ?", name)
                .bind_list(" AND subject IN ", subjects)
                .push(" RETURNING tool_list");
            deleted.extend(delete.column(&mut *self).await?);
        }
        // Nothing says whose such a crawl was, so every crawl that no entry lists goes.
        let crawls = sql!(
            "DELETE FROM observations
             WHERE owner = '' AND NOT EXISTS (
                 SELECT 1 FROM subjects s WHERE s.subject = observations.subject)
             RETURNING tool_list"
        );
        deleted.extend(crawls.column(self).await?);

        deleted
            .iter()
            .flatten()
            .map(|digest| parse_text(digest))
            .collect()
    }

    /// The subjects that the name has reports on, and no longer lists.
    async fn abandoned_subjects(&mut self, name: &ServerName) -> Result<Vec<SubjectKey>> {
        let unlisted = sql!(
            "SELECT DISTINCT o.subject FROM observations o
             WHERE o.owner = ? AND NOT EXISTS (
                 SELECT 1 FROM subjects s WHERE s.subject = o.subject AND s.name = o.owner)",
            name,
        );
        let unlisted: Vec<SubjectKey> = unlisted.parsed_column(&mut *self).await?;

        // Reports on whole versions are listed by nothing, but they are not abandoned.
        let versions = sql!("SELECT name, version FROM versions WHERE name = ?", name);
        let versions = fetch_ids(versions, self).await?;
        let wholes: HashSet<SubjectKey> = versions
            .iter()
            .map(|id| whole_version_key(&id.version))
            .collect();
        Ok(unlisted
            .into_iter()
            .filter(|subject| !wholes.contains(subject))
            .collect())
    }

    /// Earlier acts of moderation stay on record.
    async fn delete_history(&mut self, name: &ServerName) -> Result<()> {
        let details = sql!(
            "DELETE FROM details WHERE id IN (
                 SELECT detail FROM changes
                 WHERE name = ? AND kind IN ('status', 'observed', 'changed', 'outcome',
                                             'finding_appeared', 'finding_cleared',
                                            'advisory_appeared', 'advisory_cleared'))",
            name,
        );
        details.run(&mut *self).await?;
        sql!("DELETE FROM facts WHERE name = ?", name)
            .run(self)
            .await?;
        Ok(())
    }

    /// A shared URL may have changed before this name listed it.
    async fn delete_history_of_crawls(&mut self, subjects: &[SubjectKey]) -> Result<()> {
        let kinds = [
            ChangeKind::Changed,
            ChangeKind::FindingAppeared,
            ChangeKind::FindingCleared,
        ];
        let topics = subjects
            .iter()
            .flat_map(|subject| kinds.map(|kind| announce::topic(subject, None, kind)));
        for topics in topics.collect::<Vec<_>>().chunks(ROWS_AT_ONCE) {
            let delete = sql!("DELETE FROM details").bind_list(" WHERE topic IN ", topics);
            delete.run(&mut *self).await?;
        }
        Ok(())
    }

    async fn delete_logged_holds(&mut self, name: &ServerName) -> Result<()> {
        let details = sql!(
            "DELETE FROM details
             WHERE id IN (SELECT detail FROM changes WHERE name = ? AND kind = 'held')",
            name,
        );
        details.run(&mut *self).await?;
        self.stop_retaining_for_log(name).await
    }
}
