//! Each way of proving a namespace.

use std::io::IsTerminal;

use anyhow::{Context as _, bail, ensure};
use mcpdex_model::{
    Timestamp, json::Lenient, name::url_segment, proof::bound_message, text::one_line,
};
use mcpdex_net::Method as Http;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Context, Report, device,
    keys::Signer,
    logins::{Login, Logins},
    registry::{Refusal, Registry, X, exchange},
};

/// It refuses any member that it does not know, so it gets the bare proof.
const OFFICIAL_REGISTRY: &str = "https://registry.modelcontextprotocol.io";

#[derive(Clone, clap::Subcommand, Serialize, Deserialize)]
#[serde(tag = "method", rename_all = "kebab-case")]
pub enum Method {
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
        #[arg(long = "token", hide = true, conflicts_with = "token")]
        #[serde(skip)]
        flag: Option<String>,
    },
    /// Anonymously, where the registry allows it
    None,
}

fn from_environment(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !value.trim().is_empty())
}

impl Method {
    pub async fn run(self, context: &Context) -> anyhow::Result<Report> {
        let registry = context.registry()?;
        let method = match self {
            Self::Dns(signer) => Self::Dns(signer.settled()?),
            Self::Http(signer) => Self::Http(signer.settled()?),
            other => other,
        };
        let answer = method.log_in(&registry).await?;
        Logins::update(|logins| logins.last = Some(registry.url.clone()))?;
        let (names, notes) = (answer.texts("namespaces"), answer.texts("notes"));
        let granted = (!names.is_empty())
            .then(|| format!("You may publish {}", one_line(&names.join(", "), 2000)));
        let lines: Vec<_> = ["✓ Successfully logged in".to_owned()]
            .into_iter()
            .chain(granted)
            .chain(notes.iter().map(|note| one_line(note, 1000)))
            .collect();
        Ok(Report::new(
            lines.join("\n"),
            json!({"registry": registry.url, "namespaces": names, "notes": notes, "expiresAt": answer["expires_at"]}),
        ))
    }

    /// Stores the login, and returns the registry's answer.
    pub async fn log_in(&self, registry: &Registry<'_>) -> anyhow::Result<Value> {
        let post = async |route: &str, body: Option<Value>| {
            registry
                .send(
                    Http::POST,
                    &format!("/v0/auth/{route}"),
                    body.as_ref(),
                    None,
                )
                .await
        };
        let (answer, can_renew) = match self {
            Self::Dns(signer) | Self::Http(signer) => {
                let route = if matches!(self, Self::Dns(_)) {
                    "dns"
                } else {
                    "http"
                };
                let (proof, record) = domain_proof(signer, &registry.origin())?;
                let answer = post(route, Some(proof)).await.map_err(|error| match (Refusal::of(&error), record) {
                    (Some(refusal), _) if refusal.status == 422 => {
                        anyhow::anyhow!("{error}\nIf this registry knows only the official proof, add --legacy-proof")
                    }
                    (Some(refusal), Some(record)) if refusal.status == 401 => {
                        anyhow::anyhow!("{error}\nThe record of your key is: {record}")
                    }
                    _ => error,
                });
                (answer?, signer.private_key.is_none())
            }
            Self::Github { token } => {
                let in_environment =
                    from_environment("MCP_GITHUB_TOKEN").filter(|_| token.is_none());
                let secret = match token.clone().or(in_environment.clone()) {
                    Some(token) => token,
                    None => device::github(registry).await?,
                };
                (
                    post("github-at", Some(json!({"github_token": secret}))).await?,
                    in_environment.is_some(),
                )
            }
            Self::GithubOidc => (
                post(
                    "github-oidc",
                    Some(json!({"oidc_token": actions_token(registry).await?})),
                )
                .await?,
                true,
            ),
            Self::Oidc { token } => {
                let secret = match token.clone().or(from_environment("MCPDEX_OIDC_TOKEN")) {
                    Some(token) => token,
                    None => device::oidc(registry).await?,
                };
                (
                    post("oidc", Some(json!({"oidc_token": secret.trim()}))).await?,
                    false,
                )
            }
            Self::Token { token, flag } => (
                json!({"registry_token": operators_token(registry, token.clone().or(flag.clone())).await?}),
                false,
            ),
            Self::None => (post("none", None).await?, true),
        };
        let token = answer
            .some_text("registry_token")
            .context("the registry's answer holds no token; check --registry")?;
        let login = Login {
            token,
            renewal: can_renew.then(|| self.clone()),
        };
        Logins::update(|logins| drop(logins.registries.insert(registry.url.clone(), login)))?;
        Ok(answer)
    }
}

fn domain_proof(signer: &Signer, audience: &str) -> anyhow::Result<(Value, Option<String>)> {
    let (domain, timestamp) = (
        signer.domain.as_deref().unwrap_or_default(),
        Timestamp::now().whole_seconds().to_string(),
    );
    let is_bound = !signer.legacy_proof && audience != OFFICIAL_REGISTRY;
    let message = if is_bound {
        bound_message(&timestamp, audience, domain)
    } else {
        timestamp.clone()
    };
    let (signature, record) = signer.sign(domain, &message)?;
    let mut proof =
        json!({"domain": domain, "timestamp": timestamp, "signed_timestamp": signature});
    if is_bound {
        proof["audience"] = audience.into();
    }
    Ok((proof, record))
}

async fn actions_token(registry: &Registry<'_>) -> anyhow::Result<String> {
    let (url, bearer) = from_environment("ACTIONS_ID_TOKEN_REQUEST_URL")
        .zip(from_environment("ACTIONS_ID_TOKEN_REQUEST_TOKEN"))
        .context(
            "this works only in GitHub Actions, in a job with `permissions: id-token: write`",
        )?;
    let url = format!(
        "{url}{}audience={}",
        if url.contains('?') { '&' } else { '?' },
        url_segment(&registry.origin())
    );
    let (status, answer) = exchange(
        registry
            .context
            .request(Http::GET, &url)?
            .bearer(Some(&bearer)),
    )
    .await
    .context("GitHub Actions could not be asked")?;
    answer
        .some_text("value")
        .with_context(|| format!("GitHub Actions answered {status} and gave no token"))
}

async fn operators_token(registry: &Registry<'_>, given: Option<String>) -> anyhow::Result<String> {
    let token = match given.or(from_environment("MCPDEX_TOKEN")) {
        Some(token) => token,
        None => {
            if std::io::stdin().is_terminal() {
                eprint!("Token: ");
            }
            std::io::stdin()
                .lines()
                .next()
                .transpose()?
                .unwrap_or_default()
        }
    };
    let token = token
        .trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
        .to_owned();
    ensure!(
        !token.is_empty(),
        "give the token as an argument, in MCPDEX_TOKEN or on standard input"
    );
    // The token is checked before the body, so an empty one tells whether it is good.
    match registry
        .send(
            Http::POST,
            &format!("{X}/publish-check"),
            Some(&json!({})),
            Some(&token),
        )
        .await
    {
        Err(error) if Refusal::of(&error).is_some_and(|refusal| refusal.status == 401) => {
            bail!(
                "the registry does not know this token, or it has expired or been revoked; ask its operator for one"
            )
        }
        Err(error) if Refusal::of(&error).is_none_or(|refusal| refusal.status != 422) => Err(error),
        _ => Ok(token),
    }
}
