//! A namespace remembers who proved it, so that it cannot change hands unnoticed.

mod keys;

use std::time::Duration;

pub use keys::DomainProof;
use mcpdex_model::{
    Namespace, Timestamp,
    change::{ChangeKind, Detail},
    grant::{Grant, NamespaceProof},
    trust::NamespaceStatus,
};

use crate::{
    Catalog, CatalogError, Result,
    error::parse_text,
    sql::On,
    tx::{NewChange, Tx},
    versions,
};

#[derive(Debug, Clone)]
pub struct StoredNamespace {
    /// GitHub's id of the account. A domain has none.
    pub owner_id: Option<String>,
    pub status: NamespaceStatus,
    /// When it took this status or this owner.
    pub since: Timestamp,
    /// Since when every check has definitely found no proof.
    pub absent_since: Option<Timestamp>,
}

/// What a check of a domain found for certain.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProofCheck {
    Present,
    Absent,
}

impl StoredNamespace {
    /// GitHub lets a new account take the name of an old one, but never its id.
    pub(crate) fn belongs_to_another(&self, proof: &NamespaceProof) -> bool {
        self.owner_id.is_some() && self.owner_id != proof.owner_id
    }

    /// Only a login makes a lapsed namespace verified again, and no check does: whoever buys an
    /// expired domain can put its old public key back.
    fn after_check(&self, check: ProofCheck, now: Timestamp, lapse_after: Duration) -> Self {
        let mut after = self.clone();
        if check == ProofCheck::Present {
            after.absent_since = None;
            return after;
        }

        let absent_since = *after.absent_since.get_or_insert(now);
        if self.status == NamespaceStatus::Verified && now.since(absent_since) >= lapse_after {
            after.status = NamespaceStatus::Lapsed;
            after.since = now;
        }
        after
    }
}

#[derive(sqlx::FromRow)]
struct NamespaceRow {
    owner_id: Option<String>,
    status: String,
    since: i64,
    absent_since: Option<i64>,
}

pub(crate) async fn fetch(namespace: &Namespace, on: On<'_>) -> Result<Option<StoredNamespace>> {
    let query = sql!(
        "SELECT owner_id, status, since, absent_since FROM namespaces WHERE namespace = ?",
        namespace.to_lower_case(),
    );
    let Some(row) = query.optional::<NamespaceRow>(on).await? else {
        return Ok(None);
    };

    Ok(Some(StoredNamespace {
        owner_id: row.owner_id,
        status: parse_text(&row.status)?,
        since: Timestamp(row.since),
        absent_since: row.absent_since.map(Timestamp),
    }))
}

impl Catalog {
    pub async fn namespace(&self, namespace: &Namespace) -> Result<Option<StoredNamespace>> {
        fetch(namespace, self.into()).await
    }

    /// Records what a login proved. A namespace that another account owns is taken out of the
    /// grant.
    pub async fn accept_proofs(&self, grant: &mut Grant) -> Result<()> {
        let mut tx = self.begin().await?;

        for proof in grant.proofs.clone() {
            let namespace: Namespace = parse_text(&proof.namespace)?;
            match fetch(&namespace, (&mut tx).into()).await? {
                Some(known) if known.belongs_to_another(&proof) => grant.withhold(&proof),
                known => tx.accept_proof(&namespace, known, &proof, grant).await?,
            }
        }
        tx.commit().await
    }

    /// Records a check that gave a definite answer. After `lapse_after` without a proof, the
    /// namespace lapses.
    pub async fn record_proof_check(
        &self,
        namespace: &Namespace,
        check: ProofCheck,
        lapse_after: Duration,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let Some(before) = fetch(namespace, (&mut tx).into()).await? else {
            return Ok(());
        };

        let after = before.after_check(check, tx.now, lapse_after);
        tx.put_namespace(namespace, &after).await?;

        if after.status != before.status {
            tx.withdraw_logins(namespace, &after).await?;
            tx.namespace_changed(ChangeKind::NamespaceLapsed, namespace, &Detail::default())
                .await?;
        }
        tx.commit().await
    }

    /// Hands a GitHub namespace to the account with this id. The former owner's logins lose it.
    pub async fn transfer_namespace(
        &self,
        namespace: &Namespace,
        owner_id: &str,
        actor: String,
    ) -> Result<()> {
        let namespace = namespace.to_lower_case();
        let nothing_to_transfer = || CatalogError::nothing_to_transfer(&namespace);

        let mut tx = self.begin().await?;
        let before = fetch(&namespace, (&mut tx).into()).await?;
        let before = before.ok_or_else(nothing_to_transfer)?;
        let former_id = before.owner_id.ok_or_else(nothing_to_transfer)?;

        let after = StoredNamespace {
            owner_id: Some(owner_id.to_owned()),
            since: tx.now,
            ..before
        };
        tx.put_namespace(&namespace, &after).await?;
        tx.withdraw_logins(&namespace, &after).await?;

        let detail = Detail {
            message: Some(format!("From GitHub id {former_id} to {owner_id}")),
            ..Detail::by(actor)
        };
        tx.namespace_changed(ChangeKind::NamespaceTransferred, &namespace, &detail)
            .await?;
        tx.commit().await
    }
}

impl Tx {
    async fn accept_proof(
        &mut self,
        namespace: &Namespace,
        known: Option<StoredNamespace>,
        proof: &NamespaceProof,
        login: &Grant,
    ) -> Result<()> {
        let verified = known.filter(|known| known.status == NamespaceStatus::Verified);
        let after = StoredNamespace {
            owner_id: proof.owner_id.clone(),
            status: NamespaceStatus::Verified,
            since: verified.as_ref().map_or(self.now, |known| known.since),
            absent_since: None,
        };
        self.put_namespace(namespace, &after).await?;

        let has_new_key = match &proof.key {
            Some(record) => self.remember_key(namespace, record, login.method).await?,
            None => false,
        };

        let detail = Detail {
            key: proof.key.clone(),
            ..Detail::by(login.actor())
        };
        if verified.is_none() {
            self.namespace_changed(ChangeKind::NamespaceProved, namespace, &detail)
                .await?;
        }
        if has_new_key {
            let change = NewChange::new(ChangeKind::NamespaceNewKey, namespace, None);
            self.log(change, Some(&detail));
        }
        Ok(())
    }

    async fn put_namespace(&mut self, namespace: &Namespace, row: &StoredNamespace) -> Result<()> {
        let upsert = sql!(
            "INSERT INTO namespaces (namespace, owner_id, status, since, absent_since)
             VALUES (?, ?, ?, ?, ?)
             ON CONFLICT (namespace) DO UPDATE SET
                 owner_id = excluded.owner_id,
                 status = excluded.status,
                 since = excluded.since,
                 absent_since = excluded.absent_since",
            namespace.to_lower_case(),
            row.owner_id.as_ref(),
            row.status.as_str(),
            row.since,
            row.absent_since,
        );
        upsert.run(self).await?;
        Ok(())
    }

    /// Updates the trust of every version that was published under it, and logs the change.
    async fn namespace_changed(
        &mut self,
        kind: ChangeKind,
        namespace: &Namespace,
        detail: &Detail,
    ) -> Result<()> {
        self.refresh_trust(versions::select().bind(" WHERE proof = ", namespace))
            .await?;
        self.log(NewChange::new(kind, namespace, None), Some(detail));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::{
        time::WEEK,
        trust::NamespaceStatus::{Lapsed, Verified},
    };

    use super::{
        ProofCheck::{Absent, Present},
        *,
    };

    #[test]
    fn a_namespace_lapses_after_a_week_without_a_proof() {
        let day = Timestamp::from_day;

        // The status and the first day without a proof, before and after a check on day 10.
        let cases = [
            (Verified, None, Present, Verified, None),
            (Verified, None, Absent, Verified, Some(10)),
            (Verified, Some(4), Absent, Verified, Some(4)),
            (Verified, Some(3), Absent, Lapsed, Some(3)),
            (Verified, Some(3), Present, Verified, None),
            (Lapsed, Some(1), Absent, Lapsed, Some(1)),
            (Lapsed, Some(1), Present, Lapsed, None),
        ];
        for (status, absent, check, expected_status, expected_absent) in cases {
            let before = StoredNamespace {
                owner_id: None,
                status,
                since: day(0),
                absent_since: absent.map(day),
            };
            let after = before.after_check(check, day(10), WEEK);

            let case = format!("{status} {absent:?} {check:?}");
            assert_eq!(after.status, expected_status, "{case}");
            assert_eq!(after.absent_since, expected_absent.map(day), "{case}");
            assert_eq!(after.since == day(10), after.status != status, "{case}");
        }
    }
}
