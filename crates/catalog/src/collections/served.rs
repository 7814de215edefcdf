//! A collection as its users see it: only the versions that it serves.

use mcpdex_model::{ServerName, Slug, VersionSelector};

use crate::{Catalog, ListFilter, Result, StoredVersion, error::parse_text};

/// Each list is in order.
#[derive(Debug, Default)]
pub struct NamesToSearch {
    /// The search index has their highest served version.
    pub indexed: Vec<ServerName>,
    /// They are unlisted, or the server has a later version.
    pub unindexed: Vec<ServerName>,
}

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

    /// Every served name, in one of two lists.
    pub async fn names_to_search(&self, slug: &Slug) -> Result<NamesToSearch> {
        // Thousands of names are far cheaper as one text than as rows. No name has a space.
        let query = sql!(
            "SELECT v.origin <> 'operator' AND v.is_latest AS is_indexed, string_agg(m.name, ' ')
             FROM members m
             JOIN versions v ON v.name = m.name AND v.version = m.version
             WHERE m.slug = ? AND m.served AND m.is_latest
             GROUP BY 1",
            slug
        );

        let mut names = NamesToSearch::default();
        for (is_indexed, joined) in query.all::<(bool, String)>(self).await? {
            let list = if is_indexed {
                &mut names.indexed
            } else {
                &mut names.unindexed
            };
            *list = joined.split(' ').map(parse_text).collect::<Result<_>>()?;
            list.sort();
        }
        Ok(names)
    }

    /// Those of these few names that the collection serves.
    pub async fn served_among(
        &self,
        slug: &Slug,
        names: &[&ServerName],
    ) -> Result<Vec<ServerName>> {
        let query = sql!(
            "SELECT name FROM members WHERE slug = ? AND served AND is_latest",
            slug
        );
        let query = query.bind_list(" AND name IN ", names.iter().copied());
        query.parsed_column(self).await
    }
}
