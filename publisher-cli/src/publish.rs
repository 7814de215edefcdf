use std::{path::PathBuf, time::Duration};

use anyhow::Context as _;
use mcpdex_model::{
    Server,
    entry::{OFFICIAL_META, TRUST_META},
    json::{Lenient, canonical},
    text::one_line,
    time::parse_duration,
    validate::Policy,
};
use mcpdex_net::Method;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    Context, Report,
    document::Document,
    probe::{self, Target},
    registry::{Refusal, Registry, X, version_path},
};

#[derive(clap::Args)]
pub struct Publish {
    #[arg(default_value = "server.json")]
    file: PathBuf,
    /// Make every check, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// How long to keep trying while a package is not visible yet
    #[arg(long, env = "MCPDEX_WAIT", value_name = "DURATION", default_value = "2m", value_parser = parse_duration)]
    wait: Duration,
    /// Probe the server from this machine, and send its tools with the version
    #[arg(long)]
    probe: bool,
    /// With --probe: the URL to probe [default: the entry's first remote]
    #[arg(long, requires = "probe")]
    url: Option<String>,
    #[command(flatten)]
    target: Target,
}

impl Publish {
    pub async fn run(self, context: &Context) -> anyhow::Result<Report> {
        anyhow::ensure!(
            self.probe || self.target.is_unused(),
            "--header and a command after -- go with --probe"
        );
        // Whether a local remote is allowed is for the registry to say.
        let document = Document::read(
            &self.file,
            Policy {
                allow_local_remotes: true,
            },
        )?;
        if !document.is_well_formed() {
            eprintln!(
                "Error: {} is not valid, so nothing was published",
                self.file.display()
            );
            return Ok(document.report());
        }
        // The registry has the last word on the rules, and says first whether the name is yours at all.
        if !context.json {
            eprint!("{}", document.diagnostics());
        }
        let (registry, server) = (context.registry()?, Server::read(&document.value));
        let mut seen = None;
        if self.probe {
            let observation = self
                .target
                .observe(context, self.url.as_deref(), Some(&server))
                .await?;
            eprintln!("{}", self.target.render(&observation));
            seen = Some(
                self.target
                    .for_report(observation, &server)
                    .context("nothing was published")?,
            );
        }

        let (answer, is_new) = match self.send(&registry, &document.value).await {
            Err(error)
                if Refusal::of(&error).is_some_and(|refusal| refusal.says("duplicate version")) =>
            {
                (
                    same_entry(&registry, &server, &document.value)
                        .await
                        .map_err(|why| anyhow::anyhow!("{error}\n{why}"))?,
                    false,
                )
            }
            other => (other?, true),
        };
        let trust = if self.dry_run && is_new {
            &answer
        } else {
            &answer["_meta"][TRUST_META]
        };
        let page = if trust.is_null() {
            version_path(&server.name, &server.version)
        } else {
            format!("/servers/{}", server.name)
        };
        let (url, what) = (
            format!("{}{page}", registry.url),
            format!(
                "✓ Server {} version {}",
                server.name,
                one_line(&server.version, 255)
            ),
        );
        let mut lines = match (is_new, self.dry_run) {
            (true, true) => vec![
                "✓ Every check passed; nothing was published".to_owned(),
                what,
            ],
            (true, false) => vec!["✓ Successfully published".to_owned(), what, url.clone()],
            (false, _) => vec![
                "✓ Already published, with the same content".to_owned(),
                what,
                url.clone(),
            ],
        };
        for package in trust
            .list("packages")
            .iter()
            .filter(|package| package.text("ownership") != "verified")
        {
            lines.push(one_line(
                &format!(
                    "Note: {} is {}: {}",
                    package.text("identifier"),
                    package.text("ownership"),
                    package.text("reason")
                ),
                600,
            ));
        }
        if let Some(seen) = seen.filter(|_| !self.dry_run) {
            lines.push(probe::send(&registry, &server, &seen).await.context(
                "the version is published, but its tools were not taken; try `probe --send`",
            )?);
        }
        let published = is_new && !self.dry_run;
        let json = json!({"registry": registry.url, "name": server.name, "version": server.version, "published": published, "url": url, "answer": answer});
        Ok(Report::new(lines.join("\n"), json))
    }

    async fn send(&self, registry: &Registry<'_>, document: &Value) -> anyhow::Result<Value> {
        let path = if self.dry_run {
            format!("{X}/publish-check")
        } else {
            "/v0/publish".to_owned()
        };
        let (deadline, mut pause) = (Instant::now() + self.wait, Duration::from_secs(1));
        loop {
            let result = registry
                .send_logged_in(Method::POST, &path, Some(document))
                .await;
            match result.as_ref().err().and_then(Refusal::of) {
                Some(refusal) if refusal.status == 404 && self.dry_run => {
                    anyhow::bail!("this registry has no dry run; `validate` checks the file alone")
                }
                Some(refusal)
                    if refusal.says("not found")
                        && refusal.says("status: 404")
                        && !self.dry_run
                        && Instant::now() + pause <= deadline =>
                {
                    eprintln!(
                        "A package is not visible yet; trying again in {} s.",
                        pause.as_secs()
                    );
                    tokio::time::sleep(pause).await;
                    pause = (pause * 2).min(Duration::from_secs(15));
                }
                _ => return result,
            }
        }
    }
}

/// The stored entry if it is this very document, or else what to do.
async fn same_entry(
    registry: &Registry<'_>,
    server: &Server,
    document: &Value,
) -> Result<Value, &'static str> {
    let path = format!(
        "{}?include_deleted=true",
        version_path(&server.name, &server.version)
    );
    let entry = registry
        .send_logged_in(Method::GET, &path, None)
        .await
        .map_err(|_| "Raise the version to publish a change")?;
    if entry["_meta"][OFFICIAL_META].text("status") == "deleted" {
        Err(
            "That version was deleted, and cannot be used again; raise it, or restore it with `status --status active`",
        )
    } else if canonical(&entry["server"]) == canonical(document) {
        Ok(entry)
    } else {
        Err("That version is there with other content; raise the version to publish a change")
    }
}
