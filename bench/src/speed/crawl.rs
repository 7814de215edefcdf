//! Measures a first crawl of every endpoint, and reads and publishes while it runs.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::ensure;
use fastrand::Rng;

use super::{paths, table::Column};
use crate::{
    catalogue::{self, CROWDED_ENDPOINTS, ENDPOINTS},
    client::Client,
    load::{join, p99_ms, paced},
    mock_servers::{CrowdedHost, REPLY_TIME},
    product::{Product, Server},
};

const READS_PER_SECOND: usize = 500;
const PUBLISHES_PER_SECOND: usize = 50;

/// How many endpoints of one host the crawler visits at once.
const SLOTS_PER_HOST: usize = 2;
/// The crawl has begun when the crowded host has listed its tools this often.
const FIRST_TOOL_LISTS: usize = 4;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const END_TIMEOUT: Duration = Duration::from_secs(1200);

pub fn measure(
    product: &Product,
    crowded_host: &CrowdedHost,
    column: &mut Column,
) -> anyhow::Result<()> {
    let token = product.create_admin_token()?;
    let crawl = Crawl::start(product, crowded_host)?;

    column.add(
        "500 reads a second, during a crawl and 50 publishes a second",
        measure_mixed_load(&crawl.server.address, &token)?,
    );

    let peak_megabytes = crawl.wait_for_other_hosts()?;
    let seconds = crawl.started.elapsed().as_secs_f64();
    let busy_seconds = REPLY_TIME.as_secs_f64() * crowded_host.requests() as f64;
    let pace = 100.0 * busy_seconds / (SLOTS_PER_HOST as f64 * seconds);

    column.add(
        "A first crawl of 16,000 endpoints, the crowded host aside",
        format!("{seconds:.0} s"),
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
    /// Returns the most memory that the server used meanwhile, in MB.
    fn wait_for_other_hosts(&self) -> anyhow::Result<f64> {
        let mut peak_megabytes: f64 = 0.0;

        while self.has_other_hosts_queued()? {
            ensure!(
                self.started.elapsed() < END_TIMEOUT,
                "the crawl did not end"
            );
            peak_megabytes = peak_megabytes.max(self.server.anonymous_megabytes());
            thread::sleep(Duration::from_secs(1));
        }
        Ok(peak_megabytes)
    }

    /// Each endpoint of the crowded host is queued or has been listed, and one in each slot may be
    /// both. Anything beyond that is another host's.
    fn has_other_hosts_queued(&self) -> anyhow::Result<bool> {
        let queued_or_listed = self.queue_depth()? + self.crowded_host.tool_lists();
        Ok(queued_or_listed > CROWDED_ENDPOINTS + SLOTS_PER_HOST)
    }

    fn queue_depth(&self) -> anyhow::Result<usize> {
        let mut client = Client::connect(&self.server.address)?;
        let metrics = str::from_utf8(client.get("/metrics")?)?;

        let depth = metrics
            .lines()
            .find_map(|line| line.strip_prefix("mcpdex_queue_depth{kind=\"crawl\"} "));
        Ok(depth.and_then(|depth| depth.parse().ok()).unwrap_or(0))
    }
}

fn measure_mixed_load(address: &str, token: &str) -> anyhow::Result<String> {
    let publish = |number, client: &mut Client| publish(number, client, token);

    thread::scope(|scope| {
        let publisher = scope.spawn(|| paced(address, PUBLISHES_PER_SECOND, publish));
        let read_times = paced(address, READS_PER_SECOND, read)?;
        let publish_times = join(publisher)?;

        let reads = p99_ms(read_times);
        let publishes = p99_ms(publish_times);
        Ok(format!("p99 {reads:.1} ms (publishes {publishes:.0} ms)"))
    })
}

/// Of ten reads, one is a search, one a server's page, three are lists and five are look-ups.
fn read(number: usize, client: &mut Client) -> anyhow::Result<()> {
    let path = match number % 10 {
        0 => paths::text_search(&mut Rng::with_seed(number as u64)),
        1 => paths::server_page(number, catalogue::SERVERS),
        2..5 => paths::uncached("/v0.1/servers?version=latest", number),
        _ => paths::look_up(number, catalogue::SERVERS),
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
