//! Measures speed and memory, and prints them as a table.

mod advisories;
mod audit;
mod crawl;
mod meaning;
mod paths;
mod reads;

use std::{
    num::NonZero,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::ensure;

use crate::{
    catalogue,
    mock_servers::{self, CrowdedHost},
    product::{Product, Programs, Server},
    table::{self, Column},
    targets::{self, Database},
    worst,
};

const METHOD: &str = "The catalogue is generated from a seed. Client and server share the cores, \
    over loopback, with no compression and rate limits off. Throughput is of 16 connections for \
    3 s; \"bare\" is an actix-web handler that returns the same bytes, measured just before. \
    A p99 is of 500 distinct requests from one client. The mixed load runs on a timetable for 20 s \
    of the crawl, and each time counts from when its request was due. The crowded host's pace is \
    the share of its two slots' time that was spent on replies.";

const EXPORT_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Part {
    /// The official API's lists and look-ups
    Reads,
    /// The vectors, queries and a server's page
    Search,
    /// A first crawl, with reads and publishes meanwhile; only at size 1
    Crawl,
    /// The size of each form of export
    Export,
    /// Loading advisories, and an audit by mcpdex-client; only at size 1
    Client,
    /// The worst entries that the limits allow; on --database-url only if it is the only part
    Worst,
}

#[derive(clap::Args)]
pub struct Settings {
    /// What to measure. All but `worst` share one import and one index
    #[arg(long, value_delimiter = ',', default_value = "reads,search,crawl")]
    parts: Vec<Part>,

    /// Sizes, as multiples of today's official registry
    #[arg(long, value_delimiter = ',', default_value = "1,10")]
    sizes: Vec<usize>,

    /// An empty PostgreSQL database for each size, in place of SQLite (repeatable)
    #[arg(long, value_name = "URL")]
    database_url: Vec<String>,

    /// Leave out the crawl and the mixed load, which run at size 1
    #[arg(long)]
    no_crawl: bool,

    /// The same as --parts search
    #[arg(long, conflicts_with = "parts")]
    only_search: bool,

    /// The servers at size 1, for a quick trial
    #[arg(long, value_name = "N")]
    servers: Option<NonZero<usize>>,

    #[command(flatten)]
    worst: worst::WorstSettings,
}

impl Settings {
    pub fn has(&self, part: Part) -> bool {
        if self.only_search {
            return part == Part::Search;
        }
        self.parts.contains(&part) && !(self.no_crawl && part == Part::Crawl)
    }

    fn has_at(&self, part: Part, size: usize) -> bool {
        let runs_at_any_size = matches!(part, Part::Reads | Part::Search | Part::Export);
        self.has(part) && (size == 1 || runs_at_any_size)
    }

    fn needs_catalogue(&self, size: usize) -> bool {
        let mut parts = self.parts.iter().filter(|&&part| part != Part::Worst);
        parts.any(|&part| self.has_at(part, size))
    }
}

pub fn run(settings: &Settings, programs: &Programs) -> anyhow::Result<()> {
    let mut columns = Vec::new();
    let mut worst_database = settings.database_url.first();

    if settings.parts != [Part::Worst] {
        columns = measure_sizes(settings, programs)?;
        table::print(&columns);
        println!("{METHOD}\n");
        // That database is no longer empty.
        worst_database = None;
    }
    if settings.has(Part::Worst) {
        let column = worst::measure(&settings.worst, programs, worst_database)?;
        table::print(std::slice::from_ref(&column));
        columns.push(column);
    }
    table::ensure_measured(&columns)
}

fn measure_sizes(settings: &Settings, programs: &Programs) -> anyhow::Result<Vec<Column>> {
    ensure!(
        settings.database_url.is_empty() || settings.database_url.len() == settings.sizes.len(),
        "give one --database-url for each of --sizes"
    );

    let crowded_host = Arc::new(CrowdedHost::default());
    let port = if settings.has(Part::Crawl) {
        mock_servers::start_endpoints(crowded_host.clone())?
    } else {
        catalogue::CLOSED_PORT
    };

    let mut columns = Vec::new();
    for (index, &size) in settings.sizes.iter().enumerate() {
        if !settings.needs_catalogue(size) {
            continue;
        }

        let url = settings.database_url.get(index);
        let database = Database::of(url);
        let servers = size * settings.servers.map_or(catalogue::SERVERS, NonZero::get);
        let run = Run {
            product: Product::new(programs, url.cloned())?,
            servers,
            port,
        };

        let heading = format!("{}, ×{size}", database.name());
        let targets = (servers == catalogue::SERVERS).then_some(database);
        let mut column = Column::new(heading, targets);
        let has = |part| settings.has_at(part, size);
        run.measure(has, &crowded_host, &mut column);
        columns.push(column);
    }
    Ok(columns)
}

/// An installation with the generated catalogue of one size.
struct Run {
    product: Product,
    servers: usize,
    /// Of the catalogue's endpoints.
    port: u16,
}

impl Run {
    fn measure(&self, has: impl Fn(Part) -> bool, crowded_host: &CrowdedHost, column: &mut Column) {
        let Some(()) = column.attempt("Import", |column| self.import(column)) else {
            return;
        };

        if let Some(server) = column.attempt("Starting", |column| self.start(column)) {
            if has(Part::Reads) {
                column.attempt("Reads", |column| {
                    let token = self.product.create_admin_token()?;
                    reads::measure(&server, &token, self.servers, column);
                    Ok(())
                });
            }
            if has(Part::Search) {
                meaning::measure_search(&server, self.servers, column);
            }
        }

        if has(Part::Crawl) {
            column.attempt("The crawl", |column| {
                crawl::measure(&self.product, crowded_host, self.servers, column)
            });
        }
        if has(Part::Export) {
            self.export(column);
        }
        if has(Part::Client) {
            column.attempt("Advisories", |column| advisories::measure(self, column));
            column.attempt("Audit", |column| audit::measure(self, column));
        }
    }

    fn import(&self, column: &mut Column) -> anyhow::Result<()> {
        let path = self.product.path("entries.jsonl");
        catalogue::write(&path, self.servers, self.port)?;

        let import = self.product.measure("import entries.jsonl")?;
        column.add("Import", format!("{:.2} s", import.seconds));
        let memory = format!("{:.0} MB", import.peak_megabytes);
        column.add("Most memory during the import", memory);

        Ok(std::fs::remove_file(path)?)
    }

    /// Returns the server of the second start.
    fn start(&self, column: &mut Column) -> anyhow::Result<Server> {
        // The first start after an import builds the search index.
        let started = Instant::now();
        let first_server = self.serve()?;
        let figure = column.judge(&targets::INDEX_REBUILD, started.elapsed().as_secs_f64());
        column.add("Rebuilding the index of words", figure);

        if !self.product.has_model() {
            drop(first_server);
            return column.add_time("Start with an existing index", || self.serve());
        }

        column.attempt("Vectors", |column| {
            meaning::measure_making(&first_server, self.servers, column)
        });
        drop(first_server);
        meaning::measure_restart(&self.product, column)
    }

    /// Returns once every server can be found.
    fn serve(&self) -> anyhow::Result<Server> {
        let server = self.product.serve("--no-worker")?;
        server.wait_for_index(self.servers)?;
        Ok(server)
    }

    fn export(&self, column: &mut Column) {
        for command in ["export", "export --compact"] {
            let export = self.product.with_timeout(EXPORT_TIMEOUT).measure(command);
            let figure = export.map(|export| {
                let megabytes = export.printed_bytes as f64 / 1e6;
                format!("{megabytes:.0} MB in {:.1} s", export.seconds)
            });
            column.add_result(&format!("`mcpdex {command}`"), figure);
        }
    }
}
