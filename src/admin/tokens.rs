//! `mcpdex token`.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ArgGroup;
use mcpdex_catalog::TokenInfo;
use mcpdex_model::{
    Timestamp,
    grant::{Grant, LoginMethod},
    name::parse_pattern,
    text::one_line,
    time::parse_duration,
};
use serde::Serialize;

use crate::{report::Report, settings::Storage};

const MAX_LABEL_CHARS: usize = 100;

#[derive(clap::Subcommand)]
pub enum TokenCommand {
    /// Print a new token, this once
    Create(CreateToken),
    /// List the tokens and logins that still work
    List,
    /// Make one stop working
    Revoke {
        /// Its id from `token list`, or the token itself
        id: String,
    },
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("powers").required(true))]
pub struct CreateToken {
    /// It may do everything
    #[arg(long, group = "powers")]
    admin: bool,

    // Every token may read, so this flag only confirms that no more is wanted.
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
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CreateOutput<'a> {
    id: &'a str,
    token: &'a str,
    expires_at: Option<Timestamp>,
}

#[derive(Serialize)]
struct ListOutput {
    tokens: Vec<TokenInfo>,
}

#[derive(Serialize)]
struct RevokeOutput {
    revoked: bool,
}

impl TokenCommand {
    pub async fn run(self, storage: &Storage) -> Result<Report> {
        match self {
            Self::Create(arguments) => create(storage, arguments).await,
            Self::List => list(storage).await,
            Self::Revoke { id } => revoke(storage, &id).await,
        }
    }
}

async fn create(storage: &Storage, arguments: CreateToken) -> Result<Report> {
    let grant = Grant {
        admin: arguments.admin,
        publish: arguments.namespace,
        ..Grant::new(LoginMethod::Token, "")
    };

    let catalog = storage.open().await?;
    let token = catalog
        .issue_token(grant, &arguments.label, arguments.expires_in)
        .await?;

    let output = CreateOutput {
        id: &token.id,
        token: &token.secret,
        expires_at: token.expires_at,
    };
    Ok(Report::new(&token.secret, output))
}

async fn list(storage: &Storage) -> Result<Report> {
    let catalog = storage.open_existing().await?;
    let tokens = catalog.tokens().await?;

    let text: String = tokens.iter().map(describe).collect();
    Ok(Report::new(text, ListOutput { tokens }))
}

fn describe(token: &TokenInfo) -> String {
    let id = &token.id;
    let method = token.grant.method;
    let expiry = match token.expires_at {
        Some(at) => format!("until {}", at.whole_seconds()),
        None => "never expires".into(),
    };
    let powers = describe_powers(&token.grant);
    let label = one_line(&token.label, MAX_LABEL_CHARS);

    format!("{id}  {method:<11} {expiry:<26} {powers}  {label}\n")
}

fn describe_powers(grant: &Grant) -> String {
    if grant.admin {
        "admin".into()
    } else if grant.publish.is_empty() {
        "read".into()
    } else {
        grant.publish.join(",")
    }
}

async fn revoke(storage: &Storage, id_or_token: &str) -> Result<Report> {
    let catalog = storage.open_existing().await?;

    let revoked = catalog.revoke_token(id_or_token).await?;
    ensure!(
        revoked,
        "there is no such token; `mcpdex token list` shows their ids"
    );

    Ok(Report::new("Revoked", RevokeOutput { revoked }))
}
