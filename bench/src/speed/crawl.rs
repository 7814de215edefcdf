//! Measures a first crawl of every endpoint, and reads and publishes while it runs.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::ensure;
use fastrand::Rng;

use super::paths;
use crate::{
    catalogue::{self, CROWDED_ENDPOINTS, ENDPOINTS},
    client::Client,
    load::{join, p99_ms, paced, uncached},
    mock_servers::{CrowdedHost, REPLY_TIME},
    product::{Product, Server},
    table::Column,
    targets,
};

const READS_PER_SECOND: usize = 500;
const PUBLISHES_PER_SECOND: usize = 50;
const MIXED_LOAD_TIME: Duration = Duration::from_secs(20);

/// How many endpoints of one host the crawler visits at once.
const SLOTS_PER_HOST: usize = 2;
/// The crawl has begun when the crowded host has listed its tools this often.
const FIRST_TOOL_LISTS: usize = 4;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const END_TIMEOUT: Duration = Duration::from_secs(600);

pub fn measure(
    product: &Product,
    crowded_host: &CrowdedHost,
    servers: usize,
    column: &mut Column,
) -> anyhow::Result<()> {
    let token = product.create_admin_token()?;
    let crawl = Crawl::start(product, crowded_host)?;

    measure_mixed_load(&crawl.server.address, &token, servers, column);

    crawl.wait_for_other_hosts()?;
    let peak_megabytes = crawl.server.process.take_peak_megabytes();
    let seconds = crawl.started.elapsed().as_secs_f64();
    let busy_seconds = REPLY_TIME.as_secs_f64() * crowded_host.requests() as f64;
    let pace = 100.0 * busy_seconds / (SLOTS_PER_HOST as f64 * seconds);

    column.add(
        "A first crawl of 16,000 endpoints, the crowded host aside",
        column.judge(&targets::FIRST_CRAWL, seconds),
    );
    column.add(
        "The crowded host's pace",
        format!("{pace:.0}% of its limit"),
    );
    column.add(
        "Most memory during the crawl",
        format!("{peak_megabytes:.0} MB"),
    );
    Ok(())
}

/// A server that is crawling.
struct Crawl<'a> {
    started: Instant,
    server: Server,
    crowded_host: &'a CrowdedHost,
}

impl<'a> Crawl<'a> {
    /// Returns once the crawl has begun.
    fn start(product: &Product, crowded_host: &'a CrowdedHost) -> anyhow::Result<Self> {
        let started = Instant::now();
        let server = product.serve("--crawl all")?;

        while crowded_host.tool_lists() < FIRST_TOOL_LISTS {
            ensure!(started.elapsed() < START_TIMEOUT, "the crawl did not begin");
            thread::sleep(Duration::from_millis(100));
        }

        Ok(Self {
            started,
            server,
            crowded_host,
        })
    }

    /// Waits until only the crowded host is left, whose time the limit for one host decides.
    fn wait_for_other_hosts(&self) -> anyhow::Result<()> {
        while self.has_other_hosts_queued()? {
            ensure!(
                self.started.elapsed() < END_TIMEOUT,
                "the crawl did not end"
            );
            thread::sleep(Duration::from_secs(1));
        }
        Ok(())
    }

    /// Each endpoint of the crowded host is queued or has been listed, and one in each slot may be
    /// both. Anything beyond that is another host's.
    fn has_other_hosts_queued(&self) -> anyhow::Result<bool> {
        let queued_or_listed = self.server.queued_crawls()? + self.crowded_host.tool_lists();
        Ok(queued_or_listed > CROWDED_ENDPOINTS + SLOTS_PER_HOST)
    }
}

fn measure_mixed_load(address: &str, token: &str, servers: usize, column: &mut Column) {
    let read = |number, client: &mut Client| read(number, client, servers);
    let publish = |number, client: &mut Client| publish(number, client, token);

    let (reads, publishes) = thread::scope(|scope| {
        let publisher =
            scope.spawn(|| paced(address, PUBLISHES_PER_SECOND, MIXED_LOAD_TIME, publish));
        let reads = paced(address, READS_PER_SECOND, MIXED_LOAD_TIME, read);
        (reads, join(publisher))
    });

    column.add_result(
        "500 reads a second, during a crawl and 50 publishes a second",
        reads.map(|times| format!("p99 {:.1} ms", p99_ms(times))),
    );
    column.add_result(
        "Those publishes, p99",
        publishes.map(|times| column.judge(&targets::PUBLISH_DURING_CRAWL, p99_ms(times))),
    );
}

/// Of ten reads, one is a search, one a server's page, three are lists and five are look-ups.
fn read(number: usize, client: &mut Client, servers: usize) -> anyhow::Result<()> {
    let path = match number % 10 {
        0 => paths::text_search(&mut Rng::with_seed(number as u64)),
        1 => paths::server_page(number, servers),
        2..5 => uncached("/v0.1/servers?version=latest", number),
        _ => paths::look_up(number, servers),
    };

    client.get(&path)?;
    Ok(())
}

/// Publishes a new version of a server that has no remote, so that the crawl stays the same.
fn publish(number: usize, client: &mut Client, token: &str) -> anyhow::Result<()> {
    let name = catalogue::name(ENDPOINTS + number);
    let mut random = Rng::with_seed(number as u64);
    let document = catalogue::document(&mut random, &name, "3.0.0", None);

    client.publish(token, &document)
}
