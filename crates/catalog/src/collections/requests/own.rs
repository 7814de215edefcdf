//! The requests that one person has made.

use mcpdex_model::{Slug, audit::Caller, request::Request};

use crate::{Catalog, Collection, Result, sql::Sql};

#[derive(sqlx::FromRow)]
struct OwnRow {
    #[sqlx(try_from = "String")]
    slug: Slug,
    id: String,
}

/// Completes a query of the requests that the caller has made or joined.
fn asked_by(select: &'static str, caller: &Caller) -> Sql {
    sql!(select).append(sql!(
        " FROM requests
         WHERE id IN (SELECT request FROM audit WHERE action = 'asked' AND actor = ?)",
        &caller.actor.id,
    ))
}

impl Catalog {
    pub async fn count_own_requests(&self, caller: &Caller) -> Result<usize> {
        asked_by("SELECT COUNT(*)", caller).count(self).await
    }

    /// The newest first. Unlike [`Catalog::requests`], it gives an approver only their own too.
    /// `collections` are all that exist.
    pub async fn own_requests(
        &self,
        collections: &[Collection],
        caller: &Caller,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<Request>> {
        let query = asked_by("SELECT slug, id", caller)
            .push(" ORDER BY opened_at DESC, id")
            .limit(limit)
            .bind(" OFFSET ", offset);

        let mut requests = Vec::new();
        for row in query.all::<OwnRow>(self).await? {
            let found = collections.iter().find(|known| known.spec.slug == row.slug);
            if let Some(collection) = found {
                requests.push(self.request(collection, &row.id, caller).await?);
            }
        }
        Ok(requests)
    }
}
