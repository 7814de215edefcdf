//! The rules of the catalogue and all of its SQL, written once for SQLite and PostgreSQL.

#[macro_use]
mod sql;

mod availability;
mod collections;
mod db;
mod error;
mod facts;
mod import;
mod jobs;
mod log;
mod mirror;
mod moderation;
mod namespaces;
mod news;
mod observations;
mod publish;
mod read;
mod recording;
mod reports;
mod schedule;
mod tokens;
mod transfer;
mod trust;
mod tx;
mod versions;
mod webhooks;

use std::{path::Path, sync::Arc, time::Duration};

pub use availability::{AVAILABILITY_DAYS, DailyAvailability, HealthyEndpoint};
pub use collections::{
    Applied, ApplyMode, Approved, Collection, ExpectedDigest, Member, MemberFilter, MemberState,
};
pub use error::{CatalogError, Result};
pub use facts::StoredFacts;
pub use import::ImportCounts;
pub use jobs::{Job, JobKind, Queue, Timer};
pub use log::Position;
pub use mirror::{Mirror, MirrorSource, MirrorState, Pull};
pub use moderation::{Moderation, ModerationAction, ModerationTarget};
pub use namespaces::{DomainProof, ProofCheck, StoredNamespace};
pub use observations::StoredObservation;
pub use publish::{Publication, StatusChange};
pub use read::{ListFilter, NewNames};
pub use recording::Recorded;
pub use reports::{SandboxScope, SandboxTarget};
pub use schedule::{CrawlExtent, CrawlScope, DeclaredRemote};
pub use tokens::{IssuedToken, TokenInfo};
use tokio::sync::watch;
pub use versions::StoredVersion;
pub use webhooks::{Webhook, WebhookFilter};

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub versions_per_name: usize,
    /// `None` lifts the limit.
    pub new_names_per_day: Option<usize>,
    /// Of remotes, and of packages.
    pub subjects_per_entry: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            versions_per_name: 10_000,
            new_names_per_day: Some(200),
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
}

impl Catalog {
    /// Opens the database at `url`, or else a SQLite file in `data`, and brings its schema up to date.
    pub async fn open(data: &Path, url: Option<&str>, limits: Limits) -> Result<Self> {
        let db = db::Db::open(data, url).await?;
        let catalog = Self {
            db,
            limits,
            position: Arc::new(watch::Sender::new(Position::default())),
        };
        // A new database has no row, and a restored one no epoch. Any other is opened without a write.
        if sql!("SELECT COUNT(*) FROM head WHERE epoch <> ''")
            .count(&catalog)
            .await?
            == 0
        {
            let draw = "INSERT INTO head (id, epoch, seq) VALUES (1, $1, 0) ON CONFLICT (id) DO UPDATE SET epoch = $1 WHERE head.epoch = ''";
            sql!(draw, tokens::random_hex(8)?).run(&catalog).await?;
        }
        catalog.refresh_position().await?;
        Ok(catalog)
    }

    /// The same catalogue with read connections of its own, so that no request queues behind a crawl.
    pub fn for_background(&self) -> Self {
        Self {
            db: self.db.clone().for_background(),
            ..self.clone()
        }
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    /// Notices the writes of other processes, for as long as it is polled.
    pub async fn watch_others(&self) {
        loop {
            tokio::time::sleep(Duration::from_millis(150)).await;
            if let Err(error) = self.refresh_position().await {
                tracing::warn!(%error, "The change log could not be read.");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }

    pub async fn close(&self) {
        self.db.close().await;
    }
}
