//! The command line.

use std::{process::ExitCode, time::Duration};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use mcpdex_cli::{DEFAULT_REGISTRY, UrlParser, with_global_flags, with_short_help};
use mcpdex_model::{text::reveal, time::parse_duration};
use mcpdex_net::{Net, NetSettings};
use url::Url;

use crate::{
    add::Add,
    audit::Audit,
    exit::{Exit, Failure},
    lock::Lock,
    registry::Registry,
    search::Search,
};

const AFTER_HELP: &str = "A private registry needs a token in MCPDEX_TOKEN.

Exit codes: 0 passed, 1 findings or a refusal, 2 misuse, 3 something could not be checked.";

#[derive(Parser)]
#[command(name = "mcpdex-client", version, about, after_help = AFTER_HELP)]
struct Cli {
    /// The registry, or one of its collections
    #[arg(
        long,
        env = "MCPDEX_REGISTRY",
        value_name = "URL",
        hide_env_values = true
    )]
    #[arg(default_value = DEFAULT_REGISTRY, value_parser = UrlParser)]
    registry: Url,

    /// Time for each request
    #[arg(long, env = "MCPDEX_TIMEOUT", value_name = "DURATION")]
    #[arg(default_value = "30s", value_parser = parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    net: NetSettings,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check the servers in your clients' configuration files
    Audit(Audit),
    /// Write mcpdex.lock, with each server's identity and tools
    Lock(Lock),
    /// Find a server
    Search(Search),
    /// Write a server into a client's configuration file
    Add(Add),
}

pub async fn run() -> ExitCode {
    let command = with_global_flags(Cli::command()).mut_subcommands(with_short_help);
    let matches = command.get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());

    let exit = run_command(cli).await.unwrap_or_else(|failure| {
        eprintln!("error: {}", reveal(&failure.message));
        failure.exit
    });
    ExitCode::from(exit as u8)
}

async fn run_command(cli: Cli) -> Result<Exit, Failure> {
    let settings = NetSettings {
        desktop: true,
        ..cli.net
    };
    let user_agent = format!("mcpdex-client/{}", env!("CARGO_PKG_VERSION"));
    let net = Net::new(settings, user_agent).map_err(|error| Failure::misuse(error.to_string()))?;
    let token = std::env::var("MCPDEX_TOKEN").unwrap_or_default();
    let registry = Registry::new(net, &cli.registry, token.trim(), cli.timeout);

    match cli.command {
        Command::Audit(audit) => audit.run(&registry).await,
        Command::Lock(lock) => lock.run(&registry).await,
        Command::Search(search) => search.run(&registry).await,
        Command::Add(add) => add.run(&registry).await,
    }
}
