//! `mcpdex session`.

use anyhow::{Result, ensure};
use clap::ArgGroup;
use mcpdex_catalog::SessionInfo;
use mcpdex_model::text::{count, one_line};
use serde::Serialize;

use crate::{report::Report, settings::Storage};

const MAX_SHOWN_CHARS: usize = 300;

#[derive(clap::Subcommand)]
pub enum SessionCommand {
    /// List the browsers that are signed in
    List,
    /// Sign browsers out
    Revoke(Revoke),
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("which").required(true))]
pub struct Revoke {
    /// The id of one session, from `session list`
    #[arg(group = "which")]
    id: Option<String>,

    /// Every session of this holder, as `session list` names it, such as oidc:00u1a2b3
    #[arg(long, group = "which", value_name = "HOLDER")]
    of: Option<String>,

    /// Every session
    #[arg(long, group = "which")]
    all: bool,
}

#[derive(Serialize)]
struct ListOutput {
    sessions: Vec<SessionInfo>,
}

#[derive(Serialize)]
struct RevokeOutput {
    revoked: usize,
}

impl SessionCommand {
    pub async fn run(self, storage: &Storage) -> Result<Report> {
        match self {
            Self::List => list(storage).await,
            Self::Revoke(revoke) => revoke.run(storage).await,
        }
    }
}

async fn list(storage: &Storage) -> Result<Report> {
    let catalog = storage.open_existing().await?;
    let sessions = catalog.sessions().await?;

    let text: String = sessions.iter().map(describe).collect();
    Ok(Report::new(text, ListOutput { sessions }))
}

fn describe(session: &SessionInfo) -> String {
    let id = &session.id;
    let expiry = session.expires_at.whole_seconds();
    let holder = one_line(&session.grant.actor(), MAX_SHOWN_CHARS);
    let name = session.grant.name.as_deref().unwrap_or_default();
    let name = one_line(name, MAX_SHOWN_CHARS);

    format!("{id}  until {expiry}  {holder}  {name}\n")
}

impl Revoke {
    fn selects(&self, session: &SessionInfo) -> bool {
        let is_named = self.id.as_ref() == Some(&session.id);
        let is_of_holder = self.of == Some(session.grant.actor());
        self.all || is_named || is_of_holder
    }

    async fn run(self, storage: &Storage) -> Result<Report> {
        let catalog = storage.open_existing().await?;

        let sessions = catalog.sessions().await?.into_iter();
        let selected = sessions.filter(|session| self.selects(session));
        let ids: Vec<String> = selected.map(|session| session.id).collect();
        ensure!(
            self.all || !ids.is_empty(),
            "there is no such session; `mcpdex session list` shows their ids and holders"
        );
        catalog.end_sessions(&ids).await?;

        let revoked = ids.len();
        let text = format!("Revoked {}", count(revoked, "session"));
        Ok(Report::new(text, RevokeOutput { revoked }))
    }
}
