//! Requests to let a server into a collection: reading them, and who may see what of them.
//!
//! A request's row says what was asked for. Who asked and why is in the audit records.

mod ask;
mod decide;
mod listings;
mod own;
mod pin;
mod review;

use mcpdex_holds::{Placement, State};
use mcpdex_model::{
    ServerName, Slug, Timestamp, Version,
    audit::{Actor, Caller},
    collection::Selector,
    request::{Ask, Request, RequestState},
};
pub use review::{OfferSummary, RequestReview, RequestedServer};

use self::review::Proposal;
use super::{Collection, facts::FactsLoader, member_rows};
use crate::{
    Catalog, CatalogError, Result,
    error::parse_text,
    sql::{On, Sql},
};

/// A list shows this many of each request's asks.
const ASKS_IN_A_LIST: usize = 20;
/// A request takes no more asks than this, so that its review can show them all.
const MAX_ASKS: usize = 500;

/// Where a server stands in one collection.
#[derive(Debug)]
pub struct ServerPlacement {
    pub collection: Collection,
    pub placement: Placement,
    /// The highest version that is served.
    pub served_version: Option<Version>,
    /// The latest version, if a request has pinned another.
    pub newer_version: Option<Version>,
    /// The newest request for it that the caller may see.
    pub request: Option<Request>,
}

impl ServerPlacement {
    pub fn can_be_requested(&self) -> bool {
        self.placement
            .obstacle(self.newer_version.as_ref())
            .is_none()
    }
}

#[derive(sqlx::FromRow)]
struct RequestRow {
    id: String,
    #[sqlx(try_from = "String")]
    name: ServerName,
    unlisted: Option<String>,
    state: String,
    version: Option<String>,
    digest: Option<String>,
    decision: Option<String>,
}

#[derive(sqlx::FromRow)]
struct AskRow {
    at: i64,
    actor: String,
    actor_name: Option<String>,
    reason: String,
}

impl RequestRow {
    /// The start of a query for a collection's rows.
    fn select(slug: &Slug) -> Sql {
        sql!(
            "SELECT id, name, unlisted, state, version, digest, decision FROM requests
             WHERE slug = ?",
            slug
        )
    }

    fn is_open(&self) -> bool {
        self.state == RequestState::Open.as_str()
    }

    fn unlisted(&self) -> Result<Option<Selector>> {
        let parsed = self.unlisted.as_deref().map(serde_json::from_str);
        Ok(parsed.transpose()?)
    }
}

impl From<AskRow> for Ask {
    fn from(row: AskRow) -> Self {
        Self {
            at: Timestamp(row.at),
            by: Actor {
                id: row.actor,
                name: row.actor_name,
            },
            reason: row.reason,
        }
    }
}

/// The rows that the caller may see: all for an approver, and for others those they asked for.
fn visible_rows(collection: &Collection, caller: &Caller) -> Sql {
    let rows = RequestRow::select(&collection.spec.slug);
    if caller.may_decide(&collection.spec) {
        return rows;
    }
    rows.append(sql!(
        " AND id IN (SELECT request FROM audit WHERE action = 'asked' AND actor = ?)",
        &caller.actor.id,
    ))
}

/// Completes a query of the asks that the caller may see.
fn visible_asks(select: &'static str, id: &str, collection: &Collection, caller: &Caller) -> Sql {
    let asks = sql!(select).bind(" FROM audit WHERE action = 'asked' AND request = ", id);
    if caller.may_decide(&collection.spec) {
        asks
    } else {
        asks.bind(" AND actor = ", &caller.actor.id)
    }
}

impl Catalog {
    /// The open ones first, and then the newest.
    pub async fn requests(
        &self,
        collection: &Collection,
        caller: &Caller,
        state: Option<RequestState>,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<Request>> {
        let mut query = visible_rows(collection, caller);
        if let Some(state) = state {
            query = query.bind(" AND state = ", state.as_str());
        }
        let query = query
            .push(" ORDER BY state <> 'open', opened_at DESC, id")
            .limit(limit)
            .bind(" OFFSET ", offset);

        let mut requests = Vec::new();
        for row in query.all(self).await? {
            requests.push(self.read_request(collection, caller, row).await?);
        }
        Ok(requests)
    }

    /// To a caller who may not see it, it does not exist.
    pub async fn request(
        &self,
        collection: &Collection,
        id: &str,
        caller: &Caller,
    ) -> Result<Request> {
        let row = self.visible_row(collection, id, caller).await?;
        self.read_request(collection, caller, row).await
    }

    /// Where the server stands in every collection. Whoever reads the catalogue may see them all.
    pub async fn placements(
        &self,
        name: &ServerName,
        caller: Option<&Caller>,
    ) -> Result<Vec<ServerPlacement>> {
        let mut placements = Vec::new();
        for collection in self.collections().await? {
            placements.push(self.placement(&collection, name, caller).await?);
        }
        Ok(placements)
    }

    pub async fn placement(
        &self,
        collection: &Collection,
        name: &ServerName,
        caller: Option<&Caller>,
    ) -> Result<ServerPlacement> {
        let request = match caller {
            Some(caller) => self.newest_request(collection, name, caller).await?,
            None => None,
        };
        let members = member_rows::fetch(&collection.spec.slug, name, self.into()).await?;
        let latest = members.iter().find(|stored| stored.is_latest);

        Ok(ServerPlacement {
            placement: collection.placement(name, &members),
            served_version: latest.map(|latest| latest.member.version.clone()),
            newer_version: collection.newer_version(name, self.into()).await?,
            request,
            collection: collection.clone(),
        })
    }

    async fn newest_request(
        &self,
        collection: &Collection,
        name: &ServerName,
        caller: &Caller,
    ) -> Result<Option<Request>> {
        let query = visible_rows(collection, caller)
            .bind(" AND name = ", name)
            .push(" ORDER BY opened_at DESC");
        match query.limit(1).optional(self).await? {
            Some(row) => Ok(Some(self.read_request(collection, caller, row).await?)),
            None => Ok(None),
        }
    }

    async fn visible_row(
        &self,
        collection: &Collection,
        id: &str,
        caller: &Caller,
    ) -> Result<RequestRow> {
        let query = visible_rows(collection, caller).bind(" AND id = ", id);
        let row = query.optional(self).await?;
        row.ok_or_else(|| CatalogError::NoSuchRequest(collection.spec.slug.clone()))
    }

    async fn read_request(
        &self,
        collection: &Collection,
        caller: &Caller,
        row: RequestRow,
    ) -> Result<Request> {
        let mut facts = FactsLoader::new(Timestamp::now());
        let proposal = Proposal::of_open(collection, &row, &mut facts, self.into()).await?;
        self.with_asks(collection, caller, row, proposal.as_ref(), ASKS_IN_A_LIST)
            .await
    }

    async fn with_asks(
        &self,
        collection: &Collection,
        caller: &Caller,
        row: RequestRow,
        proposal: Option<&Proposal>,
        max_asks: usize,
    ) -> Result<Request> {
        let asks_of = |select| visible_asks(select, &row.id, collection, caller);
        let query = asks_of("SELECT at, actor, actor_name, reason").push(" ORDER BY id");
        let asks: Vec<AskRow> = query.limit(max_asks).all(self).await?;
        let asks: Vec<Ask> = asks.into_iter().map(Ask::from).collect();
        let ask_count = asks_of("SELECT COUNT(*)").count(self).await?;
        let Some(first) = asks.first().cloned() else {
            return Err(CatalogError::NoSuchRequest(collection.spec.slug.clone()));
        };

        let unlisted = row.unlisted()?;
        let decided_version = row.version.as_deref().map(parse_text).transpose()?;
        let decided_digest = row.digest.as_deref().map(parse_text).transpose()?;
        let decision = row.decision.as_deref().map(serde_json::from_str);
        Ok(Request {
            collection: collection.spec.slug.clone(),
            state: parse_text(&row.state)?,
            url: unlisted.as_ref().and_then(|selector| selector.url.clone()),
            package: unlisted
                .as_ref()
                .and_then(|selector| selector.package.clone()),
            args: unlisted.map(|selector| selector.args).unwrap_or_default(),
            version: proposal.map(Proposal::version).cloned().or(decided_version),
            digest: proposal.map(Proposal::digest).cloned().or(decided_digest),
            requested_by: first.by.label().to_owned(),
            requested_at: first.at,
            reason: first.reason,
            asks,
            ask_count,
            decision: decision.transpose()?,
            id: row.id,
            name: row.name,
        })
    }
}

impl Collection {
    fn placement(&self, name: &ServerName, members: &[member_rows::StoredMember]) -> Placement {
        let states: Vec<State> = members.iter().map(|stored| stored.member.state).collect();
        Placement::of(name, &self.spec, &self.amendments, &states)
    }

    /// Why no approver could let the server in now, in words.
    async fn obstacle(&self, name: &ServerName, mut on: On<'_>) -> Result<Option<&'static str>> {
        let members = member_rows::fetch(&self.spec.slug, name, on.again()).await?;
        let newer_version = self.newer_version(name, on).await?;
        Ok(self
            .placement(name, &members)
            .obstacle(newer_version.as_ref()))
    }
}
