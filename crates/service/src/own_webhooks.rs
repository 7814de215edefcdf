//! What an owner can do with webhooks for their own names, over the API or on the website.

use mcpdex_catalog::{NewWebhook, Webhook, WebhookFilter};
use mcpdex_model::{
    NamePattern,
    change::ChangeKind,
    grant::{Grant, LoginMethod},
    webhook::WebhookFormat,
};
use mcpdex_net::Reach;
use mcpdex_webhook::{Notice, Sender, new_secret};
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use crate::{Answer, Problem, Registry};

const MAX_URL_BYTES: usize = 2000;
const MAX_NAMES: usize = 50;

/// An owner's webhook never gets these.
const COLLECTION_KINDS: &[ChangeKind] = &[
    ChangeKind::CollectionApplied,
    ChangeKind::CollectionRemoved,
    ChangeKind::Approved,
    ChangeKind::Held,
    ChangeKind::Requested,
    ChangeKind::Rejected,
    ChangeKind::Removed,
    ChangeKind::Entered,
    ChangeKind::Left,
];

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WantedWebhook {
    /// A public `https` URL.
    pub url: String,
    /// The default is `standard`.
    pub format: Option<WebhookFormat>,
    /// Patterns such as `com.example/*`. The default is all that you may publish.
    #[serde(default)]
    pub names: Vec<String>,
    /// The default is every kind.
    #[serde(default)]
    pub kinds: Vec<ChangeKind>,
}

/// A webhook as its owner sees it.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OwnWebhook {
    pub id: String,
    /// The scheme, host and port of its URL. The rest may be a secret, and is never shown.
    pub origin: String,
    pub format: WebhookFormat,
    pub names: Vec<String>,
    /// Empty if it takes every kind.
    pub kinds: Vec<ChangeKind>,
    /// It sends no more, and `lastError` says why. Remove it, and add it again.
    pub stopped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_error: Option<String>,
    /// The key of its signatures. Only the answer that adds a `standard` webhook has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

impl From<Webhook> for OwnWebhook {
    fn from(webhook: Webhook) -> Self {
        let origin = Url::parse(&webhook.url).map(|url| url.origin().ascii_serialization());
        let names = webhook.filter.names.iter().map(NamePattern::to_string);
        Self {
            id: webhook.id,
            origin: origin.unwrap_or_default(),
            format: webhook.format,
            names: names.collect(),
            kinds: webhook.filter.kinds,
            stopped: webhook.is_stopped,
            last_error: webhook.last_error,
            secret: None,
        }
    }
}

/// All anonymous logins are one and the same, so none of them owns anything.
pub fn may_have_webhooks(grant: &Grant) -> bool {
    grant.method != LoginMethod::Anonymous && (grant.admin || !grant.publish.is_empty())
}

fn own_names(typed: &[String], grant: &Grant) -> Answer<Vec<NamePattern>> {
    let everything = ["*".to_owned()];
    let typed = match typed {
        [] if grant.admin => &everything[..],
        [] => &grant.publish[..],
        typed => typed,
    };
    if typed.len() > MAX_NAMES {
        let detail = format!("A webhook takes at most {MAX_NAMES} names or patterns; give fewer");
        return Err(Problem::new(400, detail));
    }

    let mut names = Vec::new();
    for text in typed {
        let pattern = NamePattern::from_typed(text).map_err(|why| Problem::new(400, why))?;
        if !grant.may_publish(&pattern) {
            let own = grant.publish.join(", ");
            let detail = format!("A webhook is for your own names ({own}), and not for {pattern}");
            return Err(Problem::new(403, detail));
        }
        names.push(pattern);
    }
    Ok(names)
}

fn own_kinds(mut kinds: Vec<ChangeKind>) -> Answer<Vec<ChangeKind>> {
    if let Some(kind) = kinds.iter().find(|kind| COLLECTION_KINDS.contains(kind)) {
        let detail = format!("An owner's webhook hears nothing of collections; leave out {kind}");
        return Err(Problem::new(400, detail));
    }
    kinds.sort();
    kinds.dedup();
    Ok(kinds)
}

/// An error never quotes the URL, which may be a secret.
fn parse_url(text: &str) -> Answer<Url> {
    let url = Url::parse(text.trim()).ok();
    url.filter(|url| url.has_host() && url.as_str().len() <= MAX_URL_BYTES)
        .ok_or_else(|| {
            let detail = format!(
                "Give a URL such as https://hooks.example/in, of at most {MAX_URL_BYTES} characters"
            );
            Problem::new(400, detail)
        })
}

impl Registry {
    pub async fn add_own_webhook(
        &self,
        grant: &Grant,
        wanted: WantedWebhook,
    ) -> Answer<OwnWebhook> {
        if !may_have_webhooks(grant) {
            let detail = "A webhook needs a login that may publish, and is not anonymous";
            return Err(Problem::new(403, detail));
        }
        let filter = WebhookFilter {
            names: own_names(&wanted.names, grant)?,
            kinds: own_kinds(wanted.kinds)?,
            collections: Vec::new(),
        };

        // Each delivery passes the guard too. This only says at once what would fail later.
        let url = parse_url(&wanted.url)?;
        if let Err(error) = self.net.begin_at(&url, Reach::stranger()).await {
            let detail = format!("This registry cannot send to that URL: {error}");
            return Err(Problem::new(400, detail));
        }

        let secret = new_secret().map_err(|error| Problem::new(500, error.to_string()))?;
        let format = wanted.format.unwrap_or(WebhookFormat::Standard);
        let new = NewWebhook {
            url: url.as_str(),
            secret: &secret,
            format,
            filter: &filter,
        };
        let id = self.catalog.add_own_webhook(grant, &new).await?;

        let mut added = OwnWebhook::from(self.own_webhook(grant, &id).await?);
        added.secret = (!format.is_chat()).then_some(secret);
        Ok(added)
    }

    pub async fn own_webhooks(&self, grant: &Grant) -> Answer<Vec<OwnWebhook>> {
        let webhooks = self.catalog.own_webhooks(grant).await?;
        Ok(webhooks.into_iter().map(OwnWebhook::from).collect())
    }

    /// Sends a test message now. Returns why it was not delivered, if it was not.
    pub async fn test_own_webhook(&self, grant: &Grant, id: &str) -> Answer<Option<String>> {
        let webhook = self.own_webhook(grant, id).await?;
        let stop = match &webhook.last_error {
            Some(why) if webhook.is_stopped => Some(why.clone()),
            _ => self.catalog.lost_claim_of(&webhook).await?,
        };
        if let Some(why) = stop {
            let detail = format!("This webhook has stopped ({why}); remove it, and add it again");
            return Err(Problem::new(409, detail));
        }

        let sender = Sender::new(&self.net, &self.catalog, &webhook);
        let failure = sender.send_notice(Notice::Test).await.err();
        Ok(failure.map(|failure| failure.why().to_owned()))
    }

    pub async fn remove_own_webhook(&self, grant: &Grant, id: &str) -> Answer<OwnWebhook> {
        let webhook = self.own_webhook(grant, id).await?;
        self.catalog.remove_webhook(&webhook.id).await?;
        Ok(webhook.into())
    }

    async fn own_webhook(&self, grant: &Grant, id: &str) -> Answer<Webhook> {
        let webhooks = self.catalog.own_webhooks(grant).await?;
        let found = webhooks.into_iter().find(|webhook| webhook.id == id);
        found.ok_or_else(|| Problem::new(404, "You have no webhook with this id"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_may_not_reach_past_the_owners_names() {
        let mut grant = Grant::new(LoginMethod::Dns, "example.com");
        grant.publish = vec!["com.example/*".into(), "org.other/app".into()];

        for (typed, is_own) in [
            ("com.Example", true),
            ("com.example/a*", true),
            ("org.other/app", true),
            ("org.other/app*", false),
            ("com.example*", false),
            ("com.example.*", false),
            ("*", false),
        ] {
            let names = own_names(&[typed.to_owned()], &grant);
            assert_eq!(names.is_ok(), is_own, "{typed}");
        }
    }
}
