//! `mcpdex probe`.

use anyhow::{Context, Result, ensure};
use mcpdex_model::{Outcome, observation::TransportKind};
use mcpdex_net::{NetSettings, Reach};
use mcpdex_probe::{ProbeSettings, Prober, Target, parse_header};

use crate::{report::Report, settings};

#[derive(clap::Args)]
pub struct Probe {
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    url: Option<String>,

    /// What to try first: streamable-http or sse
    #[arg(long)]
    transport: Option<TransportKind>,

    /// A header to send, such as 'Authorization: Bearer …' (repeatable)
    #[arg(
        long,
        short = 'H',
        value_name = "NAME: VALUE",
        value_parser = parse_header,
        conflicts_with = "command"
    )]
    header: Vec<(String, String)>,

    /// A command that speaks MCP over stdio; it runs as you, unconfined
    #[arg(last = true)]
    command: Vec<String>,

    #[command(flatten)]
    net: NetSettings,

    #[command(flatten)]
    limits: ProbeSettings,
}

impl Probe {
    pub async fn run(self) -> Result<Report> {
        let net = settings::net(self.net.clone(), None)?;
        let prober = Prober::new(net, self.limits.clone());

        let observation = match self.command.split_first() {
            Some((program, arguments)) => prober
                .probe_command(program, arguments)
                .await
                .context("interrupted")?,
            None => prober.probe(&self.remote_target()?).await.observation,
        };

        let has_headers = !self.header.is_empty();
        let text = mcpdex_probe::report::render(&observation, has_headers);
        let report = Report::new(text, &observation);

        match observation.outcome {
            Outcome::Ok | Outcome::AuthRequired => Ok(report),
            _ => Ok(report.failed()),
        }
    }

    fn remote_target(&self) -> Result<Target> {
        let url = self.url.as_deref().unwrap_or_default();
        ensure!(
            url.contains("://"),
            "the URL needs a scheme, as in http://{url}; a command goes after --"
        );

        // The operator typed the URL, so its host may be a private one. If it is malformed, the
        // probe says so.
        let reach = match url.parse() {
            Ok(parsed) => Reach::operator(&parsed),
            Err(_) => Reach::stranger(),
        };

        Ok(Target {
            declared: self.transport,
            headers: self.header.clone(),
            ..Target::new(url, reach)
        })
    }
}
