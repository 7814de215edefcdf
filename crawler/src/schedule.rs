//! Adds the jobs that are due to the queue. The schedule never runs a job itself.

use std::{sync::Arc, time::Instant};

use mcpdex_catalog::{CrawlExtent, CrawlScope, JobKind, Position, Result, Sweep};
use mcpdex_model::time::HOUR;
use tokio::sync::Mutex;
use tokio_cron_scheduler::JobScheduler;

use crate::Worker;

/// How far the schedule has looked for work that has never been done.
pub(crate) struct Swept {
    through: Position,
    /// When it last looked at every server. It does so each hour, for jobs that ended with no timer.
    everything_at: Instant,
}

impl Worker {
    /// Queues what is due at each time of `--schedule`, until the scheduler is shut down.
    pub(crate) async fn start_scheduler(self: &Arc<Self>) -> anyhow::Result<JobScheduler> {
        let worker = self.clone();
        let busy = Arc::new(Mutex::new(()));
        let schedule = self.settings.schedule.as_str();
        let tick = tokio_cron_scheduler::Job::new_async(schedule, move |_, _| {
            Box::pin(worker.clone().tick(busy.clone()))
        })?;

        let scheduler = JobScheduler::new().await?;
        scheduler.add(tick).await?;
        scheduler.start().await?;
        Ok(scheduler)
    }

    /// Does nothing if the last tick is still running.
    async fn tick(self: Arc<Self>, busy: Arc<Mutex<()>>) {
        if let Ok(_guard) = busy.try_lock() {
            self.enqueue_everything().await;
        }
    }

    /// A failure is only logged, because the next tick tries again.
    pub(crate) async fn enqueue_everything(&self) {
        let mirrors = self.enqueue_mirrors().await;
        let others = self.enqueue_all_but_mirrors().await;

        if let Err(error) = mirrors.and(others) {
            tracing::warn!(%error, "Work that is due could not be queued.");
        }
    }

    pub(crate) async fn enqueue_mirrors(&self) -> Result<()> {
        let names = self.mirrors.iter().map(|source| source.name().to_owned());
        self.catalog
            .enqueue_each(JobKind::Mirror, names.collect())
            .await?;
        Ok(())
    }

    pub(crate) async fn enqueue_all_but_mirrors(&self) -> Result<()> {
        let folders = self.settings.advisories.folders();
        self.catalog
            .enqueue_each(JobKind::Advisories, folders)
            .await?;

        let position = self.catalog.position();
        let (sweep, everything_at) = match &*self.swept.lock() {
            Some(last)
                if last.through.epoch == position.epoch && last.everything_at.elapsed() < HOUR =>
            {
                (Sweep::After(last.through.seq), last.everything_at)
            }
            _ => (Sweep::Everything, Instant::now()),
        };
        self.catalog.enqueue_due(self.settings.crawl, sweep).await?;
        *self.swept.lock() = Some(Swept {
            through: position,
            everything_at,
        });

        if self.sandbox.is_some() {
            let scope = self.settings.sandbox.scope(self.settings.crawl);
            self.catalog.enqueue_sandbox_runs(scope).await?;
        }
        Ok(())
    }

    /// A worker pulls as soon as it starts, because the settings may have changed since the last
    /// pull.
    pub(crate) async fn make_sources_due(&self) -> Result<()> {
        for folder in self.settings.advisories.folders() {
            self.catalog
                .clear_timer(JobKind::Advisories, &folder)
                .await?;
        }
        for source in &self.mirrors {
            self.catalog
                .clear_timer(JobKind::Mirror, source.name())
                .await?;
        }
        Ok(())
    }

    /// The kinds of job that this worker's settings let it do.
    pub(crate) fn job_kinds(&self) -> Vec<JobKind> {
        let mut kinds = JobKind::ALL.to_vec();
        kinds.retain(|kind| match kind {
            JobKind::Crawl | JobKind::Facts => self.settings.crawl != CrawlScope::None,
            JobKind::Mirror => !self.mirrors.is_empty(),
            JobKind::Sandbox => self.sandbox.is_some(),
            JobKind::Advisories => self.settings.advisories.advisories.is_some(),
            JobKind::Proof | JobKind::Webhook => true,
        });
        kinds
    }

    /// Tells the operator how many hosts the crawler will contact.
    pub(crate) async fn log_crawl_extent(&self) {
        let extent = self.catalog.crawl_extent(self.settings.crawl).await;

        if let Ok(CrawlExtent { endpoints, hosts }) = extent
            && endpoints > 0
        {
            tracing::info!("--crawl covers {endpoints} endpoints on {hosts} hosts.");
        }
    }
}
