//! Measures reads, on a server that is doing nothing else.

use std::thread;

use anyhow::ensure;
use fastrand::Rng;
use mcpdex_model::Timestamp;

use super::paths::{self, scattered};
use crate::{
    catalogue,
    client::Client,
    load::{THROUGHPUT_TIME, join, latencies, p99_ms, paced, throughput, uncached},
    mock_servers::start_bare_handler,
    product::Server,
    table::Column,
    targets::{self, Target},
};

const PAGE_SIZE: usize = 100;
/// A page's cursor is within this many bytes of its end.
const PAGE_TAIL_BYTES: usize = 600;
/// How many versions `updated_since` finds.
const RECENT_VERSIONS: usize = 5;
const WRITES_PER_SECOND: usize = 20;
/// How many servers are read again and again during the writes.
const UNTOUCHED_SERVERS: usize = 100;

pub fn measure(server: &Server, token: &str, servers: usize, column: &mut Column) {
    let address = &server.address;

    column.attempt("Lists", |column| measure_lists(address, servers, column));
    column.attempt("Look-ups", |column| {
        measure_look_ups(address, token, servers, column)
    });
    column.attempt("Filters", |column| {
        measure_latencies(address, token, servers, column)
    });
}

fn measure_lists(address: &str, servers: usize, column: &mut Column) -> anyhow::Result<()> {
    let cursors = column.add_time("Walking every version, 100 a page", || {
        walk_all_pages(address, servers)
    })?;
    let page = |number| {
        let cursor = &cursors[scattered(number, cursors.len())];
        uncached(&format!("/v0.1/servers?cursor={cursor}"), number)
    };

    let one_page = page(1);
    let bare = Bare::measure(address, &one_page)?;

    let rate = throughput(address, |_| one_page.clone());
    bare.compare(
        "A repeated list page",
        rate,
        &targets::REPEATED_READ,
        column,
    );
    let rate = throughput(address, page);
    bare.compare(
        "A list page in no cache",
        rate,
        &targets::UNCACHED_LIST,
        column,
    );
    Ok(())
}

fn measure_look_ups(
    address: &str,
    token: &str,
    servers: usize,
    column: &mut Column,
) -> anyhow::Result<()> {
    // They are made ahead, because making a name would take the cores from the server.
    let look_ups: Vec<String> = (0..servers)
        .map(|number| paths::look_up(number, servers))
        .collect();
    let look_up = |number: usize| uncached(&look_ups[number % servers], number);

    let one_look_up = look_up(1);
    let bare = Bare::measure(address, &one_look_up)?;

    let rate = throughput(address, |_| one_look_up.clone());
    bare.compare("A repeated look-up", rate, &targets::REPEATED_READ, column);
    let rate = throughput(address, look_up);
    bare.compare(
        "A look-up in no cache",
        rate,
        &targets::UNCACHED_LOOK_UP,
        column,
    );

    let untouched = &look_ups[..UNTOUCHED_SERVERS.min(servers)];
    bare.compare(
        "Repeated look-ups of untouched servers, during 20 writes a second",
        throughput_during_writes(address, token, untouched, servers),
        &targets::REPEATED_READ,
        column,
    );
    Ok(())
}

/// The writes are new versions of the servers that come after those of `paths`.
fn throughput_during_writes(
    address: &str,
    token: &str,
    paths: &[String],
    servers: usize,
) -> anyhow::Result<f64> {
    let publish = |number: usize, client: &mut Client| {
        let name = paths::server_name(paths.len() + number, servers);
        let mut random = Rng::with_seed(number as u64);
        let version = format!("1.8.{number}");
        client.publish(
            token,
            &catalogue::document(&mut random, &name, &version, None),
        )
    };

    thread::scope(|scope| {
        let publisher = scope.spawn(|| paced(address, WRITES_PER_SECOND, THROUGHPUT_TIME, publish));
        let rate = throughput(address, |number| paths[number % paths.len()].clone());
        join(publisher)?;
        rate
    })
}

/// Returns the cursor of each page. That of the first is empty.
fn walk_all_pages(address: &str, servers: usize) -> anyhow::Result<Vec<String>> {
    let mut client = Client::connect(address)?;
    let mut cursors = Vec::new();

    let mut next = Some(String::new());
    while let Some(cursor) = next {
        let page = client.get(&format!("/v0.1/servers?limit={PAGE_SIZE}&cursor={cursor}"))?;
        next = next_cursor(page);
        cursors.push(cursor);
    }

    let page_count = cursors.len();
    ensure!(
        page_count == catalogue::versions(servers).div_ceil(PAGE_SIZE),
        "the walk had {page_count} pages"
    );
    Ok(cursors)
}

/// Finds the cursor without parsing the page, which would take the cores from the server.
fn next_cursor(page: &[u8]) -> Option<String> {
    let tail = String::from_utf8_lossy(&page[page.len().saturating_sub(PAGE_TAIL_BYTES)..]);
    let (_before, from_cursor) = tail.split_once(r#""nextCursor":""#)?;

    from_cursor.split('"').next().map(str::to_owned)
}

/// Requests a second, of a handler that only returns the same bytes as a route.
struct Bare(f64);

impl Bare {
    fn measure(address: &str, path: &str) -> anyhow::Result<Self> {
        let bare_address = start_bare_handler(Client::connect(address)?.get(path)?)?;
        Ok(Self(throughput(&bare_address, |_| path.to_owned())?))
    }

    fn compare(
        &self,
        label: &str,
        rate: anyhow::Result<f64>,
        target: &Target,
        column: &mut Column,
    ) {
        let figure = rate.map(|rate| {
            let share = column.judge(target, 100.0 * rate / self.0);
            format!("{rate:.0}/s, {share}")
        });
        column.add_result(label, figure);
    }
}

fn measure_latencies(
    address: &str,
    token: &str,
    servers: usize,
    column: &mut Column,
) -> anyhow::Result<()> {
    let mut random = Rng::with_seed(1);

    let before_publishing = Timestamp::now();
    let mut client = Client::connect(address)?;
    for number in 0..RECENT_VERSIONS {
        let name = paths::server_name(number, servers);
        let document = catalogue::document(&mut random, &name, "2.0.0", None);
        client.publish(token, &document)?;
    }

    let recent = format!("/v0.1/servers?updated_since={before_publishing}");
    let figure = describe_p99(address, |number| uncached(&recent, number))?;
    column.add("`updated_since` with few hits", figure);

    let figure = describe_p99(address, |number| {
        uncached(&paths::substring_search(number, servers), number)
    })?;
    column.add("A substring `search`", figure);
    Ok(())
}

pub fn describe_p99(address: &str, path: impl FnMut(usize) -> String) -> anyhow::Result<String> {
    let p99 = p99_ms(latencies(address, path)?);
    Ok(format!("p99 {p99:.1} ms"))
}
