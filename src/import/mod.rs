//! `mcpdex import`.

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
use mcpdex_crawler::mirror::{Upstream, VisitedCursors};
use mcpdex_model::{Entry, text::one_line};
use mcpdex_net::NetSettings;
use serde::Serialize;
use tokio::sync::mpsc;
use url::Url;

use self::file::Input;
use crate::{
    report::Report,
    settings::{self, Storage},
};

/// Other writers have to wait while a batch is stored, so it cannot be very large.
const ENTRIES_PER_BATCH: usize = 1000;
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
        catalog.close().await;

        let output = importer.output;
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
        let mut visited = VisitedCursors::default();
        let mut cursor = None;

        loop {
            let page = upstream
                .page(cursor.as_deref(), None)
                .await
                .with_context(|| format!("{} could not be read", upstream.name))?;
            cursor = visited.next_after(&page);

            for error in &page.errors {
                self.report_error(error);
            }
            self.store(page.entries).await?;

            if cursor.is_none() {
                return Ok(());
            }
        }
    }

    async fn import_file(&mut self, input: Input, file_name: &str) -> Result<()> {
        // Another thread parses the next batch while this one is being stored.
        let (sender, mut receiver) = mpsc::channel(ENTRIES_PER_BATCH);
        let reading = thread::spawn(move || {
            reader::read(input, &mut |item| match sender.blocking_send(item) {
                Ok(()) => ControlFlow::Continue(()),
                Err(_) => ControlFlow::Break(()),
            });
        });

        let mut batch = Vec::new();
        while let Some(item) = receiver.recv().await {
            match item {
                Ok(entry) => batch.push(entry),
                Err(error) => self.report_error(&error),
            }
            if batch.len() == ENTRIES_PER_BATCH {
                self.store(mem::take(&mut batch)).await?;
            }
        }
        self.store(batch).await?;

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
        } = self.counts;
        let failed = self.failed;

        let mut text =
            format!("{added} added, {updated} updated, {unchanged} unchanged, {failed} failed");
        if kept > 0 {
            text += &format!(
                "\n{kept} were left as they are here: published here, taken down here, or newer"
            );
        }

        let report = Report::new(text, self);
        if failed > 0 { report.failed() } else { report }
    }
}
