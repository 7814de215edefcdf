//! One endpoint in, one [`Observation`] out. A probe lists what a server offers; it never calls a
//! tool, reads a resource or registers a client.

mod budget;
mod card;
mod challenge;
mod fault;
mod http;
mod listing;
mod old_sse;
mod remote;
pub mod report;
mod rpc;
mod settings;
mod sign_in;
mod stdio;
mod streamable;

use std::time::Duration;

use mcpdex_model::{Observation, observation::TransportKind};
use mcpdex_net::{Net, NetError, Reach};
pub use rpc::{LEGACY_REVISIONS, MODERN_REVISION};
pub use settings::{ProbeSettings, parse_header};
pub use stdio::spawn_piped;

/// Cheap to clone. Clones share one allowance of memory.
#[derive(Clone)]
pub struct Prober {
    net: Net,
    settings: ProbeSettings,
    pool: budget::Pool,
}

pub struct Target {
    pub url: String,
    pub reach: Reach,
    /// What is tried first. It may be wrong.
    pub declared: Option<TransportKind>,
    /// Credentials of whoever runs the probe. They go to the endpoint's origin alone.
    pub headers: Vec<(String, String)>,
    /// The last observation, which stands wherever this probe cannot do better.
    pub earlier: Option<Observation>,
    /// Trust `earlier` for the era, the card and the sign-in metadata while they seem to hold.
    pub routine: bool,
}

impl Target {
    pub fn new(url: impl Into<String>, reach: Reach) -> Self {
        Self {
            url: url.into(),
            reach,
            declared: None,
            headers: Vec::new(),
            earlier: None,
            routine: false,
        }
    }
}

pub struct Probed {
    pub observation: Observation,
    /// The server's `Retry-After`.
    pub retry_after: Option<Duration>,
    /// The server's `ttlMs` for its tools.
    pub fresh_for: Option<Duration>,
    /// The failure below HTTP that decided the outcome, which may be ours.
    pub net_error: Option<NetError>,
    /// Other probes held the memory that this one needed, so its result says nothing of the server.
    pub starved: bool,
}

impl Prober {
    pub fn new(net: Net, settings: ProbeSettings) -> Self {
        Self {
            pool: budget::Pool::new(&settings),
            net,
            settings,
        }
    }

    pub fn settings(&self) -> &ProbeSettings {
        &self.settings
    }

    pub async fn probe(&self, target: &Target) -> Probed {
        remote::probe(self, target).await
    }
}

/// Ends on SIGINT or SIGTERM.
pub async fn interrupted() {
    #[cfg(unix)]
    if let Ok(mut terminate) =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())
    {
        tokio::select! {
            _ = terminate.recv() => return,
            _ = tokio::signal::ctrl_c() => return,
        }
    }
    let _ = tokio::signal::ctrl_c().await;
}
