//! What every case needs: an installation, a server, and the ways to measure them.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, anyhow, bail};
use mcpdex_model::name::url_segment;
use serde_json::Value;

use super::{endpoints::Endpoints, entries};
use crate::{
    load::join,
    process::Finished,
    product::{OWN, Product, Server},
    table::Column,
    targets,
};

const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A server is idle if it uses at most one tick of CPU in this time.
const IDLE_TIME: Duration = Duration::from_millis(250);
const IDLE_CPU_SECONDS: f64 = 0.015;

/// The installation of one case. Its processes are killed when the case's time is up.
pub struct Stage {
    pub name: String,
    pub product: Product,
    pub percent: usize,
}

impl Stage {
    /// A count at the chosen scale.
    pub fn scaled(&self, count: usize) -> usize {
        (count * self.percent / 100).max(2)
    }

    /// Each case has a namespace of its own.
    pub fn server_name(&self, number: usize) -> String {
        format!("com.example.{}/server-{number}", self.name)
    }

    pub fn label(&self, what: &str) -> String {
        format!("{}: {what}", self.name)
    }

    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        if self.product.is_overdue() {
            return anyhow!("the case's time was up");
        }
        error
    }

    pub fn write_entries(&self, entries: impl IntoIterator<Item = Value>) -> anyhow::Result<()> {
        let mut file = BufWriter::new(File::create(self.product.path("entries.jsonl"))?);
        for entry in entries {
            writeln!(file, "{entry}")?;
        }
        Ok(file.flush()?)
    }

    pub fn import(&self, entries: impl IntoIterator<Item = Value>) -> anyhow::Result<()> {
        self.write_entries(entries)?;
        self.product.run("import entries.jsonl")?;
        Ok(())
    }

    /// Writes a collection's file, and returns the command that applies it.
    pub fn collection(&self, slug: &str, pattern: &str, holds: bool) -> anyhow::Result<String> {
        let file = format!(
            "slug = '{slug}'\nhold_on_change = {holds}\nservers = [{{name = '{pattern}'}}]\n"
        );
        fs::write(self.product.path(&format!("{slug}.toml")), file)?;
        Ok(format!("collection apply {slug}.toml"))
    }

    pub fn serve(&self, flags: &str) -> anyhow::Result<Scene<'_>> {
        Ok(Scene {
            stage: self,
            token: self.product.create_admin_token()?,
            server: self.product.serve(flags)?,
        })
    }

    /// Sleeps between two looks at something that is awaited.
    pub fn pause(&self) -> anyhow::Result<()> {
        if self.product.is_overdue() {
            bail!("the case's time was up");
        }
        thread::sleep(POLL_INTERVAL);
        Ok(())
    }
}

/// A stage with a running server.
pub struct Scene<'a> {
    pub stage: &'a Stage,
    pub server: Server,
    pub token: String,
}

impl Scene<'_> {
    pub fn publish(&self, document: &Value) -> anyhow::Result<()> {
        self.server.connect()?.publish(&self.token, document)
    }

    /// Publishes a new server with nothing in it, and returns its name.
    pub fn publish_small(&self) -> anyhow::Result<String> {
        static NEXT: AtomicUsize = AtomicUsize::new(0);

        let name = format!("org.bystander/small-{}", NEXT.fetch_add(1, Relaxed));
        let mut document = entries::document(&name, 0, &[]);
        document["description"] = name.as_str().into();
        self.publish(&document)?;
        Ok(name)
    }

    /// Returns once the crawler has stored this round's lists for each name.
    pub fn crawl(&self, names: &[String], endpoints: &Endpoints) -> anyhow::Result<()> {
        loop {
            while self.server.queued_crawls()? > 0 {
                self.stage.pause()?;
            }

            let mut is_done = true;
            for name in names {
                if self.observed(name)?["toolCount"] != endpoints.tool_count() {
                    let path = format!("{OWN}/servers/{}/crawl", url_segment(name));
                    self.server
                        .connect()?
                        .post(&path, &self.token, &Value::Null)?;
                    is_done = false;
                }
            }
            if is_done {
                return Ok(());
            }
            self.stage.pause()?;
        }
    }

    /// Large crawls put each other off, so an empty queue does not mean that all have ended.
    pub fn wait_for_first_crawls(&self, name: &str, remotes: usize) -> anyhow::Result<()> {
        let path = format!("{OWN}/servers/{}/history?limit=100", url_segment(name));
        loop {
            let history = self.server.connect()?.get_json(&path)?;
            let changes = history["changes"].as_array().into_iter().flatten();
            if changes
                .filter(|change| change["kind"] == "observed")
                .count()
                >= remotes
            {
                return Ok(());
            }
            self.stage.pause()?;
        }
    }

    /// The summary of what was observed of a name's latest version.
    pub fn observed(&self, name: &str) -> anyhow::Result<Value> {
        let mut entry = self.server.connect()?.get_json(&latest_path(name))?;
        Ok(entry["_meta"]["dev.mcpdex/observed"].take())
    }

    /// Waits for the index and the worker, so that their CPU time is not put down to a request.
    pub fn wait_until_idle(&self) -> anyhow::Result<()> {
        loop {
            let before = self.server.process.cpu_seconds()?;
            thread::sleep(IDLE_TIME);
            if self.server.process.cpu_seconds()? - before < IDLE_CPU_SECONDS {
                return Ok(());
            }
        }
    }

    /// The server's most memory since the last row that gave it.
    pub fn describe_memory(&self, column: &Column) -> String {
        let peak = self.server.process.take_peak_megabytes();
        format!("memory {}", column.judge(&targets::MEMORY, peak))
    }

    /// Measures a command that writes, as [`Self::measure_write`] does, and its own memory.
    pub fn measure_command(
        &self,
        what: &str,
        arguments: &str,
        column: &mut Column,
    ) -> anyhow::Result<()> {
        let command = self.measure_write(what, column, || self.stage.product.measure(arguments))?;
        add_memory(self.stage, what, &command, column);
        Ok(())
    }

    /// Adds a row with the time of a heavy write, and the longest wait of small publishes meanwhile.
    /// The row is added even if the write fails.
    pub fn measure_write<T>(
        &self,
        what: &str,
        column: &mut Column,
        write: impl FnOnce() -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let is_done = AtomicBool::new(false);
        let started = Instant::now();

        let (written, seconds, waits) = thread::scope(|scope| {
            let bystander = scope.spawn(|| Ok(self.keep_publishing(&is_done)));
            let written = write();
            let seconds = started.elapsed().as_secs_f64();
            is_done.store(true, Relaxed);
            (written, seconds, join(bystander))
        });
        let waits = waits?;

        let unfinished = if written.is_ok() {
            ""
        } else {
            "unfinished after "
        };
        let wait = column.judge(&targets::PUBLISH_WAIT, waits.longest.as_secs_f64());
        let memory = self.describe_memory(column);
        let figure = format!("{unfinished}{seconds:.2} s; a publish waits {wait}; {memory}");

        let label = self.stage.label(what);
        match waits.failure {
            None => column.add(&label, figure),
            Some(error) => {
                let error = self.stage.explain(error);
                column.add_failure(&label, &format!("{figure}; a publish failed: {error:#}"));
            }
        }
        written.with_context(|| what.to_owned())
    }

    fn keep_publishing(&self, is_done: &AtomicBool) -> Waits {
        let mut waits = Waits::default();
        loop {
            let started = Instant::now();
            let published = self.publish_small();
            waits.longest = waits.longest.max(started.elapsed());
            waits.failure = waits.failure.or(published.err());

            if is_done.load(Relaxed) {
                return waits;
            }
            thread::sleep(POLL_INTERVAL);
        }
    }
}

#[derive(Default)]
struct Waits {
    longest: Duration,
    /// Of the first publish that failed.
    failure: Option<anyhow::Error>,
}

fn add_memory(stage: &Stage, what: &str, command: &Finished, column: &mut Column) {
    let figure = column.judge(&targets::MEMORY, command.peak_megabytes);
    column.add(
        &stage.label(&format!("{what}, the command's memory")),
        figure,
    );
}

pub fn latest_path(name: &str) -> String {
    format!("/v0.1/servers/{}/versions/latest", url_segment(name))
}
