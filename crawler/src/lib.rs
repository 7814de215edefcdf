//! All background work. Each piece is a job in the catalogue's queue, so any number of workers can share it.

mod crawl;
mod facts;
mod health;
pub mod mirror;
mod proofs;
mod sandbox;
mod settings;
pub mod webhooks;
mod worker;

use mcpdex_catalog::Catalog;
use mcpdex_net::Net;
use mcpdex_probe::Prober;
use mcpdex_verify::Verifier;
pub use sandbox::{CONFINE_COMMAND, confine};
pub use settings::WorkerSettings;

pub struct Worker {
    catalog: Catalog,
    net: Net,
    prober: Prober,
    verifier: Verifier,
    settings: WorkerSettings,
    mirrors: Vec<mirror::Upstream>,
    sandbox: Option<sandbox::Sandbox>,
    addresses: crawl::Addresses,
    health: health::Health,
    github_pause: facts::Pause,
}

impl Worker {
    /// Fails if the settings cannot work, the sandbox's among them.
    pub async fn new(
        catalog: Catalog,
        net: Net,
        verifier: Verifier,
        settings: WorkerSettings,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            prober: Prober::new(net.clone(), settings.probe.clone()),
            mirrors: settings.mirror.upstreams(&net)?,
            sandbox: sandbox::Sandbox::set_up(&settings.sandbox, &verifier).await?,
            addresses: crawl::Addresses::default(),
            health: health::Health::default(),
            github_pause: facts::Pause::default(),
            catalog,
            net,
            verifier,
            settings,
        })
    }
}

/// Lengthens a wait by up to a tenth, so that what began together drifts apart.
fn jitter(wait: std::time::Duration) -> std::time::Duration {
    wait.mul_f64(1.0 + fastrand::f64() / 10.0)
}
