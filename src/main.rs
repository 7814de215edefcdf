//! The `mcpdex` binary: settings, wiring and subcommands.

mod admin;
mod collections;
mod demo;
mod import;
mod probe;
mod serve;
mod settings;
mod webhooks;

use std::{
    io::{IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, builder::BoolishValueParser};
use mcpdex_model::text::reveal;
use serde_json::{Value, json};
use settings::Storage;

#[derive(Parser)]
#[command(name = "mcpdex", version, about)]
struct Cli {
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
    log: String,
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
    Export,
    /// Make, list and revoke tokens
    #[command(subcommand)]
    Token(admin::Token),
    /// Curate sub-registries
    #[command(subcommand)]
    Collection(collections::Collection),
    /// Send the change log to other systems
    #[command(subcommand)]
    Webhook(webhooks::Webhook),
    /// Take down, block, restore or erase, or name a successor
    Moderate(admin::Moderate),
    /// Hand a namespace to another account
    #[command(subcommand)]
    Namespace(admin::Namespace),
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

/// What a command has to say, for a person and for a program.
pub struct Report {
    text: String,
    json: Value,
    succeeded: bool,
}

impl Report {
    fn new(text: impl Into<String>, json: Value) -> Self {
        Self {
            text: text.into(),
            json,
            succeeded: true,
        }
    }

    fn silent() -> Self {
        Self::new("", Value::Null)
    }
}

/// Writes a line to stdout, whose reader may have gone.
fn say(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", text.trim_end());
}

async fn run(cli: Cli, matches: &clap::ArgMatches) -> anyhow::Result<Report> {
    let storage = &cli.storage;
    match cli.command {
        Command::Serve(serve) => serve.run(cli.storage.clone(), cli.json).await,
        Command::Worker(work) => work.run(storage).await,
        Command::Probe(probe) => probe.run().await,
        Command::Import(import) => import.run(storage).await,
        Command::Export => import::export(&storage.open_existing().await?).await,
        Command::Token(token) => token.run(storage).await,
        Command::Collection(collection) => collection.run(storage).await,
        Command::Webhook(webhook) => webhook.run(storage).await,
        Command::Moderate(act) => act.run(&storage.open_existing().await?).await,
        Command::Namespace(namespace) => namespace.run(&storage.open_existing().await?).await,
        Command::Backup { file } => admin::back_up(&storage.open_existing().await?, &file).await,
        Command::Copy { to } => admin::copy(storage, &to).await,
        Command::RenewEpoch => admin::renew_epoch(&storage.open_existing().await?).await,
        Command::Config(_) => Ok(settings::in_force(Cli::command(), matches)),
    }
}

fn start_log(cli: &Cli) -> anyhow::Result<()> {
    let filter = tracing_subscriber::EnvFilter::try_new(&cli.log)
        .map_err(|error| anyhow::anyhow!("--log: {error}"))?;
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    if cli.json {
        log.json().flatten_event(true).init();
    } else {
        log.with_target(false)
            .with_ansi(std::io::stderr().is_terminal())
            .init();
    }
    Ok(())
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The runtime's threads crawl and index, and give way to those that answer requests. Only on Linux has each its own
/// priority.
fn give_way() {
    const BACKGROUND: i32 = 10;
    if cfg!(target_os = "linux")
        && rustix::process::getpriority_process(None).is_ok_and(|nice| nice < BACKGROUND)
    {
        let _ = rustix::process::setpriority_process(None, BACKGROUND);
    }
}

fn main() -> ExitCode {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|word| word == mcpdex_crawler::SANDBOX_HELPER_COMMAND)
    {
        let result =
            mcpdex_crawler::run_sandbox_helper(&std::env::args().skip(2).collect::<Vec<_>>());
        return result
            .inspect_err(|error| eprintln!("{error:#}"))
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let as_json = cli.json;
    let result = start_log(&cli).and_then(|()| {
        // A sandbox dies with the thread that started it, so threads are kept.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .enable_all()
            .on_thread_start(give_way)
            .thread_keep_alive(mcpdex_model::time::DAY)
            .build()?;
        runtime.block_on(Box::pin(run(cli, &matches)))
    });
    let report = result.unwrap_or_else(|error| {
        let message = reveal(&format!("{error:#}")).into_owned();
        eprintln!("Error: {message}");
        Report {
            text: String::new(),
            json: json!({"error": message}),
            succeeded: false,
        }
    });
    match as_json {
        true if !report.json.is_null() => say(&format!("{:#}", report.json)),
        false if !report.text.is_empty() => say(&reveal(&report.text)),
        _ => {}
    }
    if report.succeeded {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
