//! How well search ranks, on labelled queries.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use anyhow::Context;
use mcpdex_model::{entry::OBSERVATIONS_META, json::Lenient, name::url_segment};
use serde_json::{Value, json};

use crate::{client::Client, product::Product};

fn lines(source: impl Read) -> anyhow::Result<Vec<Value>> {
    BufReader::new(source)
        .lines()
        .map(|line| Ok(serde_json::from_str(&line?)?))
        .collect()
}

pub fn run(folder: &Path) -> anyhow::Result<()> {
    let open = |name: &str| {
        File::open(folder.join(name)).with_context(|| format!("{} has no {name}", folder.display()))
    };
    let (corpus, queries) = (
        lines(flate2::read::GzDecoder::new(open("corpus.jsonl.gz")?))?,
        lines(open("queries.jsonl")?)?,
    );
    let entry = |listed: &Value| {
        let server = json!({"name": listed["server"], "version": "1", "title": listed["title"], "description": listed["description"]});
        format!(
            "{}\n",
            json!({"server": server, "_meta": {OBSERVATIONS_META: [{"outcome": "ok", "tools": listed["tools"]}]}})
        )
    };
    let product = Product::new(None)?;
    std::fs::write(
        product.path("corpus.jsonl"),
        corpus.iter().map(entry).collect::<String>(),
    )?;
    product.run("import corpus.jsonl")?;
    let server = product.serve("--no-worker")?;
    let (mut client, mut sums) = (Client::new(&server.address)?, [0.0; 4]);
    for query in &queries {
        let (wanted, results) = (
            query.texts("servers"),
            client.json(&format!(
                "/v0.1/x/dev.mcpdex/search?limit=10&q={}",
                url_segment(query.text("query"))
            ))?,
        );
        let ranks: Vec<_> = (0..)
            .zip(results.list("hits"))
            .filter(|(_, hit)| wanted.iter().any(|name| name == hit.text("name")))
            .map(|(rank, _)| rank)
            .collect();
        let gain = |rank: usize| 1.0 / (rank as f64 + 2.0).log2();
        let recall = |depth: usize| {
            ranks.iter().filter(|rank| **rank < depth).count() as f64 / wanted.len() as f64
        };
        let ndcg = ranks.iter().copied().map(gain).sum::<f64>()
            / (0..wanted.len().min(10)).map(gain).sum::<f64>();
        sums.iter_mut()
            .zip([recall(1), recall(5), recall(10), ndcg])
            .for_each(|(sum, score)| *sum += score);
    }
    let [first, five, ten, ndcg] = sums.map(|sum| sum / queries.len() as f64);
    println!(
        "{} queries over {} servers: recall@1 {first:.3}, recall@5 {five:.3}, recall@10 {ten:.3}, nDCG@10 {ndcg:.3}",
        queries.len(),
        corpus.len()
    );
    Ok(())
}
