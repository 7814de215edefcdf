//! The command line. Doc comments on its flags and subcommands are the text of `--help`.

use std::path::PathBuf;

use clap::{ArgMatches, CommandFactory, Parser, Subcommand, builder::BoolishValueParser};
use tokio::runtime::Handle;

use crate::{
    admin::{self, database},
    advisories, collections, config, export, import, model, probe,
    report::{Format, Report},
    requests, serve,
    settings::Storage,
    webhooks,
};

#[derive(Parser)]
#[command(name = "mcpdex", version, about)]
pub struct Cli {
    /// Print results, and the log, as JSON
    #[arg(long, global = true, env = "MCPDEX_JSON", value_parser = BoolishValueParser::new())]
    json: bool,

    /// What to log: a level, or filters such as info,mcpdex_service=debug
    #[arg(
        long,
        global = true,
        env = "MCPDEX_LOG",
        value_name = "FILTER",
        default_value = "warn,mcpdex=info"
    )]
    pub log: String,

    #[command(flatten)]
    storage: Storage,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the website and the API, with a worker
    Serve(Box<serve::Serve>),
    /// Do background work alone
    Worker(Box<serve::Work>),
    /// Observe one server, by its URL or by the command after --
    Probe(Box<probe::Probe>),
    /// Store the entries of a file, or of another registry
    Import(Box<import::Import>),
    /// Print every entry with its observations, as JSON Lines
    Export(export::Export),
    /// Load security advisories, and see how current they are
    #[command(subcommand)]
    Advisories(advisories::AdvisoriesCommand),
    /// Make, list and revoke tokens
    #[command(subcommand)]
    Token(admin::TokenCommand),
    /// List the browsers that are signed in, and sign them out
    #[command(subcommand)]
    Session(admin::SessionCommand),
    /// Curate sub-registries
    #[command(subcommand)]
    Collection(collections::Collection),
    /// Ask a collection for a server, and decide on requests
    #[command(subcommand)]
    Request(requests::RequestCommand),
    /// Show who asked, decided, applied or moderated what, and why
    Audit(admin::Audit),
    /// Send the change log to other systems
    #[command(subcommand)]
    Webhook(webhooks::WebhookCommand),
    /// Take down, block, restore or erase, or name a successor
    Moderate(admin::Moderate),
    /// Hand a namespace to another account
    #[command(subcommand)]
    Namespace(admin::NamespaceCommand),
    /// Get the model for search by meaning
    #[command(subcommand)]
    Model(model::ModelCommand),
    /// Write a consistent copy of a SQLite catalogue, which may be in use
    Backup { file: PathBuf },
    /// Copy a SQLite catalogue into an empty PostgreSQL database
    Copy {
        #[arg(
            long,
            env = "MCPDEX_COPY_TO",
            value_name = "URL",
            hide_env_values = true
        )]
        to: String,
    },
    /// Tell indexes and followers that the database was restored by other means than from `backup`
    RenewEpoch,
    /// Show the settings that `serve` would run with, and where each comes from
    Config(Box<serve::Serve>),
}

impl Cli {
    pub fn format(&self) -> Format {
        if self.json {
            Format::Json
        } else {
            Format::Text
        }
    }

    /// `matches` is what this was parsed from. It also says where each value came from.
    pub async fn run(self, matches: &ArgMatches, background: &Handle) -> anyhow::Result<Report> {
        let format = self.format();
        let storage = self.storage;

        match self.command {
            Command::Serve(serve) => serve.run(storage, format, background).await,
            Command::Worker(work) => work.run(&storage, background).await,
            Command::Probe(probe) => probe.run().await,
            Command::Import(import) => import.run(&storage).await,
            Command::Export(export) => export.run(&storage).await,
            Command::Advisories(advisories) => advisories.run(&storage).await,
            Command::Token(token) => token.run(&storage).await,
            Command::Session(session) => session.run(&storage).await,
            Command::Collection(collection) => collection.run(&storage).await,
            Command::Request(request) => request.run(&storage).await,
            Command::Audit(audit) => audit.run(&storage).await,
            Command::Webhook(webhook) => webhook.run(&storage).await,
            Command::Moderate(moderate) => moderate.run(&storage).await,
            Command::Namespace(namespace) => namespace.run(&storage).await,
            Command::Model(model) => model.run().await,
            Command::Backup { file } => database::back_up(&storage, &file).await,
            Command::Copy { to } => database::copy(&storage, &to).await,
            Command::RenewEpoch => database::renew_epoch(&storage).await,
            Command::Config(_) => Ok(config::run(Self::command(), matches)),
        }
    }
}
