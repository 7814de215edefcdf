//! The webhooks that owners add for their own names.
//!
//! One outlasts the login that added it. So its claim to the names is checked again before it sends.

use mcpdex_model::{
    NamePattern, Namespace, Timestamp,
    grant::{Grant, LoginMethod, NamespaceProof},
    json,
    trust::NamespaceStatus,
};

use super::{NewWebhook, Webhook, WebhookRow, scopes, select};
use crate::{
    Catalog, CatalogError, Result, StoredNamespace, blocks::Blocks, error::parse_text, namespaces,
    party::same_party, sql::On, tx::Tx,
};

/// These two count the webhooks that have not stopped.
const MAX_PER_OWNER: usize = 5;
const MAX_IN_ALL: usize = 10_000;
const MAX_STOPPED_PER_OWNER: usize = 100;

/// As much of a grant as is needed to check its claim to these names later.
fn claim_to(names: &[NamePattern], grant: &Grant) -> Grant {
    let mut claim = Grant::new(grant.method, &grant.subject);
    for proof in names.iter().filter_map(|name| grant.proof_for(name)) {
        if !claim.proofs.contains(proof) {
            claim.proofs.push(proof.clone());
        }
    }
    claim
}

/// Why a proof no longer stands for whoever held it at `added_at`, if it does not.
fn doubt(
    proof: &NamespaceProof,
    stored: &StoredNamespace,
    has_newer_key: bool,
    added_at: Timestamp,
) -> Option<String> {
    let namespace = &proof.namespace;
    // A domain that was proved anew had lapsed in between, and may have been sold.
    let was_proved_anew = stored.owner_id.is_none() && stored.since > added_at;

    if stored.belongs_to_another(proof) {
        Some(format!("{namespace} now belongs to another account"))
    } else if stored.status == NamespaceStatus::Lapsed || was_proved_anew {
        Some(format!("the proof of {namespace} has lapsed"))
    } else if has_newer_key {
        Some(format!("a new key has proved {namespace}"))
    } else {
        None
    }
}

/// Why the holder of the grant has lost the names since `added_at`, if they have.
async fn lost_claim(
    grant: &Grant,
    names: &[NamePattern],
    added_at: Timestamp,
    mut on: On<'_>,
) -> Result<Option<String>> {
    let blocks = Blocks::load(on.again()).await?;
    if let Some(blocked) = names.iter().find(|pattern| blocks.covers_all_of(pattern)) {
        return Ok(Some(format!("an administrator has blocked {blocked}")));
    }

    if grant.method == LoginMethod::Token {
        let working = sql!(
            "SELECT 1 FROM tokens WHERE id = ? AND (expires_at IS NULL OR expires_at > ?)",
            &grant.subject,
            Timestamp::now(),
        );
        if !working.exists(on.again()).await? {
            return Ok(Some("its token has expired or was revoked".into()));
        }
    }

    for proof in &grant.proofs {
        let namespace: Namespace = parse_text(&proof.namespace)?;
        let Some(stored) = namespaces::fetch(&namespace, on.again()).await? else {
            continue;
        };
        let newer_keys = sql!(
            "SELECT 1 FROM namespace_keys WHERE namespace = ? AND new_since > ?",
            &namespace,
            added_at,
        );
        let has_newer_key = newer_keys.exists(on.again()).await?;

        if let Some(why) = doubt(proof, &stored, has_newer_key, added_at) {
            return Ok(Some(why));
        }
    }
    Ok(None)
}

impl Tx {
    async fn check_webhook_limits(&mut self, grant: &Grant) -> Result<()> {
        let domain = grant.registrable_domain();
        let of_owner = |is_stopped: bool| {
            sql!(
                "SELECT COUNT(*) FROM webhooks WHERE is_stopped = ? AND ",
                is_stopped
            )
            .append(same_party("owner", &grant.lasting_id(), domain))
        };
        let who_has = match domain {
            Some(domain) => format!("The logins of {domain} and its subdomains have"),
            None => "You have".to_owned(),
        };

        if of_owner(false).count(&mut *self).await? >= MAX_PER_OWNER {
            return Err(CatalogError::Conflict(format!(
                "{who_has} {MAX_PER_OWNER} webhooks, which is the limit; remove one first"
            )));
        }
        if of_owner(true).count(&mut *self).await? >= MAX_STOPPED_PER_OWNER {
            return Err(CatalogError::Conflict(format!(
                "{who_has} {MAX_STOPPED_PER_OWNER} webhooks that have stopped; remove those first"
            )));
        }

        let of_all =
            sql!("SELECT COUNT(*) FROM webhooks WHERE owner IS NOT NULL AND NOT is_stopped");
        if !grant.is_known_to_operator() && of_all.count(self).await? >= MAX_IN_ALL {
            return Err(CatalogError::Conflict(format!(
                "This registry has {MAX_IN_ALL} webhooks of owners, which is the limit; \
                 tell its operator"
            )));
        }
        Ok(())
    }
}

impl Catalog {
    /// Returns its id. The caller has checked that the grant may publish the filter's names.
    pub async fn add_own_webhook(&self, grant: &Grant, new: &NewWebhook<'_>) -> Result<String> {
        let owner = grant.lasting_id();
        let names = &new.filter.names;
        let claim = claim_to(names, grant);

        let mut tx = self.begin().await?;
        let now = tx.now;
        if let Some(why) = lost_claim(&claim, names, now, (&mut tx).into()).await? {
            let refusal = format!("The webhook cannot be added, because {why}");
            return Err(CatalogError::Forbidden(refusal));
        }

        tx.check_webhook_limits(grant).await?;

        let id = tx.insert_webhook(new).await?;
        let update = sql!(
            "UPDATE webhooks SET owner = ?, permissions = ?, added_at = ? WHERE id = ?",
            &owner,
            json::to_string(&claim),
            now,
            &id,
        );
        update.run(&mut tx).await?;
        scopes::store(&mut tx, &id, names).await?;
        tx.commit().await?;
        Ok(id)
    }

    /// Oldest first.
    pub async fn own_webhooks(&self, grant: &Grant) -> Result<Vec<Webhook>> {
        let query = select().bind(" WHERE owner = ", grant.lasting_id());
        let rows: Vec<WebhookRow> = query.push(" ORDER BY added_at").all(self).await?;
        rows.into_iter().map(WebhookRow::parse).collect()
    }

    /// Why an owner's webhook may send no more, if it may not.
    pub async fn lost_claim_of(&self, webhook: &Webhook) -> Result<Option<String>> {
        let Some(owner) = &webhook.owner else {
            return Ok(None);
        };
        let names = &webhook.filter.names;
        lost_claim(&owner.grant, names, owner.added_at, self.into()).await
    }

    /// For a private registry, which may have been public when they were added.
    pub async fn stop_webhooks_of_non_readers(&self) -> Result<()> {
        for mut webhook in self.webhooks().await? {
            let owner = webhook.owner.as_ref();
            if !webhook.is_stopped && owner.is_some_and(|owner| !owner.grant.may_read()) {
                webhook.stop("the registry is now private".into());
                self.save_webhook(&webhook).await?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::trust::NamespaceStatus::{Lapsed, Verified};

    use super::*;

    #[test]
    fn a_proof_stands_until_its_namespace_may_have_changed_hands() {
        // The account that added it on day 5; today's account, status and its day; a newer key.
        for (adder, account, status, since, has_newer_key, expected) in [
            (None, None, Verified, 1, false, ""),
            (None, None, Verified, 1, true, "new key"),
            (None, None, Lapsed, 6, false, "lapsed"),
            (None, None, Verified, 7, false, "lapsed"),
            (Some("1"), Some("1"), Verified, 7, false, ""),
            (Some("1"), Some("2"), Verified, 7, false, "another account"),
        ] {
            let proof = NamespaceProof {
                namespace: "com.example".into(),
                owner_id: adder.map(str::to_owned),
                key: None,
            };
            let stored = StoredNamespace {
                owner_id: account.map(str::to_owned),
                status,
                since: Timestamp::from_day(since),
                absent_since: None,
            };

            let why = doubt(&proof, &stored, has_newer_key, Timestamp::from_day(5));
            assert_eq!(why.is_none(), expected.is_empty(), "{stored:?}");
            assert!(why.unwrap_or_default().contains(expected), "{stored:?}");
        }
    }
}
