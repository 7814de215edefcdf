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
mod serve;
mod settings;
mod webhooks;

use std::{
    env,
    io::{self, IsTerminal},
    process::ExitCode,
    thread,
};

use anyhow::anyhow;
use clap::{ArgMatches, CommandFactory, FromArgMatches};
use mcpdex_crawler::{SANDBOX_HELPER_COMMAND, run_sandbox_helper};
use mcpdex_model::time::DAY;
use rustix::process::{getpriority_process, setpriority_process};
use tokio::runtime::{self, Runtime};
use tracing_subscriber::EnvFilter;

use crate::{
    cli::Cli,
    report::{Format, Report},
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A higher niceness is a lower priority.
const BACKGROUND_NICENESS: i32 = 10;

/// While two threads parse long lists, a third can finish the write that holds the lock.
const MIN_JOB_THREADS: usize = 3;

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
    let runtime = start_runtime()?;

    // Boxed, because a future that can hold any command is large.
    runtime.block_on(Box::pin(cli.run(matches)))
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

/// This runtime's threads crawl and index. The web server has threads of its own for requests.
fn start_runtime() -> io::Result<Runtime> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    runtime::Builder::new_multi_thread()
        .worker_threads(cores.max(MIN_JOB_THREADS))
        .enable_all()
        .on_thread_start(lower_thread_priority)
        // A sandbox dies with the thread that started it, so idle threads are kept.
        .thread_keep_alive(DAY)
        .build()
}

/// Lets requests go before background work.
fn lower_thread_priority() {
    // On other systems, this would lower the priority of the whole process.
    if !cfg!(target_os = "linux") {
        return;
    }

    if let Ok(niceness) = getpriority_process(None)
        && niceness < BACKGROUND_NICENESS
    {
        // If this fails, the thread still works at its old priority.
        let _ = setpriority_process(None, BACKGROUND_NICENESS);
    }
}
