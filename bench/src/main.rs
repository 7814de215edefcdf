//! `mcpdex-bench`: every figure in the docs comes from here. All load goes to loopback.

mod catalogue;
mod client;
mod load;
mod mock_servers;
mod product;
mod quality;
mod speed;
mod words;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(about)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    /// The model for search by meaning, as for `mcpdex serve` [default: the same as there]
    #[arg(long, global = true, value_name = "NAME|DIR|none")]
    model: Option<String>,

    #[command(flatten)]
    speed: speed::Settings,
}

#[derive(Subcommand)]
enum Command {
    /// Score search on a folder that holds corpus.jsonl.gz and queries.jsonl
    Search { folder: PathBuf },
}

fn main() -> anyhow::Result<()> {
    let cli = Cli::parse();
    product::build()?;
    let model = product::fetch_model(cli.model.as_deref())?;

    match cli.command {
        Some(Command::Search { folder }) => quality::run(&folder, model.as_deref()),
        None => speed::run(&cli.speed, model.as_deref()),
    }
}
