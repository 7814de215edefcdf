//! The rows of `members`: each version that a collection serves, has served, or waits to serve.

use mcpdex_holds::{Approval, Clearance, Gravity, Hold, Member, Rejection, Review, State};
use mcpdex_model::{Digest, ServerName, Slug, Timestamp, Version, json};

use crate::{Result, error::parse_text, sql::On, tx::Tx};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct StoredMember {
    pub member: Member,
    /// To `updated_since`, a version that was served and no longer is reads as deleted.
    pub was_served: bool,
    /// The highest version that is served.
    pub is_latest: bool,
    /// The pinned or latest version: the one that an approval is for.
    pub is_candidate: bool,
    /// When readers of the collection last saw it change.
    pub written_at: Timestamp,
    /// When to decide again, even if nothing is written.
    pub review_at: Option<Timestamp>,
    /// The place of a held candidate in the approvers' queue.
    pub gravity: Option<Gravity>,
    /// The upgrade from format 1 sets it, and the first change ends it. Migration 2 says why.
    pub digest_at_upgrade: Option<Digest>,
}

#[derive(sqlx::FromRow)]
struct MemberRow {
    #[sqlx(try_from = "String")]
    version: Version,
    served: bool,
    was_served: bool,
    is_latest: bool,
    is_candidate: bool,
    written_at: i64,
    review_at: Option<i64>,
    hold: Option<String>,
    approved: Option<String>,
    gravity: Option<String>,
    digest_at_upgrade: Option<String>,
}

impl StoredMember {
    pub fn is_served(&self) -> bool {
        self.member.state == State::Served
    }

    pub fn rejection_of(&self, review: &Review) -> Option<&Rejection> {
        self.member.clearance.hold()?.rejection_of(&review.digest)
    }
}

impl MemberRow {
    fn parse(self) -> Result<StoredMember> {
        let hold: Option<Hold> = self.hold.as_deref().map(serde_json::from_str).transpose()?;
        let approval: Option<Approval> = self
            .approved
            .as_deref()
            .map(serde_json::from_str)
            .transpose()?;

        // The row does not say why an earlier version is not served, and no decision asks.
        let state = if self.served {
            State::Served
        } else if !self.is_candidate {
            State::Inactive
        } else if hold.is_some() {
            State::Held
        } else {
            State::Excluded
        };
        let clearance = match (hold, approval) {
            (Some(hold), broken_approval) => Clearance::Held {
                hold,
                broken_approval,
            },
            (None, Some(approval)) => Clearance::Approved(approval),
            (None, None) => Clearance::Undecided,
        };

        Ok(StoredMember {
            member: Member {
                version: self.version,
                state,
                clearance,
            },
            was_served: self.was_served,
            is_latest: self.is_latest,
            is_candidate: self.is_candidate,
            written_at: Timestamp(self.written_at),
            review_at: self.review_at.map(Timestamp),
            gravity: self.gravity.as_deref().map(parse_text).transpose()?,
            digest_at_upgrade: self
                .digest_at_upgrade
                .as_deref()
                .map(parse_text)
                .transpose()?,
        })
    }
}

/// The latest first, and then the last written.
pub(super) async fn fetch(slug: &Slug, name: &ServerName, on: On<'_>) -> Result<Vec<StoredMember>> {
    let query = sql!(
        "SELECT version, served, was_served, is_latest, is_candidate, written_at, review_at,
             hold, approved, gravity, digest_at_upgrade
         FROM members WHERE slug = ? AND name = ?
         ORDER BY is_latest DESC, written_at DESC, version DESC",
        slug,
        name,
    );
    let rows: Vec<MemberRow> = query.all(on).await?;
    rows.into_iter().map(MemberRow::parse).collect()
}

pub(super) fn members_of(stored: &[StoredMember]) -> Vec<Member> {
    stored.iter().map(|stored| stored.member.clone()).collect()
}

impl Tx {
    pub(super) async fn put_members(
        &mut self,
        slug: &Slug,
        name: &ServerName,
        members: &[&StoredMember],
    ) -> Result<()> {
        let rows = members.iter().map(|stored| {
            let clearance = &stored.member.clearance;
            row![
                slug,
                name,
                &stored.member.version,
                stored.is_served(),
                stored.was_served,
                stored.is_latest,
                stored.is_candidate,
                stored.written_at,
                stored.review_at,
                clearance.hold().map(json::to_string),
                clearance.approval().map(json::to_string),
                stored.gravity.map(Gravity::as_str),
                stored.digest_at_upgrade.as_ref(),
            ]
        });

        self.insert_rows(
            "INSERT INTO members (slug, name, version, served, was_served, is_latest, is_candidate,
                 written_at, review_at, hold, approved, gravity, digest_at_upgrade)",
            rows.collect(),
            " ON CONFLICT (slug, name, version) DO UPDATE
              SET served = excluded.served, was_served = excluded.was_served,
                  is_latest = excluded.is_latest, is_candidate = excluded.is_candidate,
                  written_at = excluded.written_at, review_at = excluded.review_at,
                  hold = excluded.hold, approved = excluded.approved, gravity = excluded.gravity,
                  digest_at_upgrade = excluded.digest_at_upgrade",
        )
        .await
    }
}
