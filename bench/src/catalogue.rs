//! A seeded catalogue with the shape of the official one.

use std::io::Write;

use fastrand::Rng;
use mcpdex_model::{
    Timestamp,
    entry::{OBSERVATIONS_META, OFFICIAL_META},
    server::SCHEMA_URL,
    time::DAY,
};
use serde_json::{Map, Value, json};

pub const SERVERS: usize = 30_000;
pub const ENDPOINTS: usize = 16_000;
pub const ON_ONE_HOST: usize = 1300;
pub const HOSTS: usize = 2000;
const VOCABULARY: f64 = 40_000.0;

/// The commonest words, in order. Rarer ones are made of syllables.
const COMMON: &str = "the to for a of and get with data list search by id from in create file user name query project update api returns \
    information specific text delete page content server task results details type account report document database message issue image \
    status code repository table record time date email order team market price token web browser weather location calendar event payment \
    invoice customer video audio translate analysis chart stock news map route cloud deploy container cluster log metric security wallet";

pub fn word(random: &mut Rng) -> String {
    static WORDS: std::sync::LazyLock<Vec<&str>> =
        std::sync::LazyLock::new(|| COMMON.split_whitespace().collect());
    // Ranks follow Zipf's law.
    let mut rank = VOCABULARY.powf(random.f64()) as usize - 1;
    if let Some(common) = WORDS.get(rank) {
        return common.to_string();
    }
    let mut word = String::new();
    while rank > 0 {
        word.extend([
            b"bcdfghklmnprstvz"[rank % 16] as char,
            b"aeiou"[rank / 16 % 5] as char,
        ]);
        rank /= 80;
    }
    word + "n"
}

pub fn words(random: &mut Rng, count: std::ops::Range<usize>, separator: &str) -> String {
    (0..random.usize(count))
        .map(|_| word(random))
        .collect::<Vec<_>>()
        .join(separator)
}

pub fn name(server: usize) -> String {
    let owner = word(&mut Rng::with_seed(server as u64 / 2));
    format!(
        "io.github.{owner}{}/{}-{server}",
        server / 2 % 97,
        words(&mut Rng::with_seed(!server as u64), 1..3, "-")
    )
}

pub fn tools(random: &mut Rng) -> Value {
    let count = 1 + (random.f64().powi(3) * 62.0) as usize;
    let tool = |_| {
        let parameters: Map<_, _> = (0..random.usize(1..5))
            .map(|_| {
                (
                    word(random),
                    json!({"type": "string", "description": words(random, 3..10, " ")}),
                )
            })
            .collect();
        json!({"name": words(random, 2..4, "_"), "description": words(random, 6..30, " "), "inputSchema": {"type": "object", "properties": parameters}})
    };
    (0..count).map(tool).collect()
}

/// The address of an endpoint's host. The first is the crowded one.
pub fn host(number: usize) -> String {
    format!("127.1.{}.{}", number / 250, 1 + number % 250)
}

pub fn document(random: &mut Rng, name: &str, version: &str, endpoint: Option<String>) -> Value {
    let mut document = json!({
        "$schema": SCHEMA_URL,
        "name": name,
        "description": mcpdex_model::text::clip(&words(random, 6..16, " "), 100),
        "title": words(random, 1..4, " "),
        "version": version,
        "websiteUrl": format!("https://docs.example/{name}"),
    });
    let setting = |_| json!({"name": format!("X_{}", word(random).to_uppercase()), "description": words(random, 8..20, " "), "isRequired": true, "isSecret": true});
    let settings: Value = (0..3).map(setting).collect();
    match endpoint {
        Some(url) => {
            document["remotes"] =
                json!([{"type": "streamable-http", "url": url, "headers": settings}])
        }
        None => {
            let package = json!({"registryType": "npm", "identifier": mcpdex_model::name::short(name), "version": version, "transport": {"type": "stdio"}, "environmentVariables": settings});
            document["packages"] = json!([package]);
        }
    }
    document
}

/// Writes `scale` times today's catalogue as JSON Lines. Its endpoints are on loopback, at `port`.
pub fn write(file: std::fs::File, scale: usize, port: u16) -> anyhow::Result<()> {
    let (mut file, mut random, now) = (
        std::io::BufWriter::new(file),
        Rng::with_seed(2026),
        Timestamp::now(),
    );
    for server in 0..SERVERS * scale {
        let (name, place) = (name(server), server % SERVERS);
        let endpoint = (place < ENDPOINTS).then(|| {
            format!(
                "http://{}:{port}/{server}",
                host(if place < ON_ONE_HOST {
                    0
                } else {
                    1 + place % (HOSTS - 1)
                })
            )
        });
        // Ten versions for every three servers.
        let versions = [1, 2, 7][server % 3];
        for number in 1..=versions {
            let document = document(
                &mut random,
                &name,
                &format!("1.{number}.0"),
                endpoint.clone(),
            );
            let mut entry = json!({"server": document, "_meta": {OFFICIAL_META: {"publishedAt": now - DAY * random.u32(1..400)}}});
            if let Some(url) = endpoint.as_ref().filter(|_| number == versions) {
                entry["_meta"][OBSERVATIONS_META] = json!([match random.u8(..100) {
                    0..58 =>
                        json!({"outcome": "ok", "url": url, "era": "legacy", "auth": {"kind": "none"}, "tools": tools(&mut random)}),
                    58..83 =>
                        json!({"outcome": "auth_required", "url": url, "auth": {"kind": "oauth"}}),
                    _ => json!({"outcome": "unreachable", "url": url}),
                }]);
            }
            writeln!(file, "{entry}")?;
        }
    }
    Ok(file.flush()?)
}
