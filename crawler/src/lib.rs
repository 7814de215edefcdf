//! All background work. Each piece is a job in the catalogue's queue, so any number of workers can
//! share it.
//!
//! `schedule` adds the jobs that are due to the queue. `worker` leases them, and `job` hands each
//! one to the module for its kind: `advisories`, `crawl`, `facts`, `mirror`, `proofs`, `sandbox` or
//! `webhooks`.

pub mod advisories;
mod crawl;
mod facts;
mod job;
pub mod mirror;
mod package_type;
mod proofs;
mod sandbox;
mod schedule;
mod settings;
mod webhooks;
mod worker;

use mcpdex_catalog::Catalog;
use mcpdex_net::Net;
use mcpdex_probe::Prober;
use mcpdex_verify::Verifier;
pub use sandbox::{SANDBOX_HELPER_COMMAND, run_sandbox_helper};
pub use settings::WorkerSettings;

use crate::{
    crawl::{AddressLimit, OutageDetector},
    facts::GitHubRateLimit,
    mirror::Source,
    sandbox::Sandbox,
};

/// Everything that the jobs of one process share.
pub struct Worker {
    catalog: Catalog,
    net: Net,
    prober: Prober,
    verifier: Verifier,
    settings: WorkerSettings,
    /// The public URL without a final slash, for the links in chat messages.
    site: String,
    mirrors: Vec<Source>,
    sandbox: Option<Sandbox>,
    address_limit: AddressLimit,
    outage_detector: OutageDetector,
    github_rate_limit: GitHubRateLimit,
    swept: parking_lot::Mutex<Option<schedule::Swept>>,
}

impl Worker {
    /// Fails if the settings cannot work, such as `--sandbox` on a machine that cannot isolate.
    pub async fn new(
        catalog: Catalog,
        net: Net,
        verifier: Verifier,
        settings: WorkerSettings,
        site: String,
    ) -> anyhow::Result<Self> {
        let mirrors = Source::all(&settings.mirror, &net)?;
        let sandbox = Sandbox::set_up(&settings.sandbox, &verifier).await?;

        Ok(Self {
            prober: Prober::new(net.clone(), settings.probe.clone()),
            address_limit: AddressLimit::new(settings.max_probes_per_address),
            outage_detector: OutageDetector::default(),
            github_rate_limit: GitHubRateLimit::default(),
            swept: Default::default(),
            catalog,
            net,
            verifier,
            settings,
            site,
            mirrors,
            sandbox,
        })
    }
}
