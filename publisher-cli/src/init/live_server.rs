//! Drafts a server.json from what a running server says about itself.

use anyhow::ensure;
use mcpdex_model::{
    Observation, domain, json::Lenient, name::reverse_labels, observation::AuthKind, text::one_line,
};
use mcpdex_probe::ProbeSettings;
use serde_json::{Value, json};
use url::Url;

use super::{Draft, MAX_TEXT_LENGTH, short_name};
use crate::{
    context::Context,
    probe::{probe_url, server_answered},
};

pub async fn draft(context: &Context, limits: &ProbeSettings, url: &Url) -> anyhow::Result<Draft> {
    let mut observation = probe_url(context, limits, url.as_str(), &[]).await;
    ensure!(
        server_answered(&observation),
        "{url} is {}: {}",
        observation.outcome,
        observation.detail.unwrap_or_default()
    );

    // A server describes itself in its card, and more briefly when a client connects.
    let card = observation.card.take().map(|card| card.document);
    let card = card.unwrap_or_default();
    let info = observation.server_info.take().unwrap_or_default();
    let card_or_info = |key: &str| card.some_text(key).or(info.some_text(key));

    let mut draft = Draft {
        title: card_or_info("title").map(|title| one_line(&title, MAX_TEXT_LENGTH)),
        description: card_or_info("description"),
        website_url: card_or_info("websiteUrl"),
        remotes: vec![remote(url, &observation, &card)],
        ..Draft::default()
    };

    // A card in the old format has no server's name, and its `version` is that of the format.
    let is_current_format = card.text("name").contains('/');
    if is_current_format {
        draft.name = card.some_text("name");
        draft.version = card_or_info("version");
    } else {
        draft.guessed_name = name_from_host(url, &info);
        draft.own_name = info.some_text("name");
        draft.version = info.some_text("version");
    }
    Ok(draft)
}

/// `com.example/weather` for a server at `mcp.example.com` that calls itself `weather`.
fn name_from_host(url: &Url, info: &Value) -> Option<String> {
    let host = domain::parse(url.domain()?).ok()?;
    let namespace = reverse_labels(domain::registrable(&host));
    let short = short_name(&info.some_text("name")?);

    Some(format!("{namespace}/{short}"))
}

fn remote(url: &Url, observation: &Observation, card: &Value) -> Value {
    let transport = match observation.transport {
        Some(transport) => transport.as_str(),
        None => "streamable-http",
    };

    let mut card_remotes = card.list("remotes").iter();
    let headers = match card_remotes.find(|remote| remote.text("url") == url.as_str()) {
        Some(declared) => &declared["headers"],
        None => &Value::Null,
    };

    let auth = observation.auth.as_ref();
    let wants_key = auth.is_some_and(|auth| auth.kind == AuthKind::ApiKey);
    if wants_key && headers.is_null() {
        eprintln!("The server wants a key; name its header under remotes[0].headers.");
    }

    json!({"type": transport, "url": url, "headers": headers})
}
