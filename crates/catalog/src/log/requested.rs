//! A URL that is only asked for may hold a secret, so the log says nothing of what was observed of
//! it until it is a member. Approvers get that with the request's review.

use mcpdex_model::{
    ServerName,
    change::{Change, ChangeKind, Detail},
    collection::collection_of,
};

use crate::{Catalog, Result, tx::Tx};

impl Catalog {
    pub(super) async fn redact_if_only_requested(&self, change: &mut Change) -> Result<()> {
        let is_observation = change.detail.source.is_some();
        let Some(slug) = collection_of(&change.name).filter(|_| is_observation) else {
            return Ok(());
        };

        let as_member = sql!(
            "SELECT 1 FROM members WHERE slug = ? AND name = ?",
            slug,
            &change.name,
        );
        if !as_member.exists(self).await? {
            change.kind = ChangeKind::Redacted;
            change.silent = None;
            change.detail = Detail::default();
        }
        Ok(())
    }
}

impl Tx {
    /// Deletes the log's text of what was observed of a name. A crawl's text stays if it is shared
    /// with another entry that lists the URL.
    pub(crate) async fn delete_logged_observations(&mut self, name: &ServerName) -> Result<()> {
        // A detail has the number of its first change, and those that share it come right after.
        let delete = sql!(
            "DELETE FROM details WHERE id IN (
                 SELECT own.detail FROM changes own
                 WHERE own.name = ?
                   AND own.kind IN ('observed', 'changed', 'outcome',
                                    'finding_appeared', 'finding_cleared')
                   AND NOT EXISTS (SELECT 1 FROM changes other
                                   WHERE other.seq = own.detail + 1 AND other.detail = own.detail))",
            name,
        );
        delete.run(self).await?;
        Ok(())
    }
}
