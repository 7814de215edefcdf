//! What an administrator has forbidden.
//!
//! A block refuses new versions. A takedown is a block that also keeps stored versions deleted.

use mcpdex_model::{NamePattern, ServerName, Version};

use crate::{Catalog, Result, sql::On, tx::Tx};

/// The `version` of a block that covers every version.
const EVERY_VERSION: &str = "";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum BlockKind {
    NewVersions,
    Takedown,
}

#[derive(sqlx::FromRow)]
struct Block {
    #[sqlx(try_from = "String")]
    pattern: NamePattern,
    version: String,
    is_takedown: bool,
    reason: String,
}

impl Block {
    fn covers(&self, name: &ServerName, version: &Version) -> bool {
        let covers_version = self.version == EVERY_VERSION || self.version == version.as_str();
        covers_version && self.pattern.matches(name)
    }
}

/// Every block and takedown. They are few, so they are loaded at once.
#[derive(Default)]
pub(crate) struct Blocks(Vec<Block>);

impl Blocks {
    pub async fn load(on: impl Into<On<'_>>) -> Result<Self> {
        let query = sql!("SELECT pattern, version, is_takedown, reason FROM blocks");
        Ok(Self(query.all(on).await?))
    }

    /// Why the version may not be added, if a block or a takedown covers it.
    pub fn reason(&self, name: &ServerName, version: &Version) -> Option<&str> {
        let block = self.0.iter().find(|block| block.covers(name, version))?;
        Some(&block.reason)
    }

    pub fn is_blocked(&self, name: &ServerName, version: &Version) -> bool {
        self.reason(name, version).is_some()
    }

    /// Whether no version of any name that the pattern matches may be added.
    pub fn covers_all_of(&self, pattern: &NamePattern) -> bool {
        self.0
            .iter()
            .any(|block| block.version == EVERY_VERSION && block.pattern.matches(pattern))
    }

    pub fn is_taken_down(&self, name: &ServerName, version: &Version) -> bool {
        self.0
            .iter()
            .any(|block| block.is_takedown && block.covers(name, version))
    }
}

impl Catalog {
    /// The names and patterns that are closed to new versions, which an export does not tell.
    pub async fn blocked_patterns(&self) -> Result<Vec<String>> {
        let query = sql!(
            "SELECT DISTINCT pattern FROM blocks
             WHERE version = ? OR NOT is_takedown
             ORDER BY pattern",
            EVERY_VERSION,
        );
        query.column(self).await
    }
}

impl Tx {
    /// Without a version, it covers all. Blocking what is taken down does not weaken the takedown.
    pub async fn add_block(
        &mut self,
        pattern: &NamePattern,
        version: Option<&str>,
        kind: BlockKind,
        reason: &str,
    ) -> Result<()> {
        let upsert = sql!(
            "INSERT INTO blocks (pattern, version, is_takedown, reason) VALUES (?, ?, ?, ?)
             ON CONFLICT (pattern, version) DO UPDATE
             SET is_takedown = blocks.is_takedown OR excluded.is_takedown,
                 reason = excluded.reason",
            pattern,
            version.unwrap_or(EVERY_VERSION),
            kind == BlockKind::Takedown,
            reason,
        );
        upsert.run(self).await?;
        Ok(())
    }

    /// Lifts the block on one version, or else every block with exactly this pattern. Returns how
    /// many there were.
    pub async fn lift_blocks(
        &mut self,
        pattern: &NamePattern,
        version: Option<&str>,
    ) -> Result<u64> {
        let mut delete = sql!("DELETE FROM blocks WHERE pattern = ?", pattern);

        let version = version.unwrap_or(EVERY_VERSION);
        if version != EVERY_VERSION {
            delete = delete.bind(" AND version = ", version);
        }
        delete.run(self).await
    }
}

#[cfg(test)]
impl Blocks {
    pub fn block(pattern: &str, version: &str) -> Self {
        Self(vec![Block {
            pattern: pattern.parse().unwrap(),
            version: version.to_owned(),
            is_takedown: false,
            reason: "Spam".to_owned(),
        }])
    }

    pub fn takedown(pattern: &str, version: &str) -> Self {
        let mut blocks = Self::block(pattern, version);
        blocks.0[0].is_takedown = true;
        blocks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_block_covers() {
        let name = "com.example/App".parse().unwrap();
        let version = "1".parse().unwrap();
        let cases = [
            ("com.example/app", EVERY_VERSION, true),
            ("com.example/app", "1", true),
            ("com.example/app", "2", false),
            ("com.example/*", EVERY_VERSION, true),
            ("com.example.*", EVERY_VERSION, false),
            ("com.example/ap", EVERY_VERSION, false),
        ];
        for (pattern, blocked_version, expected) in cases {
            let block = Blocks::block(pattern, blocked_version);
            assert_eq!(block.is_blocked(&name, &version), expected, "{pattern}");
            assert!(!block.is_taken_down(&name, &version), "{pattern}");

            let takedown = Blocks::takedown(pattern, blocked_version);
            assert_eq!(takedown.is_blocked(&name, &version), expected);
            assert_eq!(takedown.is_taken_down(&name, &version), expected);
        }
    }
}
