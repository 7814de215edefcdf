//! Adding to the change log. A write collects its changes, and its commit stores them at once.
//!
//! Whatever changes how a version is exported must log a change that names that version. Those who
//! follow the log fetch nothing else.

use std::{
    collections::{BTreeSet, HashSet},
    mem,
};

use mcpdex_model::{
    VersionId,
    change::{Change, ChangeKind, Detail},
    json,
};

use super::Tx;
use crate::{Result, log::Touch, sql::Argument};

/// Of the details of one topic, this many are kept.
const DETAILS_KEPT: usize = 50;
/// Up to this many are kept while a working webhook of the operator has yet to pass them.
const DETAILS_KEPT_FOR_WEBHOOKS: usize = 500;

/// It is stored in the log, and is how [`is_side_effect`] knows such a change.
const SIDE_EFFECT_MESSAGE: &str = "Affected by a write to another version";

/// A change that is about to be logged.
#[derive(Clone, Copy)]
pub(crate) struct NewChange<'a> {
    pub kind: ChangeKind,
    /// A server's name, a namespace, a pattern or a slug.
    pub name: &'a str,
    pub version: Option<&'a str>,
    pub silent: Option<bool>,
}

impl<'a> NewChange<'a> {
    pub fn new(kind: ChangeKind, name: &'a str, version: Option<&'a str>) -> Self {
        Self {
            kind,
            name,
            version,
            silent: None,
        }
    }
}

#[derive(Default)]
pub(super) struct PendingLog {
    changes: Vec<PendingChange>,
    details: Vec<Vec<Argument>>,
    topics_to_prune: BTreeSet<String>,
    side_effects: Vec<VersionId>,
}

struct PendingChange {
    seq: i64,
    kind: ChangeKind,
    name: String,
    version: Option<String>,
    silent: Option<bool>,
    detail: Option<i64>,
}

impl PendingChange {
    fn key(&self) -> Option<VersionKey<'_>> {
        Some(VersionKey {
            name: &self.name,
            version: self.version.as_deref()?,
        })
    }
}

#[derive(PartialEq, Eq, Hash)]
struct VersionKey<'a> {
    name: &'a str,
    version: &'a str,
}

/// Those of the versions that no change names, each once.
fn not_logged<'a>(versions: &'a [VersionId], changes: &[PendingChange]) -> Vec<&'a VersionId> {
    if versions.is_empty() {
        return Vec::new();
    }

    let mut logged: HashSet<_> = changes.iter().filter_map(PendingChange::key).collect();
    let mut missing = Vec::new();
    for id in versions {
        let key = VersionKey {
            name: &id.name,
            version: &id.version,
        };
        if logged.insert(key) {
            missing.push(id);
        }
    }
    missing
}

/// Whether the change was logged only because of [`Tx::log_side_effect`].
pub(crate) fn is_side_effect(change: &Change) -> bool {
    change.kind == ChangeKind::Refreshed
        && change.detail.message.as_deref() == Some(SIDE_EFFECT_MESSAGE)
}

impl Tx {
    pub fn log(&mut self, change: NewChange<'_>, detail: Option<&Detail>) {
        let detail = detail.map(|detail| self.add_detail(None, detail));
        self.log_sharing(change, detail);
    }

    /// Stores the text of the change that is logged next, and returns its id, which later changes
    /// can share. The topic is for [`Tx::prune_topic`].
    pub fn add_detail(&mut self, topic: Option<&str>, detail: &impl serde::Serialize) -> i64 {
        let id = self.position.seq + 1;
        let row = row![id, topic, json::to_string(detail)];
        self.pending.details.push(row);
        id
    }

    /// Logs a change whose text came from [`Tx::add_detail`].
    pub fn log_sharing(&mut self, change: NewChange<'_>, detail: Option<i64>) {
        if self.has_collections {
            self.touched.insert(change.name.to_owned());
        }

        self.touches.push(Touch::of(change.name));
        self.position.seq += 1;
        self.pending.changes.push(PendingChange {
            seq: self.position.seq,
            kind: change.kind,
            name: change.name.to_owned(),
            version: change.version.map(str::to_owned),
            silent: change.silent,
            detail,
        });
    }

    /// For a version that a write to another one affects, such as the one that is no longer the
    /// latest. It gets a `refreshed` change, unless this write logs some change for it anyway.
    pub fn log_side_effect(&mut self, id: VersionId) {
        self.pending.side_effects.push(id);
    }

    /// Has the commit delete all but the newest details of the topic.
    pub fn prune_topic(&mut self, topic: String) {
        self.pending.topics_to_prune.insert(topic);
    }

    pub(super) async fn write_log(&mut self) -> Result<()> {
        self.log_missing_side_effects();
        let pending = mem::take(&mut self.pending);
        if pending.changes.is_empty() {
            return Ok(());
        }

        let insert = "INSERT INTO details (id, topic, body)";
        self.insert_rows(insert, pending.details, "").await?;
        for topic in &pending.topics_to_prune {
            self.delete_old_details(topic).await?;
        }

        if self.has_webhooks {
            let changes = &pending.changes;
            let names: Vec<String> = changes.iter().map(|change| change.name.clone()).collect();
            self.enqueue_owners_deliveries(&names, changes[0].seq - 1)
                .await?;
            self.enqueue_deliveries().await?;
        }
        self.insert_changes(pending.changes).await?;

        let move_head = sql!("UPDATE head SET seq = ?", self.position.seq);
        move_head.run(self).await?;
        Ok(())
    }

    fn log_missing_side_effects(&mut self) {
        let affected = mem::take(&mut self.pending.side_effects);
        let missing = not_logged(&affected, &self.pending.changes);
        if missing.is_empty() {
            return;
        }

        let detail = Detail {
            message: Some(SIDE_EFFECT_MESSAGE.to_owned()),
            ..Detail::default()
        };
        let detail = self.add_detail(None, &detail);
        for id in missing {
            let change = NewChange::new(ChangeKind::Refreshed, &id.name, Some(&id.version));
            self.log_sharing(change, Some(detail));
        }
    }

    async fn delete_old_details(&mut self, topic: &str) -> Result<()> {
        let delete = sql!(
            "DELETE FROM details
             WHERE topic = ?
               AND id <= (
                   SELECT id FROM details WHERE topic = ? ORDER BY id DESC LIMIT 1 OFFSET ?
               )
               AND (id <= (SELECT id FROM details WHERE topic = ? ORDER BY id DESC LIMIT 1 OFFSET ?)
                    OR NOT EXISTS (
                        SELECT 1 FROM webhooks w
                        WHERE w.owner IS NULL AND NOT w.is_stopped AND w.position < details.id))",
            topic,
            topic,
            DETAILS_KEPT,
            topic,
            DETAILS_KEPT_FOR_WEBHOOKS,
        );
        delete.run(self).await?;
        Ok(())
    }

    async fn insert_changes(&mut self, changes: Vec<PendingChange>) -> Result<()> {
        let mut rows = Vec::with_capacity(changes.len());
        for change in changes {
            rows.push(row![
                change.seq,
                self.now,
                change.kind.as_str(),
                change.name,
                change.version,
                change.silent,
                change.detail,
            ]);
        }

        let insert = "INSERT INTO changes (seq, at, kind, name, version, silent, detail)";
        self.insert_rows(insert, rows, "").await
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::Status;

    use super::*;
    use crate::testing::{NAME, stored};

    fn logged(name: &str, version: Option<&str>) -> PendingChange {
        PendingChange {
            seq: 1,
            kind: ChangeKind::Imported,
            name: name.to_owned(),
            version: version.map(str::to_owned),
            silent: None,
            detail: None,
        }
    }

    #[test]
    fn a_side_effect_is_logged_once_and_only_if_no_change_names_its_version() {
        let affected = ["1", "2", "1"].map(|version| stored(version, Status::Active).id());

        let cases = [
            (logged(NAME, Some("3")), vec!["1", "2"]),
            (logged(NAME, Some("1")), vec!["2"]),
            (logged(NAME, None), vec!["1", "2"]),
            (logged("com.example/App", Some("1")), vec!["1", "2"]),
        ];
        for (change, expected) in cases {
            let missing = not_logged(&affected, &[change]);
            let versions: Vec<_> = missing.iter().map(|id| id.version.as_str()).collect();
            assert_eq!(versions, expected);
        }
    }
}
