//! The `mcpdex` binary: settings, wiring and subcommands.

mod admin;
mod advisories;
mod cli;
mod collections;
mod config;
mod demo;
mod export;
mod import;
mod model;
mod probe;
mod redact;
mod report;
mod requests;
mod runtimes;
mod serve;
mod settings;
mod webhooks;

use std::{
    env,
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::anyhow;
use clap::{ArgMatches, CommandFactory, FromArgMatches};
use mcpdex_crawler::{SANDBOX_HELPER_COMMAND, run_sandbox_helper};
use tracing_subscriber::EnvFilter;

use crate::{
    cli::Cli,
    report::{Format, Report},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // A jail limits threads and memory, so this runs before any runtime is started.
    let subcommand = env::args_os().nth(1).unwrap_or_default();
    if subcommand == SANDBOX_HELPER_COMMAND {
        return help_sandbox();
    }

    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let format = cli.format();

    let report = match run(cli, &matches) {
        Ok(report) => report,
        Err(error) => Report::from_error(&error),
    };
    report.print(format);
    report.exit_code()
}

fn help_sandbox() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(2).collect();

    match run_sandbox_helper(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli, matches: &ArgMatches) -> anyhow::Result<Report> {
    start_log(&cli.log, cli.format())?;
    let foreground = runtimes::start_foreground()?;
    let background = runtimes::start_background()?;

    // Boxed, because a future that can hold any command is large.
    foreground.block_on(Box::pin(cli.run(matches, background.handle())))
}

fn start_log(filter: &str, format: Format) -> anyhow::Result<()> {
    let filter = EnvFilter::try_new(filter).map_err(|error| anyhow!("--log: {error}"))?;
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .log_internal_errors(false);

    match format {
        Format::Json => log.json().flatten_event(true).init(),
        Format::Text => {
            let has_colours = io::stderr().is_terminal();
            log.with_target(false).with_ansi(has_colours).init();
        }
    }
    Ok(())
}
