//! `mcpdex webhook`.

use mcpdex_catalog::WebhookFilter;
use mcpdex_model::{NamePattern, change::ChangeKind};
use serde_json::json;

use crate::{
    Report,
    settings::{Storage, without_secrets},
};

#[derive(clap::Subcommand)]
pub enum Webhook {
    /// Send every change from now on to a URL, and print the secret that signs them
    Add {
        url: url::Url,
        /// Only changes of this kind, such as held or changed (repeatable)
        #[arg(long, value_delimiter = ',')]
        kind: Vec<ChangeKind>,
        /// Only changes to these names (repeatable)
        #[arg(long, value_name = "PATTERN", value_delimiter = ',', value_parser = NamePattern::from_typed)]
        name: Vec<NamePattern>,
        /// Only changes to this collection and the servers that it selects (repeatable)
        #[arg(long, value_name = "SLUG", value_delimiter = ',')]
        collection: Vec<String>,
    },
    /// List them, with how far behind each is
    List,
    /// Stop sending to one
    Remove { id: String },
}

impl Webhook {
    pub async fn run(self, storage: &Storage) -> anyhow::Result<Report> {
        match self {
            Self::Add {
                url,
                kind,
                name,
                collection,
            } => {
                anyhow::ensure!(
                    matches!(url.scheme(), "http" | "https"),
                    "the URL must start with https:// or http://"
                );
                let (catalog, secret) = (
                    storage.open().await?,
                    mcpdex_crawler::webhooks::new_secret()?,
                );
                for slug in &collection {
                    let exists = match slug.parse() {
                        Ok(slug) => catalog.collection(&slug).await?.is_some(),
                        Err(_) => false,
                    };
                    if !exists {
                        eprintln!("Note: there is no collection {slug:?} yet.");
                    }
                }
                let id = catalog
                    .add_webhook(
                        url.as_str(),
                        &secret,
                        &WebhookFilter {
                            kinds: kind,
                            names: name,
                            collections: collection,
                        },
                    )
                    .await?;
                Ok(Report::new(
                    format!("Added webhook {id}. Its secret is shown this once:\n{secret}"),
                    json!({"id": id, "secret": secret}),
                ))
            }
            Self::List => {
                let catalog = storage.open_existing().await?;
                let webhooks = catalog.webhooks().await?;
                let line = |webhook: &mcpdex_catalog::Webhook| {
                    let failure = webhook
                        .last_error
                        .as_ref()
                        .map(|why| format!("; {} failures, the last: {why}", webhook.failures));
                    let behind = catalog.seq() - webhook.position;
                    format!(
                        "{}  {}  {behind} behind{}\n",
                        webhook.id,
                        without_secrets(&webhook.url, true),
                        failure.unwrap_or_default()
                    )
                };
                Ok(Report::new(
                    webhooks.iter().map(line).collect::<String>(),
                    json!({"webhooks": webhooks}),
                ))
            }
            Self::Remove { id } => {
                anyhow::ensure!(
                    storage.open_existing().await?.remove_webhook(&id).await?,
                    "there is no such webhook; `mcpdex webhook list` shows their ids"
                );
                Ok(Report::new("Removed", json!({"removed": id})))
            }
        }
    }
}
