//! Measures how well search ranks, on labelled queries.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use anyhow::Context;
use flate2::read::GzDecoder;
use mcpdex_model::{entry::OBSERVATIONS_META, json::Lenient, name::url_segment};
use serde_json::{Value, json};

use crate::{
    client::Client,
    product::{Product, Programs},
};

/// How many results of each query are scored.
const DEPTH: usize = 10;

pub fn run(folder: &Path, programs: &Programs) -> anyhow::Result<()> {
    let corpus = read_json_lines(GzDecoder::new(open(folder, "corpus.jsonl.gz")?))?;
    let queries = read_json_lines(open(folder, "queries.jsonl")?)?;

    let product = Product::new(programs, None)?;
    import(&product, &corpus)?;
    let server = product.serve("--no-worker")?;
    eprintln!("Meaning is {}.", server.wait_for_vectors()?);

    let mut client = Client::connect(&server.address)?;
    let mut rankings = Vec::new();
    for query in &queries {
        rankings.push(search(&mut client, query)?);
    }

    println!(
        "{} queries over {} servers: recall@1 {:.3}, recall@5 {:.3}, recall@10 {:.3}, nDCG@10 {:.3}",
        queries.len(),
        corpus.len(),
        mean(&rankings, |ranking| ranking.recall(1)),
        mean(&rankings, |ranking| ranking.recall(5)),
        mean(&rankings, |ranking| ranking.recall(10)),
        mean(&rankings, Ranking::ndcg),
    );
    Ok(())
}

fn open(folder: &Path, name: &str) -> anyhow::Result<File> {
    File::open(folder.join(name)).with_context(|| format!("{} has no {name}", folder.display()))
}

fn read_json_lines(source: impl Read) -> anyhow::Result<Vec<Value>> {
    let mut values = Vec::new();
    for line in BufReader::new(source).lines() {
        values.push(serde_json::from_str(&line?)?);
    }
    Ok(values)
}

/// Imports each server of the corpus as an entry, with its tools as an observation.
fn import(product: &Product, corpus: &[Value]) -> anyhow::Result<()> {
    let mut lines = String::new();
    for server in corpus {
        let entry = json!({
            "server": {
                "name": server["server"],
                "version": "1",
                "title": server["title"],
                "description": server["description"],
            },
            "_meta": {OBSERVATIONS_META: [{"outcome": "ok", "tools": server["tools"]}]},
        });
        lines += &format!("{entry}\n");
    }

    std::fs::write(product.path("corpus.jsonl"), lines)?;
    product.run("import corpus.jsonl")?;
    Ok(())
}

fn search(client: &mut Client, query: &Value) -> anyhow::Result<Ranking> {
    let relevant = query.texts("servers");
    let text = url_segment(query.text("query"));
    let results = client.get_json(&format!("/v0.1/x/dev.mcpdex/search?limit={DEPTH}&q={text}"))?;

    let mut ranks = Vec::new();
    for (rank, hit) in results.list("hits").iter().enumerate() {
        if relevant.iter().any(|name| name == hit.text("name")) {
            ranks.push(rank);
        }
    }

    Ok(Ranking {
        ranks,
        relevant_count: relevant.len(),
    })
}

/// Where one query's results have the servers that its label calls relevant.
struct Ranking {
    /// The first result has rank 0.
    ranks: Vec<usize>,
    /// How many servers are relevant, found or not.
    relevant_count: usize,
}

impl Ranking {
    /// The share of the relevant servers that are among the first `depth` results.
    fn recall(&self, depth: usize) -> f64 {
        let found = self.ranks.iter().filter(|rank| **rank < depth).count();
        found as f64 / self.relevant_count as f64
    }

    /// Normalised discounted cumulative gain: 1 if the relevant servers come first.
    fn ndcg(&self) -> f64 {
        let actual: f64 = self.ranks.iter().copied().map(gain).sum();
        let ideal: f64 = (0..self.relevant_count.min(DEPTH)).map(gain).sum();
        actual / ideal
    }
}

fn gain(rank: usize) -> f64 {
    1.0 / (rank as f64 + 2.0).log2()
}

fn mean(rankings: &[Ranking], score: impl Fn(&Ranking) -> f64) -> f64 {
    // `sum` would start from -0.0, and print that sign if nothing was found.
    let mut total = 0.0;
    for ranking in rankings {
        total += score(ranking);
    }
    total / rankings.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_follow_their_definitions() {
        let ranking = Ranking {
            ranks: vec![2, 6],
            relevant_count: 4,
        };
        let third_place = Ranking {
            ranks: vec![2],
            relevant_count: 1,
        };

        assert_eq!(ranking.recall(1), 0.0);
        assert_eq!(ranking.recall(5), 0.25);
        assert_eq!(ranking.recall(10), 0.5);
        assert_eq!(third_place.ndcg(), 0.5);
    }
}
