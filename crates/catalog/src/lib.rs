//! The rules of the catalogue and all of its SQL, written once for SQLite and PostgreSQL.
//!
//! Each module adds the methods for its subject to [`Catalog`]. A write takes a `Tx`, which holds
//! the one write lock: it loads what it needs, asks a pure function what to do, stores the answer,
//! logs the change and commits. `status.rs` is a short example.

#[macro_use]
mod sql;

mod advisories;
mod announce;
mod assessment;
mod audit;
mod availability;
mod backup;
mod blocks;
mod collections;
mod comparisons;
mod copy;
mod crawl_results;
mod db;
mod epoch;
mod erasure;
mod error;
mod export;
mod facts;
mod import;
mod jobs;
mod list;
mod log;
mod logins;
mod lookup;
mod mirror;
mod moderation;
mod namespaces;
mod observation_text;
mod observations;
mod overview;
mod owned;
mod party;
mod previews;
mod publish;
mod random;
mod read;
mod recent_comparisons;
mod recording;
mod reports;
mod retention;
mod room;
mod schedule;
mod sessions;
mod status;
mod successor;
#[cfg(test)]
mod testing;
mod tokens;
mod tool_lists;
mod trust;
mod tx;
mod versions;
mod webhooks;

use std::{path::Path, sync::Arc, time::Duration};

pub use advisories::{AdvisoryDates, DumpState};
pub use assessment::Recorded;
pub use audit::{AuditFilter, AuditPage, AuditScope};
pub use availability::{AVAILABILITY_DAYS, DailyAvailability, HealthyEndpoint};
pub use collections::{
    Act, Applied, ApplyMode, Approved, Background, Collection, ExpectedDigest, HoldSummary, Member,
    MemberFilter, MemberState, NamesToSearch, OfferSummary, QueueItem, QueuePage, RequestReview,
    RequestedServer, ReviewPage, ReviewRange, Ruling, ServerPlacement,
};
pub use comparisons::ExcerptBudget;
pub use error::{CatalogError, Result};
pub use export::{Export, ExportForm};
pub use facts::StoredFacts;
pub use import::ImportCounts;
pub use jobs::{Job, JobKind, Queue, Timer};
pub use list::{ListFilter, NewNames};
pub use log::{FilteredChanges, Freshness, HistoryPage, Moment, NameSlot, Position};
pub use lookup::LookupScope;
pub use mcpdex_holds::{Gravity, Placement, Rejection};
pub use mirror::{Mirror, MirrorSource, MirrorState, Pull};
pub use moderation::{Moderation, ModerationAction, ModerationTarget};
pub use namespaces::{DomainProof, ProofCheck, StoredNamespace};
pub use observation_text::{ListedItem, ListedObservation, ObservationText};
pub(crate) use observations::StoredObservation;
pub use overview::{HeldVersion, VersionSummary};
pub use owned::{BriefObservation, BriefReport};
pub use previews::{Preview, Previews};
pub use publish::Publication;
pub use reports::{SandboxScope, SandboxTarget};
pub use schedule::{CrawlExtent, CrawlScope, DeclaredRemote, Sweep};
pub use sessions::{SessionInfo, StartedSession};
pub use status::StatusChange;
pub use tokens::{IssuedToken, TokenInfo};
use tokio::{
    runtime::Handle,
    sync::{Mutex, watch},
};
pub use versions::{ListedVersion, StoredVersion, VersionWalk};
pub use webhooks::{NewWebhook, Webhook, WebhookFilter, WebhookOwner};

/// How often a process looks for the writes of other processes.
const POLL_INTERVAL: Duration = Duration::from_millis(150);
const PAUSE_AFTER_FAILED_POLL: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub versions_per_name: usize,
    /// For each namespace. `None` lifts the limit.
    pub new_names_per_day: Option<usize>,
    /// Requests to collections, from each person. `None` lifts the limit.
    pub asks_per_day: Option<usize>,
    /// How many of an entry's remotes can have observations, and how many of its packages.
    pub subjects_per_entry: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            versions_per_name: 10_000,
            new_names_per_day: Some(200),
            asks_per_day: None,
            subjects_per_entry: 16,
        }
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Catalog {
    db: db::Db,
    limits: Limits,
    position: Arc<watch::Sender<Position>>,
    comparison_turns: Arc<comparisons::Turns>,
    recent_comparisons: Arc<recent_comparisons::RecentComparisons>,
    package_names: Arc<lookup::PackageNames>,
    freshness: Arc<Freshness>,
    rooms: Arc<room::Rooms>,
    crawl_results: Arc<crawl_results::CrawlResults>,
    /// The runtime that opened it.
    foreground: Handle,
    /// Only the catalogue of [`Catalog::for_background`] has it.
    background_turn: Option<Arc<Mutex<()>>>,
}

impl Catalog {
    /// Opens the database at `url`, or else a SQLite file in `data`, and brings its schema up to
    /// date.
    pub async fn open(data: &Path, url: Option<&str>, limits: Limits) -> Result<Self> {
        let catalog = Self {
            db: db::Db::open(data, url).await?,
            limits,
            position: Arc::new(watch::Sender::new(Position::default())),
            comparison_turns: Arc::default(),
            recent_comparisons: Arc::default(),
            package_names: Arc::default(),
            freshness: Arc::default(),
            rooms: Arc::default(),
            crawl_results: Arc::default(),
            foreground: Handle::current(),
            background_turn: None,
        };

        catalog.ensure_epoch().await?;
        catalog.refresh_position().await?;
        catalog.fill_lookup_keys().await?;
        catalog.convert_copied_approvals().await?;
        Ok(catalog)
    }

    /// The same catalogue with read connections of its own, and whose writes let requests go first.
    pub fn for_background(&self) -> Self {
        Self {
            db: self.db.clone().for_background(),
            background_turn: Some(Arc::default()),
            ..self.clone()
        }
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// Notices the writes of other processes. It never returns.
    pub async fn watch_others(&self) {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if let Err(error) = self.refresh_position().await {
                tracing::warn!(%error, "The change log could not be read.");
                tokio::time::sleep(PAUSE_AFTER_FAILED_POLL).await;
            }
        }
    }

    pub async fn close(&self) {
        self.db.close().await;
    }
}
