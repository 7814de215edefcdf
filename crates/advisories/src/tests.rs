use std::cmp::Ordering;

use mcpdex_model::advisory::{Advisory, AdvisorySeverity};
use serde_json::{Value, json};

use crate::*;

fn record(id: &str, ecosystem: &str, affected: Value, more: Value) -> Record {
    let mut entry = json!({"package": {"ecosystem": ecosystem, "name": "a"}});
    let mut record = json!({"id": id, "modified": "2026-01-01T00:00:00Z", "summary": id});
    let extend = |object: &mut Value, members: Value| {
        let members = members.as_object().unwrap().clone();
        object.as_object_mut().unwrap().extend(members);
    };

    extend(&mut entry, affected);
    extend(&mut record, more);
    record["affected"] = json!([entry]);
    Record::parse(record.to_string().as_bytes()).unwrap()
}

fn events(events: Value) -> Value {
    json!({"ranges": [{"type": "ECOSYSTEM", "events": events}]})
}

fn flaws(ecosystem: Ecosystem, records: Vec<Record>) -> PackageFlaws {
    let flaws = records
        .into_iter()
        .flat_map(|record| record.flaws.into_values());
    PackageFlaws::new(ecosystem, flaws.collect())
}

/// For each version: `x` if it is affected, `?` if that is not known, and `.` if it is not.
fn verdicts(ecosystem: &str, affected: Value, versions: &[&str]) -> String {
    let record = record("A-1", ecosystem, affected, json!({}));
    let flaws = flaws(record.sole_ecosystem().unwrap(), vec![record]);

    let mark = |version: &&str| {
        let version = Some(*version).filter(|version| *version != "newest");
        match flaws.applying_to(version).first() {
            None => '.',
            Some(advisory) if advisory.uncertain => '?',
            Some(_) => 'x',
        }
    };
    versions.iter().map(mark).collect()
}

#[test]
fn each_ecosystem_has_its_own_order() {
    for (ecosystem, ascending) in [
        (
            Ecosystem::Npm,
            "1.0.0-alpha.2 1.0.0-alpha.10 1.0.0 1.9.0 v1.10.0",
        ),
        (
            Ecosystem::Pypi,
            "1.0.dev1 1.0a1 1.0rc1 1.0 1.0.post1 2025.1.14 1!0.1",
        ),
        (
            Ecosystem::Nuget,
            "1.0-Beta 1.0.0-rc.2 1.0.0-RC.10 1 1.0.0.1 1.0.1",
        ),
    ] {
        let versions: Vec<&str> = ascending.split(' ').collect();
        for pair in versions.windows(2) {
            assert_eq!(
                ecosystem.compare(pair[0], pair[1]),
                Some(Ordering::Less),
                "{pair:?}"
            );
        }
    }
    assert_eq!(
        Ecosystem::Npm.compare("1.0.0+b", "1.0.0+a"),
        Some(Ordering::Equal)
    );
    assert_eq!(Ecosystem::Npm.compare("1.0", "1.0.0"), None);
}

#[test]
fn events_are_sorted_and_paired() {
    let shuffled = events(json!([
        {"introduced": "2.0.0"}, {"fixed": "1.2.0"}, {"last_affected": "2.1.0"}, {"introduced": "0"},
    ]));
    let versions = [
        "0.0.0-0", "1.1.9", "1.2.0", "2.0.0", "2.1.0", "2.1.1", "next", "newest",
    ];
    assert_eq!(verdicts("npm", shuffled, &versions), "xx.xx.??");
}

#[test]
fn the_newest_version_is_affected_only_by_a_range_without_an_end() {
    let open = events(json!([{"introduced": "1.0.16"}]));
    assert_eq!(
        verdicts("npm", open, &["1.0.15", "1.0.16", "newest"]),
        ".xx"
    );

    let fixed = events(json!([{"introduced": "0"}, {"fixed": "2.0"}]));
    assert_eq!(verdicts("npm", fixed, &["1.9.9", "2.0.0", "newest"]), "x..");

    let everything = events(json!([{"introduced": "0"}]));
    assert_eq!(verdicts("npm", everything, &["next", "newest"]), "xx");

    let limited = events(json!([{"introduced": "0"}, {"limit": "2.0.0"}]));
    assert_eq!(verdicts("npm", limited, &["1.0.0", "2.0.0"]), "x.");
}

#[test]
fn single_versions_are_compared_as_versions() {
    let listed = json!({"versions": ["1.0", "2.0"]});
    assert_eq!(
        verdicts("PyPI", listed, &["1.0.0", "1.5", "no", "newest"]),
        "x.??"
    );

    let only_commits = json!({"ranges": [{"type": "GIT", "events": [{"introduced": "0"}]}]});
    assert_eq!(verdicts("PyPI", only_commits, &["1.0"]), "?");
}

#[test]
fn records_that_share_an_id_are_one_advisory() {
    let fixed_in = |version| events(json!([{"introduced": "0"}, {"fixed": version}]));
    let rated = json!({"aliases": ["CVE-2"], "database_specific": {"severity": "HIGH"}});
    let flaws = flaws(
        Ecosystem::Pypi,
        vec![
            record(
                "PYSEC-1",
                "PyPI",
                fixed_in("1.3"),
                json!({"aliases": ["CVE-1"]}),
            ),
            record("GHSA-1", "PyPI", fixed_in("1.2"), rated),
            record(
                "OSV-1",
                "PyPI",
                fixed_in("1.1"),
                json!({"aliases": ["CVE-1", "CVE-2"]}),
            ),
            record(
                "PYSEC-9",
                "PyPI",
                fixed_in("1.1"),
                json!({"related": ["CVE-1"]}),
            ),
        ],
    );

    let lines = |version| -> Vec<String> {
        let advisories = flaws.applying_to(Some(version));
        advisories.iter().map(Advisory::to_string).collect()
    };
    assert_eq!(
        lines("1.0"),
        [
            "GHSA-1 (high, fixed in 1.3): GHSA-1",
            "PYSEC-9 (not rated, fixed in 1.1): PYSEC-9"
        ]
    );
    assert_eq!(lines("1.2"), ["GHSA-1 (high, fixed in 1.3): GHSA-1"]);
    assert_eq!(
        flaws.of_all_versions()[0].aliases,
        ["CVE-1", "CVE-2", "OSV-1", "PYSEC-1"]
    );
}

#[test]
fn the_severity_comes_from_the_id_the_rating_or_the_vector() {
    let severity = |id, more| {
        let record = record(id, "npm", json!({}), more);
        record.flaws.into_values().next().unwrap().severity
    };
    let vector = json!({"severity": [{"score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}]});
    let marked = json!({"database_specific": {"severity": "CRITICAL", "cwe_ids": ["CWE-506"]}});

    assert_eq!(severity("MAL-1", json!({})), AdvisorySeverity::Malware);
    assert_eq!(severity("GHSA-1", marked), AdvisorySeverity::Malware);
    assert_eq!(severity("A-1", vector), AdvisorySeverity::Critical);
    assert_eq!(
        severity("A-1", json!({"severity": [{"score": "9"}]})),
        AdvisorySeverity::Unknown
    );
}

#[test]
fn a_withdrawn_or_foreign_record_has_no_flaws() {
    let withdrawn = json!({"withdrawn": "2026-01-01T00:00:00Z"});
    assert!(record("A-1", "npm", json!({}), withdrawn).flaws.is_empty());
    assert!(
        record("A-1", "Maven", json!({}), json!({}))
            .flaws
            .is_empty()
    );

    let by_purl =
        json!({"package": {"ecosystem": "Other", "name": "a_b", "purl": "pkg:cargo/a_b"}});
    assert!(
        record("A-1", "", by_purl, json!({}))
            .flaws
            .contains_key("cargo:a-b")
    );
}

#[test]
fn what_is_no_record_says_why() {
    for (text, cause) in [
        ("{", "EOF"),
        ("[]", "no OSV record"),
        (
            r#"{"id": "../x", "modified": "2026-01-01T00:00:00Z"}"#,
            "no OSV record",
        ),
        (r#"{"id": "A-1"}"#, "modified"),
    ] {
        let error = Record::parse(text.as_bytes()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
