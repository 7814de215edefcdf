//! `publish`: sends a server.json to the registry.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context as _, bail, ensure};
use mcpdex_cli::Refusal;
use mcpdex_model::{
    entry::{OFFICIAL_META, TRUST_META},
    json::{Lenient, canonical},
    name::url_segment,
    text::one_line,
    time::parse_duration,
};
use mcpdex_net::Method;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    context::Context,
    document::{ALLOW_LOCAL_REMOTES, Document, LocalEntry},
    probe::{self, Target},
    registry::{PUBLISH_CHECK_PATH, Registry, version_path},
    report::Report,
};

// The pause doubles each time that a package is not visible yet.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct Publish {
    #[arg(default_value = "server.json")]
    file: PathBuf,

    /// Make every check, and store nothing
    #[arg(long)]
    dry_run: bool,

    /// How long to keep trying while a package is not visible yet
    #[arg(long, env = "MCPDEX_WAIT", value_name = "DURATION")]
    #[arg(default_value = "2m", value_parser = parse_duration)]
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
        ensure!(
            self.probe || self.target.is_unused(),
            "--header and a command after -- go with --probe"
        );

        let document = Document::read(&self.file, ALLOW_LOCAL_REMOTES)?;
        if !document.is_well_formed() {
            let file = self.file.display();
            eprintln!("Error: {file} is not valid, so nothing was published");
            return Ok(document.report());
        }
        // Other problems do not stop us. The registry has the last word on the rules, and it says
        // first whether the name is the user's at all.
        if !context.wants_json {
            eprint!("{}", document.diagnostics());
        }

        let issues = document.issues();
        let mut report = self.publish_entry(context, &document.into_entry()?).await?;
        report.add_member("issues", issues);
        Ok(report)
    }

    async fn publish_entry(&self, context: &Context, entry: &LocalEntry) -> anyhow::Result<Report> {
        let registry = Registry::choose(context)?;

        // The probe comes first, so that nothing is published if it fails.
        let tool_report = if self.probe {
            Some(self.probe_tools(context, entry).await?)
        } else {
            None
        };

        let accepted = self.submit(&registry, entry).await?;
        let mut report = accepted.report(&registry, entry);

        let mut notes = accepted.ownership_notes();
        if accepted.is_behind_latest() {
            notes.push(not_latest_note(&registry, entry).await);
        }
        for note in &notes {
            report.add_line(&format!("Note: {note}"));
        }
        report.add_member("notes", json!(notes));

        if let Some(tool_report) = tool_report
            && !self.dry_run
        {
            let confirmation = probe::send_report(&registry, entry, &tool_report)
                .await
                .context(
                    "the version is published, but its tools were not taken; try `probe --send`",
                )?;
            report.add_line(&confirmation);
        }
        Ok(report)
    }

    async fn probe_tools(&self, context: &Context, entry: &LocalEntry) -> anyhow::Result<Value> {
        let observation = self
            .target
            .observe(context, self.url.as_deref(), Some(&entry.server))
            .await?;
        eprintln!("{}", self.target.render(&observation));

        self.target
            .report_for_registry(observation, &entry.server)
            .context("nothing was published")
    }

    /// Publishing the same document again succeeds, so that a pipeline can be run twice.
    async fn submit(
        &self,
        registry: &Registry<'_>,
        entry: &LocalEntry,
    ) -> anyhow::Result<Accepted> {
        let result = if self.dry_run {
            send_dry_run(registry, entry).await
        } else {
            self.send_when_packages_are_visible(registry, entry).await
        };

        let error = match result {
            Err(error) if Refusal::of(&error).is_some_and(Refusal::is_duplicate_version) => error,
            other => return other,
        };
        match stored_if_identical(registry, entry).await {
            Ok(stored) => Ok(Accepted::AlreadyPublished(stored)),
            Err(advice) => bail!("{error}\n{advice}"),
        }
    }

    /// A package that was released a moment ago may not be visible to the registry yet.
    async fn send_when_packages_are_visible(
        &self,
        registry: &Registry<'_>,
        entry: &LocalEntry,
    ) -> anyhow::Result<Accepted> {
        let deadline = Instant::now() + self.wait;
        let mut pause = FIRST_PAUSE;

        loop {
            let request = registry.send_logged_in(Method::POST, "/v0/publish", Some(&entry.json));
            let error = match request.await {
                Ok(stored) => return Ok(Accepted::Published(stored)),
                Err(error) => error,
            };

            let is_package_missing = Refusal::of(&error).is_some_and(Refusal::is_package_not_found);
            if !is_package_missing || Instant::now() + pause > deadline {
                return Err(error);
            }

            let seconds = pause.as_secs();
            eprintln!("A package is not visible yet; trying again in {seconds} s.");
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

async fn send_dry_run(registry: &Registry<'_>, entry: &LocalEntry) -> anyhow::Result<Accepted> {
    let request = registry.send_logged_in(Method::POST, PUBLISH_CHECK_PATH, Some(&entry.json));

    match request.await {
        Ok(trust) => Ok(Accepted::DryRun(trust)),
        Err(error) if Refusal::status_of(&error) == Some(404) => {
            bail!("this registry has no dry run; `validate` checks the file alone")
        }
        Err(error) => Err(error),
    }
}

/// The stored entry, if it has this very document. Otherwise, advice for the user.
async fn stored_if_identical(
    registry: &Registry<'_>,
    entry: &LocalEntry,
) -> Result<Value, &'static str> {
    let path = version_path(&entry.name, &entry.version) + "?include_deleted=true";
    let Ok(stored) = registry.send_logged_in(Method::GET, &path, None).await else {
        return Err("Raise the version to publish a change");
    };

    if stored["_meta"][OFFICIAL_META].text("status") == "deleted" {
        return Err("That version was deleted, and cannot be used again; \
                    raise it, or restore it with `status --status active`");
    }
    if canonical(&stored["server"]) != canonical(&entry.json) {
        return Err("That version is there with other content; \
                    raise the version to publish a change");
    }
    Ok(stored)
}

/// The ways for a publish to succeed, each with the registry's answer.
enum Accepted {
    /// The answer is the stored entry.
    Published(Value),
    /// The answer is the stored entry.
    AlreadyPublished(Value),
    /// The answer is what the registry verified.
    DryRun(Value),
}

impl Accepted {
    fn report(&self, registry: &Registry<'_>, entry: &LocalEntry) -> Report {
        let url = format!("{}{}", registry.url, self.page_path(entry));
        let version = one_line(&entry.version, 255);

        let mut lines = vec![
            self.headline().to_owned(),
            format!("✓ Server {} version {version}", entry.name),
        ];
        if !matches!(self, Self::DryRun(_)) {
            lines.push(url.clone());
        }

        let json = json!({
            "registry": registry.url,
            "name": entry.name,
            "version": entry.version,
            "published": matches!(self, Self::Published(_)),
            "url": url,
            "answer": self.answer(),
        });
        Report::success(lines.join("\n"), json)
    }

    fn ownership_notes(&self) -> Vec<String> {
        let packages = self.trust().list("packages");
        packages.iter().filter_map(ownership_note).collect()
    }

    fn headline(&self) -> &'static str {
        match self {
            Self::Published(_) => "✓ Successfully published",
            Self::AlreadyPublished(_) => "✓ Already published, with the same content",
            Self::DryRun(_) => "✓ Every check passed; nothing was published",
        }
    }

    fn answer(&self) -> &Value {
        match self {
            Self::Published(answer) | Self::AlreadyPublished(answer) | Self::DryRun(answer) => {
                answer
            }
        }
    }

    /// Whether the version is stored, but another one is the latest.
    fn is_behind_latest(&self) -> bool {
        self.answer()["_meta"][OFFICIAL_META]["isLatest"] == false
    }

    /// What the registry verified. It is `null` unless the registry is an mcpdex.
    fn trust(&self) -> &Value {
        match self {
            Self::Published(stored) | Self::AlreadyPublished(stored) => {
                &stored["_meta"][TRUST_META]
            }
            Self::DryRun(trust) => trust,
        }
    }

    /// Where to see the version. An mcpdex has a page for it, and any other registry has its JSON.
    fn page_path(&self, entry: &LocalEntry) -> String {
        if self.trust().is_null() {
            version_path(&entry.name, &entry.version)
        } else if self.is_behind_latest() {
            format!(
                "/servers/{}?version={}",
                entry.name,
                url_segment(&entry.version)
            )
        } else {
            format!("/servers/{}", entry.name)
        }
    }
}

/// The publish has succeeded, so a failure to read the latest version only shortens the note.
async fn not_latest_note(registry: &Registry<'_>, entry: &LocalEntry) -> String {
    let path = version_path(&entry.name, "latest");
    let answer = registry.send_logged_in(Method::GET, &path, None).await;
    let latest = answer.unwrap_or_default()["server"].some_text("version");

    format!(
        "this is not the latest version, so clients still get {}. \
         To replace that, publish a higher semantic version.",
        one_line(latest.as_deref().unwrap_or("another one"), 255),
    )
}

/// Says why the registry could not verify that a package is the publisher's.
fn ownership_note(package: &Value) -> Option<String> {
    let ownership = package.text("ownership");
    if ownership == "verified" {
        return None;
    }

    let identifier = package.text("identifier");
    let reason = package.text("reason");
    let note = format!("{identifier} is {ownership}: {reason}");
    Some(one_line(&note, 600))
}
