//! What only an administrator may do. Each action is logged with who did it.

use mcpdex_model::{
    NamePattern, ServerJson, ServerName, Status, Version,
    change::{ChangeKind, Detail},
    string_enum,
    trust::Trust,
};

use crate::{
    Catalog, CatalogError, Result, StoredVersion,
    erasure::erased_document,
    sql::On,
    tx::{NewChange, Tx},
    versions::{Draft, fetch, select},
};

string_enum!(ModerationAction { Takedown = "takedown", Block = "block", Restore = "restore", Erase = "erase", Successor = "successor" });

pub struct Moderation<'a> {
    pub action: ModerationAction,
    pub target: &'a ModerationTarget,
    /// Any text, because a block can name a version that does not exist.
    pub version: Option<&'a str>,
    pub reason: Option<&'a str>,
    pub successor: Option<&'a ServerName>,
    pub actor: &'a str,
}

/// A name, a namespace or a pattern. It prints as it was typed.
pub struct ModerationTarget {
    typed: String,
    /// In lower case.
    pattern: NamePattern,
}

impl ModerationTarget {
    pub fn from_typed(typed: &str) -> Result<Self> {
        let pattern = NamePattern::from_typed(typed).map_err(CatalogError::Rejected)?;

        Ok(Self {
            typed: typed.to_owned(),
            pattern: pattern.to_lower_case(),
        })
    }
}

impl std::fmt::Display for ModerationTarget {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.typed)
    }
}

#[derive(sqlx::FromRow)]
pub(crate) struct Block {
    #[sqlx(try_from = "String")]
    pattern: NamePattern,
    version: String,
    pub is_takedown: bool,
    pub reason: String,
}

impl Block {
    pub fn covers(&self, name: &ServerName, version: &Version) -> bool {
        self.pattern.matches(name) && (self.version.is_empty() || self.version == version.as_str())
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
    pub async fn moderate(&self, moderation: Moderation<'_>) -> Result<usize> {
        let pattern = &moderation.target.pattern;
        let (action, is_one_name) = (moderation.action, !pattern.is_wildcard());
        let needs_reason = matches!(
            action,
            ModerationAction::Takedown | ModerationAction::Block | ModerationAction::Erase
        );
        if needs_reason
            && moderation
                .reason
                .is_none_or(|reason| !(1..=500).contains(&reason.trim().chars().count()))
        {
            return rejected(format!(
                "{action} needs a reason of 1 to 500 characters, which is shown in the log"
            ));
        }
        if pattern == "*"
            || (!is_one_name
                && (moderation.version.is_some()
                    || matches!(
                        action,
                        ModerationAction::Erase | ModerationAction::Successor
                    )))
        {
            return rejected(format!(
                "{} is too wide for this; name one server",
                moderation.target
            ));
        }
        let mut tx = self.begin().await?;
        let mut versions = Vec::new();
        for name in tx.names_matching(pattern).await? {
            versions.extend(fetch(select().bind(" WHERE name = ", name), &mut tx).await?);
        }
        versions.retain(|stored| {
            moderation
                .version
                .is_none_or(|version| stored.version == version)
        });
        if versions.is_empty()
            && is_one_name
            && !matches!(action, ModerationAction::Block | ModerationAction::Restore)
        {
            return Err(CatalogError::NotFound);
        }
        let target = if is_one_name {
            versions
                .first()
                .map_or(pattern.as_str(), |stored| &stored.name)
        } else {
            pattern
        };
        let target = target.trim_end_matches("/*").to_owned();
        let mut detail = Detail {
            message: moderation.reason.map(str::to_owned),
            ..Detail::by(moderation.actor.to_owned())
        };
        let version = moderation.version.unwrap_or_default();
        if needs_reason {
            let block = "INSERT INTO blocks (pattern, version, is_takedown, reason) VALUES ($1, $2, $3, $4)
                ON CONFLICT (pattern, version) DO UPDATE SET is_takedown = blocks.is_takedown OR $3, reason = $4";
            sql!(
                block,
                pattern,
                version,
                action != ModerationAction::Block,
                moderation.reason
            )
            .run(&mut tx)
            .await?;
        }
        let kind = match action {
            ModerationAction::Block => {
                versions.clear();
                ChangeKind::Blocked
            }
            ModerationAction::Takedown => {
                // So that restoring does not revive what was deleted before.
                versions.retain(|stored| !stored.is_deleted());
                tx.force_status(&versions, Status::Deleted, &detail).await?;
                ChangeKind::TakenDown
            }
            ModerationAction::Erase => {
                tx.erase(&versions).await?;
                tx.force_status(&versions, Status::Deleted, &detail).await?;
                ChangeKind::Erased
            }
            ModerationAction::Restore => {
                let lifted = sql!(
                    "DELETE FROM blocks WHERE pattern = $1 AND $2 IN ('', version)",
                    pattern,
                    version
                )
                .run(&mut tx)
                .await?;
                let others = blocks((&mut tx).into()).await?;
                let is_still_down = |stored: &StoredVersion| {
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
                        moderation.target
                    ));
                }
                tx.force_status(
                    &versions,
                    Status::Active,
                    &Detail::by(moderation.actor.to_owned()),
                )
                .await?;
                ChangeKind::Restored
            }
            ModerationAction::Successor => {
                detail.successor = Some(tx.name_successor(&target, &versions, &moderation).await?);
                ChangeKind::Successor
            }
        };
        tx.log(
            NewChange::new(kind, &target, moderation.version),
            Some(&detail),
        );
        tx.commit().await?;
        if action == ModerationAction::Erase {
            self.db.forget_old_pages().await?;
        }
        Ok(versions.len())
    }
}

impl Tx {
    async fn force_status(
        &mut self,
        versions: &[StoredVersion],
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
        versions: &[StoredVersion],
        moderation: &Moderation<'_>,
    ) -> Result<ServerName> {
        let Some(wanted) = moderation.successor else {
            return Err(CatalogError::no_such_successor(""));
        };
        let found = self.names_matching(&wanted.clone().into()).await?;
        let Some(successor) = found.into_iter().find(|other| other != name) else {
            return Err(CatalogError::no_such_successor(wanted));
        };
        for stored in versions {
            let trust = Trust {
                successor: Some(successor.clone()),
                ..stored.trust()?
            };
            self.put_versions(&[Draft {
                document: &ServerJson::read(stored.document_value())
                    .map_err(CatalogError::Unreadable)?,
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
            ..Detail::by(moderation.actor.to_owned())
        };
        self.force_status(&active, Status::Deprecated, &detail)
            .await?;
        Ok(successor)
    }
}
