//! Reading one record in the OSV format. Only the members that we use have to be right.

use std::collections::{BTreeMap, BTreeSet};

use mcpdex_model::{
    Timestamp,
    advisory::{AdvisorySeverity, AffectedRange, AffectedVersions},
    json::{self, Lenient},
    lookup::{LookupKey, PackageIdentity},
    text::one_line,
};
use serde_json::Value;

use crate::{Ecosystem, Flaw, Verdict, matching::verdict_of_range};

const MAX_ID_BYTES: usize = 100;
const MAX_ALIASES: usize = 20;
const MAX_SUMMARY_CHARS: usize = 300;
const MAX_VERSION_CHARS: usize = 100;

/// GitHub marks its own records of malware with this weakness: "Embedded Malicious Code".
const MALWARE_WEAKNESS: &str = "CWE-506";

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub id: String,
    pub modified: Timestamp,
    /// Empty if it is withdrawn, or is only about ecosystems that no entry can list.
    pub flaws: BTreeMap<LookupKey, Flaw>,
}

impl Record {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let record =
            json::parse(bytes, json::DEFAULT_MAX_DEPTH).map_err(|error| error.to_string())?;
        let id = record.text("id");
        if !Self::is_id(id) {
            return Err(
                "it has no `id` such as GHSA-5cgr-j3jf-jw3v, so it is no OSV record".into(),
            );
        }
        let modified = record.text("modified").parse();
        let modified = modified.map_err(|problem| format!("modified: {problem}"))?;

        let mut flaws = BTreeMap::new();
        if record["withdrawn"].is_null() {
            for (key, affected) in affected_packages(&record) {
                let flaw = Flaw {
                    id: id.to_owned(),
                    aliases: aliases(&record),
                    modified,
                    severity: severity(&record),
                    summary: summary(&record),
                    affected,
                };
                flaws.insert(key, flaw);
            }
        }
        Ok(Self {
            id: id.to_owned(),
            modified,
            flaws,
        })
    }

    /// An id is safe as a part of a URL.
    pub fn is_id(text: &str) -> bool {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte);
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.len() <= MAX_ID_BYTES
            && text.bytes().all(is_allowed)
    }

    /// Its ecosystem, if it has only one. A record with several is in the dump of each, so it does
    /// not show which dump was loaded.
    pub fn sole_ecosystem(&self) -> Option<Ecosystem> {
        let mut all: BTreeSet<_> = self.flaws.keys().filter_map(Ecosystem::of).collect();
        all.pop_first().filter(|_| all.is_empty())
    }
}

fn aliases(record: &Value) -> Vec<String> {
    let aliases = record.texts("aliases").into_iter();
    aliases
        .filter(|alias| Record::is_id(alias))
        .take(MAX_ALIASES)
        .collect()
}

fn summary(record: &Value) -> String {
    let text = match record.text("summary") {
        "" => record.text("details"),
        summary => summary,
    };
    one_line(text, MAX_SUMMARY_CHARS)
}

fn severity(record: &Value) -> AdvisorySeverity {
    let github = &record["database_specific"];
    let is_marked = github.texts("cwe_ids").contains(&MALWARE_WEAKNESS.into());
    if record.text("id").starts_with("MAL-") || is_marked {
        return AdvisorySeverity::Malware;
    }
    if let Ok(rated) = github.text("severity").to_ascii_lowercase().parse() {
        return rated;
    }

    let scores = record.list("severity").iter();
    let rated = scores.filter_map(|score| severity_of_vector(score.text("score")));
    rated.max().unwrap_or(AdvisorySeverity::Unknown)
}

fn severity_of_vector(vector: &str) -> Option<AdvisorySeverity> {
    Some(match vector.parse::<cvss::Cvss>().ok()?.severity() {
        cvss::Severity::None | cvss::Severity::Low => AdvisorySeverity::Low,
        cvss::Severity::Medium => AdvisorySeverity::Moderate,
        cvss::Severity::High => AdvisorySeverity::High,
        cvss::Severity::Critical => AdvisorySeverity::Critical,
    })
}

/// A record can name one package several times, with a range each.
fn affected_packages(record: &Value) -> BTreeMap<LookupKey, AffectedVersions> {
    let mut packages: BTreeMap<LookupKey, AffectedVersions> = BTreeMap::new();

    for entry in record.list("affected") {
        let package = &entry["package"];
        let ecosystem = Ecosystem::from_osv_name(package.text("ecosystem"))
            .or_else(|| Ecosystem::from_purl(package.text("purl")));
        let Some(ecosystem) = ecosystem else {
            continue;
        };

        let key = PackageIdentity::new(ecosystem.as_str(), package.text("name"), None).key;
        let affected = packages.entry(key).or_default();
        for range in entry.list("ranges") {
            if range.text("type") != "GIT" {
                affected
                    .ranges
                    .extend(ranges(ecosystem, range.list("events")));
            }
        }

        // Python's records spell out every version of their ranges, which can be hundreds.
        for version in entry.texts("versions") {
            let is_in_a_range = affected.ranges.iter().any(|range| {
                verdict_of_range(ecosystem, range, Some(&version)) == Verdict::Affected
            });
            if !is_in_a_range {
                affected
                    .versions
                    .push(one_line(&version, MAX_VERSION_CHARS));
            }
        }
    }
    packages
}

/// Among the events of one version, a range ends before the next begins. One version alone is a
/// range that is introduced and then last affected.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum EventKind {
    Fixed,
    Introduced,
    LastAffected,
}

struct Event {
    kind: EventKind,
    /// `None` precedes every version.
    version: Option<String>,
}

/// Sorts the events, and pairs each start with the end that follows it.
fn ranges(ecosystem: Ecosystem, events: &[Value]) -> Vec<AffectedRange> {
    let limit = highest_limit(ecosystem, events);
    let mut events: Vec<Event> = events.iter().filter_map(Event::read).collect();

    // If one of them cannot be compared, the record's own order is the best guess.
    let place = |event: &Event| {
        event
            .version
            .as_ref()
            .map(|text| ecosystem.parse_bound(text))
    };
    if events.iter().all(|event| place(event) != Some(None)) {
        events.sort_by_cached_key(|event| (place(event), event.kind));
    }

    let mut ranges = Vec::new();
    let mut open: Option<AffectedRange> = None;
    for Event { kind, version } in events {
        match kind {
            EventKind::Introduced => {
                open.get_or_insert(AffectedRange {
                    introduced: version,
                    limit: limit.clone(),
                    ..AffectedRange::default()
                });
            }
            EventKind::Fixed => ranges.extend(open.take().map(|range| AffectedRange {
                fixed: version,
                ..range
            })),
            EventKind::LastAffected => ranges.extend(open.take().map(|range| AffectedRange {
                last_affected: version,
                ..range
            })),
        }
    }
    ranges.extend(open);
    ranges
}

fn highest_limit(ecosystem: Ecosystem, events: &[Value]) -> Option<String> {
    let limits: Vec<String> = events
        .iter()
        .filter_map(|event| event.some_text("limit"))
        .collect();
    if limits.iter().any(|limit| limit == "*") {
        return None;
    }
    let highest = limits
        .iter()
        .max_by_key(|limit| ecosystem.parse_bound(limit))?;
    Some(one_line(highest, MAX_VERSION_CHARS))
}

impl Event {
    fn read(event: &Value) -> Option<Self> {
        let kinds = [
            ("introduced", EventKind::Introduced),
            ("fixed", EventKind::Fixed),
            ("last_affected", EventKind::LastAffected),
        ];
        let (text, kind) = kinds
            .into_iter()
            .find_map(|(key, kind)| Some((event[key].as_str()?, kind)))?;

        let is_from_the_start = kind == EventKind::Introduced && text == "0";
        Some(Self {
            kind,
            version: (!is_from_the_start).then(|| one_line(text, MAX_VERSION_CHARS)),
        })
    }
}
