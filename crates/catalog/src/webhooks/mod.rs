//! A webhook is a position in the log, a filter and a receiver.

mod backlog;
mod owned;
mod scopes;

use mcpdex_model::{
    NamePattern, Timestamp,
    change::{Change, ChangeKind},
    collection::{CollectionSpec, collection_of, is_unlisted},
    grant::Grant,
    json, name,
    webhook::WebhookFormat,
};
use serde::{Deserialize, Serialize};

use crate::{
    Catalog, Result,
    error::parse_text,
    random::random_hex,
    sql::Sql,
    tx::{Tx, is_side_effect},
};

const ID_BYTES: usize = 6;

/// A change must pass all three lists. It passes one if it matches any value, or if it is empty.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WebhookFilter {
    pub kinds: Vec<ChangeKind>,
    pub names: Vec<NamePattern>,
    /// Not `Slug`s: a stored filter can hold any text, which then matches nothing.
    pub collections: Vec<String>,
}

impl WebhookFilter {
    /// `specs` are all the collections that exist.
    pub fn takes(&self, change: &Change, specs: &[CollectionSpec]) -> bool {
        self.takes_kind(change)
            && self.takes_name(&change.name)
            && self.takes_collection(change, specs)
    }

    fn takes_kind(&self, change: &Change) -> bool {
        if self.kinds.is_empty() {
            // Otherwise each new version would bring a second delivery, about the one before it.
            return !is_side_effect(change);
        }
        self.kinds.contains(&change.kind)
    }

    pub(crate) fn takes_name(&self, changed: &str) -> bool {
        let mut patterns = self.names.iter();
        self.names.is_empty() || patterns.any(|pattern| concerns_names(changed, pattern))
    }

    /// Only a webhook that names its collection hears of an unlisted server.
    pub(crate) fn takes_collection(&self, change: &Change, specs: &[CollectionSpec]) -> bool {
        let mut slugs = self.collections.iter();
        if is_unlisted(&change.name) {
            return slugs.any(|slug| collection_of(&change.name) == Some(slug.as_str()));
        }
        self.collections.is_empty() || slugs.any(|slug| concerns_collection(change, slug, specs))
    }
}

/// A change to a namespace concerns each name in it.
fn concerns_names(changed: &str, pattern: &NamePattern) -> bool {
    pattern.matches(changed) || name::namespace(pattern).eq_ignore_ascii_case(changed)
}

/// A change that names no collection concerns each that selects its server.
fn concerns_collection(change: &Change, slug: &str, specs: &[CollectionSpec]) -> bool {
    match &change.detail.collection {
        Some(collection) => collection == slug,
        None => specs
            .iter()
            .any(|spec| spec.slug == slug && spec.selector_for(&change.name).is_some()),
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub id: String,
    pub url: String,
    #[serde(skip)]
    pub secret: String,
    pub format: WebhookFormat,
    #[serde(flatten)]
    pub filter: WebhookFilter,
    /// The last change that was delivered or passed over.
    pub position: i64,
    /// Attempts in a row that failed.
    pub failures: i64,
    pub last_error: Option<String>,
    #[serde(rename = "stopped")]
    pub is_stopped: bool,
    /// `None` for a webhook of the operator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<WebhookOwner>,
}

/// The publisher who added a webhook for their own names.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WebhookOwner {
    pub id: String,
    #[serde(skip)]
    pub grant: Grant,
    pub added_at: Timestamp,
}

impl Webhook {
    /// `specs` are all the collections that exist.
    pub fn takes(&self, change: &Change, specs: &[CollectionSpec]) -> bool {
        if self.owner.is_some() && change.detail.collection.is_some() {
            return false;
        }

        // These two have nothing to tell a person.
        let is_wordless = matches!(change.kind, ChangeKind::Refreshed | ChangeKind::Redacted);
        if self.format.is_chat() && self.filter.kinds.is_empty() && is_wordless {
            return false;
        }
        self.filter.takes(change, specs)
    }

    pub fn note_delivery(&mut self, through: i64) {
        self.position = through;
        self.failures = 0;
        self.last_error = None;
    }

    pub fn stop(&mut self, why: String) {
        self.is_stopped = true;
        self.last_error = Some(why);
    }
}

#[derive(sqlx::FromRow)]
struct WebhookRow {
    id: String,
    url: String,
    secret: String,
    format: String,
    filter: String,
    position: i64,
    failures: i64,
    last_error: Option<String>,
    is_stopped: bool,
    owner: Option<String>,
    permissions: Option<String>,
    added_at: Option<i64>,
}

impl WebhookRow {
    fn parse(self) -> Result<Webhook> {
        let owner = match self.owner {
            Some(id) => Some(WebhookOwner {
                id,
                grant: serde_json::from_str(&self.permissions.unwrap_or_default())?,
                added_at: Timestamp(self.added_at.unwrap_or_default()),
            }),
            None => None,
        };

        Ok(Webhook {
            id: self.id,
            url: self.url,
            secret: self.secret,
            format: parse_text(&self.format)?,
            filter: serde_json::from_str(&self.filter)?,
            position: self.position,
            failures: self.failures,
            last_error: self.last_error,
            is_stopped: self.is_stopped,
            owner,
        })
    }
}

/// What every webhook is made of.
pub struct NewWebhook<'a> {
    pub url: &'a str,
    pub secret: &'a str,
    pub format: WebhookFormat,
    pub filter: &'a WebhookFilter,
}

fn select() -> Sql {
    sql!(
        "SELECT id, url, secret, format, filter, position, failures, last_error, is_stopped,
                owner, permissions, added_at
         FROM webhooks"
    )
}

impl Tx {
    /// Queues a delivery for each of the operator's webhooks.
    pub async fn enqueue_deliveries(&mut self) -> Result<()> {
        self.enqueue_deliveries_where(sql!("owner IS NULL")).await
    }

    /// One that has stopped is left out, and one that is waiting keeps its time. An owner's webhooks
    /// count as one host, so that together they take few of a worker's places.
    async fn enqueue_deliveries_where(&mut self, condition: Sql) -> Result<()> {
        let upsert = sql!(
            "INSERT INTO jobs (kind, target, host, asked, due_at)
             SELECT 'webhook', id, '(webhook ' || COALESCE(owner, id) || ')', TRUE, ? FROM webhooks
             WHERE NOT is_stopped AND ",
            self.now,
        )
        .append(condition)
        .push(" ON CONFLICT (kind, target) DO UPDATE SET again = TRUE");
        upsert.run(self).await?;
        Ok(())
    }

    /// Under the write lock, so that every later write knows of the webhook.
    async fn insert_webhook(&mut self, new: &NewWebhook<'_>) -> Result<String> {
        let id = random_hex(ID_BYTES)?;
        let insert = sql!(
            "INSERT INTO webhooks (id, url, secret, format, filter, position, failures)
             SELECT ?, ?, ?, ?, ?, seq, 0 FROM head",
            &id,
            new.url,
            new.secret,
            new.format.as_str(),
            json::to_string(new.filter),
        );
        insert.run(self).await?;
        Ok(id)
    }
}

impl Catalog {
    /// Returns its id. It receives the changes after this moment.
    pub async fn add_webhook(&self, new: &NewWebhook<'_>) -> Result<String> {
        let mut tx = self.begin().await?;
        let id = tx.insert_webhook(new).await?;
        tx.commit().await?;
        Ok(id)
    }

    pub async fn webhook(&self, id: &str) -> Result<Option<Webhook>> {
        let query = select().bind(" WHERE id = ", id);
        let row: Option<WebhookRow> = query.optional(self).await?;
        row.map(WebhookRow::parse).transpose()
    }

    pub async fn webhooks(&self) -> Result<Vec<Webhook>> {
        let rows: Vec<WebhookRow> = select().push(" ORDER BY id").all(self).await?;
        rows.into_iter().map(WebhookRow::parse).collect()
    }

    /// Returns whether there was one.
    pub async fn remove_webhook(&self, id: &str) -> Result<bool> {
        let delete = sql!("DELETE FROM webhooks WHERE id = ?", id);
        let delete_scopes = sql!("DELETE FROM webhook_scopes WHERE webhook = ?", id);

        let mut tx = self.begin().await?;
        let existed = delete.run(&mut tx).await? > 0;
        delete_scopes.run(&mut tx).await?;
        tx.commit().await?;
        Ok(existed)
    }

    /// Lets a stopped webhook go on from its position. Returns whether there was one to resume.
    pub async fn resume_webhook(&self, id: &str) -> Result<bool> {
        let update = sql!(
            "UPDATE webhooks SET failures = 0, last_error = NULL, is_stopped = FALSE
             WHERE id = ? AND is_stopped",
            id,
        );

        let mut tx = self.begin().await?;
        let was_stopped = update.run(&mut tx).await? > 0;
        tx.enqueue_deliveries_where(sql!("id = ?", id)).await?;
        tx.commit().await?;
        Ok(was_stopped)
    }

    /// Stores its position and its failures. One that has been stopped meanwhile stays as it is.
    pub async fn save_webhook(&self, webhook: &Webhook) -> Result<()> {
        let update = sql!(
            "UPDATE webhooks SET position = ?, failures = ?, last_error = ?, is_stopped = ?
             WHERE id = ? AND NOT is_stopped",
            webhook.position,
            webhook.failures,
            webhook.last_error.as_ref(),
            webhook.is_stopped,
            &webhook.id,
        );
        update.run(self).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn change(kind: &str, name: &str) -> Value {
        json!({"seq": 1, "at": "2026-01-01T00:00:00Z", "kind": kind, "name": name})
    }

    fn held_in(slug: &str) -> Value {
        let mut change = change("held", "com.example/app");
        change["collection"] = slug.into();
        change
    }

    #[test]
    fn what_a_filter_takes() {
        let spec = json!({"slug": "ours", "servers": [{"name": "com.example/*"}]});
        let specs = [serde_json::from_value(spec).unwrap()];
        let published = change("published", "com.example/app");
        let elsewhere = change("published", "org.other/app");
        let refreshed = change("refreshed", "com.example/app");
        let mut side_effect = refreshed.clone();
        side_effect["message"] = "Affected by a write to another version".into();
        let lapsed = change("namespace_lapsed", "com.example");

        let cases = [
            (json!({}), &published, true),
            (json!({}), &refreshed, true),
            (json!({}), &side_effect, false),
            (json!({"kinds": ["refreshed"]}), &side_effect, true),
            (json!({"kinds": ["held", "published"]}), &published, true),
            (json!({"kinds": ["held"]}), &published, false),
            (json!({"names": ["com.Example/*"]}), &published, true),
            (json!({"names": ["com.example/*"]}), &elsewhere, false),
            (json!({"names": ["com.example/app"]}), &lapsed, true),
            (json!({"collections": ["ours"]}), &published, true),
            (json!({"collections": ["ours"]}), &elsewhere, false),
            (json!({"collections": ["absent"]}), &published, false),
            (json!({"collections": ["ours"]}), &held_in("ours"), true),
            (json!({"collections": ["ours"]}), &held_in("theirs"), false),
            (
                json!({"kinds": ["held"], "names": ["*"]}),
                &published,
                false,
            ),
        ];
        for (filter, change, expected) in cases {
            let case = format!("{filter} {change}");
            let filter: WebhookFilter = serde_json::from_value(filter).unwrap();
            let change: Change = serde_json::from_value(change.clone()).unwrap();

            assert_eq!(filter.takes(&change, &specs), expected, "{case}");
        }
    }
}
