//! Making a request, or joining the one that is open.

use mcpdex_model::{
    ServerName, Slug, VersionSelector,
    audit::{AuditAction, AuditRecord, Caller, Reason},
    change::{ChangeKind, Detail},
    collection::Selector,
    json,
    request::{Request, Wanted},
    time::DAY,
};

use super::{MAX_ASKS, review::requested_version};
use crate::{
    Catalog, CatalogError, Result,
    party::same_party,
    random::random_hex,
    tx::{NewChange, Tx},
};

const ID_BYTES: usize = 6;
/// For each collection. Anyone can get further logins, so the limit for each person is not enough.
const MAX_OPEN_REQUESTS: usize = 1000;

impl Catalog {
    /// The caller has to be able to read the collection. It queues a crawl of the server.
    pub async fn ask(
        &self,
        slug: &Slug,
        wanted: &Wanted,
        caller: &Caller,
        reason: &Reason,
    ) -> Result<Request> {
        if !caller.may_ask() {
            return Err(CatalogError::Forbidden(
                "an anonymous login cannot ask for a server; sign in as yourself".into(),
            ));
        }
        let name = match wanted {
            Wanted::Name(name) => self.listed_spelling(name).await?,
            Wanted::Unlisted(unlisted) => unlisted.name_in(slug),
        };

        let mut tx = self.begin().await?;
        let collection = tx.existing_collection(slug).await?;
        tx.check_daily_limit(caller).await?;
        if let Some(obstacle) = collection.obstacle(&name, (&mut tx).into()).await? {
            return Err(CatalogError::Conflict(format!(
                "{wanted} cannot be asked for: {obstacle}"
            )));
        }

        let unlisted = tx.prepare_facts(slug, &name, wanted).await?;
        let spec = collection.without_pin_of_request(&name);
        let version = requested_version(&spec, &name, (&mut tx).into()).await?;
        let version = version.ok_or(CatalogError::NotFound)?.version;

        let id = match tx.open_request(slug, &name).await? {
            Some(id) => id,
            None => {
                tx.check_room_for_request(slug, caller).await?;
                tx.insert_request(slug, &name, unlisted.as_ref()).await?
            }
        };
        if tx.is_new_ask(&id, caller, reason).await? {
            let subject = unlisted.as_ref().and_then(Selector::url_or_package);
            tx.audit(AuditRecord {
                collection: Some(slug.clone()),
                name: Some(name.into()),
                version: Some(version.into()),
                subject: subject.map(str::to_owned),
                reason: Some(reason.to_string()),
                request: Some(id.clone()),
                ..AuditRecord::new(tx.now, AuditAction::Asked, &caller.actor)
            });
            // A repeated ask is rolled back. It counts against no limit, so it must queue no crawl.
            tx.commit().await?;
        } else {
            drop(tx);
        }
        self.request(&collection, &id, caller).await
    }

    async fn listed_spelling(&self, name: &ServerName) -> Result<ServerName> {
        let found = self.find(name, &VersionSelector::Latest).await?;
        Ok(found.ok_or(CatalogError::NotFound)?.name)
    }
}

impl Tx {
    async fn check_daily_limit(&mut self, caller: &Caller) -> Result<()> {
        let Some(limit) = self.catalog.limits().asks_per_day else {
            return Ok(());
        };
        let domain = caller.registrable_domain();
        let today = sql!(
            "SELECT COUNT(*) FROM audit WHERE action = 'asked' AND at > ? AND ",
            self.now - DAY,
        )
        .append(same_party("actor", &caller.actor.id, domain));

        if today.count(self).await? >= limit {
            let who = match domain {
                Some(domain) => format!("the logins of {domain} and its subdomains"),
                None => "you".to_owned(),
            };
            return Err(CatalogError::OverLimit(format!(
                "{who} have reached the limit of requests in a day ({limit}); \
                 ask for this one tomorrow"
            )));
        }
        Ok(())
    }

    /// Queues the crawl. Returns the selector of a URL or a package, whose entry it makes.
    async fn prepare_facts(
        &mut self,
        slug: &Slug,
        name: &ServerName,
        wanted: &Wanted,
    ) -> Result<Option<Selector>> {
        match wanted {
            Wanted::Name(_) => {
                self.ask_for_crawl(name).await?;
                Ok(None)
            }
            Wanted::Unlisted(unlisted) => {
                self.add_unlisted(slug, unlisted).await?;
                Ok(Some(Selector::of_unlisted(slug, unlisted)))
            }
        }
    }

    pub(super) async fn open_request(
        &mut self,
        slug: &Slug,
        name: &ServerName,
    ) -> Result<Option<String>> {
        let query = sql!(
            "SELECT id FROM requests WHERE slug = ? AND name = ? AND state = 'open'",
            slug,
            name,
        );
        query.value(self).await
    }

    /// Strangers must not be able to keep the company's own people from asking.
    async fn check_room_for_request(&mut self, slug: &Slug, caller: &Caller) -> Result<()> {
        let open = sql!(
            "SELECT COUNT(*) FROM requests WHERE slug = ? AND state = 'open'",
            slug
        );
        if !caller.is_known_to_operator() && open.count(self).await? >= MAX_OPEN_REQUESTS {
            return Err(CatalogError::OverLimit(format!(
                "{slug} has {MAX_OPEN_REQUESTS} open requests, which is the limit; \
                 ask again when its approvers have decided some"
            )));
        }
        Ok(())
    }

    async fn insert_request(
        &mut self,
        slug: &Slug,
        name: &ServerName,
        unlisted: Option<&Selector>,
    ) -> Result<String> {
        let id = random_hex(ID_BYTES)?;
        let insert = sql!(
            "INSERT INTO requests (id, slug, name, unlisted, state, opened_at)
             VALUES (?, ?, ?, ?, 'open', ?)",
            &id,
            slug,
            name,
            unlisted.map(json::to_string),
            self.now,
        );
        insert.run(&mut *self).await?;

        // Every reader of the registry sees the log, so this says neither who asked nor why.
        let detail = Detail {
            collection: Some(slug.clone()),
            request: Some(id.clone()),
            ..Detail::default()
        };
        let change = NewChange::new(ChangeKind::Requested, name, None);
        self.log(change, Some(&detail));
        Ok(id)
    }

    /// A form that is sent twice makes one ask.
    async fn is_new_ask(&mut self, id: &str, caller: &Caller, reason: &Reason) -> Result<bool> {
        let same = sql!(
            "SELECT 1 FROM audit WHERE action = 'asked' AND request = ? AND actor = ? AND reason = ?",
            id,
            &caller.actor.id,
            reason.as_str(),
        );
        if same.exists(&mut *self).await? {
            return Ok(false);
        }

        let asks = sql!("SELECT COUNT(*) FROM audit WHERE request = ?", id);
        if asks.count(self).await? >= MAX_ASKS {
            return Err(CatalogError::OverLimit(
                "so many people have asked for this server that its request takes no more; \
                 wait for the decision"
                    .into(),
            ));
        }
        Ok(true)
    }
}
