//! Looks for a server card: the document in which a server describes itself.

use mcpdex_model::{Observation, json::Lenient, observation::Card};
use serde_json::Value;
use url::Url;

use crate::{
    Target,
    http::{Fetched, Http},
};

const CARD_TYPE: &str = "application/mcp-server-card+json";
const ACCEPT_CARD: &str = "application/mcp-server-card+json, application/json";
const ACCEPT_CATALOG: &str = "application/ai-catalog+json, application/json";
const CATALOG: &str = "/.well-known/ai-catalog.json";
/// Where earlier drafts of the specification put the card.
const OLDER_PLACES: [&str; 3] = [
    "/.well-known/mcp-server-card",
    "/.well-known/mcp/server-card.json",
    "/.well-known/mcp.json",
];
const MAX_CATALOG_FETCHES: usize = 5;

/// The earlier card is kept on a routine probe, and when a failed request may have hidden it.
pub async fn find(http: &Http<'_>, target: &Target, observation: &Observation) -> Option<Card> {
    let earlier = target
        .earlier
        .as_ref()
        .and_then(|earlier| earlier.card.as_ref());
    if target.routine {
        return earlier.cloned();
    }

    let mut search = Search {
        http,
        final_url: http.final_url(observation),
        earlier,
        any_request_failed: false,
    };
    match search.run().await {
        None if search.any_request_failed => earlier.cloned(),
        found => found,
    }
}

struct Search<'a> {
    http: &'a Http<'a>,
    final_url: Url,
    earlier: Option<&'a Card>,
    any_request_failed: bool,
}

impl Search<'_> {
    async fn run(&mut self) -> Option<Card> {
        if let Some(card) = self.fetch_card(&own_card_url(&self.final_url)).await {
            return Some(card);
        }
        if let Some(card) = self.find_in_catalog().await {
            return Some(card);
        }

        for place in OLDER_PLACES {
            let url = self.final_url.join(place).ok()?;
            if let Some(card) = self.fetch_card(&url).await
                && self.is_for_this_server(&card)
            {
                return Some(card);
            }
        }
        None
    }

    /// A catalog lists the cards of an origin, each either inline or by a link.
    async fn find_in_catalog(&mut self) -> Option<Card> {
        let url = self.final_url.join(CATALOG).ok()?;
        let Fetched::Json { body, .. } = self.fetch(&url, ACCEPT_CATALOG, None).await else {
            return None;
        };

        let mut fetches = 0;
        for entry in body.list("entries") {
            if entry.text("type") != CARD_TYPE {
                continue;
            }
            let card = match linked_card_url(entry, &url) {
                Some(link) if fetches < MAX_CATALOG_FETCHES => {
                    fetches += 1;
                    self.fetch_card(&link).await
                }
                _ => read_card(&url, entry["data"].clone(), None),
            };
            if let Some(card) = card
                && self.is_for_this_server(&card)
            {
                return Some(card);
            }
        }
        None
    }

    async fn fetch_card(&mut self, url: &Url) -> Option<Card> {
        let earlier = self.earlier.filter(|card| card.url == url.as_str());
        let etag = earlier.and_then(|card| card.etag.as_deref());

        match self.fetch(url, ACCEPT_CARD, etag).await {
            Fetched::Json { body, etag } => read_card(url, body, etag),
            Fetched::Unchanged => earlier.cloned(),
            Fetched::Missing | Fetched::Failed => None,
        }
    }

    async fn fetch(&mut self, url: &Url, accept: &str, etag: Option<&str>) -> Fetched {
        let fetched = self.http.fetch(url, accept, etag).await;
        self.any_request_failed |= matches!(fetched, Fetched::Failed);
        fetched
    }

    /// A card at a place that the whole origin shares may be another server's.
    fn is_for_this_server(&self, card: &Card) -> bool {
        names_endpoint(card, &self.final_url) || names_endpoint(card, &self.http.endpoint)
    }
}

/// The place that belongs to this endpoint alone.
fn own_card_url(endpoint: &Url) -> Url {
    let path = endpoint.path().trim_end_matches('/');
    let mut url = endpoint.clone();
    url.set_path(&format!("{path}/server-card"));
    url.set_query(None);
    url
}

/// Where a catalog entry's card is, unless the entry holds the card itself.
fn linked_card_url(entry: &Value, catalog_url: &Url) -> Option<Url> {
    if !entry["data"].is_null() {
        return None;
    }
    catalog_url.join(&entry.some_text("url")?).ok()
}

/// A document without a name is no card.
fn read_card(url: &Url, document: Value, etag: Option<String>) -> Option<Card> {
    let name = document
        .some_text("name")
        .or(document["serverInfo"].some_text("name"))?;
    Some(Card {
        url: url.to_string(),
        name: Some(name),
        etag,
        document,
    })
}

fn names_endpoint(card: &Card, endpoint: &Url) -> bool {
    let Ok(card_url) = Url::parse(&card.url) else {
        return false;
    };
    let endpoint = endpoint.as_str().trim_end_matches('/');

    endpoint_links(&card.document)
        .filter_map(|link| card_url.join(link).ok())
        .any(|url| url.as_str().trim_end_matches('/') == endpoint)
}

/// The endpoints that a card names, in the current form or in an older one. They may be relative.
fn endpoint_links(document: &Value) -> impl Iterator<Item = &str> {
    let remotes = document.list("remotes");
    let current = remotes.iter().map(|remote| remote.text("url"));
    let older = [
        document["transport"].text("endpoint"),
        document["transport"].text("url"),
        document.text("endpoint"),
        document.text("url"),
    ];
    current.chain(older).filter(|link| !link.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_card_can_name_its_endpoint_in_several_ways() {
        let endpoint = "https://a.example/mcp".parse().unwrap();
        for (document, expected) in [
            (
                json!({"remotes": [{"url": "https://a.example/mcp/"}]}),
                true,
            ),
            (json!({"transport": {"endpoint": "/mcp"}}), true),
            (json!({"url": "../mcp"}), true),
            (json!({"url": "/mcp/other"}), false),
            (json!({"url": "https://b.example/mcp"}), false),
            (json!({}), false),
        ] {
            let card = Card {
                url: "https://a.example/.well-known/mcp.json".into(),
                name: None,
                etag: None,
                document,
            };
            assert_eq!(names_endpoint(&card, &endpoint), expected, "{card:?}");
        }
    }

    #[test]
    fn an_endpoints_own_card_is_below_its_path() {
        for (endpoint, expected) in [
            ("https://a.example", "https://a.example/server-card"),
            (
                "https://a.example/x/?k=1",
                "https://a.example/x/server-card",
            ),
        ] {
            assert_eq!(own_card_url(&endpoint.parse().unwrap()).as_str(), expected);
        }
    }
}
