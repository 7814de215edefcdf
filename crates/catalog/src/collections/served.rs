//! A collection as its users see it: only the versions that it serves.

use mcpdex_model::{ServerName, Slug, VersionSelector};

use crate::{Catalog, ListFilter, Result, StoredVersion};

impl Catalog {
    /// `Latest` is the highest version that is served. It finds the collection's unlisted servers too.
    pub async fn served_version(
        &self,
        slug: &Slug,
        name: &ServerName,
        version: &VersionSelector,
    ) -> Result<Option<StoredVersion>> {
        let filter = ListFilter {
            collection: Some(slug.clone()),
            version: Some(version.clone()),
            names: Some(vec![name.clone()]),
            ..ListFilter::default()
        };
        Ok(self.list(&filter, None, 1).await?.pop())
    }

    /// The served names whose highest served version is not in the search index, because it is
    /// unlisted or the server has a later one.
    pub async fn unindexed_names(&self, slug: &Slug) -> Result<Vec<ServerName>> {
        let query = sql!(
            "SELECT m.name FROM members m
             JOIN versions v ON v.name = m.name AND v.version = m.version
             WHERE m.slug = ? AND m.served AND m.is_latest
               AND (v.origin = 'operator' OR NOT v.is_latest)
             ORDER BY m.name",
            slug
        );
        query.parsed_column(self).await
    }
}
