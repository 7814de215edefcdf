//! What only an administrator may do. Each action is logged with who did it.

mod restore;
mod rules;

use mcpdex_model::{
    NamePattern, ServerJson, ServerName, Status,
    audit::{Actor, AuditAction, AuditRecord},
    change::{ChangeKind, Detail},
    string_enum,
    trust::Trust,
};

use crate::{
    Catalog, CatalogError, Result, StoredVersion,
    blocks::{BlockKind, Blocks},
    status::NewStatus,
    tx::{NewChange, Tx},
    versions::{Draft, fetch, select},
};

string_enum!(ModerationAction {
    Takedown = "takedown",
    Block = "block",
    Restore = "restore",
    Erase = "erase",
    Successor = "successor",
});

impl ModerationAction {
    fn change_kind(self) -> ChangeKind {
        match self {
            Self::Takedown => ChangeKind::TakenDown,
            Self::Block => ChangeKind::Blocked,
            Self::Restore => ChangeKind::Restored,
            Self::Erase => ChangeKind::Erased,
            Self::Successor => ChangeKind::Successor,
        }
    }

    /// The block that the action leaves behind, if any.
    fn block_kind(self) -> Option<BlockKind> {
        match self {
            Self::Block => Some(BlockKind::NewVersions),
            Self::Takedown | Self::Erase => Some(BlockKind::Takedown),
            Self::Restore | Self::Successor => None,
        }
    }
}

pub struct Moderation<'a> {
    pub action: ModerationAction,
    pub target: &'a ModerationTarget,
    /// Any text, because a block can name a version that does not exist.
    pub version: Option<&'a str>,
    pub reason: Option<&'a str>,
    pub successor: Option<&'a ServerName>,
    pub actor: &'a Actor,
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

impl Catalog {
    /// Returns how many versions were affected.
    pub async fn moderate(&self, moderation: Moderation<'_>) -> Result<usize> {
        moderation.check()?;

        let mut tx = self.begin().await?;
        let affected = tx.moderate(&moderation).await?;
        tx.commit().await?;

        // Neither database can do this inside a transaction.
        if moderation.action == ModerationAction::Erase {
            self.db.forget_old_pages().await?;
        }
        Ok(affected)
    }
}

impl Tx {
    async fn moderate(&mut self, moderation: &Moderation<'_>) -> Result<usize> {
        let named = self.named_versions(moderation).await?;
        let name = moderation.logged_name(&named);

        let lifted_blocks = self.update_blocks(moderation).await?;
        let blocks = Blocks::load(&mut *self).await?;
        let affected = moderation.affected(named, &blocks, lifted_blocks)?;

        let mut detail = Detail {
            message: moderation.reason.map(str::to_owned),
            ..Detail::by(moderation.actor.id.clone())
        };
        match moderation.action {
            ModerationAction::Block => {}
            ModerationAction::Takedown => self.take_down(&affected, moderation).await?,
            ModerationAction::Restore => self.restore(&affected, &moderation.actor.id).await?,
            ModerationAction::Erase => {
                self.erase(&affected).await?;
                self.take_down(&affected, moderation).await?;
            }
            ModerationAction::Successor => {
                let successor = self.find_successor(&name, moderation).await?;
                self.link_to_successor(&affected, &successor).await?;
                self.deprecate(&affected, &successor, moderation).await?;
                detail.successor = Some(successor);
            }
        }

        let kind = moderation.action.change_kind();
        self.log(
            NewChange::new(kind, &name, moderation.version),
            Some(&detail),
        );
        self.audit_moderation(name, moderation, detail.successor);
        Ok(affected.len())
    }

    fn audit_moderation(
        &mut self,
        name: String,
        moderation: &Moderation<'_>,
        successor: Option<ServerName>,
    ) {
        let note = match successor {
            Some(successor) => format!("{}: {successor}", moderation.action),
            None => moderation.action.to_string(),
        };
        self.audit(AuditRecord {
            name: Some(name),
            version: moderation.version.map(str::to_owned),
            reason: moderation.reason.map(str::to_owned),
            note: Some(note),
            ..AuditRecord::new(self.now, AuditAction::Moderated, moderation.actor)
        });
    }

    /// The stored versions that the target and the version cover, grouped by name.
    async fn named_versions(&mut self, moderation: &Moderation<'_>) -> Result<Vec<StoredVersion>> {
        let mut versions = Vec::new();
        for name in self.names_matching(&moderation.target.pattern).await? {
            let of_name = select().bind(" WHERE name = ", name);
            versions.extend(fetch(of_name, &mut *self).await?);
        }

        if let Some(version) = moderation.version {
            versions.retain(|stored| stored.version == version);
        }
        Ok(versions)
    }

    /// Adds the action's block, or lifts blocks. Returns how many it lifted.
    async fn update_blocks(&mut self, moderation: &Moderation<'_>) -> Result<u64> {
        let pattern = &moderation.target.pattern;
        if moderation.action == ModerationAction::Restore {
            return self.lift_blocks(pattern, moderation.version).await;
        }

        if let Some(kind) = moderation.action.block_kind() {
            let reason = moderation.reason.unwrap_or_default();
            self.add_block(pattern, moderation.version, kind, reason)
                .await?;
        }
        Ok(0)
    }

    async fn take_down(
        &mut self,
        versions: &[StoredVersion],
        moderation: &Moderation<'_>,
    ) -> Result<()> {
        let deleted = NewStatus {
            status: Status::Deleted,
            message: moderation.reason,
            successor: None,
            taken_down: true,
            actor: &moderation.actor.id,
        };
        self.write_statuses(versions, &deleted).await
    }

    /// The successor as it is spelt here. It must be another server than `name`.
    async fn find_successor(
        &mut self,
        name: &str,
        moderation: &Moderation<'_>,
    ) -> Result<ServerName> {
        let Some(wanted) = moderation.successor else {
            return Err(CatalogError::no_such_successor(""));
        };

        let spellings = self.names_matching(&wanted.clone().into()).await?;
        let successor = spellings.into_iter().find(|other| other != name);
        successor.ok_or_else(|| CatalogError::no_such_successor(wanted))
    }

    async fn link_to_successor(
        &mut self,
        versions: &[StoredVersion],
        successor: &ServerName,
    ) -> Result<()> {
        for stored in versions {
            let document =
                ServerJson::read(stored.document_value()).map_err(CatalogError::Unreadable)?;
            let draft = Draft {
                document: &document,
                official: stored.official.clone(),
                trust: Trust {
                    successor: Some(successor.clone()),
                    successor_source: None,
                    ..stored.trust()?
                },
                is_new: false,
            };
            self.put_versions(&[draft]).await?;

            // Its export loses the successor that the owner had named.
            if stored.trust()?.declared_successor().is_some() {
                self.log_side_effect(stored.id());
            }
        }
        Ok(())
    }

    /// Versions that are deprecated or deleted already keep their status and its message.
    async fn deprecate(
        &mut self,
        versions: &[StoredVersion],
        successor: &ServerName,
        moderation: &Moderation<'_>,
    ) -> Result<()> {
        let active: Vec<StoredVersion> = versions
            .iter()
            .filter(|stored| stored.official.status == Status::Active)
            .cloned()
            .collect();

        let message = format!("Replaced by {successor}");
        let deprecated = NewStatus {
            status: Status::Deprecated,
            message: Some(&message),
            successor: None,
            taken_down: false,
            actor: &moderation.actor.id,
        };
        self.write_statuses(&active, &deprecated).await
    }
}
