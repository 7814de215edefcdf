//! Curated sub-registries. Their members are worked out inside the write that affects them, so a
//! changed server is never served, not even for a moment.
//!
//! The rules are in `mcpdex-holds`. This module loads the facts, calls them, and stores the result.

mod act;
mod allow_list;
mod apply;
mod approve;
mod background;
mod decisions;
mod facts;
mod member_rows;
mod members;
mod queue;
mod references;
mod requests;
mod review;
mod selection;
mod served;
mod unfinished;
mod unlisted;
mod upgrade;

pub use act::{Act, Ruling};
pub use apply::{Applied, ApplyMode};
pub use approve::{Approved, ExpectedDigest};
pub use background::Background;
use mcpdex_model::{
    Digest, Slug,
    collection::{Amendments, CollectionAccess, CollectionSpec, Selector},
    json,
};
pub use members::{HoldSummary, Member, MemberFilter, MemberState};
pub use queue::{QueueItem, QueuePage};
pub use requests::{OfferSummary, RequestReview, RequestedServer, ServerPlacement};
pub use review::{ReviewPage, ReviewRange};
pub use served::NamesToSearch;

use crate::{Catalog, Result, sql::On, tx::Tx};

#[derive(Debug, Clone)]
pub struct Collection {
    /// As it is in force: its file, with what approvers have added and removed.
    pub spec: CollectionSpec,
    amendments: Amendments,
    /// Those of its selectors that are there only because a request was approved.
    beyond_file: Vec<Selector>,
    secret: String,
    /// Its file is being applied in steps, or was when the process ended.
    is_unfinished: bool,
}

impl Collection {
    fn new(file: CollectionSpec, amendments: Amendments, secret: String) -> Self {
        let beyond_file = amendments.missing_from(&file).cloned().collect();
        Self {
            spec: amendments.over(file),
            amendments,
            beyond_file,
            secret,
            is_unfinished: false,
        }
    }

    /// What follows `/c/` in its URL.
    pub fn key(&self) -> String {
        match self.spec.access {
            CollectionAccess::Link => format!("{}~{}", self.spec.slug, self.secret),
            _ => self.spec.slug.to_string(),
        }
    }

    /// Whether a URL with this key needs no token. Digests are compared, so that timing tells nothing.
    pub fn opens_to(&self, key: &str) -> bool {
        self.spec.access != CollectionAccess::Token
            && Digest::of(key.as_bytes()) == Digest::of(self.key().as_bytes())
    }
}

const SELECT: &str =
    "SELECT spec, amendments, secret, unfinished IS NOT NULL AS is_unfinished FROM collections";

#[derive(sqlx::FromRow)]
struct CollectionRow {
    spec: String,
    amendments: String,
    secret: String,
    is_unfinished: bool,
}

impl CollectionRow {
    fn parse(self) -> Result<Collection> {
        let amendments: Amendments = serde_json::from_str(&self.amendments)?;
        let file = serde_json::from_str(&self.spec)?;
        Ok(Collection {
            is_unfinished: self.is_unfinished,
            ..Collection::new(file, amendments, self.secret)
        })
    }
}

async fn fetch_all(on: On<'_>) -> Result<Vec<Collection>> {
    let query = sql!(SELECT).push(" ORDER BY slug");
    let rows: Vec<CollectionRow> = query.all(on).await?;
    rows.into_iter().map(CollectionRow::parse).collect()
}

async fn fetch_one(slug: &Slug, on: On<'_>) -> Result<Option<Collection>> {
    let query = sql!(SELECT).bind(" WHERE slug = ", slug);
    let row: Option<CollectionRow> = query.optional(on).await?;
    row.map(CollectionRow::parse).transpose()
}

impl Tx {
    /// Returns the collection as it is then in force. The caller has to decide the names concerned.
    async fn store_amendments(&mut self, collection: &Collection) -> Result<CollectionSpec> {
        let slug = &collection.spec.slug;
        let update = sql!(
            "UPDATE collections SET amendments = ? WHERE slug = ?",
            json::to_string(&collection.amendments),
            slug,
        );
        update.run(&mut *self).await?;
        Ok(self.existing_collection(slug).await?.spec)
    }
}

impl Catalog {
    pub async fn collections(&self) -> Result<Vec<Collection>> {
        fetch_all(self.into()).await
    }

    pub async fn collection(&self, slug: &Slug) -> Result<Option<Collection>> {
        fetch_one(slug, self.into()).await
    }
}
