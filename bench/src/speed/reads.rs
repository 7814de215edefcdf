//! Measures reads, on a server that is doing nothing else.

use anyhow::ensure;
use fastrand::Rng;
use mcpdex_model::Timestamp;

use super::{
    paths::{self, scattered, uncached},
    table::Column,
};
use crate::{
    catalogue::{self, SERVERS, VERSIONS},
    client::Client,
    load::{latencies, p99_ms, throughput},
    mock_servers::start_bare_handler,
    product::Server,
};

const PAGE_SIZE: usize = 100;
/// A page's cursor is within this many bytes of its end.
const PAGE_TAIL_BYTES: usize = 600;
/// How many versions `updated_since` finds.
const RECENT_VERSIONS: usize = 5;

pub fn measure(
    server: &Server,
    token: &str,
    scale: usize,
    column: &mut Column,
) -> anyhow::Result<()> {
    let address = &server.address;
    let servers = SERVERS * scale;

    let cursors = column.add_time("Walking every version, 100 a page", || {
        walk_all_pages(address, scale)
    })?;

    // The route ignores `n`, which only keeps each request out of the cache.
    let list_pages = Throughput::measure(address, |number| {
        let cursor = &cursors[scattered(number, cursors.len())];
        format!("/v0.1/servers?cursor={cursor}&n={number}")
    })?;
    column.add("A repeated list page", list_pages.describe_repeated());
    column.add("A list page in no cache", list_pages.describe_distinct());

    let look_ups = Throughput::measure(address, |number| {
        uncached(&paths::look_up(number, servers), number)
    })?;
    column.add("A repeated look-up", look_ups.describe_repeated());
    column.add("A look-up in no cache", look_ups.describe_distinct());

    measure_latencies(address, token, servers, column)
}

/// Returns the cursor of each page. That of the first is empty.
fn walk_all_pages(address: &str, scale: usize) -> anyhow::Result<Vec<String>> {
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
        page_count == VERSIONS * scale / PAGE_SIZE,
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

/// Requests a second, for one route.
struct Throughput {
    /// Of a handler that only returns the same bytes.
    bare: f64,
    /// Of one request, repeated.
    repeated: f64,
    /// Of requests that all differ.
    distinct: f64,
}

impl Throughput {
    fn measure(address: &str, path: impl Fn(usize) -> String + Sync) -> anyhow::Result<Self> {
        let one_path = path(1);
        let bare_address = start_bare_handler(Client::connect(address)?.get(&one_path)?)?;

        Ok(Self {
            bare: throughput(&bare_address, |_| one_path.clone())?,
            repeated: throughput(address, |_| one_path.clone())?,
            distinct: throughput(address, path)?,
        })
    }

    fn describe_repeated(&self) -> String {
        self.describe(self.repeated)
    }

    fn describe_distinct(&self) -> String {
        self.describe(self.distinct)
    }

    fn describe(&self, rate: f64) -> String {
        format!("{rate:.0}/s, {:.0}% of bare", 100.0 * rate / self.bare)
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
