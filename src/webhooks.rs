//! `mcpdex webhook`.

use anyhow::{Context, Result, bail, ensure};
use mcpdex_catalog::{Catalog, NewWebhook, Webhook, WebhookFilter};
use mcpdex_model::{NamePattern, change::ChangeKind, webhook::WebhookFormat};
use mcpdex_net::NetSettings;
use mcpdex_webhook::{Notice, Sender, new_secret};
use serde::Serialize;
use url::Url;

use crate::{
    redact,
    report::Report,
    settings::{self, Storage},
};

const NO_SUCH_WEBHOOK: &str = "there is no such webhook; `mcpdex webhook list` shows their ids";

#[derive(clap::Subcommand)]
pub enum WebhookCommand {
    /// Send every change from now on to a URL, as signed JSON or as messages in a chat
    Add(AddWebhook),
    /// List them, with how far behind each is
    List,
    /// Send a test message from this machine, and say whether it was accepted
    Test(Box<TestWebhook>),
    /// Send again to one that has stopped
    Resume { id: String },
    /// Stop sending to one
    Remove { id: String },
}

#[derive(clap::Args)]
pub struct AddWebhook {
    url: Url,

    /// What the receiver expects: standard, slack or teams
    #[arg(long, default_value_t = WebhookFormat::Standard)]
    format: WebhookFormat,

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

#[derive(clap::Args)]
pub struct TestWebhook {
    id: String,

    #[command(flatten)]
    net: NetSettings,
}

#[derive(Serialize)]
struct AddOutput {
    id: String,
    /// A chat checks no signature, and so gets none.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

#[derive(Serialize)]
struct TestOutput {
    /// The webhook's id.
    tested: String,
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
            Self::Test(arguments) => test(storage, *arguments).await,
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
    let new = NewWebhook {
        url: url.as_str(),
        secret: &secret,
        format: arguments.format,
        filter: &filter,
    };
    let id = catalog.add_webhook(&new).await?;

    let secret = (!arguments.format.is_chat()).then_some(secret);
    let text = match &secret {
        Some(secret) => format!("Added webhook {id}. Its secret is shown this once:\n{secret}"),
        None => format!("Added webhook {id}. Try it with `mcpdex webhook test {id}`"),
    };
    Ok(Report::new(text, AddOutput { id, secret }))
}

async fn test(storage: &Storage, arguments: TestWebhook) -> Result<Report> {
    let catalog = storage.open_existing().await?;
    let webhook = catalog.webhook(&arguments.id).await?;
    let webhook = webhook.context(NO_SUCH_WEBHOOK)?;

    let net = settings::net(arguments.net, None)?;
    let sender = Sender::new(&net, &catalog, &webhook);
    if let Err(failure) = sender.send_notice(Notice::Test).await {
        bail!("the test was not delivered: {}", failure.why());
    }

    let text = match webhook.format {
        WebhookFormat::Teams => {
            "Teams accepted the test. Look for it in the channel, since a workflow can fail later"
        }
        WebhookFormat::Standard | WebhookFormat::Slack => "The receiver accepted the test",
    };
    let tested = arguments.id;
    Ok(Report::new(text, TestOutput { tested }))
}

async fn collection_exists(catalog: &Catalog, typed_slug: &str) -> Result<bool> {
    let Ok(slug) = typed_slug.parse() else {
        return Ok(false);
    };

    Ok(catalog.collection(&slug).await?.is_some())
}

async fn list(storage: &Storage) -> Result<Report> {
    let catalog = storage.open_existing().await?;
    let mut webhooks = catalog.webhooks().await?;

    let text: String = webhooks
        .iter()
        .map(|webhook| describe(webhook, catalog.seq()))
        .collect();

    for webhook in &mut webhooks {
        if webhook.format.is_chat() || webhook.owner.is_some() {
            webhook.url = redact::secret(&webhook.url);
        }
    }
    Ok(Report::new(text, ListOutput { webhooks }))
}

fn describe(webhook: &Webhook, newest_seq: i64) -> String {
    // The path of a receiver's URL is often its only password.
    let url = redact::secret(&webhook.url);

    // An owner's position moves only when a write concerns their names.
    let standing = match &webhook.owner {
        Some(owner) => format!("of {}", owner.id),
        None => format!("{} behind", newest_seq - webhook.position),
    };

    let mut line = format!("{}  {url}  {standing}", webhook.id);
    if webhook.format.is_chat() {
        line += &format!("; for {}", webhook.format);
    }
    match (&webhook.last_error, webhook.failures) {
        (Some(why), 0) => line += &format!("; stopped, because {why}"),
        (Some(why), failures) => line += &format!("; {failures} failures, the last: {why}"),
        (None, _) => {}
    }
    if webhook.is_stopped && webhook.owner.is_none() {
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
    ensure!(existed, NO_SUCH_WEBHOOK);

    Ok(Report::new("Removed", RemoveOutput { removed: id }))
}
