//! The owner's probe: it runs here, with the owner's credentials, and only its result is sent.

use std::path::PathBuf;

use anyhow::{Context as _, bail, ensure};
use mcpdex_model::{
    Observation, Outcome, Server, Source, name::url_segment, text::count, validate::Policy,
};
use mcpdex_net::{Method, Reach};
use mcpdex_probe::{ProbeSettings, Prober, parse_header};
use serde_json::{Value, json};

use crate::{
    Context, Report,
    document::Document,
    registry::{Registry, X, server_path},
};

/// A shorter value is too likely to be an ordinary word of a description.
const SHORTEST_SECRET: usize = 6;

#[derive(clap::Args)]
pub struct Target {
    /// A header for the server, such as 'Authorization: Bearer …'; it never goes to the registry (repeatable)
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = parse_header)]
    header: Vec<(String, String)>,
    /// The package that the command runs, if the entry has several
    #[arg(long, value_name = "IDENTIFIER", requires = "command")]
    package: Option<String>,
    /// A command that speaks MCP over stdio, in place of a URL
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
    #[command(flatten)]
    limits: ProbeSettings,
}

#[derive(clap::Args)]
pub struct Probe {
    /// [default: the first remote of the server.json]
    #[arg(conflicts_with = "command")]
    url: Option<String>,
    /// Send the result to the registry, for the version that the server.json names
    #[arg(long)]
    send: bool,
    #[arg(long, default_value = "server.json")]
    file: PathBuf,
    #[command(flatten)]
    target: Target,
}

impl Probe {
    pub async fn run(self, context: &Context) -> anyhow::Result<Report> {
        let mut server = None;
        if self.send || (self.url.is_none() && self.target.command.is_empty()) {
            let document = Document::read(
                &self.file,
                Policy {
                    allow_local_remotes: true,
                },
            )?;
            if !document.is_valid() {
                return Ok(document.report());
            }
            server = Some(Server::read(&document.value));
        }
        let seen = self
            .target
            .observe(context, self.url.as_deref(), server.as_ref())
            .await?;
        let succeeded = matches!(seen.outcome, Outcome::Ok | Outcome::AuthRequired);
        let mut report = Report {
            text: self.target.render(&seen),
            json: json!(seen),
            succeeded,
        };
        if let Some(server) = server.filter(|_| self.send) {
            let sent = send(
                &context.registry()?,
                &server,
                &self.target.for_report(seen, &server)?,
            )
            .await?;
            report.text += &format!("\n{sent}");
        }
        Ok(report)
    }
}

pub async fn probe_url(
    context: &Context,
    limits: &ProbeSettings,
    url: &str,
    headers: &[(String, String)],
) -> Observation {
    let reach = url
        .parse()
        .map_or(Reach::stranger(), |url| Reach::operator(&url));
    let target = mcpdex_probe::Target {
        headers: headers.to_vec(),
        ..mcpdex_probe::Target::new(url, reach)
    };
    Prober::new(context.net.clone(), limits.clone())
        .probe(&target)
        .await
        .observation
}

impl Target {
    pub fn is_unused(&self) -> bool {
        self.header.is_empty() && self.command.is_empty()
    }

    pub fn render(&self, seen: &Observation) -> String {
        mcpdex_probe::report::render(seen, !self.header.is_empty())
    }

    pub async fn observe(
        &self,
        context: &Context,
        url: Option<&str>,
        server: Option<&Server>,
    ) -> anyhow::Result<Observation> {
        let listed = server
            .and_then(|server| server.remotes.first())
            .map(|remote| remote.endpoint());
        let seen = match (self.command.split_first(), url.or(listed.as_deref())) {
            (Some((program, arguments)), _) => {
                Prober::new(context.net.clone(), self.limits.clone())
                    .probe_command(program, arguments)
                    .await
                    .context("interrupted")?
            }
            (None, Some(url)) => probe_url(context, &self.limits, url, &self.header).await,
            (None, None) => {
                bail!("the entry has no remote; give the command that starts the server after --")
            }
        };
        Ok(Observation {
            source: Source::Publisher,
            ..seen
        })
    }

    /// The observation as the registry may see it: about a subject that the entry lists, and with no credential in it.
    pub fn for_report(&self, mut seen: Observation, server: &Server) -> anyhow::Result<Value> {
        ensure!(
            seen.outcome == Outcome::Ok,
            "the probe listed no tools ({}): {}",
            seen.outcome,
            seen.detail.unwrap_or_default()
        );
        let mut secrets: Vec<String> = self
            .header
            .iter()
            .filter_map(|(_, value)| value.rsplit(' ').next().map(str::to_owned))
            .collect();
        if let Some(typed) = seen.url.take_if(|url| {
            !server
                .remotes
                .iter()
                .any(|remote| remote.endpoint() == *url)
        }) {
            // It may be a template with a secret filled in.
            (seen.auth, seen.card) = (None, None);
            secrets.extend(
                url::Url::parse(&typed)
                    .iter()
                    .flat_map(|url| url.query_pairs().map(|(_, value)| value.into_owned())),
            );
            secrets.push(typed);
        }
        if !self.command.is_empty() {
            let packages: Vec<_> = server
                .packages
                .iter()
                .filter(|package| {
                    self.package
                        .as_ref()
                        .is_none_or(|id| *id == package.identifier)
                })
                .collect();
            ensure!(
                self.package.is_none() || !packages.is_empty(),
                "the entry lists no package with the identifier given to --package"
            );
            seen.package = packages
                .first()
                .filter(|_| packages.len() == 1)
                .map(|package| package.reference());
            let declared = server
                .packages
                .iter()
                .flat_map(|package| &package.environment_variables)
                .filter(|variable| variable.is_secret);
            let declared: Vec<_> = declared.map(|variable| &variable.name).collect();
            let is_secret = |name: &str| {
                declared.iter().any(|known| *known == name)
                    || ["KEY", "TOKEN", "SECRET", "PASSWORD"]
                        .iter()
                        .any(|word| name.to_uppercase().contains(word))
            };
            let variables = std::env::vars_os().filter_map(|(name, value)| {
                Some((name.into_string().ok()?, value.into_string().ok()?))
            });
            let assignments = self
                .command
                .iter()
                .filter_map(|word| word.split_once('='))
                .map(|(name, value)| (name.to_owned(), value.to_owned()));
            let options = self
                .command
                .windows(2)
                .filter(|pair| pair[0].starts_with('-'))
                .map(|pair| (pair[0].clone(), pair[1].clone()));
            secrets.extend(
                variables
                    .chain(assignments)
                    .chain(options)
                    .filter(|(name, _)| is_secret(name))
                    .map(|(_, value)| value),
            );
        }
        // A redirect, or a line of stdout quoted as evidence, can hold anything.
        (seen.final_url, seen.findings) = (None, Vec::new());
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let redact = |text: String| {
            secrets
                .iter()
                .fold(text, |text, secret| text.replace(secret, "[redacted]"))
        };
        let (url, package) = (seen.url.take(), seen.package.take());
        let mut report = mcpdex_model::json::map_strings(json!(seen), &redact);
        (report["url"], report["package"]) = (json!(url), json!(package));
        Ok(report)
    }
}

pub async fn send(
    registry: &Registry<'_>,
    server: &Server,
    report: &Value,
) -> anyhow::Result<String> {
    let path = format!(
        "{X}{}/observations?version={}",
        server_path(&server.name),
        url_segment(&server.version)
    );
    let stored = registry
        .send_logged_in(Method::POST, &path, Some(report))
        .await?;
    Ok(format!(
        "✓ Reported {}",
        count(stored["tools"].as_array().map_or(0, Vec::len), "tool")
    ))
}
