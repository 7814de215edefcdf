//! `mcpdex webhook`.

use anyhow::{Result, ensure};
use mcpdex_catalog::{Catalog, Webhook, WebhookFilter};
use mcpdex_crawler::webhooks::new_secret;
use mcpdex_model::{NamePattern, change::ChangeKind};
use serde::Serialize;
use url::Url;

use crate::{redact, report::Report, settings::Storage};

#[derive(clap::Subcommand)]
pub enum WebhookCommand {
    /// Send every change from now on to a URL, and print the secret that signs them
    Add(AddWebhook),
    /// List them, with how far behind each is
    List,
    /// Send again to one that stopped because its receiver answered 410
    Resume { id: String },
    /// Stop sending to one
    Remove { id: String },
}

#[derive(clap::Args)]
pub struct AddWebhook {
    url: Url,

    /// Only changes of this kind, such as held or changed (repeatable)
    #[arg(long, value_delimiter = ',')]
    kind: Vec<ChangeKind>,

    /// Only changes to these names (repeatable)
    #[arg(
        long,
        value_name = "PATTERN",
        value_delimiter = ',',
        value_parser = NamePattern::from_typed
    )]
    name: Vec<NamePattern>,

    /// Only changes to this collection and the servers that it selects (repeatable)
    #[arg(long, value_name = "SLUG", value_delimiter = ',')]
    collection: Vec<String>,
}

#[derive(Serialize)]
struct AddOutput {
    id: String,
    secret: String,
}

#[derive(Serialize)]
struct ListOutput {
    webhooks: Vec<Webhook>,
}

#[derive(Serialize)]
struct ResumeOutput {
    /// The webhook's id.
    resumed: String,
}

#[derive(Serialize)]
struct RemoveOutput {
    /// The webhook's id.
    removed: String,
}

impl WebhookCommand {
    pub async fn run(self, storage: &Storage) -> Result<Report> {
        match self {
            Self::Add(arguments) => add(storage, arguments).await,
            Self::List => list(storage).await,
            Self::Resume { id } => resume(storage, id).await,
            Self::Remove { id } => remove(storage, id).await,
        }
    }
}

async fn add(storage: &Storage, arguments: AddWebhook) -> Result<Report> {
    let url = arguments.url;
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "the URL must start with https:// or http://"
    );

    let catalog = storage.open().await?;
    for slug in &arguments.collection {
        if !collection_exists(&catalog, slug).await? {
            eprintln!("Note: there is no collection {slug:?} yet.");
        }
    }

    let filter = WebhookFilter {
        kinds: arguments.kind,
        names: arguments.name,
        collections: arguments.collection,
    };
    let secret = new_secret()?;
    let id = catalog.add_webhook(url.as_str(), &secret, &filter).await?;

    let text = format!("Added webhook {id}. Its secret is shown this once:\n{secret}");
    Ok(Report::new(text, AddOutput { id, secret }))
}

async fn collection_exists(catalog: &Catalog, typed_slug: &str) -> Result<bool> {
    let Ok(slug) = typed_slug.parse() else {
        return Ok(false);
    };

    Ok(catalog.collection(&slug).await?.is_some())
}

async fn list(storage: &Storage) -> Result<Report> {
    let catalog = storage.open_existing().await?;
    let webhooks = catalog.webhooks().await?;

    let text: String = webhooks
        .iter()
        .map(|webhook| describe(webhook, catalog.seq()))
        .collect();
    Ok(Report::new(text, ListOutput { webhooks }))
}

fn describe(webhook: &Webhook, newest_seq: i64) -> String {
    // The path of a receiver's URL is often its only password.
    let url = redact::secret(&webhook.url);
    let behind = newest_seq - webhook.position;

    let mut line = format!("{}  {url}  {behind} behind", webhook.id);
    if let Some(why) = &webhook.last_error {
        line += &format!("; {} failures, the last: {why}", webhook.failures);
    }
    if webhook.is_stopped() {
        line += &format!("; `mcpdex webhook resume {}` goes on", webhook.id);
    }
    line + "\n"
}

async fn resume(storage: &Storage, id: String) -> Result<Report> {
    let catalog = storage.open_existing().await?;

    let was_stopped = catalog.resume_webhook(&id).await?;
    ensure!(
        was_stopped,
        "no webhook with this id has stopped; `mcpdex webhook list` shows their ids"
    );

    Ok(Report::new("Resumed", ResumeOutput { resumed: id }))
}

async fn remove(storage: &Storage, id: String) -> Result<Report> {
    let catalog = storage.open_existing().await?;

    let existed = catalog.remove_webhook(&id).await?;
    ensure!(
        existed,
        "there is no such webhook; `mcpdex webhook list` shows their ids"
    );

    Ok(Report::new("Removed", RemoveOutput { removed: id }))
}
