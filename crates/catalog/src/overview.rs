//! Short lists about one name, for its page.

use mcpdex_model::{ServerName, Slug, Version, advisory::AdvisoryCounts};

use crate::{Catalog, Result};

/// A version without its document.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct VersionSummary {
    #[sqlx(try_from = "String")]
    pub version: Version,
    pub is_latest: bool,
    pub is_deprecated: bool,
    /// In microseconds.
    pub published_at: i64,
    advisories: Option<String>,
}

impl VersionSummary {
    pub fn advisories(&self) -> AdvisoryCounts {
        let text = self.advisories.as_deref();
        text.and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default()
    }
}

/// A version that waits for approval in a collection.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct HeldVersion {
    #[sqlx(try_from = "String")]
    pub slug: Slug,
    #[sqlx(try_from = "String")]
    pub version: Version,
}

impl Catalog {
    pub async fn count_undeleted_versions(&self, name: &ServerName) -> Result<usize> {
        let query = sql!(
            "SELECT COUNT(*) FROM versions WHERE status <> 'deleted' AND name = ?",
            name
        );
        query.count(self).await
    }

    /// The latest version first, and then the newest.
    pub async fn undeleted_versions(
        &self,
        name: &ServerName,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<VersionSummary>> {
        let query = sql!(
            "SELECT version, is_latest, status = 'deprecated' AS is_deprecated, published_at,
                    advisories
             FROM versions WHERE status <> 'deleted' AND name = ?
             ORDER BY is_latest DESC, published_at DESC, version DESC",
            name
        );
        let offset = i64::try_from(offset).unwrap_or(i64::MAX);
        query.limit(limit).bind(" OFFSET ", offset).all(self).await
    }

    /// One for each collection that holds the name's pinned or latest version.
    pub async fn held_versions(&self, name: &ServerName) -> Result<Vec<HeldVersion>> {
        let query = sql!(
            "SELECT slug, version FROM members
             WHERE name = ? AND is_candidate AND hold IS NOT NULL ORDER BY slug",
            name
        );
        query.all(self).await
    }
}
