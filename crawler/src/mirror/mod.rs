//! Keeps a copy of other registries.
//!
//! The first pull from a source is full: it reads every entry. Later pulls are incremental: they
//! read only what has changed. Now and then a full pull finds the versions that have vanished.

mod page;
mod pull;
mod rules;
mod settings;
mod upstream;

use anyhow::bail;
use mcpdex_catalog::{Job, MirrorSource, Result};
use mcpdex_model::time::MINUTE;
use mcpdex_net::Net;
pub use page::{Page, VisitedCursors};
use parking_lot::Mutex;
pub use settings::MirrorSettings;
pub use upstream::Upstream;

use crate::{Worker, job::JobEnd};

/// One registry that `--mirror` names.
pub(crate) struct Source {
    upstream: Upstream,
    /// The sources that `--mirror` names earlier. They win a name that this one has too.
    outranked_by: Vec<String>,
    /// Why this worker's last pull failed, if it did.
    last_failure: Mutex<Option<String>>,
}

impl Source {
    pub fn all(settings: &MirrorSettings, net: &Net) -> anyhow::Result<Vec<Self>> {
        let mut sources: Vec<Self> = Vec::new();

        for (url, token) in settings.mirror.iter().zip(settings.tokens()?) {
            let earlier = sources.iter().map(|source| source.name().to_owned());
            sources.push(Self {
                upstream: Upstream::new(net, url, token),
                outranked_by: earlier.collect(),
                last_failure: Mutex::default(),
            });
        }

        Ok(sources)
    }

    pub fn name(&self) -> &str {
        &self.upstream.name
    }

    /// Fails if the last pull failed.
    pub fn check_last_pull(&self) -> anyhow::Result<()> {
        if let Some(why) = &*self.last_failure.lock() {
            bail!("{} could not be mirrored: {why}", self.name());
        }
        Ok(())
    }

    fn for_catalog(&self) -> MirrorSource<'_> {
        MirrorSource {
            name: self.name(),
            outranked_by: &self.outranked_by,
        }
    }
}

impl Worker {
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
                *source.last_failure.lock() = None;
                Ok(JobEnd::repeat_after(interval))
            }
            Err(error) => {
                let why = format!("{error:#}");
                tracing::warn!(
                    source = source.name(),
                    why,
                    "A pull failed; it will go on from where it stopped."
                );
                *source.last_failure.lock() = Some(why);
                Ok(JobEnd::repeat_after(interval.min(MINUTE)))
            }
        }
    }
}
