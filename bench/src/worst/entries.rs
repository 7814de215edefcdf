//! The documents and lists of the worst cases.

use fastrand::Rng;
use mcpdex_model::{entry::OBSERVATIONS_META, server::SCHEMA_URL};
use serde_json::{Map, Value, json};

use crate::words::text;

/// Every document has this word, so that a search finds them all.
pub const SEARCH_WORD: &str = "hindrance";

pub fn version(number: usize) -> String {
    format!("1.{number}.0")
}

/// A server.json with these remotes.
pub fn document(name: &str, version_number: usize, urls: &[String]) -> Value {
    let mut document = json!({
        "$schema": SCHEMA_URL,
        "name": name,
        "description": format!("A {SEARCH_WORD} to the registry, called {name}"),
        "version": version(version_number),
    });

    if !urls.is_empty() {
        let remote = |url| json!({"type": "streamable-http", "url": url});
        document["remotes"] = urls.iter().map(remote).collect();
    }
    document
}

/// The versions of a name on one URL, as entries. The last has a crawl that found these tools.
pub fn versions_on_url(name: &str, count: usize, url: &str, tools: &Value) -> Vec<Value> {
    let urls = [url.to_owned()];
    let mut entries: Vec<Value> = (0..count)
        .map(|number| json!({"server": document(name, number, &urls)}))
        .collect();

    if let Some(last) = entries.last_mut() {
        last["_meta"] = crawled(url, tools);
    }
    entries
}

/// The `_meta` of an entry whose crawl found these tools.
pub fn crawled(url: &str, tools: &Value) -> Value {
    let crawl = json!({"outcome": "ok", "source": "crawl", "url": url, "tools": tools});
    json!({OBSERVATIONS_META: [crawl]})
}

/// Tools of about 1,800 bytes each. Another seed gives the same names, with other texts.
pub fn large_tools(count: usize, seed: u64) -> Value {
    let mut random = Rng::with_seed(seed);
    (0..count)
        .map(|number| large_tool(&mut random, number))
        .collect()
}

fn large_tool(random: &mut Rng, number: usize) -> Value {
    let mut parameters = Map::new();
    for parameter in 0..6 {
        let schema = json!({"type": "string", "description": text(random, 90)});
        parameters.insert(format!("value_{parameter}"), schema);
    }

    json!({
        "name": format!("tool_{number}"),
        "description": text(random, 850),
        "inputSchema": {"type": "object", "properties": parameters},
    })
}

pub fn small_tools(count: usize) -> Value {
    let tool =
        |number| json!({"name": format!("tool_{number}"), "inputSchema": {"type": "object"}});
    (0..count).map(tool).collect()
}

/// Prompts of about 1,400 bytes each.
pub fn large_prompts(count: usize, seed: u64) -> Value {
    let mut random = Rng::with_seed(seed);
    let prompt = |number| {
        json!({
            "name": format!("prompt_{number}"),
            "description": text(&mut random, 1000),
            "arguments": [{"name": "topic", "description": text(&mut random, 300)}],
        })
    };
    (0..count).map(prompt).collect()
}

/// Skills of about 1,300 bytes each.
pub fn large_skills(count: usize, seed: u64) -> Value {
    let mut random = Rng::with_seed(!seed);
    let skill = |number| {
        let uri = format!("skill://skill-{number}/SKILL.md");
        let digest = format!("sha256:{:064x}", random.u128(..));
        json!({
            "uri": uri,
            "frontmatter": {"name": format!("skill-{number}"), "description": text(&mut random, 1000)},
            "resources": [{"uri": uri, "digest": digest}],
        })
    };
    (0..count).map(skill).collect()
}
