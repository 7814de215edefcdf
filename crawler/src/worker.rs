//! The worker's loop: it takes jobs from the queue, and renews their leases while they run.

use std::{collections::HashMap, sync::Arc, time::Duration};

use mcpdex_catalog::{Job, JobKind, Result};
use tokio::{
    task::{self, JoinError, JoinSet},
    time::{Instant, MissedTickBehavior, interval, sleep},
};
use tokio_util::sync::CancellationToken;

use crate::{Worker, mirror::LEASE_POLL};

/// How often to look for jobs that another process queued without a change in the log.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Jobs are claimed a few at a time, so that their requests and their results are spread out.
const MAX_JOBS_PER_CLAIM: usize = 16;
const PAUSE_BETWEEN_CLAIMS: Duration = Duration::from_millis(40);
const PAUSE_AFTER_FAILED_CLAIM: Duration = Duration::from_secs(2);
const RENEWALS_PER_LEASE: u32 = 4;

/// When the loop ends.
#[derive(Clone, Copy, PartialEq)]
enum Until {
    /// Only when it is told to stop.
    Stopped,
    /// Also when no job is running or due.
    Idle,
}

impl Worker {
    /// Works until `stop`, then hands its leases back.
    pub async fn run(self: Arc<Self>, stop: CancellationToken) -> anyhow::Result<()> {
        self.log_crawl_extent().await;
        self.make_sources_due().await?;

        let mut scheduler = self.start_scheduler().await?;
        self.enqueue_everything().await;
        self.work(&self.job_kinds(), Until::Stopped, &stop).await?;

        scheduler.shutdown().await?;
        Ok(())
    }

    /// Does what is due, and fails if a mirror or the advisories could not be updated.
    pub async fn run_once(self: Arc<Self>, stop: CancellationToken) -> anyhow::Result<()> {
        self.make_sources_due().await?;

        // Mirrors go first, so that the entries that they bring are crawled too.
        self.pull_each_source_once(&stop).await?;

        let mut other_kinds = self.job_kinds();
        other_kinds.retain(|kind| *kind != JobKind::Mirror);
        self.log_crawl_extent().await;
        self.enqueue_all_but_mirrors().await?;
        self.work(&other_kinds, Until::Idle, &stop).await?;

        if !stop.is_cancelled() {
            for source in &self.mirrors {
                source.check_last_pull()?;
            }
        }
        self.check_advisories().await
    }

    /// A worker that was killed still holds its pull, so this waits for as long as a lease lasts.
    async fn pull_each_source_once(self: &Arc<Self>, stop: &CancellationToken) -> Result<()> {
        let deadline = Instant::now() + self.settings.lease + LEASE_POLL;
        let mut waiting = self.sources_not_pulled();
        let mut has_said_so = false;

        while !waiting.is_empty() && !stop.is_cancelled() {
            let is_last_try = Instant::now() > deadline;
            self.enqueue_pulls_now(waiting).await?;
            self.work(&[JobKind::Mirror], Until::Idle, stop).await?;

            waiting = self.sources_not_pulled();
            if waiting.is_empty() || is_last_try || stop.is_cancelled() {
                break;
            }
            if !has_said_so {
                let sources = waiting.join(", ");
                tracing::info!(
                    sources,
                    "Another worker holds a pull; waiting for its lease."
                );
                has_said_so = true;
            }
            sleep(LEASE_POLL).await;
        }
        Ok(())
    }

    async fn work(
        self: &Arc<Self>,
        kinds: &[JobKind],
        until: Until,
        stop: &CancellationToken,
    ) -> Result<()> {
        let mut running = RunningJobs::new();
        let mut changes = self.catalog.subscribe();
        let mut heartbeat = interval(self.settings.lease / RENEWALS_PER_LEASE);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);

        while !stop.is_cancelled() {
            let claimed_at = Instant::now();
            let jobs = self.claim(kinds, running.len(), until).await?;
            let more_are_due = jobs.len() == MAX_JOBS_PER_CLAIM;
            for job in jobs {
                running.start(self.clone(), job);
            }

            if until == Until::Idle && running.is_idle_since(claimed_at) {
                break;
            }

            sleep(PAUSE_BETWEEN_CLAIMS).await;
            let poll_after = if more_are_due {
                Duration::ZERO
            } else {
                POLL_INTERVAL
            };
            let is_busy = !running.is_empty();
            tokio::select! {
                () = running.remove_ended(), if is_busy => {}
                _ = heartbeat.tick(), if is_busy => self.renew_leases(&running).await,
                _ = changes.changed(), if !is_busy => {}
                () = sleep(poll_after) => {}
                () = stop.cancelled() => {}
            }
        }

        self.hand_back(running).await
    }

    /// A worker that runs until it is stopped outlasts a failure of the database.
    async fn claim(&self, kinds: &[JobKind], running: usize, until: Until) -> Result<Vec<Job>> {
        let room = self.settings.max_probes - running;
        let limit = room.min(MAX_JOBS_PER_CLAIM);
        let per_host = self.settings.max_probes_per_host;
        let lease = self.settings.lease;

        match self.catalog.claim(kinds, limit, per_host, lease).await {
            Err(error) if until == Until::Stopped => {
                tracing::warn!(%error, "Jobs could not be taken.");
                sleep(PAUSE_AFTER_FAILED_CLAIM).await;
                Ok(Vec::new())
            }
            result => result,
        }
    }

    async fn renew_leases(&self, running: &RunningJobs) {
        let jobs: Vec<Job> = running.jobs.values().cloned().collect();

        if let Err(error) = self.catalog.renew(&jobs, self.settings.lease).await {
            tracing::warn!(%error, "Leases could not be renewed.");
        }
    }

    /// Aborts the jobs, and lets another worker take them at once.
    async fn hand_back(&self, mut running: RunningJobs) -> Result<()> {
        running.tasks.shutdown().await;
        if running.is_empty() {
            return Ok(());
        }

        let jobs: Vec<Job> = running.jobs.into_values().collect();
        self.catalog.release(&jobs, Duration::ZERO).await
    }
}

/// The jobs that this worker has leased, each running as a task.
struct RunningJobs {
    tasks: JoinSet<Option<Instant>>,
    jobs: HashMap<task::Id, Job>,
    /// When the last of the crawls that were put off briefly is due again.
    last_retry_at: Instant,
}

impl RunningJobs {
    fn new() -> Self {
        Self {
            tasks: JoinSet::new(),
            jobs: HashMap::new(),
            last_retry_at: Instant::now(),
        }
    }

    fn len(&self) -> usize {
        self.jobs.len()
    }

    fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Whether nothing is running, and a claim at that time would have found every brief retry.
    fn is_idle_since(&self, claimed_at: Instant) -> bool {
        self.is_empty() && claimed_at > self.last_retry_at
    }

    fn start(&mut self, worker: Arc<Worker>, job: Job) {
        let task = self.tasks.spawn(worker.run_job(job.clone()));
        self.jobs.insert(task.id(), job);
    }

    /// Waits for a job to end, and then removes all that have ended. It is safe to cancel.
    async fn remove_ended(&mut self) {
        if let Some(ended) = self.tasks.join_next_with_id().await {
            self.remove(ended);
        }
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.remove(ended);
        }
    }

    fn remove(&mut self, ended: Result<(task::Id, Option<Instant>), JoinError>) {
        match ended {
            Ok((id, retry_at)) => {
                self.jobs.remove(&id);
                if let Some(retry_at) = retry_at {
                    self.last_retry_at = self.last_retry_at.max(retry_at);
                }
            }
            // The job panicked. Its lease is no longer renewed, so it will be taken again.
            Err(panic) => {
                self.jobs.remove(&panic.id());
            }
        }
    }
}
