//! An administrator's commands: tokens, moderation, namespaces and copies.

use std::{path::Path, time::Duration};

use mcpdex_catalog::{
    Catalog, CatalogError, Limits, Moderation, ModerationAction, ModerationTarget, TokenInfo,
};
use mcpdex_model::{
    ServerName,
    grant::{Grant, LoginMethod},
    name::parse_pattern,
    text::{count, one_line},
    time::parse_duration,
};
use serde_json::json;

use crate::{Report, settings::Storage};

/// How the log names whoever runs a command.
pub fn actor() -> String {
    format!(
        "cli:{}",
        one_line(
            &std::env::var("SUDO_USER")
                .or_else(|_| std::env::var("USER"))
                .unwrap_or_else(|_| "operator".into()),
            64
        )
    )
}

#[derive(clap::Subcommand)]
pub enum Token {
    /// Print a new token, this once
    #[command(group = clap::ArgGroup::new("powers").required(true))]
    Create {
        /// It may do everything
        #[arg(long, group = "powers")]
        admin: bool,
        /// It may only read, as a private registry asks
        #[arg(long, group = "powers")]
        read: bool,
        /// It may publish these names, such as com.example/* (repeatable)
        #[arg(long, group = "powers", value_name = "PATTERN", value_parser = parse_pattern)]
        namespace: Vec<String>,
        /// What it is for
        #[arg(long, default_value = "")]
        label: String,
        /// How long it lasts [default: until it is revoked]
        #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
        expires_in: Option<Duration>,
    },
    /// List the tokens and logins that still work
    List,
    /// Make one stop working
    Revoke {
        /// Its id from `token list`, or the token itself
        id: String,
    },
}

impl Token {
    pub async fn run(self, storage: &Storage) -> anyhow::Result<Report> {
        match self {
            Self::Create {
                admin,
                namespace,
                label,
                expires_in,
                ..
            } => {
                let grant = Grant {
                    admin,
                    publish: namespace,
                    ..Grant::new(LoginMethod::Token, "")
                };
                let token = storage
                    .open()
                    .await?
                    .issue_token(grant, &label, expires_in)
                    .await?;
                Ok(Report::new(
                    &token.secret,
                    json!({"id": token.id, "token": token.secret, "expiresAt": token.expires_at}),
                ))
            }
            Self::List => {
                let line = |TokenInfo {
                                id,
                                label,
                                grant,
                                expires_at,
                                ..
                            }: &TokenInfo| {
                    let powers = if grant.admin {
                        "admin".into()
                    } else if grant.publish.is_empty() {
                        "read".into()
                    } else {
                        grant.publish.join(",")
                    };
                    let until = expires_at.map_or("never expires".into(), |at| {
                        format!("until {}", at.whole_seconds())
                    });
                    format!(
                        "{id}  {:<11} {until:<26} {powers}  {}\n",
                        grant.method,
                        one_line(label, 100)
                    )
                };
                let tokens = storage.open_existing().await?.tokens().await?;
                Ok(Report::new(
                    tokens.iter().map(line).collect::<String>(),
                    json!({"tokens": tokens}),
                ))
            }
            Self::Revoke { id } => {
                anyhow::ensure!(
                    storage.open_existing().await?.revoke_token(&id).await?,
                    "there is no such token; `mcpdex token list` shows their ids"
                );
                Ok(Report::new("Revoked", json!({"revoked": true})))
            }
        }
    }
}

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
}

impl Moderate {
    pub async fn run(self, catalog: &Catalog) -> anyhow::Result<Report> {
        anyhow::ensure!(
            self.successor.is_none() || self.action == ModerationAction::Successor,
            "{} takes one name; give a version with --version",
            self.action
        );
        let target = ModerationTarget::from_typed(&self.target)?;
        let successor: Option<ServerName> = match &self.successor {
            Some(typed) => Some(
                typed
                    .parse()
                    .map_err(|_| CatalogError::no_such_successor(typed))?,
            ),
            None => None,
        };
        let versions = catalog
            .moderate(Moderation {
                action: self.action,
                target: &target,
                version: self.version.as_deref(),
                reason: self.reason.as_deref(),
                successor: successor.as_ref(),
                actor: &actor(),
            })
            .await?;
        Ok(Report::new(
            format!(
                "{} of {}: done, with {} changed",
                self.action,
                self.target,
                count(versions, "version")
            ),
            json!({"versions": versions}),
        ))
    }
}

#[derive(clap::Subcommand)]
pub enum Namespace {
    /// Let another GitHub account, which now has the name, publish in a namespace
    Transfer {
        namespace: String,
        /// The account's number, as the refused login shows it
        #[arg(long, value_name = "ID")]
        to_github_id: u64,
    },
}

impl Namespace {
    pub async fn run(self, catalog: &Catalog) -> anyhow::Result<Report> {
        let Self::Transfer {
            namespace,
            to_github_id,
        } = self;
        let namespace: mcpdex_model::Namespace = namespace
            .parse()
            .map_err(|_| CatalogError::nothing_to_transfer(&namespace))?;
        catalog
            .transfer_namespace(&namespace, &to_github_id.to_string(), actor())
            .await?;
        Ok(Report::new(
            format!("{namespace} now belongs to GitHub id {to_github_id}"),
            json!({"namespace": namespace, "githubId": to_github_id}),
        ))
    }
}

pub async fn back_up(catalog: &Catalog, file: &Path) -> anyhow::Result<Report> {
    catalog.back_up(file).await?;
    Ok(Report::new(
        format!(
            "Wrote {}. To restore it, put it into an empty data folder as mcpdex.db",
            file.display()
        ),
        json!({"file": file.to_string_lossy()}),
    ))
}

pub async fn copy(storage: &Storage, to: &str) -> anyhow::Result<Report> {
    let (source, mut rows) = (storage.open_existing().await?, 0);
    let target = Catalog::open(&storage.data, Some(to), Limits::default()).await?;
    let progress = |table: &str, copied| {
        eprintln!("{table}: {}", count(copied, "row"));
        rows += copied;
    };
    source.copy_to(&target, progress).await?;
    Ok(Report::new(
        format!(
            "Copied {}. Start mcpdex with that URL as --database-url",
            count(rows, "row")
        ),
        json!({"rows": rows}),
    ))
}

pub async fn renew_epoch(catalog: &Catalog) -> anyhow::Result<Report> {
    catalog.renew_epoch().await?;
    let position = catalog.refresh_position().await?;
    Ok(Report::new(
        format!("The epoch is now {}", position.epoch),
        json!(position),
    ))
}
