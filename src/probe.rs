use anyhow::Context;
use mcpdex_model::{Outcome, observation::TransportKind};
use mcpdex_net::{NetSettings, Reach};
use mcpdex_probe::{ProbeSettings, Prober, Target, parse_header};

use crate::Report;

#[derive(clap::Args)]
pub struct Probe {
    #[arg(required_unless_present = "command", conflicts_with = "command")]
    url: Option<String>,
    /// What to try first: streamable-http or sse
    #[arg(long)]
    transport: Option<TransportKind>,
    /// A header to send, such as 'Authorization: Bearer …' (repeatable)
    #[arg(long, short = 'H', value_name = "NAME: VALUE", value_parser = parse_header, conflicts_with = "command")]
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
    pub async fn run(self) -> anyhow::Result<Report> {
        let prober = Prober::new(crate::settings::net(self.net, None)?, self.limits);
        let with_headers = !self.header.is_empty();
        let seen = match self.command.split_first() {
            Some((program, arguments)) => prober
                .probe_command(program, arguments)
                .await
                .context("interrupted")?,
            None => {
                let url = self.url.unwrap_or_default();
                anyhow::ensure!(
                    url.contains("://"),
                    "the URL needs a scheme, as in http://{url}; a command goes after --"
                );
                let reach = url
                    .parse()
                    .map_or(Reach::stranger(), |url| Reach::operator(&url));
                prober
                    .probe(&Target {
                        declared: self.transport,
                        headers: self.header,
                        ..Target::new(url, reach)
                    })
                    .await
                    .observation
            }
        };
        let succeeded = matches!(seen.outcome, Outcome::Ok | Outcome::AuthRequired);
        Ok(Report {
            text: mcpdex_probe::report::render(&seen, with_headers),
            json: serde_json::json!(seen),
            succeeded,
        })
    }
}
