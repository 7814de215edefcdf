//! Measures the reads of any registry. It uses only the official API, and learns the names, cursors
//! and words to ask for by walking the registry's list.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, ensure};
use fastrand::Rng;
use mcpdex_model::{json::Lenient, name::url_segment};

use crate::{
    client::Client,
    load::{self, uncached},
    table::{self, Column},
};

/// Each cursor is asked for with each of these sizes. Their mean is the default size of a page.
const PAGE_SIZES: std::ops::RangeInclusive<usize> = 25..=35;
const MIN_WORD_LENGTH: usize = 4;

#[derive(clap::Args)]
pub struct Settings {
    /// The base URL of a registry that you may put under load, such as http://127.0.0.1:8080
    url: String,

    /// The time of each workload
    #[arg(long, value_name = "N", default_value_t = 5)]
    seconds: u64,

    /// Walk at most this many pages of 100
    #[arg(long, value_name = "N", default_value_t = 2000)]
    max_pages: usize,
}

pub fn run(settings: &Settings) -> anyhow::Result<()> {
    let registry = Registry::at(&settings.url)?;
    let mut column = Column::new(settings.url.clone(), None);
    let time = Duration::from_secs(settings.seconds);

    let found = column.add_time("Walking the list, 100 a page", || {
        registry.walk(settings.max_pages)
    })?;
    let counts = format!(
        "{} versions of {} servers",
        found.versions.len(),
        found.names.len()
    );
    column.add("Found", counts);

    let first_page = load::tally(&registry.address, time, |_| Some(registry.list.clone()));
    column.add_result(
        "The first list page, repeated",
        first_page.map(|tally| tally.to_string()),
    );

    let workloads = [
        ("Distinct list pages", found.list_pages()),
        ("Distinct look-ups", found.latest_look_ups()),
        ("Distinct look-ups of exact versions", found.look_ups()),
        ("Distinct searches", found.searches()),
    ];
    for (label, requests) in workloads {
        column.add_result(label, registry.measure_distinct(requests, time));
    }

    let columns = [column];
    table::print(&columns);
    table::ensure_measured(&columns)
}

#[derive(Debug, PartialEq)]
struct Registry {
    address: String,
    /// The path of its list of servers.
    list: String,
}

impl Registry {
    fn at(url: &str) -> anyhow::Result<Self> {
        let rest = url
            .strip_prefix("http://")
            .context("give an http:// URL, behind any TLS proxy: the benchmark has no TLS")?;
        let (host, prefix) = rest.split_at(rest.find('/').unwrap_or(rest.len()));

        let has_port = host.contains(':') && !host.ends_with(']');
        let default_port = if has_port { "" } else { ":80" };
        Ok(Self {
            address: format!("{host}{default_port}"),
            list: format!("{}/v0.1/servers", prefix.trim_end_matches('/')),
        })
    }

    fn walk(&self, max_pages: usize) -> anyhow::Result<Found> {
        let mut client = Client::connect(&self.address)?;
        let mut found = Found::default();

        let mut path = format!("{}?limit=100", self.list);
        for _ in 0..max_pages {
            let page = client.get_json(&path)?;
            for entry in page["servers"].as_array().context("no list of servers")? {
                let name = entry["server"].text("name").to_owned();
                let version = entry["server"].text("version").to_owned();
                found.names.insert(name.clone());
                found.versions.insert((name, version));
            }

            let cursor = url_segment(page["metadata"].text("nextCursor"));
            path = format!("{}?limit=100&cursor={cursor}", self.list);
            if cursor.is_empty() || !found.cursors.insert(cursor) {
                break;
            }
        }

        ensure!(!found.names.is_empty(), "the registry lists no servers");
        Ok(found)
    }

    /// Each request is what follows the list's path. They are asked for in a fixed random order.
    /// When they run out they start again, under a parameter that means nothing. If the registry
    /// refuses that parameter, the workload ends there.
    fn measure_distinct(
        &self,
        mut requests: Vec<String>,
        time: Duration,
    ) -> anyhow::Result<String> {
        ensure!(!requests.is_empty(), "the registry has too few servers");
        Rng::with_seed(1).shuffle(&mut requests);
        let path = |number: usize| format!("{}{}", self.list, requests[number % requests.len()]);

        // It differs from run to run, so that no answer of an earlier run is found again.
        let first_mark = fastrand::usize(..1 << 30);
        let trial = Client::connect(&self.address)?.try_get(&uncached(&path(0), first_mark))?;

        let tally = load::tally(&self.address, time, |number| {
            if trial.status == 200 {
                return Some(uncached(&path(number), first_mark + 1 + number));
            }
            (number < requests.len()).then(|| path(number))
        })?;
        Ok(tally.to_string())
    }
}

/// What a walk found. The sets are sorted, so the same catalogue gives the same requests.
#[derive(Default)]
struct Found {
    names: BTreeSet<String>,
    versions: BTreeSet<(String, String)>,
    /// Encoded for a URL.
    cursors: BTreeSet<String>,
}

impl Found {
    fn list_pages(&self) -> Vec<String> {
        let mut requests = Vec::new();
        for size in PAGE_SIZES {
            requests.push(format!("?limit={size}"));
            for cursor in &self.cursors {
                requests.push(format!("?limit={size}&cursor={cursor}"));
            }
        }
        requests
    }

    fn latest_look_ups(&self) -> Vec<String> {
        let names = self.names.iter();
        names.map(|name| look_up(name, "latest")).collect()
    }

    fn look_ups(&self) -> Vec<String> {
        let versions = self.versions.iter();
        versions
            .map(|(name, version)| look_up(name, version))
            .collect()
    }

    /// The official `search` looks only in names.
    fn searches(&self) -> Vec<String> {
        let words: BTreeSet<&str> = self
            .names
            .iter()
            .flat_map(|name| name.split(|letter: char| !letter.is_ascii_alphabetic()))
            .filter(|word| word.len() >= MIN_WORD_LENGTH)
            .collect();
        words.iter().map(|word| format!("?search={word}")).collect()
    }
}

fn look_up(name: &str, version: &str) -> String {
    format!("/{}/versions/{}", url_segment(name), url_segment(version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_may_have_a_path_and_no_port() {
        let expected = Registry {
            address: "registry.example:80".to_owned(),
            list: "/c/approved/v0.1/servers".to_owned(),
        };
        let registry = Registry::at("http://registry.example/c/approved/");

        assert_eq!(registry.unwrap(), expected);
        assert!(Registry::at("https://registry.example").is_err());
    }
}
