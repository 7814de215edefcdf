//! Keeping the entries of other registries, and how far each has been pulled.

use mcpdex_model::{
    Entry, ServerName, Status, Timestamp, Version, VersionId,
    change::{ChangeKind, Detail},
    collection::is_unlisted,
    json,
    trust::{Origin, Trust},
};
use serde::{Deserialize, Serialize};

use crate::{
    Catalog, ImportCounts, Result,
    sql::ROWS_AT_ONCE,
    tx::{NewChange, Tx},
    versions::{Dates, IdRow, fetch_ids},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MirrorState {
    /// When a pull last ended well.
    pub synced_at: Option<Timestamp>,
    /// When the last good full pull began.
    pub reconciled_at: Option<Timestamp>,
    /// The source's own time when the last good pull began.
    pub watermark: Option<Timestamp>,
    /// The settings that the last full pull was made with.
    pub filter: String,
    pub pull: Option<Pull>,
}

/// A pull that is under way. It is stored with each page, so a crash costs one page.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pull {
    pub started_at: Timestamp,
    /// The source's own time when it began.
    pub watermark: Option<Timestamp>,
    /// It asks for what was updated since then. A full pull has none.
    pub since: Option<Timestamp>,
    pub filter: String,
    pub cursor: Option<String>,
    pub entries: usize,
}

/// A source that has been pulled from.
#[derive(Debug, Clone)]
pub struct Mirror {
    pub source: String,
    pub state: MirrorState,
}

pub struct MirrorSource<'a> {
    pub name: &'a str,
    /// The sources whose names this one may not touch.
    pub outranked_by: &'a [String],
}

#[derive(sqlx::FromRow)]
struct MirrorRow {
    source: String,
    state: String,
}

/// A version, and the source that brought it.
#[derive(sqlx::FromRow)]
struct Mirrored {
    #[sqlx(flatten, try_from = "IdRow")]
    id: VersionId,
    source: String,
}

/// Who else supplies a name.
struct OtherSuppliers {
    is_published_here: bool,
    mirrored: Vec<Mirrored>,
}

impl OtherSuppliers {
    /// A name has one supplier: this registry if anything was published to it, or else the highest
    /// source that has it.
    fn outrank(&self, source: &MirrorSource<'_>) -> bool {
        let is_higher = |other: &Mirrored| source.outranked_by.contains(&other.source);
        self.is_published_here || self.mirrored.iter().any(is_higher)
    }
}

/// Those of the versions that the source brought earlier which it has deleted now.
fn deleted_at_source(entries: &[Entry], brought: &[Version]) -> Vec<VersionId> {
    entries
        .iter()
        .filter(|entry| entry.status == Some(Status::Deleted) && brought.contains(entry.version()))
        .map(|entry| entry.document.id().clone())
        .collect()
}

impl Catalog {
    pub async fn mirrors(&self) -> Result<Vec<Mirror>> {
        let query = sql!("SELECT source, state FROM mirrors ORDER BY source");

        let mut mirrors = Vec::new();
        for row in query.all::<MirrorRow>(self).await? {
            mirrors.push(Mirror {
                source: row.source,
                state: serde_json::from_str(&row.state)?,
            });
        }
        Ok(mirrors)
    }

    /// Stores one page and the state after it, together.
    pub async fn store_mirrored(
        &self,
        source: &MirrorSource<'_>,
        entries: &[Entry],
        state: &MirrorState,
        counts: &mut ImportCounts,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let pulled_at = state.pull.as_ref().map_or(tx.now, |pull| pull.started_at);

        let mut taken = Vec::new();
        for of_name in entries.chunk_by(|a, b| a.name() == b.name()) {
            let name = of_name[0].name();
            let others = tx.other_suppliers(name, source).await?;

            if others.outrank(source) {
                tx.follow_deletions(name, of_name, source).await?;
                counts.kept += of_name.len();
            } else {
                tx.displace(others).await?;
                tx.mark_as_pulled(of_name, source, pulled_at).await?;
                taken.extend(of_name);
            }
        }

        let trust = Trust {
            source: Some(source.name.to_owned()),
            ..Trust::unverified(Origin::Mirror)
        };
        tx.import_versions(&taken, &trust, counts).await?;
        tx.save_mirror_state(source, state).await?;
        tx.commit().await
    }

    /// The versions of a source that no pull has brought since then.
    pub async fn not_mirrored_since(
        &self,
        source: &str,
        since: Timestamp,
    ) -> Result<Vec<VersionId>> {
        let query = sql!(
            "SELECT name, version FROM mirrored WHERE source = ? AND seen_at < ?",
            source,
            since,
        );
        fetch_ids(query, self).await
    }

    /// Marks mirrored versions as deleted, so that those who follow this registry learn of it too.
    pub async fn retire_mirrored(&self, versions: &[VersionId], why: &str) -> Result<()> {
        // A few at a time, so that other writes get a turn.
        for versions in versions.chunks(ROWS_AT_ONCE) {
            let mut tx = self.begin().await?;
            tx.retire(versions, why).await?;
            tx.commit().await?;
        }
        Ok(())
    }
}

impl Tx {
    async fn other_suppliers(
        &mut self,
        name: &ServerName,
        source: &MirrorSource<'_>,
    ) -> Result<OtherSuppliers> {
        let claims = sql!(
            "SELECT 1 FROM servers WHERE lower_name = ? AND claimed_at IS NOT NULL",
            name.to_ascii_lowercase(),
        );
        let mirrored = sql!(
            "SELECT name, version, source FROM mirrored WHERE name = ? AND source <> ?",
            name,
            source.name,
        );

        Ok(OtherSuppliers {
            // A reserved name is as much this registry's own as one that was published here.
            is_published_here: is_unlisted(name) || claims.exists(&mut *self).await?,
            mirrored: mirrored.all(self).await?,
        })
    }

    /// What a source brought before it lost the name must not outlive a takedown there.
    async fn follow_deletions(
        &mut self,
        name: &ServerName,
        entries: &[Entry],
        source: &MirrorSource<'_>,
    ) -> Result<()> {
        let brought = sql!(
            "SELECT version FROM mirrored WHERE name = ? AND source = ?",
            name,
            source.name,
        );
        let brought: Vec<Version> = brought.parsed_column(&mut *self).await?;

        let deleted = deleted_at_source(entries, &brought);
        self.retire(&deleted, "Deleted at its source").await
    }

    async fn displace(&mut self, others: OtherSuppliers) -> Result<()> {
        let versions: Vec<_> = others.mirrored.into_iter().map(|other| other.id).collect();
        self.retire(&versions, "This name now comes from another source")
            .await
    }

    async fn mark_as_pulled(
        &mut self,
        entries: &[Entry],
        source: &MirrorSource<'_>,
        pulled_at: Timestamp,
    ) -> Result<()> {
        // One at a time, because a page may have the same version twice.
        for entry in entries {
            let upsert = sql!(
                "INSERT INTO mirrored (name, version, source, seen_at) VALUES (?, ?, ?, ?)
                 ON CONFLICT (name, version) DO UPDATE
                 SET source = excluded.source, seen_at = excluded.seen_at",
                entry.name(),
                entry.version(),
                source.name,
                pulled_at,
            );
            upsert.run(&mut *self).await?;
        }
        Ok(())
    }

    async fn save_mirror_state(
        &mut self,
        source: &MirrorSource<'_>,
        state: &MirrorState,
    ) -> Result<()> {
        let upsert = sql!(
            "INSERT INTO mirrors (source, state) VALUES (?, ?)
             ON CONFLICT (source) DO UPDATE SET state = excluded.state",
            source.name,
            json::to_string(state),
        );
        upsert.run(self).await?;
        Ok(())
    }

    /// Forgets where the versions came from, and marks them as deleted.
    async fn retire(&mut self, versions: &[VersionId], why: &str) -> Result<()> {
        for VersionId { name, version } in versions {
            let forget = sql!(
                "DELETE FROM mirrored WHERE name = ? AND version = ?",
                name,
                version,
            );
            forget.run(&mut *self).await?;

            self.delete_mirrored(name, version, why).await?;
        }
        Ok(())
    }

    /// It leaves a version that is deleted already, or that an import has replaced since.
    async fn delete_mirrored(
        &mut self,
        name: &ServerName,
        version: &Version,
        why: &str,
    ) -> Result<()> {
        let update = sql!(
            "UPDATE versions
             SET status = 'deleted', status_message = ?,
                 status_changed_at = ?, updated_at = ?, written_at = ?
             WHERE name = ? AND version = ? AND origin = 'mirror' AND status <> 'deleted'",
            why,
            self.now,
            self.now,
            self.now,
            name,
            version,
        );
        if update.run(&mut *self).await? == 0 {
            return Ok(());
        }

        let detail = Detail {
            status: Some(Status::Deleted),
            message: Some(why.to_owned()),
            ..Detail::by("mirror".into())
        };
        let change = NewChange::new(ChangeKind::Status, name, Some(version));
        self.log(change, Some(&detail));
        self.elect_latest(&[name], Dates::Keep).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{document, stored};

    fn entry(version: &str, status: Status) -> Entry {
        Entry {
            status: Some(status),
            ..Entry::read(document(version)).unwrap()
        }
    }

    #[test]
    fn a_name_has_one_supplier() {
        let source = MirrorSource {
            name: "this",
            outranked_by: &["higher".to_owned()],
        };
        let mirrored = |source: &str| Mirrored {
            id: stored("1", Status::Active).id(),
            source: source.to_owned(),
        };

        // Published here, mirrored from, outranked.
        let cases = [
            (false, vec![], false),
            (false, vec!["lower"], false),
            (false, vec!["lower", "higher"], true),
            (true, vec![], true),
        ];
        for (is_published_here, sources, expected) in cases {
            let others = OtherSuppliers {
                is_published_here,
                mirrored: sources.iter().copied().map(mirrored).collect(),
            };
            assert_eq!(others.outrank(&source), expected, "{sources:?}");
        }
    }

    #[test]
    fn an_outranked_source_deletes_only_what_it_brought() {
        let entries = [
            entry("1", Status::Deprecated),
            entry("2", Status::Deleted),
            entry("3", Status::Deleted),
        ];
        let brought = ["1", "2"].map(|version| version.parse().unwrap());

        assert_eq!(
            deleted_at_source(&entries, &brought),
            [entries[1].document.id().clone()]
        );
    }
}
