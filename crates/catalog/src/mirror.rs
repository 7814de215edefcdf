//! Keeping the entries of other registries, and how far each has been pulled.

use std::collections::{BTreeMap, HashMap};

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
    error::parse_text,
    sql::ROWS_AT_ONCE,
    tx::{NewChange, Tx},
    versions::{Dates, fetch_ids},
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

#[derive(sqlx::FromRow)]
struct SourceStatusRow {
    #[sqlx(try_from = "String")]
    version: Version,
    source_status: Option<String>,
}

/// Who else supplies a name.
struct OtherSuppliers {
    is_published_here: bool,
    sources: Vec<String>,
}

impl OtherSuppliers {
    /// A name has one supplier: this registry if anything was published to it, or else the highest
    /// source that has it.
    fn outrank(&self, source: &MirrorSource<'_>) -> bool {
        let is_higher = |other: &String| source.outranked_by.contains(other);
        self.is_published_here || self.sources.iter().any(is_higher)
    }
}

/// Those of the versions that the source brought earlier which it has deleted now.
fn deleted_at_source(entries: &[Entry], brought: &[Version]) -> Vec<Version> {
    entries
        .iter()
        .filter(|entry| entry.status == Some(Status::Deleted) && brought.contains(entry.version()))
        .map(|entry| entry.version().clone())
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

    /// The versions that lower or earlier sources brought, of the names that this one supplies.
    pub async fn displaced_by(&self, source: &MirrorSource<'_>) -> Result<Vec<VersionId>> {
        let mut query = sql!(
            "SELECT name, version FROM mirrored
             WHERE source <> ? AND name IN (SELECT name FROM mirrored WHERE source = ?)",
            source.name,
            source.name,
        );
        for higher in source.outranked_by {
            query = query.bind(" AND source <> ", higher);
        }
        fetch_ids(query, self).await
    }

    /// Marks mirrored versions as deleted, so that those who follow this registry learn of it too.
    pub async fn retire_mirrored(&self, versions: &[VersionId], why: &str) -> Result<()> {
        let mut by_name: BTreeMap<ServerName, Vec<Version>> = BTreeMap::new();
        for VersionId { name, version } in versions {
            by_name
                .entry(name.clone())
                .or_default()
                .push(version.clone());
        }

        // A few names at a time, so that other writes get a turn. A name is never split, because
        // each write has to look at all of its versions.
        while !by_name.is_empty() {
            let mut tx = self.begin().await?;
            let mut retired = 0;
            while retired < ROWS_AT_ONCE
                && let Some((name, versions)) = by_name.pop_first()
            {
                tx.retire(&name, &versions, why).await?;
                retired += versions.len();
            }
            tx.commit().await?;
        }
        Ok(())
    }
}

impl Tx {
    /// The status of each version of the name that a source still supplies, as it is there.
    pub async fn statuses_at_source(
        &mut self,
        name: &ServerName,
    ) -> Result<HashMap<Version, Status>> {
        let query = sql!(
            "SELECT version, source_status FROM mirrored WHERE name = ?",
            name
        );

        let mut statuses = HashMap::new();
        for row in query.all::<SourceStatusRow>(self).await? {
            let status = match &row.source_status {
                Some(text) => parse_text(text)?,
                None => Status::Active,
            };
            statuses.insert(row.version, status);
        }
        Ok(statuses)
    }

    async fn other_suppliers(
        &mut self,
        name: &ServerName,
        source: &MirrorSource<'_>,
    ) -> Result<OtherSuppliers> {
        let claims = sql!(
            "SELECT 1 FROM servers WHERE lower_name = ? AND claimed_at IS NOT NULL",
            name.to_ascii_lowercase(),
        );
        let sources = sql!(
            "SELECT DISTINCT source FROM mirrored WHERE name = ? AND source <> ?",
            name,
            source.name,
        );

        Ok(OtherSuppliers {
            // A reserved name is as much this registry's own as one that was published here.
            is_published_here: is_unlisted(name) || claims.exists(&mut *self).await?,
            sources: sources.column(self).await?,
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
        self.retire(name, &deleted, "Deleted at its source").await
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
                "INSERT INTO mirrored (name, version, source, seen_at, source_status)
                 VALUES (?, ?, ?, ?, ?)
                 ON CONFLICT (name, version) DO UPDATE
                 SET source = excluded.source, seen_at = excluded.seen_at,
                     source_status = excluded.source_status",
                entry.name(),
                entry.version(),
                source.name,
                pulled_at,
                entry.status.map(|status| status.as_str()),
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
    async fn retire(&mut self, name: &ServerName, versions: &[Version], why: &str) -> Result<()> {
        let mut deleted = Vec::new();
        for versions in versions.chunks(ROWS_AT_ONCE) {
            let forget = sql!("DELETE FROM mirrored WHERE name = ?", name)
                .bind_list(" AND version IN ", versions);
            forget.run(&mut *self).await?;

            deleted.extend(self.delete_mirrored(name, versions, why).await?);
        }
        if deleted.is_empty() {
            return Ok(());
        }

        let detail = Detail {
            status: Some(Status::Deleted),
            message: Some(why.to_owned()),
            ..Detail::by("mirror".into())
        };
        let detail = self.add_detail(None, &detail);
        for version in &deleted {
            let change = NewChange::new(ChangeKind::Status, name, Some(version));
            self.log_sharing(change, Some(detail));
        }
        self.elect_latest(&[name], Dates::Keep).await
    }

    /// It leaves those that are deleted already, or that an import has replaced since. Returns the
    /// others.
    async fn delete_mirrored(
        &mut self,
        name: &ServerName,
        versions: &[Version],
        why: &str,
    ) -> Result<Vec<Version>> {
        let update = sql!(
            "UPDATE versions
             SET status = 'deleted', status_message = ?,
                 status_changed_at = ?, updated_at = ?, written_at = ?
             WHERE name = ? AND origin = 'mirror' AND status <> 'deleted'",
            why,
            self.now,
            self.now,
            self.now,
            name,
        )
        .bind_list(" AND version IN ", versions)
        .push(" RETURNING version");
        update.parsed_column(self).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::document;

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
                sources: sources.iter().copied().map(String::from).collect(),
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
            [entries[1].version().clone()]
        );
    }
}
