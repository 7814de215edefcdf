//! Takes jobs from the queue and keeps their leases. The schedule only adds to the queue.

use std::{collections::HashMap, sync::Arc, time::Duration};

use mcpdex_catalog::{CrawlExtent, CrawlScope, Job, JobKind, Result, SandboxScope, Timer};
use mcpdex_model::time::{DAY, MINUTE};
use tokio::{
    task::JoinSet,
    time::{Instant, MissedTickBehavior, interval, sleep},
};
use tokio_cron_scheduler::JobScheduler;
use tokio_util::sync::CancellationToken;

use crate::Worker;

/// For jobs that another process queued without a change in the log.
const POLL: Duration = Duration::from_millis(250);
/// Jobs are taken a few at a time. A claim queues behind the results that are being stored, so no more are begun than
/// can be finished, and neither a publish nor a busy host waits behind hundreds of results.
const MAX_CLAIM: usize = 8;
const CLAIM_PAUSE: Duration = Duration::from_millis(40);
/// A job that this many workers took and never finished may be what killed them.
const MAX_ATTEMPTS: u32 = 20;

/// What a job leaves to the worker.
pub enum Next {
    /// It has ended itself.
    Done,
    Finish(Option<Timer>),
    /// It could not be done just now.
    Retry(Duration),
}

impl Worker {
    /// Works until `stop`, then hands its leases back.
    pub async fn run(self: Arc<Self>, stop: CancellationToken) -> anyhow::Result<()> {
        self.announce().await;
        self.make_mirrors_due().await?;
        let mut scheduler = JobScheduler::new().await?;
        let (worker, running) = (self.clone(), Arc::new(tokio::sync::Mutex::new(())));
        let tick = move |_, _| -> std::pin::Pin<Box<dyn Future<Output = ()> + Send>> {
            let (worker, running) = (worker.clone(), running.clone());
            Box::pin(async move {
                if let Ok(_alone) = running.try_lock() {
                    worker.enqueue_or_warn().await;
                }
            })
        };
        scheduler
            .add(tokio_cron_scheduler::Job::new_async(
                self.settings.schedule.as_str(),
                tick,
            )?)
            .await?;
        scheduler.start().await?;
        self.enqueue_or_warn().await;
        self.work(&self.kinds(), &stop, false).await?;
        Ok(scheduler.shutdown().await?)
    }

    /// Does what is due. Mirrors go first, so that what they bring is crawled too.
    pub async fn run_once(self: Arc<Self>, stop: CancellationToken) -> anyhow::Result<()> {
        let kinds: Vec<_> = self
            .kinds()
            .into_iter()
            .filter(|kind| *kind != JobKind::Mirror)
            .collect();
        if !self.mirrors.is_empty() {
            self.make_mirrors_due().await?;
            self.enqueue_mirrors().await?;
            self.work(&[JobKind::Mirror], &stop, true).await?;
        }
        self.announce().await;
        self.enqueue().await?;
        self.work(&kinds, &stop, true).await?;
        self.mirrors
            .iter()
            .try_for_each(|upstream| upstream.last_result())
    }

    pub(crate) async fn announce(&self) {
        if let Ok(CrawlExtent {
            endpoints: endpoints @ 1..,
            hosts,
        }) = self.catalog.crawl_extent(self.settings.crawl).await
        {
            tracing::info!("--crawl covers {endpoints} endpoints on {hosts} hosts.");
        }
    }

    fn kinds(&self) -> Vec<JobKind> {
        let is_ours = |kind: &JobKind| match kind {
            JobKind::Crawl | JobKind::Facts => self.settings.crawl != CrawlScope::None,
            JobKind::Mirror => !self.mirrors.is_empty(),
            JobKind::Sandbox => self.sandbox.is_some(),
            JobKind::Proof | JobKind::Webhook => true,
        };
        JobKind::ALL.iter().copied().filter(is_ours).collect()
    }

    /// The settings may have changed since the last pull.
    async fn make_mirrors_due(&self) -> Result<()> {
        for upstream in &self.mirrors {
            self.catalog
                .clear_timer(JobKind::Mirror, &upstream.name)
                .await?;
        }
        Ok(())
    }

    async fn enqueue_mirrors(&self) -> Result<u64> {
        self.catalog
            .enqueue_mirrors(self.mirrors.iter().map(|upstream| upstream.name.clone()))
            .await
    }

    async fn enqueue(&self) -> Result<()> {
        self.catalog.enqueue_due(self.settings.crawl).await?;
        if self.sandbox.is_some() {
            self.catalog
                .enqueue_sandbox_runs(self.sandbox_scope())
                .await?;
        }
        Ok(())
    }

    fn sandbox_scope(&self) -> SandboxScope {
        if self.settings.sandbox.sandbox_collections_only {
            return SandboxScope::Collections;
        }

        match self.settings.crawl {
            // A worker that only runs the sandbox is started with --crawl none.
            CrawlScope::None => SandboxScope::Crawled(CrawlScope::Collections),
            scope => SandboxScope::Crawled(scope),
        }
    }

    async fn enqueue_or_warn(&self) {
        if let Err(error) = self
            .enqueue_mirrors()
            .await
            .map(drop)
            .and(self.enqueue().await)
        {
            tracing::warn!(%error, "Work that is due could not be queued.");
        }
    }

    async fn work(
        self: &Arc<Self>,
        kinds: &[JobKind],
        stop: &CancellationToken,
        until_idle: bool,
    ) -> Result<()> {
        let (mut tasks, mut leased) = (JoinSet::new(), HashMap::new());
        let (mut changes, lease) = (self.catalog.subscribe(), self.settings.lease);
        let mut heartbeat = interval(lease / 4);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut retries_until = Instant::now();
        while !stop.is_cancelled() {
            let (room, asked_at) = (
                self.settings.max_probes.get() - leased.len(),
                Instant::now(),
            );
            let claimed = self
                .catalog
                .claim(
                    kinds,
                    room.min(MAX_CLAIM),
                    self.settings.max_probes_per_host.get(),
                    lease,
                )
                .await;
            let more_are_due = claimed.as_ref().is_ok_and(|jobs| jobs.len() == MAX_CLAIM);
            match claimed {
                Ok(jobs) => leased.extend(
                    jobs.into_iter()
                        .map(|job| (tasks.spawn(self.clone().carry_out(job.clone())).id(), job)),
                ),
                Err(error) if until_idle => return Err(error),
                Err(error) => {
                    tracing::warn!(%error, "Jobs could not be taken.");
                    sleep(Duration::from_secs(2)).await;
                }
            }
            if until_idle && leased.is_empty() && asked_at > retries_until {
                break;
            }
            sleep(CLAIM_PAUSE).await;
            let mut ended = tokio::select! {
                Some(ended) = tasks.join_next_with_id() => Some(ended),
                _ = heartbeat.tick(), if !leased.is_empty() => {
                    if let Err(error) = self.catalog.renew(&leased.values().cloned().collect::<Vec<_>>(), lease).await {
                        tracing::warn!(%error, "Leases could not be renewed.");
                    }
                    None
                }
                _ = changes.changed(), if leased.is_empty() => None,
                () = sleep(if more_are_due { Duration::ZERO } else { POLL }) => None,
                () = stop.cancelled() => None,
            };
            while let Some(result) = ended {
                let (id, retry_at) = result.unwrap_or_else(|panic| (panic.id(), None));
                leased.remove(&id);
                retries_until = retry_at.into_iter().fold(retries_until, Ord::max);
                ended = tasks.try_join_next_with_id();
            }
        }
        tasks.shutdown().await;
        if leased.is_empty() {
            Ok(())
        } else {
            self.catalog
                .release(&leased.into_values().collect::<Vec<_>>(), Duration::ZERO)
                .await
        }
    }

    /// Returns when the job is wanted again, if it only had to make way for a moment.
    async fn carry_out(self: Arc<Self>, job: Job) -> Option<Instant> {
        let next = match job.kind {
            _ if job.attempts >= MAX_ATTEMPTS && job.kind == JobKind::Crawl => {
                Ok(Next::Finish(Some(Timer::after(DAY))))
            }
            JobKind::Crawl => Box::pin(self.crawl(&job)).await,
            JobKind::Proof => Box::pin(self.check_proof(&job)).await,
            JobKind::Facts => Box::pin(self.gather_facts(&job)).await,
            JobKind::Mirror => Box::pin(self.pull(&job)).await,
            JobKind::Webhook => Box::pin(self.deliver(&job)).await,
            JobKind::Sandbox => Box::pin(self.run_package(&job)).await,
        };
        let next = next.unwrap_or_else(|error| {
            tracing::warn!(%error, kind = %job.kind, "A job failed, and will be tried again.");
            Next::Retry(MINUTE / 2)
        });
        let stored = match next {
            Next::Done => Ok(()),
            Next::Finish(timer) => self.catalog.finish(&job, timer).await,
            Next::Retry(wait) => self.catalog.release(std::slice::from_ref(&job), wait).await,
        };
        if let Err(error) = stored {
            tracing::warn!(%error, kind = %job.kind, "A job could not be ended; its lease will run out.");
        }
        match next {
            Next::Retry(wait) if job.kind == JobKind::Crawl && wait < MINUTE / 4 => {
                Some(Instant::now() + wait)
            }
            _ => None,
        }
    }
}
