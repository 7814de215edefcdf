//! Categories, with a model and without one.

use std::collections::BTreeMap;

use mcpdex_search::category::CATEGORIES;
use serde::Deserialize;

use crate::{importing::observed_entry, meaning::serve_with, real_data::real_entries, support::*};

/// The first 300 real servers by the SHA-256 of their name, model-labelled. Never tune on these.
const SAMPLE: &str = include_str!("../fixtures/category-sample.jsonl");
const MAX_PER_SERVER: f64 = 1.5;

/// The slugs of each server, by its name.
type Slugs = BTreeMap<String, Vec<String>>;

#[derive(Deserialize)]
struct Labelled {
    server: String,
    /// Every slug that is right. It is empty if none fits.
    categories: Vec<String>,
}

#[derive(Debug)]
struct Accuracy {
    /// The share of servers that have a right category, or rightly have none.
    right: f64,
    /// The share of the given categories that are right.
    precision: f64,
    per_server: f64,
    /// The share of servers that have no category.
    without: f64,
}

fn sample() -> Vec<Labelled> {
    let lines = SAMPLE.lines();
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The other servers are left out, since a server's categories depend on that server alone.
fn db_with_the_sample() -> Option<Db> {
    let names: Vec<String> = sample().into_iter().map(|row| row.server).collect();
    let mut entries = real_entries()?;
    entries.retain(|entry| names.iter().any(|name| entry["server"]["name"] == *name));

    let db = Db::sqlite();
    db.import(&entries);
    Some(db)
}

fn measure(given: &Slugs) -> Accuracy {
    let sample = sample();

    let mut right_servers = 0;
    let mut right_slugs = 0;
    let mut all_slugs = 0;
    let mut without = 0;
    for labelled in &sample {
        let slugs = &given[&labelled.server];
        let is_right = |slug: &&String| labelled.categories.contains(slug);
        let right = slugs.iter().filter(is_right).count();
        let rightly_has_none = slugs.is_empty() && labelled.categories.is_empty();

        right_servers += usize::from(right > 0 || rightly_has_none);
        right_slugs += right;
        all_slugs += slugs.len();
        without += usize::from(slugs.is_empty());
    }

    let servers = sample.len() as f64;
    Accuracy {
        right: right_servers as f64 / servers,
        precision: right_slugs as f64 / all_slugs as f64,
        per_server: all_slugs as f64 / servers,
        without: without as f64 / servers,
    }
}

/// The categories in every hit of a search with these filters.
fn slugs_in_hits(registry: &Registry, filters: &str) -> Slugs {
    let mut slugs = Slugs::new();
    let mut query = format!("sort=name&{filters}");
    loop {
        let page = registry.get(&format!("{X}/search?limit=100&{query}")).ok();
        for hit in page["hits"].as_array().unwrap() {
            let name = hit["name"].as_str().unwrap().to_owned();
            let categories = serde_json::from_value(hit["categories"].clone()).unwrap();
            slugs.insert(name, categories);
        }
        match page["nextCursor"].as_str() {
            Some(cursor) => query = format!("cursor={cursor}"),
            None => return slugs,
        }
    }
}

/// Facets, filters and servers' pages all say what the hits say.
fn check_agreement(registry: &Registry, given: &Slugs) {
    let facets = &registry.search("")["facets"]["category"];
    for category in CATEGORIES {
        let slug = category.slug;
        let mut members = given.clone();
        members.retain(|_, slugs| slugs.iter().any(|given| given == slug));

        assert_eq!(facets[slug], members.len(), "{slug}");
        assert!(slugs_in_hits(registry, &format!("category={slug}")) == members);
    }

    for (name, slugs) in given.iter().step_by(25) {
        assert_eq!(&slugs_on_page(registry, name), slugs, "{name}");
    }
}

fn slugs_on_page(registry: &Registry, name: &str) -> Vec<String> {
    let page = registry.get(&format!("/servers/{name}")).text;
    let links = page.split("href=\"/categories/").skip(1);
    links
        .map(|rest| rest.split('"').next().unwrap().to_owned())
        .collect()
}

fn check_the_sample(registry: &Registry, min_right: f64) {
    let given = slugs_in_hits(registry, "");
    let accuracy = measure(&given);
    println!(
        "Meaning is {}: {accuracy:.3?}",
        registry.search("")["meaning"]
    );

    assert!(accuracy.right >= min_right);
    assert!(accuracy.precision >= 0.7);
    assert!(accuracy.per_server <= MAX_PER_SERVER);
    assert!(accuracy.without <= 0.12);
    check_agreement(registry, &given);
}

#[test]
fn most_real_servers_get_a_right_category_from_their_words() {
    let db = need!(db_with_the_sample());
    check_the_sample(&db.serve("--no-worker"), 0.78);
}

#[test]
fn more_real_servers_get_a_right_category_with_a_model() {
    let model = need!(model_folder());
    let db = need!(db_with_the_sample());
    check_the_sample(&serve_with(&db, &model), 0.85);
}

#[test]
fn a_vector_gives_a_category_where_no_word_does_unless_the_publisher_chose() {
    const DESCRIPTION: &str = "Will it rain or snow tomorrow?";
    let model = need!(model_folder());
    let meta = json!({
        "io.modelcontextprotocol.registry/publisher-provided": {
            "dev.mcpdex": {"categories": ["games"]},
        },
    });
    let chosen = described("com.example/chosen", DESCRIPTION);

    let db = Db::sqlite();
    db.import(&[
        described("com.example/sky", DESCRIPTION),
        with(chosen, json!({"_meta": meta})),
    ]);
    let by_words = slugs_in_hits(&db.serve("--no-worker"), "");
    assert!(by_words["com.example/sky"].is_empty());

    let registry = serve_with(&db, &model);
    assert_eq!(slugs_on_page(&registry, "com.example/sky"), ["places"]);
    assert_eq!(slugs_on_page(&registry, "com.example/chosen"), ["games"]);
}

fn described(name: &str, description: &str) -> Value {
    with(entry(name, "1"), json!({"description": description}))
}

#[test]
fn words_count_only_for_what_they_mean() {
    let cases: [(&str, &[&str]); 6] = [
        ("Ready for production", &[]),
        ("Improve your productivity", &["productivity"]),
        ("The official server of example.io", &[]),
        ("Postgres in Claude Desktop", &["databases"]),
        ("Talks to Home Assistant", &["devices"]),
        ("Smart contracts", &["crypto"]),
    ];
    let name = |index: usize| format!("com.example/n{index}");

    let mut entries = Vec::new();
    for (index, (description, _)) in cases.iter().enumerate() {
        entries.push(json!({"server": described(&name(index), description)}));
    }
    let tools = json!([{"name": "sendEmail"}, {"name": "list_inboxes"}]);
    let observation = json!({"outcome": "ok", "tools": tools});
    let server = described("com.example/tools", "Says nothing");
    entries.push(observed_entry(server, observation));

    let db = Db::sqlite();
    db.import(&entries);
    let given = slugs_in_hits(&db.serve("--no-worker"), "");

    for (index, (description, expected)) in cases.iter().enumerate() {
        assert_eq!(given[&name(index)], *expected, "{description}");
    }
    assert_eq!(given["com.example/tools"], ["communication"]);
}
