//! Passing what is new in an observation on to the log, and to the versions that list its subject.

use std::collections::BTreeMap;

use mcpdex_model::{
    ServerName, Subject, SubjectKey, Timestamp, VersionId,
    change::{ChangeKind, Detail},
};

use crate::{
    Result,
    tx::{NewChange, Tx},
    versions::IdRow,
};

pub(crate) struct ObservedChange {
    pub subject: Subject,
    pub subject_key: SubjectKey,
    pub owner: Option<ServerName>,
    /// Never empty. They are logged in this order.
    pub entries: Vec<LogEntry>,
    /// When the tools were last seen before this.
    pub last_look: Option<Timestamp>,
}

pub(crate) struct LogEntry {
    pub kind: ChangeKind,
    pub detail: Detail,
}

/// A version that lists the subject of a change.
#[derive(sqlx::FromRow)]
struct AffectedVersion {
    /// The position of that change in the slice.
    change: i64,
    #[sqlx(flatten, try_from = "IdRow")]
    id: VersionId,
    published_at: i64,
}

/// Only the newest details of each topic are kept.
pub(crate) fn topic(subject: &SubjectKey, owner: Option<&ServerName>, kind: ChangeKind) -> String {
    let owner = owner.map(ServerName::as_str).unwrap_or_default();
    format!("{subject} {owner} {kind}")
}

impl Tx {
    /// Updates every version that lists a subject, and logs each entry for each of their names.
    pub async fn announce(&mut self, changes: &[ObservedChange]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }

        let affected = self.affected_versions(changes).await?;
        let ids: Vec<&VersionId> = affected.iter().map(|version| &version.id).collect();
        self.refresh_observed(&ids).await?;

        for versions in affected.chunk_by(|a, b| a.change == b.change) {
            let change = &changes[versions[0].change as usize];
            for entry in &change.entries {
                self.log_for_each_name(change, entry, versions);
            }
        }
        Ok(())
    }

    /// `versions` are oldest first. The change is logged under the newest of each name.
    fn log_for_each_name(
        &mut self,
        change: &ObservedChange,
        entry: &LogEntry,
        versions: &[AffectedVersion],
    ) {
        let detail = self.add_shared_detail(change, entry);
        let newest: BTreeMap<&ServerName, &AffectedVersion> = versions
            .iter()
            .map(|version| (&version.id.name, version))
            .collect();

        for version in newest.into_values() {
            let mut logged =
                NewChange::new(entry.kind, &version.id.name, Some(&version.id.version));
            if entry.kind == ChangeKind::Changed {
                let published_at = Timestamp(version.published_at);
                logged.silent = Some(change.last_look.is_some_and(|look| published_at <= look));
            }
            self.log_sharing(logged, detail);
        }
    }

    fn add_shared_detail(&mut self, change: &ObservedChange, entry: &LogEntry) -> Option<i64> {
        if entry.kind == ChangeKind::Refreshed {
            return None;
        }

        let topic = topic(&change.subject_key, change.owner.as_ref(), entry.kind);
        let detail = self.add_detail(Some(&topic), &entry.detail);
        // A subject is first observed once or twice, so that topic never needs pruning.
        if entry.kind != ChangeKind::Observed {
            self.prune_topic(topic);
        }
        Some(detail)
    }

    /// In the order of the changes, and then oldest first.
    async fn affected_versions(
        &mut self,
        changes: &[ObservedChange],
    ) -> Result<Vec<AffectedVersion>> {
        let rows = changes.iter().enumerate().map(|(position, change)| {
            let whole_version = match &change.subject {
                Subject::Entry(version) => Some(version),
                Subject::Url(_) | Subject::Package(_) => None,
            };
            row![
                position,
                &change.subject_key,
                change.owner.as_ref(),
                whole_version
            ]
        });

        // `CROSS JOIN` makes SQLite start from the few changes.
        let query = sql!("WITH changed (change, subject, owner, version) AS (")
            .values(rows)
            .push(
                ") SELECT c.change, v.name, v.version, v.published_at
               FROM changed c CROSS JOIN subjects s CROSS JOIN versions v
               WHERE s.subject = c.subject AND COALESCE(c.owner = s.name, TRUE)
                 AND v.name = s.name AND v.version = s.version
             UNION ALL
               SELECT c.change, v.name, v.version, v.published_at
               FROM changed c CROSS JOIN versions v
               WHERE v.name = c.owner AND v.version = c.version
             ORDER BY 1, 4",
            );
        query.all(self).await
    }
}
