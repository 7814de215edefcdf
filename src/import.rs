//! Entries in and out.

mod reader;

use std::{
    io::{ErrorKind, Write},
    time::{Duration, Instant},
};

use anyhow::Context;
use mcpdex_catalog::{Catalog, ImportCounts};
use mcpdex_crawler::mirror::Upstream;
use mcpdex_model::{Entry, text::one_line};
use mcpdex_net::NetSettings;
use serde_json::json;

use crate::{Report, settings::Storage};

/// Other writers wait while a batch is stored.
const BATCH: usize = 1000;
const MAX_FAULTS_SHOWN: usize = 100;

#[derive(clap::Args)]
pub struct Import {
    /// JSON Lines (gzipped or not), a page of the API, one server.json, - for standard input, or a registry's URL
    #[arg(value_name = "FILE|URL")]
    source: String,
    /// A token for that registry
    #[arg(long, env = "MCPDEX_IMPORT_TOKEN", hide_env_values = true)]
    token: Option<String>,
    #[command(flatten)]
    net: NetSettings,
}

struct Progress {
    catalog: Catalog,
    tally: ImportCounts,
    failed: usize,
    faults: Vec<String>,
    shown_at: Instant,
}

impl Progress {
    async fn store(&mut self, entries: Vec<Entry>) -> anyhow::Result<()> {
        self.catalog.import(entries, &mut self.tally).await?;
        if self.shown_at.elapsed() > Duration::from_secs(1) {
            let ImportCounts {
                added,
                updated,
                unchanged,
                kept,
            } = self.tally;
            eprintln!("{} entries so far", added + updated + unchanged + kept);
            self.shown_at = Instant::now();
        }
        Ok(())
    }

    fn fault(&mut self, fault: &str) {
        self.failed += 1;
        if self.faults.len() < MAX_FAULTS_SHOWN {
            eprintln!("{}", one_line(fault, 600));
            self.faults.push(one_line(fault, 600));
        }
    }
}

impl Import {
    pub async fn run(self, storage: &Storage) -> anyhow::Result<Report> {
        let url = url::Url::parse(&self.source)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let file = url
            .is_none()
            .then(|| reader::open(&self.source))
            .transpose()?;
        let mut progress = Progress {
            catalog: storage.open().await?,
            tally: ImportCounts::default(),
            failed: 0,
            faults: Vec::new(),
            shown_at: Instant::now(),
        };
        progress.catalog.prepare_for_long_import().await?;
        if let Some(url) = url {
            let upstream = Upstream::new(&crate::settings::net(self.net, None)?, &url, self.token);
            let (mut cursor, mut cursors) =
                (None, mcpdex_crawler::mirror::VisitedCursors::default());
            loop {
                let page = upstream
                    .page(cursor.as_deref(), None)
                    .await
                    .with_context(|| format!("{} could not be read", upstream.name))?;
                page.errors.iter().for_each(|fault| progress.fault(fault));
                cursor = cursors.next_after(&page);
                progress.store(page.entries).await?;
                if cursor.is_none() {
                    break;
                }
            }
        } else if let Some(file) = file {
            // The file is parsed while the last batch is being stored.
            let (sender, mut receiver) = tokio::sync::mpsc::channel(BATCH);
            let reading = std::thread::spawn(move || {
                reader::read(file, &mut |item| sender.blocking_send(item).is_ok())
            });
            let mut batch = Vec::new();
            while let Some(item) = receiver.recv().await {
                match item {
                    Ok(entry) => batch.push(entry),
                    Err(fault) => progress.fault(&fault),
                }
                if batch.len() == BATCH {
                    progress.store(std::mem::take(&mut batch)).await?;
                }
            }
            progress.store(batch).await?;
            anyhow::ensure!(
                reading.join().is_ok(),
                "{} could not be read to its end",
                self.source
            );
        }
        progress.catalog.close().await;
        let Progress {
            tally:
                ImportCounts {
                    added,
                    updated,
                    unchanged,
                    kept,
                },
            failed,
            faults,
            ..
        } = progress;
        let mut text =
            format!("{added} added, {updated} updated, {unchanged} unchanged, {failed} failed");
        if added + updated + unchanged + kept + failed == 0 {
            eprintln!("Note: {} holds no entries.", self.source);
        }
        if kept > 0 {
            text += &format!(
                "\n{kept} were left as they are here: published here, taken down here, or newer"
            );
        }
        let json = json!({"added": added, "updated": updated, "unchanged": unchanged, "kept": kept, "failed": failed, "errors": faults});
        Ok(Report {
            text,
            json,
            succeeded: failed == 0,
        })
    }
}

pub async fn export(catalog: &Catalog) -> anyhow::Result<Report> {
    let mut after = None;
    loop {
        let lines = catalog.export_page(&mut after).await?;
        match std::io::stdout().write_all(lines.as_bytes()) {
            Ok(()) if !lines.is_empty() => {}
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                return Err(error).context("the export could not be written");
            }
            _ => return Ok(Report::silent()),
        }
    }
}
