//! Finds the owners' webhooks that a write may concern, however many others there are.
//!
//! A scope is a namespace in lower case, and covers those below it. The empty scope covers all.

use std::collections::BTreeSet;

use mcpdex_model::{NamePattern, name};

use crate::{Result, sql::ROWS_AT_ONCE, tx::Tx};

/// The narrowest scope that covers every name which the pattern matches.
fn scope_of(pattern: &str) -> String {
    let scope = match pattern.split_once('/') {
        Some((namespace, _)) => namespace,
        None => pattern.rsplit_once('.').map_or("", |(above, _)| above),
    };
    scope.to_ascii_lowercase()
}

/// The scopes that cover a name or a namespace.
fn scopes_over(name: &str) -> impl Iterator<Item = String> {
    let namespace = name::namespace(name);
    let above = namespace.match_indices('.').map(|(dot, _)| dot);
    let ends = above.chain([0, namespace.len()]);
    ends.map(move |end| namespace[..end].to_ascii_lowercase())
}

pub(super) async fn store(tx: &mut Tx, webhook: &str, names: &[NamePattern]) -> Result<()> {
    let scopes: BTreeSet<String> = names.iter().map(|pattern| scope_of(pattern)).collect();
    let rows: Vec<_> = scopes.iter().map(|scope| row![scope, webhook]).collect();

    let insert = "INSERT INTO webhook_scopes (scope, webhook)";
    tx.insert_rows(insert, rows, "").await
}

impl Tx {
    /// Queues a delivery for the owners' webhooks that watch these names. `before` is the last
    /// change of the write before this one.
    pub async fn enqueue_owners_deliveries(&mut self, names: &[String], before: i64) -> Result<()> {
        let any = sql!("SELECT 1 FROM webhook_scopes");
        if !any.exists(&mut *self).await? {
            return Ok(());
        }

        let scopes: BTreeSet<String> = names.iter().flat_map(|name| scopes_over(name)).collect();
        for scopes in Vec::from_iter(scopes).chunks(ROWS_AT_ONCE) {
            let watches = || {
                sql!("id IN (SELECT webhook FROM webhook_scopes")
                    .bind_list(" WHERE scope IN ", scopes)
                    .push(")")
            };

            // One without a job has missed nothing, so it need not read the log since its last.
            let skip_ahead = sql!(
                "UPDATE webhooks SET position = ?
                 WHERE NOT is_stopped
                   AND NOT EXISTS (
                       SELECT 1 FROM jobs WHERE kind = 'webhook' AND target = webhooks.id
                   )
                   AND ",
                before,
            );
            skip_ahead.append(watches()).run(&mut *self).await?;
            self.enqueue_deliveries_where(watches()).await?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patterns_scope_covers_all_that_it_matches() {
        let names = ["a.b/c", "a.B/cd", "a.b.c/d", "a.bc/d", "z/z"];
        for pattern in ["*", "a*", "a.b*", "A.b/*", "a.b.*", "a.b/c", "a.b/c*"] {
            for name in names.iter().filter(|name| name::matches(pattern, name)) {
                let is_covered = scopes_over(name).any(|scope| scope == scope_of(pattern));
                assert!(is_covered, "{pattern} {name}");
            }
        }
        assert!(!scopes_over("a.bc/d").any(|scope| scope == scope_of("a.b.*")));
    }
}
