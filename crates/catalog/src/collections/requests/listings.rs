//! The listed servers that have a requested URL or package.
//!
//! Asking for the URL must not get round a decision on its server without the approver's knowing.
//! Such a request is not refused, because anybody can list a URL.

use mcpdex_model::{ServerName, Slug, collection::is_unlisted};

use crate::{Catalog, Result, collections::member_rows, versions::LISTED};

const MAX_LISTINGS: usize = 10;

impl Catalog {
    /// One caveat for each listed server that has the URL or package of this unlisted one.
    pub(super) async fn caveats_about_listings(
        &self,
        slug: &Slug,
        requested: &ServerName,
    ) -> Result<Vec<String>> {
        if !is_unlisted(requested) {
            return Ok(Vec::new());
        }

        let mut caveats = Vec::new();
        for name in self.names_with_same_subject(slug, requested).await? {
            let mut caveat = format!("The listed server {name} has the same URL or package.");

            let members = member_rows::fetch(slug, &name, self.into()).await?;
            let mut clearances = members.iter().map(|stored| &stored.member.clearance);
            if clearances.any(|clearance| clearance.hold().is_some()) {
                caveat += " This collection has held it.";
            }
            if let Some(decision) = self.last_decision(slug, &name).await? {
                let who = decision.actor.label();
                let reason = decision.reason.as_deref().unwrap_or("no reason");
                caveat += &format!(" {who} {} it ({reason}).", decision.action);
            }

            caveat += " No decision on that server applies to this request.";
            caveats.push(caveat);
        }
        Ok(caveats)
    }

    /// Those that the collection has dealt with come first.
    async fn names_with_same_subject(
        &self,
        slug: &Slug,
        requested: &ServerName,
    ) -> Result<Vec<ServerName>> {
        let query = sql!("SELECT name FROM ").push(LISTED).append(sql!(
            " WHERE is_latest
                AND name IN (SELECT name FROM subjects
                             WHERE subject IN (SELECT subject FROM subjects WHERE name = ?))
              ORDER BY CASE
                  WHEN EXISTS (SELECT 1 FROM members WHERE slug = ? AND name = listed.name) THEN 0
                  WHEN EXISTS (SELECT 1 FROM audit WHERE slug = ? AND name = listed.name) THEN 0
                  ELSE 1
              END, name",
            requested,
            slug,
            slug,
        ));
        query.limit(MAX_LISTINGS).parsed_column(self).await
    }
}
