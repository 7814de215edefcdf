//! A webhook is a position in the log, a filter and a receiver.

use mcpdex_model::{
    NamePattern,
    change::{Change, ChangeKind},
    collection::CollectionSpec,
    json, name,
};
use serde::{Deserialize, Serialize};

use crate::{Catalog, Result, sql::Sql, tokens::random_hex};

/// Values of one list are alternatives, and an empty list lets everything through.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WebhookFilter {
    pub kinds: Vec<ChangeKind>,
    pub names: Vec<NamePattern>,
    /// Not `Slug`s: a stored filter can hold any text, which then matches nothing.
    pub collections: Vec<String>,
}

impl WebhookFilter {
    pub fn takes(&self, change: &Change, specs: &[CollectionSpec]) -> bool {
        // A change to a namespace concerns each name in it.
        let has_name = |pattern: &NamePattern| {
            pattern.matches(&change.name)
                || name::namespace(pattern).eq_ignore_ascii_case(&change.name)
        };
        let is_in = |slug: &String| match &change.detail.collection {
            Some(collection) => collection == slug.as_str(),
            None => specs.iter().any(|spec| {
                spec.slug == slug.as_str() && spec.selector_for(&change.name).is_some()
            }),
        };
        (self.kinds.is_empty() || self.kinds.contains(&change.kind))
            && (self.names.is_empty() || self.names.iter().any(has_name))
            && (self.collections.is_empty() || self.collections.iter().any(is_in))
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    pub id: String,
    pub url: String,
    #[serde(skip)]
    pub secret: String,
    #[serde(flatten)]
    pub filter: WebhookFilter,
    pub position: i64,
    /// Attempts in a row that failed.
    pub failures: i64,
    pub last_error: Option<String>,
}

/// Queues each webhook that is behind. One that is waiting to retry keeps its time.
pub(crate) fn enqueue_deliveries() -> Sql {
    sql!(
        "INSERT INTO jobs (kind, target, host, asked, due_at) SELECT 'webhook', id, '(webhook ' || id || ')', TRUE, $1 FROM webhooks
         WHERE TRUE ON CONFLICT (kind, target) DO UPDATE SET again = TRUE",
        mcpdex_model::Timestamp::now(),
    )
}

impl Catalog {
    /// It receives the changes after this moment.
    pub async fn add_webhook(
        &self,
        url: &str,
        secret: &str,
        filter: &WebhookFilter,
    ) -> Result<String> {
        let (id, mut tx) = (random_hex(6)?, self.begin().await?);
        let insert = "INSERT INTO webhooks (id, url, secret, filter, position, failures) SELECT $1, $2, $3, $4, seq, 0 FROM head";
        sql!(insert, &id, url, secret, json::to_string(filter))
            .run(&mut tx)
            .await?;
        tx.commit().await?;
        Ok(id)
    }

    pub async fn webhooks(&self) -> Result<Vec<Webhook>> {
        let read = |(id, url, secret, filter, position, failures, last_error): (
            _,
            _,
            _,
            String,
            _,
            _,
            _,
        )| {
            Ok(Webhook {
                id,
                url,
                secret,
                filter: serde_json::from_str(&filter)?,
                position,
                failures,
                last_error,
            })
        };
        let all = "SELECT id, url, secret, filter, position, failures, last_error FROM webhooks ORDER BY id";
        sql!(all).all(self).await?.into_iter().map(read).collect()
    }

    pub async fn remove_webhook(&self, id: &str) -> Result<bool> {
        Ok(sql!("DELETE FROM webhooks WHERE id = $1", id)
            .run(self)
            .await?
            > 0)
    }

    /// Stores its position and its failures.
    pub async fn save_webhook(&self, webhook: &Webhook) -> Result<()> {
        let update =
            "UPDATE webhooks SET position = $2, failures = $3, last_error = $4 WHERE id = $1";
        sql!(
            update,
            &webhook.id,
            webhook.position,
            webhook.failures,
            webhook.last_error.as_ref()
        )
        .run(self)
        .await
        .map(drop)
    }
}
