//! Probes one MCP server and returns an [`Observation`] of it.
//!
//! A probe lists what a server offers. It never calls a tool, reads a resource or registers a
//! client. Start reading at `remote` for the probe of a URL, and at `program` for the probe of a
//! local program.
//!
//! MCP has two eras. A *legacy* server is greeted with `initialize`, and a *modern* one with
//! `server/discover`. A *dual* server understands both. A *greeting* is the result of either.

mod budget;
mod card;
mod challenge;
mod diagnosis;
mod error;
mod http;
mod lists;
mod oauth;
mod old_sse;
mod posting;
mod process;
mod program;
mod remote;
pub mod report;
mod resumption;
mod rpc;
mod settings;
mod sign_in;
mod stdio;
mod streamable;
mod transport;

use std::time::Duration;

use mcpdex_model::{Observation, observation::TransportKind};
use mcpdex_net::{Net, NetError, Reach};

pub use process::{interrupted, spawn_piped};
pub use rpc::{LEGACY_REVISIONS, MODERN_REVISION};
pub use settings::{ProbeSettings, parse_header};

/// Runs probes. It is cheap to clone, and all clones share one limit on memory.
#[derive(Clone)]
pub struct Prober {
    net: Net,
    settings: ProbeSettings,
    pool: budget::Pool,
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
}

/// A URL to probe, and what is already known about it.
pub struct Target {
    pub url: String,
    pub reach: Reach,
    /// The transport that the entry declares. It is tried first, and may be wrong.
    pub declared: Option<TransportKind>,
    /// The credentials of whoever runs the probe. They go only to the endpoint's origin.
    pub headers: Vec<(String, String)>,
    /// The last observation. Its card and sign-in metadata are kept if they cannot be fetched now.
    pub earlier: Option<Observation>,
    /// Save requests: take the era, the card and the sign-in metadata from `earlier`, as long as
    /// nothing contradicts them.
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

/// The result of probing a URL.
pub struct Probed {
    pub observation: Observation,
    /// The server's `Retry-After`.
    pub retry_after: Option<Duration>,
    /// The server's `ttlMs` for its tools.
    pub fresh_for: Option<Duration>,
    /// The network error that decided the outcome. The fault may be ours and not the server's.
    pub net_error: Option<NetError>,
    /// Other probes held the memory that this one needed, so the result says nothing of the server.
    pub starved: bool,
    /// The result keeps the memory that the probe borrowed, so that few large ones wait to be stored.
    budget: Option<budget::Budget>,
}
