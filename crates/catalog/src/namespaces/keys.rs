//! The keys that have proved each domain.

use mcpdex_model::{Namespace, Timestamp, grant::LoginMethod};

use crate::{Catalog, JobKind, Result, Timer, error::parse_text, tx::Tx};

/// A key that has proved a domain, and where it was.
#[derive(Debug, Clone)]
pub struct DomainProof {
    pub record: String,
    pub method: LoginMethod,
}

#[derive(sqlx::FromRow)]
struct ProofRow {
    record: String,
    method: String,
}

/// A key of the same domain, or of one above or below it.
#[derive(sqlx::FromRow)]
struct RelatedKey {
    record: String,
    new_since: Option<i64>,
}

/// How a key compares with those that came before it.
#[derive(Debug, PartialEq)]
enum KeyHistory {
    /// No key came before it.
    First,
    /// Only other keys came before it, so the domain may have changed hands.
    New,
    Known {
        new_since: Option<Timestamp>,
    },
}

fn key_history(record: &str, related: &[RelatedKey]) -> KeyHistory {
    if related.is_empty() {
        return KeyHistory::First;
    }

    match related.iter().find(|key| key.record == record) {
        Some(key) => KeyHistory::Known {
            new_since: key.new_since.map(Timestamp),
        },
        None => KeyHistory::New,
    }
}

impl Catalog {
    pub async fn domain_proofs(&self, namespace: &Namespace) -> Result<Vec<DomainProof>> {
        let query = sql!(
            "SELECT record, method FROM namespace_keys WHERE namespace = ?",
            namespace
        );

        let mut proofs = Vec::new();
        for row in query.all::<ProofRow>(self).await? {
            proofs.push(DomainProof {
                record: row.record,
                method: parse_text(&row.method)?,
            });
        }
        Ok(proofs)
    }
}

impl Tx {
    /// Stores the key of a login, and starts the checks of its domain. Returns whether the key is
    /// new to names that another key has proved.
    pub(super) async fn remember_key(
        &mut self,
        namespace: &Namespace,
        record: &str,
        method: LoginMethod,
    ) -> Result<bool> {
        let history = key_history(record, &self.related_keys(namespace).await?);
        let new_since = match history {
            KeyHistory::First => None,
            KeyHistory::New => Some(self.now),
            KeyHistory::Known { new_since } => new_since,
        };

        let insert = sql!(
            "INSERT INTO namespace_keys (namespace, record, method, new_since) VALUES (?, ?, ?, ?)
             ON CONFLICT DO NOTHING",
            namespace,
            record,
            method.as_str(),
            new_since,
        );
        insert.run(&mut *self).await?;

        self.set_timer(JobKind::Proof, namespace, Timer::default())
            .await?;
        Ok(history == KeyHistory::New)
    }

    /// A DNS proof covers subdomains, so the keys above and below can write the same names.
    async fn related_keys(&mut self, namespace: &Namespace) -> Result<Vec<RelatedKey>> {
        let query = sql!(
            "SELECT record, new_since FROM namespace_keys
             WHERE namespace = ? OR namespace LIKE ? || '.%' OR ? LIKE namespace || '.%'",
            namespace,
            namespace,
            namespace,
        );
        query.all(self).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_new_only_after_another() {
        let key = |record: &str, new_since| RelatedKey {
            record: record.to_owned(),
            new_since,
        };
        let known = |new_since| KeyHistory::Known { new_since };

        let cases = [
            (vec![], KeyHistory::First),
            (vec![key("other", None)], KeyHistory::New),
            (vec![key("this", None), key("other", Some(5))], known(None)),
            // A second login does not make the warning go away.
            (
                vec![key("other", None), key("this", Some(5))],
                known(Some(Timestamp(5))),
            ),
        ];
        for (related, expected) in cases {
            assert_eq!(key_history("this", &related), expected);
        }
    }
}
