//! Which domain a host belongs to, and what its owner says in DNS.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use url::Url;

/// What the TXT records at `_mcpdex.<host>` say.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct HostRecords {
    /// From each `name=…`: the servers that may count this host as theirs, in lower case.
    pub names: Vec<String>,
    /// From `crawl=no`: the host's owner asks us not to crawl it.
    pub no_crawl: bool,
}

impl HostRecords {
    pub fn read(records: &[String]) -> Self {
        // A sorted set, so that the order of the records makes no difference.
        let words: BTreeSet<String> = records
            .iter()
            .flat_map(|record| record.split([' ', ';', '"']))
            .map(str::to_ascii_lowercase)
            .collect();

        let names = words
            .iter()
            .filter_map(|word| word.strip_prefix("name="))
            .map(str::to_owned)
            .collect();

        Self {
            names,
            no_crawl: words.contains("crawl=no"),
        }
    }

    /// Whether a record names this server.
    pub fn vouches_for(&self, server: &str) -> bool {
        self.names
            .iter()
            .any(|name| name.eq_ignore_ascii_case(server))
    }
}

/// The host of a URL, in lower case and without a final dot.
pub fn host_of(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let host = url.host_str()?;

    Some(host.trim_end_matches('.').to_owned())
}

/// Whether `host` is `domain` itself, or one of its subdomains.
pub fn is_within_domain(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain)
        .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_give_names_and_an_opt_out() {
        let records = HostRecords::read(&[
            "name=com.example/B; name=com.example/a".into(),
            "\"Crawl=No\"".into(),
        ]);

        assert_eq!(records.names, ["com.example/a", "com.example/b"]);
        assert!(records.no_crawl);
        assert!(records.vouches_for("com.Example/b"));
        assert!(!records.vouches_for("com.example/c"));
    }

    #[test]
    fn a_domain_covers_whole_labels_only() {
        assert!(is_within_domain("example.com", "example.com"));
        assert!(is_within_domain("mcp.example.com", "example.com"));
        assert!(!is_within_domain("notexample.com", "example.com"));
    }
}
