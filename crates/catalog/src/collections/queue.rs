//! What waits for an approver: open requests and holds, the gravest first.

use mcpdex_holds::{Gravity, Hold};
use mcpdex_model::{
    ServerName, Slug, Timestamp,
    audit::Caller,
    collection::{CollectionSpec, Selector},
    observation::Observed,
};
use serde::Serialize;
use utoipa::ToSchema;

use super::Collection;
use crate::{Catalog, Result, error::parse_text};

#[derive(Debug)]
pub struct QueuePage {
    pub items: Vec<QueueItem>,
    /// On all pages together.
    pub total: usize,
}

/// An open request, or a hold.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueueItem {
    #[schema(value_type = String)]
    pub collection: Slug,
    #[schema(value_type = String)]
    pub name: ServerName,
    /// The URL or package of a server that no registry lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    pub gravity: Gravity,
    /// When it began to wait.
    pub since: Timestamp,
    /// The id of the request. A hold has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// How often it was asked for. It is 0 for a hold.
    pub ask_count: usize,
    /// Why it is held. A request has none.
    pub causes: Vec<String>,
}

#[derive(sqlx::FromRow)]
struct HeldRow {
    #[sqlx(try_from = "String")]
    name: ServerName,
    gravity: Option<String>,
    written_at: i64,
}

#[derive(sqlx::FromRow)]
struct OpenRow {
    id: String,
    #[sqlx(try_from = "String")]
    name: ServerName,
    unlisted: Option<String>,
    opened_at: i64,
    observed: Option<String>,
}

impl Catalog {
    pub async fn collections_decided_by(&self, caller: &Caller) -> Result<Vec<Collection>> {
        let mut collections = self.collections().await?;
        collections.retain(|collection| caller.may_decide(&collection.spec));
        Ok(collections)
    }

    /// Of all the collections in which the caller decides. Among equals, the oldest comes first.
    pub async fn approval_queue(
        &self,
        caller: &Caller,
        offset: usize,
        limit: usize,
    ) -> Result<QueuePage> {
        let mut all = Vec::new();
        for collection in self.collections_decided_by(caller).await? {
            all.extend(self.open_requests(&collection.spec.slug).await?);
            all.extend(self.waiting_holds(&collection.spec).await?);
        }
        all.sort_by_key(|item| (item.gravity, item.since));

        let total = all.len();
        let mut items: Vec<QueueItem> = all.into_iter().skip(offset).take(limit).collect();
        for item in &mut items {
            self.add_details(item).await?;
        }
        Ok(QueuePage { items, total })
    }

    async fn open_requests(&self, slug: &Slug) -> Result<Vec<QueueItem>> {
        let query = sql!(
            "SELECT r.id, r.name, r.unlisted, r.opened_at, v.observed
             FROM requests r
             LEFT JOIN versions v ON v.name = r.name AND v.is_latest
             WHERE r.slug = ? AND r.state = 'open' ORDER BY r.name",
            slug,
        );

        let mut items = Vec::new();
        for row in query.all::<OpenRow>(self).await? {
            let observed = row
                .observed
                .as_deref()
                .map(serde_json::from_str::<Observed>);
            let has_warning = observed
                .transpose()?
                .is_some_and(|seen| seen.safety_warning);
            let unlisted = row.unlisted.as_deref().map(serde_json::from_str);
            let unlisted: Option<Selector> = unlisted.transpose()?;

            items.push(QueueItem {
                collection: slug.clone(),
                name: row.name,
                subject: unlisted.and_then(|selector| selector.url.or(selector.package)),
                gravity: Gravity::of_request(has_warning),
                since: Timestamp(row.opened_at),
                request: Some(row.id),
                ask_count: 0,
                causes: Vec::new(),
            });
        }
        Ok(items)
    }

    async fn waiting_holds(&self, spec: &CollectionSpec) -> Result<Vec<QueueItem>> {
        if !spec.hold_on_change {
            return Ok(Vec::new());
        }
        let query = sql!(
            "SELECT name, gravity, written_at FROM members
             WHERE slug = ? AND is_candidate AND hold IS NOT NULL ORDER BY name",
            &spec.slug,
        );

        let mut items = Vec::new();
        for row in query.all::<HeldRow>(self).await? {
            let gravity = row.gravity.as_deref().map(parse_text).transpose()?;
            if gravity == Some(Gravity::Rejected) {
                continue;
            }
            items.push(QueueItem {
                collection: spec.slug.clone(),
                subject: spec.subject_of(&row.name).map(str::to_owned),
                name: row.name,
                gravity: gravity.unwrap_or(Gravity::Changed),
                since: Timestamp(row.written_at),
                request: None,
                ask_count: 0,
                causes: Vec::new(),
            });
        }
        Ok(items)
    }

    /// These are read only for the items of one page.
    async fn add_details(&self, item: &mut QueueItem) -> Result<()> {
        if let Some(id) = &item.request {
            let asks = sql!(
                "SELECT COUNT(*) FROM audit WHERE action = 'asked' AND request = ?",
                id
            );
            item.ask_count = asks.count(self).await?;
            return Ok(());
        }

        let hold = sql!(
            "SELECT hold FROM members
             WHERE slug = ? AND name = ? AND is_candidate AND hold IS NOT NULL",
            &item.collection,
            &item.name,
        );
        if let Some(hold) = hold.json::<Hold>(self).await? {
            item.causes = hold.departure.causes_in_words();
        }
        Ok(())
    }
}
