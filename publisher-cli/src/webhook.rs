//! `webhook`: has the registry tell you of changes to your servers.

use mcpdex_model::{
    change::ChangeKind, json::Lenient, name::url_segment, text::one_line, webhook::WebhookFormat,
};
use mcpdex_net::Method;
use serde_json::{Value, json};

use crate::{
    context::Context,
    registry::{OWN_PATH, Registry},
    report::{MAX_LINE_CHARS, Report, joined},
};

#[derive(clap::Subcommand)]
pub enum WebhookCommand {
    /// Send each change to your servers to a URL
    Add(AddWebhook),
    /// List your webhooks
    List,
    /// Have the registry send a test message
    Test { id: String },
    /// Stop sending to one
    Remove { id: String },
}

#[derive(clap::Args)]
pub struct AddWebhook {
    /// A public https URL
    // Plain text, so that no error of the parser prints this secret.
    #[arg(env = "MCPDEX_WEBHOOK_URL", hide_env_values = true)]
    url: String,

    /// What the receiver expects: standard, slack or teams
    #[arg(long, default_value_t = WebhookFormat::Standard)]
    format: WebhookFormat,

    /// Only changes to these names (repeatable) [default: all that you may publish]
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    name: Vec<String>,

    /// Only changes of this kind, such as changed or outcome (repeatable)
    #[arg(long, value_delimiter = ',')]
    kind: Vec<ChangeKind>,
}

impl WebhookCommand {
    pub async fn run(self, context: &Context) -> anyhow::Result<Report> {
        let registry = Registry::choose(context)?;

        match self {
            Self::Add(arguments) => add(&registry, arguments).await,
            Self::List => list(&registry).await,
            Self::Test { id } => send_test(&registry, &id).await,
            Self::Remove { id } => remove(&registry, &id).await,
        }
    }
}

async fn add(registry: &Registry<'_>, arguments: AddWebhook) -> anyhow::Result<Report> {
    let body = json!({
        "url": arguments.url,
        "format": arguments.format,
        "names": arguments.name,
        "kinds": arguments.kind,
    });
    let path = format!("{OWN_PATH}/webhooks");
    let added = registry
        .send_logged_in(Method::POST, &path, Some(&body))
        .await?;

    let id = one_line(added.text("id"), MAX_LINE_CHARS);
    let mut text = format!("✓ Added webhook {id} for {}", joined(added.list("names")));
    if let Some(secret) = added.some_text("secret") {
        let secret = one_line(&secret, MAX_LINE_CHARS);
        text += &format!("\nIts secret is shown this once: {secret}");
    }
    text += &format!("\nTry it with `mcpdex-publisher webhook test {id}`");
    Ok(Report::success(text, added))
}

async fn list(registry: &Registry<'_>) -> anyhow::Result<Report> {
    let path = format!("{OWN_PATH}/webhooks");
    let answer = registry.send_logged_in(Method::GET, &path, None).await?;

    let lines: Vec<String> = answer.list("webhooks").iter().map(describe).collect();
    let text = if lines.is_empty() {
        "You have no webhooks".to_owned()
    } else {
        lines.join("\n")
    };
    Ok(Report::success(text, answer))
}

fn describe(webhook: &Value) -> String {
    let [id, origin, format, why] = ["id", "origin", "format", "lastError"]
        .map(|member| one_line(webhook.text(member), MAX_LINE_CHARS));

    let names = joined(webhook.list("names"));
    let mut text = format!("{id}  {origin}/…  {format}  {names}");
    if !webhook.list("kinds").is_empty() {
        text += &format!("  (only {})", joined(webhook.list("kinds")));
    }
    if webhook.flag("stopped") {
        text += &format!("\n  It has stopped: {why}. To go on, remove it and add it again.");
    } else if !why.is_empty() {
        text += &format!("\n  The last delivery failed, and will be tried again: {why}.");
    }
    text
}

async fn send_test(registry: &Registry<'_>, id: &str) -> anyhow::Result<Report> {
    let path = format!("{OWN_PATH}/webhooks/{}/test", url_segment(id));
    let answer = registry.send_logged_in(Method::POST, &path, None).await?;

    if answer.flag("delivered") {
        return Ok(Report::success("✓ The receiver accepted the test", answer));
    }
    let why = one_line(answer.text("error"), MAX_LINE_CHARS);
    let text = format!("The test was not delivered: {why}");
    Ok(Report::failure(text, answer))
}

async fn remove(registry: &Registry<'_>, id: &str) -> anyhow::Result<Report> {
    let path = format!("{OWN_PATH}/webhooks/{}", url_segment(id));
    let removed = registry.send_logged_in(Method::DELETE, &path, None).await?;
    Ok(Report::success(format!("✓ Removed webhook {id}"), removed))
}
