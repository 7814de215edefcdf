//! Keeping the lists and comparisons that something refers to, and deleting the rest.

use std::collections::BTreeSet;

use mcpdex_model::{Digest, ServerName, Slug};

use crate::{
    Result,
    sql::{ROWS_AT_ONCE, Sql},
    tx::Tx,
};

/// The value of `retained.kept_by` for what a name's changes refer to. No slug is empty.
const BY_THE_LOG: &str = "";

fn delete_unused_lists() -> Sql {
    sql!(
        "DELETE FROM tool_lists
         WHERE NOT EXISTS (SELECT 1 FROM observations o WHERE o.tool_list = tool_lists.digest)
           AND NOT EXISTS (SELECT 1 FROM retained r WHERE r.digest = tool_lists.digest)
           AND NOT EXISTS (
               SELECT 1 FROM comparisons c
               WHERE c.list_after IS NOT NULL AND tool_lists.digest IN (c.list_before, c.list_after))"
    )
}

fn delete_unused_comparisons() -> Sql {
    sql!(
        "DELETE FROM comparisons
         WHERE NOT EXISTS (SELECT 1 FROM retained r WHERE r.digest = comparisons.digest)"
    )
}

impl Tx {
    /// What a collection keeps for one name.
    pub async fn retained(&mut self, slug: &Slug, name: &ServerName) -> Result<BTreeSet<Digest>> {
        let query = sql!(
            "SELECT digest FROM retained WHERE name = ? AND kept_by = ?",
            name,
            slug
        );
        Ok(query.parsed_column(self).await?.into_iter().collect())
    }

    pub async fn retain(
        &mut self,
        slug: &Slug,
        name: &ServerName,
        digests: &[Digest],
    ) -> Result<()> {
        self.insert_retained(slug, name, digests).await
    }

    /// A change is never taken out of the log, so only an erasure releases these.
    pub async fn retain_for_log(&mut self, name: &ServerName, digests: &[Digest]) -> Result<()> {
        self.insert_retained(BY_THE_LOG, name, digests).await
    }

    async fn insert_retained(
        &mut self,
        kept_by: &str,
        name: &ServerName,
        digests: &[Digest],
    ) -> Result<()> {
        let rows = digests.iter().map(|digest| row![name, kept_by, digest]);
        let insert = "INSERT INTO retained (name, kept_by, digest)";
        self.insert_rows(insert, rows.collect(), " ON CONFLICT DO NOTHING")
            .await
    }

    /// The caller has to delete what is unused now.
    pub async fn stop_retaining(
        &mut self,
        slug: &Slug,
        name: &ServerName,
        digests: &[Digest],
    ) -> Result<()> {
        for digests in digests.chunks(ROWS_AT_ONCE) {
            sql!(
                "DELETE FROM retained WHERE name = ? AND kept_by = ?",
                name,
                slug
            )
            .bind_list(" AND digest IN ", digests)
            .run(&mut *self)
            .await?;
        }
        Ok(())
    }

    pub async fn stop_retaining_for_log(&mut self, name: &ServerName) -> Result<()> {
        let delete = sql!(
            "DELETE FROM retained WHERE name = ? AND kept_by = ?",
            name,
            BY_THE_LOG
        );
        delete.run(self).await?;
        Ok(())
    }

    pub async fn delete_lists_if_unused(&mut self, digests: &[Digest]) -> Result<()> {
        for digests in digests.chunks(ROWS_AT_ONCE) {
            let delete = delete_unused_lists().bind_list(" AND digest IN ", digests);
            delete.run(&mut *self).await?;
        }
        Ok(())
    }

    pub async fn delete_comparisons_if_unused(&mut self, digests: &[Digest]) -> Result<()> {
        for digests in digests.chunks(ROWS_AT_ONCE) {
            let delete = delete_unused_comparisons().bind_list(" AND digest IN ", digests);
            delete.run(&mut *self).await?;
        }
        Ok(())
    }

    /// It reads both tables whole, so it is for rare acts such as an erasure.
    pub async fn delete_all_unused(&mut self) -> Result<()> {
        delete_unused_comparisons().run(&mut *self).await?;
        delete_unused_lists().run(self).await?;
        Ok(())
    }
}
