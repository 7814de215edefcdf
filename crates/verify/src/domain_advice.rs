//! Explains why a domain's key was not found, by looking where owners put it by mistake.

use futures_util::future::join_all;
use mcpdex_model::{
    domain, grant::LoginMethod, name::reverse_labels, proof::PublicKey, text::count,
};

use crate::{Findings, Verifier};

/// The most keys that a message quotes.
const MAX_QUOTED_KEYS: usize = 5;
/// The most domains above the given one that are asked for a key.
const MAX_PARENTS: usize = 4;
/// Labels under which a record proves nothing.
const WRONG_LABELS: [&str; 5] = [
    "_mcp-registry",
    "_mcp-registry-auth",
    "_mcp-auth",
    "_mcpdex",
    "_mcp",
];
/// Labels under which a record is often a mistake, but may be that subdomain's own proof.
const SUBDOMAIN_LABELS: [&str; 2] = ["www", "mcp"];

/// A proof record in DNS.
pub struct KeyRecord {
    /// The DNS name that has it.
    pub name: String,
    /// `None` if the record is malformed.
    pub key: Option<PublicKey>,
}

impl KeyRecord {
    /// Where the record is, and how to make it count for `domain`.
    pub fn advice(&self, domain: &str) -> String {
        let name = &self.name;
        let is_subdomain = |label: &&str| *name == format!("{label}.{domain}");
        if SUBDOMAIN_LABELS.iter().any(is_subdomain) {
            let namespace = reverse_labels(name);
            format!("at {name}, where it proves only {namespace}, so add it to {domain} itself")
        } else {
            format!("at {name}, so move it to {domain} itself")
        }
    }

    fn holds(&self, is_wanted: impl Fn(&PublicKey) -> bool) -> bool {
        self.key.as_ref().is_some_and(is_wanted)
    }
}

impl Verifier {
    /// Says what was found in place of the wanted key, and what to change.
    pub async fn explain_missing_key(
        &self,
        found: &Findings,
        is_wanted: impl Fn(&PublicKey) -> bool,
    ) -> String {
        if let Some(problem) = &found.problem {
            return problem.clone();
        }

        let advice = match found.method {
            LoginMethod::Dns => self.dns_advice(found, is_wanted).await,
            _ => None,
        };
        let advice = advice.unwrap_or_else(|| general_advice(found));
        format!("{}; {advice}", summary(found))
    }

    async fn dns_advice(
        &self,
        found: &Findings,
        is_wanted: impl Fn(&PublicKey) -> bool,
    ) -> Option<String> {
        let domain = &found.domain;
        let covering = self.covering_records(domain).await;
        if let Some(KeyRecord { name, .. }) =
            covering.iter().find(|record| record.holds(&is_wanted))
        {
            return Some(format!(
                "the key at {name} covers its subdomains, so log in with --domain {name}"
            ));
        }

        let misplaced = self.misplaced_records(domain).await;
        let wanted = misplaced.iter().find(|record| record.holds(&is_wanted));
        if found.keys.is_empty() {
            let record = wanted.or(misplaced.first())?;
            Some(format!("there is one {}", record.advice(domain)))
        } else {
            Some(format!("yours is {}", wanted?.advice(domain)))
        }
    }

    /// The records of the domains above this one, nearest first.
    pub async fn covering_records(&self, domain: &str) -> Vec<KeyRecord> {
        let parents = domain::parents(domain);
        let highest = &parents[parents.len().saturating_sub(MAX_PARENTS)..];
        let names = highest.iter().map(ToString::to_string).collect();
        self.records_at(names).await
    }

    /// The records at the names where owners put this domain's record by mistake.
    pub async fn misplaced_records(&self, domain: &str) -> Vec<KeyRecord> {
        let labels = WRONG_LABELS.iter().chain(&SUBDOMAIN_LABELS);
        let mut names: Vec<String> = labels.map(|label| format!("{label}.{domain}")).collect();
        // A DNS panel that appends the zone turns example.com into example.com.example.com.
        names.push(format!("{domain}.{}", domain::registrable(domain)));
        self.records_at(names).await
    }

    /// A name that cannot be looked up has no records.
    async fn records_at(&self, names: Vec<String>) -> Vec<KeyRecord> {
        let answers = join_all(names.iter().map(|name| self.net.txt(name))).await;

        let mut records = Vec::new();
        for (name, answer) in names.iter().zip(answers) {
            let texts = answer.unwrap_or_default();
            for key in texts.iter().flat_map(|text| PublicKey::find_all(text)) {
                records.push(KeyRecord {
                    name: name.clone(),
                    key: key.ok(),
                });
            }
        }
        records
    }
}

fn summary(found: &Findings) -> String {
    let place = &found.place;
    if found.keys.is_empty() {
        return format!("found no MCP public key in {place}");
    }

    let first_keys = found.keys.iter().take(MAX_QUOTED_KEYS);
    let quoted: Vec<String> = first_keys.map(|key| format!("\"{key}\"")).collect();
    let keys = count(found.keys.len(), "key");
    format!(
        "found {keys} in {place} ({}), but not yours",
        quoted.join(", ")
    )
}

fn general_advice(found: &Findings) -> String {
    let domain = &found.domain;
    if !found.keys.is_empty() {
        return "if that is an old key, add the record of the new one, and allow for caching"
            .into();
    }

    let advice =
        format!("put the record that `mcpdex-publisher keygen --domain {domain}` prints there");
    if domain::looks_like_namespace(domain) {
        let meant = reverse_labels(domain);
        return format!("if {domain} is your namespace, its domain is {meant}; otherwise {advice}");
    }
    advice
}
