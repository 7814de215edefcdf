//! The epoch is a random name for the change log. A catalogue that is restored from a backup gets a
//! new one, so that followers know that their position means nothing any more.

use crate::{Catalog, Result, random::random_hex};

const EPOCH_BYTES: usize = 8;

impl Catalog {
    /// A new database has no head row, and a restored one has an empty epoch. Any other is opened
    /// without a write.
    pub(crate) async fn ensure_epoch(&self) -> Result<()> {
        let has_epoch = sql!("SELECT 1 FROM head WHERE epoch <> ''");
        if has_epoch.exists(self).await? {
            return Ok(());
        }

        // If another process was quicker, its epoch stays.
        let insert = sql!(
            "INSERT INTO head (id, epoch, seq) VALUES (1, ?, 0)
             ON CONFLICT (id) DO UPDATE SET epoch = excluded.epoch WHERE head.epoch = ''",
            random_hex(EPOCH_BYTES)?,
        );
        insert.run(self).await?;
        Ok(())
    }

    /// Makes every follower of the log start again.
    pub async fn renew_epoch(&self) -> Result<()> {
        let update = sql!("UPDATE head SET epoch = ?", random_hex(EPOCH_BYTES)?);
        update.run(self).await?;
        Ok(())
    }
}
