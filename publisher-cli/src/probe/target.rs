//! The flags that say what to probe. `probe` and `publish --probe` share them.

use anyhow::{Context as _, bail, ensure};
use mcpdex_model::{Observation, Outcome, Server, Source, observation::PackageRef};
use mcpdex_probe::{ProbeSettings, Prober, parse_header};
use serde_json::{Value, json};

use super::{probe_url, secrets::Secrets};
use crate::context::Context;

#[derive(clap::Args)]
pub struct Target {
    /// A header for the server, such as 'Authorization: Bearer …'; it never goes to the registry
    /// (repeatable)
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

impl Target {
    pub fn is_command(&self) -> bool {
        !self.command.is_empty()
    }

    /// Whether the user gave neither a header nor a command.
    pub fn is_unused(&self) -> bool {
        self.header.is_empty() && !self.is_command()
    }

    /// Probes the command if there is one, or else `url`, or else the first remote of `server`.
    pub async fn observe(
        &self,
        context: &Context,
        url: Option<&str>,
        server: Option<&Server>,
    ) -> anyhow::Result<Observation> {
        let first_remote = server.and_then(|server| server.remotes.first());
        let first_url = first_remote.map(|remote| remote.endpoint());

        let mut observation = if let Some((program, arguments)) = self.command.split_first() {
            let prober = Prober::new(context.net.clone(), self.limits.clone());
            let probed = prober.probe_command(program, arguments).await;
            probed.context("interrupted")?
        } else if let Some(url) = url.or(first_url.as_deref()) {
            probe_url(context, &self.limits, url, &self.header).await
        } else {
            bail!("the entry has no remote; give the command that starts the server after --");
        };

        observation.source = Source::Publisher;
        Ok(observation)
    }

    /// The observation as text for the user.
    pub fn render(&self, observation: &Observation) -> String {
        let sent_headers = !self.header.is_empty();
        mcpdex_probe::report::render(observation, sent_headers)
    }

    /// The observation as the registry may see it. It names only a URL or a package that the entry
    /// lists, and it holds none of the owner's credentials.
    pub fn report_for_registry(
        &self,
        mut observation: Observation,
        server: &Server,
    ) -> anyhow::Result<Value> {
        ensure!(
            observation.outcome == Outcome::Ok,
            "the probe listed no tools ({}): {}",
            observation.outcome,
            observation.detail.unwrap_or_default()
        );

        let mut secrets = Secrets::default();
        for (_name, value) in &self.header {
            secrets.add_header_value(value);
        }

        // A URL that the entry does not list may be its template, with a secret filled in.
        if let Some(url) = observation.url.take_if(|url| !lists_url(server, url)) {
            secrets.add_url(&url);
            observation.auth = None;
            observation.card = None;
        }

        if self.is_command() {
            observation.package = self.probed_package(server)?;
            secrets.add_command(&self.command, server);
        }

        // The target of a redirect, or a line of output that a finding quotes, can hold anything.
        observation.final_url = None;
        observation.findings = Vec::new();

        Ok(redacted_json(observation, secrets))
    }

    /// The package that the command runs, if that is clear from the entry and `--package`.
    fn probed_package(&self, server: &Server) -> anyhow::Result<Option<PackageRef>> {
        let mut candidates: Vec<_> = server.packages.iter().collect();
        if let Some(identifier) = &self.package {
            candidates.retain(|package| package.identifier == *identifier);
            ensure!(
                !candidates.is_empty(),
                "the entry lists no package with the identifier given to --package"
            );
        }

        match candidates.as_slice() {
            [package] => Ok(Some(package.reference())),
            _ => Ok(None),
        }
    }
}

fn lists_url(server: &Server, url: &str) -> bool {
    server.remotes.iter().any(|remote| remote.endpoint() == url)
}

/// The URL and the package are not redacted. They are public already, and the registry must be able
/// to match them with the entry.
fn redacted_json(mut observation: Observation, secrets: Secrets) -> Value {
    let url = observation.url.take();
    let package = observation.package.take();

    let mut report = secrets.redact(json!(observation));
    report["url"] = json!(url);
    report["package"] = json!(package);
    report
}
