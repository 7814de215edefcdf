//! A namespace remembers who proved it, so that it cannot change hands in silence.

use std::time::Duration;

use mcpdex_model::{
    Namespace, Timestamp,
    change::{ChangeKind, Detail},
    grant::{Grant, LoginMethod, NamespaceProof},
    trust::NamespaceStatus,
};

use crate::{
    Catalog, CatalogError, JobKind, Result, Timer,
    error::parse_text,
    sql::On,
    tx::{NewChange, Tx},
};

#[derive(Debug, Clone)]
pub struct StoredNamespace {
    pub owner_id: Option<String>,
    pub status: NamespaceStatus,
    pub since: Timestamp,
    /// Since when every check has definitely found no proof.
    pub absent_since: Option<Timestamp>,
}

/// A key that has proved a domain, and where it was.
#[derive(Debug, Clone)]
pub struct DomainProof {
    pub record: String,
    pub method: LoginMethod,
}

/// What a check of a domain found for certain.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ProofCheck {
    Present,
    Absent,
}

pub(crate) async fn fetch(namespace: &Namespace, on: On<'_>) -> Result<Option<StoredNamespace>> {
    let query = sql!(
        "SELECT owner_id, status, since, absent_since FROM namespaces WHERE namespace = $1",
        namespace.to_ascii_lowercase()
    );
    let read =
        |(owner_id, status, since, absent_since): (Option<String>, String, i64, Option<i64>)| {
            Ok(StoredNamespace {
                owner_id,
                status: parse_text(&status)?,
                since: Timestamp(since),
                absent_since: absent_since.map(Timestamp),
            })
        };
    query.optional(on).await?.map(read).transpose()
}

impl Catalog {
    pub async fn namespace(&self, namespace: &Namespace) -> Result<Option<StoredNamespace>> {
        fetch(namespace, self.into()).await
    }

    /// Records what a login proved. A namespace that another account owns is taken out of the grant.
    pub async fn accept_proofs(&self, grant: &mut Grant) -> Result<()> {
        let mut tx = self.begin().await?;
        for proof in grant.proofs.clone() {
            let namespace: Namespace = parse_text(&proof.namespace)?;
            let known = fetch(&namespace, (&mut tx).into()).await?;
            if known
                .as_ref()
                .is_some_and(|known| known.owner_id.is_some() && known.owner_id != proof.owner_id)
            {
                grant.withhold(&proof);
                continue;
            }
            let key_is_new = tx.remember_key(&proof, grant.method).await?;
            let detail = Detail {
                key: proof.key.clone(),
                ..Detail::by(grant.actor())
            };
            if known.is_none_or(|known| known.status == NamespaceStatus::Lapsed) {
                let prove =
                    "INSERT INTO namespaces (namespace, owner_id, status, since) VALUES ($1, $2, 'verified', $3)
                    ON CONFLICT (namespace) DO UPDATE SET status = 'verified', since = $3";
                sql!(prove, &proof.namespace, proof.owner_id.as_ref(), tx.now)
                    .run(&mut tx)
                    .await?;
                tx.announce_namespace(ChangeKind::NamespaceProved, &namespace, &detail)
                    .await?;
            }
            if key_is_new {
                tx.log(
                    NewChange::new(ChangeKind::NamespaceNewKey, &proof.namespace, None),
                    Some(&detail),
                );
            }
            sql!(
                "UPDATE namespaces SET absent_since = NULL, owner_id = $2 WHERE namespace = $1",
                &proof.namespace,
                proof.owner_id.as_ref()
            )
            .run(&mut tx)
            .await?;
        }
        tx.commit().await
    }

    pub async fn domain_proofs(&self, namespace: &Namespace) -> Result<Vec<DomainProof>> {
        let rows: Vec<(String, String)> = sql!(
            "SELECT record, method FROM namespace_keys WHERE namespace = $1",
            namespace
        )
        .all(self)
        .await?;
        rows.into_iter()
            .map(|(record, method)| {
                Ok(DomainProof {
                    record,
                    method: parse_text(&method)?,
                })
            })
            .collect()
    }

    /// Records a check that gave a definite answer. A lapsed namespace stays so until a login: whoever
    /// buys an expired domain can put its old public key back.
    pub async fn record_proof_check(
        &self,
        namespace: &Namespace,
        check: ProofCheck,
        lapse_after: Duration,
    ) -> Result<()> {
        let mut tx = self.begin().await?;
        let Some(known) = fetch(namespace, (&mut tx).into()).await? else {
            return Ok(());
        };
        let absent_since =
            (check == ProofCheck::Absent).then(|| known.absent_since.unwrap_or(tx.now));
        sql!(
            "UPDATE namespaces SET absent_since = $2 WHERE namespace = $1",
            namespace,
            absent_since
        )
        .run(&mut tx)
        .await?;
        if known.status == NamespaceStatus::Verified
            && absent_since.is_some_and(|since| tx.now.since(since) >= lapse_after)
        {
            sql!(
                "UPDATE namespaces SET status = 'lapsed', since = $2 WHERE namespace = $1",
                namespace,
                tx.now
            )
            .run(&mut tx)
            .await?;
            tx.announce_namespace(ChangeKind::NamespaceLapsed, namespace, &Detail::default())
                .await?;
        }
        tx.commit().await
    }

    /// Hands a GitHub namespace to the account with this id.
    pub async fn transfer_namespace(
        &self,
        namespace: &Namespace,
        owner_id: &str,
        actor: String,
    ) -> Result<()> {
        let namespace = namespace.to_lower_case();
        let mut tx = self.begin().await?;
        let Some(former) = fetch(&namespace, (&mut tx).into())
            .await?
            .and_then(|known| known.owner_id)
        else {
            return Err(CatalogError::nothing_to_transfer(&namespace));
        };
        sql!(
            "UPDATE namespaces SET owner_id = $2, since = $3 WHERE namespace = $1",
            &namespace,
            owner_id,
            tx.now
        )
        .run(&mut tx)
        .await?;
        let detail = Detail {
            message: Some(format!("From GitHub id {former} to {owner_id}")),
            ..Detail::by(actor)
        };
        tx.announce_namespace(ChangeKind::NamespaceTransferred, &namespace, &detail)
            .await?;
        tx.commit().await
    }
}

impl Tx {
    /// Tells whether the key is new to names that another key has proved, be it through a domain above or below.
    async fn remember_key(&mut self, proof: &NamespaceProof, method: LoginMethod) -> Result<bool> {
        let Some(record) = &proof.key else {
            return Ok(false);
        };
        let related = "SELECT record, new_since FROM namespace_keys WHERE namespace = $1 OR namespace LIKE $1 || '.%' OR $1 LIKE namespace || '.%'";
        let related: Vec<(String, Option<i64>)> =
            sql!(related, &proof.namespace).all(&mut *self).await?;
        let seen_before = related.iter().find(|(known, _)| known == record);
        let is_new = seen_before.is_none() && !related.is_empty();
        let new_since = seen_before.map_or(is_new.then_some(self.now.0), |(_, since)| *since);
        let insert = "INSERT INTO namespace_keys (namespace, record, method, new_since) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        sql!(insert, &proof.namespace, record, method.as_str(), new_since)
            .run(&mut *self)
            .await?;
        self.set_timer(JobKind::Proof, &proof.namespace, Timer::default())
            .await?;
        Ok(is_new)
    }

    async fn announce_namespace(
        &mut self,
        kind: ChangeKind,
        namespace: &Namespace,
        detail: &Detail,
    ) -> Result<()> {
        self.refresh_trust(crate::versions::select().bind(" WHERE proof = ", namespace))
            .await?;
        self.log(NewChange::new(kind, namespace, None), Some(detail));
        Ok(())
    }
}
