//! `mcpdex-publisher token`: the token of the login, with which an owner signs in to the website.

use anyhow::Context as _;
use mcpdex_cli::Refusal;
use mcpdex_net::Method;
use serde_json::json;

use crate::{
    context::Context,
    logins::Logins,
    registry::{PUBLISH_CHECK_PATH, Registry},
    report::Report,
};

pub async fn print(context: &Context) -> anyhow::Result<Report> {
    let registry = Registry::choose(context)?;
    renew_if_expired(&registry).await?;

    let login = Logins::read()?.registries.remove(&registry.url);
    let token = login.context("the login is gone; log in again")?.token;
    eprintln!("To sign in, paste this at {}/sign-in", registry.url);
    Ok(Report::success(&token, json!({"token": token})))
}

/// The registry checks the token before the body, so a refusal of the body means a good token.
async fn renew_if_expired(registry: &Registry<'_>) -> anyhow::Result<()> {
    let empty = json!({});
    let sent = registry.send_logged_in(Method::POST, PUBLISH_CHECK_PATH, Some(&empty));
    match sent.await {
        Err(error) if Refusal::status_of(&error) != Some(422) => Err(error),
        _ => Ok(()),
    }
}
