//! What only an administrator may do. Each act is logged with who did it.

use mcpdex_model::{
    Official, Status,
    change::{ChangeKind, Detail},
    name,
    server::SCHEMA_URL,
    string_enum,
    trust::Trust,
};
use serde_json::json;

use crate::{
    Catalog, CatalogError, Result, Version,
    sql::On,
    tx::{Note, Tx},
    versions::{Draft, fetch, select},
};

string_enum!(Action { Takedown = "takedown", Block = "block", Restore = "restore", Erase = "erase", Successor = "successor" });

pub struct Act<'a> {
    pub action: Action,
    /// A name, a namespace or a pattern.
    pub target: &'a str,
    pub version: Option<&'a str>,
    pub reason: Option<&'a str>,
    pub successor: Option<&'a str>,
    pub actor: &'a str,
}

#[derive(sqlx::FromRow)]
pub(crate) struct Block {
    pattern: String,
    version: String,
    pub is_takedown: bool,
    pub reason: String,
}

impl Block {
    pub fn covers(&self, name: &str, version: &str) -> bool {
        name::matches(&self.pattern, name) && (self.version.is_empty() || self.version == version)
    }
}

pub(crate) async fn blocks(on: On<'_>) -> Result<Vec<Block>> {
    sql!("SELECT pattern, version, is_takedown, reason FROM blocks")
        .all(on)
        .await
}

fn rejected<T>(message: impl Into<String>) -> Result<T> {
    Err(CatalogError::Rejected(message.into()))
}

impl Catalog {
    /// Returns how many versions were affected.
    pub async fn moderate(&self, act: Act<'_>) -> Result<usize> {
        let pattern = name::parse_pattern(act.target)
            .map_err(CatalogError::Rejected)?
            .to_ascii_lowercase();
        let (action, is_one_name) = (act.action, !pattern.ends_with('*'));
        let needs_reason = matches!(action, Action::Takedown | Action::Block | Action::Erase);
        if needs_reason
            && act
                .reason
                .is_none_or(|reason| !(1..=500).contains(&reason.trim().chars().count()))
        {
            return rejected(format!(
                "{action} needs a reason of 1 to 500 characters, which is shown in the log"
            ));
        }
        if pattern == "*"
            || (!is_one_name
                && (act.version.is_some() || matches!(action, Action::Erase | Action::Successor)))
        {
            return rejected(format!(
                "{} is too wide for this; name one server",
                act.target
            ));
        }
        let mut tx = self.begin().await?;
        let mut versions = Vec::new();
        for name in tx.names_matching(&pattern).await? {
            versions.extend(fetch(select().bind(" WHERE name = ", name), &mut tx).await?);
        }
        versions.retain(|stored| act.version.is_none_or(|version| version == stored.version));
        if versions.is_empty() && is_one_name && !matches!(action, Action::Block | Action::Restore)
        {
            return Err(CatalogError::NotFound);
        }
        let target = if is_one_name {
            versions.first().map_or(&pattern, |stored| &stored.name)
        } else {
            &pattern
        };
        let target = target.trim_end_matches("/*").to_owned();
        let mut detail = Detail {
            message: act.reason.map(str::to_owned),
            ..Detail::by(act.actor.to_owned())
        };
        let version = act.version.unwrap_or_default();
        if needs_reason {
            let block = "INSERT INTO blocks (pattern, version, is_takedown, reason) VALUES ($1, $2, $3, $4)
                ON CONFLICT (pattern, version) DO UPDATE SET is_takedown = blocks.is_takedown OR $3, reason = $4";
            sql!(
                block,
                &pattern,
                version,
                action != Action::Block,
                act.reason
            )
            .run(&mut tx)
            .await?;
        }
        let kind = match action {
            Action::Block => {
                versions.clear();
                ChangeKind::Blocked
            }
            Action::Takedown => {
                // So that restoring does not revive what was deleted before.
                versions.retain(|stored| !stored.is_deleted());
                tx.force_status(&versions, Status::Deleted, &detail).await?;
                ChangeKind::TakenDown
            }
            Action::Erase => {
                tx.erase(&versions).await?;
                tx.force_status(&versions, Status::Deleted, &detail).await?;
                ChangeKind::Erased
            }
            Action::Restore => {
                let lifted = sql!(
                    "DELETE FROM blocks WHERE pattern = $1 AND $2 IN ('', version)",
                    &pattern,
                    version
                )
                .run(&mut tx)
                .await?;
                let others = blocks((&mut tx).into()).await?;
                let is_still_down = |stored: &Version| {
                    others.iter().any(|block| {
                        block.is_takedown && block.covers(&stored.name, &stored.version)
                    })
                };
                versions.retain(|stored| {
                    stored.taken_down
                        && !is_still_down(stored)
                        && stored.document_value() != erased_document(stored)
                });
                if lifted == 0 && versions.is_empty() {
                    return rejected(format!(
                        "{} is not blocked or taken down as such; name what was",
                        act.target
                    ));
                }
                tx.force_status(&versions, Status::Active, &Detail::by(act.actor.to_owned()))
                    .await?;
                ChangeKind::Restored
            }
            Action::Successor => {
                detail.successor = Some(tx.name_successor(&target, &versions, &act).await?);
                ChangeKind::Successor
            }
        };
        tx.log(Note::new(kind, &target, act.version), Some(&detail));
        tx.commit().await?;
        if action == Action::Erase {
            self.db.forget_old_pages().await?;
        }
        Ok(versions.len())
    }
}

fn erased_document(stored: &Version) -> serde_json::Value {
    json!({"$schema": SCHEMA_URL, "name": stored.name, "description": "Erased by an administrator.", "version": stored.version})
}

impl Tx {
    async fn force_status(
        &mut self,
        versions: &[Version],
        status: Status,
        detail: &Detail,
    ) -> Result<()> {
        let detail = Detail {
            status: Some(status),
            ..detail.clone()
        };
        for of_name in versions.chunk_by(|a, b| a.name == b.name) {
            for stored in of_name {
                self.write_status(stored, status == Status::Deleted, &detail)
                    .await?;
            }
            self.elect_latest(&[&of_name[0].name], true).await?;
        }
        Ok(())
    }

    async fn name_successor(
        &mut self,
        name: &str,
        versions: &[Version],
        act: &Act<'_>,
    ) -> Result<String> {
        let wanted = act.successor.unwrap_or_default();
        let found = self.names_matching(wanted.trim_end_matches('*')).await?;
        let Some(successor) = found.into_iter().find(|other| other != name) else {
            return rejected(format!(
                "the successor {wanted:?} is not another server of this registry"
            ));
        };
        for stored in versions {
            let trust = Trust {
                successor: Some(successor.clone()),
                ..stored.trust()?
            };
            self.put_versions(&[Draft {
                document: &stored.document_value(),
                official: stored.official.clone(),
                trust,
                is_new: false,
            }])
            .await?;
        }
        let active: Vec<_> = versions
            .iter()
            .filter(|stored| stored.official.status == Status::Active)
            .cloned()
            .collect();
        let detail = Detail {
            message: Some(format!("Replaced by {successor}")),
            ..Detail::by(act.actor.to_owned())
        };
        self.force_status(&active, Status::Deprecated, &detail)
            .await?;
        Ok(successor)
    }

    /// Leaves the name, the version and the dates. The search index rebuilds itself on the change that follows.
    async fn erase(&mut self, versions: &[Version]) -> Result<()> {
        let bare_hold = mcpdex_model::approval::Hold {
            at: self.now,
            causes: vec!["some of its text was erased".into()],
            differences: Vec::new(),
        };
        let bare_hold = mcpdex_model::json::to_string(&bare_hold);
        for stored in versions {
            let (name, version) = (&stored.name, &stored.version);
            let of_version = "SELECT subject FROM subjects WHERE name = $1 AND version = $2";
            let subjects: Vec<String> = sql!(of_version, name, version).column(&mut *self).await?;
            let sharers = sql!("SELECT DISTINCT name, version FROM subjects")
                .bind_list(" WHERE subject IN ", &subjects);
            let sharers: Vec<(String, String)> = sharers.all(&mut *self).await?;
            let own_key = mcpdex_model::Subject::Entry(version.clone()).key();
            let observations = sql!("DELETE FROM observations WHERE owner IN ('', $1)", name);
            observations
                .bind_list(" AND subject IN ", subjects.iter().chain([&own_key]))
                .run(&mut *self)
                .await?;
            let trust = Trust {
                endpoints: Vec::new(),
                packages: Vec::new(),
                ..stored.trust()?
            };
            let official = Official {
                status_message: None,
                ..stored.official.clone()
            };
            self.put_versions(&[Draft {
                document: &erased_document(stored),
                official,
                trust,
                is_new: false,
            }])
            .await?;
            for (other, version) in sharers.iter().chain([&(name.clone(), version.clone())]) {
                let forget = "UPDATE members SET approval = NULL, hold = $3 WHERE name = $1 AND version = $2 AND (approval IS NOT NULL OR hold IS NOT NULL)";
                sql!(forget, other, version, &bare_hold)
                    .run(&mut *self)
                    .await?;
                self.refresh_observed(&[(other, version)]).await?;
                self.log(Note::new(ChangeKind::Refreshed, other, Some(version)), None);
            }
        }
        for of_name in versions.chunk_by(|a, b| a.name == b.name) {
            let name = &of_name[0].name;
            // Earlier acts of moderation stay on record.
            let history =
                "DELETE FROM details WHERE id IN (SELECT detail FROM changes WHERE name = $1
                AND kind IN ('status', 'observed', 'changed', 'outcome', 'held'))";
            sql!(history, name).run(&mut *self).await?;
            sql!("DELETE FROM facts WHERE name = $1", name)
                .run(&mut *self)
                .await?;
            let holds = "UPDATE members SET hold = $2 WHERE name = $1 AND hold IS NOT NULL";
            sql!(holds, name, &bare_hold).run(&mut *self).await?;
        }
        sql!(crate::observations::DELETE_UNUSED_LISTS)
            .run(self)
            .await
            .map(drop)
    }
}
