//! `mcpdex-publisher`: proves a namespace and publishes server.json entries under it.

mod checks;
mod context;
mod document;
mod files;
mod init;
mod keygen;
mod keys;
mod login;
mod logins;
mod probe;
mod publish;
mod registry;
mod report;
mod single_dash;
mod status;
mod token;
mod webhook;
mod whoami;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, builder::BoolishValueParser};
use mcpdex_cli::{UrlParser, with_global_flags};
use mcpdex_model::{text::reveal, time::parse_duration, validate::Policy};
use mcpdex_net::{Net, NetSettings};
use serde_json::json;
use url::Url;

use crate::{context::Context, document::Document, report::Report};

#[derive(Parser)]
#[command(name = "mcpdex-publisher", version, about)]
struct Cli {
    /// The registry [default: that of the last login, or else http://127.0.0.1:8080]
    #[arg(long, env = "MCPDEX_REGISTRY", value_name = "URL", value_parser = UrlParser)]
    registry: Option<Url>,

    /// Print the result as JSON
    #[arg(long, env = "MCPDEX_JSON", value_parser = BoolishValueParser::new())]
    json: bool,

    /// Time for each request
    #[arg(long, env = "MCPDEX_TIMEOUT", value_name = "DURATION")]
    #[arg(default_value = "60s", value_parser = parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    net: NetSettings,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a server.json from this project's files, or from a live server
    Init(init::Init),
    /// Check a server.json, offline
    Validate {
        #[arg(default_value = "server.json")]
        file: PathBuf,

        /// Accept plain-http and local remotes, as a registry with --allow-network does
        #[arg(long)]
        allow_local: bool,
    },
    /// Make a key for a domain, and print the record that proves it
    Keygen(keygen::Keygen),
    /// Prove a namespace
    #[command(subcommand)]
    Login(login::LoginMethod),
    /// Forget the login for a registry
    Logout,
    /// Show who is logged in, and which names they may publish
    Whoami,
    /// Print the login's token, to sign in to the website with
    Token,
    /// Publish a server.json
    Publish(publish::Publish),
    /// Deprecate, delete or restore versions
    Status(status::Status),
    /// List a server's tools from this machine, with your own credentials
    Probe(probe::Probe),
    /// Show the status and findings of one of your servers
    Show(checks::Show),
    /// Have the registry check one of your servers now, and show the result
    Crawl(checks::Crawl),
    /// Hear of changes to your servers, in Slack, Teams or your own program
    #[command(subcommand)]
    Webhook(webhook::WebhookCommand),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let cli = parse_arguments();
    let wants_json = cli.json;

    let report = match run(cli).await {
        Ok(report) => report,
        Err(error) => {
            let message = reveal(&format!("{error:#}")).into_owned();
            eprintln!("Error: {message}");
            Report::failure("", json!({"error": message}))
        }
    };

    if wants_json {
        report.print_json();
    } else {
        report.print_text();
    }
    report.exit_code()
}

fn parse_arguments() -> Cli {
    let command = command();
    let arguments = single_dash::to_double_dash(&command, std::env::args_os());
    let matches = command.get_matches_from(arguments);

    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

fn command() -> clap::Command {
    with_global_flags(Cli::command())
}

async fn run(cli: Cli) -> anyhow::Result<Report> {
    let net_settings = NetSettings {
        desktop: true,
        ..cli.net
    };
    let user_agent = format!("mcpdex-publisher/{}", env!("CARGO_PKG_VERSION"));
    let context = Context {
        net: Net::new(net_settings, user_agent)?,
        timeout: cli.timeout,
        wants_json: cli.json,
        chosen_registry: cli.registry,
    };

    match cli.command {
        Command::Init(init) => init.run(&context).await,
        Command::Validate { file, allow_local } => {
            let policy = Policy {
                allow_local_remotes: allow_local,
            };
            Ok(Document::read(&file, policy)?.report())
        }
        Command::Keygen(keygen) => keygen.run(),
        Command::Login(method) => method.run(&context).await,
        Command::Logout => login::log_out(&context),
        Command::Whoami => whoami::print(&context).await,
        Command::Token => token::print(&context).await,
        Command::Publish(publish) => publish.run(&context).await,
        Command::Status(status) => status.run(&context).await,
        Command::Probe(probe) => probe.run(&context).await,
        Command::Show(show) => show.run(&context).await,
        Command::Crawl(crawl) => crawl.run(&context).await,
        Command::Webhook(webhook) => webhook.run(&context).await,
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<Report> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "mcpdex-publisher", &mut script);

    let script = String::from_utf8(script)?;
    Ok(Report::success(&script, json!({"script": script})))
}
