//! `mcpdex moderate`.

use anyhow::{Result, ensure};
use mcpdex_catalog::{CatalogError, Moderation, ModerationAction, ModerationTarget};
use mcpdex_model::{ServerName, text::count};
use serde::Serialize;

use super::Author;
use crate::{report::Report, settings::Storage};

#[derive(clap::Args)]
pub struct Moderate {
    /// takedown, block, restore, erase or successor
    action: ModerationAction,

    /// A server's name, or for takedown, block and restore a namespace or a pattern
    target: String,

    /// For `successor`: the server that replaces it
    #[arg(required_if_eq("action", "successor"))]
    successor: Option<String>,

    /// One version alone
    #[arg(long)]
    version: Option<String>,

    /// Why; it is shown in the log
    #[arg(long)]
    reason: Option<String>,

    #[command(flatten)]
    author: Author,
}

#[derive(Serialize)]
struct ModerateOutput {
    /// How many were changed.
    versions: usize,
}

impl Moderate {
    pub async fn run(self, storage: &Storage) -> Result<Report> {
        let catalog = storage.open_existing().await?;
        let action = self.action;
        ensure!(
            self.successor.is_none() || action == ModerationAction::Successor,
            "{action} takes one name; give a version with --version"
        );

        let target = ModerationTarget::from_typed(&self.target)?;
        let successor = self.parse_successor()?;
        let moderation = Moderation {
            action,
            target: &target,
            version: self.version.as_deref(),
            reason: self.reason.as_deref(),
            successor: successor.as_ref(),
            actor: &self.author.caller().actor,
        };
        let versions = catalog.moderate(moderation).await?;

        let changed = count(versions, "version");
        let text = format!("{action} of {}: done, with {changed} changed", self.target);
        Ok(Report::new(text, ModerateOutput { versions }))
    }

    fn parse_successor(&self) -> Result<Option<ServerName>, CatalogError> {
        let Some(typed) = &self.successor else {
            return Ok(None);
        };

        match typed.parse() {
            Ok(name) => Ok(Some(name)),
            Err(_) => Err(CatalogError::no_such_successor(typed)),
        }
    }
}
