//! `mcpdex-bench`: every figure in the docs comes from here. All load goes to loopback, or to the
//! registry that is named on the command line.

mod any_registry;
mod catalogue;
mod client;
mod load;
mod mock_servers;
mod process;
mod product;
mod quality;
mod speed;
mod table;
mod targets;
mod words;
mod worst;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::{product::Programs, speed::Part};

#[derive(Parser)]
#[command(about)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    /// The model for search by meaning, as for `mcpdex serve` [default: the same as there, or none
    /// if --parts leaves out search]
    #[arg(long, global = true, value_name = "NAME|DIR|none")]
    model: Option<String>,

    /// A folder with ready binaries, so that nothing is built [default: that of this program]
    #[arg(long, global = true, value_name = "DIR")]
    bin_dir: Option<PathBuf>,

    #[command(flatten)]
    speed: speed::Settings,
}

#[derive(Subcommand)]
enum Command {
    /// Score search on a folder that holds corpus.jsonl.gz and queries.jsonl
    Search { folder: PathBuf },
    /// Measure the reads of any registry that has the official API
    Registry(any_registry::Settings),
    /// Write the generated catalogue as JSON Lines
    Catalogue {
        file: PathBuf,

        #[arg(long, value_name = "N", default_value_t = catalogue::SERVERS)]
        servers: usize,
    },
}

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();

    match &cli.command {
        Some(Command::Registry(settings)) => any_registry::run(settings),
        Some(Command::Catalogue { file, servers }) => {
            catalogue::write(file, *servers, catalogue::CLOSED_PORT)
        }
        Some(Command::Search { folder }) => {
            let mut programs = Programs::find(cli.bin_dir.as_deref(), &["mcpdex"])?;
            programs.fetch_model(cli.model.as_deref())?;
            quality::run(folder, &programs)
        }
        None => measure(&cli),
    }
}

fn measure(cli: &Cli) -> anyhow::Result<()> {
    let mut binaries = vec!["mcpdex"];
    if cli.speed.has(Part::Client) {
        binaries.push("mcpdex-client");
    }
    let mut programs = Programs::find(cli.bin_dir.as_deref(), &binaries)?;

    // Making the vectors takes minutes.
    if cli.speed.has(Part::Search) || cli.model.is_some() {
        programs.fetch_model(cli.model.as_deref())?;
    }
    speed::run(&cli.speed, &programs)
}
