//! Approving and rejecting a request.

use mcpdex_holds::{Trigger, selector_for_request};
use mcpdex_model::{
    ServerName, Slug,
    audit::{Actor, Reason},
    collection::{Selector, collection_of},
    json,
    request::{Request, RequestDecision, RequestState, Verdict},
};

use super::{RequestRow, review::Proposal};
use crate::{
    Act, Catalog, CatalogError, Collection, ExpectedDigest, Result, Ruling,
    collections::{
        act::{Decided, digest_is_needed, facts_have_moved},
        decisions::Decider,
        facts::FactsLoader,
    },
    error::parse_text,
    sql::ROWS_AT_ONCE,
    tx::Tx,
};

const CAME_IN_OTHERWISE: &str = "The server came into the collection in another way.";

impl Catalog {
    /// It is a conflict if the request has been decided, or if the facts have moved. The request's
    /// review then shows how it stands.
    pub async fn decide_request(
        &self,
        slug: &Slug,
        id: &str,
        ruling: &Ruling<'_>,
    ) -> Result<Request> {
        let mut tx = self.begin().await?;
        let collection = tx.collection_to_decide_in(slug, ruling.caller).await?;
        let row = tx.undecided_request(slug, id).await?;
        if ruling.verdict == Verdict::Approve && ruling.digest == ExpectedDigest::Any {
            return Err(digest_is_needed());
        }

        let mut facts = FactsLoader::new(tx.now);
        let proposal = Proposal::of_open(&collection, &row, &mut facts, (&mut tx).into()).await?;
        if let Some(proposal) = &proposal
            && !ruling.digest.accepts(proposal.digest())
        {
            return Err(facts_have_moved(&row.name, ruling.verdict));
        }

        tx.close_request(&collection, &row, proposal.as_ref(), ruling)
            .await?;
        match ruling.verdict {
            Verdict::Approve => {
                tx.admit(collection.clone(), &row, proposal, ruling.act())
                    .await?;
            }
            Verdict::Reject => {
                if let Some(proposal) = &proposal {
                    let version = proposal.version();
                    tx.reject_hold_of(&collection.spec, &row.name, version, ruling)
                        .await?;
                }
                tx.drop_unlisted(&row.name).await?;
            }
        }
        tx.commit().await?;

        self.request(&collection, id, ruling.caller).await
    }
}

impl Tx {
    async fn undecided_request(&mut self, slug: &Slug, id: &str) -> Result<RequestRow> {
        let query = RequestRow::select(slug).bind(" AND id = ", id);
        let row: Option<RequestRow> = query.optional(self).await?;
        let row = row.ok_or_else(|| CatalogError::NoSuchRequest(slug.clone()))?;

        if !row.is_open() {
            return Err(CatalogError::Conflict(format!(
                "this request has been {} already, so nothing was changed",
                row.state
            )));
        }
        Ok(row)
    }

    async fn close_request(
        &mut self,
        collection: &Collection,
        row: &RequestRow,
        proposal: Option<&Proposal>,
        ruling: &Ruling<'_>,
    ) -> Result<()> {
        let unlisted = row.unlisted()?;
        let decided = Decided {
            spec: &collection.spec,
            name: &row.name,
            version: proposal.map(Proposal::version),
            digest: proposal.map(Proposal::digest),
            request: Some(&row.id),
            subject: unlisted.as_ref().and_then(Selector::url_or_package),
        };
        self.record_decision(ruling.verdict.into(), &decided, ruling.act());

        let by = &ruling.caller.actor;
        self.store_decision(&row.id, ruling.verdict, &decided, by, ruling.reason)
            .await
    }

    /// Ends the open request for a name whose hold is rejected, or that is removed. Otherwise a
    /// review of it from before would undo that. Returns the request's id, if there is one.
    pub(in crate::collections) async fn reject_open_request(
        &mut self,
        decided: &Decided<'_>,
        by: &Actor,
        reason: &Reason,
    ) -> Result<Option<String>> {
        let id = self.open_request(&decided.spec.slug, decided.name).await?;
        if let Some(id) = &id {
            self.store_decision(id, Verdict::Reject, decided, by, reason)
                .await?;
        }
        Ok(id)
    }

    async fn store_decision(
        &mut self,
        id: &str,
        verdict: Verdict,
        decided: &Decided<'_>,
        by: &Actor,
        reason: &Reason,
    ) -> Result<()> {
        let decision = RequestDecision {
            at: self.now,
            by: Some(by.clone()),
            reason: reason.to_string(),
        };
        let update = sql!(
            "UPDATE requests SET state = ?, version = ?, digest = ?, decision = ? WHERE id = ?",
            RequestState::from(verdict).as_str(),
            decided.version,
            decided.digest,
            json::to_string(&decision),
            id,
        );
        update.run(self).await?;
        Ok(())
    }

    /// Adds the server to the collection, with the facts that were shown.
    async fn admit(
        &mut self,
        mut collection: Collection,
        row: &RequestRow,
        proposal: Option<Proposal>,
        act: Act<'_>,
    ) -> Result<()> {
        let name = &row.name;
        let cannot = |why| CatalogError::Conflict(format!("{name} cannot be approved: {why}"));
        let proposal = proposal.ok_or_else(|| cannot("it has been deleted"))?;
        if let Some(obstacle) = collection.obstacle(name, self.into()).await? {
            return Err(cannot(obstacle));
        }

        let selector = match row.unlisted()? {
            Some(unlisted) => unlisted,
            None => {
                let spec = collection.without_pin_of_request(name);
                selector_for_request(&spec, name, proposal.version())
            }
        };
        collection.amendments.add(selector);
        let spec = self.store_amendments(&collection).await?;

        let mut decider = Decider::new(self, Some(act));
        decider
            .decide(&spec, name, Trigger::ApprovalOfRequest)
            .await?;
        decider.finish().await
    }

    /// Takes the URL or package of an unlisted server out of its requests, and out of what they
    /// added to its collection.
    pub async fn erase_from_requests(&mut self, name: &ServerName) -> Result<()> {
        let Some(slug) = collection_of(name) else {
            return Ok(());
        };
        let update = sql!("UPDATE requests SET unlisted = NULL WHERE name = ?", name);
        update.run(&mut *self).await?;

        let mut collection = self.existing_collection(&parse_text(slug)?).await?;
        collection.amendments.erase(name);
        let spec = self.store_amendments(&collection).await?;

        // The commit decides only the names that a collection still selects.
        let touched = self.touched.clone();
        let mut decider = Decider::new(self, None);
        decider.decide(&spec, name, Trigger::Change).await?;
        decider.finish().await?;
        self.touched = touched;
        Ok(())
    }

    /// A request is answered too when the file adds its server, or when its hold is approved.
    /// `names` are those of which the collection has just begun to serve some version.
    pub(in crate::collections) async fn close_served_requests(
        &mut self,
        slug: &Slug,
        names: &[ServerName],
        act: Option<Act<'_>>,
    ) -> Result<()> {
        let reason = act.and_then(|act| act.reason);
        let decision = RequestDecision {
            at: self.now,
            by: act.map(|act| act.actor().clone()),
            reason: reason.map_or(CAME_IN_OTHERWISE, Reason::as_str).to_owned(),
        };

        for names in names.chunks(ROWS_AT_ONCE) {
            let update = sql!(
                "UPDATE requests SET state = 'approved', decision = ?, version = m.version
                 FROM members m
                 WHERE requests.slug = ? AND requests.state = 'open'
                   AND m.slug = requests.slug AND m.name = requests.name
                   AND m.served AND m.is_latest",
                json::to_string(&decision),
                slug,
            );
            let update = update.bind_list(" AND requests.name IN ", names);
            update.run(&mut *self).await?;
        }
        Ok(())
    }
}
