//! `login` and `logout`. Each way of logging in gives the registry a proof, and gets a token.

mod device;
mod domain;
mod github_actions;
mod operator_token;
mod signer;

use anyhow::Context as _;
use mcpdex_model::{json::Lenient, text::one_line};
use mcpdex_net::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::signer::Signer;
use crate::{
    context::Context,
    logins::{Login, Logins},
    registry::Registry,
    report::Report,
};

// This is also stored in logins.json, to renew a login. So every secret in it is `serde(skip)`.
#[derive(Clone, clap::Subcommand, Serialize, Deserialize)]
#[serde(tag = "method", rename_all = "kebab-case")]
pub enum LoginMethod {
    /// With a key that the domain's TXT records hold
    Dns(Signer),
    /// With a key that the domain's well-known file holds
    Http(Signer),
    /// As a GitHub user, for io.github.<you>/* and the organisations that you own
    Github {
        /// An access token [default: MCP_GITHUB_TOKEN, or else the device flow]
        #[arg(long)]
        #[serde(skip)]
        token: Option<String>,
    },
    /// From GitHub Actions, in a job with the permission `id-token: write`
    GithubOidc,
    /// With the registry's own identity provider
    Oidc {
        /// An ID token [default: MCPDEX_OIDC_TOKEN, or else the device flow]
        #[arg(long)]
        #[serde(skip)]
        token: Option<String>,
    },
    /// With a token that the registry's operator made
    Token {
        /// [default: MCPDEX_TOKEN, or else standard input]
        #[serde(skip)]
        token: Option<String>,

        // The same as `--token`, which is how the other methods take theirs.
        #[arg(long = "token", hide = true, conflicts_with = "token")]
        #[serde(skip)]
        flag: Option<String>,
    },
    /// Anonymously, where the registry allows it
    None,
}

/// A token, and what the registry said about it.
#[derive(Default)]
pub struct IssuedToken {
    pub token: String,
    /// The patterns of the names that it may publish.
    namespaces: Vec<String>,
    notes: Vec<String>,
    expires_at: Value,
}

impl LoginMethod {
    pub async fn run(mut self, context: &Context) -> anyhow::Result<Report> {
        let registry = Registry::choose(context)?;
        if let Self::Dns(signer) | Self::Http(signer) = &mut self {
            signer.resolve_defaults()?;
        }

        let issued = self.log_in(&registry).await?;

        let mut logins = Logins::read()?;
        logins.last = Some(registry.url.clone());
        logins.write()?;

        Ok(issued.report(&registry))
    }

    /// Gets a token, and stores it for this registry.
    pub async fn log_in(&self, registry: &Registry<'_>) -> anyhow::Result<IssuedToken> {
        let issued = self.get_token(registry).await?;
        let login = Login {
            token: issued.token.clone(),
            renewal: self.is_renewable().then(|| self.clone()),
            namespaces: issued.namespaces.clone(),
        };

        let mut logins = Logins::read()?;
        logins.registries.insert(registry.url.clone(), login);
        logins.write()?;

        Ok(issued)
    }

    async fn get_token(&self, registry: &Registry<'_>) -> anyhow::Result<IssuedToken> {
        match self {
            Self::Dns(signer) => domain::log_in(registry, "dns", signer).await,
            Self::Http(signer) => domain::log_in(registry, "http", signer).await,
            Self::Github { token } => log_in_with_github(registry, token.clone()).await,
            Self::GithubOidc => {
                let proof = json!({"oidc_token": github_actions::id_token(registry).await?});
                exchange_proof(registry, "github-oidc", Some(&proof)).await
            }
            Self::Oidc { token } => log_in_with_oidc(registry, token.clone()).await,
            Self::Token { token, flag } => {
                operator_token::log_in(registry, token.clone().or(flag.clone())).await
            }
            Self::None => exchange_proof(registry, "none", None).await,
        }
    }

    /// Whether this can log in again with no user, and with no secret from the command line.
    fn is_renewable(&self) -> bool {
        match self {
            Self::Dns(signer) | Self::Http(signer) => signer.private_key.is_none(),
            Self::Github { token } => token.is_none() && github_token_variable().is_some(),
            Self::GithubOidc | Self::None => true,
            Self::Oidc { .. } | Self::Token { .. } => false,
        }
    }
}

impl IssuedToken {
    fn report(&self, registry: &Registry<'_>) -> Report {
        let json = json!({
            "registry": registry.url,
            "namespaces": self.namespaces,
            "notes": self.notes,
            "expiresAt": self.expires_at,
        });
        let mut report = Report::success("✓ Successfully logged in", json);

        if !self.namespaces.is_empty() {
            let namespaces = one_line(&self.namespaces.join(", "), 2000);
            report.add_line(&format!("You may publish {namespaces}"));
        }
        for note in &self.notes {
            report.add_line(&one_line(note, 1000));
        }
        report
    }
}

pub fn log_out(context: &Context) -> anyhow::Result<Report> {
    let url = Registry::choose(context)?.url;

    let mut logins = Logins::read()?;
    let was_logged_in = logins.registries.remove(&url).is_some();
    if logins.last.as_ref() == Some(&url) {
        logins.last = None;
    }
    logins.write()?;

    let text = if was_logged_in {
        "✓ Successfully logged out"
    } else {
        "Not logged in"
    };
    let json = json!({"registry": url, "loggedOut": was_logged_in});
    Ok(Report::success(text, json))
}

async fn log_in_with_github(
    registry: &Registry<'_>,
    given: Option<String>,
) -> anyhow::Result<IssuedToken> {
    let access_token = match given.or_else(github_token_variable) {
        Some(token) => token,
        None => device::github_access_token(registry).await?,
    };

    let proof = json!({"github_token": access_token});
    exchange_proof(registry, "github-at", Some(&proof)).await
}

async fn log_in_with_oidc(
    registry: &Registry<'_>,
    given: Option<String>,
) -> anyhow::Result<IssuedToken> {
    let id_token = match given.or_else(|| environment_variable("MCPDEX_OIDC_TOKEN")) {
        Some(token) => token,
        None => device::oidc_id_token(registry).await?,
    };

    let proof = json!({"oidc_token": id_token.trim()});
    exchange_proof(registry, "oidc", Some(&proof)).await
}

/// Sends a proof to `/v0/auth/{route}`, and gets the registry's token for it.
async fn exchange_proof(
    registry: &Registry<'_>,
    route: &str,
    proof: Option<&Value>,
) -> anyhow::Result<IssuedToken> {
    let path = format!("/v0/auth/{route}");
    let answer = registry.send(Method::POST, &path, proof, None).await?;

    Ok(IssuedToken {
        token: answer
            .some_text("registry_token")
            .context("the registry's answer holds no token; check --registry")?,
        namespaces: answer.texts("namespaces"),
        notes: answer.texts("notes"),
        expires_at: answer["expires_at"].clone(),
    })
}

fn github_token_variable() -> Option<String> {
    environment_variable("MCP_GITHUB_TOKEN")
}

/// A blank variable counts as unset, because that is what CI gives for a missing secret.
fn environment_variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !value.trim().is_empty())
}
