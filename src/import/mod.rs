//! `mcpdex import`.

mod batch;
mod compact;
mod file;
mod reader;

use std::{
    mem,
    ops::ControlFlow,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use mcpdex_catalog::{Catalog, ImportCounts};
use mcpdex_crawler::mirror::{Upstream, Walk};
use mcpdex_model::{Entry, text::one_line};
use mcpdex_net::NetSettings;
use serde::Serialize;
use tokio::sync::mpsc;
use url::Url;

use self::{batch::Batch, file::Input};
use crate::{
    report::Report,
    settings::{self, Storage},
};

const MAX_ERRORS_SHOWN: usize = 100;
const MAX_ERROR_CHARS: usize = 600;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Import {
    /// JSON Lines (gzipped or not), a page of the API, one server.json, - for standard input, or a
    /// registry's URL
    #[arg(value_name = "FILE|URL")]
    source: String,

    /// A token for that registry
    #[arg(long, env = "MCPDEX_IMPORT_TOKEN", hide_env_values = true)]
    token: Option<String>,

    #[command(flatten)]
    net: NetSettings,
}

enum Source {
    Registry(Url),
    File(Input),
}

impl Source {
    fn open(typed: &str) -> Result<Self> {
        match Url::parse(typed) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self::Registry(url)),
            _ => Ok(Self::File(file::open(typed)?)),
        }
    }
}

impl Import {
    pub async fn run(self, storage: &Storage) -> Result<Report> {
        // The file is opened first, so that a mistyped name creates no catalogue.
        let source = Source::open(&self.source)?;
        let catalog = storage.open().await?;
        catalog.prepare_for_long_import().await?;

        let mut importer = Importer::new(&catalog);
        match source {
            Source::Registry(url) => {
                let net = settings::net(self.net, None)?;
                let upstream = Upstream::new(&net, &url, self.token);
                importer.import_registry(&upstream).await?;
            }
            Source::File(input) => importer.import_file(input, &self.source).await?,
        }
        let output = importer.output;
        catalog.settle_after_loading(output.counts.added).await;
        catalog.close().await;

        if output.imported() + output.failed == 0 {
            eprintln!("Note: {} holds no entries.", self.source);
        }
        Ok(output.into_report())
    }
}

struct Importer<'a> {
    catalog: &'a Catalog,
    output: ImportOutput,
    progress_shown_at: Instant,
}

impl<'a> Importer<'a> {
    fn new(catalog: &'a Catalog) -> Self {
        Self {
            catalog,
            output: ImportOutput::default(),
            progress_shown_at: Instant::now(),
        }
    }

    async fn import_registry(&mut self, upstream: &Upstream) -> Result<()> {
        let mut walk = Walk::new(upstream, None, None);

        loop {
            let batch = walk
                .next_batch()
                .await
                .with_context(|| format!("{} could not be read", upstream.name))?;
            let is_last = batch.is_last();

            for skipped in &batch.skipped {
                self.report_error(&skipped.to_string());
            }
            self.store(batch.entries).await?;

            if is_last {
                return Ok(());
            }
        }
    }

    async fn import_file(&mut self, input: Input, file_name: &str) -> Result<()> {
        // Another thread parses the next batch while this one is being stored.
        let (sender, mut receiver) = mpsc::channel(1);
        let reading = thread::spawn(move || send_batches(input, &sender));

        while let Some(batch) = receiver.recv().await {
            for error in &batch.errors {
                self.report_error(error);
            }
            self.store(batch.entries).await?;
        }

        ensure!(
            reading.join().is_ok(),
            "{file_name} could not be read to its end"
        );
        Ok(())
    }

    async fn store(&mut self, entries: Vec<Entry>) -> Result<()> {
        self.catalog
            .import(entries, &mut self.output.counts)
            .await?;

        if self.progress_shown_at.elapsed() > PROGRESS_INTERVAL {
            eprintln!("{} entries so far", self.output.imported());
            self.progress_shown_at = Instant::now();
        }
        Ok(())
    }

    fn report_error(&mut self, error: &str) {
        self.output.failed += 1;

        if self.output.errors.len() < MAX_ERRORS_SHOWN {
            let line = one_line(error, MAX_ERROR_CHARS);
            eprintln!("{line}");
            self.output.errors.push(line);
        }
    }
}

/// It stops early if nobody receives them any more.
fn send_batches(input: Input, sender: &mpsc::Sender<Batch>) {
    let mut batch = Batch::default();

    reader::read(input, &mut |item| {
        batch.add(item);
        if batch.is_full() && sender.blocking_send(mem::take(&mut batch)).is_err() {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    });
    // The receiver has gone only if storing failed, and it reports that.
    let _ = sender.blocking_send(batch);
}

#[derive(Default, Serialize)]
struct ImportOutput {
    #[serde(flatten)]
    counts: ImportCounts,
    failed: usize,
    /// Only the first [`MAX_ERRORS_SHOWN`].
    errors: Vec<String>,
}

impl ImportOutput {
    /// How many entries were valid, whether or not they changed anything.
    fn imported(&self) -> usize {
        let counts = self.counts;
        counts.added + counts.updated + counts.unchanged + counts.kept
    }

    fn into_report(self) -> Report {
        let ImportCounts {
            added,
            updated,
            unchanged,
            kept,
            taken_down,
        } = self.counts;
        let failed = self.failed;

        let mut text =
            format!("{added} added, {updated} updated, {unchanged} unchanged, {failed} failed");
        if kept > 0 {
            text += &format!(
                "\n{kept} were left as they are here: published here, taken down here, or newer"
            );
        }

        if taken_down > 0 {
            text +=
                &format!("\n{taken_down} were taken down where they come from, and now are here");
        }

        let report = Report::new(text, self);
        if failed > 0 { report.failed() } else { report }
    }
}
