//! `show` and `crawl`: what the registry has seen of one of your servers.

use std::{fs, time::Duration};

use anyhow::{Context as _, ensure};
use mcpdex_model::{
    ServerName,
    json::Lenient,
    name::url_segment,
    text::{count, one_line},
    time::parse_duration,
};
use mcpdex_net::Method;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{
    context::Context,
    registry::{OWN_PATH, Registry},
    report::{MAX_LINE_CHARS, Report},
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Show {
    /// One of your servers [default: the name in ./server.json]
    name: Option<ServerName>,
}

#[derive(clap::Args)]
pub struct Crawl {
    /// One of your servers [default: the name in ./server.json]
    name: Option<ServerName>,

    /// How long to wait for the result; 0s only asks
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = parse_duration)]
    wait: Duration,
}

impl Show {
    pub async fn run(self, context: &Context) -> anyhow::Result<Report> {
        let name = self.name.map_or_else(name_in_file, Ok)?;
        let registry = Registry::choose(context)?;

        let server = fetch_checks(&registry, &name).await?;
        Ok(Report::success(describe(&server), server))
    }
}

impl Crawl {
    pub async fn run(self, context: &Context) -> anyhow::Result<Report> {
        let name = self.name.map_or_else(name_in_file, Ok)?;
        let registry = Registry::choose(context)?;

        let path = path_of(&name, "crawl");
        let answer = registry.send_logged_in(Method::POST, &path, None).await?;
        ensure!(
            answer["queued"] != 0,
            "{name} has no endpoint that can be crawled; \
             report its tools with `mcpdex-publisher probe --send`"
        );

        let started = Instant::now();
        let mut server = fetch_checks(&registry, &name).await?;
        while server.flag("crawlQueued") && started.elapsed() < self.wait {
            sleep(POLL_INTERVAL).await;
            server = fetch_checks(&registry, &name).await?;
        }
        Ok(Report::success(describe(&server), server))
    }
}

/// The rest of the file does not have to be valid.
fn name_in_file() -> anyhow::Result<ServerName> {
    let text = fs::read_to_string("server.json").unwrap_or_default();
    let document: Value =
        serde_json::from_str(text.trim_start_matches('\u{FEFF}')).unwrap_or_default();

    let name: Option<ServerName> = document.text("name").parse().ok();
    name.context("name a server, or run this in a folder whose server.json has a name")
}

fn path_of(name: &ServerName, route: &str) -> String {
    format!("{OWN_PATH}/servers/{}/{route}", url_segment(name))
}

async fn fetch_checks(registry: &Registry<'_>, name: &ServerName) -> anyhow::Result<Value> {
    let path = path_of(name, "checks");
    registry.send_logged_in(Method::GET, &path, None).await
}

/// A member as one line. The text comes from a server, which must not control the terminal.
fn line(object: &Value, member: &str) -> String {
    one_line(object.text(member), MAX_LINE_CHARS)
}

fn describe(server: &Value) -> String {
    let name = line(server, "name");
    let version = line(server, "version");
    let mut lines = vec![format!("{name} {version} is {}", line(server, "status"))];
    if server.some_text("statusMessage").is_some() {
        lines.push(format!("  {}", line(server, "statusMessage")));
    }

    let checks = server.list("checks");
    if checks.is_empty() {
        lines.push("It has not been checked, so its tools are not known.".into());
    }
    for check in checks {
        lines.push(String::new());
        lines.extend(describe_check(check));
    }

    if server.flag("hasMore") {
        lines.push("\nThere are more checks. The server's page has them all.".into());
    }
    if server.flag("crawlQueued") {
        lines.push("\nA crawl is queued. `mcpdex-publisher show` will have its result.".into());
    }
    lines.join("\n")
}

fn describe_check(check: &Value) -> Vec<String> {
    let observed = &check["observed"];
    let subject = match observed.text("subject") {
        "" => "The server as a whole".to_owned(),
        _ => line(observed, "subject"),
    };

    let tool_count = observed["toolCount"].as_u64().map(|tools| tools as usize);
    let tools = tool_count.map_or("tools not known".into(), |tools| count(tools, "tool"));
    let mut seen = format!("source: {}", line(observed, "source"));
    if check.some_text("checkedAt").is_some() {
        seen += &format!(", {}", line(check, "checkedAt"));
    }

    let outcome = line(observed, "outcome");
    let mut lines = vec![subject, format!("  {outcome}, {tools} ({seen})")];
    if check.some_text("detail").is_some() {
        lines.push(format!("  {}", line(check, "detail")));
    }

    match check["findings"].as_array() {
        None => lines.push("  It is too large for its findings to be shown here.".into()),
        Some(findings) if findings.is_empty() && tool_count.is_some() => {
            lines.push("  No findings.".into());
        }
        Some(findings) => lines.extend(findings.iter().map(describe_finding)),
    }
    lines
}

fn describe_finding(finding: &Value) -> String {
    let mut text = format!("  {} {}", line(finding, "severity"), line(finding, "id"));
    if finding.some_text("tool").is_some() {
        text += &format!(" in {}", line(finding, "tool"));
    }
    text += &format!(": {}", line(finding, "message"));
    if finding.some_text("evidence").is_some() {
        text += &format!("\n    {}", line(finding, "evidence"));
    }
    text
}
