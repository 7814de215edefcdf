//! Keeps a copy of other registries.
//!
//! The first pull from a source is full: it reads every entry. Later pulls are incremental: they
//! read only what has changed. Now and then a full pull finds the versions that have vanished.

mod page;
mod pull;
mod rules;
mod settings;
mod splitter;
mod upstream;
mod walk;

use std::time::Duration;

use anyhow::bail;
use mcpdex_catalog::{Job, JobKind, MirrorSource, Result};
use mcpdex_model::time::MINUTE;
use mcpdex_net::Net;
pub use page::{Batch, Skipped};
use parking_lot::Mutex;
pub use settings::MirrorSettings;
pub use upstream::Upstream;
pub use walk::Walk;

use crate::{Worker, job::JobEnd};

/// How often `worker --once` tries to take a pull that another worker has leased.
pub(crate) const LEASE_POLL: Duration = Duration::from_millis(500);

/// One registry that `--mirror` names.
pub(crate) struct Source {
    upstream: Upstream,
    /// The sources that `--mirror` names earlier. They win a name that this one has too.
    outranked_by: Vec<String>,
    last_pull: Mutex<LastPull>,
}

/// Of this worker.
#[derive(Default, PartialEq)]
enum LastPull {
    #[default]
    NotYet,
    Succeeded,
    Failed(String),
}

impl Source {
    pub fn all(settings: &MirrorSettings, net: &Net) -> anyhow::Result<Vec<Self>> {
        let mut sources: Vec<Self> = Vec::new();

        for (url, token) in settings.mirror.iter().zip(settings.tokens()?) {
            let earlier = sources.iter().map(|source| source.name().to_owned());
            sources.push(Self {
                upstream: Upstream::new(net, url, token),
                outranked_by: earlier.collect(),
                last_pull: Mutex::default(),
            });
        }

        Ok(sources)
    }

    pub fn name(&self) -> &str {
        &self.upstream.name
    }

    /// Fails unless this worker has pulled, and its last pull ended well.
    pub fn check_last_pull(&self) -> anyhow::Result<()> {
        let name = self.name();
        match &*self.last_pull.lock() {
            LastPull::Succeeded => Ok(()),
            LastPull::Failed(why) => bail!("{name} could not be mirrored: {why}"),
            LastPull::NotYet => bail!(
                "{name} was not pulled, because another worker holds that job; \
                 if that worker has died, try again when its --lease has run out"
            ),
        }
    }

    fn for_catalog(&self) -> MirrorSource<'_> {
        MirrorSource {
            name: self.name(),
            outranked_by: &self.outranked_by,
        }
    }
}

impl Worker {
    /// The names of the sources that this worker has not tried to pull from.
    pub(crate) fn sources_not_pulled(&self) -> Vec<String> {
        self.mirrors
            .iter()
            .filter(|source| *source.last_pull.lock() == LastPull::NotYet)
            .map(|source| source.name().to_owned())
            .collect()
    }

    /// Queues a pull from each, whenever it was last pulled.
    pub(crate) async fn enqueue_pulls_now(&self, sources: Vec<String>) -> Result<()> {
        for source in &sources {
            self.catalog.clear_timer(JobKind::Mirror, source).await?;
        }
        self.catalog.enqueue_each(JobKind::Mirror, sources).await?;
        Ok(())
    }

    pub(crate) async fn pull_mirror(&self, job: &Job) -> Result<JobEnd> {
        let source = self
            .mirrors
            .iter()
            .find(|source| source.name() == job.target);
        let Some(source) = source else {
            return Ok(JobEnd::Done);
        };

        let interval = self.settings.mirror.mirror_interval;
        match pull::run(self, source).await {
            Ok(()) => {
                *source.last_pull.lock() = LastPull::Succeeded;
                Ok(JobEnd::repeat_after(interval))
            }
            Err(error) => {
                let why = format!("{error:#}");
                tracing::warn!(
                    source = source.name(),
                    why,
                    "A pull failed; it will go on from where it stopped."
                );
                *source.last_pull.lock() = LastPull::Failed(why);
                Ok(JobEnd::repeat_after(interval.min(MINUTE)))
            }
        }
    }
}
