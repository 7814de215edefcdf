//! Measures speed and memory, and prints them as a table.

mod crawl;
mod meaning;
mod paths;
mod reads;
mod table;

use std::{num::NonZero, path::Path, sync::Arc};

use anyhow::ensure;

use self::table::Column;
use crate::{
    catalogue,
    mock_servers::{self, CrowdedHost},
    product::{Product, Server},
};

const METHOD: &str = "The catalogue is generated from a seed. Client and server share the cores, \
    over loopback, with no compression and rate limits off. Throughput is of 16 connections for \
    3 s; \"bare\" is an actix-web handler that returns the same bytes, measured just before. \
    A p99 is of 500 distinct requests from one client. The mixed load runs on a timetable for 20 s \
    of the crawl, and each time counts from when its request was due. The crowded host's pace is \
    the share of its two slots' time that was spent on replies.";

#[derive(clap::Args)]
pub struct Settings {
    /// Sizes, as multiples of today's official registry
    #[arg(long, value_delimiter = ',', default_value = "1,10")]
    sizes: Vec<usize>,

    /// An empty PostgreSQL database for each size, in place of SQLite (repeatable)
    #[arg(long, value_name = "URL")]
    database_url: Vec<String>,

    /// Leave out the crawl and the mixed load, which run at size 1
    #[arg(long)]
    no_crawl: bool,

    /// Measure only the index, its vectors, queries and a server's page
    #[arg(long)]
    only_search: bool,

    /// With --only-search, the servers at size 1, for a quick trial
    #[arg(long, value_name = "N", requires = "only_search")]
    servers: Option<NonZero<usize>>,
}

pub fn run(settings: &Settings, model: Option<&Path>) -> anyhow::Result<()> {
    let uses_sqlite = settings.database_url.is_empty();
    ensure!(
        uses_sqlite || settings.database_url.len() == settings.sizes.len(),
        "give one --database-url for each of --sizes"
    );
    let database = if uses_sqlite { "SQLite" } else { "PostgreSQL" };

    let crowded_host = Arc::new(CrowdedHost::default());
    let port = mock_servers::start_endpoints(crowded_host.clone())?;

    let mut columns = Vec::new();
    for (index, &scale) in settings.sizes.iter().enumerate() {
        let product = Product::new(settings.database_url.get(index).cloned(), model)?;
        let mut column = Column::new(format!("{database}, ×{scale}"));
        let servers = scale * settings.servers.map_or(catalogue::SERVERS, NonZero::get);

        measure_import(&product, servers, port, &mut column)?;
        let server = measure_starts(&product, servers, &mut column)?;
        if !settings.only_search {
            let token = product.create_admin_token()?;
            reads::measure(&server, &token, scale, &mut column)?;
        }
        meaning::measure_search(&server, servers, &mut column)?;
        drop(server);

        if scale == 1 && !settings.no_crawl && !settings.only_search {
            crawl::measure(&product, &crowded_host, &mut column)?;
        }
        columns.push(column);
    }

    let cores = std::thread::available_parallelism()?.get();
    println!("{}\n\n{METHOD}", table::markdown(cores, &columns));
    Ok(())
}

fn measure_import(
    product: &Product,
    servers: usize,
    port: u16,
    column: &mut Column,
) -> anyhow::Result<()> {
    let path = product.path("entries.jsonl");
    catalogue::write(&path, servers, port)?;

    column.add_time("Import", || product.run("import entries.jsonl"))?;

    std::fs::remove_file(path)?;
    Ok(())
}

/// Returns the server of the second start.
fn measure_starts(
    product: &Product,
    servers: usize,
    column: &mut Column,
) -> anyhow::Result<Server> {
    let start = || product.serve("--no-worker");

    // The first start after an import builds the search index.
    let first_server = column.add_time("Rebuilding the index", start)?;
    if product.model.is_none() {
        drop(first_server);
        return column.add_time("Start with an existing index", start);
    }

    meaning::measure_making(&first_server, servers, column)?;
    drop(first_server);
    meaning::measure_restart(product, column)
}
