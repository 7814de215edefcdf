//! `mcpdex-publisher`: proves a namespace and publishes server.json entries under it.

mod device;
mod document;
mod init;
mod keys;
mod login;
mod logins;
mod probe;
mod publish;
mod registry;
mod status;

use std::{io::Write, path::PathBuf, process::ExitCode, time::Duration};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, builder::BoolishValueParser};
use mcpdex_model::time::parse_duration;
use mcpdex_net::{Net, NetSettings};
use serde_json::{Value, json};
use url::Url;

#[derive(Parser)]
#[command(name = "mcpdex-publisher", version, about)]
struct Cli {
    /// The registry [default: that of the last login, or else http://127.0.0.1:8080]
    #[arg(long, env = "MCPDEX_REGISTRY", value_name = "URL", value_parser = registry::parse_url)]
    registry: Option<Url>,
    /// Print the result as JSON
    #[arg(long, env = "MCPDEX_JSON", value_parser = BoolishValueParser::new())]
    json: bool,
    /// Time for each request
    #[arg(long, env = "MCPDEX_TIMEOUT", value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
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
    Keygen(keys::Keygen),
    /// Prove a namespace
    #[command(subcommand)]
    Login(login::Method),
    /// Forget the login for a registry
    Logout,
    /// Publish a server.json
    Publish(publish::Publish),
    /// Deprecate, delete or restore versions
    Status(status::Status),
    /// List a server's tools from this machine, with your own credentials
    Probe(probe::Probe),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// What every command has to hand.
pub struct Context {
    net: Net,
    timeout: Duration,
    json: bool,
    chosen_registry: Option<Url>,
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
}

/// The official CLI takes a long flag with one dash too, and pipelines rely on it.
fn arguments(command: &clap::Command) -> Vec<std::ffi::OsString> {
    fn knows(command: &clap::Command, flag: &str) -> bool {
        command
            .get_arguments()
            .any(|argument| argument.get_long() == Some(flag))
            || command.get_subcommands().any(|below| knows(below, flag))
    }
    let mut is_ours = true;
    let widen = |word: std::ffi::OsString| {
        is_ours &= word != "--";
        let flag = word
            .to_str()
            .and_then(|word| word.strip_prefix('-')?.split('=').next());
        match flag
            .filter(|flag| is_ours && (knows(command, flag) || matches!(*flag, "help" | "version")))
        {
            Some(_) => format!("-{}", word.display()).into(),
            None => word,
        }
    };
    std::env::args_os().map(widen).collect()
}

async fn run(cli: Cli) -> anyhow::Result<Report> {
    let net = Net::new(
        NetSettings {
            desktop: true,
            ..cli.net
        },
        format!("mcpdex-publisher/{}", env!("CARGO_PKG_VERSION")),
    )?;
    let context = Context {
        net,
        timeout: cli.timeout,
        json: cli.json,
        chosen_registry: cli.registry,
    };
    match cli.command {
        Command::Init(init) => init.run(&context).await,
        Command::Validate { file, allow_local } => document::validate(&file, allow_local),
        Command::Keygen(keygen) => keygen.run(),
        Command::Login(method) => method.run(&context).await,
        Command::Logout => logins::log_out(&context),
        Command::Publish(publish) => publish.run(&context).await,
        Command::Status(status) => status.run(&context).await,
        Command::Probe(probe) => probe.run(&context).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "mcpdex-publisher", &mut script);
            let script = String::from_utf8(script)?;
            Ok(Report::new(&script, json!({"script": script})))
        }
    }
}

fn command() -> clap::Command {
    let is_rare = |argument: &clap::Arg| argument.get_help_heading().is_some();
    Cli::command().mut_args(|argument| {
        argument
            .clone()
            .hide_short_help(is_rare(&argument))
            .global(true)
    })
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let matches = command().get_matches_from(arguments(&command()));
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let as_json = cli.json;
    let report = run(cli).await.unwrap_or_else(|error| {
        let message = mcpdex_model::text::reveal(&format!("{error:#}")).into_owned();
        eprintln!("Error: {message}");
        Report {
            text: String::new(),
            json: json!({"error": message}),
            succeeded: false,
        }
    });
    let output = if as_json {
        format!("{:#}", report.json)
    } else {
        report.text
    };
    if !output.is_empty() {
        // The reader may have gone, as with `| head`.
        let _ = writeln!(std::io::stdout(), "{}", output.trim_end());
    }
    if report.succeeded {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
