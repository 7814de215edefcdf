//! A catalogue with the shape of the official one, generated from a seed.
//!
//! Figures are comparable only on the same catalogue. So keep the order in which random numbers are
//! drawn here.

use std::{
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use fastrand::Rng;
use mcpdex_model::{
    Timestamp,
    entry::{OBSERVATIONS_META, OFFICIAL_META},
    name::short,
    server::SCHEMA_URL,
    text::clip,
    time::DAY,
};
use serde_json::{Map, Value, json};

use crate::words::{word, words};

/// The number of servers at scale 1.
pub const SERVERS: usize = 30_000;
/// This many of them, the first, have a remote. The others have a package.
pub const ENDPOINTS: usize = 16_000;
/// This many of the remotes, the first, are on one host.
pub const CROWDED_ENDPOINTS: usize = 1300;

pub const HOSTS: usize = 2000;
pub const CROWDED_HOST: usize = 0;

/// The port of endpoints that nothing is to crawl.
pub const CLOSED_PORT: u16 = 9;

const SEED: u64 = 2026;

/// The numbers of versions that servers have, in turn.
const VERSION_COUNTS: [usize; 3] = [1, 2, 7];

/// How many versions this many servers have.
pub fn versions(servers: usize) -> usize {
    VERSION_COUNTS.iter().cycle().take(servers).sum()
}

/// Writes this many servers as JSON Lines. Their endpoints are on loopback, at `port`.
///
/// After each [`SERVERS`] of them the texts repeat, under new names. Vectors are kept by their text,
/// so a large catalogue takes the model no longer. Each server still has its own vector in memory.
pub fn write(path: &Path, servers: usize, port: u16) -> anyhow::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    let mut random = Rng::with_seed(SEED);
    let now = Timestamp::now();

    for server in 0..servers {
        if server % SERVERS == 0 {
            random.seed(SEED);
        }
        for entry in entries(&mut random, server, port, now) {
            writeln!(file, "{entry}")?;
        }
    }

    Ok(file.flush()?)
}

/// Every version of the server with this number. Only the latest has an observation.
fn entries(random: &mut Rng, server: usize, port: u16, now: Timestamp) -> Vec<Value> {
    let name = name(server);
    let endpoint = endpoint(server, port);
    let version_count = VERSION_COUNTS[server % VERSION_COUNTS.len()];

    let mut entries = Vec::new();
    for minor in 1..=version_count {
        let document = document(random, &name, &format!("1.{minor}.0"), endpoint.as_deref());
        let published_at = now - DAY * random.u32(1..400);

        let mut meta = json!({OFFICIAL_META: {"publishedAt": published_at}});
        if let Some(url) = &endpoint
            && minor == version_count
        {
            meta[OBSERVATIONS_META] = json!([observation(random, url)]);
        }
        entries.push(json!({"server": document, "_meta": meta}));
    }
    entries
}

/// The name of the server with this number. Two servers in a row have the same owner.
pub fn name(server: usize) -> String {
    let owner = server / 2;
    let owner_word = word(&mut Rng::with_seed(owner as u64));
    let short_name = words(&mut Rng::with_seed(!server as u64), 1..3, "-");

    format!("io.github.{owner_word}{}/{short_name}-{server}", owner % 97)
}

/// The URL of the server's remote, if it has one. Its path is the server's number.
pub fn endpoint(server: usize, port: u16) -> Option<String> {
    let position = server % SERVERS;
    if position >= ENDPOINTS {
        return None;
    }

    let host = if position < CROWDED_ENDPOINTS {
        CROWDED_HOST
    } else {
        1 + position % (HOSTS - 1)
    };
    Some(format!("http://{}:{port}/{server}", host_address(host)))
}

/// The loopback address of the host with this number.
pub fn host_address(host: usize) -> String {
    format!("127.1.{}.{}", host / 250, 1 + host % 250)
}

/// A server.json with a remote at `endpoint`, or else with a package.
pub fn document(random: &mut Rng, name: &str, version: &str, endpoint: Option<&str>) -> Value {
    let description = words(random, 6..16, " ");
    let title = words(random, 1..4, " ");
    let secrets: Vec<Value> = (0..3).map(|_| secret_input(random)).collect();

    let mut document = json!({
        "$schema": SCHEMA_URL,
        "name": name,
        "description": clip(&description, 100),
        "title": title,
        "version": version,
        "websiteUrl": format!("https://docs.example/{name}"),
    });

    if let Some(url) = endpoint {
        document["remotes"] = json!([{"type": "streamable-http", "url": url, "headers": secrets}]);
    } else {
        document["packages"] = json!([{
            "registryType": "npm",
            "identifier": short(name),
            "version": version,
            "transport": {"type": "stdio"},
            "environmentVariables": secrets,
        }]);
    }
    document
}

/// A header or an environment variable.
fn secret_input(random: &mut Rng) -> Value {
    let name = format!("X_{}", word(random).to_uppercase());
    let description = words(random, 8..20, " ");

    json!({"name": name, "description": description, "isRequired": true, "isSecret": true})
}

/// Of 100 endpoints, 58 list their tools, 25 want a login, and 17 cannot be reached.
fn observation(random: &mut Rng, url: &str) -> Value {
    match random.u8(..100) {
        0..58 => json!({
            "outcome": "ok",
            "url": url,
            "era": "legacy",
            "auth": {"kind": "none"},
            "tools": tools(random),
        }),
        58..83 => json!({"outcome": "auth_required", "url": url, "auth": {"kind": "oauth"}}),
        _ => json!({"outcome": "unreachable", "url": url}),
    }
}

/// From 1 to 62 tools. Most lists are short.
pub fn tools(random: &mut Rng) -> Value {
    let count = 1 + (random.f64().powi(3) * 62.0) as usize;
    (0..count).map(|_| tool(random)).collect()
}

fn tool(random: &mut Rng) -> Value {
    let mut parameters = Map::new();
    for _ in 0..random.usize(1..5) {
        let name = word(random);
        let description = words(random, 3..10, " ");
        parameters.insert(name, json!({"type": "string", "description": description}));
    }

    let name = words(random, 2..4, "_");
    let description = words(random, 6..30, " ");
    json!({
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": parameters},
    })
}
