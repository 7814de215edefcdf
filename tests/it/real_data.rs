//! The official registry's real entries, and real tool lists. No worker runs here.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{BufRead, BufReader},
};

use flate2::read::GzDecoder;
use mcpdex_model::{
    Observation, Outcome, Server, Source,
    name::url_segment,
    validate::{Policy, validate},
};

use crate::{importing::observed_entry, install::parsed_snippets, support::*};

const ENTRIES: &str = "data/registry-entries.jsonl.gz";
pub const ENTRY_COUNT: usize = 4455;
const TOOL_LISTS: &str = "data/tool-lists.jsonl.gz";
const SCHEMA: &str = "reference/schemas/server.schema.2025-12-11.json";

/// Reads a gzipped JSON Lines file of the reference data.
fn read_lines(path: &str) -> Option<Vec<Value>> {
    let file = File::open(shared(path)?).unwrap();
    let lines = BufReader::new(GzDecoder::new(file)).lines();
    let values = lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap());
    Some(values.collect())
}

/// Imports the real entries, and returns them.
pub fn with_real_entries(db: &Db) -> Option<Vec<Value>> {
    let file = shared(ENTRIES)?;
    let summary = db.run(&format!("import {}", file.display())).ok();
    has(&summary, &format!("{ENTRY_COUNT} added"));
    read_lines(ENTRIES)
}

pub fn real_entries() -> Option<Vec<Value>> {
    read_lines(ENTRIES)
}

/// Each tool list as an entry that was observed.
pub fn tool_lists() -> Option<Vec<Value>> {
    let lists = read_lines(TOOL_LISTS)?;
    Some(lists.iter().map(tool_list_as_entry).collect())
}

fn tool_list_as_entry(list: &Value) -> Value {
    let server = json!({
        "name": list["server"],
        "version": "1",
        "title": list["title"],
        "description": list["description"],
    });
    observed_entry(server, json!({"outcome": "ok", "tools": list["tools"]}))
}

/// A member of the entry's document that is a string.
fn text_of<'a>(entry: &'a Value, member: &str) -> &'a str {
    entry["server"][member].as_str().unwrap()
}

on_both!(all_entries_import_page_and_export);

fn all_entries_import_page_and_export(db: Db) {
    let mut given = need!(with_real_entries(&db));
    given.sort_by_key(|entry| ["name", "version"].map(|key| text_of(entry, key).to_owned()));

    let served = db.serve("--no-worker").walk("/v0.1/servers", 100, "");
    let served = served.as_array().unwrap();
    assert_eq!(served.len(), ENTRY_COUNT);
    for (served, given) in served.iter().zip(&given) {
        assert_eq!(served["server"], given["server"]);
        assert_eq!(
            served["_meta"][OFFICIAL]["publishedAt"],
            given["_meta"][OFFICIAL]["publishedAt"]
        );
    }

    let export = db.run("export").ok();
    let copy = db.another();
    copy.run_with_file("import FILE", &export).ok();
    // `assert_eq!` would print megabytes.
    assert!(copy.run("export").ok() == export);
}

/// Rules about meaning, which the schema cannot state, and about members that it lets through.
const RULES_BEYOND_THE_SCHEMA: [&str; 10] = [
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

#[test]
fn our_validator_and_the_official_schema_differ_only_by_listed_rules() {
    let schema_file = fs::read(need!(shared(SCHEMA))).unwrap();
    let schema = serde_json::from_slice(&schema_file).unwrap();
    let official = jsonschema::validator_for(&schema).unwrap();

    let mut refused_by_both = 0;
    // How often each reason made one of the two refuse what the other accepts.
    let mut unexplained = BTreeMap::<String, usize>::new();
    for entry in need!(read_lines(ENTRIES)) {
        let document = &entry["server"];
        let report = validate(document, Policy::default());
        let we_refuse = !report.is_valid();
        let schema_refuses = !official.is_valid(document);

        if we_refuse && schema_refuses {
            refused_by_both += 1;
        } else if we_refuse {
            for issue in report.errors() {
                if !RULES_BEYOND_THE_SCHEMA.contains(&issue.reference.as_str()) {
                    *unexplained.entry(issue.reference.clone()).or_default() += 1;
                }
            }
        } else if schema_refuses {
            for error in official.iter_errors(document) {
                let reason = format!("{:.200}", error.to_string());
                *unexplained.entry(reason).or_default() += 1;
            }
        }
    }

    assert!(unexplained.is_empty(), "{unexplained:#?}");
    assert!(refused_by_both > 100, "{refused_by_both}");
}

/// It prints the warnings, so that a failure shows them.
fn has_safety_warning(list: &Value) -> bool {
    let mut observation = Observation {
        tools: list["tools"].as_array().cloned(),
        ..Observation::new(Outcome::Ok, Source::Import)
    };
    observation.conclude();

    let mut warnings = observation.findings;
    warnings.retain(|finding| finding.rule().unwrap().is_safety());
    for warning in &warnings {
        println!("{} {}: {:?}", list["server"], warning.id, warning.evidence);
    }
    !warnings.is_empty()
}

#[test]
fn safety_warnings_touch_at_most_one_server_in_a_hundred() {
    let lists = need!(read_lines(TOOL_LISTS));
    assert_eq!(lists.len(), 1992);

    let warned = lists.iter().filter(|list| has_safety_warning(list)).count();

    assert!(warned <= lists.len() / 100);
}

fn is_latest_with_title(entry: &Value) -> bool {
    entry["_meta"][OFFICIAL]["isLatest"] == true && entry["server"]["title"].is_string()
}

fn is_in_first_three_for_its_title(registry: &Registry, entry: &Value) -> bool {
    let results = registry.search(text_of(entry, "title"));
    let names = each(&results["hits"], "/name");
    let own_name = text_of(entry, "name");
    names.iter().take(3).any(|name| name == own_name)
}

#[test]
fn every_entry_has_a_page_and_snippets_and_is_found_by_its_title() {
    let db = Db::sqlite();
    let mut entries = need!(with_real_entries(&db));
    let registry = db.serve("--no-worker --rate-limit off");

    for entry in &entries {
        let server = Server::read(&entry["server"]);
        let version = url_segment(&server.version);
        let page = format!("/servers/{}?version={version}", server.name);
        registry.get(&page).is(200, "Install");
        // It panics on a snippet that does not parse.
        parsed_snippets(&server);
    }

    entries.retain(is_latest_with_title);
    fastrand::Rng::with_seed(1).shuffle(&mut entries);
    let sample = &entries[..200];
    let found = sample
        .iter()
        .filter(|entry| is_in_first_three_for_its_title(&registry, entry))
        .count();
    println!("{found} of 200 are in the first three for their title");
    assert!(found >= 190);
}
