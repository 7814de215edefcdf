//! `probe`: lists a server's tools from the owner's machine, with the owner's credentials.
//!
//! Only the result goes to the registry, and only with `--send`.

mod secrets;
mod target;

use std::path::PathBuf;

use mcpdex_model::{Observation, Outcome, json::Lenient, text::count};
use mcpdex_net::{Method, Reach};
use mcpdex_probe::{ProbeSettings, Prober};
use serde_json::{Value, json};

pub use self::target::Target;
use crate::{
    context::Context,
    document::{ALLOW_LOCAL_REMOTES, Document, LocalEntry},
    registry::{Registry, observations_path},
    report::Report,
};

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
        let is_target_given = self.url.is_some() || self.target.is_command();
        if is_target_given && !self.send {
            let url = self.url.as_deref();
            let observation = self.target.observe(context, url, None).await?;
            return Ok(self.report(&observation));
        }

        let document = Document::read(&self.file, ALLOW_LOCAL_REMOTES)?;
        if !document.is_valid() {
            return Ok(document.report());
        }
        self.probe_entry(context, &document.into_entry()?).await
    }

    async fn probe_entry(&self, context: &Context, entry: &LocalEntry) -> anyhow::Result<Report> {
        let observation = self
            .target
            .observe(context, self.url.as_deref(), Some(&entry.server))
            .await?;
        let mut report = self.report(&observation);

        if self.send {
            let registry = Registry::choose(context)?;
            let tool_report = self
                .target
                .report_for_registry(observation, &entry.server)?;
            report.add_line(&send_report(&registry, entry, &tool_report).await?);
        }
        Ok(report)
    }

    fn report(&self, observation: &Observation) -> Report {
        let text = self.target.render(observation);

        if server_answered(observation) {
            Report::success(text, json!(observation))
        } else {
            Report::failure(text, json!(observation))
        }
    }
}

pub async fn probe_url(
    context: &Context,
    limits: &ProbeSettings,
    url: &str,
    headers: &[(String, String)],
) -> Observation {
    // The user named this URL, so it may be private. If it is no URL at all, the probe says so.
    let reach = match url.parse() {
        Ok(url) => Reach::operator(&url),
        Err(_) => Reach::stranger(),
    };
    let target = mcpdex_probe::Target {
        headers: headers.to_vec(),
        ..mcpdex_probe::Target::new(url, reach)
    };

    let prober = Prober::new(context.net.clone(), limits.clone());
    prober.probe(&target).await.observation
}

/// Whether an MCP server is there, even if it wants a login.
pub fn server_answered(observation: &Observation) -> bool {
    matches!(observation.outcome, Outcome::Ok | Outcome::AuthRequired)
}

/// Sends what [`Target::report_for_registry`] made. Returns a line for the user.
pub async fn send_report(
    registry: &Registry<'_>,
    entry: &LocalEntry,
    tool_report: &Value,
) -> anyhow::Result<String> {
    let path = observations_path(&entry.name, &entry.version);
    let stored = registry
        .send_logged_in(Method::POST, &path, Some(tool_report))
        .await?;

    let tools = count(stored.list("tools").len(), "tool");
    Ok(format!("✓ Reported {tools}"))
}
