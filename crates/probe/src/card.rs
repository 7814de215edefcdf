//! Looks for a server card in each of the places where one has ever been put.

use mcpdex_model::{Observation, json::Lenient, observation::Card};
use serde_json::Value;
use url::Url;

use crate::http::{Fetched, Http};

const CARD_TYPE: &str = "application/mcp-server-card+json";
const ACCEPT_CARD: &str = "application/mcp-server-card+json, application/json";
const ACCEPT_CATALOG: &str = "application/ai-catalog+json, application/json";
const CATALOG: &str = "/.well-known/ai-catalog.json";
const OLDER_PLACES: [&str; 3] = [
    "/.well-known/mcp-server-card",
    "/.well-known/mcp/server-card.json",
    "/.well-known/mcp.json",
];
const MAX_CATALOG_FETCHES: usize = 5;

pub async fn find(http: &Http<'_>, seen: &Observation, earlier: Option<&Card>) -> Option<Card> {
    let final_url = seen
        .final_url
        .as_ref()
        .and_then(|url| url.parse().ok())
        .unwrap_or_else(|| http.endpoint.clone());
    let mut search = Search {
        http,
        final_url,
        earlier,
        any_failed: false,
    };
    let found = search.run().await;
    found.or_else(|| earlier.filter(|_| search.any_failed).cloned())
}

struct Search<'a> {
    http: &'a Http<'a>,
    final_url: Url,
    earlier: Option<&'a Card>,
    any_failed: bool,
}

impl Search<'_> {
    async fn run(&mut self) -> Option<Card> {
        let mut own = self.final_url.clone();
        own.set_path(&format!(
            "{}/server-card",
            self.final_url.path().trim_end_matches('/')
        ));
        own.set_query(None);
        if let Some(card) = self.fetch(&own).await {
            return Some(card);
        }
        if let Some(card) = self.in_catalog().await {
            return Some(card);
        }
        for place in OLDER_PLACES {
            let card = self.fetch(&self.final_url.join(place).ok()?).await;
            if let Some(card) = card.filter(|card| self.names_endpoint(card)) {
                return Some(card);
            }
        }
        None
    }

    async fn fetch(&mut self, url: &Url) -> Option<Card> {
        let earlier = self.earlier.filter(|card| card.url == url.as_str());
        match self
            .http
            .fetch(
                url,
                ACCEPT_CARD,
                earlier.and_then(|card| card.etag.as_deref()),
            )
            .await
        {
            Fetched::Json { body, etag } => read(url, body, etag),
            Fetched::Unchanged => earlier.cloned(),
            fetched => {
                self.any_failed |= matches!(fetched, Fetched::Failed);
                None
            }
        }
    }

    async fn in_catalog(&mut self) -> Option<Card> {
        let url = self.final_url.join(CATALOG).ok()?;
        let fetched = self.http.fetch(&url, ACCEPT_CATALOG, None).await;
        self.any_failed |= matches!(fetched, Fetched::Failed);
        let Fetched::Json { body: catalog, .. } = fetched else {
            return None;
        };
        let mut fetches = 0;
        for entry in catalog
            .list("entries")
            .iter()
            .filter(|entry| entry.text("type") == CARD_TYPE)
        {
            let card = match entry.some_text("url").and_then(|link| url.join(&link).ok()) {
                Some(link) if entry["data"].is_null() && fetches < MAX_CATALOG_FETCHES => {
                    fetches += 1;
                    self.fetch(&link).await
                }
                _ => read(&url, entry["data"].clone(), None),
            };
            if let Some(card) = card.filter(|card| self.names_endpoint(card)) {
                return Some(card);
            }
        }
        None
    }

    /// A card at a place shared by the whole origin may be another server's.
    fn names_endpoint(&self, card: &Card) -> bool {
        let document = &card.document;
        let remotes = document
            .list("remotes")
            .iter()
            .map(|remote| remote.text("url"));
        let older = [
            document["transport"].text("endpoint"),
            document["transport"].text("url"),
            document.text("endpoint"),
            document.text("url"),
        ];
        let same =
            |a: &Url, b: &Url| a.as_str().trim_end_matches('/') == b.as_str().trim_end_matches('/');
        (remotes.chain(older).filter(|link| !link.is_empty()))
            .filter_map(|link| Url::parse(&card.url).ok()?.join(link).ok())
            .any(|link| same(&link, &self.final_url) || same(&link, &self.http.endpoint))
    }
}

fn read(url: &Url, document: Value, etag: Option<String>) -> Option<Card> {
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
