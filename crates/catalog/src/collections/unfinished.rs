//! A collection whose file is being applied in steps, or was when the process ended.
//!
//! Only applying the file again finishes it, because that can approve, and an approval needs an
//! actor. Until then, its members are still held when they change, and what the file drops leaves.

use mcpdex_model::{ServerName, Slug, collection::CollectionSpec, json, time::HOUR};

use crate::{Catalog, Result, tx::Tx};

impl Tx {
    /// `spec_before` is what [`Tx::spec_before_unfinished`] will give. Should nobody finish, the
    /// schedule decides the members that are left, an hour later.
    pub(super) async fn mark_unfinished(
        &mut self,
        slug: &Slug,
        spec_before: Option<&CollectionSpec>,
    ) -> Result<()> {
        let mark = sql!(
            "UPDATE collections SET unfinished = ? WHERE slug = ?",
            json::to_string(&spec_before),
            slug
        );
        mark.run(&mut *self).await?;

        let later = self.now + HOUR;
        let remind = sql!(
            "UPDATE members SET review_at = ?
             WHERE slug = ? AND is_candidate AND (review_at IS NULL OR review_at > ?)",
            later,
            slug,
            later,
        );
        remind.run(self).await?;
        Ok(())
    }

    pub(super) async fn mark_finished(&mut self, slug: &Slug) -> Result<()> {
        let unmark = sql!(
            "UPDATE collections SET unfinished = NULL WHERE slug = ?",
            slug
        );
        unmark.run(self).await?;
        Ok(())
    }

    /// As it was in force when a file was last applied to the end. `None` if none ever was.
    pub(super) async fn spec_before_unfinished(
        &mut self,
        slug: &Slug,
    ) -> Result<Option<CollectionSpec>> {
        let query = sql!(
            "SELECT unfinished FROM collections WHERE slug = ? AND unfinished IS NOT NULL",
            slug
        );
        Ok(query.json(self).await?.flatten())
    }

    /// A member may be served, even if the file has dropped it.
    /// Any other name would be held now, and its step could then not approve it.
    pub(super) async fn cannot_wait_for_its_step(
        &mut self,
        spec: &CollectionSpec,
        name: &ServerName,
    ) -> Result<bool> {
        if !spec.hold_on_change && spec.selector_for(name).is_some() {
            return Ok(true);
        }
        sql!(
            "SELECT 1 FROM members WHERE slug = ? AND name = ?",
            &spec.slug,
            name
        )
        .exists(self)
        .await
    }
}

impl Catalog {
    pub async fn unfinished_collections(&self) -> Result<Vec<Slug>> {
        sql!("SELECT slug FROM collections WHERE unfinished IS NOT NULL ORDER BY slug")
            .parsed_column(self)
            .await
    }

    /// What a file drops must not stay served because applying it was cut off.
    pub(crate) async fn drop_members_of_unfinished_files(&self) -> Result<()> {
        let collections = self.collections().await?;
        for collection in collections
            .iter()
            .filter(|collection| collection.is_unfinished)
        {
            let served = self.served_names(&collection.spec.slug).await?;
            let dropped = served
                .iter()
                .filter(|name| collection.spec.selector_for(name).is_none());
            self.decide_again(&Vec::from_iter(dropped.map(ToString::to_string)))
                .await?;
        }
        Ok(())
    }
}
