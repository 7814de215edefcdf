//! The table of speed and memory.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use fastrand::Rng;
use mcpdex_model::{Timestamp, name::url_segment};

use crate::{
    catalogue::{self, ENDPOINTS, ON_ONE_HOST, SERVERS},
    client::{Client, latency, p99_ms, paced, throughput},
    farm::{self, Crowded},
    product::{Product, Server},
};

const METHOD: &str = "The catalogue is generated from a seed. Client and server share the cores, over loopback, with no compression and rate \
    limits off. Throughput is of 16 connections for 3 s; \"bare\" is an actix-web handler that returns the same bytes, measured just before. \
    A p99 is of 500 distinct requests from one client. The mixed load runs on a timetable for 20 s of the crawl, and each time counts from \
    when its request was due. The crowded host's pace is the share of its two slots' time that was spent on replies.";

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
}

/// One column of the table.
#[derive(Default)]
struct Figures(Vec<(&'static str, String)>);

impl Figures {
    fn add(&mut self, work: &'static str, figure: String) {
        eprintln!("{work}: {figure}");
        self.0.push((work, figure));
    }

    fn timed<T>(
        &mut self,
        work: &'static str,
        act: impl FnOnce() -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let started = Instant::now();
        act().inspect(|_| self.add(work, format!("{:.2} s", started.elapsed().as_secs_f64())))
    }

    fn p99(
        &mut self,
        work: &'static str,
        server: &Server,
        path: impl FnMut(usize) -> String,
    ) -> anyhow::Result<()> {
        latency(&server.address, path).map(|p99| self.add(work, format!("p99 {p99:.1} ms")))
    }
}

pub fn run(settings: &Settings) -> anyhow::Result<()> {
    ensure!(
        [0, settings.sizes.len()].contains(&settings.database_url.len()),
        "give one --database-url for each of --sizes"
    );
    let crowded = Arc::<Crowded>::default();
    let (port, mut columns) = (farm::endpoints(crowded.clone())?, Vec::new());
    for (at, &scale) in settings.sizes.iter().enumerate() {
        let (product, mut figures) = (
            Product::new(settings.database_url.get(at))?,
            Figures::default(),
        );
        catalogue::write(
            std::fs::File::create(product.path("entries.jsonl"))?,
            scale,
            port,
        )?;
        figures.timed("Import", || product.run("import entries.jsonl"))?;
        std::fs::remove_file(product.path("entries.jsonl"))?;
        drop(figures.timed("Rebuilding the index", || product.serve("--no-worker"))?);
        let server = figures.timed("Start with an existing index", || {
            product.serve("--no-worker")
        })?;
        reads(
            &server,
            &product.run("token create --admin")?,
            scale,
            &mut figures,
        )?;
        drop(server);
        if scale == 1 && !settings.no_crawl {
            crawl(&product, &crowded, &mut figures)?;
        }
        columns.push(figures);
    }
    let database = if settings.database_url.is_empty() {
        "SQLite"
    } else {
        "PostgreSQL"
    };
    let heads: String = settings
        .sizes
        .iter()
        .map(|scale| format!(" {database}, ×{scale} |"))
        .collect();
    println!(
        "| Work, on {} cores |{heads}\n| --- |{}",
        std::thread::available_parallelism()?,
        " --- |".repeat(columns.len())
    );
    for (row, (work, _)) in columns
        .iter()
        .map(|column| &column.0)
        .max_by_key(|rows| rows.len())
        .into_iter()
        .flatten()
        .enumerate()
    {
        println!(
            "| {work} |{}",
            columns
                .iter()
                .map(|column| format!(" {} |", column.0.get(row).map_or("", |(_, figure)| figure)))
                .collect::<String>()
        );
    }
    println!("\n{METHOD}");
    Ok(())
}

/// Different numbers give servers that lie far apart.
fn some_name(number: usize, scale: usize) -> String {
    catalogue::name(number * 7919 % (SERVERS * scale))
}

fn look_up(number: usize, scale: usize) -> String {
    format!(
        "/v0.1/servers/{}/versions/latest",
        url_segment(&some_name(number, scale))
    )
}

fn query(random: &mut Rng) -> String {
    let length = if random.u8(..10) == 0 { 10..20 } else { 1..5 };
    format!(
        "/v0.1/x/dev.mcpdex/search?q={}",
        catalogue::words(random, length, "+")
    )
}

/// Returns each page's cursor.
fn walk(address: &str, scale: usize) -> anyhow::Result<Vec<String>> {
    let (mut client, mut cursors) = (Client::new(address)?, vec![String::new()]);
    loop {
        let page = client.get(&format!(
            "/v0.1/servers?limit=100&cursor={}",
            cursors[cursors.len() - 1]
        ))?;
        let tail = String::from_utf8_lossy(&page[page.len().saturating_sub(600)..]);
        let Some((_, rest)) = tail.split_once(r#""nextCursor":""#) else {
            break;
        };
        cursors.push(rest.split('"').next().unwrap_or_default().to_owned());
    }
    ensure!(
        cursors.len() == 1000 * scale,
        "the walk had {} pages",
        cursors.len()
    );
    Ok(cursors)
}

fn reads(server: &Server, token: &str, scale: usize, figures: &mut Figures) -> anyhow::Result<()> {
    let (address, mut random) = (&server.address, Rng::with_seed(1));
    let cursors = figures.timed("Walking every version, 100 a page", || walk(address, scale))?;
    // A parameter that the route ignores keeps a request out of the cache.
    let page = |number: usize| {
        format!(
            "/v0.1/servers?cursor={}&n={number}",
            cursors[number * 7919 % cursors.len()]
        )
    };
    let entry = |number: usize| format!("{}?n={number}", look_up(number, scale));
    let kinds: [(_, &(dyn Fn(usize) -> String + Sync)); 2] = [
        (["A repeated list page", "A list page in no cache"], &page),
        (["A repeated look-up", "A look-up in no cache"], &entry),
    ];
    for (titles, path) in kinds {
        let (repeated, bare) = (path(1), farm::bare(Client::new(address)?.get(&path(1))?)?);
        let ceiling = throughput(&bare, |_| repeated.clone())?;
        for (title, rate) in titles.into_iter().zip([
            throughput(address, |_| repeated.clone())?,
            throughput(address, path)?,
        ]) {
            figures.add(
                title,
                format!("{rate:.0}/s, {:.0}% of bare", 100.0 * rate / ceiling),
            );
        }
    }
    let (mark, mut client) = (Timestamp::now(), Client::new(address)?);
    for number in 0..5 {
        client.publish(
            token,
            &catalogue::document(&mut random, &some_name(number, scale), "2.0.0", None).to_string(),
        )?;
    }
    figures.p99("`updated_since` with few hits", server, |number| {
        format!("/v0.1/servers?updated_since={mark}&n={number}")
    })?;
    figures.p99("A substring `search`", server, |number| {
        format!(
            "/v0.1/servers?search={}&n={number}",
            &some_name(number, scale)[11..18]
        )
    })?;
    figures.p99("Distinct queries, with facets", server, |number| {
        format!("{}&n={number}", query(&mut random))
    })?;
    figures.p99("A server's page, in no cache", server, |number| {
        format!("/servers/{}", some_name(number, scale))
    })?;
    figures.add(
        "Memory after all of that (anonymous RSS)",
        format!("{:.0} MB", server.anonymous_megabytes().unwrap_or(f64::NAN)),
    );
    Ok(())
}

fn crawl(product: &Product, crowded: &Crowded, figures: &mut Figures) -> anyhow::Result<()> {
    let token = product.run("token create --admin")?;
    let (started, server) = (Instant::now(), product.serve("--crawl all")?);
    let address = &server.address;
    let waiting = || {
        let metrics = String::from_utf8(Client::new(address)?.get("/metrics")?.to_vec())?;
        anyhow::Ok(
            metrics
                .lines()
                .find_map(|line| {
                    line.strip_prefix("mcpdex_queue_depth{kind=\"crawl\"} ")?
                        .parse::<usize>()
                        .ok()
                })
                .unwrap_or(0),
        )
    };
    while crowded.listed.load(Relaxed) < 4 {
        ensure!(
            started.elapsed() < Duration::from_secs(60),
            "the crawl did not begin"
        );
        std::thread::sleep(Duration::from_millis(100));
    }
    let read = |number: usize, client: &mut Client| {
        let path = match number % 10 {
            0 => query(&mut Rng::with_seed(number as u64)),
            1 => format!("/servers/{}", some_name(number, 1)),
            2..5 => format!("/v0.1/servers?version=latest&n={number}"),
            _ => look_up(number, 1),
        };
        client.get(&path).map(drop)
    };
    let publish = |number: usize, client: &mut Client| {
        client
            .publish(
                &token,
                &catalogue::document(
                    &mut Rng::with_seed(number as u64),
                    &catalogue::name(ENDPOINTS + number),
                    "3.0.0",
                    None,
                )
                .to_string(),
            )
            .map(drop)
    };
    let (reads, publishes) = std::thread::scope(|scope| {
        let publishes = scope.spawn(|| paced(address, 50, 20, publish));
        anyhow::Ok((
            paced(address, 500, 20, read)?,
            publishes.join().ok().context("the publisher panicked")??,
        ))
    })?;
    figures.add(
        "500 reads a second, during a crawl and 50 publishes a second",
        format!(
            "p99 {:.1} ms (publishes {:.0} ms)",
            p99_ms(reads),
            p99_ms(publishes)
        ),
    );
    let mut memory: f64 = 0.0;
    // Two of the crowded host's endpoints have been listed but not finished.
    while waiting()? + crowded.listed.load(Relaxed) > ON_ONE_HOST + 2 {
        ensure!(
            started.elapsed() < Duration::from_secs(1200),
            "the crawl did not end"
        );
        memory = memory.max(server.anonymous_megabytes().unwrap_or(f64::NAN));
        std::thread::sleep(Duration::from_secs(1));
    }
    let (elapsed, busy) = (
        started.elapsed().as_secs_f64(),
        farm::REPLY_TIME.as_secs_f64() * crowded.requests.load(Relaxed) as f64,
    );
    figures.add(
        "A first crawl of 16,000 endpoints, the crowded host aside",
        format!("{elapsed:.0} s"),
    );
    figures.add(
        "The crowded host's pace",
        format!("{:.0}% of its limit", 100.0 * busy / (2.0 * elapsed)),
    );
    figures.add("Most memory during the crawl", format!("{memory:.0} MB"));
    Ok(())
}
