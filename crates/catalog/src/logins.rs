//! A login works for a namespace only while the proof that it rests on holds.
//!
//! When a namespace is transferred or lapses, the same write takes it from the stored logins and
//! sessions. A request that was let in just before is checked again under the write lock.

use mcpdex_model::{
    Namespace, ServerName,
    grant::{Grant, NamespaceProof},
    json,
    trust::NamespaceStatus,
};

use crate::{
    CatalogError, Result, StoredNamespace, error::parse_text, namespaces, sql::Sql, tx::Tx,
};

#[derive(sqlx::FromRow)]
struct LoginRow {
    id: String,
    permissions: String,
}

/// What becomes of a token after a change to a namespace.
#[derive(Debug, PartialEq)]
enum Fate {
    Unaffected,
    /// It keeps its other namespaces, as a new login by the same account would.
    Narrowed(Box<Grant>),
    Revoked,
}

/// Why the proof no longer holds, if it does not.
fn objection(proof: &NamespaceProof, stored: &StoredNamespace) -> Option<String> {
    if stored.belongs_to_another(proof) {
        return Some(proof.conflict());
    }

    match stored.status {
        NamespaceStatus::Verified => None,
        NamespaceStatus::Lapsed => Some(format!(
            "the proof of {} has lapsed; log in again",
            proof.namespace
        )),
    }
}

fn fate(grant: &Grant, namespace: &Namespace, stored: &StoredNamespace) -> Fate {
    let void_proof = grant
        .proofs
        .iter()
        .filter(|proof| *namespace == *proof.namespace)
        .find(|proof| objection(proof, stored).is_some());
    let Some(void_proof) = void_proof else {
        return Fate::Unaffected;
    };

    let mut narrowed = grant.clone();
    narrowed.withhold(void_proof);
    if narrowed.proofs.is_empty() {
        Fate::Revoked
    } else {
        Fate::Narrowed(Box::new(narrowed))
    }
}

impl Tx {
    /// Refuses a write to `name` if the grant rests on a proof that no longer holds.
    pub async fn check_login(&mut self, grant: &Grant, name: &ServerName) -> Result<()> {
        match grant.proof_for(name) {
            Some(proof) => self.check_proof(proof).await,
            None => Ok(()),
        }
    }

    pub async fn check_proof(&mut self, proof: &NamespaceProof) -> Result<()> {
        let namespace: Namespace = parse_text(&proof.namespace)?;
        let stored = namespaces::fetch(&namespace, self.into()).await?;

        match stored.and_then(|stored| objection(proof, &stored)) {
            Some(why) => Err(CatalogError::Forbidden(why)),
            None => Ok(()),
        }
    }

    /// Takes from the grant the namespaces that it cannot have. It records no proof, so signing in
    /// to the website leaves no trace in the log.
    pub async fn withhold_void_proofs(&mut self, grant: &mut Grant) -> Result<()> {
        for proof in grant.proofs.clone() {
            match self.check_proof(&proof).await {
                Err(CatalogError::Forbidden(_)) => grant.withhold(&proof),
                other => other?,
            }
        }
        Ok(())
    }

    /// Takes the namespace from every login and session whose proof does not hold for it now.
    pub async fn withdraw_logins(
        &mut self,
        namespace: &Namespace,
        stored: &StoredNamespace,
    ) -> Result<()> {
        for table in ["tokens", "sessions"] {
            let logins = Sql::about_table(format!("SELECT id, permissions FROM {table}"));

            for row in logins.all::<LoginRow>(&mut *self).await? {
                let grant: Grant = serde_json::from_str(&row.permissions)?;
                let statement = match fate(&grant, namespace, stored) {
                    Fate::Unaffected => continue,
                    Fate::Narrowed(grant) => Sql::about_table(format!("UPDATE {table}"))
                        .bind(" SET permissions = ", json::to_string(&grant)),
                    Fate::Revoked => Sql::about_table(format!("DELETE FROM {table}")),
                };
                let statement = statement.bind(" WHERE id = ", row.id);
                statement.run(&mut *self).await?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use mcpdex_model::{
        Timestamp,
        grant::LoginMethod,
        trust::NamespaceStatus::{Lapsed, Verified},
    };

    use super::*;

    const CHANGED: &str = "io.github.alice";
    const OTHER: &str = "io.github.acme";

    /// A login that proved each namespace as the account with id 1.
    fn login(namespaces: &[&str]) -> Grant {
        let mut grant = Grant::new(LoginMethod::GithubToken, "alice");
        for namespace in namespaces {
            grant.publish.push(format!("{namespace}/*"));
            grant.proofs.push(NamespaceProof {
                namespace: namespace.to_string(),
                owner_id: Some("1".into()),
                key: None,
            });
        }
        grant
    }

    #[test]
    fn a_login_loses_what_it_can_no_longer_prove() {
        let narrowed = Grant {
            withheld: login(&[CHANGED]).proofs,
            ..login(&[OTHER])
        };

        // What the login proved, then the namespace's owner and status now.
        let cases = [
            (vec![CHANGED], Some("1"), Verified, Fate::Unaffected),
            (vec![CHANGED], None, Verified, Fate::Unaffected),
            (vec![CHANGED], Some("2"), Verified, Fate::Revoked),
            (vec![CHANGED], None, Lapsed, Fate::Revoked),
            (vec![OTHER], Some("2"), Verified, Fate::Unaffected),
            (vec![], Some("2"), Verified, Fate::Unaffected),
            (
                vec![CHANGED, OTHER],
                Some("2"),
                Verified,
                Fate::Narrowed(Box::new(narrowed)),
            ),
        ];
        for (proved, owner_id, status, expected) in cases {
            let stored = StoredNamespace {
                owner_id: owner_id.map(str::to_owned),
                status,
                since: Timestamp(0),
                absent_since: None,
            };
            let fate = fate(&login(&proved), &CHANGED.parse().unwrap(), &stored);

            assert_eq!(fate, expected, "{proved:?} {owner_id:?} {status}");
        }
    }
}
