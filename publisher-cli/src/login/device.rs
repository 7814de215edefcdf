//! The OAuth device flow (RFC 8628), with GitHub or with the registry's own identity provider.
//!
//! The user enters a code in a browser, and we poll until the provider gives a token.

use std::time::Duration;

use anyhow::{Context as _, bail};
use mcpdex_model::{json::Lenient, text::one_line};
use mcpdex_net::{Method, Request};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    context::{Context, fetch_json},
    registry::Registry,
};

const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:device_code";
const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
const DEFAULT_LIFETIME: Duration = Duration::from_secs(900);
/// What the RFC adds to the interval after each `slow_down`.
const SLOW_DOWN_STEP: Duration = Duration::from_secs(5);
/// The longest interval or lifetime that a provider may ask for.
const MAX_SECONDS: u64 = 1800;

pub async fn github_access_token(registry: &Registry<'_>) -> anyhow::Result<String> {
    let settings = login_settings(registry).await?;
    let client_id = settings.some_text("github_client_id").context(
        "this registry has no GitHub client id (its operator sets --github-client-id), \
         so there is no device flow; use `login github --token TOKEN` with a GitHub access token",
    )?;
    let site = settings["github_url"]
        .as_str()
        .unwrap_or("https://github.com")
        .trim_end_matches('/');

    let flow = DeviceFlow {
        context: registry.context,
        authorization_endpoint: &format!("{site}/login/device/code"),
        token_endpoint: &format!("{site}/login/oauth/access_token"),
        client_id: &client_id,
        scope: "read:org read:user",
        token_member: "access_token",
    };
    flow.run().await
}

pub async fn oidc_id_token(registry: &Registry<'_>) -> anyhow::Result<String> {
    let settings = login_settings(registry).await?;
    let issuer = settings
        .some_text("oidc_issuer")
        .context("this registry has no identity provider (its operator sets --oidc-issuer)")?;

    let issuer = issuer.trim_end_matches('/');
    let discovery_url = format!("{issuer}/.well-known/openid-configuration");
    let provider = ask_provider(registry.context.request(Method::GET, &discovery_url)?).await?;
    let Some(authorization_endpoint) = provider.some_text("device_authorization_endpoint") else {
        bail!(
            "the identity provider has no device flow; \
             give an ID token with --token or MCPDEX_OIDC_TOKEN"
        );
    };

    let flow = DeviceFlow {
        context: registry.context,
        authorization_endpoint: &authorization_endpoint,
        token_endpoint: provider.text("token_endpoint"),
        client_id: settings.text("oidc_client_id"),
        scope: "openid profile email",
        token_member: "id_token",
    };
    flow.run().await
}

/// A registry names its identity providers and client ids in its health check.
async fn login_settings(registry: &Registry<'_>) -> anyhow::Result<Value> {
    registry.send(Method::GET, "/v0/health", None, None).await
}

struct DeviceFlow<'a> {
    context: &'a Context,
    authorization_endpoint: &'a str,
    token_endpoint: &'a str,
    client_id: &'a str,
    scope: &'a str,
    /// The member of the last answer that holds the token we want.
    token_member: &'a str,
}

/// A login that waits for the user to enter the code.
struct PendingLogin {
    device_code: String,
    interval: Duration,
    deadline: Instant,
}

impl DeviceFlow<'_> {
    async fn run(&self) -> anyhow::Result<String> {
        let pending = self.start().await?;
        self.poll(pending).await
    }

    /// Asks for a code, and tells the user where to enter it.
    async fn start(&self) -> anyhow::Result<PendingLogin> {
        let form = [("client_id", self.client_id), ("scope", self.scope)];
        let request = self
            .context
            .request(Method::POST, self.authorization_endpoint)?;
        let answer = ask_provider(request.form(&form)).await?;

        let Some(device_code) = answer.some_text("device_code") else {
            let reason = error_text(&answer);
            bail!("the identity provider started no device flow: {reason}");
        };
        let page = one_line(answer.text("verification_uri"), 300);
        let user_code = one_line(answer.text("user_code"), 40);
        eprintln!("Open {page} and enter the code {user_code}");

        Ok(PendingLogin {
            device_code,
            interval: seconds(&answer["interval"]).unwrap_or(DEFAULT_INTERVAL),
            deadline: Instant::now() + seconds(&answer["expires_in"]).unwrap_or(DEFAULT_LIFETIME),
        })
    }

    async fn poll(&self, pending: PendingLogin) -> anyhow::Result<String> {
        let form = [
            ("client_id", self.client_id),
            ("device_code", &pending.device_code),
            ("grant_type", GRANT_TYPE),
        ];
        let mut interval = pending.interval;

        while Instant::now() < pending.deadline {
            tokio::time::sleep(interval).await;
            let request = self.context.request(Method::POST, self.token_endpoint)?;
            let answer = ask_provider(request.form(&form)).await?;

            if let Some(token) = answer.some_text(self.token_member) {
                return Ok(token);
            }
            match answer.text("error") {
                "authorization_pending" => {}
                "slow_down" => interval += SLOW_DOWN_STEP,
                _ => bail!("the login was not approved: {}", error_text(&answer)),
            }
        }

        bail!("the code ran out before it was entered; log in again")
    }
}

/// The body of the answer, whatever its status: providers put OAuth errors under 200 or 400.
async fn ask_provider(request: Request) -> anyhow::Result<Value> {
    let response = fetch_json(request)
        .await
        .context("the identity provider could not be asked")?;
    Ok(response.body)
}

fn seconds(value: &Value) -> Option<Duration> {
    let seconds = value.as_u64()?.clamp(1, MAX_SECONDS);
    Some(Duration::from_secs(seconds))
}

fn error_text(answer: &Value) -> String {
    let code = answer.text("error");
    let description = answer.text("error_description");
    one_line(&format!("{code} {description}"), 300)
}
