//! The official registry's real entries, and real tool lists. No worker runs here.

use std::io::BufRead;

use mcpdex_model::{
    Observation, Outcome, Source,
    validate::{Policy, validate},
};

use crate::support::*;

const ENTRIES: &str = "data/registry-entries.jsonl.gz";

fn lines(path: &str) -> Option<Vec<Value>> {
    let text = std::io::BufReader::new(flate2::read::GzDecoder::new(
        std::fs::File::open(shared(path)?).unwrap(),
    ));
    Some(
        text.lines()
            .map(|line| serde_json::from_str(&line.unwrap()).unwrap())
            .collect(),
    )
}

pub fn with_real_entries(db: &Db) -> Option<Vec<Value>> {
    has(
        &db.run(&format!("import {}", shared(ENTRIES)?.display()))
            .ok(),
        "4455 added",
    );
    lines(ENTRIES)
}

/// Each tool list as an entry that was observed.
pub fn tool_lists() -> Option<Vec<Value>> {
    let as_entry = |list: Value| {
        let server = json!({"name": list["server"], "version": "1", "title": list["title"], "description": list["description"]});
        json!({"server": server, "_meta": {"dev.mcpdex/observations": [{"outcome": "ok", "tools": list["tools"]}]}})
    };
    Some(
        lines("data/tool-lists.jsonl.gz")?
            .into_iter()
            .map(as_entry)
            .collect(),
    )
}

on_both!(all_entries_import_page_and_export);

fn all_entries_import_page_and_export(db: Db) {
    let mut given = need!(with_real_entries(&db));
    given.sort_by_key(|entry| {
        ["name", "version"].map(|key| entry["server"][key].as_str().unwrap().to_owned())
    });
    let served = db.serve("--no-worker").walk("/v0.1/servers", 100, "");
    assert_eq!(served.as_array().unwrap().len(), 4455);
    for (served, given) in served.as_array().unwrap().iter().zip(&given) {
        assert_eq!(served["server"], given["server"]);
        assert_eq!(
            served["_meta"][OFFICIAL]["publishedAt"],
            given["_meta"][OFFICIAL]["publishedAt"]
        );
    }
    let (export, copy) = (db.run("export").ok(), db.another());
    copy.run_with_file("import FILE", &export).ok();
    assert!(copy.run("export").ok() == export);
}

#[test]
fn our_validator_and_the_official_schema_differ_only_by_listed_rules() {
    /// Rules about meaning, which the schema cannot state, and members that it lets through.
    const OURS_ALONE: [&str; 10] = [
        "shape-unknown",
        "shape-value",
        "schema-version-extraction-error",
        "schema-version-not-available",
        "invalid-server-name",
        "reserved-version-string",
        "invalid-remote-url",
        "invalid-templated-url",
        "website-url-invalid-scheme",
        "invalid-repository-url",
    ];
    let schema = std::fs::read(need!(shared(
        "reference/schemas/server.schema.2025-12-11.json"
    )))
    .unwrap();
    let official = jsonschema::validator_for(&serde_json::from_slice(&schema).unwrap()).unwrap();
    let (mut both_refuse, mut unexplained) =
        (0, std::collections::BTreeMap::<String, usize>::new());
    for entry in need!(lines(ENTRIES)) {
        let report = validate(&entry["server"], Policy::default());
        let reasons: Vec<_> = match (report.is_valid(), official.is_valid(&entry["server"])) {
            (false, true) => report
                .errors()
                .map(|issue| issue.reference.clone())
                .filter(|rule| !OURS_ALONE.contains(&rule.as_str()))
                .collect(),
            (true, false) => official
                .iter_errors(&entry["server"])
                .map(|error| format!("{:.200}", error.to_string()))
                .collect(),
            (ours, _) => {
                both_refuse += usize::from(!ours);
                Vec::new()
            }
        };
        reasons
            .into_iter()
            .for_each(|reason| *unexplained.entry(reason).or_default() += 1);
    }
    assert!(
        unexplained.is_empty() && both_refuse > 100,
        "{both_refuse} {unexplained:#?}"
    );
}

#[test]
fn safety_warnings_touch_at_most_one_server_in_a_hundred() {
    let lists = need!(lines("data/tool-lists.jsonl.gz"));
    let warned = |list: &&Value| {
        let mut seen = Observation {
            tools: list["tools"].as_array().cloned(),
            ..Observation::new(Outcome::Ok, Source::Import)
        };
        seen.conclude();
        seen.findings
            .retain(|finding| finding.rule().unwrap().is_safety());
        seen.findings.iter().for_each(|finding| {
            println!("{} {}: {:?}", list["server"], finding.id, finding.evidence)
        });
        !seen.findings.is_empty()
    };
    assert!(lists.len() == 1992 && lists.iter().filter(warned).count() <= lists.len() / 100);
}

#[test]
fn every_entry_has_a_page_and_snippets_and_is_found_by_its_title() {
    let db = Db::sqlite();
    let mut entries = need!(with_real_entries(&db));
    let registry = db.serve("--no-worker --rate-limit off");
    for server in entries
        .iter()
        .map(|entry| mcpdex_model::Server::read(&entry["server"]))
    {
        registry
            .get(&format!(
                "/servers/{}?version={}",
                server.name,
                mcpdex_model::name::url_segment(&server.version)
            ))
            .is(200, "Install");
        crate::install::parsed_snippets(&server);
    }
    entries.retain(|entry| {
        entry["_meta"][OFFICIAL]["isLatest"] == true && entry["server"]["title"].is_string()
    });
    fastrand::Rng::with_seed(1).shuffle(&mut entries);
    let is_found = |entry: &&Value| {
        let (title, name) = (
            entry["server"]["title"].as_str().unwrap(),
            entry["server"]["name"].as_str().unwrap(),
        );
        each(&registry.search(title)["hits"], "/name")
            .iter()
            .take(3)
            .any(|hit| hit == name)
    };
    let found = entries[..200].iter().filter(is_found).count();
    println!("{found} of 200 are in the first three for their title");
    assert!(found >= 190);
}
