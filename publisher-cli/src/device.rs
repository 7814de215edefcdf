//! The OAuth device flow (RFC 8628), with GitHub or with the registry's own identity provider.

use std::time::Duration;

use anyhow::{Context as _, bail};
use mcpdex_model::{json::Lenient, text::one_line};
use mcpdex_net::Method;
use serde_json::Value;

use crate::{
    Context,
    registry::{Registry, exchange},
};

pub async fn github(registry: &Registry<'_>) -> anyhow::Result<String> {
    let health = registry.send(Method::GET, "/v0/health", None, None).await?;
    let client_id = health.some_text("github_client_id").context(
        "this registry has no GitHub client id (its operator sets --github-client-id), so there is no device flow; \
         use `login github --token TOKEN` with a GitHub access token",
    )?;
    let site = health["github_url"]
        .as_str()
        .unwrap_or("https://github.com")
        .trim_end_matches('/');
    let endpoints = [
        format!("{site}/login/device/code"),
        format!("{site}/login/oauth/access_token"),
    ];
    authorise(
        registry.context,
        &endpoints,
        &client_id,
        "read:org read:user",
        "access_token",
    )
    .await
}

pub async fn oidc(registry: &Registry<'_>) -> anyhow::Result<String> {
    let health = registry.send(Method::GET, "/v0/health", None, None).await?;
    let issuer = health
        .some_text("oidc_issuer")
        .context("this registry has no identity provider (its operator sets --oidc-issuer)")?;
    let discovery = format!(
        "{}/.well-known/openid-configuration",
        issuer.trim_end_matches('/')
    );
    let (_, provider) = exchange(registry.context.request(Method::GET, &discovery)?)
        .await
        .context("the identity provider could not be asked")?;
    let start = provider.some_text("device_authorization_endpoint");
    let start = start
        .context("the identity provider has no device flow; give an ID token with --token or MCPDEX_OIDC_TOKEN")?;
    let endpoints = [start, provider.text("token_endpoint").to_owned()];
    authorise(
        registry.context,
        &endpoints,
        health.text("oidc_client_id"),
        "openid profile email",
        "id_token",
    )
    .await
}

async fn authorise(
    context: &Context,
    [start, finish]: &[String; 2],
    client_id: &str,
    scope: &str,
    wanted: &str,
) -> anyhow::Result<String> {
    let post = async |url: &str, form: &[(&str, &str)]| -> anyhow::Result<Value> {
        Ok(exchange(context.request(Method::POST, url)?.form(form))
            .await
            .context("the identity provider could not be asked")?
            .1)
    };
    let reason = |answer: &Value| {
        one_line(
            &format!(
                "{} {}",
                answer.text("error"),
                answer.text("error_description")
            ),
            300,
        )
    };
    let grant = post(start, &[("client_id", client_id), ("scope", scope)]).await?;
    let code = grant.some_text("device_code").with_context(|| {
        format!(
            "the identity provider started no device flow: {}",
            reason(&grant)
        )
    })?;
    eprintln!(
        "Open {} and enter the code {}",
        one_line(grant.text("verification_uri"), 300),
        one_line(grant.text("user_code"), 40)
    );
    let seconds = |name: &str, default: u64| {
        Duration::from_secs(grant[name].as_u64().unwrap_or(default).clamp(1, 1800))
    };
    let (mut pause, deadline) = (
        seconds("interval", 5),
        tokio::time::Instant::now() + seconds("expires_in", 900),
    );
    while tokio::time::Instant::now() < deadline {
        tokio::time::sleep(pause).await;
        let form = [
            ("client_id", client_id),
            ("device_code", &code),
            ("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
        ];
        let answer = post(finish, &form).await?;
        match (answer.some_text(wanted), answer.text("error")) {
            (Some(token), _) => return Ok(token),
            (_, "authorization_pending") => {}
            (_, "slow_down") => pause += Duration::from_secs(5),
            _ => bail!("the login was not approved: {}", reason(&answer)),
        }
    }
    bail!("the code ran out before it was entered; log in again")
}
