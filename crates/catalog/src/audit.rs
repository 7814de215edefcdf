//! The audit records. They commit with the act that they record, and are never deleted.
//!
//! They alone say who asked for a server and why, so every read here checks the caller.

use std::mem;

use mcpdex_model::{
    ServerName, Slug, Timestamp,
    audit::{Actor, AuditAction, AuditRecord, Caller},
    time::{DAY, Day},
};
use serde::{Deserialize, Serialize};

use crate::{Catalog, CatalogError, Result, error::parse_text, sql::Sql, tx::Tx};

/// A record has to pass every condition that is set.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct AuditFilter {
    pub collection: Option<Slug>,
    pub action: Option<AuditAction>,
    /// A part of the actor's name or id.
    pub actor: Option<String>,
    /// A part of the server's name, URL or package.
    pub server: Option<String>,
    pub from: Option<Day>,
    /// This day is included.
    pub to: Option<Day>,
}

#[derive(Debug)]
pub struct AuditPage {
    /// The newest first.
    pub records: Vec<AuditRecord>,
    /// The `before` of the next page, if there is one.
    pub next_before: Option<i64>,
}

/// The records that one caller may read.
#[derive(Debug, Clone)]
pub struct AuditScope {
    /// The collections in which the caller decides.
    pub collections: Vec<Slug>,
    /// An administrator also reads of moderation, and of collections that were removed.
    is_everything: bool,
}

#[derive(sqlx::FromRow)]
struct AuditRow {
    id: i64,
    at: i64,
    action: String,
    actor: String,
    actor_name: Option<String>,
    slug: Option<String>,
    name: Option<String>,
    version: Option<String>,
    subject: Option<String>,
    reason: Option<String>,
    note: Option<String>,
    request: Option<String>,
    digest: Option<String>,
}

impl AuditRow {
    fn parse(self) -> Result<AuditRecord> {
        Ok(AuditRecord {
            at: Timestamp(self.at),
            action: parse_text(&self.action)?,
            actor: Actor {
                id: self.actor,
                name: self.actor_name,
            },
            collection: self.slug.as_deref().map(parse_text).transpose()?,
            name: self.name,
            version: self.version,
            subject: self.subject,
            reason: self.reason,
            note: self.note,
            request: self.request,
            digest: self.digest.as_deref().map(parse_text).transpose()?,
        })
    }
}

impl Catalog {
    /// It refuses a caller who decides nowhere.
    pub async fn audit_scope(&self, caller: &Caller) -> Result<AuditScope> {
        let collections = self.collections_decided_by(caller).await?;
        if collections.is_empty() && !caller.is_admin() {
            return Err(CatalogError::Forbidden(caller.refusal(
                "Only administrators and the approvers of a collection may read the audit records",
            )));
        }

        let slugs = collections.into_iter().map(|found| found.spec.slug);
        Ok(AuditScope {
            collections: slugs.collect(),
            is_everything: caller.is_admin(),
        })
    }

    /// Every reader may know of a decision, so this one read needs no caller.
    pub async fn last_decision(
        &self,
        slug: &Slug,
        name: &ServerName,
    ) -> Result<Option<AuditRecord>> {
        let query = sql!(
            "SELECT id, at, action, actor, actor_name, slug, name, version, subject, reason, note,
                    request, digest
             FROM audit
             WHERE slug = ? AND name = ? AND NOT is_orphaned
               AND action IN ('approved', 'rejected', 'removed')
             ORDER BY id DESC",
            slug,
            name,
        );
        let row: Option<AuditRow> = query.limit(1).optional(self).await?;
        row.map(AuditRow::parse).transpose()
    }

    pub async fn audit(
        &self,
        scope: &AuditScope,
        filter: &AuditFilter,
        before: Option<i64>,
        limit: usize,
    ) -> Result<AuditPage> {
        let mut query = sql!(
            "SELECT id, at, action, actor, actor_name, slug, name, version, subject, reason, note,
                    request, digest
             FROM audit WHERE id < ?",
            before.unwrap_or(i64::MAX),
        );
        if !scope.is_everything {
            query = query.bind_list(" AND NOT is_orphaned AND slug IN ", &scope.collections);
        }

        // One more than fits tells whether there is a next page.
        let query = filter.narrow(query).push(" ORDER BY id DESC");
        let mut rows: Vec<AuditRow> = query.limit(limit.saturating_add(1)).all(self).await?;
        let has_more = rows.len() > limit;
        rows.truncate(limit);

        let next_before = rows.last().filter(|_| has_more).map(|last| last.id);
        let records = rows.into_iter().map(AuditRow::parse);
        Ok(AuditPage {
            records: records.collect::<Result<_>>()?,
            next_before,
        })
    }
}

impl AuditFilter {
    fn narrow(&self, mut query: Sql) -> Sql {
        if let Some(slug) = &self.collection {
            query = query.bind(" AND slug = ", slug);
        }
        if let Some(action) = self.action {
            query = query.bind(" AND action = ", action.as_str());
        }
        if let Some(part) = &self.actor {
            query = either_contains(query, "actor", "actor_name", part);
        }
        if let Some(part) = &self.server {
            query = either_contains(query, "name", "subject", part);
        }
        if let Some(first) = self.from {
            query = query.bind(" AND at >= ", first.start);
        }
        if let Some(last) = self.to {
            query = query.bind(" AND at < ", last.start + DAY);
        }
        query
    }
}

/// Case is ignored, though SQLite knows only that of ASCII letters.
fn either_contains(query: Sql, first: &'static str, second: &'static str, part: &str) -> Sql {
    let literal = part
        .replace('!', "!!")
        .replace('%', "!%")
        .replace('_', "!_");

    query
        .push(" AND LOWER(COALESCE(")
        .push(first)
        .push(", '') || ' ' || COALESCE(")
        .push(second)
        .bind(", '')) LIKE LOWER(", format!("%{literal}%"))
        .push(") ESCAPE '!'")
}

impl Tx {
    pub fn audit(&mut self, record: AuditRecord) {
        self.audit_records.push(record);
    }

    pub(crate) async fn write_audit(&mut self) -> Result<()> {
        let records = mem::take(&mut self.audit_records);
        if records.is_empty() {
            return Ok(());
        }

        let last_id = sql!("SELECT COALESCE(MAX(id), 0) FROM audit");
        let last_id: i64 = last_id.value(&mut *self).await?.unwrap_or(0);
        let rows = (last_id + 1..).zip(records).map(|(id, record)| {
            row![
                id,
                record.at,
                record.action.as_str(),
                record.actor.id,
                record.actor.name,
                // The record of a removal outlives its collection from the start.
                record.action == AuditAction::Deleted,
                record.collection,
                record.name,
                record.version,
                record.subject,
                record.reason,
                record.note,
                record.request,
                record.digest,
            ]
        });

        let insert = "INSERT INTO audit (id, at, action, actor, actor_name, is_orphaned, slug,
                          name, version, subject, reason, note, request, digest)";
        self.insert_rows(insert, rows.collect(), "").await
    }

    /// Leaves a removed collection's records to administrators.
    pub(crate) async fn orphan_audit(&mut self, slug: &Slug) -> Result<()> {
        let update = sql!("UPDATE audit SET is_orphaned = TRUE WHERE slug = ?", slug);
        update.run(self).await?;
        Ok(())
    }

    /// The URL or package is all that the records have of a server's own text. Who decided
    /// and why stays, because that is asked most of a server that had to be erased.
    pub(crate) async fn erase_from_audit(&mut self, name: &ServerName) -> Result<()> {
        let update = sql!(
            "UPDATE audit SET subject = NULL WHERE subject IS NOT NULL AND name = ?",
            name
        );
        update.run(self).await?;
        Ok(())
    }
}
