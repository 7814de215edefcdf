//! Keeping the entries of other registries, and how far each has been pulled.

use mcpdex_model::{
    Entry, ServerName, Status, Timestamp, Version, VersionId,
    change::{ChangeKind, Detail},
    json,
    trust::{Origin, Trust},
};
use serde::{Deserialize, Serialize};

use crate::{
    Catalog, ImportCounts, Result,
    error::parse_text,
    tx::{NewChange, Tx},
    versions::fetch_ids,
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MirrorState {
    /// When a pull last ended well.
    pub synced_at: Option<Timestamp>,
    pub reconciled_at: Option<Timestamp>,
    /// The source's own time when that pull began.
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
    pub watermark: Option<Timestamp>,
    /// Absent in a full pull.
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

impl Catalog {
    pub async fn mirrors(&self) -> Result<Vec<Mirror>> {
        let rows: Vec<(String, String)> = sql!("SELECT source, state FROM mirrors ORDER BY source")
            .all(self)
            .await?;
        rows.into_iter()
            .map(|(source, state)| {
                Ok(Mirror {
                    source,
                    state: serde_json::from_str(&state)?,
                })
            })
            .collect()
    }

    /// Stores one page and the state after it, together.
    pub async fn store_mirrored(
        &self,
        source: &MirrorSource<'_>,
        entries: &[Entry],
        state: &MirrorState,
        tally: &mut ImportCounts,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let seen_at = state.pull.as_ref().map_or(tx.now, |pull| pull.started_at);
        let trust = Trust {
            source: Some(source.name.to_owned()),
            ..Trust::unverified(Origin::Mirror)
        };
        let mut accepted = Vec::new();
        for of_name in entries.chunk_by(|a, b| a.name() == b.name()) {
            if !tx.take_name(of_name[0].name(), source).await? {
                tally.kept += of_name.len();
                // What it brought before the name was published here must not outlive a takedown at its source.
                let brought = sql!(
                    "SELECT version FROM mirrored WHERE name = $1 AND source = $2",
                    of_name[0].name(),
                    source.name
                );
                let brought: Vec<Version> = brought.parsed_column(&mut tx).await?;
                let deleted = of_name.iter().filter(|entry| {
                    entry.status == Some(Status::Deleted) && brought.contains(entry.version())
                });
                tx.retire(
                    &deleted
                        .map(|entry| entry.document.id().clone())
                        .collect::<Vec<_>>(),
                    "Deleted at its source",
                )
                .await?;
                continue;
            }
            for entry in of_name {
                let seen =
                    "INSERT INTO mirrored (name, version, source, seen_at) VALUES ($1, $2, $3, $4)
                    ON CONFLICT (name, version) DO UPDATE SET source = $3, seen_at = $4";
                sql!(seen, entry.name(), entry.version(), source.name, seen_at)
                    .run(&mut tx)
                    .await?;
                accepted.push(entry);
            }
        }
        tx.take_in(&accepted, &trust, tally).await?;
        let save = "INSERT INTO mirrors (source, state) VALUES ($1, $2) ON CONFLICT (source) DO UPDATE SET state = $2";
        sql!(save, source.name, json::to_string(state))
            .run(&mut tx)
            .await?;
        tx.commit().await
    }

    /// The versions of a source that no pull has brought since then.
    pub async fn not_mirrored_since(
        &self,
        source: &str,
        since: Timestamp,
    ) -> Result<Vec<VersionId>> {
        let missed = "SELECT name, version FROM mirrored WHERE source = $1 AND seen_at < $2";
        fetch_ids(sql!(missed, source, since), self).await
    }

    /// Marks mirrored versions as deleted, so that those who follow this registry learn of it too.
    pub async fn retire_mirrored(&self, versions: &[VersionId], why: &str) -> Result<()> {
        for versions in versions.chunks(200) {
            let mut tx = self.begin().await?;
            tx.retire(versions, why).await?;
            tx.commit().await?;
        }
        Ok(())
    }
}

impl Tx {
    /// A name has one source: this registry if anything was published to it, or else the first mirror that has it.
    async fn take_name(&mut self, name: &ServerName, source: &MirrorSource<'_>) -> Result<bool> {
        let claims = sql!(
            "SELECT COUNT(*) FROM servers WHERE lower_name = $1 AND claimed_at IS NOT NULL",
            name.to_ascii_lowercase()
        );
        if claims.count(&mut *self).await? > 0 {
            return Ok(false);
        }
        let others: Vec<(String, String)> = sql!(
            "SELECT source, version FROM mirrored WHERE name = $1 AND source <> $2",
            name,
            source.name
        )
        .all(&mut *self)
        .await?;
        if others
            .iter()
            .any(|(other, _)| source.outranked_by.contains(other))
        {
            return Ok(false);
        }
        let mut replaced = Vec::new();
        for (_, version) in others {
            replaced.push(VersionId {
                name: name.clone(),
                version: parse_text(&version)?,
            });
        }
        self.retire(&replaced, "This name now comes from another source")
            .await?;
        Ok(true)
    }

    async fn retire(&mut self, versions: &[VersionId], why: &str) -> Result<()> {
        let detail = Detail {
            status: Some(Status::Deleted),
            message: Some(why.to_owned()),
            ..Detail::by("mirror".into())
        };
        for VersionId { name, version } in versions {
            sql!(
                "DELETE FROM mirrored WHERE name = $1 AND version = $2",
                name,
                version
            )
            .run(&mut *self)
            .await?;
            let delete = "UPDATE versions SET status = 'deleted', status_message = $3, status_changed_at = $4, updated_at = $4, written_at = $4
                WHERE name = $1 AND version = $2 AND origin = 'mirror' AND status <> 'deleted'";
            if sql!(delete, name, version, why, self.now)
                .run(&mut *self)
                .await?
                > 0
            {
                self.elect_latest(&[name], false).await?;
                self.log(
                    NewChange::new(ChangeKind::Status, name, Some(version)),
                    Some(&detail),
                );
            }
        }
        Ok(())
    }
}
